/* One line for each stack: its names from the outermost on, and the weight of the innermost. */
#include "formats.h"

#include <inttypes.h>

static void add_reversed(struct graph *graph, uint32_t node)
{
	const struct node *nodes = graph->tree->nodes;

	for (uint32_t at = node; at != graph->root; at = nodes[at].parent) {
		auxflow_text_string(&graph->out->text, at == node ? "" : ";");
		auxflow_text_plain(&graph->out->text, tree_name(graph->tree, nodes[at].name), ";");
	}
}

static int write_below(struct graph *graph, struct auxflow_text *path, uint32_t node)
{
	const struct node *nodes = graph->tree->nodes;
	uint64_t own = nodes[node].weight;
	size_t length = path->length;

	for (uint32_t child = nodes[node].child; child; child = nodes[child].sibling)
		own -= nodes[child].weight;
	if (own) {
		if (graph->reversed)
			add_reversed(graph, node);
		else
			auxflow_text_append(&graph->out->text, path->data, length);
		auxflow_text_printf(&graph->out->text, " %" PRIu64 "\n", own);
	}
	if (auxflow_report_write_if_full(graph->out, graph->error))
		return -1;
	for (uint32_t child = nodes[node].child; child; child = nodes[child].sibling) {
		path->length = length;
		auxflow_text_string(path, length ? ";" : "");
		auxflow_text_plain(path, tree_name(graph->tree, nodes[child].name), ";");
		if (path->failed)
			return auxflow_out_of_memory(graph->error);
		if (write_below(graph, path, child))
			return -1;
	}
	return 0;
}

int write_folded(struct graph *graph)
{
	struct auxflow_text path = { 0 };
	int result = tree_finish(graph->tree, graph->root, UINT64_MAX)
			     ? write_below(graph, &path, graph->root)
			     : auxflow_out_of_memory(graph->error);

	auxflow_text_free(&path);
	return result;
}
