#include "sample/edge_cache.h"

#include <assert.h>
#include <auxflow/util.h>
#include <stdlib.h>

enum {
	ADDRESS_SLOTS = 1 << 15,
	/* Higher sites are sought by address, which bounds the memory. */
	MOST_SITES = 1 << 21,
	SITES_PER_STEP = 1 << 12,
};

/* It has no padding, so that it can be compared as bytes. */
struct address_key {
	uint64_t from, to, user_space, kernel_space;
	uint32_t cpumode, in_guest;
};

int edge_cache_init(struct edge_cache *cache, size_t entry_size)
{
	assert(entry_size % sizeof(uint64_t) == 0);
	*cache = (struct edge_cache){
		.entry_size = entry_size,
		.by_address = calloc(ADDRESS_SLOTS, sizeof(struct address_key) + entry_size),
	};
	return cache->by_address ? 0 : -1;
}

void edge_cache_free(struct edge_cache *cache)
{
	free(cache->by_site);
	free(cache->by_address);
}

/* Only the part up to the highest site is cleared, so the rest takes no memory yet. */
static bool make_room(struct edge_cache *cache, uint32_t site)
{
	size_t count = (site / SITES_PER_STEP + 1) * (size_t)SITES_PER_STEP;

	if (count > MOST_SITES ||
	    auxflow_grow(&cache->by_site, &cache->site_capacity, count, cache->entry_size))
		return false;
	memset(cache->by_site + cache->site_count * cache->entry_size, 0,
	       (count - cache->site_count) * cache->entry_size);
	cache->site_count = count;
	return true;
}

void *edge_cache_find_slowly(struct edge_cache *cache, const struct auxflow_context *context,
			     const struct auxflow_edge *edge, uint32_t site)
{
	if (site && make_room(cache, site))
		return cache->by_site + site * cache->entry_size;

	const struct auxflow_space *user = context->task ? context->task->space : NULL;
	struct address_key key = {
		.from = edge->from,
		.to = edge->to,
		.user_space = user ? auxflow_space_id(user) : 0,
		.kernel_space = context->kernel ? auxflow_space_id(context->kernel) : 0,
		.cpumode = edge->cpumode,
		.in_guest = context->in_guest,
	};
	size_t index = auxflow_hash(key.user_space, key.from + 31 * key.to) % ADDRESS_SLOTS;
	char *slot = cache->by_address + index * (sizeof(key) + cache->entry_size);

	if (memcmp(slot, &key, sizeof(key)) != 0) {
		memcpy(slot, &key, sizeof(key));
		memset(slot + sizeof(key), 0, cache->entry_size);
	}
	return slot + sizeof(key);
}
