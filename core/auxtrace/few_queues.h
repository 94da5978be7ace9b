/*
 * Ordinary turns among a few queues, whose heap fits in registers. It changes just as the library's
 * heap would, but without branches on the times: they are as good as random.
 */
#ifndef AUXTRACE_FEW_QUEUES_H
#define AUXTRACE_FEW_QUEUES_H

#include "auxtrace/queue.h"
#include "util/prefetch.h"

#define INLINE static inline __attribute__((always_inline))

/* Each queue is one number: its time, then its index. */
#define FEW 4
#define INDEX (FEW - 1)
#define LATEST (UINT64_MAX / FEW)

#define PREFETCH_DISTANCE 64

/* A queue, as far as a turn reads or changes it. */
struct queue_reader {
	const struct step_mark *mark;
	const struct auxflow_step *steps;
	const struct auxflow_origin *origin;
	uint32_t emitted;
	uint32_t may_emit; /* all ones if the batch holds the origin and the steps, or else 0 */
};

/* @a <= @b ? @yes : @no, where the compiler would branch. */
INLINE uint64_t pick(uint64_t a, uint64_t b, uint64_t yes, uint64_t no)
{
#ifdef __x86_64__
	__asm__("cmp %2, %1; cmovbe %3, %0" : "+r"(no) : "r"(a), "r"(b), "r"(yes) : "cc");
	return no;
#else
	return a <= b ? yes : no;
#endif
}

/* Most turns end at the first mark. */
INLINE const struct step_mark *first_mark_after(const struct step_mark *mark, uint64_t time)
{
	while (__builtin_expect(mark->time <= time, false))
		mark++;
	return mark;
}

/* Whether the queue's next turn would begin with nothing but steps. */
INLINE bool is_ready(const struct aux_queue *queue, uint64_t epoch)
{
	return queue->epoch == epoch && !queue->pending && !queue->least_time;
}

INLINE void update_queue(struct aux_queue *queue, const struct queue_reader *reader)
{
	if (reader->mark == queue->mark)
		return;
	queue->mark = reader->mark;
	queue->time = reader->mark[-1].time;
	queue->emitted = reader->emitted;
}

/* Ends a turn at @mark, with a run that may be empty. Returns the number of its steps. */
INLINE uint32_t write_run(struct auxflow_run *run, uint32_t order, struct queue_reader *reader,
			  const struct step_mark *mark)
{
	uint32_t count = mark->step - reader->emitted;

	prepare_later_stores(run);
	run->origin = reader->origin;
	run->steps = reader->steps + reader->emitted;
	run->detail = NULL;
	run->count = count;
	run->order = order;
	/* The marks were written on another CPU. */
	__builtin_prefetch(mark + PREFETCH_DISTANCE);
	reader->emitted += count;
	reader->mark = mark + 1;
	return count;
}

/* What a pop leaves of a small heap. */
INLINE void pop_few(uint64_t *rest, const uint64_t *heap, size_t count)
{
	uint64_t left = heap[1] | INDEX;

	rest[0] = count == 2 ? heap[1] : pick(heap[2], left, heap[2], heap[1]);
	rest[1] = count == 2 ? 0 : pick(heap[2], left, heap[1], heap[count - 1]);
	rest[2] = count == 4 ? pick(heap[2], left, heap[3], heap[2]) : 0;
}

INLINE void push_few(uint64_t *heap, const uint64_t *rest, size_t count, uint64_t item)
{
	heap[0] = rest[0];
	heap[1] = count == 2   ? item
		  : count == 3 ? rest[1]
			       : pick(rest[1], item | INDEX, rest[1], item);
	heap[2] = count == 3 ? item : rest[2];
	heap[3] = count == 4 ? pick(rest[1], item | INDEX, item, rest[1]) : 0;
}

/*
 * merge_window.c: passes over many turns at once, and leaves them to the thread that takes the
 * batch. Returns false, and changes nothing that matters, if it cannot.
 */
bool aux_merge_window(struct auxflow_auxtrace *aux, uint64_t time);

#endif
