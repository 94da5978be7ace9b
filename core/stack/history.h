/* One thread's calls and last branches, kept as perf keeps them. */
#ifndef STACK_HISTORY_H
#define STACK_HISTORY_H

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
	uint64_t stretch;
	/* A ring, in which @newest counts down. */
	struct auxflow_branch *branches;
	uint32_t branch_count, newest, ring_size;
};

struct history *history_create(uint32_t ring_size, uint64_t stretch);
void history_destroy(void *history);

/* Forgets everything if the trace had a gap, or if the thread now runs in another buffer. */
void history_enter(struct history *history, uint64_t stretch);
bool history_grow(struct history *history);
void history_return_far(struct history *history, uint64_t address);
void history_restart(struct history *history, uint64_t address);
void history_add_branch(struct history *history, const struct auxflow_edge *edge,
			bool mispredicted);

/* A return searches down the stack, as after longjmp. If it finds nothing it changes nothing. */
static inline void history_return(struct history *history, uint64_t address)
{
	for (size_t depth = history->depth; depth--;) {
		if (history->frames[depth].return_address == address) {
			history->depth = depth;
			return;
		}
		if (history->depth - depth == NEAR_FRAMES) {
			history_return_far(history, address);
			return;
		}
	}
}

/* False if out of memory or too deep. Calls and returns alternate too irregularly to branch on. */
static inline bool history_follow(struct history *history, const struct auxflow_edge *edge)
{
	if (history->depth == history->capacity && !history_grow(history))
		return false;

	uint32_t kind =
		edge->flags & (AUXFLOW_FLAG_CALL | AUXFLOW_FLAG_TRACE_BEGIN | AUXFLOW_FLAG_RETURN);
	uint64_t next = edge->from + edge->length;
	size_t depth = history->depth;
	bool pushes = !!(kind & AUXFLOW_FLAG_CALL) & (edge->to != 0) & (edge->to != next);
	bool returns = (kind == AUXFLOW_FLAG_RETURN) & (edge->from != 0);

	history->frames[depth] =
		(struct frame){ next, edge->flags & AUXFLOW_FLAG_TRACE_END, false };

	bool matches =
		(depth != 0) & (history->frames[depth - (depth != 0)].return_address == edge->to);

	if ((kind & ~(uint32_t)AUXFLOW_FLAG_RETURN) == AUXFLOW_FLAG_TRACE_BEGIN)
		history_restart(history, edge->to);
	else if (returns > matches)
		history_return(history, edge->to);
	else
		history->depth = depth + pushes - returns;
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
