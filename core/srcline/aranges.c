#include "srcline/aranges.h"

#include <string.h>

/* This is the form with offsets of 32 bits, padded for addresses of 64. */
struct header {
	uint32_t length; /* of what follows it */
	uint16_t version;
	uint32_t unit;
	uint8_t address_size, segment_size;
	uint32_t padding;
} __attribute__((packed));

struct aranges aranges_open(Elf *linked)
{
	struct elf_section section = elf_file_section(linked, ".debug_aranges");
	const Elf_Data *data = elf_getdata(section.handle, NULL);
	GElf_Shdr text = elf_file_section(linked, ".text").header;

	if (!data || !data->d_buf || section.header.sh_flags & SHF_COMPRESSED)
		return (struct aranges){ 0 };
	return (struct aranges){ data->d_buf, (const char *)data->d_buf + data->d_size,
				 text.sh_addr, text.sh_size };
}

struct arange arange_at(struct arange_list list, size_t index)
{
	struct arange range;

	memcpy(&range, list.bytes + index * sizeof(range), sizeof(range));
	return range;
}

/* A list ends with zeroes, and discarded code is at zero too. */
static bool lies_in_text(const struct aranges *aranges, struct arange_list list)
{
	for (size_t i = 0; i < list.count; i++) {
		struct arange range = arange_at(list, i);
		uint64_t offset = range.start - aranges->text_start;

		if (range.start &&
		    (offset > aranges->text_size || range.size > aranges->text_size - offset))
			return false;
	}
	return true;
}

static bool read_header(const struct aranges *aranges, struct header *header)
{
	if (!aranges->at || (size_t)(aranges->end - aranges->at) < sizeof(*header))
		return false;
	memcpy(header, aranges->at, sizeof(*header));

	size_t size = sizeof(header->length) + header->length;

	return header->version == 2 && header->address_size == sizeof(uint64_t) &&
	       !header->segment_size && size >= sizeof(*header) &&
	       size <= (size_t)(aranges->end - aranges->at);
}

struct arange_list aranges_take(struct aranges *aranges, uint64_t offset)
{
	struct arange_list list = { 0 };
	struct header header;
	size_t passed = 0;

	while (read_header(aranges, &header) && header.unit <= offset) {
		size_t size = sizeof(header.length) + header.length;

		list = (struct arange_list){ aranges->at + sizeof(header),
					     (size - sizeof(header)) / sizeof(struct arange) };
		list.count *= header.unit == offset;
		passed++;
		aranges->at += size;
	}
	return passed == 1 && lies_in_text(aranges, list) ? list : (struct arange_list){ 0 };
}
