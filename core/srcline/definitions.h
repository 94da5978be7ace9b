/* Finds where in the source a function is defined, and inside which other function. */
#ifndef SRCLINE_DEFINITIONS_H
#define SRCLINE_DEFINITIONS_H

#include "srcline/dwarf_lines.h"

/* DWARF has no links to parents, so they are noted for each unit. Start with zeroes and @lines. */
struct definitions {
	struct dwarf_lines *lines;
	bool skips_outer_line; /* which takes a pass over the whole unit */
	struct auxflow_table units, parents;
	struct auxflow_arena arena;
};

/* Sets the frame, the column and the outer line. Returns 1, 0 if unknown, or -1 for memory. */
int definitions_find(struct definitions *definitions, Dwarf_Die *entry,
		     struct auxflow_source_function *function);
void definitions_free(struct definitions *definitions);

#endif
