/* One thread's calls and last branches, kept as perf keeps them. */
#ifndef CALLSTACK_PERF_HISTORY_H
#define CALLSTACK_PERF_HISTORY_H

#include <auxflow/flow.h>
#include <auxflow/util.h>

/* So many frames are searched before the index is asked. */
#define NEAR_FRAMES 32

struct frame {
	uint64_t return_address;
	bool ended_trace; /* the call left the traced code */
	bool is_indexed;  /* and so are all below it */
};

struct history {
	struct frame *frames;
	size_t depth, capacity;
	struct auxflow_table index; /* the addresses of indexed frames, and some of former ones */
	uint64_t trace_nr;
	/* A ring, in which @newest counts down. */
	struct auxflow_branch *branches;
	uint32_t branch_count, newest, ring_size;
	/* Steps of this batch that the ring has yet to see. Most would only be overwritten in it.
	 */
	struct steps {
		const struct auxflow_step *first, *end;
	} * backlog;
	size_t backlog_count, backlog_capacity;
	struct history *next_behind; /* in the batch's list of those that have had a backlog */
	bool is_behind;
};

struct history *history_create(uint32_t ring_size, uint64_t trace_nr);
void history_destroy(void *history);

/* Forgets everything if the trace had a gap, or if the thread now runs in another buffer. */
void history_enter(struct history *history, uint64_t trace_nr);
void history_add_branch(struct history *history, const struct auxflow_edge *edge,
			bool mispredicted);

/* Brings the ring up to date, and empties the backlog. */
void history_catch_up(struct history *history, bool mispredicted);

static inline bool moves_stack(const struct auxflow_step *step)
{
	return step->kinds & (AUXFLOW_STEP_BRANCH | AUXFLOW_STEP_WHOLE) &&
	       !(step->kinds & AUXFLOW_STEP_HALF);
}

/* False if out of memory. */
static inline bool history_put_off(struct history *history, struct steps steps)
{
	if (history->backlog_count == history->backlog_capacity &&
	    auxflow_grow(&history->backlog, &history->backlog_capacity, history->backlog_count + 1,
			 sizeof(*history->backlog)))
		return false;
	history->backlog[history->backlog_count++] = steps;
	return true;
}

bool history_follow_rare(struct history *history, const struct auxflow_edge *edge);

/* False if out of memory or too deep. Calls and returns alternate too irregularly to branch on. */
static inline bool history_follow(struct history *history, const struct auxflow_edge *edge)
{
	const uint32_t rare = AUXFLOW_FLAG_TRACE_BEGIN | AUXFLOW_FLAG_TRACE_END;
	uint64_t next = edge->from + edge->length, to = edge->to;
	size_t depth = history->depth;

	if (__builtin_expect(!depth || depth == history->capacity || edge->flags & rare || !to ||
				     !edge->from || to == next,
			     false))
		return history_follow_rare(history, edge);

	struct frame *above = &history->frames[depth];
	size_t calls = !!(edge->flags & AUXFLOW_FLAG_CALL);
	size_t returns = !!(edge->flags & AUXFLOW_FLAG_RETURN) > calls;

	if (__builtin_expect((above[-1].return_address ^ to) & -returns, false))
		return history_follow_rare(history, edge);
	*above = (struct frame){ .return_address = next };
	history->depth = depth + calls - returns;
	return true;
}

/* Where a sample was taken. A late one was recorded some way after its address. */
struct sample_point {
	uint64_t ip, kernel_start;
	bool late;
};

/* These fill in at most @room entries and return their number. @history may be NULL. */
size_t history_callchain(const struct history *history, const struct sample_point *point,
			 uint64_t *entries, size_t room);
size_t history_last_branches(const struct history *history, const struct sample_point *point,
			     struct auxflow_branch *branches, size_t room);

#endif
