/* Follows one queue with libipt, a branch for each branch that auxflow has found in it. */
#ifndef VERIFY_LANE_H
#define VERIFY_LANE_H

#include "buffers.h"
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
	GAP_UNKNOWN_PACKET,
	GAP_RETURN_STACK,
	GAP_NOT_DECODED,
	GAP_KINDS,
};

struct tally {
	uint64_t branches, bytes;
	uint64_t gaps[GAP_KINDS];
};

/* Where the flows part. */
struct parting {
	struct auxflow_context context;
	uint64_t offset;
	struct sighting ours, theirs;
	char message[64]; /* of our error */
};

enum lane_result {
	LANE_NO_MEMORY = -1,
	LANE_AGREES,
	LANE_PARTS,
};

struct lane {
	uint32_t queue;
	int32_t cpu;
	bool has_event_trace;
	struct buffers buffers;
	struct stretch *stretch; /* the one that @reference has open */
	struct reference reference;
	enum {
		LANE_AWAITS_PSB,
		LANE_IN_STEP,
		LANE_AWAITS_ERROR, /* libipt reads ahead, so it can fail first; see @parting */
	} state;
	uint64_t compared_from;
	struct auxflow_origin previous; /* of the last step */
	struct tally *tally;
	struct parting parting;
};

enum lane_result lane_follow(struct lane *lane, const struct pt_config *config,
			     const struct auxflow_run *run);
enum lane_result lane_meet_error(struct lane *lane, const struct auxflow_trace_error *trouble);
enum lane_result lane_finish(struct lane *lane);

/* report.c */
void report_parting(const struct lane *lane, struct auxflow_text *out);
void report_decoder(const struct pt_config *config, struct auxflow_text *out);
void report_tally(const struct tally *tally, uint64_t trace_size, struct auxflow_text *out);
bool tally_is_conclusive(const struct tally *tally);

#endif
