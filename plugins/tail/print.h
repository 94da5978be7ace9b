/* The text for one thread. Any worker may make it. */
#ifndef TAIL_PRINT_H
#define TAIL_PRINT_H

#include "tree.h"

struct view {
	const struct ending *ending;
	struct tree trees[LEVELS];
	struct auxflow_text text;
};

struct naming {
	struct auxflow_calls *frames, *lines; /* what numbered the functions of each */
	bool inlines, traces_kernel;
};

static inline const struct last_steps *very_last(const struct ending *ending)
{
	return &ending->steps[ending->steps[LEVEL_KERNEL].count ? LEVEL_KERNEL : LEVEL_USER];
}

void print_view(struct view *view, const struct naming *naming);

#endif
