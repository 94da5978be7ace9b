#include "srcline/sections.h"

#include <errno.h>
#include <libdeflate.h>
#include <sys/mman.h>
#include <zstd.h>

#ifndef ELFCOMPRESS_ZSTD
#define ELFCOMPRESS_ZSTD 2
#endif

enum {
	/* The densest block of zstd takes 4 bytes for 128 KiB, and zlib is less dense. */
	HIGHEST_RATIO = ZSTD_BLOCKSIZE_MAX / 4,
	HUGE_PAGE = 2 << 20,
};

static bool is_packed(const struct elf_section *section)
{
	return section->header.sh_flags & SHF_COMPRESSED && section->header.sh_type != SHT_NOBITS &&
	       !strncmp(section->name, ".debug_", strlen(".debug_"));
}

static bool is_needed(const struct elf_section *section)
{
	static const char *const names[] = { "info",	 "types",    "abbrev",	    "line",
					     "line_str", "str",	     "str_offsets", "addr",
					     "ranges",	 "rnglists", "aranges",	    "sup" };

	for (size_t i = 0; i < AUXFLOW_COUNT(names); i++)
		if (!strcmp(section->name + strlen(".debug_"), names[i]))
			return true;
	return false;
}

/* Returns false if a header is damaged. */
static bool add_up_sizes(Elf *elf, size_t *size)
{
	struct elf_section section;
	GElf_Chdr packing;

	for (size_t i = 1; (section = elf_file_section_at(elf, i)).handle; i++) {
		if (!is_packed(&section) || !is_needed(&section))
			continue;
		if (!gelf_getchdr(section.handle, &packing) ||
		    packing.ch_size / HIGHEST_RATIO > section.header.sh_size ||
		    __builtin_add_overflow(*size, packing.ch_size, size))
			return false;
	}
	return *size < SIZE_MAX / 2;
}

/* Faulting small pages in would take half as long as filling them. NULL if out of memory. */
static char *take_memory(struct section_memory *memory, size_t size)
{
	size_t unit = size >= HUGE_PAGE ? HUGE_PAGE : 1;
	size_t whole = size + 2 * unit;
	char *bytes = mmap(NULL, whole, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (bytes == MAP_FAILED)
		return NULL;
	*memory = (struct section_memory){ bytes, whole };
	if (unit == HUGE_PAGE)
		madvise(bytes, whole, MADV_HUGEPAGE);
	return bytes + -(uintptr_t)bytes % unit;
}

static int inflate_bytes(const GElf_Chdr *packing, const char *from, size_t size, char *to)
{
	errno = 0;
	if (packing->ch_type == ELFCOMPRESS_ZSTD)
		return ZSTD_decompress(to, packing->ch_size, from, size) == packing->ch_size ? 0
		       : errno == ENOMEM ? ENOMEM
					 : EBADMSG;

	struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();

	if (!inflater)
		return ENOMEM;

	bool is_whole =
		packing->ch_type == ELFCOMPRESS_ZLIB &&
		!libdeflate_zlib_decompress(inflater, from, size, to, packing->ch_size, NULL);

	libdeflate_free_decompressor(inflater);
	return is_whole ? 0 : EBADMSG;
}

/* libdw reads a section's converted data, and libdwfl relocates its raw data. */
static int replace_contents(struct elf_section *section, char *bytes, size_t size)
{
	Elf_Data *forms[] = { elf_rawdata(section->handle, NULL),
			      elf_getdata(section->handle, NULL) };

	if (!forms[0] || !forms[1])
		return EBADMSG;
	for (size_t i = 0; i < AUXFLOW_COUNT(forms); i++) {
		forms[i]->d_buf = bytes;
		forms[i]->d_size = size;
		forms[i]->d_type = ELF_T_BYTE;
	}
	section->header.sh_flags &= ~(uint64_t)SHF_COMPRESSED;
	section->header.sh_size = size;
	return gelf_update_shdr(section->handle, &section->header) ? 0 : EBADMSG;
}

/* Moves *@room past what it has used. */
static int inflate_section(Elf *elf, struct elf_section *section, char **room)
{
	const Elf_Data *packed = elf_rawdata(section->handle, NULL);
	size_t skip = gelf_fsize(elf, ELF_T_CHDR, 1, EV_CURRENT);
	char *bytes = *room;
	GElf_Chdr packing;

	if (!packed || packed->d_size < skip || !gelf_getchdr(section->handle, &packing))
		return EBADMSG;
	*room += packing.ch_size;

	int failure = inflate_bytes(&packing, (const char *)packed->d_buf + skip,
				    packed->d_size - skip, bytes);

	return failure ? failure : replace_contents(section, bytes, packing.ch_size);
}

static int hide_section(struct elf_section *section)
{
	section->header.sh_type = SHT_NOBITS;
	return gelf_update_shdr(section->handle, &section->header) ? 0 : EBADMSG;
}

/*
 * libdw refuses a file that holds only strings, as a supplement may, but is content with frames. So
 * the table of section names, which nobody seeks by name, takes the name of those.
 */
static const char frames_name[] = ".debug_frame";

static struct elf_section names_to_extend(Elf *elf)
{
	size_t index = 0;

	if (elf_file_section(elf, ".debug_str").handle &&
	    !elf_file_section(elf, ".debug_info").handle)
		elf_getshdrstrndx(elf, &index);

	struct elf_section names = elf_file_section_at(elf, index);
	const Elf_Data *data = index ? elf_getdata(names.handle, NULL) : NULL;

	return data && data->d_buf && data->d_size == names.header.sh_size
		       ? names
		       : (struct elf_section){ 0 };
}

static int add_frames_name(struct elf_section *names, char *room)
{
	size_t size = names->header.sh_size;

	memcpy(mempcpy(room, elf_getdata(names->handle, NULL)->d_buf, size), frames_name,
	       sizeof(frames_name));
	names->header.sh_name = (uint32_t)size;
	return replace_contents(names, room, size + sizeof(frames_name));
}

int sections_prepare(Elf *elf, struct section_memory *memory)
{
	struct elf_section section, names = names_to_extend(elf);
	size_t size = names.handle ? names.header.sh_size + sizeof(frames_name) : 0;
	char *room = NULL;
	int failure = 0;

	if (!add_up_sizes(elf, &size))
		return EBADMSG;
	if (size && !(room = take_memory(memory, size)))
		return ENOMEM;
	for (size_t i = 1; room && !failure && (section = elf_file_section_at(elf, i)).handle; i++)
		if (is_packed(&section))
			failure = is_needed(&section) ? inflate_section(elf, &section, &room)
						      : hide_section(&section);
	return room && !failure && names.handle ? add_frames_name(&names, room) : failure;
}

void section_memory_free(struct section_memory *memory)
{
	if (memory->bytes)
		munmap(memory->bytes, memory->size);
	*memory = (struct section_memory){ 0 };
}
