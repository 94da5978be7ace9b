/*
 * Keeps what --explain will need: the steps of the calls that it may compare, and the context
 * switches. Whether a call is one of those is known only at its end, so each thread's steps are
 * kept while it is in the chosen function.
 */
#ifndef LATENCY_KEEPER_H
#define LATENCY_KEEPER_H

#include "selection.h"

/* Stated limits, in steps. */
#define MOST_KEPT_OF_A_CALL (UINT64_C(32) << 20)
#define MOST_KEPT (UINT64_C(200) << 20)

struct kept_switch {
	uint64_t time;
	uint64_t thread; /* see thread_key() */
	const char *comm;
	int32_t cpu, tid;
	bool out, preempted, in_guest;
};

/* All zeroes is empty. */
struct keeper {
	struct auxflow_table tracks; /* by thread key */
	struct track *latest;
	uint32_t latest_thread; /* the number of the one whose track that is */
	struct auxflow_arena arena;
	struct kept_switch *switches; /* in order */
	size_t switch_count, switch_capacity;
	bool marks_preemptions;
	uint64_t batch;
	struct sections sections;
};

/* For the ENTER and LEAVE of a call of the chosen function. Returns false if out of memory. */
bool keeper_take(struct keeper *keeper, const struct auxflow_move *move);

/* Once the moves of @flow have been taken, this gives its steps to each call that ended there. */
bool keeper_fill(struct keeper *keeper, const struct auxflow_flow *flow,
		 struct selection *selection);
/* This then keeps the rest. */
bool keeper_end_batch(struct keeper *keeper, const struct auxflow_flow *flow);

/* After all selections have been freed. */
void keeper_free(struct keeper *keeper);

#endif
