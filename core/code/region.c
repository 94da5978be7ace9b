#include "code/region.h"

#include "util/numbers.h"

#include <stdlib.h>

#define LEAF_SIZE (1U << REGION_LEAF_BITS)
#define BUCKET_SIZE (1U << REGION_BUCKET_BITS)

/* What a block depends on reaches past a branch over an emulated PTWRITE, or past a bad opcode. */
#define LOOK_PAST 16

/* The part of a text poke that lies in a region. Each bucket lists its own, the newest first. */
struct bucket_poke {
	const struct bucket_poke *older;
	uint64_t number;
	uint32_t start, end;
};

struct stored_jump {
	const struct code_block *from, *to;
	const struct auxflow_edge *edge;
};

struct code_region *region_create(const struct region_key *key, uint32_t number, uint64_t home)
{
	size_t leaves = (key->size >> REGION_LEAF_BITS) + 1;
	struct code_region *region = calloc(1, sizeof(*region) + leaves * sizeof(*region->leaves));
	pthread_mutexattr_t attributes;

	if (!region)
		return NULL;
	region->key = *key;
	region->number = number;
	region->home = home;
	region->leaves = (void *)(region + 1);
	/* The lock is held for so short a time that spinning beats sleeping. */
	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_ADAPTIVE_NP);
	pthread_mutex_init(&region->lock, &attributes);
	pthread_mutexattr_destroy(&attributes);
	return region;
}

void region_destroy(void *untyped)
{
	struct code_region *region = untyped;

	pthread_mutex_destroy(&region->lock);
	auxflow_table_free(&region->pokes, NULL);
	auxflow_table_free(&region->versions, NULL);
	auxflow_table_free(&region->jumps, NULL);
	free(region);
}

static uint32_t end_of(const struct code_block *block)
{
	const struct code_block_facts *facts = code_block_facts(block);
	bool looks_past = !facts->length || facts->displacement == LOOK_PAST;

	return facts->offset + facts->lead + facts->length + (looks_past ? LOOK_PAST : 0);
}

static bool touches(const struct code_block *block, const struct bucket_poke *poke)
{
	return code_block_facts(block)->offset < poke->end && poke->start < end_of(block);
}

/* Finds the last poke up to number @now, and the first after it, that touch the version's block. */
static void find_lifetime(const struct code_region *region, struct block_version *version,
			  uint64_t now)
{
	const struct code_block *block = version->block;
	uint64_t end = UINT64_MAX;

	for (uint32_t bucket = code_block_facts(block)->offset / BUCKET_SIZE;
	     bucket <= (end_of(block) - 1) / BUCKET_SIZE; bucket++) {
		const struct bucket_poke *poke = auxflow_table_get(&region->pokes, bucket);

		for (; poke && poke->number > version->first; poke = poke->older) {
			if (touches(block, poke) && poke->number > now)
				end = lesser(end, poke->number);
			else if (touches(block, poke))
				version->first = poke->number;
		}
	}
	version->end = end;
}

static void note_length(struct code_region *region, const struct code_block *block)
{
	region->longest_block = (uint32_t)greater(region->longest_block,
						  end_of(block) - code_block_facts(block)->offset);
}

static region_bucket *bucket_at(const struct code_region *region, uint32_t offset)
{
	region_bucket *leaf = code_load(region->leaves[offset / LEAF_SIZE]);

	return leaf ? &leaf[offset % LEAF_SIZE / BUCKET_SIZE] : NULL;
}

static struct code_block *add_locked(struct code_region *region, struct code_block *block,
				     struct auxflow_share *memory)
{
	struct code_block_facts *facts = code_block_facts(block);
	struct code_block *earlier = region_find(region, facts->offset);
	struct block_version untouched = { .block = block };

	if (earlier)
		return earlier;
	if (!bucket_at(region, facts->offset)) {
		size_t buckets =
			lesser(region->key.size / BUCKET_SIZE + 1, LEAF_SIZE / BUCKET_SIZE);
		region_bucket *leaf = auxflow_share_take(memory, buckets * sizeof(*leaf));

		if (!leaf)
			return NULL;
		code_store(region->leaves[facts->offset / LEAF_SIZE], leaf);
	}
	if (region->pokes.count)
		find_lifetime(region, &untouched, UINT64_MAX);
	if (untouched.first)
		code_store(block->kind, BLOCK_PATCHED);
	note_length(region, block);

	region_bucket *bucket = bucket_at(region, facts->offset);

	facts->neighbour = code_load(*bucket);
	code_store(*bucket, block);
	return block;
}

struct code_block *region_add(struct code_region *region, struct code_block *block,
			      struct auxflow_share *memory)
{
	pthread_mutex_lock(&region->lock);
	block = add_locked(region, block, memory);
	pthread_mutex_unlock(&region->lock);
	return block;
}

/* A worker that is following the block now is at an earlier time, so it may see either kind. */
static void patch_block(const struct code_region *region, struct code_block *block,
			const struct bucket_poke *poke)
{
	if (code_load(block->kind) != BLOCK_PATCHED) {
		if (touches(block, poke))
			atomic_exchange(&block->kind, BLOCK_PATCHED);
		return;
	}

	struct block_version *newest = auxflow_table_get(&region->versions, (uintptr_t)block);

	if (newest && newest->end == UINT64_MAX && touches(newest->block, poke))
		newest->end = poke->number;
}

static bool add_poke(struct code_region *region, const struct text_poke *whole,
		     struct auxflow_share *memory)
{
	uint64_t start = region->key.fixed_start;
	struct bucket_poke poke = {
		.number = whole->number,
		.start = (uint32_t)(greater(whole->start, start) - start),
		.end = (uint32_t)lesser(whole->end - start, region->key.size + LOOK_PAST),
	};

	for (uint32_t i = poke.start / BUCKET_SIZE; i <= (poke.end - 1) / BUCKET_SIZE; i++) {
		poke.older = auxflow_table_get(&region->pokes, i);

		struct bucket_poke *kept = auxflow_share_copy(memory, &poke, sizeof(poke));

		if (!kept || auxflow_table_put(&region->pokes, i, kept))
			return false;
	}
	for (uint32_t at = (poke.start - (uint32_t)lesser(poke.start, region->longest_block)) &
			   ~(BUCKET_SIZE - 1);
	     at < lesser(poke.end, region->key.size); at += BUCKET_SIZE) {
		region_bucket *bucket = bucket_at(region, at);

		for (struct code_block *block = bucket ? code_load(*bucket) : NULL; block;
		     block = code_block_facts(block)->neighbour)
			patch_block(region, block, &poke);
	}
	return true;
}

static bool concerns(const struct code_region *region, const struct text_poke *poke)
{
	uint64_t start = region->key.fixed_start;

	return poke->end > start && poke->start < poke->end &&
	       (poke->start < start || poke->start - start < region->key.size + LOOK_PAST);
}

/* The log runs from the newest poke, but they have to be added in the order of time. */
static bool add_pokes(struct code_region *region, const struct text_poke *last,
		      struct auxflow_share *memory)
{
	const struct text_poke **news = NULL;
	size_t count = 0, capacity = 0;
	bool added = true;

	for (; added && last && last->number > region->pokes_seen; last = last->earlier) {
		if (!concerns(region, last))
			continue;
		added = !auxflow_grow(&news, &capacity, count + 1,
				      sizeof(const struct text_poke *));
		if (added)
			news[count++] = last;
	}
	while (added && count--) {
		added = add_poke(region, news[count], memory);
		if (added)
			code_store(region->pokes_seen, news[count]->number);
	}
	free((void *)news);
	return added;
}

bool region_note_pokes(struct code_region *region, const struct text_poke *last,
		       struct auxflow_share *memory)
{
	if (!last || code_load(region->pokes_seen) >= last->number)
		return true;
	pthread_mutex_lock(&region->lock);

	bool added = add_pokes(region, last, memory);

	if (added && region->pokes_seen < last->number)
		code_store(region->pokes_seen, last->number);
	pthread_mutex_unlock(&region->lock);
	return added;
}

static const struct block_version *version_locked(struct code_region *region,
						  const struct code_block *patched, uint64_t poke,
						  struct code_block *fresh,
						  struct auxflow_share *memory)
{
	struct block_version *newest = auxflow_table_get(&region->versions, (uintptr_t)patched);
	struct block_version **link = &newest;

	while (*link && (*link)->first > poke)
		link = &(*link)->older;
	if (*link && poke < (*link)->end)
		return *link;

	struct block_version *version = fresh ? auxflow_share_take(memory, sizeof(*version)) : NULL;

	if (!version)
		return NULL;
	version->older = *link;
	version->block = fresh;
	find_lifetime(region, version, poke);
	note_length(region, fresh);
	*link = version;
	return auxflow_table_put(&region->versions, (uintptr_t)patched, newest) ? NULL : version;
}

const struct block_version *region_version(struct code_region *region,
					   const struct code_block *patched, uint64_t poke,
					   struct code_block *fresh, struct auxflow_share *memory)
{
	pthread_mutex_lock(&region->lock);

	const struct block_version *version = version_locked(region, patched, poke, fresh, memory);

	pthread_mutex_unlock(&region->lock);
	return version;
}

static const struct auxflow_edge *jump_edge_locked(struct code_region *region,
						   const struct stored_jump *wanted,
						   struct auxflow_share *memory)
{
	uint64_t key = auxflow_hash((uintptr_t)wanted->from << 20, (uintptr_t)wanted->to);
	struct stored_jump *jump;

	for (; (jump = auxflow_table_get(&region->jumps, key)); key++)
		if (jump->from == wanted->from && jump->to == wanted->to)
			return jump->edge;
	jump = wanted->edge ? auxflow_share_copy(memory, wanted, sizeof(*wanted)) : NULL;
	return jump && !auxflow_table_put(&region->jumps, key, jump) ? jump->edge : NULL;
}

const struct auxflow_edge *region_jump_edge(struct code_region *region,
					    const struct code_block *from,
					    const struct code_block *to,
					    const struct auxflow_edge *fresh,
					    struct auxflow_share *memory)
{
	pthread_mutex_lock(&region->lock);

	const struct auxflow_edge *edge =
		jump_edge_locked(region, &(struct stored_jump){ from, to, fresh }, memory);

	pthread_mutex_unlock(&region->lock);
	return edge;
}
