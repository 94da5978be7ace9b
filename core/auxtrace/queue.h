/* The decoder of a whole recording: its queues, and the merge that takes them in turn. */
#ifndef AUXTRACE_QUEUE_H
#define AUXTRACE_QUEUE_H

#include "auxtrace/chunk.h"
#include "auxtrace/owner.h"
#include "pt/fast/cache.h"
#include "session/internal.h"

/* Keeps the change of thread at the branch to __switch_to, whenever its record is stamped. */
struct sync_switch {
	enum {
		SYNC_NOT_TRACING,
		SYNC_UNKNOWN, /* tracing has just begun, perhaps in the middle of a switch */
		SYNC_TRACING,
		SYNC_AWAITS_RECORD, /* the queue is parked meanwhile */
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

struct aux_queue {
	/* Where the merge stands on the tape. */
	const struct step_mark *mark;
	struct step_buffer *buffer;
	uint32_t emitted; /* steps */
	uint8_t side;
	uint64_t time;
	uint64_t epoch;
	const struct step_note
		*pending;    /* a state that was decoded in one turn, to be shown in the next */
	uint64_t least_time; /* the merge has set the time to this, above the tape's */
	const struct auxflow_origin *origins[SIDE_COUNT];

	struct auxflow_hold *origin_holds[SIDE_COUNT];
	uint64_t trace_nr, machines_version;
	struct aux_owner owner;
	struct sync_switch sync;
	uint32_t index;
	bool on_heap, wants_all_shown;
	uint64_t counted, released; /* bytes of the stream */
	size_t released_segments;
	size_t visible_buffers; /* of AUX-area samples without time, which come one by one */

	/* While the tape is a piece's, @state is still the one that the piece began in. */
	struct pt_state state;
	struct aux_stream stream;
	struct aux_chunk *chunk;
	struct space_guess {
		uint64_t space;
		uint8_t domain;
		bool made;
	} guess;
	struct aux_plan plan;
};

struct auxflow_pt {
	struct auxflow_session *session;
	struct auxflow_heap heap; /* of queues, by time */
	uint64_t epoch;		  /* changes whenever a queue's owner might */
	uint64_t time_limit;	  /* the time of the record being caught up with */

	const struct auxflow_itrace *itrace;
	const struct auxflow_needs *needs;
	struct pt_config config;
	bool running, has_new_data;
	struct aux_queue **queues; /* by buffer index, with gaps */
	size_t queue_count, queue_capacity;
	uint64_t buffer_count;

	struct aux_sideband sideband;
	struct auxflow_table missing, hypervisors, queue_of_cpu;
	bool syncs_switches, prefetches_runs;

	struct pt_cache *caches; /* one for each worker */
	struct edge_pool *edges;
	struct spare_buffers spares;
	struct aux_planner planner;
	struct pt_log *log;
};

enum aux_turn {
	TURN_FAILED = -1,
	TURN_GOES_ON,
	TURN_YIELDS, /* to whichever queue is earliest */
	TURN_LEAVES, /* the heap: it has no more data, or is parked */
};

/* merge.c */
int aux_merge_until(struct auxflow_pt *pt, uint64_t time, struct auxflow_error *error);
int aux_merge_whole(struct auxflow_pt *pt, struct aux_queue *queue, struct auxflow_error *error);
int aux_merge_join(struct auxflow_pt *pt, struct aux_queue *queue, struct auxflow_error *error);
int aux_refresh_owner(struct auxflow_pt *pt, struct aux_queue *queue, struct auxflow_error *error);
int aux_set_time(struct auxflow_pt *pt, struct aux_queue *queue, uint64_t time,
		 struct auxflow_error *error);

/* relay.c: takes turns until one is out of the ordinary, or could last until @time. */
void aux_merge_fast(struct auxflow_pt *pt, uint64_t time);

/* deliver.c */
int aux_emit_slowly(struct auxflow_pt *pt, struct aux_queue *queue, uint32_t end,
		    struct auxflow_error *error);
int aux_emit_noted(struct auxflow_pt *pt, struct aux_queue *queue, const struct step_note *note,
		   struct auxflow_error *error);
int aux_emit_unseen_branch(struct auxflow_pt *pt, struct aux_queue *queue,
			   struct auxflow_error *error);
int aux_emit_queue_error(struct auxflow_pt *pt, struct aux_queue *queue,
			 const struct step_note *note, struct auxflow_error *error);
int aux_emit_error(struct auxflow_pt *pt, struct auxflow_trace_error *lack,
		   struct auxflow_error *error);
void aux_drop_origins(struct aux_queue *queue);

/* supply.c */
int aux_supply_steps(struct auxflow_pt *pt, struct aux_queue *queue, struct auxflow_error *error);
int aux_rewind(struct auxflow_pt *pt, struct aux_queue *queue, struct auxflow_error *error);
int aux_retire_buffer(struct auxflow_pt *pt, struct aux_queue *queue, struct auxflow_error *error);

/* switches.c */
void sync_switch_begin(struct auxflow_pt *pt);
int sync_switch_end(struct auxflow_pt *pt, struct auxflow_error *error);
int sync_switch_follow(struct auxflow_pt *pt, const struct cpu_switch *next,
		       struct auxflow_error *error);
int sync_switch_now(struct auxflow_pt *pt, struct aux_queue *queue, struct auxflow_error *error);
enum aux_turn sync_switch_after_state(struct auxflow_pt *pt, struct aux_queue *queue,
				      const struct step_note *note, struct auxflow_error *error);

/* Emits the queue's steps up to, but not including, number @end. */
static inline int aux_emit(struct auxflow_pt *pt, struct aux_queue *queue, uint32_t end,
			   struct auxflow_error *error)
{
	const struct auxflow_origin *origin = queue->origins[queue->side];
	uint32_t first = queue->emitted;

	if (end == first)
		return 0;
	if (!origin || queue->least_time)
		return aux_emit_slowly(pt, queue, end, error);
	queue->emitted = end;
	return session_emit_steps(pt->session, origin, queue->buffer->steps + first, end - first,
				  &queue->buffer->hold, error);
}

#endif
