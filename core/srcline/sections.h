/*
 * Prepares an ELF file's sections for libdw, in its handle and not on disk. libdw would inflate all
 * of them, also those that nobody reads, with zlib, which takes three times as long as libdeflate.
 * Before release 0.189 it knows no zstd.
 */
#ifndef SRCLINE_SECTIONS_H
#define SRCLINE_SECTIONS_H

#include "symbols/elf_file.h"

/* All zeroes is empty. It must outlast the handle's use. */
struct section_memory {
	char *bytes;
	size_t size;
};

/*
 * Inflates the compressed sections of DWARF that lines and functions need, and hides the others.
 * @elf must be ELF_C_READ_MMAP_PRIVATE. Returns 0, ENOMEM, or EBADMSG if a section is damaged.
 */
int sections_prepare(Elf *elf, struct section_memory *memory);
void section_memory_free(struct section_memory *memory);

#endif
