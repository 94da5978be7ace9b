/*
 * Keeps what --explain will need: the steps of the calls that it may compare, and the context
 * switches. Whether a call is one of those is known only at its end, so each thread's steps are
 * kept while it is in the chosen function.
 */
#ifndef LATENCY_KEEPER_H
#define LATENCY_KEEPER_H

#include "../common/step_log.h"
#include "selection.h"

/* Stated limits, in bytes of a step log. */
#define MOST_KEPT_OF_A_CALL ((size_t)256 << 20)
#define MOST_KEPT ((size_t)2 << 30)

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
	struct auxflow_arena arena;
	struct kept_switch *switches; /* in order */
	size_t switch_count, switch_capacity;
	bool marks_preemptions;
	uint64_t batch;
	struct step_writer writer;
};

/* For the ENTER and LEAVE of a call of the chosen function. Returns false if out of memory. */
bool keeper_take(struct keeper *keeper, const struct auxflow_move *move);

/*
 * Once the moves of @flow have been taken, this gives a log to each call in @selection that ended
 * there. All logs now take *@bytes.
 */
bool keeper_fill(struct keeper *keeper, const struct auxflow_flow *flow,
		 struct selection *selection, size_t *bytes);
/* This then keeps the rest. */
bool keeper_end_batch(struct keeper *keeper, const struct auxflow_flow *flow);

void keeper_free(struct keeper *keeper);

#endif
