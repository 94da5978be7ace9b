/* A batch is a part of the output on its way from flow, through samples, to bytes. */
#ifndef SESSION_BATCH_H
#define SESSION_BATCH_H

#include "session/pool.h"

#include <auxflow/plugin.h>

struct batch {
	struct job job;
	struct auxflow_session *session;
	uint64_t serial;

	struct auxflow_run *runs;
	size_t run_count, run_capacity;
	uint32_t next_order; /* the number of steps and posted samples so far */
	uint32_t step_limit; /* the batch is full at this many */
	uint32_t rare_kinds;
	struct auxflow_hold **holds;
	size_t hold_count, hold_capacity;
	struct auxflow_samples posted; /* samples that no synthesizer makes */
	struct auxflow_arena arena;

	bool is_outside_shard; /* it lies before this run's shard */
	bool synthesized;      /* @samples is filled in */
	struct auxflow_samples samples;
	struct auxflow_text text;
	unsigned renderer;		 /* the worker */
	int64_t render_time, write_time; /* nanoseconds */
	bool is_job;			 /* and not rendered in turn by the session's thread */
	bool rendered, failed;
	struct auxflow_error error;
};

/* What emitted runs point to. */
struct held_origin {
	struct auxflow_origin origin;
	struct auxflow_hold hold;
};

int batch_hold(struct batch *batch, struct auxflow_hold *hold);

/* Adds an empty sample with an extra, after all that the batch has. NULL if out of memory. */
struct auxflow_sample *batch_post(struct batch *batch, enum auxflow_sample_kind kind);

/* Fills in a posted sample with copies. Returns 0, or -1 if out of memory. */
int batch_copy_record(struct batch *batch, struct auxflow_sample *posted_sample,
		      const struct auxflow_record *record, const struct auxflow_context *context);

/*
 * The usual case of auxflow_emit_run(), for a merge that may have a run every few steps. The run
 * has no detail. Returns false, and adds nothing, if the case is not the usual one.
 */
static inline bool batch_add_steps(struct batch *batch, const struct auxflow_run *run,
				   const struct auxflow_hold *hold)
{
	if (hold->last_batch != batch->serial ||
	    ((const struct held_origin *)run->origin)->hold.last_batch != batch->serial ||
	    batch->run_count == batch->run_capacity ||
	    batch->next_order + run->count >= batch->step_limit)
		return false;

	struct auxflow_run *next = batch->runs + batch->run_count;

	if (batch->run_count && next[-1].origin == run->origin && !next[-1].detail &&
	    next[-1].steps + next[-1].count == run->steps &&
	    next[-1].order + next[-1].count == batch->next_order) {
		next[-1].count += run->count;
	} else {
		*next = (struct auxflow_run){ run->origin, run->steps, NULL, run->count,
					      batch->next_order };
		batch->run_count++;
	}
	batch->next_order += run->count;
	return true;
}

/* Lets go of all it holds, but keeps its arrays. */
void batch_reset(struct batch *batch);
void batch_free(struct batch *batch);

#endif
