/*
 * Trees of call paths with sums on each node, for one thread. Nodes are numbers, and 0 is none.
 * Finding or adding a child takes constant time, however many siblings it has. All zeroes is empty.
 */
#ifndef CALLSTACK_EXACT_PATHS_TREE_H
#define CALLSTACK_EXACT_PATHS_TREE_H

#include <auxflow/paths.h>

enum {
	TREE_RECENT = 1 << 12, /* few enough to stay in the first-level cache */
	/* So many children are searched in their list, which is quicker than a large hash table. */
	TREE_LISTED = 16,
};

struct node {
	union {
		uint32_t parent;
		uint32_t size; /* after tree_measure() */
	};
	uint32_t name; /* a function or a group */
	uint32_t child, sibling;
	uint64_t weight;
};

struct tree {
	struct node *nodes;
	struct auxflow_path_counts *counts; /* by node, if @has_counts */
	size_t count, capacity, count_capacity;
	uint32_t free_list; /* a list through the siblings */
	bool has_counts, overflowed;
	struct auxflow_table unlisted; /* the numbers of all later children, by parent and name */
	uint32_t recent[TREE_RECENT];
};

void tree_free(struct tree *tree);

/* These return 0 if out of memory. */
uint32_t tree_add_root(struct tree *tree);
/* Once the tree is full, a child that does not exist is its parent. */
uint32_t tree_find_child(struct tree *tree, uint32_t parent, uint32_t name);

/* Adds all of @root to @node, and frees it. False if out of memory. */
bool tree_merge(struct tree *tree, uint32_t node, uint32_t root);

/*
 * Gives each node from @node on the number of those that it and its descendants are, but for the
 * ones with nothing in or below them. Afterwards the tree can only be read.
 */
uint32_t tree_measure(struct tree *tree, uint32_t node);

static inline uint32_t tree_child(struct tree *tree, uint32_t parent, uint32_t name)
{
	uint32_t *recent = &tree->recent[(parent * 0x9e3779b1U + name * 0x85ebca6bU) >> 20];
	const struct node *node = &tree->nodes[*recent];

	if (node->parent != parent || node->name != name)
		*recent = tree_find_child(tree, parent, name);
	return *recent;
}

static inline void path_counts_add(struct auxflow_path_counts *sum,
				   const struct auxflow_path_counts *more)
{
	sum->calls += more->calls;
	sum->instructions += more->instructions;
	sum->cycles += more->cycles;
}

/* What a thread has run, or a difference of two such counts, modulo 2^64. */
struct work {
	uint64_t instructions, cycles;
};

static inline struct work work_at(const struct auxflow_move *move)
{
	const struct auxflow_move_detail *detail = auxflow_move_detail(move);

	return (struct work){ detail->instructions, detail->cycles };
}

static inline struct work work_plus(struct work a, struct work b)
{
	return (struct work){ a.instructions + b.instructions, a.cycles + b.cycles };
}

static inline struct work work_minus(struct work a, struct work b)
{
	return (struct work){ a.instructions - b.instructions, a.cycles - b.cycles };
}

#endif
