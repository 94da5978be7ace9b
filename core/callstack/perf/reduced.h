/*
 * What is left of a batch once it has been reduced: the steps and samples that the stacks must see,
 * and the depth of every other step, relative to a kept one. One thread uses it at a time.
 */
#ifndef CALLSTACK_PERF_REDUCED_H
#define CALLSTACK_PERF_REDUCED_H

#include "callstack/perf/internal.h"
#include "util/arena.h"

enum keep {
	KEEP_IN_RING = 1,
	KEEP_WHOLE = 3
};

/*
 * A relative depth has the order of a kept step in its upper bits, and in these the number of calls
 * that have been opened since. A sample that is no branch has its own, plus one, in its sink_data.
 */
#define RELATIVE_DEPTH_BITS 16

struct reduced_flow {
	/* By order. */
	uint8_t *keeps;
	uint32_t *relative_depths;
	struct depths depths; /* the true ones, of kept steps */
	size_t order_count, keep_capacity, relative_capacity;
	bool has_depths;
	const struct auxflow_event *branch_event;

	struct auxflow_run *runs;
	bool *is_ring_only;
	size_t run_count, run_capacity, flag_capacity, step_count;

	struct auxflow_samples samples; /* copies, with their indices in their sink_data */
};

/* These return false if out of memory. The first creates *@reduced if that is NULL. */
bool reduced_flow_begin(struct reduced_flow **reduced, const struct auxflow_flow *flow);
bool reduced_flow_keep_sample(struct reduced_flow *reduced, const struct auxflow_samples *samples,
			      const struct auxflow_sample *sample);
bool reduced_flow_list_runs(struct reduced_flow *reduced, const struct auxflow_flow *flow);

#endif
