/* Chooses the frames to draw: the tree as it is, or turned over so that callees come first. */
#include "formats.h"

#include "../common/flame.h"
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static bool add_frame(struct flame *flame, const struct tree *tree, uint32_t name, uint64_t weight,
		      uint32_t row)
{
	struct flame_frame frame = { .name = row ? tree_name(tree, name) : "all",
				     .weight = weight,
				     .row = row };

	if (row && !(name & TREE_LABEL)) {
		const struct auxflow_function *function = auxflow_calls_function(tree->calls, name);

		if (function->image)
			frame.kind = function->in_kernel ? FLAME_KERNEL : FLAME_USER;
	}
	return frame.name && flame_add(flame, frame);
}

static bool add_callees(struct flame *flame, const struct tree *tree, uint32_t node, uint32_t row)
{
	const struct node *nodes = tree->nodes;
	bool added = add_frame(flame, tree, nodes[node].name, nodes[node].weight, row);

	for (uint32_t child = nodes[node].child; child && added; child = nodes[child].sibling)
		added = add_callees(flame, tree, child, row + 1);
	return added;
}

/*
 * A stack, read from its innermost frame as far as @node. The turned tree is never built, since it
 * has a node for nearly every frame of every stack, and few of those are wide enough to draw.
 */
struct stack {
	uint64_t weight;
	uint32_t node, name;
};

struct turned {
	struct flame *flame;
	const struct tree *tree;
	uint32_t root;
	uint64_t least;
	struct stack *stacks;
	size_t count, capacity;
};

static bool list_stacks(struct turned *turned, uint32_t node)
{
	const struct node *nodes = turned->tree->nodes;
	uint64_t own = nodes[node].weight;

	for (uint32_t child = nodes[node].child; child; child = nodes[child].sibling) {
		own -= nodes[child].weight;
		if (!list_stacks(turned, child))
			return false;
	}
	if (auxflow_grow(&turned->stacks, &turned->capacity, turned->count + 1,
			 sizeof(struct stack)))
		return false;
	turned->stacks[turned->count] = (struct stack){ own, node, nodes[node].name };
	turned->count += own != 0;
	return true;
}

static int by_name(const void *left, const void *right)
{
	uint32_t a = ((const struct stack *)left)->name, b = ((const struct stack *)right)->name;

	return (a > b) - (a < b);
}

/* The stacks that have come to one function. */
struct group {
	const char *name;
	uint64_t weight;
	struct stack *stacks;
	size_t count;
};

struct groups {
	struct group *items;
	size_t count, capacity;
};

static int heaviest_first(const void *left, const void *right)
{
	const struct group *a = left, *b = right;

	return a->weight != b->weight ? (a->weight < b->weight ? 1 : -1) : strcmp(a->name, b->name);
}

static bool find_groups(const struct turned *turned, struct stack *stacks, size_t count,
			struct groups *groups)
{
	if (count > 1)
		qsort(stacks, count, sizeof(*stacks), by_name);
	for (size_t at = 0; at < count;) {
		struct group group = { .stacks = &stacks[at] };

		for (; at < count && stacks[at].name == group.stacks->name; at++, group.count++)
			group.weight += stacks[at].weight;
		if (group.weight < turned->least)
			continue;
		if (auxflow_grow(&groups->items, &groups->capacity, groups->count + 1,
				 sizeof(group)))
			return false;
		group.name = tree_name(turned->tree, group.stacks->name);
		groups->items[groups->count++] = group;
	}
	if (groups->count > 1)
		qsort(groups->items, groups->count, sizeof(struct group), heaviest_first);
	return true;
}

/* Moves each stack on to the caller, and returns the number of those that have one. */
static size_t go_outwards(const struct turned *turned, struct stack *stacks, size_t count)
{
	const struct node *nodes = turned->tree->nodes;
	size_t kept = 0;

	for (size_t i = 0; i < count; i++) {
		uint32_t caller = nodes[stacks[i].node].parent;

		if (caller != turned->root)
			stacks[kept++] =
				(struct stack){ stacks[i].weight, caller, nodes[caller].name };
	}
	return kept;
}

static bool add_callers(struct turned *turned, struct stack *stacks, size_t count, uint32_t row)
{
	struct groups groups = { 0 };
	bool added = find_groups(turned, stacks, count, &groups);

	for (size_t i = 0; i < groups.count && added; i++) {
		const struct group *group = &groups.items[i];

		added = add_frame(turned->flame, turned->tree, group->stacks->name, group->weight,
				  row) &&
			add_callers(turned, group->stacks,
				    go_outwards(turned, group->stacks, group->count), row + 1);
	}
	free(groups.items);
	return added;
}

static bool add_turned(struct flame *flame, const struct tree *tree, uint32_t root)
{
	uint64_t all = tree->nodes[root].weight;
	struct turned turned = { flame, tree, root, .least = all / FLAME_NARROWEST };
	bool added = add_frame(flame, tree, 0, all, 0) && list_stacks(&turned, root) &&
		     add_callers(&turned, turned.stacks, turned.count, 1);

	free(turned.stacks);
	return added;
}

static bool add_frames(struct flame *flame, const struct graph *graph)
{
	if (graph->reversed)
		return tree_finish(graph->tree, graph->root, UINT64_MAX) &&
		       add_turned(flame, graph->tree, graph->root);
	return tree_finish(graph->tree, graph->root, FLAME_NARROWEST) &&
	       add_callees(flame, graph->tree, graph->root, 0);
}

int write_svg(struct graph *graph)
{
	uint64_t gaps = auxflow_calls_totals(graph->tree->calls).gaps;
	const char *view = graph->reversed ? "; callers are below their callees" : "";
	char remark[96];
	struct flame flame = { .title = graph->title,
			       .unit = graph->unit,
			       .remark = gaps ? remark : view };

	snprintf(remark, sizeof(remark), "%s; gaps in the trace: %" PRIu64, view, gaps);

	int result = add_frames(&flame, graph) ? flame_write(&flame, graph->out, graph->error)
					       : auxflow_out_of_memory(graph->error);

	flame_free(&flame);
	return result;
}
