/*
 * What one worker has worked out lately, apart from blocks. System calls, interrupts, VM exits and
 * whatever else stops the fast path come again and again, and nearly always at the same few places.
 */
#ifndef PT_WALK_MEMO_H
#define PT_WALK_MEMO_H

#include "flow/edges.h"
#include "pt/walk/instructions.h"

#define PT_MEMO_WALK_BITS 9
#define PT_MEMO_ENTRY_BITS 8
#define PT_MEMO_EDGE_BITS 11
#define PT_MEMO_FAR_BRANCH_BITS 9

/* A stride that no sample cut short. */
struct pt_known_walk {
	uint64_t space, start, goal; /* no space has the id 0 */
	uint64_t end, count;
	struct pt_walk walk;
};

/* Where the fast path has taken over. */
struct pt_known_entry {
	uint64_t view, address;
	struct pt_block *block;
};

/* A branch that may lead into another address space. */
struct pt_far_branch {
	const struct pt_block *block;
	uint64_t fup; /* where in the block it is interrupted; 0 if it is the block's own branch */
	uint64_t target;
	bool to_guest;
};

struct pt_known_far_branch {
	struct pt_far_branch far;
	const struct auxflow_edge *edges[VM_TRANSITION_STEPS];
	struct code_instruction instruction;
	uint16_t count; /* of instructions, from the start of the block */
	uint8_t step_count, side;
	bool sets_time;
};

/* All zeroes is empty. A newer entry simply takes the place of an older one. */
struct pt_memo {
	struct pt_known_walk walks[1 << PT_MEMO_WALK_BITS];
	struct pt_known_entry entries[1 << PT_MEMO_ENTRY_BITS];
	struct pt_known_far_branch far_branches[1 << PT_MEMO_FAR_BRANCH_BITS];
	const struct auxflow_edge *edges[1 << PT_MEMO_EDGE_BITS];
};

static inline size_t pt_memo_slot(uint64_t one, uint64_t other, unsigned bits)
{
	return (one + (other << 20)) * 0x9e3779b97f4a7c15 >> (64 - bits);
}

static inline struct pt_known_walk *pt_memo_walk(struct pt_memo *memo, uint64_t space,
						 uint64_t start, uint64_t goal)
{
	return &memo->walks[pt_memo_slot(start + space, goal, PT_MEMO_WALK_BITS)];
}

static inline struct pt_known_entry *pt_memo_entry(struct pt_memo *memo, uint64_t view,
						   uint64_t address)
{
	return &memo->entries[pt_memo_slot(view + address, 0, PT_MEMO_ENTRY_BITS)];
}

static inline struct pt_known_far_branch *pt_memo_far_branch(struct pt_memo *memo,
							     const struct pt_far_branch *far)
{
	return &memo->far_branches[pt_memo_slot(far->target + far->fup, (uintptr_t)far->block,
						PT_MEMO_FAR_BRANCH_BITS)];
}

/* As edge_pool_intern(), for the one pool that the memo is ever used with. */
static inline const struct auxflow_edge *pt_memo_edge(struct pt_memo *memo, struct edge_pool *pool,
						      const struct auxflow_edge *edge)
{
	const struct auxflow_edge **known = &memo->edges[pt_memo_slot(
		edge->from + edge->flags + edge->cpumode, edge->to, PT_MEMO_EDGE_BITS)];

	if (!*known || !same_edge(*known, edge))
		*known = edge_pool_intern(pool, edge);
	return *known;
}

#endif
