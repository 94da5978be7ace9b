/*
 * A tree of call paths with a weight on each. Nodes are numbers, and 0 is none. Finding or adding a
 * child takes constant time, however many siblings it has. All zeroes is an empty tree.
 */
#ifndef FLAMEGRAPH_TREE_H
#define FLAMEGRAPH_TREE_H

#include <auxflow/calls.h>

enum {
	TREE_MOST_NODES = 1 << 23,
	TREE_RECENT = 1 << 12, /* few enough to stay in the first-level cache */
	/* So many children are searched in their list, which is quicker than a large hash table. */
	TREE_LISTED = 16,
};

/* A name with this bit is an index into the tree's labels. Any other is a function. */
#define TREE_LABEL 0x80000000U

struct node {
	uint32_t parent, name;
	uint32_t child, sibling;
	uint64_t weight; /* its own, until tree_finish() adds its descendants' */
};

struct tree {
	struct auxflow_calls *calls;
	struct node *nodes;
	size_t count, capacity;
	uint32_t free_list; /* a list through the siblings */
	bool overflowed;
	const char **labels;
	size_t label_count, label_capacity;
	struct auxflow_table label_numbers;
	struct auxflow_arena arena;
	struct auxflow_table unlisted; /* the numbers of all later children, by parent and name */
	uint32_t recent[TREE_RECENT];
};

void tree_free(struct tree *tree);

/* These return 0 if out of memory. */
uint32_t tree_add_root(struct tree *tree);
uint32_t tree_label(struct tree *tree, const char *text);
/* Once the tree is full, a child that does not exist is its parent. */
uint32_t tree_find_child(struct tree *tree, uint32_t parent, uint32_t name);
/* Names @root, and returns a new root above it. */
uint32_t tree_add_above(struct tree *tree, uint32_t root, uint32_t name);

/* Adds all of @root to @node, and frees it. False if out of memory. */
bool tree_merge(struct tree *tree, uint32_t node, uint32_t root);

/*
 * Adds up the weights, and sorts children by name. It drops nodes that have no weight, or less than
 * one part in @one_in of all. Afterwards the tree can only be read. False if out of memory.
 */
bool tree_finish(struct tree *tree, uint32_t root, uint64_t one_in);

/* NULL if out of memory, which cannot happen for the nodes of a finished tree. */
const char *tree_name(const struct tree *tree, uint32_t name);

static inline uint32_t *tree_recent(struct tree *tree, uint32_t parent, uint32_t name)
{
	return &tree->recent[(parent * 0x9e3779b1U + name * 0x85ebca6bU) >> 20];
}

static inline uint32_t tree_child(struct tree *tree, uint32_t parent, uint32_t name)
{
	uint32_t *recent = tree_recent(tree, parent, name);
	const struct node *node = &tree->nodes[*recent];

	if (node->parent != parent || node->name != name)
		*recent = tree_find_child(tree, parent, name);
	return *recent;
}

#endif
