/*
 * Reads .debug_aranges, which lists the addresses of units. Asking a unit itself is slower, since
 * libdw then reads most of its abbreviations. Not every unit is listed, and libdw's own reader
 * takes an empty function that the linker has discarded for the end of a list.
 */
#ifndef SRCLINE_ARANGES_H
#define SRCLINE_ARANGES_H

#include "symbols/elf_file.h"

/* A position in the section. All zeroes lists nothing. */
struct aranges {
	const char *at, *end;
	uint64_t text_start, text_size;
};

struct arange {
	uint64_t start, size;
};

struct arange_list {
	const char *bytes;
	size_t count;
};

/* The section must have been prepared, and needs no relocations. */
struct aranges aranges_open(Elf *linked);
/*
 * Takes the list of the unit whose header is at @offset; offsets must rise. It is empty if there is
 * none, or if it is of an unusual form or leaves .text, for some compilers also list data.
 */
struct arange_list aranges_take(struct aranges *aranges, uint64_t offset);
struct arange arange_at(struct arange_list list, size_t index);

#endif
