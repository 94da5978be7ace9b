/* Adds up the forests into the one sorted tree that a report gets, on all workers. */
#ifndef CALLSTACK_EXACT_PATHS_SUM_H
#define CALLSTACK_EXACT_PATHS_SUM_H

#include "callstack/exact/paths/log.h"

struct auxflow_paths {
	struct auxflow_session *session;
	struct auxflow_calls *calls;
	struct path_log log;
	struct forests forests;
	struct forest *last; /* in which the last batch is replayed */
	struct auxflow_path *nodes;
	struct auxflow_path_counts *counts;
	struct auxflow_path_tree tree;
	bool overflowed;
};

/* Makes @paths->tree. The log holds the last batch, in which all threads have ended. */
int paths_sum(struct auxflow_paths *paths, struct auxflow_error *error);

#endif
