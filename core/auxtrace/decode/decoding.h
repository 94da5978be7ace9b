/*
 * One call of a decoder, either in its queue's turn or ahead of it on a worker. The calls in
 * <auxflow/auxtrace.h> fill the step buffer one step at a time. A decoder in the core may write
 * steps, marks and notes itself, and must then leave the position up to date when it returns.
 */
#ifndef AUXTRACE_DECODE_DECODING_H
#define AUXTRACE_DECODE_DECODING_H

#include "auxtrace/decode/error_counts.h"
#include "auxtrace/decode/owner.h"
#include "auxtrace/decode/stream.h"

/* How far a decoder has come in a queue. */
struct aux_position {
	uint64_t offset;
	uint64_t time;	/* of the last state, which orders the queues; the merge may change it */
	uint64_t clock; /* the latest time read from the trace, which a state may not have yet */
	uint64_t range_end; /* of the --time range that it is in or before, or 0 */
	uint64_t trace_nr;
	int64_t carry;	     /* see carry.c */
	bool has_own_carry;  /* it no longer depends on the one that the chunk began with */
	bool has_used_carry; /* a guess at that one has had an effect */
	bool is_amid_packet; /* so a chunk cannot take over here */
	bool is_seeking;     /* a first time, or the next --time range */
	/* The step-by-step calls keep these. */
	bool needs_note, is_tracing;
};

struct aux_state {
	struct aux_position position;
	void *own; /* the decoder's */
};

/* The address spaces that a queue is expected to use from some time on. */
struct aux_prediction {
	uint64_t time;
	const struct auxflow_space *spaces[DOMAIN_COUNT];
};

#define NO_JOIN_POINT ((struct auxflow_trace_point){ UINT64_MAX, 0 })

struct aux_decoding {
	struct auxflow_decoding shown; /* to the decode op, so it comes first */
	const struct aux_config *config;
	const struct aux_stream *stream;
	struct aux_position *position;
	struct step_buffer *buffer;

	struct auxflow_trace_point stop; /* where the next chunk can take over */
	size_t mark_limit;		 /* stop when the buffer has this many */
	uint64_t time_limit; /* the spaces may change after the first state at this time */
	bool quiet;	     /* only the state is wanted, so steps may be left out */

	/* In its turn a queue asks its owner for spaces, and stops where the owner might change. */
	struct aux_owner *owner;
	struct aux_error_counts *errors;
	uint32_t queue;
	size_t first_step;
	bool needs_first_time; /* the queue enters the merge at its first state with a time */
	bool unsure_of_switch; /* valid before a --time range, where each state ends the call */
	bool all_shown, wants_all_shown; /* all before this buffer has been through the sink */

	/* Ahead of its turn it follows predictions, and notes each one that it relies on. */
	const struct aux_prediction *prediction, *predictions_end;
	bool is_warm_up;  /* it starts at a sync point, and stops at that one's join point */
	bool only_counts; /* its carry starts at 0, and no period ever ends */

	const struct auxflow_space *space; /* where code was last sought */
	uint8_t domain;
	bool has_space;

	/* The step-by-step calls keep these. */
	size_t segment;
	bool pauses, failed;
	bool may_add_error, may_add_step; /* each read makes room for one of each */
};

static inline bool aux_has_reached(const struct aux_position *position,
				   struct auxflow_trace_point point)
{
	return !position->is_amid_packet && position->clock >= point.time &&
	       position->offset >= point.offset;
}

/* Calls the decoder and terminates the buffer. Returns 0, or -1 if out of memory. */
int aux_decode(struct aux_decoding *decoding, struct aux_state *state);

/* Returns the space that holds code of @domain. If there is none, *@why says why. */
const struct auxflow_space *aux_space_of(struct aux_decoding *decoding, uint8_t domain,
					 enum code_error *why);
/* Makes that the decoding's space, with a note for the merge if it is only a prediction. */
enum code_error aux_enter_space(struct aux_decoding *decoding, uint8_t domain);
/* Ahead of its turn, a decoder calls this for a state at or after the time limit. */
void aux_follow_predictions(struct aux_decoding *decoding, struct step_note *note, uint64_t time);

static inline bool aux_is_switch(const struct aux_config *config, uint64_t target, uint32_t flags)
{
	const uint32_t not_a_switch = AUXFLOW_FLAG_CONDITIONAL | AUXFLOW_FLAG_ASYNC |
				      AUXFLOW_FLAG_INTERRUPT | AUXFLOW_FLAG_TX_ABORT;

	return target == config->switch_ip && !(flags & not_a_switch);
}

/* The kinds of note that sync_switch needs for a branch. */
uint16_t aux_switch_notes(const struct aux_config *config, const struct auxflow_edge *branch,
			  bool was_tracing);

#endif
