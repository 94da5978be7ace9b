/*
 * What the reference walk has lately worked out on one worker. Whatever stops the fast path comes
 * again and again, and nearly always at the same few places.
 */
#ifndef PT_WALK_MEMO_H
#define PT_WALK_MEMO_H

#include "pt/walk/instructions.h"

#define PT_MEMO_WALK_BITS 9
#define PT_MEMO_EDGE_BITS 11

/* A walk that no sample cut short. */
struct pt_known_walk {
	uint64_t space, start, goal; /* no space has the id 0 */
	uint64_t end, count;
	struct pt_walk walk;
};

/* All zeroes is empty. A newer entry simply takes the place of an older one. */
struct pt_memo {
	struct pt_known_walk walks[1 << PT_MEMO_WALK_BITS];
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
