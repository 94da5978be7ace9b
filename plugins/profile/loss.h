/*
 * Estimates the share of the run that a trace with errors lacks. An overflow or lost data takes its
 * share of the traced time, and trace that the decoder had to skip takes its share of the bytes.
 */
#ifndef PROFILE_LOSS_H
#define PROFILE_LOSS_H

#include <auxflow/shards.h>

struct loss {
	uint64_t errors;
	bool is_known; /* without times before and after it, nothing says how long a gap lasted */
	bool is_bound; /* during lost data, nothing says for how long the traced code ran */
	double share;  /* from 0 to 1 */
};

/* Start with zeroes, and set the first three. */
struct gaps {
	struct auxflow_session *session;
	const struct auxflow_itrace *itrace;
	uint64_t resolution;

	struct gap_queue *queues;
	size_t queue_count, queue_capacity;
	uint64_t time;	 /* in which something ran that the trace lacks */
	uint64_t placed; /* the errors whose queue is known */
};

/* From the create op. */
int gaps_join_shards(struct gaps *gaps, struct auxflow_error *error);
/* From the combine op, with errors among the notices. Returns 0, or -1 if out of memory. */
int gaps_follow(struct gaps *gaps, const struct auxflow_flow *flow);
void gaps_free(struct gaps *gaps);

/* Call it once, at the end. A gap may have been anywhere, so @traced_time is that of all code. */
struct loss loss_estimate(struct gaps *gaps, uint64_t traced_time);
/* Appends one sentence without a newline. There must have been errors. */
void loss_describe(struct auxflow_text *text, const struct loss *loss);

#endif
