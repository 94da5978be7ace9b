/* Turns samples into text. */
#ifndef COMPAT_SCRIPT_RENDER_H
#define COMPAT_SCRIPT_RENDER_H

#include "script/cache/cache.h"

/* Appends the lines of @count samples. @source_code is needed only for srcline and srccode. */
int render_samples(struct cache *cache, struct source_code *source_code,
		   const struct auxflow_sample *samples, size_t count, struct auxflow_text *out,
		   struct auxflow_error *error);

/* The same for a sample of @event at each branch of @flow, without making those samples. */
int render_branches(struct cache *cache, const struct auxflow_event *event,
		    const struct auxflow_flow *flow, struct auxflow_text *out,
		    struct auxflow_error *error);

#endif
