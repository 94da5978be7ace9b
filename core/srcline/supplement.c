#include "srcline/supplement.h"

#include <elfutils/libdwelf.h>

/* The section has a version of two bytes, a flag, a name, a length in LEB128 and the checksum. */
static struct supplement_link read_debug_sup(Elf *elf, bool of_supplement)
{
	enum {
		FLAG_AT = 2,
		NAME_AT
	};
	struct elf_section section = elf_file_section(elf, ".debug_sup");

	if (section.header.sh_flags & SHF_COMPRESSED)
		elf_compress(section.handle, 0, 0);

	const Elf_Data *data = elf_getdata(section.handle, NULL);
	const uint8_t *bytes = data && data->d_size > NAME_AT ? data->d_buf : NULL;
	const uint8_t *at = bytes ? memchr(bytes + NAME_AT, 0, data->d_size - NAME_AT) : NULL;

	if (!at || bytes[FLAG_AT] != of_supplement)
		return (struct supplement_link){ 0 };

	const uint8_t *end = bytes + data->d_size;

	/* The checksum is all that follows its length. */
	for (at++; at < end && *at++ & 0x80;)
		continue;
	return (struct supplement_link){ (const char *)bytes + NAME_AT,
					 build_id_from(at, (size_t)(end - at)), true };
}

struct supplement_link supplement_link(Dwarf *dwarf)
{
	const char *name;
	const void *bytes;
	ssize_t size = dwelf_dwarf_gnu_debugaltlink(dwarf, &name, &bytes);

	return size > 0
		       ? (struct supplement_link){ name, build_id_from(bytes, (size_t)size), false }
		       : read_debug_sup(dwarf_getelf(dwarf), false);
}

struct auxflow_build_id supplement_id(const struct supplement_link *link, Elf *elf)
{
	return link->is_dwarf_5 ? read_debug_sup(elf, true).id : elf_file_build_id(elf);
}
