/*
 * What a worker leaves of a batch. A stretch is some consecutive steps of one thread on one queue
 * that need nothing from below the frame in which they start, its base. The worker follows them on
 * a stack of its own, and says what it has assumed. All other steps are followed in order.
 *
 * A summary is a struct summary_header, a struct run_items for each run, and the items. An item is
 * a struct item and what its kind says, in a multiple of 8 bytes.
 */
#ifndef CALLSTACK_EXACT_STRETCHES_STRETCHES_H
#define CALLSTACK_EXACT_STRETCHES_STRETCHES_H

#include "callstack/exact/threads.h"

enum {
	/* A worker's stack has at most so many frames, and so many inlined ones. */
	STRETCH_DEPTH = 512,
	STRETCH_INLINED = 1024,
	/* In a worker's move: the frame was inlined into the base, and began before the stretch. */
	MOVE_FROM_BEFORE = 1 << 7,
};

struct summary_header {
	uint32_t generation; /* of the edges when the worker began */
	struct ticks ticks;  /* within the runs */
};

struct run_items {
	uint32_t start, end; /* offsets in the summary */
};

enum item_kind {
	ITEM_EDGE,    /* a struct cached_edge, for a step that is left to be followed in order */
	ITEM_BEGIN,   /* a struct stretch_begin; @number is the index of its first step */
	ITEM_MOVES,   /* @number moves, and then their details if the options ask for those */
	ITEM_SUMMARY, /* its move, and then @number bytes of the plugin's */
	ITEM_END,     /* a struct stretch_end; @number is the index after its last step */
};

struct item {
	uint32_t kind, number;
	uint64_t size; /* with this header */
};

/* A stretch begins between the halves of its first step. This must be true by then. */
struct stretch_begin {
	struct edge_info info; /* of that step; the base is in its function and scope */
	uint64_t now;
	struct time_estimate estimate; /* only with smooth times */
	bool takes_name; /* it has a step at which a thread takes a new name, so there must be none
			  */
};

/* The frames above the base follow, and then all inlined ones from those of the base on. */
struct stretch_end {
	struct frame base; /* its weight and notes are those that the stretch has added */
	struct position position;
	struct auxflow_move_detail detail; /* likewise for its counts */
	struct tally carried;
	struct time_estimate estimate;
	uint64_t now, resume, queue_time;
	uint32_t frame_count, inlined_count;
	bool stopped, paused;
};

/* Whether the clock's resolution must be learnt from the steps. */
static inline bool calls_watch_clock(const struct auxflow_calls *calls)
{
	return !calls->trace->resolution && !calls->trace->timeless;
}

/* Whether the notice is to become a move. */
static inline bool calls_want_notice(const struct auxflow_calls_options *options,
				     const struct auxflow_notice *notice)
{
	return (notice->change && options->switches) || (notice->error && options->errors);
}

/* A worker's state. */
struct stretcher {
	struct tracker tracker;
	struct stack stack;
	struct queue queue;
	void *plugin_worker;
	struct auxflow_text *summary;
	struct run_plan *plans; /* by run */
	size_t plan_capacity;
	struct run_mark *marks; /* for the runs of the open stretch */
	size_t mark_count, mark_capacity;
	uint32_t *indices;     /* room for one for each move */
	uint32_t base_inlined; /* the frames that lay on the base when the stretch began */
};

/* How far the stretch's moves had come at the end of a run. */
struct run_mark {
	uint32_t run, move_count;
};

/*
 * items.c: adds the items of the stretch that the worker has followed, from step @first of its
 * first run to before step @end of its last. Returns 0, or -1 with the tracker's error filled in.
 */
int stretch_write(struct stretcher *worker, const struct stretch_begin *begin, uint32_t first,
		  uint32_t end);

/* Adds an edge that the worker has classified, but not for all. */
void stretch_write_edge(struct stretcher *worker, uint32_t run, uint64_t key,
			const struct edge_info *info);

#endif
