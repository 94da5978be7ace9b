/*
 * The auxtrace and its queues, as the files of this folder share them. All of it belongs to the
 * session's thread.
 */
#ifndef AUXTRACE_QUEUE_H
#define AUXTRACE_QUEUE_H

#include "auxtrace/checkpoint.h"
#include "auxtrace/decode/chunk.h"
#include "auxtrace/next_change.h"
#include "session/decoders.h"

/* Keeps the change of thread at the branch to __switch_to, whenever its record is stamped. */
struct sync_switch {
	enum {
		SYNC_NOT_TRACING,
		SYNC_UNKNOWN, /* tracing has just begun, perhaps in the middle of a switch */
		SYNC_TRACING,
		SYNC_AWAITS_RECORD, /* the queue is off the heap meanwhile */
		SYNC_AWAITS_BRANCH,
	} state;
	bool synced;
	int32_t next_tid;
	uint64_t early_until; /* a branch before this time belongs to a switch already confirmed */
	bool knows_phase;     /* where the queue is in a switch, as it does not just after a gap */
};

/* The awaited branch may lie in the gap, so a record that finds it missing is not early. */
static inline void sync_switch_note_gap(struct sync_switch *sync)
{
	sync->early_until = 0;
	sync->knows_phase = false;
}

/* One queue's chunks, in order, and where the next one would start. */
struct aux_plan {
	struct aux_chunk *first, *last;
	struct auxflow_sync_point next;
	bool has_next, is_listed;
	enum {
		PLAN_UNKNOWN,
		PLAN_READY,
		PLAN_EXHAUSTED
	} state;
	uint64_t sync_period; /* about; 0 unless it has lately been longer than a chunk should be */
	uint64_t range_end;
	unsigned advances;
	unsigned failures; /* in a row */
};

struct aux_queue {
	/* Where the merge stands in the buffer. The fast merge reads only these. */
	const struct step_mark *mark;
	struct step_buffer *buffer;
	uint32_t emitted; /* steps */
	uint8_t side;
	uint64_t time;
	uint64_t epoch;
	const struct step_note *pending; /* a state that one turn passed and the next will show */
	uint64_t least_time; /* the merge has set the time to this, above that of the steps */
	const struct auxflow_origin *origins[SIDE_COUNT];
	struct auxflow_hold *origin_holds[SIDE_COUNT];

	uint64_t trace_nr, machines_version;
	const struct auxflow_space *user_space, *kernel_space; /* as of the last refresh */
	struct aux_owner owner;
	struct aux_error_counts errors;
	struct sync_switch sync;
	uint32_t index;
	bool on_heap, wants_all_shown, needs_first_time;
	uint64_t counted, released; /* bytes of the stream */
	size_t released_segments;
	size_t visible_buffers, visible_segments; /* fewer than all if buffers come one by one */

	/* While the buffer is a chunk's, @state is still the one that the chunk began in. */
	struct aux_state state;
	struct aux_stream stream;
	struct aux_chunk *chunk;
	struct space_guess {
		uint64_t space;
		uint8_t domain;
		bool made;
	} guess;
	struct aux_plan plan;
};

struct aux_planner {
	bool enabled, quiet;
	size_t in_flight, most_in_flight;
	uint64_t chunk_size;
	bool fixed_size;
	struct sideband_prefetch *prefetch;
	struct carry_chain carries;
	struct auxflow_heap ready; /* queues that can have another chunk, by its time */
};

/* Input to let go of. Unmapping it takes long enough to be worth a worker. */
struct release_job {
	struct job job;
	struct auxflow_source *source;
	const uint8_t *bytes;
	size_t size;
};

struct auxflow_auxtrace {
	struct auxflow_session *session;
	struct batch *const *open_batch;
	struct pool *pool;
	struct auxflow_heap heap; /* of queues, by time */
	uint64_t epoch;		  /* changes whenever a queue's owner might */
	uint64_t time_limit;	  /* the time of the record being caught up with */

	const struct auxflow_itrace *itrace;
	const struct auxflow_needs *needs;
	struct aux_config config;
	bool running, has_new_data;
	struct aux_queue **queues; /* by buffer index, with gaps */
	size_t queue_count, queue_capacity;
	uint64_t buffer_count;

	struct aux_sideband sideband;
	struct auxflow_table missing_files, hypervisors, queue_of_cpu, queue_of_thread;
	bool syncs_switches, allows_rough_order;

	struct code_cache *code;
	struct spare_buffers spares;
	struct aux_planner planner;
	struct release_job release;
	unsigned window_tries;		 /* how often the merge will yet look for one in vain */
	struct next_change *next_change; /* NULL unless there are many CPUs */

	aux_state_checkpoint *checkpoint_state;
	struct aux_queue
		*counting; /* the last whose trace was counted, which is where shards begin */
	bool resumes_turn; /* of that queue, from a checkpoint */
};

static inline bool aux_shows_buffers_singly(const struct auxflow_auxtrace *aux)
{
	const struct aux_config *config = &aux->config;

	return config->decoder.orders_whole_buffers ||
	       (config->decoder.aux_samples && config->trace.timeless);
}

static inline struct code_cache *aux_create_code_cache(const struct auxflow_auxtrace *aux)
{
	return code_cache_create(session_create_edge_pool(aux->session));
}

enum aux_turn {
	TURN_FAILED = -1,
	TURN_GOES_ON,
	TURN_YIELDS, /* to whichever queue is earliest */
	TURN_LEAVES, /* the heap, since it has no more data or awaits a switch record */
};

/* due.c: decodes the trace that comes before @record, or all that is left if that is NULL. */
int aux_decode_due(struct auxflow_auxtrace *aux, const struct auxflow_record *record,
		   struct auxflow_error *error);
void aux_start_running(struct auxflow_auxtrace *aux);
/* Call when a queue has been given data. */
int aux_note_new_data(struct auxflow_auxtrace *aux, struct aux_queue *queue,
		      struct auxflow_error *error);

/* merge.c */
int aux_merge_until(struct auxflow_auxtrace *aux, uint64_t time, struct auxflow_error *error);
int aux_merge_whole(struct auxflow_auxtrace *aux, struct aux_queue *queue,
		    struct auxflow_error *error);
int aux_merge_join(struct auxflow_auxtrace *aux, struct aux_queue *queue,
		   struct auxflow_error *error);
int aux_refresh_owner(struct auxflow_auxtrace *aux, struct aux_queue *queue,
		      struct auxflow_error *error);
int aux_set_time(struct auxflow_auxtrace *aux, struct aux_queue *queue, uint64_t time,
		 struct auxflow_error *error);

/* fast_merge.c: takes turns until one is out of the ordinary, or could last until @time. */
void aux_merge_fast(struct auxflow_auxtrace *aux, uint64_t time);

/* emit.c */
int aux_emit_slowly(struct auxflow_auxtrace *aux, struct aux_queue *queue, uint32_t end,
		    struct auxflow_error *error);
int aux_emit_noted(struct auxflow_auxtrace *aux, struct aux_queue *queue,
		   const struct step_note *note, struct auxflow_error *error);
int aux_emit_unseen_branch(struct auxflow_auxtrace *aux, struct aux_queue *queue,
			   struct auxflow_error *error);
int aux_emit_queue_error(struct auxflow_auxtrace *aux, struct aux_queue *queue,
			 const struct step_note *note, struct auxflow_error *error);
int aux_emit_error(struct auxflow_auxtrace *aux, struct auxflow_trace_error *trace_error,
		   struct auxflow_error *error);
void aux_drop_origins(struct aux_queue *queue);
/* Call when the sideband has changed, before the queue goes on. */
int aux_check_next_site(struct auxflow_auxtrace *aux, struct aux_queue *queue,
			struct auxflow_error *error);

/* supply.c */
int aux_supply_steps(struct auxflow_auxtrace *aux, struct aux_queue *queue,
		     struct auxflow_error *error);
int aux_rewind(struct auxflow_auxtrace *aux, struct aux_queue *queue, struct auxflow_error *error);
int aux_retire_buffer(struct auxflow_auxtrace *aux, struct aux_queue *queue,
		      struct auxflow_error *error);

/* sync_switch.c */
void sync_switch_begin(struct auxflow_auxtrace *aux);
int sync_switch_end(struct auxflow_auxtrace *aux, struct auxflow_error *error);
int sync_switch_follow(struct auxflow_auxtrace *aux, const struct cpu_switch *next,
		       struct auxflow_error *error);
int sync_switch_now(struct auxflow_auxtrace *aux, struct aux_queue *queue,
		    struct auxflow_error *error);
enum aux_turn sync_switch_after_state(struct auxflow_auxtrace *aux, struct aux_queue *queue,
				      const struct step_note *note, struct auxflow_error *error);

/* plan.c */
void aux_planner_begin(struct auxflow_auxtrace *aux);
/* The shard has begun, so this takes back all that was decoded quietly and is not yet passed. */
int aux_planner_end_quiet(struct auxflow_auxtrace *aux, struct auxflow_error *error);
/* Keeps the workers busy. @running is the queue whose turn it is. */
void aux_plan_ahead(struct auxflow_auxtrace *aux, struct aux_queue *running);
/* Returns the chunk that goes on from the queue's state, or NULL. */
struct aux_chunk *aux_plan_take_chunk(struct auxflow_auxtrace *aux, struct aux_queue *queue);
struct auxflow_trace_point aux_plan_next_join(const struct aux_queue *queue);
void aux_plan_abandon(struct auxflow_auxtrace *aux, struct aux_queue *queue);

/* sideband_prefetch.c */
struct sideband_prefetch *sideband_prefetch_create(struct auxflow_auxtrace *aux);
void sideband_prefetch_destroy(struct sideband_prefetch *prefetch);
/* Gives the chunk its predictions for the time up to @until. Returns false if out of memory. */
bool sideband_prefetch_predict(struct sideband_prefetch *prefetch, const struct aux_queue *queue,
			       struct aux_chunk *chunk, uint64_t until);

/* Emits the queue's steps up to, but not including, number @end. */
static inline int aux_emit(struct auxflow_auxtrace *aux, struct aux_queue *queue, uint32_t end,
			   struct auxflow_error *error)
{
	struct auxflow_run run = { .origin = queue->origins[queue->side],
				   .steps = queue->buffer->steps + queue->emitted,
				   .count = end - queue->emitted };

	if (!run.count)
		return 0;
	if (!run.origin || queue->least_time ||
	    !batch_add_steps(*aux->open_batch, &run, &queue->buffer->hold))
		return aux_emit_slowly(aux, queue, end, error);
	queue->emitted = end;
	return 0;
}

#endif
