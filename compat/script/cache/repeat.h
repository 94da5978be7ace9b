/*
 * Most lines start just as the one before. Those are made by a loop of their own, small enough to
 * keep all that they share in registers.
 */
#ifndef COMPAT_SCRIPT_REPEAT_H
#define COMPAT_SCRIPT_REPEAT_H

#include "script/cache/stencil.h"

/* The last sample whose line has been made, and where that ends. */
struct repeated {
	const struct auxflow_sample *sample;
	char *end;
};

/* Goes on from @model, whose line has just been made of @head and the edge's text under @tag. */
typedef struct repeated line_repeater(const struct cache *cache, const struct head *head,
				      uint64_t tag, const struct auxflow_sample *model,
				      const struct auxflow_sample *end, const struct pen *pen);

/* The second needs HAS_WIDE_MOVES. */
line_repeater repeat_line, repeat_line_widely;

#endif
