/* Writes the format of Valgrind's callgrind, for KCachegrind and callgrind_annotate. */
#ifndef PROFILE_CALLGRIND_H
#define PROFILE_CALLGRIND_H

#include "call_graph.h"

/* Functions and their calls. The graph must have its arcs. */
int write_callgrind_calls(const struct call_graph *graph, struct auxflow_error *error);
/* Instructions and their lines, without calls. All wanted images must have been read. */
int write_callgrind_lines(struct report *report, const struct auxflow_counts_totals *totals,
			  struct auxflow_error *error);

#endif
