/* Says for all of a function's code at once which inlined copy each part of it belongs to. */
#ifndef SRCLINE_INLINING_H
#define SRCLINE_INLINING_H

#include <auxflow/source.h>

struct inlined_copy {
	const struct inlined_copy *caller; /* NULL if it was inlined into a real function */
	struct auxflow_source_frame definition;
	uint32_t depth; /* from 1 */
};

/* Addresses are those of auxflow_source_address(). */
struct inlined_range {
	uint64_t start, end;
	const struct inlined_copy *copy; /* the innermost */
	uint64_t entries;		 /* see inlined_entry_bit() */
};

/* By address, and without overlap. */
struct inlined_ranges {
	const struct inlined_range *items;
	size_t count;
};

/* Stands for a copy that is entered at a range's start. The very deepest are never entered. */
static inline uint64_t inlined_entry_bit(uint32_t depth)
{
	return depth <= 64 ? UINT64_C(1) << (depth - 1) : 0;
}

/* Whether @copy, which may be NULL, is @outer or lies in it. */
static inline bool inlined_lies_in(const struct inlined_copy *copy,
				   const struct inlined_copy *outer)
{
	while (copy && copy->depth > outer->depth)
		copy = copy->caller;
	return copy == outer;
}

/* Those that overlap @symbol. Any thread may ask, and they last as long as the image. */
struct inlined_ranges source_inlined_ranges(const struct auxflow_map *map,
					    const struct auxflow_symbol *symbol);

/* For source.c: the same from @start to @end. *@state starts as NULL, and its caller has a lock. */
struct dwarf_lines;
struct inlining;
struct inlined_ranges inlining_find(struct inlining **state, struct dwarf_lines *lines,
				    uint64_t start, uint64_t end);
void inlining_free(struct inlining *state);

#endif
