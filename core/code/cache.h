/*
 * The decoded code and the edges that all workers share. Nothing is ever taken out of a cache. When
 * it has grown too large its owner starts a new one, and the old one goes with its last reference.
 */
#ifndef CODE_CACHE_H
#define CODE_CACHE_H

#include "code/region.h"
#include "flow/edges.h"

struct code_cache {
	struct edge_pool *edges;
	atomic_uint references;
	struct auxflow_pages pages;

	pthread_mutex_t lock; /* guards the two tables */
	struct auxflow_table regions, shifts;
};

/* It takes over the reference to @edges. Returns NULL if that is NULL, or if out of memory. */
struct code_cache *code_cache_create(struct edge_pool *edges);
struct code_cache *code_cache_get(struct code_cache *cache);
void code_cache_put(struct code_cache *cache);

bool code_cache_is_large(const struct code_cache *cache);

/* Returns the region with this key, which is new with this @home if there was none; or NULL. */
struct code_region *code_cache_region(struct code_cache *cache, const struct region_key *key,
				      uint64_t home);

/* How far the two ends of an edge lie from the homes of their regions. */
struct code_shift {
	uint64_t from, to;
	uint32_t number; /* the same for equal shifts, and never given to another; 0 if not known */
};

/* Fills in the number. Returns false if out of memory. */
bool code_cache_number_shift(struct code_cache *cache, struct code_shift *shift,
			     struct auxflow_share *memory);

#endif
