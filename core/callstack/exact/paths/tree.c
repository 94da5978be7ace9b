#include "callstack/exact/paths/tree.h"

#include <stdlib.h>

void tree_free(struct tree *tree)
{
	free(tree->nodes);
	free(tree->counts);
	auxflow_table_free(&tree->unlisted, NULL);
}

uint32_t tree_add_root(struct tree *tree)
{
	uint32_t node = tree->free_list;

	if (node) {
		tree->free_list = tree->nodes[node].sibling;
	} else {
		if (tree->count >= UINT32_MAX ||
		    auxflow_grow(&tree->nodes, &tree->capacity, tree->count + 2,
				 sizeof(*tree->nodes)) ||
		    (tree->has_counts && auxflow_grow(&tree->counts, &tree->count_capacity,
						      tree->count + 2, sizeof(*tree->counts))))
			return 0;
		if (!tree->count)
			tree->nodes[tree->count++] = (struct node){ 0 };
		node = (uint32_t)tree->count++;
	}
	tree->nodes[node] = (struct node){ 0 };
	if (tree->has_counts)
		tree->counts[node] = (struct auxflow_path_counts){ 0 };
	return node;
}

static uint64_t key_of(uint32_t parent, uint32_t name)
{
	return (uint64_t)parent << 32 | name;
}

/* The new child comes first, and so may push another past the listed ones. */
static bool adopt(struct tree *tree, uint32_t parent, uint32_t child)
{
	tree->nodes[child].parent = parent;
	tree->nodes[child].sibling = tree->nodes[parent].child;
	tree->nodes[parent].child = child;
	for (int i = 0; i < TREE_LISTED && child; i++)
		child = tree->nodes[child].sibling;
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): the table only keeps the number. */
	void *number = (void *)(uintptr_t)child;

	return !child ||
	       !auxflow_table_put(&tree->unlisted, key_of(parent, tree->nodes[child].name), number);
}

static uint32_t existing_child(const struct tree *tree, uint32_t parent, uint32_t name)
{
	uint32_t child = tree->nodes[parent].child;

	for (int i = 0; i < TREE_LISTED; i++, child = tree->nodes[child].sibling)
		if (!child || tree->nodes[child].name == name)
			return child;
	return (uint32_t)(uintptr_t)auxflow_table_get(&tree->unlisted, key_of(parent, name));
}

uint32_t tree_find_child(struct tree *tree, uint32_t parent, uint32_t name)
{
	uint32_t child = existing_child(tree, parent, name);

	if (child)
		return child;
	if (tree->count >= AUXFLOW_MAX_PATHS && !tree->free_list && !(name & AUXFLOW_PATH_GROUP)) {
		tree->overflowed = true;
		return parent;
	}
	if (!(child = tree_add_root(tree)))
		return 0;
	tree->nodes[child].name = name;
	return adopt(tree, parent, child) ? child : 0;
}

/* The recursion here and below is bounded by a few times AUXFLOW_MAX_DEPTH. */
bool tree_merge(struct tree *tree, uint32_t node, uint32_t root)
{
	struct node *nodes = tree->nodes;
	size_t position = 0;

	nodes[node].weight += nodes[root].weight;
	if (tree->has_counts)
		path_counts_add(&tree->counts[node], &tree->counts[root]);
	for (uint32_t child = nodes[root].child, next; child; child = next) {
		uint32_t same = existing_child(tree, node, nodes[child].name);

		next = nodes[child].sibling;
		if (position++ >= TREE_LISTED)
			auxflow_table_remove(&tree->unlisted, key_of(root, nodes[child].name));
		if (!(same ? tree_merge(tree, same, child) : adopt(tree, node, child)))
			return false;
	}
	nodes[root] = (struct node){ .sibling = tree->free_list };
	tree->free_list = root;
	return true;
}

uint32_t tree_measure(struct tree *tree, uint32_t node)
{
	struct node *nodes = tree->nodes;
	bool has_counts =
		tree->has_counts && (tree->counts[node].calls || tree->counts[node].instructions ||
				     tree->counts[node].cycles);
	uint32_t size = 0;

	for (uint32_t child = nodes[node].child; child; child = nodes[child].sibling)
		size += tree_measure(tree, child);
	return nodes[node].size = size + (size || nodes[node].weight || has_counts);
}
