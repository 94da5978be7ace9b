/*
 * The stacks of all threads, and which of them each queue feeds. The stack of a thread that has
 * exited is freed within a later threads_bind(), unless a queue still points to it.
 */
#ifndef CALLSTACK_EXACT_THREADS_H
#define CALLSTACK_EXACT_THREADS_H

#include "callstack/exact/stack.h"

enum {
	FIRST_CLEANUP = 256,
	RATE_SHIFT = 10, /* an estimate's rate is in 1024ths of a nanosecond for each instruction */
};

/* A CPU's or a thread's buffer, and who ran on it last. */
struct queue {
	const struct auxflow_task *task;
	const struct auxflow_space *kernel;
	int32_t tid, vcpu;
	struct stack *stack; /* NULL if it is not wanted */
	struct space_ids spaces;
	uint64_t trace_nr, time;
	size_t range;	  /* the --time range of its last step, from 1 */
	uint64_t carried; /* the weight of a VM entry or exit, until its first half */
	bool unbroken;	  /* its previous step was that thread's */
	bool paused;	  /* its previous step ended the trace */
	bool lost;	  /* a part of it is missing, or outside --time */
};

struct auxflow_calls {
	struct tracker tracker;
	struct auxflow_session *session;
	const struct auxflow_itrace *itrace;
	const struct auxflow_trace *trace;
	struct queue *queues;
	size_t queue_count, queue_capacity;
	struct auxflow_table by_key;
	struct stack *stacks, **last_link;
	size_t cleanup_at;
	uint32_t thread_count;
	bool finished;
	uint64_t ticks, tick_time; /* as seen, for a clock that does not say */
};

/* Makes @origin the one that its queue runs. NULL if out of memory. */
struct queue *threads_bind(struct auxflow_calls *calls, const struct auxflow_origin *origin);
/* The thread has begun another program, and counts as a new one. */
void threads_restart(struct auxflow_calls *calls, struct stack *stack);
void threads_end_all(struct auxflow_calls *calls);
void threads_free(struct auxflow_calls *calls);

/* Moves that wait are delivered first, so that the name they show does not depend on batches. */
static inline void threads_take_name(struct auxflow_calls *calls, struct stack *stack)
{
	if (!stack->task || !stack->task->comm || stack->task->comm == stack->public.comm)
		return;
	tracker_deliver(&calls->tracker);
	stack->public.comm = stack->task->comm;
}

#endif
