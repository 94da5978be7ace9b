/*
 * Lists the copies of the functions in one unit, inlined or not, with where their code lies and
 * where it is entered. One thread uses a list at a time.
 */
#ifndef SRCLINE_COPIES_H
#define SRCLINE_COPIES_H

#include "srcline/definitions.h"

struct function_copy {
	struct function_copy *next;	    /* each comes before the one that it was inlined into */
	const struct function_copy *caller; /* that one, or NULL */
	struct auxflow_source_function function;
	Dwarf_Die entry;
	bool has_marker; /* its entry is told by a row of the line table */
};

/* Start with zeroes and @definitions.lines. */
struct copies {
	struct function_copy *first;
	struct definitions definitions;
	Dwarf_Die *unit;
	bool is_c;
	Dwarf_Lines *rows;
	size_t row_count;
	bool *is_marker; /* for each row: whether a copy has been found to start there */
	struct auxflow_arena arena;
	struct auxflow_table parts; /* the addresses of the symbols that gcc calls NAME.part.N */
	bool has_read_parts;
};

/* Whether the linker kept the code of @unit at this address of the DWARF's. */
bool unit_owns(struct dwarf_lines *lines, Dwarf_Die *unit, uint64_t address);

/* Reads the symbols that the list needs, unless it has. Returns 0, or -1 if out of memory. */
int copies_read_parts(struct copies *copies);
/* Replaces the list. @entries is @unit, or its split part. Returns 0, or -1 if out of memory. */
int copies_read(struct copies *copies, Dwarf_Die *unit, Dwarf_Die *entries);
void copies_free(struct copies *copies);

#endif
