#include "symbols/inflate.h"

#include <errno.h>
#include <lzma.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

#ifndef ELFCOMPRESS_ZSTD
#define ELFCOMPRESS_ZSTD 2
#endif

enum {
	XZ_STEP = 64 << 10,
	MOST_XZ_BYTES = 1 << 30,
	/* The densest block of zstd takes 4 bytes for 128 KiB. */
	HIGHEST_ZSTD_RATIO = ZSTD_BLOCKSIZE_MAX / 4,
};

bool inflate_xz(const void *bytes, size_t size, struct auxflow_text *out)
{
	lzma_stream stream = LZMA_STREAM_INIT;
	lzma_ret result = lzma_stream_decoder(&stream, MOST_XZ_BYTES, LZMA_CONCATENATED);

	stream.next_in = bytes;
	stream.avail_in = size;
	while (result == LZMA_OK && out->length < MOST_XZ_BYTES &&
	       auxflow_text_reserve(out, XZ_STEP)) {
		stream.next_out = (uint8_t *)out->data + out->length;
		stream.avail_out = XZ_STEP;
		result = lzma_code(&stream, LZMA_FINISH);
		out->length = stream.total_out;
	}
	lzma_end(&stream);
	out->failed |= result == LZMA_MEM_ERROR;
	return result == LZMA_STREAM_END;
}

struct zstd_section {
	size_t index;
	GElf_Shdr header;
	GElf_Chdr compression;
};

/* Finds the next one after @section, which starts as zeroes. */
static bool next_zstd_section(Elf *elf, struct zstd_section *section)
{
	for (Elf_Scn *handle; (handle = elf_getscn(elf, ++section->index));)
		if (gelf_getshdr(handle, &section->header) &&
		    section->header.sh_flags & SHF_COMPRESSED &&
		    gelf_getchdr(handle, &section->compression) &&
		    section->compression.ch_type == ELFCOMPRESS_ZSTD)
			return true;
	return false;
}

bool has_zstd_sections(Elf *elf)
{
	return next_zstd_section(elf, &(struct zstd_section){ 0 });
}

static bool is_damaged(void)
{
	errno = EBADMSG;
	return false;
}

static Elf32_Shdr narrowed(const GElf_Shdr *wide)
{
	return (Elf32_Shdr){ wide->sh_name,	 wide->sh_type,	  wide->sh_flags, wide->sh_addr,
			     wide->sh_offset,	 wide->sh_size,	  wide->sh_link,  wide->sh_info,
			     wide->sh_addralign, wide->sh_entsize };
}

static bool write_header(Elf *elf, size_t index, GElf_Shdr header, int copy)
{
	Elf32_Shdr narrow = narrowed(&header);
	Elf_Data data = { .d_buf = gelf_getclass(elf) == ELFCLASS64 ? (void *)&header : &narrow,
			  .d_type = ELF_T_SHDR,
			  .d_version = EV_CURRENT,
			  .d_size = gelf_fsize(elf, ELF_T_SHDR, 1, EV_CURRENT) };
	GElf_Ehdr file;

	if (!gelf_getehdr(elf, &file) || !gelf_xlatetof(elf, &data, &data, file.e_ident[EI_DATA]))
		return is_damaged();
	return pwrite(copy, data.d_buf, data.d_size, (off_t)(file.e_shoff + index * data.d_size)) ==
	       (ssize_t)data.d_size;
}

/* Adds the inflated bytes to @copy at the next page after *@end, and points the header at them. */
static bool append_section(Elf *elf, struct zstd_section section, int copy, uint64_t *end)
{
	const Elf_Data *packed = elf_rawdata(elf_getscn(elf, section.index), NULL);
	size_t skip = gelf_fsize(elf, ELF_T_CHDR, 1, EV_CURRENT),
	       size = section.compression.ch_size;
	uint64_t page = (uint64_t)getpagesize(), start = (*end + page - 1) / page * page;

	if (!packed || packed->d_size < skip || size / HIGHEST_ZSTD_RATIO > packed->d_size)
		return is_damaged();
	*end = start + size + 1;

	void *room = ftruncate(copy, (off_t)*end)
			     ? MAP_FAILED
			     : mmap(NULL, size + 1, PROT_WRITE, MAP_SHARED, copy, (off_t)start);

	if (room == MAP_FAILED)
		return false;
	errno = 0;

	bool is_whole = ZSTD_decompress(room, size, (const char *)packed->d_buf + skip,
					packed->d_size - skip) == size;

	munmap(room, size + 1);
	if (!is_whole)
		return errno != ENOMEM && is_damaged();
	section.header.sh_flags &= ~(uint64_t)SHF_COMPRESSED;
	section.header.sh_offset = start;
	section.header.sh_size = size;
	section.header.sh_addralign = section.compression.ch_addralign;
	return write_header(elf, section.index, section.header, copy);
}

/* The table of section names is one that no reader of DWARF seeks by name, so it takes the name. */
static bool add_section_name(Elf *elf, const char *name, int copy, uint64_t end)
{
	size_t index = 0, size = strlen(name) + 1;
	struct elf_section table =
		elf_file_section_at(elf, elf_getshdrstrndx(elf, &index) ? 0 : index);
	const Elf_Data *names = elf_rawdata(table.handle, NULL);

	if (!names || !names->d_buf)
		return is_damaged();
	table.header.sh_name = (uint32_t)names->d_size;
	table.header.sh_offset = end;
	table.header.sh_size = names->d_size + size;
	return pwrite(copy, names->d_buf, names->d_size, (off_t)end) == (ssize_t)names->d_size &&
	       pwrite(copy, name, size, (off_t)(end + names->d_size)) == (ssize_t)size &&
	       write_header(elf, index, table.header, copy);
}

static bool fill_copy(Elf *elf, const char *added_name, int copy)
{
	struct zstd_section section = { 0 };
	size_t size = 0;
	const char *bytes = elf_rawfile(elf, &size);
	uint64_t end = 0;

	while (end < size) {
		ssize_t count = write(copy, bytes + end, size - end);

		if (count < 0)
			return false;
		end += (uint64_t)count;
	}
	while (next_zstd_section(elf, &section))
		if (!append_section(elf, section, copy, &end))
			return false;
	return !added_name || add_section_name(elf, added_name, copy, end);
}

int inflated_copy(Elf *elf, const char *added_name)
{
	int copy = memfd_create("inflated", MFD_CLOEXEC);

	if (copy < 0 || fill_copy(elf, added_name, copy))
		return copy;
	file_close(copy);
	return -1;
}
