/*
 * Adds up the tree of call paths by function, image or thread. What runs beneath a recursive call
 * counts once in each total.
 */
#ifndef PROFILE_CALL_GRAPH_H
#define PROFILE_CALL_GRAPH_H

#include "rows.h"
#include <auxflow/paths.h>

/* All calls from one row to another. */
struct arc {
	uint32_t caller, callee;
	uint64_t calls;
	struct auxflow_cost total;     /* of all that ran during one of these calls */
	struct auxflow_cost outermost; /* of those with no other call of the callee around them */
	uint32_t open;		       /* during the walk: how often it is on the stack */
	struct arc *next;	       /* of the same caller, in the order of the tree */
};

/* Start with zeroes, and set the first three. */
struct call_graph {
	struct report *report;
	struct auxflow_paths *paths;
	const struct auxflow_path_tree *tree;

	/* In the order in which the tree first has them, which is the same in every run. */
	struct row *rows;
	struct row_links {
		uint32_t function; /* the first that the tree has of it */
		uint32_t open;
		struct arc *first_arc, *last_arc;
	} * links;
	size_t row_count;
	uint32_t *function_rows; /* for each function, its row from 1; or 0 */
	struct auxflow_table by_key, arcs;
};

static inline struct auxflow_cost own_cost(const struct auxflow_path_tree *tree, size_t node)
{
	return (struct auxflow_cost){ tree->counts[node].instructions, tree->counts[node].cycles,
				      tree->nodes[node].weight };
}

/* Also sets the report's total cost. Returns 0, or -1 if out of memory. */
int call_graph_build(struct call_graph *graph, bool with_arcs);
void call_graph_free(struct call_graph *graph);

/* Writes the rows, or with --function those that it names, with their callers and callees. */
int call_graph_write(struct call_graph *graph, struct auxflow_error *error);

#endif
