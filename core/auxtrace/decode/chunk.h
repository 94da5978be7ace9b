/*
 * A chunk is a part of a queue that a worker decodes ahead of the merge. It starts at a sync point,
 * warms up until that one's join point, and then decodes up to the next chunk's join point with the
 * address spaces that the sideband prefetch predicts. It is used only if the queue reaches its join
 * point in the very state that the chunk had there, so a wrong guess never changes the output.
 *
 * Apart from the job, these functions run on the session's thread.
 */
#ifndef AUXTRACE_DECODE_CHUNK_H
#define AUXTRACE_DECODE_CHUNK_H

#include "auxtrace/decode/decoding.h"
#include "session/pool.h"

#include <pthread.h>

/* What the chunks of all queues share in order to pass their carries on. */
struct carry_chain {
	pthread_mutex_t lock; /* guards each struct chunk_carry */
	struct pool *pool;
};

struct chunk_carry {
	struct carry_chain *chain; /* NULL if the decoder has no carry */
	struct aux_chunk *next;
	int64_t start, change; /* at its join point, and from there to its end */
	bool knows_start, knows_change, is_waiting, is_counted;
	bool is_next;		 /* the chunk before it knows its start */
	bool starts_afresh;	 /* @change counts from zero */
	unsigned counted_before; /* chunks in a row */
};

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
	uint64_t lead; /* the planner is about so many bytes ahead of it */
	bool quiet;    /* it is expected to lie before the shard, so steps may be left out */

	struct chunk_carry carry;

	/* The rest is what the job leaves. */
	int64_t warm_up_count;
	bool has_run; /* and has then waited for its carry */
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

/* carry.c: @chunk begins where @earlier ends, or where its queue has the carry @start. */
void aux_chunk_follow(struct aux_chunk *chunk, struct aux_chunk *earlier);
void aux_chunk_give_carry(struct aux_chunk *chunk, int64_t start);
/* The rest is for its job. */
bool aux_chunk_knows_carry(struct aux_chunk *chunk);
/* Returns true if it had better not count first. Its job is then paused and must return. */
bool aux_chunk_awaits_carry(struct aux_chunk *chunk);
/*
 * Call it once the chunk has been decoded to its end, with the carry @at_join. If it returns false,
 * the chunk @needs_own carry and does not have it, so its job has been paused and must return.
 */
bool aux_chunk_pass_carry(struct aux_chunk *chunk, int64_t at_join, bool needs_own);

#endif
