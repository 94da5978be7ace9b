/* A batch is a part of the output on its way from flow, through samples, to bytes. */
#ifndef SESSION_BATCH_H
#define SESSION_BATCH_H

#include "session/pool.h"

#include <auxflow/plugin.h>

/* What is done to a batch, in this order. Every second stage takes the batches in turn. */
enum stage {
	STAGE_SUMMARIZE,
	STAGE_COMBINE,
	STAGE_SYNTHESIZE, /* and cancel the calls and returns that match */
	STAGE_FOLLOW_STACKS,
	STAGE_PREPARE,
	STAGE_SELECT,
	STAGE_RENDER, /* which first synthesizes, unless that has been done */
	STAGE_WRITE,
	STAGE_COUNT
};

#define STAGE_BIT(stage) (1U << (stage))

/* Runs that the merge has left for the thread that takes the batch. */
struct deferred_runs {
	/* Writes them from @runs on, and returns their end. It may write to one more. */
	struct auxflow_run *(*list)(const struct deferred_runs *deferred, struct auxflow_run *runs);
	uint32_t order; /* of the first step */
	size_t place;	/* the one of the batch's runs that stands for them */
	struct deferred_runs *next;
};

struct batch {
	struct job job;
	struct auxflow_session *session;
	uint64_t serial;

	/* No run is empty, so there are no more of them than steps. */
	struct auxflow_run *runs;
	struct auxflow_run *other_runs; /* these take their place once the deferred are listed */
	size_t run_count, run_capacity, other_capacity;
	struct deferred_runs *deferred, *last_deferred;
	uint32_t next_order; /* the number of steps and posted samples so far */
	uint32_t step_limit; /* the batch is full at this many */
	uint32_t rare_kinds, queue_count;
	struct auxflow_hold **holds;
	size_t hold_count, hold_capacity;
	size_t held_marks;	       /* in the chunks that have been begun while it was open */
	struct auxflow_samples posted; /* samples that no synthesizer makes */
	struct auxflow_notice *notices;
	size_t notice_count, notice_capacity;
	struct auxflow_arena arena;

	unsigned stages;		/* those still to come */
	unsigned awaited;		/* the one whose turn it waits for, or 0 */
	bool in_order;			/* no other batch is being synthesized meanwhile */
	bool is_skipped;		/* --itrace=s is sure to leave out all its samples */
	uint64_t skipped;		/* and so many they were */
	struct auxflow_text *summaries; /* by synthesizer, if any has them */
	uint64_t kernel_start;		/* as the host machine had it when the batch was closed */
	struct reduced_flow *reduced;	/* what the stacks have to follow of it */

	bool is_outside_shard; /* it lies before this run's shard */
	bool synthesized;      /* @samples is filled in */
	struct auxflow_samples samples;
	struct auxflow_text text;
	size_t written;			 /* bytes of text */
	unsigned renderer;		 /* the worker */
	int64_t render_time, write_time; /* nanoseconds */
	double ordered_seconds;		 /* CPU time in its turns, apart from writing */
	bool is_job;			 /* and not rendered in turn by the session's thread */
	bool failed;
	struct auxflow_error error;
};

/* What emitted runs point to. */
struct held_origin {
	struct auxflow_origin origin;
	struct auxflow_hold hold;
};

/* These return 0, or -1 if out of memory. */
int batch_hold(struct batch *batch, struct auxflow_hold *hold);
/* Makes ready for runs of @origin, whose steps @hold keeps alive. */
int batch_hold_steps(struct batch *batch, const struct auxflow_origin *origin,
		     struct auxflow_hold *hold);
/* Adds @step_count steps. It copies the struct of @size bytes that begins with @deferred. */
int batch_defer_runs(struct batch *batch, const struct deferred_runs *deferred, size_t size,
		     uint32_t step_count);

/* Adds an empty sample with an extra, after all that the batch has. NULL if out of memory. */
struct auxflow_sample *batch_post(struct batch *batch, enum auxflow_sample_kind kind);

/* Fills in a posted sample with copies. Returns 0, or -1 if out of memory. */
int batch_copy_record(struct batch *batch, struct auxflow_sample *posted_sample,
		      const struct auxflow_record *record, const struct auxflow_context *context);

/* Adds copies of what @notice points to. Returns 0, or -1 if out of memory. */
int batch_add_notice(struct batch *batch, const struct auxflow_notice *notice);

/*
 * Lists the deferred runs. Call it once the batch is closed, before its runs are read. Returns 0,
 * or -1 if out of memory.
 */
int batch_finish_runs(struct batch *batch);
struct auxflow_flow batch_flow(const struct batch *batch);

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
