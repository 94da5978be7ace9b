/* The members of a session, which only the files of this folder may use. */
#ifndef SESSION_INTERNAL_H
#define SESSION_INTERNAL_H

#include "loader/loader.h"
#include "session/decoders.h"
#include "session/shards.h"
#include "util/numbers.h"

#include <pthread.h>

/* What one thread reuses from batch to batch. */
struct worker_memory {
	_Alignas(64) void *sink_worker;
	void **plugin_workers; /* by synthesizer, if any has summaries */
	struct auxflow_samples samples, more;
	uint64_t short_cut_steps; /* rendered by render_branches */
};

/* A ring of batches: written, then in flight, then the open one. Serials count from 1. */
struct pipeline {
	struct batch *open;
	struct batch *batches;
	size_t size;
	bool has_little_text; /* as far as the last batch shows */
	uint64_t reclaimed;   /* all up to this serial are ready for use again */
	struct worker_memory *memories;
	int write_votes;	/* positive if writing has lately taken longer than rendering */
	double ordered_seconds; /* what jobs have spent in turn: writing, and the other stages */
	unsigned last_stages;	/* those of the last batch that was sent */
	uint64_t most_skipped;	/* of the samples of the batches in flight */
	bool failed;
	struct auxflow_error error;

	pthread_mutex_t lock; /* guards the rest, and each batch's @awaited */
	struct turns {
		uint64_t done;	 /* the serial of the last batch that has had its turn */
		bool has_failed; /* this belongs to the thread whose turn it is */
	} turns[STAGE_COUNT];
	struct spare_text {
		struct auxflow_text text;
		unsigned worker; /* that made it */
	} * spare_texts;	 /* there is room for one from each batch */
	size_t spare_count;
};

/* How far the trace has been decoded, and which part of it this run prints. */
struct progress {
	uint64_t done, total, reported;
	uint64_t shard_start, shard_end;
	bool is_outside_shard;
};

/* The trace errors so far, by cause and image. */
struct error_counts {
	struct auxflow_error_count **entries;
	size_t count, capacity;
	struct auxflow_table by_key;
	struct auxflow_arena arena;
};

struct auxflow_session {
	struct auxflow_session_options options;
	struct auxflow_itrace itrace; /* what the options point to, at its full size */
	struct auxflow_filter filter;
	struct auxflow_source *source;
	const struct auxflow_sink *sink;
	struct auxflow_images *images;
	struct auxflow_machines *machines;
	struct pool *pool;
	struct pipeline pipeline;
	struct progress progress;
	struct error_counts error_counts;
	struct shards shards;

	struct auxflow_module **modules; /* those that the host asked for */
	size_t module_count;
	struct plugin decoder;
	bool decoder_is_added;	     /* it is one of @modules */
	bool failed_downstream;	     /* so a decoder that fails is only passing that on */
	struct plugin *synthesizers; /* by rank, once all are created */
	size_t synthesizer_count;
	bool in_order;	     /* synthesizing needs the session's thread */
	bool summarizes;     /* a synthesizer has its combine op in use */
	bool formats;	     /* one of those also has the write op */
	bool rough_order;    /* all synthesizers accept it */
	bool wants_all_flow; /* a synthesizer needs the flow before the shard too */
	bool hides_errors;   /* the decoder reports them for the synthesizers alone */
	bool queued_ahead;
	bool takes_events;		      /* the synthesizers are being created */
	struct auxflow_aux_data unwanted_aux; /* of the current record, to be released */
	struct auxflow_trace trace;
	struct auxflow_needs needs;
	uint64_t next_event_id;
	uint64_t skip;
	struct call_stacks *stacks;
	bool trace_has_begun; /* the decoder has had a turn */

	_Atomic uint64_t next_edge_id;
	struct edge_pool *edges;
	bool finished; /* the shard is complete */
	bool has_read_all, is_unreadable;
	bool has_published; /* the last flush op made a file, after the inputs were checked */
	struct auxflow_error read_error;
	int exit_status;
	struct decoding_stats stats;
};

/* A sink is not copied, so a later member may be read only if its size covers it. */
#define SINK_HAS(sink, member)                                                                     \
	((sink)->size > offsetof(struct auxflow_sink, member) && (sink)->member)

/* pipeline.c */
int pipeline_create(struct auxflow_session *session, struct auxflow_error *error);
void pipeline_destroy(struct auxflow_session *session);
/* Sends the open batch on its way. */
int pipeline_close_batch(struct auxflow_session *session, struct auxflow_error *error);
/* For the thread that renders @batch: writes what it has so far, if that is much and is due. */
int pipeline_write_early(struct auxflow_session *session, struct batch *batch);
void pipeline_write_text(struct auxflow_session *session, struct batch *batch);
void pipeline_take_text(struct pipeline *pipeline, struct batch *batch, unsigned worker);
/* The caller holds the lock. */
void pipeline_give_text_back(struct pipeline *pipeline, struct batch *batch);
/* Call once the synthesizers are known, while no batch is in flight. */
void pipeline_size_batches(struct auxflow_session *session);

static inline struct batch *pipeline_batch(const struct pipeline *pipeline, uint64_t serial)
{
	return &pipeline->batches[serial % pipeline->size];
}

/* stages.c: a batch's job. */
void stages_run(struct job *job, unsigned worker);

/* summaries.c */
int summaries_create(struct auxflow_session *session, struct auxflow_error *error);
void summaries_free(struct auxflow_session *session);
int summaries_make(struct auxflow_session *session, struct batch *batch, unsigned worker,
		   struct auxflow_error *error);
int summaries_combine(struct auxflow_session *session, struct batch *batch,
		      struct auxflow_error *error);
int summaries_write(struct auxflow_session *session, struct batch *batch,
		    struct auxflow_error *error);

/* synthesize.c */
/* All stages before rendering, on the session's thread. */
int synthesize_in_order(struct auxflow_session *session, struct batch *batch,
			struct auxflow_error *error);
/* The same, a stage at a time. */
int synthesize_ahead(struct auxflow_session *session, struct batch *batch,
		     struct worker_memory *memory, struct auxflow_error *error);
int follow_reduced_flow(struct auxflow_session *session, struct batch *batch,
			struct auxflow_error *error);
int prepare_samples(struct auxflow_session *session, struct batch *batch,
		    struct worker_memory *memory, struct auxflow_error *error);
/* Synthesizes, unless that has been done, and renders. */
int synthesize_and_render(struct auxflow_session *session, struct batch *batch,
			  struct worker_memory *memory, struct auxflow_error *error);

/* plugins.c */
int plugins_open(struct auxflow_session *session, struct auxflow_error *error);
int plugins_start(struct auxflow_session *session, const struct auxflow_record *info,
		  struct auxflow_error *error);
bool plugins_want_aux(const struct auxflow_session *session, const struct auxflow_aux_data *data);
int plugins_queue_aux(struct auxflow_session *session, const struct auxflow_aux_data *data,
		      struct auxflow_error *error);
int plugins_process(struct auxflow_session *session, const struct auxflow_record *record,
		    struct auxflow_error *error);
int plugins_report(struct auxflow_session *session, const struct auxflow_trace_error *trace_error,
		   struct auxflow_error *error);
int plugins_flush(struct auxflow_session *session, struct auxflow_error *error);
void plugins_stop(struct auxflow_session *session);

/* damage.c */
int session_emit_stored_error(struct auxflow_session *session,
			      const struct auxflow_trace_error *trace_error,
			      struct auxflow_error *error);
void error_counts_free(struct error_counts *error_counts);

/* emit.c */
/* auxflow_emit_error() for an error that is shown whatever --itrace says. */
int session_emit_shown_error(struct auxflow_session *session,
			     const struct auxflow_trace_error *trace_error,
			     struct auxflow_error *error);
void progress_begin(struct auxflow_session *session);
/* The count of trace bytes at which @shard begins, for one after the first. */
uint64_t progress_cut(const struct auxflow_session *session, uint32_t shard);
int session_emit_sample(struct auxflow_session *session, const struct auxflow_record *record,
			struct auxflow_error *error);

#endif
