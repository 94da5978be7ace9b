#include "call_graph.h"

#include <stdlib.h>

#define ROOT 1
#define NO_ROW UINT32_MAX

struct frame {
	uint32_t node, row;
	struct arc *arc;
	struct auxflow_cost before; /* the walk's sum when it was entered */
};

struct walk {
	struct call_graph *graph;
	bool with_arcs;
	struct auxflow_cost sum; /* of all nodes so far */
	struct frame *frames;
	size_t depth, capacity, row_capacity, link_capacity;
};

static bool name_row(const struct call_graph *graph, struct row *row, uint32_t function)
{
	struct auxflow_calls *calls = auxflow_paths_calls(graph->paths);

	if (graph->report->grouping == BY_THREAD) {
		const struct auxflow_thread *thread = auxflow_paths_thread(graph->paths, function);

		row->pid = thread->pid;
		row->tid = thread->tid;
		return (row->label = row->name = *thread->comm ? thread->comm : "[unknown]");
	}
	row->image = auxflow_calls_function(calls, function)->image;
	if (graph->report->grouping == BY_IMAGE) {
		row->name = row->image ? auxflow_image_short_name(row->image) : "[unknown]";
		return (row->label = row->image ? auxflow_image_name(row->image) : row->name);
	}
	row->name = auxflow_calls_name(calls, function);
	return (row->label = auxflow_paths_label(graph->paths, function));
}

/* Returns NO_ROW if out of memory. */
static uint32_t add_row(struct walk *walk, uint32_t function)
{
	struct call_graph *graph = walk->graph;
	size_t index = graph->row_count;

	if (auxflow_grow(&graph->rows, &walk->row_capacity, index + 1, sizeof(*graph->rows)) ||
	    auxflow_grow(&graph->links, &walk->link_capacity, index + 1, sizeof(*graph->links)))
		return NO_ROW;
	graph->rows[index] = (struct row){ .rank = (uint32_t)index };
	graph->links[index] = (struct row_links){ .function = function };
	return name_row(graph, &graph->rows[index], function) ? (uint32_t)graph->row_count++
							      : NO_ROW;
}

static uint32_t row_of_function(struct walk *walk, uint32_t function)
{
	struct call_graph *graph = walk->graph;
	uint32_t *known = &graph->function_rows[function], *shared = known;

	if (*known)
		return *known - 1;
	if (graph->report->grouping == BY_IMAGE)
		shared = auxflow_table_entry(&graph->by_key,
					     (uintptr_t)auxflow_calls_function(
						     auxflow_paths_calls(graph->paths), function)
						     ->image,
					     &graph->report->arena, sizeof(*shared));
	if (!shared)
		return NO_ROW;
	if (!*shared)
		*shared = add_row(walk, function) + 1;
	*known = *shared;
	return *known - 1;
}

static struct arc *arc_between(struct call_graph *graph, uint32_t caller, uint32_t callee)
{
	struct arc *arc = auxflow_table_entry(&graph->arcs, (uint64_t)caller << 32 | callee,
					      &graph->report->arena, sizeof(*arc));
	struct row_links *links = &graph->links[caller];

	if (!arc || arc->next || links->last_arc == arc)
		return arc;
	arc->caller = caller;
	arc->callee = callee;
	*(links->last_arc ? &links->last_arc->next : &links->first_arc) = arc;
	return links->last_arc = arc;
}

static void leave(struct walk *walk)
{
	const struct frame *frame = &walk->frames[--walk->depth];
	struct auxflow_cost total = { walk->sum.instructions - frame->before.instructions,
				      walk->sum.cycles - frame->before.cycles,
				      walk->sum.time - frame->before.time };
	bool is_outermost = !--walk->graph->links[frame->row].open;

	if (is_outermost)
		cost_add(&walk->graph->rows[frame->row].total, &total);
	if (frame->arc && !--frame->arc->open)
		cost_add(&frame->arc->total, &total);
	if (frame->arc && is_outermost)
		cost_add(&frame->arc->outermost, &total);
}

static bool enter(struct walk *walk, uint32_t node, uint32_t index)
{
	struct call_graph *graph = walk->graph;
	struct auxflow_cost own = own_cost(graph->tree, node);
	struct frame frame = { node, index, NULL, walk->sum };
	struct row *row = &graph->rows[index];

	graph->links[index].open++;
	row->calls += graph->tree->counts[node].calls;
	cost_add(&row->self, &own);
	cost_add(&walk->sum, &own);
	if (walk->with_arcs && walk->depth) {
		if (!(frame.arc = arc_between(graph, walk->frames[walk->depth - 1].row, index)))
			return false;
		frame.arc->calls += graph->tree->counts[node].calls;
		frame.arc->open++;
	}
	if (walk->depth == walk->capacity &&
	    auxflow_grow(&walk->frames, &walk->capacity, walk->depth + 1, sizeof(frame)))
		return false;
	walk->frames[walk->depth++] = frame;
	return true;
}

static bool visit(struct walk *walk, uint32_t node)
{
	const struct call_graph *graph = walk->graph;
	const struct auxflow_path *path = &graph->tree->nodes[node];
	uint32_t row;

	while (walk->depth && walk->frames[walk->depth - 1].node != path->parent)
		leave(walk);
	if (graph->report->grouping != BY_THREAD)
		row = row_of_function(walk, path->function);
	else if (walk->depth)
		row = walk->frames[walk->depth - 1].row;
	else if (auxflow_paths_thread(graph->paths, path->function))
		row = add_row(walk, path->function);
	else
		return true; /* a guest, whose threads follow */
	return row != NO_ROW && enter(walk, node, row);
}

int call_graph_build(struct call_graph *graph, bool with_arcs)
{
	const struct auxflow_path_tree *tree = graph->tree;
	uint32_t functions = auxflow_calls_totals(auxflow_paths_calls(graph->paths)).functions;
	struct walk walk = { graph, .with_arcs = with_arcs };
	bool has_memory = (graph->function_rows = calloc(functions, sizeof(uint32_t)));

	for (uint32_t node = ROOT + 1; has_memory && node < tree->count; node++)
		has_memory = !tree->nodes[node].parent || visit(&walk, node);
	while (walk.depth)
		leave(&walk);
	graph->report->cost = walk.sum;
	free(walk.frames);
	return has_memory ? 0 : -1;
}

void call_graph_free(struct call_graph *graph)
{
	free(graph->rows);
	free(graph->links);
	free(graph->function_rows);
	auxflow_table_free(&graph->by_key, NULL);
	auxflow_table_free(&graph->arcs, NULL);
}

static bool is_chosen(const struct call_graph *graph, size_t index)
{
	const struct auxflow_function *function = auxflow_calls_function(
		auxflow_paths_calls(graph->paths), graph->links[index].function);
	const char *chosen = graph->report->chosen;

	return name_matches(graph->rows[index].name, chosen) ||
	       !strcmp(graph->rows[index].label, chosen) ||
	       (function->symbol && !strcmp(auxflow_symbol_name(function->symbol), chosen));
}

/* Counts the arc at both of its ends, and once there is room for it, also adds it there. */
static void attach(const struct call_graph *graph, const struct arc *arc, struct row *listed,
		   const uint32_t *places)
{
	for (int at_callee = 0; at_callee <= 1; at_callee++) {
		uint32_t place = places[at_callee ? arc->callee : arc->caller];

		if (place == NO_ROW)
			continue;

		struct row *own = &listed[place], *others = at_callee ? own->callers : own->callees;
		size_t index = at_callee ? own->caller_count++ : own->callee_count++;

		if (!others)
			continue;
		others[index] = graph->rows[at_callee ? arc->caller : arc->callee];
		others[index].calls = arc->calls;
		others[index].total = arc->total;
	}
}

static void attach_all(const struct call_graph *graph, struct row *listed, const uint32_t *places)
{
	for (size_t i = 0; i < graph->row_count; i++)
		for (const struct arc *arc = graph->links[i].first_arc; arc; arc = arc->next)
			attach(graph, arc, listed, places);
}

static bool add_calls(const struct call_graph *graph, struct row *listed, size_t count,
		      const uint32_t *places)
{
	attach_all(graph, listed, places);
	for (struct row *row = listed; row < listed + count; row++) {
		size_t size = (row->caller_count + row->callee_count + 1) * sizeof(*row);

		if (!(row->callers = auxflow_arena_alloc(&graph->report->arena, size)))
			return false;
		row->callees = row->callers + row->caller_count;
		row->caller_count = row->callee_count = 0;
	}
	attach_all(graph, listed, places);
	for (struct row *row = listed; row < listed + count; row++) {
		rows_sort(row->callers, row->caller_count, graph->report->weight, true);
		rows_sort(row->callees, row->callee_count, graph->report->weight, true);
	}
	return true;
}

/* A function that the filters hide is in the tree only as a caller of others. */
static bool is_listed(const struct call_graph *graph, size_t index)
{
	const struct row *row = &graph->rows[index];

	return (row->calls || row->self.instructions || row->self.time) &&
	       (!graph->report->chosen || is_chosen(graph, index));
}

int call_graph_write(struct call_graph *graph, struct auxflow_error *error)
{
	struct report *report = graph->report;
	size_t room = graph->row_count + 1, count = 0;
	struct row *listed = auxflow_arena_alloc(&report->arena, room * sizeof(*listed));
	uint32_t *places = auxflow_arena_alloc(&report->arena, room * sizeof(*places));

	if (!listed || !places)
		return auxflow_out_of_memory(error);
	for (size_t i = 0; i < graph->row_count; i++) {
		places[i] = is_listed(graph, i) ? (uint32_t)count : NO_ROW;
		if (places[i] != NO_ROW)
			listed[count++] = graph->rows[i];
	}
	if (report->chosen && !count)
		return fail_for_want_of_function(report, error);
	if (report->chosen && !add_calls(graph, listed, count, places))
		return auxflow_out_of_memory(error);
	return rows_write(report, listed, count, error);
}
