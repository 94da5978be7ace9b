/*
 * Where inlined code lies in each function. A function's code is cut into pieces, each of which
 * belongs to one inlined copy or to none. Any thread may ask, and the answers never change.
 */
#ifndef CALLSTACK_EXACT_FUNCTIONS_LAYOUTS_H
#define CALLSTACK_EXACT_FUNCTIONS_LAYOUTS_H

#include "callstack/exact/functions/functions.h"

/* One copy of an inlined function. */
struct scope {
	const struct scope *caller; /* NULL if it was inlined into the real function */
	const struct scope **path;  /* its callers, the outermost first, and then itself */
	const struct piece *piece;  /* one that lies in it, by which a checkpoint finds it */
	uint32_t function;
	uint16_t depth; /* from 1 */
	uint8_t flags;	/* for its moves */
};

enum change_kind {
	CHANGE_ENTER,
	CHANGE_LEAVE,
	CHANGE_CALL, /* the frame stays, and passes its entry */
};

/* What happens to one inlined frame where a thread runs from a piece into the next. */
struct frame_change {
	const struct scope *scope;
	uint32_t before, offset; /* the symbol's instructions and bytes up to that place */
	uint32_t function;
	uint16_t depth;
	uint8_t kind, flags;
	uint32_t to_leave; /* ENTER: the distance to its LEAVE, if all between are its callees'; or
			      0 */
};

/* Those of one symbol lie in one array, by address. So do their changes. */
struct piece {
	const struct scope *scope;	   /* the innermost, or NULL */
	const struct scope *const *scopes; /* that one and its callers, the outermost first */
	const struct frame_change *later_changes; /* the first that lies after its start */
	const struct piece *first;		  /* of the array */
	const uint32_t *offsets; /* of all the symbol's instructions, from the first one's start */
	uint64_t start;		 /* an offset in the image */
	uint64_t entries;	 /* the scopes that are entered there; see inlined_entry_bit() */
	uint32_t before, count;	 /* the instructions of the earlier pieces, and its own */
	uint32_t function;	 /* the real one */
	uint16_t depth, deepest; /* of @scope, and of any in the symbol */
};

struct layouts;

struct layouts_options {
	/*
	 * A few instructions that a compiler has put in the midst of an inlined call count as part
	 * of it. That suits reports that time calls.
	 */
	bool keeps_calls_whole;
	const char *sought; /* see struct auxflow_calls_options */
	const struct auxflow_calls *calls;
};

/* NULL if out of memory. */
struct layouts *layouts_create(struct functions *functions, struct layouts_options options);
void layouts_destroy(struct layouts *layouts);

/*
 * Finds the piece of @place, which lies in @function, and the instruction's index in that. It
 * leaves them alone if there is no inlined code, or @layouts is NULL. False if out of memory.
 */
bool layouts_find(struct layouts *layouts, const struct code_place *place, uint32_t function,
		  const struct piece **piece, uint16_t *index);

#endif
