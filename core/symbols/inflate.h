/* Decompresses the parts of ELF files that libelf may not be able to read. */
#ifndef SYMBOLS_INFLATE_H
#define SYMBOLS_INFLATE_H

#include "symbols/elf_file.h"

/* False if the bytes are damaged or inflate to over 1 GiB, or if @out ran out of memory. */
bool inflate_xz(const void *bytes, size_t size, struct auxflow_text *out);

/* libelf reads these only from release 0.189 on, and only if it was built to. */
bool has_zstd_sections(Elf *elf);
/*
 * Returns the descriptor of a copy of @elf in memory, with those sections inflated. Otherwise it
 * returns -1, with errno EBADMSG if a section is damaged. Unless @added_name is NULL, the copy has
 * a section of that name, whose contents mean nothing.
 */
int inflated_copy(Elf *elf, const char *added_name);

#endif
