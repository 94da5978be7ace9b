/* Chooses the frames to draw: the tree as it is, or turned over so that callees come first. */
#include "formats.h"

#include "../common/flame.h"
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static bool add_frame(struct flame *flame, const struct graph *graph, uint32_t name,
		      uint64_t weight, uint32_t row)
{
	struct flame_frame frame = { .name = row ? auxflow_paths_label(graph->paths, name) : "all",
				     .weight = weight,
				     .row = row };

	if (row && !(name & AUXFLOW_PATH_GROUP)) {
		const struct auxflow_function *function =
			auxflow_calls_function(auxflow_paths_calls(graph->paths), name);

		frame.is_inlined = function->is_inlined;
		if (function->image)
			frame.kind = function->in_kernel ? FLAME_KERNEL : FLAME_USER;
	}
	return flame_add(flame, frame);
}

static bool add_callees(struct flame *flame, const struct graph *graph, uint32_t node, uint32_t row)
{
	const struct auxflow_path *nodes = graph->tree->nodes;
	bool added = add_frame(flame, graph, nodes[node].function, nodes[node].total, row);

	for (uint32_t child = nodes[node].child; child && added; child = nodes[child].sibling)
		added = nodes[child].total < nodes[ROOT].total / FLAME_NARROWEST ||
			add_callees(flame, graph, child, row + 1);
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
	const struct graph *graph;
	uint64_t least;
	struct stack *stacks;
	size_t count;
};

static bool list_stacks(struct turned *turned)
{
	const struct auxflow_path_tree *tree = turned->graph->tree;

	if (!(turned->stacks = malloc(tree->count * sizeof(*turned->stacks))))
		return false;
	for (uint32_t node = ROOT; node < tree->count; node++)
		if (tree->nodes[node].weight)
			turned->stacks[turned->count++] =
				(struct stack){ tree->nodes[node].weight, node,
						tree->nodes[node].function };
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
	int rank; /* a function, an inlined one and a thread may have one name */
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

	if (a->weight != b->weight)
		return a->weight < b->weight ? 1 : -1;

	int order = strcmp(a->name, b->name);

	return order ? order : a->rank - b->rank;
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
		group.name = auxflow_paths_label(turned->graph->paths, group.stacks->name);
		group.rank = group.stacks->name & AUXFLOW_PATH_GROUP
				     ? 2
				     : graph_is_inlined(turned->graph, group.stacks->name);
		groups->items[groups->count++] = group;
	}
	if (groups->count > 1)
		qsort(groups->items, groups->count, sizeof(struct group), heaviest_first);
	return true;
}

/* Moves each stack on to the caller, and returns the number of those that have one. */
static size_t go_outwards(const struct turned *turned, struct stack *stacks, size_t count)
{
	const struct auxflow_path *nodes = turned->graph->tree->nodes;
	size_t kept = 0;

	for (size_t i = 0; i < count; i++) {
		uint32_t caller = nodes[stacks[i].node].parent;

		if (caller != ROOT)
			stacks[kept++] =
				(struct stack){ stacks[i].weight, caller, nodes[caller].function };
	}
	return kept;
}

static bool add_callers(struct turned *turned, struct stack *stacks, size_t count, uint32_t row)
{
	struct groups groups = { 0 };
	bool added = find_groups(turned, stacks, count, &groups);

	for (size_t i = 0; i < groups.count && added; i++) {
		const struct group *group = &groups.items[i];

		added = add_frame(turned->flame, turned->graph, group->stacks->name, group->weight,
				  row) &&
			add_callers(turned, group->stacks,
				    go_outwards(turned, group->stacks, group->count), row + 1);
	}
	free(groups.items);
	return added;
}

static bool add_turned(struct flame *flame, const struct graph *graph)
{
	uint64_t all = graph->tree->nodes[ROOT].total;
	struct turned turned = { flame, graph, .least = all / FLAME_NARROWEST };
	bool added = add_frame(flame, graph, 0, all, 0) && list_stacks(&turned) &&
		     add_callers(&turned, turned.stacks, turned.count, 1);

	free(turned.stacks);
	return added;
}

static bool add_frames(struct flame *flame, const struct graph *graph)
{
	return graph->reversed ? add_turned(flame, graph) : add_callees(flame, graph, ROOT, 0);
}

int write_svg(struct graph *graph)
{
	uint64_t gaps = auxflow_calls_totals(auxflow_paths_calls(graph->paths)).gaps;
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
