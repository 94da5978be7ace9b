/*
 * Remembers, for one thread, what it has found out about the two addresses of each edge. An edge
 * with a site has one entry for all processes, which no new mapping disturbs.
 */
#ifndef COMPAT_SAMPLE_EDGE_CACHE_H
#define COMPAT_SAMPLE_EDGE_CACHE_H

#include <auxflow/flow.h>

struct edge_cache {
	size_t entry_size;
	char *by_site; /* an array of entries, of which the first stays zeroes */
	size_t site_count, site_capacity;
	char *by_address; /* each entry follows its key */
};

/* @entry_size is a multiple of 8. Returns 0 or -1; free @cache in any case. */
int edge_cache_init(struct edge_cache *cache, size_t entry_size);
void edge_cache_free(struct edge_cache *cache);

void *edge_cache_find_slowly(struct edge_cache *cache, const struct auxflow_context *context,
			     const struct auxflow_edge *edge, uint32_t site);

/*
 * Returns the edge's entry, which is zeroes if it is new or was displaced, and is valid until the
 * next call. @site is auxflow_edge_site(), or 0 if the entry is to depend on the process.
 */
static inline void *edge_cache_find(struct edge_cache *cache, const struct auxflow_context *context,
				    const struct auxflow_edge *edge, uint32_t site)
{
	if (site && site < cache->site_count)
		return cache->by_site + site * cache->entry_size;
	return edge_cache_find_slowly(cache, context, edge, site);
}

#endif
