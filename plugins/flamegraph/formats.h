/* The two ways to write a tree. Both finish it first. */
#ifndef FLAMEGRAPH_FORMATS_H
#define FLAMEGRAPH_FORMATS_H

#include "tree.h"

#include <auxflow/output.h>

enum {
	WRITE_SIZE = 1 << 16
};

struct graph {
	struct tree *tree;
	uint32_t root;
	const char *title, *unit;
	struct auxflow_output *output;
	struct auxflow_text text; /* not yet written */
	struct auxflow_error *error;
};

static inline int graph_write_if_full(struct graph *graph)
{
	return graph->text.length < WRITE_SIZE
		       ? 0
		       : auxflow_output_drain(graph->output, &graph->text, graph->error);
}

int write_folded(struct graph *graph);
int write_svg(struct graph *graph);

#endif
