/* The parts of an ELF file that symbols are made from. One thread uses a file at a time. */
#ifndef SYMBOLS_ELF_FILE_H
#define SYMBOLS_ELF_FILE_H

#include "symbols/file.h"

#include <auxflow/machine.h>
#include <gelf.h>

/* A section that does not exist has a null handle and a header of zeroes. */
struct elf_section {
	Elf_Scn *handle;
	GElf_Shdr header;
	const char *name;
};

struct elf_symbols {
	Elf_Data *entries;
	size_t count;
	const char *names;
	size_t names_size;
};

/* These return NULL unless it is an ELF file. The handle keeps no descriptor open. */
Elf *elf_file_open(const char *path, _Atomic bool *out_of_memory);
/* For a handle that lasts as long as the store. Once @budget is spent, the file is read, not
 * mapped. */
Elf *elf_file_open_lasting(const char *path, struct mapping_budget *budget,
			   _Atomic bool *out_of_memory);
Elf *elf_file_open_compressed(const char *path, _Atomic bool *out_of_memory);

uint16_t elf_file_machine(Elf *elf);
struct auxflow_build_id elf_file_build_id(Elf *elf);
/* The name of the separate debug file, or NULL. */
const char *elf_file_debug_link(Elf *elf);

struct elf_section elf_file_section_at(Elf *elf, size_t index);
struct elf_section elf_file_section(Elf *elf, const char *name);
/* The full symbol table, and the one for dynamic linking. */
struct elf_section elf_file_symtab(Elf *elf);
struct elf_section elf_file_dynsym(Elf *elf);
/* The section with MiniDebugInfo. */
struct elf_section elf_file_debug_data(Elf *elf);

/* Empty if @section is no sound symbol table. */
struct elf_symbols elf_file_symbols(Elf *elf, struct elf_section section);
/* Reads one entry and returns its name. A missing entry is all zeroes, with an empty name. */
const char *elf_symbols_get(const struct elf_symbols *symbols, size_t index, GElf_Sym *entry);

/* Finds the loadable segment that holds @address. */
bool elf_file_segment(Elf *elf, uint64_t address, GElf_Phdr *segment);

/* A longer id is cut, as in a recording. */
struct auxflow_build_id build_id_from(const void *bytes, size_t size);
/* Whether a file with the id @found is the build that was @recorded. Unknown matches anything. */
bool build_id_accepts(const struct auxflow_build_id *recorded,
		      const struct auxflow_build_id *found);

#endif
