/*
 * The hot loop: counts the steps of runs, for one worker. A range that ends at an edge with a site
 * has the same key in all processes, and is counted in a small table in front of the sums.
 */
#ifndef COUNTS_COUNTER_H
#define COUNTS_COUNTER_H

#include "counts/sums.h"

/* Where a queue stands after a step that ended a range. */
struct position {
	uint64_t start; /* where that step went; 0 if unknown */
	uint64_t time;	/* 0 after a gap */
	uint64_t trace_nr;
	uint64_t time_range; /* of --time, from 1; 0 outside all of them */
};

/* Start with zeroes, and set the first three. */
struct counter {
	const struct auxflow_session *session;
	const struct auxflow_itrace *itrace;
	bool has_costs;

	struct sums sums;
	uint64_t traced_time;

	struct slot *slots;
	struct slot_details *details; /* one for each used slot */
	size_t slot_count, used_slots, details_capacity;
	uint64_t steps; /* since it was last drained */
	bool was_drained;
	struct recent_range *without_site;
};

/* Such a step is a branch, or holds what ran before an error. Others only add to the total. */
static inline bool step_ends_range(const struct auxflow_step *step)
{
	return step->kinds & AUXFLOW_STEP_BRANCH || (!step->kinds && !step->edge->from);
}

struct position position_after(const struct auxflow_itrace *itrace,
			       const struct auxflow_origin *origin,
			       const struct auxflow_step *step);

/* Moves @position on to the end of @run, and counts nothing. */
void position_pass(const struct auxflow_itrace *itrace, const struct auxflow_run *run,
		   struct position *position);

/* Counts the steps of @run, and moves @position on. Returns 0, or -1 if out of memory. */
int counter_add(struct counter *counter, const struct auxflow_run *run, struct position *position);
/* Empties the table into the sums, which are incomplete until then. */
void counter_drain(struct counter *counter);
void counter_free(struct counter *counter);

#endif
