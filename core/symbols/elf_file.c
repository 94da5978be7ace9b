#include "symbols/elf_file.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

/* Makes libelf allocate now what it would later, where a failure looks like a missing section. */
static bool load(Elf *elf, const GElf_Ehdr *header)
{
	/* A live kcore is too large to be mapped or read whole, and only its headers are needed. */
	bool has_bytes = header->e_type == ET_CORE || elf_rawfile(elf, NULL);
	bool has_segments = !header->e_phnum || gelf_getphdr(elf, 0, &(GElf_Phdr){ 0 });
	bool has_sections =
		header->e_shnum < 2 || gelf_getshdr(elf_getscn(elf, 1), &(GElf_Shdr){ 0 });

	return has_bytes && has_segments && has_sections;
}

/* libelf's own error codes are private, so a lack of memory is told by errno. */
static Elf *open_file(const char *path, bool may_be_compressed, struct mapping_budget *budget,
		      _Atomic bool *out_of_memory)
{
	struct statx status;
	int descriptor = file_open(path, &status);
	GElf_Ehdr header;

	if (descriptor < 0)
		return NULL;
	errno = 0;

	bool is_mapped =
		status.stx_size >= SMALLEST_MAPPED_FILE && (!budget || mapping_budget_take(budget));
	Elf *elf = may_be_compressed
			   ? dwelf_elf_begin(descriptor)
			   : elf_begin(descriptor, is_mapped ? ELF_C_READ_MMAP : ELF_C_READ, NULL);
	bool is_elf = elf && gelf_getehdr(elf, &header);

	if (!(is_elf && load(elf, &header)) && errno == ENOMEM)
		*out_of_memory = true;
	if (is_elf)
		elf_cntl(elf, ELF_C_FDDONE);
	else
		elf_end(elf);
	close(descriptor);
	return is_elf ? elf : NULL;
}

Elf *elf_file_open(const char *path, _Atomic bool *out_of_memory)
{
	return open_file(path, false, NULL, out_of_memory);
}

Elf *elf_file_open_lasting(const char *path, struct mapping_budget *budget,
			   _Atomic bool *out_of_memory)
{
	return open_file(path, false, budget, out_of_memory);
}

Elf *elf_file_open_compressed(const char *path, _Atomic bool *out_of_memory)
{
	return open_file(path, true, NULL, out_of_memory);
}

uint16_t elf_file_machine(Elf *elf)
{
	GElf_Ehdr header;

	return gelf_getehdr(elf, &header) ? header.e_machine : EM_NONE;
}

struct auxflow_build_id build_id_from(const void *bytes, size_t size)
{
	struct auxflow_build_id id = { 0 };

	id.size = size < sizeof(id.bytes) ? (uint8_t)size : sizeof(id.bytes);
	memcpy(id.bytes, bytes, id.size);
	return id;
}

struct auxflow_build_id elf_file_build_id(Elf *elf)
{
	const void *bytes;
	ssize_t size = dwelf_elf_gnu_build_id(elf, &bytes);

	return size > 0 ? build_id_from(bytes, (size_t)size) : (struct auxflow_build_id){ 0 };
}

const char *elf_file_debug_link(Elf *elf)
{
	struct elf_section link = elf_file_section(elf, ".gnu_debuglink");
	Elf_Data *data = elf_getdata(link.handle, NULL);

	return data && data->d_buf && memchr(data->d_buf, 0, data->d_size) ? data->d_buf : NULL;
}

struct elf_section elf_file_section_at(Elf *elf, size_t index)
{
	struct elf_section section = { .handle = elf_getscn(elf, index) };
	size_t names;

	if (!gelf_getshdr(section.handle, &section.header))
		return (struct elf_section){ .name = "" };
	if (elf_getshdrstrndx(elf, &names) == 0)
		section.name = elf_strptr(elf, names, section.header.sh_name);
	if (!section.name)
		section.name = "";
	return section;
}

struct elf_section elf_file_section(Elf *elf, const char *name)
{
	for (size_t index = 1;; index++) {
		struct elf_section section = elf_file_section_at(elf, index);

		if (!section.handle || strcmp(section.name, name) == 0)
			return section;
	}
}

static struct elf_section typed_section(Elf *elf, const char *name, uint32_t type)
{
	struct elf_section section = elf_file_section(elf, name);

	return section.header.sh_type == type ? section : (struct elf_section){ .name = "" };
}

struct elf_section elf_file_symtab(Elf *elf)
{
	return typed_section(elf, ".symtab", SHT_SYMTAB);
}

struct elf_section elf_file_dynsym(Elf *elf)
{
	return typed_section(elf, ".dynsym", SHT_DYNSYM);
}

struct elf_section elf_file_debug_data(Elf *elf)
{
	return typed_section(elf, ".gnu_debugdata", SHT_PROGBITS);
}

struct elf_symbols elf_file_symbols(Elf *elf, struct elf_section section)
{
	Elf_Data *entries = elf_getdata(section.handle, NULL);
	Elf_Data *names = elf_getdata(elf_getscn(elf, section.header.sh_link), NULL);
	size_t entry_size = gelf_fsize(elf, ELF_T_SYM, 1, EV_CURRENT);

	if (!entries || entries->d_type != ELF_T_SYM || !entry_size || !names || !names->d_buf)
		return (struct elf_symbols){ 0 };

	const char *last_end = memrchr(names->d_buf, 0, names->d_size);

	return (struct elf_symbols){
		.entries = entries,
		.count = entries->d_size / entry_size,
		.names = names->d_buf,
		.names_size = last_end ? (size_t)(last_end - (const char *)names->d_buf) : 0,
	};
}

const char *elf_symbols_get(const struct elf_symbols *symbols, size_t index, GElf_Sym *entry)
{
	if (index >= symbols->count || !gelf_getsym(symbols->entries, (int)index, entry))
		*entry = (GElf_Sym){ 0 };
	return entry->st_name && entry->st_name < symbols->names_size
		       ? symbols->names + entry->st_name
		       : "";
}

bool elf_file_segment(Elf *elf, uint64_t address, GElf_Phdr *segment)
{
	for (int i = 0; gelf_getphdr(elf, i, segment); i++) {
		uint64_t distance = address - segment->p_vaddr;

		if (segment->p_type == PT_LOAD && address >= segment->p_vaddr &&
		    (distance < segment->p_memsz || distance < segment->p_filesz))
			return true;
	}
	return false;
}

bool build_id_accepts(const struct auxflow_build_id *recorded, const struct auxflow_build_id *found)
{
	/* Old recordings pad a short id with zeroes and do not give its size. */
	bool size_fits = recorded->size == found->size ||
			 (recorded->size == sizeof(recorded->bytes) && found->size);

	return !recorded->size ||
	       (size_fits && memcmp(recorded->bytes, found->bytes, sizeof(found->bytes)) == 0);
}

struct auxflow_build_id_text auxflow_build_id_text(const struct auxflow_build_id *id)
{
	struct auxflow_build_id_text text = { 0 };

	for (size_t i = 0; i < id->size; i++)
		snprintf(text.digits + 2 * i, 3, "%02x", id->bytes[i]);
	return text;
}
