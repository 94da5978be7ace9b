/*
 * What the unwind tables of a binary say about its functions. Stripping keeps those tables. An FDE,
 * which is the entry of .eh_frame for one function, is known by its offset in that section. One
 * thread uses a file at a time.
 */
#ifndef SYMBOLS_UNWIND_H
#define SYMBOLS_UNWIND_H

#include "symbols/elf_file.h"

#define UNWIND_UNKNOWN UINT64_MAX

struct function_starts {
	struct function_start {
		uint64_t offset; /* in the file */
		uint64_t fde;
	} * items; /* ascending */
	size_t count;
	uint64_t entry; /* the offset of the program's entry point, or UNWIND_UNKNOWN */
};

/* @elf may be NULL. Returns false if out of memory. The caller frees the items. */
bool unwind_read_starts(Elf *elf, struct function_starts *starts);

/*
 * @call is the distance of a byte of a call from the function's start. Returns that of its landing
 * pad, or 0 if it has none.
 */
uint64_t unwind_landing_pad(Elf *elf, uint64_t fde, uint64_t call);

/* Whether the code begins with its frame already set up, as the cold part of a function does. */
bool unwind_starts_in_frame(Elf *elf, uint64_t fde);

#endif
