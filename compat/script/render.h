/* Turns samples into text. */
#ifndef COMPAT_SCRIPT_RENDER_H
#define COMPAT_SCRIPT_RENDER_H

#include "script/cache.h"

/* Appends the lines of @count samples. @source_code is needed only for srcline and srccode. */
int render_samples(struct cache *cache, struct source_code *source_code,
		   const struct auxflow_sample *samples, size_t count, struct auxflow_text *out,
		   struct auxflow_error *error);

#endif
