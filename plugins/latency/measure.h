/*
 * Adds up the times of calls by function, from the moves of <auxflow/calls.h>. The figures are
 * complete once measure_finish() has returned.
 */
#ifndef LATENCY_MEASURE_H
#define LATENCY_MEASURE_H

#include "keeper.h"
#include "sums.h"

#include <auxflow/search.h>

/* How many calls are drawn at random, for --explain to find typical ones among. */
#define SAMPLED_CALLS 48

struct function_times {
	uint64_t calls, total, self;
	bool chosen;		    /* by its name; its label is known only at the end */
	struct histogram durations; /* of the calls that were seen whole */

	/* The rest is for a chosen function. */
	struct selection slowest, sample;
	uint64_t broken, longest_broken; /* calls whose start was seen, but not all of the rest */
	struct function_times *next_chosen;
};

struct measure {
	struct auxflow_calls *calls;
	struct function_times **records; /* by function; NULL for one that had no frame */
	size_t count, capacity;
	struct auxflow_arena arena;

	/* While a batch is combined: its buffer, and where the summaries that were taken lie in it.
	 */
	const struct auxflow_text *batch;
	struct auxflow_text pending;
	struct sums sums;

	struct auxflow_search search; /* for --function */
	struct function_times *first_chosen;
	uint64_t most_slowest;
	struct keeper *keeper; /* for --explain, or NULL */
};

/* These three are ops for <auxflow/calls.h>. */
int measure_take(void *self, const struct auxflow_move *moves, size_t count,
		 struct auxflow_error *error);
int measure_summarize(void *self, void **worker, const struct auxflow_move *moves, size_t count,
		      struct auxflow_text *out, struct auxflow_error *error);
void measure_free_thread(void *data);

/* From the plugin's ops of these names. Combining leaves in @summary what synthesizing adds. */
int measure_combine(struct measure *measure, const struct auxflow_flow *flow,
		    struct auxflow_text *summary, struct auxflow_error *error);
int measure_synthesize(struct measure *measure, const struct auxflow_flow *flow,
		       struct auxflow_text *summary, struct auxflow_error *error);
int measure_finish(struct measure *measure, struct auxflow_error *error);
void measure_free(struct measure *measure);

#endif
