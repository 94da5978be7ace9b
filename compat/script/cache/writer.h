/*
 * The line writer, which puts lines together from prefixes and templates. It gives the same bytes
 * as print_plainly(), and leaves to that function whatever the cache cannot hold.
 */
#ifndef COMPAT_SCRIPT_CACHE_WRITER_H
#define COMPAT_SCRIPT_CACHE_WRITER_H

#include "script/cache/cache.h"

/* Appends the lines of @count samples. If memory runs out, @out fails. */
void write_samples(struct cache *cache, const struct auxflow_sample *samples, size_t count,
		   struct auxflow_text *out);

/* The same for a sample of @event at each branch of @flow, without making those samples. */
void write_branches(struct cache *cache, const struct auxflow_event *event,
		    const struct auxflow_flow *flow, struct auxflow_text *out);

#endif
