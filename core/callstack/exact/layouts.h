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
	uint64_t entries;	 /* the scopes that are entered there; see inlined_entry_bit() */
	uint32_t before, count;	 /* the instructions of the earlier pieces, and its own */
	uint32_t function;	 /* the real one */
};

struct layouts;

/* The offset in the image of an instruction of @piece. */
static inline uint64_t piece_offset(const struct piece *piece, uint32_t index)
{
	return piece->first->start + piece->offsets[piece->before + index];
}

/*
 * With @keeps_calls_whole, a few instructions that a compiler has put in the midst of an inlined
 * call count as part of it. That suits reports that time calls. NULL if out of memory.
 */
struct layouts *layouts_create(struct functions *functions, bool keeps_calls_whole);
void layouts_destroy(struct layouts *layouts);

/*
 * Finds the piece of @place, which lies in @function, and the instruction's index in that. It
 * leaves them alone if there is no inlined code, or @layouts is NULL. False if out of memory.
 */
bool layouts_find(struct layouts *layouts, const struct code_place *place, uint32_t function,
		  const struct piece **piece, uint16_t *index);

#endif
