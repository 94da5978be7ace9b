/*
 * What one worker's plain walk has worked out lately. A system's trace leaves the fast path at each
 * system call, interrupt and VM exit, and nearly always at the same few places.
 */
#ifndef PT_MEMO_H
#define PT_MEMO_H

#include "flow/edges.h"
#include "pt/stride.h"

#define PT_MEMO_STRIDE_BITS 9
#define PT_MEMO_ENTRY_BITS 8
#define PT_MEMO_EDGE_BITS 11
#define PT_MEMO_CROSSINGS 128

/* A stride that no sample cut short. */
struct pt_known_stride {
	uint64_t space, start, goal; /* no space has the id 0 */
	uint64_t end, count;
	struct pt_stride stride;
};

/* Where the fast path has taken over. */
struct pt_known_entry {
	uint64_t view, address;
	struct pt_block *block;
};

/* A VM entry or exit, and its part in each machine. */
struct pt_crossing {
	const struct auxflow_edge *whole, *leaving, *arriving;
};

/* All zeroes is empty. A newer entry simply takes the place of an older one. */
struct pt_memo {
	struct pt_known_stride strides[1 << PT_MEMO_STRIDE_BITS];
	struct pt_known_entry entries[1 << PT_MEMO_ENTRY_BITS];
	struct pt_crossing crossings[PT_MEMO_CROSSINGS];
	const struct auxflow_edge *edges[1 << PT_MEMO_EDGE_BITS];
};

static inline size_t pt_memo_slot(uint64_t one, uint64_t other, unsigned bits)
{
	return (one + (other << 20)) * 0x9e3779b97f4a7c15 >> (64 - bits);
}

static inline struct pt_known_stride *pt_memo_stride(struct pt_memo *memo, uint64_t space,
						     uint64_t start, uint64_t goal)
{
	return &memo->strides[pt_memo_slot(start + space, goal, PT_MEMO_STRIDE_BITS)];
}

static inline struct pt_known_entry *pt_memo_entry(struct pt_memo *memo, uint64_t view,
						   uint64_t address)
{
	return &memo->entries[pt_memo_slot(view + address, 0, PT_MEMO_ENTRY_BITS)];
}

static inline struct pt_crossing *pt_memo_crossing(struct pt_memo *memo,
						   const struct auxflow_edge *whole)
{
	return &memo->crossings[whole->id % PT_MEMO_CROSSINGS];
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
