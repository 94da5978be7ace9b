/*
 * One worker's blocks of code. A block runs up to a branch and points at its successors, so that
 * following a TNT bit is one load. Nothing here is shared, so nothing is locked.
 */
#ifndef PT_FAST_CACHE_H
#define PT_FAST_CACHE_H

#include "pt/walk/memo.h"

enum pt_block_kind {
	PT_BLOCK_CONDITIONAL,
	PT_BLOCK_JUMP, /* direct, and so always linked */
	PT_BLOCK_CALL,
	PT_BLOCK_RETURN,
	PT_BLOCK_INDIRECT,
	PT_BLOCK_INDIRECT_CALL,
	/* Left to the plain walk. */
	PT_BLOCK_ODD,
	PT_BLOCK_ODD_JUMP, /* direct branches from here might never end */
};

/* A large program's blocks outgrow the processor's caches, so this is only what every walk reads.
 */
struct pt_block {
	struct pt_block *next[2];	 /* what follows the branch in memory, and its target */
	const struct auxflow_edge *edge; /* to next[1]; NULL if no step is wanted for it */
	uint32_t count;			 /* of instructions */
	uint8_t kind;
};

struct pt_block_facts {
	uint64_t address;
	/* If every instruction is sampled: an edge for each, the branch as not taken. */
	const struct auxflow_edge **instructions;
	int32_t displacement;
	uint16_t lead; /* bytes before the branch */
	uint16_t flags;
	uint8_t length;	  /* of the branch */
	uint8_t bytes[7]; /* all of it, if it is no longer */
};

/* An indirect branch with one of its targets. */
struct pt_jump {
	const struct pt_block *from;
	uint64_t target;
	struct pt_block *to;
	const struct auxflow_edge *edge;
};

#define BLOCK_PAGE_SLOTS 512

/* A block's facts lie a fixed distance from it. A call takes two cells, for its way back. */
struct block_page {
	union block_slot {
		struct pt_block block;
		struct pt_jump last_return;
		struct pt_block_facts facts;
	} slots[2 * BLOCK_PAGE_SLOTS];
};

/* All zeroes is an empty cache. */
struct pt_cache {
	struct pt_jump *jumps;
	size_t jump_count, jump_mask;
	struct auxflow_table blocks;
	struct auxflow_arena memory;
	struct block_page *page;
	size_t free_slots;
	size_t entries_to_skip; /* before another block is made for one */
	struct edge_pool *edges;
	struct pt_memo *memo; /* NULL until the fast path has been entered */
	/* What the blocks being walked were made for: the decoder's space, and these flags. */
	uint64_t view;
	uint32_t mode_flags;
};

void pt_cache_free(struct pt_cache *cache);

/*
 * These return NULL where the plain walk has to take over, and also when out of memory, since a
 * cache that cannot grow only costs time. Blocks stay valid until the next pt_cache_enter().
 */
struct pt_block *pt_cache_enter(struct pt_decoder *d);
struct pt_block *pt_cache_link(struct pt_decoder *d, struct pt_block *block, unsigned taken);
const struct pt_jump *pt_cache_add_jump(struct pt_decoder *d, const struct pt_block *from,
					uint64_t target);

void pt_block_branch(const struct pt_decoder *d, const struct pt_block *block,
		     struct code_instruction *branch);

static inline const struct pt_block_facts *pt_block_facts(const struct pt_block *block)
{
	return &((const union block_slot *)block)[BLOCK_PAGE_SLOTS].facts;
}

static inline uint64_t pt_branch_address(const struct pt_block_facts *facts)
{
	return facts->address + facts->lead;
}

/* Its target is the return address. The rest is the last return to there, or zeroes. */
static inline struct pt_jump *pt_call_last_return(struct pt_block *call)
{
	return &((union block_slot *)call)[1].last_return;
}

static inline size_t pt_jump_slot(const struct pt_cache *cache, const struct pt_block *from,
				  uint64_t target)
{
	return (((uintptr_t)from << 16) + target) * 0x9e3779b97f4a7c15 >> 40 & cache->jump_mask;
}

static inline const struct pt_jump *pt_cache_jump(struct pt_decoder *d, const struct pt_block *from,
						  uint64_t target)
{
	const struct pt_jump *jump = &d->cache->jumps[pt_jump_slot(d->cache, from, target)];

	if (__builtin_expect(jump->from == from && jump->target == target, 1))
		return jump;
	return pt_cache_add_jump(d, from, target);
}

#endif
