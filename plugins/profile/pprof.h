/* Writes the protobuf that pprof reads, with a sample for each call path. */
#ifndef PROFILE_PPROF_H
#define PROFILE_PPROF_H

#include "call_graph.h"

/* The graph must be by function. */
int write_pprof(const struct call_graph *graph, struct auxflow_error *error);

#endif
