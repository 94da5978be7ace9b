/*
 * For code without DWARF, the tools that perf asks still name a file: the one that the symbol
 * table lists before the nearest symbol. LLVM and binutils differ in the details.
 */
#ifndef SRCLINE_ORIGINS_H
#define SRCLINE_ORIGINS_H

#include "symbols/elf_file.h"

/* All zeroes is empty. */
struct origins {
	struct origin *entries;
	size_t count;
};

/* Returns 0, or -1 if out of memory. The names point into @elf. */
int origins_load(struct origins *origins, Elf *elf, bool like_binutils);
/* NULL if nothing is known. Like binutils, "??" for a symbol that has no file. */
const char *origins_find(const struct origins *origins, uint64_t address);
void origins_free(struct origins *origins);

#endif
