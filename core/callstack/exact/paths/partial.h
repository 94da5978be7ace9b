/*
 * The summary of some complete calls: the tree of their paths from the frame that made them. It is
 * a struct partial_header, a struct partial_node for each node, and then any counts of each. Node 0
 * is that frame, and every other comes after its parent.
 */
#ifndef CALLSTACK_EXACT_PATHS_PARTIAL_H
#define CALLSTACK_EXACT_PATHS_PARTIAL_H

#include "callstack/exact/paths/tree.h"

struct partial_header {
	uint64_t count;
	struct work work; /* that the calls took, without the frame's own between them */
};

struct partial_node {
	uint32_t parent, function;
	uint64_t weight;
};

/* Node 0 has no weight of its own, and holds that of the frames that are not wanted. */
static inline uint64_t partial_left_out(const struct partial_header *partial)
{
	return ((const struct partial_node *)(const void *)(partial + 1))->weight;
}

/* A worker's room to make them in. */
struct partial_maker;

/* Appends the summary. *@maker starts as NULL, and is freed with free(). False if out of memory. */
bool partial_make(struct partial_maker **maker, const struct auxflow_move *moves, size_t count,
		  bool has_counts, struct auxflow_text *out);

/* Adds it to @node. @numbers has room for AUXFLOW_MOST_MOVES. False if out of memory. */
bool partial_add(const struct partial_header *partial, struct tree *tree, uint32_t node,
		 uint32_t *numbers);

#endif
