/* Turns ELF symbol tables into an image's symbols, by perf's rules. */
#ifndef SYMBOLS_ELF_SYMBOLS_H
#define SYMBOLS_ELF_SYMBOLS_H

#include "symbols/elf_file.h"
#include "symbols/table/table.h"

/* A binary and its separate debug file. Both are the same handle if there is only one. */
struct elf_pair {
	Elf *symbols, *runtime;
	Elf *embedded; /* the MiniDebugInfo of a stripped binary, or NULL */
};

/* Chooses the table for a symbol of @section, or returns NULL to leave the symbol out. */
typedef struct symbol_table *elf_section_router(void *argument, const struct elf_section *section);

/* These return the number of symbols read. Their names point into the files. */
size_t elf_symbols_load_user(struct symbol_table *table, struct elf_pair files);
/* Only @table is fixed up afterwards: perf leaves the other sections of a kernel as they are. */
size_t elf_symbols_load_kernel(struct symbol_table *table, struct elf_pair files,
			       elf_section_router *route, void *argument);

/* The value of the first symbol with this name, or 0. */
uint64_t elf_symbols_value(Elf *elf, const char *name);

/* Adds "name@plt" symbols. With @plain, as AUXFLOW_IMAGE_QUIRK_PLAIN_PLT describes. */
void elf_symbols_add_stubs(struct symbol_table *table, Elf *elf, bool plain);

#endif
