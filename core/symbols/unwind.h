/* What a function's unwind table tells of it. */
#ifndef SYMBOLS_UNWIND_H
#define SYMBOLS_UNWIND_H

#include "symbols/elf_file.h"

/*
 * @description is the address of a function's entry in .eh_frame, and @call the distance of a byte
 * of a call from the function's start. Returns that of its landing pad, or 0 if it has none.
 */
uint64_t landing_pad_of(Elf *elf, uint64_t description, uint64_t call);

/* Whether the code begins with its frame already set up, as the cold part of a function does. */
bool starts_in_frame(Elf *elf, uint64_t description);

#endif
