/* What a timeline shows beside calls: who ran where, errors, PTWRITE values and frequencies. */
#ifndef TIMELINE_CONTEXT_H
#define TIMELINE_CONTEXT_H

#include "tracks.h"

struct context {
	struct tracks *tracks;
	const struct auxflow_trace *trace;
	const struct auxflow_itrace *itrace;
	struct auxflow_table messages;
	uint64_t events; /* which no --min-duration leaves out */
};

/* Takes a switch, an error or a step. False if out of memory. */
bool context_take(struct context *context, const struct auxflow_move *move);
/* After the last move. */
void context_finish(struct context *context);
void context_free(struct context *context);

#endif
