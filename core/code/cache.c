#include "code/cache.h"

#include <stdlib.h>

#define MOST_BYTES ((size_t)192 << 20)

struct code_cache *code_cache_create(struct edge_pool *edges)
{
	struct code_cache *cache = edges ? calloc(1, sizeof(*cache)) : NULL;

	if (!cache) {
		edge_pool_put(edges);
		return NULL;
	}
	cache->edges = edges;
	cache->references = 1;
	pthread_mutex_init(&cache->pages.lock, NULL);
	pthread_mutex_init(&cache->lock, NULL);
	return cache;
}

struct code_cache *code_cache_get(struct code_cache *cache)
{
	cache->references++;
	return cache;
}

void code_cache_put(struct code_cache *cache)
{
	if (!cache || --cache->references)
		return;
	auxflow_table_free(&cache->regions, region_destroy);
	auxflow_table_free(&cache->shifts, NULL);
	auxflow_pages_free(&cache->pages);
	pthread_mutex_destroy(&cache->lock);
	edge_pool_put(cache->edges);
	free(cache);
}

bool code_cache_is_large(const struct code_cache *cache)
{
	return cache->pages.size > MOST_BYTES || edge_pool_is_large(cache->edges);
}

static struct code_region *region_locked(struct code_cache *cache, const struct region_key *key,
					 uint64_t home)
{
	uint64_t hash = auxflow_hash_bytes(0, key, sizeof(*key));
	struct code_region *region;

	for (; (region = auxflow_table_get(&cache->regions, hash)); hash++)
		if (!memcmp(&region->key, key, sizeof(*key)))
			return region;
	region = region_create(key, (uint32_t)cache->regions.count + 1, home);
	if (region && auxflow_table_put(&cache->regions, hash, region)) {
		region_destroy(region);
		return NULL;
	}
	return region;
}

struct code_region *code_cache_region(struct code_cache *cache, const struct region_key *key,
				      uint64_t home)
{
	pthread_mutex_lock(&cache->lock);

	struct code_region *region = region_locked(cache, key, home);

	pthread_mutex_unlock(&cache->lock);
	return region;
}

static bool number_locked(struct code_cache *cache, struct code_shift *shift,
			  struct auxflow_share *memory)
{
	uint64_t hash = auxflow_hash(auxflow_hash(1, shift->from), shift->to);
	struct code_shift *known;

	for (; (known = auxflow_table_get(&cache->shifts, hash)); hash++) {
		if (known->from == shift->from && known->to == shift->to) {
			shift->number = known->number;
			return true;
		}
	}
	/* A later cache has other edges, so it may give out the same numbers again. */
	shift->number = (uint32_t)cache->shifts.count + 1;
	known = auxflow_share_copy(memory, shift, sizeof(*shift));
	return known && !auxflow_table_put(&cache->shifts, hash, known);
}

bool code_cache_number_shift(struct code_cache *cache, struct code_shift *shift,
			     struct auxflow_share *memory)
{
	pthread_mutex_lock(&cache->lock);

	bool numbered = number_locked(cache, shift, memory);

	pthread_mutex_unlock(&cache->lock);
	return numbered;
}
