/*
 * Counts paths, which is coverage's hot loop. A path is the straight code from the target of one
 * taken branch to the next taken branch. It is counted once for all processes if that branch has a
 * site. The binaries know nothing of the counts until paths_drain().
 */
#ifndef COVERAGE_PATHS_H
#define COVERAGE_PATHS_H

#include "binaries.h"

struct paths {
	const struct auxflow_session *session;
	const struct auxflow_itrace *itrace;
	struct binaries *binaries;

	struct slot *slots;
	size_t slot_count;
	struct first_run *first_runs; /* one for each slot in use */
	size_t first_run_count, first_run_capacity;

	struct queue *queues; /* by queue */
	struct auxflow_table spaces;
	struct auxflow_arena arena;
};

/* @paths starts as zeroes, and is to be freed in any case. All return 0, or -1 for memory. */
int paths_init(struct paths *paths, const struct auxflow_setup *setup, struct binaries *binaries);
void paths_free(struct paths *paths);

int paths_count(struct paths *paths, const struct auxflow_run *run);
/* Hands all counts over to the binaries, and starts afresh. */
int paths_drain(struct paths *paths);

#endif
