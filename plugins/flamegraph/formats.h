/* The two ways to write the tree. The caller publishes the report. */
#ifndef FLAMEGRAPH_FORMATS_H
#define FLAMEGRAPH_FORMATS_H

#include <auxflow/paths.h>
#include <auxflow/report.h>

#define ROOT 1

struct graph {
	const struct auxflow_paths *paths;
	const struct auxflow_path_tree *tree;
	const char *title, *unit;
	bool reversed; /* each stack starts with its innermost function */
	struct auxflow_report *out;
	struct auxflow_error *error;
};

static inline bool graph_is_inlined(const struct graph *graph, uint32_t function)
{
	return !(function & AUXFLOW_PATH_GROUP) &&
	       auxflow_calls_function(auxflow_paths_calls(graph->paths), function)->is_inlined;
}

int write_folded(struct graph *graph);
int write_svg(struct graph *graph);

#endif
