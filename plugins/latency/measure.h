/*
 * Adds up the times of calls by function, from the moves of <auxflow/calls.h>. The figures are
 * complete once auxflow_calls_finish() has returned.
 */
#ifndef LATENCY_MEASURE_H
#define LATENCY_MEASURE_H

#include "histogram.h"
#include "keeper.h"

#include <auxflow/search.h>

/* How many calls are drawn at random, for --explain to find typical ones among. */
#define SAMPLED_CALLS 48

struct function_times {
	uint64_t calls, total, self;
	/* The thread that ran it last, and that thread's share. */
	uint32_t thread;
	struct share *share;
	bool wanted;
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

/* Follows the moves of each batch, if there is a keeper. Returns false if out of memory. */
bool measure_keep_steps(struct measure *measure, const struct auxflow_flow *flow);
void measure_free(struct measure *measure);

#endif
