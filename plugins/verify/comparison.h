/*
 * Follows one queue with libipt, a branch for each branch that auxflow has found in it. Runs and
 * errors must come in the queue's order. After VERDICT_DIFFERENT, the comparison says where.
 */
#ifndef VERIFY_COMPARISON_H
#define VERIFY_COMPARISON_H

#include "buffers.h"
#include "lookahead.h"
#include "reference.h"

/* perf's numbers. */
enum {
	ERROR_NO_INSTRUCTION = 5,
	ERROR_OVERFLOW = 7,
	ERROR_LOST = 8
};

/* Why a comparison broke off, until the next PSB. */
enum gap {
	GAP_OVERFLOW,
	GAP_LOST,
	/* These leave some trace unchecked. */
	GAP_DAMAGE, /* both decoders refuse it */
	GAP_NO_CODE,
	GAP_APX,
	GAP_RETURN_STACK,
	GAP_NOT_DECODED,
	GAP_KINDS,
};

struct totals {
	uint64_t branches, bytes; /* that were compared */
	uint64_t all_branches;	  /* that auxflow found */
	uint64_t gaps[GAP_KINDS];
};

/* Where the flows part. */
struct difference {
	struct auxflow_context context;
	uint64_t offset;
	struct finding ours, theirs;
	char message[64]; /* of our error */
};

enum verdict {
	VERDICT_NO_MEMORY = -1,
	VERDICT_SAME,
	VERDICT_DIFFERENT,
};

struct comparison {
	uint32_t queue;
	int32_t cpu;
	bool has_event_trace;
	struct buffers buffers;
	struct segment *segment; /* the one that @reference has open */
	struct reference reference;
	struct lookahead lookahead;
	enum {
		QUEUE_AWAITS_PSB,
		QUEUE_IN_STEP,
		QUEUE_AWAITS_ERROR, /* libipt reads ahead, so it can fail first; see @difference */
	} state;
	uint64_t compared_from;
	struct auxflow_origin previous; /* of the last step */
	struct totals *totals;
	struct difference difference;
};

enum verdict comparison_follow(struct comparison *comparison, const struct pt_config *config,
			       const struct auxflow_run *run);
enum verdict comparison_meet_error(struct comparison *comparison,
				   const struct auxflow_trace_error *trace_error);
enum verdict comparison_finish(struct comparison *comparison);
void comparison_free(struct comparison *comparison);

/* report.c */
void report_difference(const struct comparison *comparison, struct auxflow_text *out);
void report_decoder(const struct pt_config *config, struct auxflow_text *out);
void report_totals(const struct totals *totals, uint64_t trace_size, struct auxflow_text *out);
bool totals_are_conclusive(const struct totals *totals);

#endif
