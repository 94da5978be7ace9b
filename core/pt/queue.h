/* The decoder of a whole recording: its queues, and the merge that takes them in turn. */
#ifndef PT_QUEUE_H
#define PT_QUEUE_H

#include "pt/cache.h"
#include "pt/owner.h"
#include "pt/pieces.h"
#include "session/internal.h"

/* Keeps the change of thread at the branch to __switch_to, whenever its record is stamped. */
struct pt_switching {
	enum {
		PT_UNTRACED,
		PT_UNSURE, /* tracing has just begun, perhaps in the middle of a switch */
		PT_BETWEEN_SWITCHES,
		PT_AWAITS_RECORD, /* the queue is parked meanwhile */
		PT_AWAITS_BRANCH,
	} state;
	bool synced;
	int32_t next_tid;
	uint64_t early_until; /* a branch before this time belongs to a switch already confirmed */
	bool knows_phase;     /* where the queue is in a switch, as it does not just after a gap */
};

/* The awaited branch may lie in the gap, so a record that finds it missing is not early. */
static inline void pt_switches_note_gap(struct pt_switching *switching)
{
	switching->early_until = 0;
	switching->knows_phase = false;
}

struct pt_queue {
	/* Where the merge stands on the tape. */
	const struct pt_mark *mark;
	struct pt_tape *tape;
	uint32_t emitted; /* steps */
	uint8_t side;
	uint64_t time;
	uint64_t epoch;
	const struct pt_note
		*held;	/* a state that was decoded in one turn, to be shown in the next */
	uint64_t floor; /* the merge has set the time to this, above the tape's */
	const struct auxflow_origin *origins[PT_SIDES];

	struct auxflow_hold *origin_holds[PT_SIDES];
	uint64_t stretch, machines_version;
	struct pt_owner owner;
	struct pt_switching switching;
	uint32_t index;
	bool on_heap, wants_all_shown;
	uint64_t counted, released; /* bytes of the stream */
	size_t released_segments;
	size_t visible_buffers; /* of AUX-area samples without time, which come one by one */

	/* While the tape is a piece's, @state is still the one that the piece began in. */
	struct pt_state state;
	struct pt_stream stream;
	struct pt_piece *piece;
	struct pt_guess {
		uint64_t space;
		uint8_t domain;
		bool made;
	} guess;
	struct pt_plan plan;
};

struct auxflow_pt {
	struct auxflow_session *session;
	struct auxflow_heap heap; /* of queues, by time */
	uint64_t epoch;		  /* changes whenever a queue's owner might */
	uint64_t horizon;	  /* the time of the record being caught up with */

	const struct auxflow_itrace *itrace;
	const struct auxflow_needs *needs;
	struct pt_config config;
	bool running, has_new_data;
	struct pt_queue **queues; /* by buffer index, with gaps */
	size_t queue_count, queue_capacity;
	uint64_t buffer_count;

	struct pt_world world;
	struct auxflow_table missing, hypervisors, queue_of_cpu;
	bool syncs_switches, prefetches_runs;

	struct pt_cache *caches; /* one for each worker */
	struct edge_pool *edges;
	struct pt_shelf shelf;
	struct pt_planner planner;
	struct pt_log *log;
};

enum pt_turn {
	PT_TURN_FAILED = -1,
	PT_TURN_GOES_ON,
	PT_TURN_YIELDS, /* to whichever queue is earliest */
	PT_TURN_LEAVES, /* the heap: it has no more data, or is parked */
};

/* merge.c */
int pt_merge_until(struct auxflow_pt *pt, uint64_t time, struct auxflow_error *error);
int pt_merge_whole(struct auxflow_pt *pt, struct pt_queue *queue, struct auxflow_error *error);
int pt_merge_join(struct auxflow_pt *pt, struct pt_queue *queue, struct auxflow_error *error);
int pt_refresh_owner(struct auxflow_pt *pt, struct pt_queue *queue, struct auxflow_error *error);
int pt_set_time(struct auxflow_pt *pt, struct pt_queue *queue, uint64_t time,
		struct auxflow_error *error);

/* relay.c: takes turns until one is out of the ordinary, or could last until @time. */
void pt_relay(struct auxflow_pt *pt, uint64_t time);

/* deliver.c */
int pt_emit_slowly(struct auxflow_pt *pt, struct pt_queue *queue, uint32_t end,
		   struct auxflow_error *error);
int pt_emit_noted(struct auxflow_pt *pt, struct pt_queue *queue, const struct pt_note *note,
		  struct auxflow_error *error);
int pt_emit_unseen_branch(struct auxflow_pt *pt, struct pt_queue *queue,
			  struct auxflow_error *error);
int pt_emit_queue_error(struct auxflow_pt *pt, struct pt_queue *queue, const struct pt_note *note,
			struct auxflow_error *error);
int pt_emit_error(struct auxflow_pt *pt, struct auxflow_trace_error *trouble,
		  struct auxflow_error *error);
void pt_drop_origins(struct pt_queue *queue);

/* supply.c */
int pt_supply_tape(struct auxflow_pt *pt, struct pt_queue *queue, struct auxflow_error *error);
int pt_rewind(struct auxflow_pt *pt, struct pt_queue *queue, struct auxflow_error *error);
int pt_retire_tape(struct auxflow_pt *pt, struct pt_queue *queue, struct auxflow_error *error);

/* switches.c */
void pt_switches_begin(struct auxflow_pt *pt);
int pt_switches_end(struct auxflow_pt *pt, struct auxflow_error *error);
int pt_switches_follow(struct auxflow_pt *pt, const struct pt_handover *handover,
		       struct auxflow_error *error);
int pt_switch_now(struct auxflow_pt *pt, struct pt_queue *queue, struct auxflow_error *error);
enum pt_turn pt_switches_after_state(struct auxflow_pt *pt, struct pt_queue *queue,
				     const struct pt_note *note, struct auxflow_error *error);

/* Emits the queue's steps up to, but not including, number @end. */
static inline int pt_emit(struct auxflow_pt *pt, struct pt_queue *queue, uint32_t end,
			  struct auxflow_error *error)
{
	const struct auxflow_origin *origin = queue->origins[queue->side];
	uint32_t first = queue->emitted;

	if (end == first)
		return 0;
	if (!origin || queue->floor)
		return pt_emit_slowly(pt, queue, end, error);
	queue->emitted = end;
	return session_emit_steps(pt->session, origin, queue->tape->steps + first, end - first,
				  &queue->tape->hold, error);
}

#endif
