/*
 * The stacks of all threads, and which of them each queue feeds. The stack of a thread that has
 * exited is freed when some later thread appears, unless a queue still points to it.
 */
#ifndef CALLSTACK_EXACT_THREADS_H
#define CALLSTACK_EXACT_THREADS_H

#include "callstack/exact/steps.h"

#define FIRST_FRAMES 16

struct auxflow_calls {
	struct tracker tracker;
	struct auxflow_session *session;
	struct edges *edges;
	const struct auxflow_trace *trace;
	struct queue *queues;
	size_t queue_count, queue_capacity;
	struct auxflow_table by_key;
	struct auxflow_table by_tid; /* the latest stack of each host thread */
	struct stack *stacks, **last_link;
	size_t cleanup_at;
	bool has_notices; /* exits are told by them, and not by the machines */
	struct ticks ticks;
	struct calls_shards *shards; /* NULL unless the report can run in them */
};

/* shards/part.c. Call it when the tracker has its options. */
int calls_join_shards(struct auxflow_calls *calls, struct auxflow_error *error);
void calls_shards_free(struct calls_shards *shards);

/* The same for all contexts that share a stack. */
uint64_t threads_key(const struct auxflow_context *context);
/* Gives @stack the ids of the context's thread. */
void threads_identify(struct stack *stack, const struct auxflow_context *context);

/* Makes @origin the one that its queue runs. NULL if out of memory. */
struct queue *threads_bind(struct auxflow_calls *calls, const struct auxflow_origin *origin);
void threads_note_exit(struct auxflow_calls *calls, int32_t tid);
void threads_end_all(struct auxflow_calls *calls);
/* Afterwards there are no threads and no queues, as at the start. */
void threads_free(struct auxflow_calls *calls);

HOT struct queue *threads_queue_of(struct auxflow_calls *calls, const struct auxflow_origin *origin)
{
	if (origin->queue < calls->queue_count && queue_runs(&calls->queues[origin->queue], origin))
		return &calls->queues[origin->queue];
	return threads_bind(calls, origin);
}

#endif
