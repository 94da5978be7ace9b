/* A stretch of the output on its way from flow, through samples, to bytes. */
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
	uint32_t next_order; /* the number of steps and notices so far */
	uint32_t rare_kinds;
	struct auxflow_hold **holds;
	size_t hold_count, hold_capacity;
	struct auxflow_samples notices; /* samples that no synthesizer makes */
	struct auxflow_arena arena;

	bool muted;	  /* it lies before this run's shard */
	bool synthesized; /* @samples is filled in */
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
struct auxflow_sample *batch_add_notice(struct batch *batch, enum auxflow_sample_kind kind);

/* Fills in a notice with copies. Returns 0, or -1 if out of memory. */
int batch_copy_record(struct batch *batch, struct auxflow_sample *notice,
		      const struct auxflow_record *record, const struct auxflow_context *context);

/* Lets go of all it holds, but keeps its arrays. */
void batch_reset(struct batch *batch);
void batch_free(struct batch *batch);

#endif
