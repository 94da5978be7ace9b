/*
 * The two ways to write a tree. Both finish it first, so only one of them may be called. The caller
 * publishes the report.
 */
#ifndef FLAMEGRAPH_FORMATS_H
#define FLAMEGRAPH_FORMATS_H

#include "tree.h"

#include <auxflow/report.h>

struct graph {
	struct tree *tree;
	uint32_t root;
	const char *title, *unit;
	bool reversed; /* each stack starts with its innermost function */
	struct auxflow_report *out;
	struct auxflow_error *error;
};

int write_folded(struct graph *graph);
int write_svg(struct graph *graph);

#endif
