/* Where a C++ exception that passes a call goes on. */
#ifndef SYMBOLS_LANDING_H
#define SYMBOLS_LANDING_H

#include "symbols/elf_file.h"

/*
 * @description is the address of a function's entry in .eh_frame, and @call the distance of a byte
 * of a call from the function's start. Returns that of its landing pad, or 0 if it has none.
 */
uint64_t landing_pad_of(Elf *elf, uint64_t description, uint64_t call);

#endif
