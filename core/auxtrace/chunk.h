/*
 * A chunk is a part of a queue that a worker decodes ahead of the merge. It starts at a sync point,
 * warms up until that one's join point, and then decodes up to the next chunk's join point with the
 * address spaces that the sideband prefetch predicts. It is used only if the queue reaches its join
 * point in the very state that the chunk had there, so a wrong guess never changes the output.
 *
 * Apart from the job, these functions run on the session's thread.
 */
#ifndef AUXTRACE_CHUNK_H
#define AUXTRACE_CHUNK_H

#include "auxtrace/decoding.h"
#include "session/pool.h"

struct aux_chunk {
	struct job job;
	struct aux_chunk *next;
	const struct aux_config *config;
	const struct aux_stream *stream;
	struct auxflow_sync_point sync;
	struct auxflow_trace_point end;
	struct aux_state first;
	struct aux_prediction *predictions;
	size_t prediction_count;
	size_t mark_limit;
	bool quiet; /* it is expected to lie before the shard, so steps may be left out */

	/* The rest is what the job leaves. */
	struct step_buffer *buffer;
	struct aux_state at_join, at_end;
	size_t step_count;
	bool usable;
};

/* A state at the start of a queue. Returns false if out of memory. */
bool aux_state_init(struct aux_state *state, const struct aux_config *config);
void aux_state_free(struct aux_state *state, const struct aux_config *config);

/* The caller adds an end, a buffer and predictions. Returns NULL if out of memory. */
struct aux_chunk *aux_chunk_create(const struct aux_config *config, const struct aux_stream *stream,
				   const struct aux_state *queue_state,
				   const struct auxflow_sync_point *sync);
void aux_chunk_free(struct aux_chunk *chunk);

/* Whether the chunk, whose job has run, goes on from @state. */
bool aux_chunk_join(struct aux_chunk *chunk, struct aux_state *state);
/* Cuts the chunk and its @buffer short at the state of mark number @marks - 1. */
int aux_chunk_cut(struct aux_chunk *chunk, struct step_buffer *buffer, size_t marks,
		  struct auxflow_error *error);
/* Moves @state on to the chunk's end. */
void aux_chunk_conclude(struct aux_chunk *chunk, struct aux_state *state);

#endif
