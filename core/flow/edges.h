/* One copy of each distinct edge, shared by all threads, so that its id can key their caches. */
#ifndef FLOW_EDGES_H
#define FLOW_EDGES_H

#include <auxflow/flow.h>
#include <stdatomic.h>
#include <string.h>

struct edge_pool;

/* Pools that share @next_id never give out the same id. */
struct edge_pool *edge_pool_create(_Atomic uint64_t *next_id);

/* The edges live as long as the pool has a reference. */
struct edge_pool *edge_pool_get(struct edge_pool *pool);
void edge_pool_put(struct edge_pool *pool);

/* The bytes of @edge beyond its length must be zero. NULL if out of memory. */
const struct auxflow_edge *edge_pool_intern(struct edge_pool *pool,
					    const struct auxflow_edge *edge);

/* Returns the first of @count ids, for edges that the caller keeps itself. */
uint64_t edge_pool_reserve_ids(struct edge_pool *pool, size_t count);

/* Whether it has grown enough to be replaced, as it does when thousands of programs are traced. */
bool edge_pool_is_large(const struct edge_pool *pool);

static inline bool same_edge(const struct auxflow_edge *a, const struct auxflow_edge *b)
{
	return a->from == b->from && a->to == b->to && a->flags == b->flags &&
	       a->cpumode == b->cpumode && a->length == b->length &&
	       !memcmp(a->bytes, b->bytes, sizeof(a->bytes));
}

#endif
