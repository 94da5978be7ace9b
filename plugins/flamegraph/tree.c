#include "tree.h"

#include <stdlib.h>

void tree_free(struct tree *tree)
{
	free(tree->nodes);
	free(tree->labels);
	auxflow_table_free(&tree->unlisted, NULL);
	auxflow_table_free(&tree->label_numbers, NULL);
	auxflow_arena_free(&tree->arena);
}

uint32_t tree_add_root(struct tree *tree)
{
	uint32_t node = tree->free_list;

	if (node) {
		tree->free_list = tree->nodes[node].sibling;
	} else {
		if (tree->count >= TREE_LABEL ||
		    auxflow_grow(&tree->nodes, &tree->capacity, tree->count + 2,
				 sizeof(*tree->nodes)))
			return 0;
		if (!tree->count)
			tree->nodes[tree->count++] = (struct node){ 0 };
		node = (uint32_t)tree->count++;
	}
	tree->nodes[node] = (struct node){ 0 };
	return node;
}

uint32_t tree_label(struct tree *tree, const char *text)
{
	uint64_t key = auxflow_hash_bytes(0, text, strlen(text));
	uint32_t name = TREE_LABEL | (uint32_t)tree->label_count;
	const uint32_t *known;

	for (; (known = auxflow_table_get(&tree->label_numbers, key)); key++)
		if (!strcmp(tree_name(tree, *known), text))
			return *known;

	void *kept = auxflow_arena_copy(&tree->arena, &name, sizeof(name));
	const char *copy = auxflow_arena_string(&tree->arena, text);

	if (!kept || !copy ||
	    auxflow_grow(&tree->labels, &tree->label_capacity, tree->label_count + 1,
			 sizeof(*tree->labels)) ||
	    auxflow_table_put(&tree->label_numbers, key, kept))
		return 0;
	tree->labels[tree->label_count++] = copy;
	return name;
}

const char *tree_name(const struct tree *tree, uint32_t name)
{
	return name & TREE_LABEL ? tree->labels[name ^ TREE_LABEL]
				 : auxflow_calls_label(tree->calls, name);
}

static void link_child(struct tree *tree, uint32_t parent, uint32_t child)
{
	tree->nodes[child].parent = parent;
	tree->nodes[child].sibling = tree->nodes[parent].child;
	tree->nodes[parent].child = child;
}

static uint64_t key_of(uint32_t parent, uint32_t name)
{
	return (uint64_t)parent << 32 | name;
}

/* The new child comes first, and so may push another past the listed ones. */
static bool adopt(struct tree *tree, uint32_t parent, uint32_t child)
{
	link_child(tree, parent, child);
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
	if (tree->count >= TREE_MOST_NODES && !tree->free_list && !(name & TREE_LABEL)) {
		tree->overflowed = true;
		return parent;
	}
	if (!(child = tree_add_root(tree)))
		return 0;
	tree->nodes[child].name = name;
	return adopt(tree, parent, child) ? child : 0;
}

uint32_t tree_add_above(struct tree *tree, uint32_t root, uint32_t name)
{
	uint32_t above = tree_add_root(tree);

	if (above) {
		tree->nodes[root].name = name;
		link_child(tree, above, root);
	}
	return above;
}

/* The recursion here and below is bounded by a few times AUXFLOW_MAX_DEPTH. */
bool tree_merge(struct tree *tree, uint32_t node, uint32_t root)
{
	struct node *nodes = tree->nodes;
	size_t position = 0;

	nodes[node].weight += nodes[root].weight;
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

static uint64_t add_up(struct node *nodes, uint32_t node)
{
	for (uint32_t child = nodes[node].child; child; child = nodes[child].sibling)
		nodes[node].weight += add_up(nodes, child);
	return nodes[node].weight;
}

struct named {
	const char *name;
	uint32_t node;
};

struct sorter {
	struct tree *tree;
	uint64_t least;
	struct named *items;
	size_t capacity;
};

static int last_first(const void *left, const void *right)
{
	const struct named *a = left, *b = right;
	int order = strcmp(b->name, a->name);

	return order ? order : (b->node > a->node) - (b->node < a->node);
}

static bool sort_below(struct sorter *sorter, uint32_t node)
{
	struct tree *tree = sorter->tree;
	struct node *nodes = tree->nodes;
	size_t count = 0;

	for (uint32_t child = nodes[node].child; child; child = nodes[child].sibling) {
		if (nodes[child].weight < sorter->least)
			continue;
		if (auxflow_grow(&sorter->items, &sorter->capacity, count + 1,
				 sizeof(struct named)))
			return false;
		sorter->items[count] = (struct named){ tree_name(tree, nodes[child].name), child };
		if (!sorter->items[count++].name)
			return false;
	}
	if (count > 1)
		qsort(sorter->items, count, sizeof(struct named), last_first);
	nodes[node].child = 0;
	for (size_t i = 0; i < count; i++)
		link_child(tree, node, sorter->items[i].node);
	for (uint32_t child = nodes[node].child; child; child = nodes[child].sibling)
		if (!sort_below(sorter, child))
			return false;
	return true;
}

bool tree_finish(struct tree *tree, uint32_t root, uint64_t one_in)
{
	struct sorter sorter = { .tree = tree, .least = add_up(tree->nodes, root) / one_in };

	sorter.least += !sorter.least;

	bool sorted = sort_below(&sorter, root);

	free(sorter.items);
	return sorted;
}
