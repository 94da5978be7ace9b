/*
 * Where inlined code lies in each function. A function's code is cut into pieces, each of which
 * belongs to one inlined copy or to none. Any thread may ask, and the answers never change.
 */
#ifndef CALLSTACK_EXACT_LAYOUTS_H
#define CALLSTACK_EXACT_LAYOUTS_H

#include "callstack/exact/functions.h"

/* One copy of an inlined function. */
struct scope {
	const struct scope *caller; /* NULL if it was inlined into the real function */
	const struct piece *piece;  /* one that lies in it, by which a checkpoint finds it */
	uint64_t entry;		    /* an offset in the image */
	uint32_t function;
	uint16_t depth; /* from 1 */
	uint8_t flags;	/* for its moves */
};

/* Those of one symbol lie in one array, by address. */
struct piece {
	const struct scope *scope; /* the innermost, or NULL */
	const struct piece *first; /* of the array */
	const uint32_t *offsets; /* of all the symbol's instructions, from the first one's start */
	uint64_t start;		 /* an offset in the image */
	uint32_t before, count;	 /* the instructions of the earlier pieces, and its own */
	uint32_t function;	 /* the real one */
	bool has_entry;		 /* some scope of it is entered at its start */
};

struct layouts;

/* The offset in the image of an instruction of @piece. */
static inline uint64_t piece_offset(const struct piece *piece, uint32_t index)
{
	return piece->first->start + piece->offsets[piece->before + index];
}

static inline void layouts_destroy(struct layouts *layouts)
{
}

static inline bool layouts_find(struct layouts *layouts, const struct code_place *place,
				uint32_t function, const struct piece **piece, uint16_t *index)
{
	return true;
}

#endif
