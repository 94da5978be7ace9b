/*
 * One line for each stack: its names from the outermost on, and the weight of the innermost.
 * Workers format some consecutive nodes each, and the parts are written in order.
 */
#include "formats.h"

#include <stdlib.h>

#define PART_NODES 256
#define PARTS_FOR_EACH_WORKER 4
/* A part of very deep stacks stops here, and goes on once that is written. */
#define PART_BYTES (1 << 22)

/* A node of the path that was last formatted, and the length of that up to its name's end. */
struct level {
	uint32_t node;
	size_t length;
};

/* The names that one worker has spelt as a line has them, each with its separator. */
struct names {
	struct auxflow_text text;
	struct spelling {
		size_t start, end;
	} * by_function;
};

struct part {
	const struct graph *graph;
	struct names *all_names, *names; /* by worker, and those of the one that has the part */
	size_t next, end;
	struct auxflow_text text, path;
	struct level *levels; /* the first is the root's */
	size_t depth, capacity;
};

static void spell(const struct graph *graph, struct auxflow_text *text, uint32_t function)
{
	auxflow_text_plain(text, auxflow_paths_label(graph->paths, function), ";");
	auxflow_text_string(text, graph_is_inlined(graph, function) ? "_[i];" : ";");
}

static void add_name(struct part *part, uint32_t node)
{
	uint32_t function = part->graph->tree->nodes[node].function;
	struct names *names = part->names;

	if (function & AUXFLOW_PATH_GROUP) {
		spell(part->graph, &part->path, function);
		return;
	}

	struct spelling *known = &names->by_function[function];

	if (!known->end) {
		known->start = names->text.length;
		spell(part->graph, &names->text, function);
		known->end = names->text.length;
	}
	part->path.failed |= names->text.failed;
	auxflow_text_append(&part->path, names->text.data + known->start,
			    known->end - known->start);
}

/* Makes the part's path that of @node. The recursion is bounded by the tree's depth. */
static bool go_to(struct part *part, uint32_t node)
{
	/* A node's number is above those of its ancestors. */
	while (part->depth && part->levels[part->depth - 1].node > node)
		part->depth--;
	if (part->depth && part->levels[part->depth - 1].node == node) {
		part->path.length = part->levels[part->depth - 1].length;
		return true;
	}
	if (node != ROOT) {
		if (!go_to(part, part->graph->tree->nodes[node].parent))
			return false;
		add_name(part, node);
	}
	if (part->depth == part->capacity &&
	    auxflow_grow(&part->levels, &part->capacity, part->depth + 1, sizeof(*part->levels)))
		return false;
	part->levels[part->depth++] = (struct level){ node, part->path.length };
	return !part->path.failed;
}

static void add_line(struct part *part, uint32_t node)
{
	const struct auxflow_path *nodes = part->graph->tree->nodes;
	char digits[24], *first = digits + sizeof(digits);

	if (!part->graph->reversed)
		auxflow_text_append(&part->text, part->path.data, part->path.length);
	for (size_t i = part->depth - 1; part->graph->reversed && i; i--)
		auxflow_text_append(&part->text, part->path.data + part->levels[i - 1].length,
				    part->levels[i].length - part->levels[i - 1].length);
	part->text.length -= !part->text.failed;
	*--first = '\n';
	for (uint64_t weight = nodes[node].weight; weight; weight /= 10)
		*--first = (char)('0' + weight % 10);
	*--first = ' ';
	auxflow_text_append(&part->text, first, (size_t)(digits + sizeof(digits) - first));
}

static int format_part(void *parts, size_t index, unsigned worker, struct auxflow_error *error)
{
	struct part *part = (struct part *)parts + index;
	const struct auxflow_path *nodes = part->graph->tree->nodes;
	size_t functions = auxflow_calls_totals(auxflow_paths_calls(part->graph->paths)).functions;

	part->names = &part->all_names[worker];
	if (!part->names->by_function &&
	    !(part->names->by_function = calloc(functions, sizeof(struct spelling))))
		return auxflow_out_of_memory(error);
	for (; part->next < part->end && part->text.length < PART_BYTES; part->next++) {
		if (!nodes[part->next].weight)
			continue;
		if (!go_to(part, (uint32_t)part->next))
			return auxflow_out_of_memory(error);
		add_line(part, (uint32_t)part->next);
	}
	return 0;
}

static int write_part(struct graph *graph, struct part *part)
{
	while (!auxflow_output_drain(&graph->out->output, &part->text, graph->error)) {
		if (part->next == part->end)
			return 0;
		if (format_part(part, 0, 0, graph->error))
			break;
	}
	return -1;
}

static int write_parts(struct graph *graph, struct part *parts, size_t count)
{
	for (size_t next = ROOT + 1, end = graph->tree->count; next < end;) {
		for (size_t i = 0; i < count; i++) {
			parts[i].next = next;
			parts[i].end = next = end - next < PART_NODES ? end : next + PART_NODES;
		}
		if (auxflow_parallel_for(graph->out->session, count, format_part, parts,
					 graph->error))
			return -1;
		for (size_t i = 0; i < count; i++)
			if (write_part(graph, &parts[i]))
				return -1;
	}
	return 0;
}

int write_folded(struct graph *graph)
{
	size_t workers = auxflow_worker_count(graph->out->session);
	size_t count = workers == 1 ? 1 : workers * PARTS_FOR_EACH_WORKER;
	struct part *parts = calloc(count, sizeof(*parts));
	struct names *names = calloc(workers, sizeof(*names));

	for (size_t i = 0; parts && i < count; i++)
		parts[i] = (struct part){ .graph = graph, .all_names = names };

	int result = parts && names ? write_parts(graph, parts, count)
				    : auxflow_out_of_memory(graph->error);

	for (size_t i = 0; names && i < workers; i++) {
		auxflow_text_free(&names[i].text);
		free(names[i].by_function);
	}
	for (size_t i = 0; parts && i < count; i++) {
		auxflow_text_free(&parts[i].text);
		auxflow_text_free(&parts[i].path);
		free(parts[i].levels);
	}
	free(parts);
	free(names);
	return result;
}
