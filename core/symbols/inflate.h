/* Decompresses MiniDebugInfo, which libelf does not read. */
#ifndef SYMBOLS_INFLATE_H
#define SYMBOLS_INFLATE_H

#include "symbols/elf_file.h"

/* False if the bytes are damaged or inflate to over 1 GiB, or if @out ran out of memory. */
bool inflate_xz(const void *bytes, size_t size, struct auxflow_text *out);

#endif
