#include "flow/edges.h"

#include <auxflow/util.h>
#include <pthread.h>
#include <stdlib.h>

enum {
	SHARDS = 16,
	LARGE_POOL = 1 << 21
};

/* Workers rarely want the same shard at the same time. */
struct shard {
	_Alignas(64) pthread_mutex_t lock;
	struct auxflow_table edges;
	struct auxflow_arena memory;
};

struct edge_pool {
	struct shard shards[SHARDS];
	_Atomic uint64_t *next_id;
	uint64_t first_id;
	atomic_uint references;
};

struct edge_pool *edge_pool_create(_Atomic uint64_t *next_id)
{
	struct edge_pool *pool = aligned_alloc(_Alignof(struct edge_pool), sizeof(*pool));

	if (!pool)
		return NULL;
	memset(pool, 0, sizeof(*pool));
	for (size_t i = 0; i < SHARDS; i++)
		pthread_mutex_init(&pool->shards[i].lock, NULL);
	pool->next_id = next_id;
	pool->first_id = *next_id;
	pool->references = 1;
	return pool;
}

struct edge_pool *edge_pool_get(struct edge_pool *pool)
{
	pool->references++;
	return pool;
}

void edge_pool_put(struct edge_pool *pool)
{
	if (!pool || --pool->references)
		return;
	for (size_t i = 0; i < SHARDS; i++) {
		pthread_mutex_destroy(&pool->shards[i].lock);
		auxflow_table_free(&pool->shards[i].edges, NULL);
		auxflow_arena_free(&pool->shards[i].memory);
	}
	free(pool);
}

static uint64_t hash_edge(const struct auxflow_edge *edge)
{
	uint64_t shape = (uint64_t)edge->flags << 16 | (uint64_t)edge->cpumode << 8 | edge->length;
	uint64_t bytes[2];

	memcpy(bytes, edge->bytes, sizeof(bytes));
	return auxflow_hash(auxflow_hash(edge->from, shape), edge->to) ^
	       auxflow_hash(bytes[1], bytes[0]);
}

static struct auxflow_edge *find_or_add(struct edge_pool *pool, struct shard *shard, uint64_t key,
					const struct auxflow_edge *edge)
{
	struct auxflow_edge *shared;

	for (; (shared = auxflow_table_get(&shard->edges, key)); key++)
		if (same_edge(shared, edge))
			return shared;
	shared = auxflow_arena_copy(&shard->memory, edge, sizeof(*edge));
	if (!shared || auxflow_table_put(&shard->edges, key, shared))
		return NULL;
	shared->id = ++*pool->next_id;
	shared->has_site = false;
	return shared;
}

const struct auxflow_edge *edge_pool_intern(struct edge_pool *pool, const struct auxflow_edge *edge)
{
	uint64_t key = hash_edge(edge);
	/* Neighbours in the code share a shard, and so a cache line or a page. */
	struct shard *shard = &pool->shards[auxflow_hash(0, edge->from >> 12) % SHARDS];

	pthread_mutex_lock(&shard->lock);

	const struct auxflow_edge *shared = find_or_add(pool, shard, key, edge);

	pthread_mutex_unlock(&shard->lock);
	return shared;
}

uint64_t edge_pool_reserve_ids(struct edge_pool *pool, size_t count)
{
	return atomic_fetch_add(pool->next_id, count) + 1;
}

bool edge_pool_is_large(const struct edge_pool *pool)
{
	return *pool->next_id - pool->first_id > LARGE_POOL;
}
