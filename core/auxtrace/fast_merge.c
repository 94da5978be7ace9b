/*
 * With CYC packets, CPUs take turns every few branches, and the merge is most of what cannot run in
 * parallel. This does the same as merge.c for turns in which nothing else happens, without branches
 * on the times: they are as good as random.
 */
#include "auxtrace/queue.h"
#include "util/prefetch.h"

#define INLINE static inline __attribute__((always_inline))

/* So many queues fit in registers, each as one number: its time, then its index. */
#define FEW 4
#define INDEX (FEW - 1)
#define LATEST (UINT64_MAX / FEW)

#define PREFETCH_DISTANCE 64

/* The open batch, as far as a turn changes it. It has room for a run of each step. */
struct open_runs {
	struct auxflow_run *run;
	uint32_t order, order_end;
	uint64_t serial, epoch;
	bool prefetches_runs;
};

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

static bool is_ready(const struct open_runs *runs, const struct aux_queue *queue)
{
	return queue->epoch == runs->epoch && !queue->pending && !queue->least_time;
}

INLINE struct queue_reader reader_of(const struct open_runs *runs, const struct aux_queue *queue)
{
	const struct auxflow_origin *origin = queue->origins[queue->side];
	bool is_held = origin && queue->origin_holds[queue->side]->last_batch == runs->serial &&
		       queue->buffer->hold.last_batch == runs->serial;

	return (struct queue_reader){ queue->mark, queue->buffer->steps, origin, queue->emitted,
				      is_held ? UINT32_MAX : 0 };
}

INLINE void update_queue(struct aux_queue *queue, const struct queue_reader *reader)
{
	if (reader->mark == queue->mark)
		return;
	queue->mark = reader->mark;
	queue->time = reader->mark[-1].time;
	queue->emitted = reader->emitted;
}

/* Ends the turn at @mark, or changes nothing and returns false. */
INLINE bool end_turn(struct open_runs *runs, struct queue_reader *reader,
		     const struct step_mark *mark)
{
	struct auxflow_run *run = runs->run;
	uint32_t count = mark->step - reader->emitted;

	if (count > ((runs->order_end - runs->order) & reader->may_emit))
		return false;
	run->origin = reader->origin;
	run->steps = reader->steps + reader->emitted;
	run->detail = NULL;
	run->count = count;
	run->order = runs->order;
	/* Both arrays were last used on another CPU. */
	__builtin_prefetch(mark + PREFETCH_DISTANCE);
	if (runs->prefetches_runs)
		prefetch_to_write(run + PREFETCH_DISTANCE);
	runs->run += count != 0;
	runs->order += count;
	reader->emitted += count;
	reader->mark = mark + 1;
	return true;
}

/* The same as popping the heap and pushing the item again, if it is no longer the least. */
INLINE void cycle_heap(struct auxflow_heap_item *items, size_t last, uint64_t key)
{
	struct auxflow_heap_item moved = { key, items[0].value }, sinking = items[last];
	size_t hole = 0, parent = (last - 1) / 2;

	for (size_t levels = last; levels > 1; levels /= 2) {
		size_t left = lesser(2 * hole + 1, last), right = lesser(2 * hole + 2, last);
		size_t child = pick(items[right].key, items[left].key, right, left);

		items[hole] = items[child];
		hole = pick(last, child, hole, pick(items[child].key, sinking.key, child, hole));
	}
	items[hole] = sinking;
	items[last] = items[parent];
	for (hole = pick(items[parent].key, key, last, parent); items[(hole - 1) / 2].key > key;
	     hole = (hole - 1) / 2)
		items[hole] = items[(hole - 1) / 2];
	items[hole] = moved;
}

static void merge_many(struct open_runs *runs, struct auxflow_heap *heap, uint64_t time)
{
	struct auxflow_heap_item *items = heap->items;

	for (uint64_t next; (next = lesser(items[1].key, items[2].key)) < time;) {
		struct aux_queue *queue = items[0].value;
		struct queue_reader reader = reader_of(runs, queue);
		const struct step_mark *mark = first_mark_after(reader.mark, next);

		if (mark->time == MARK_SPECIAL || !is_ready(runs, queue) ||
		    !end_turn(runs, &reader, mark))
			return;
		update_queue(queue, &reader);
		cycle_heap(items, heap->count - 1, mark->time);
	}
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

INLINE void merge_few(struct open_runs *shared, struct auxflow_heap_item *items, size_t count,
		      uint64_t time)
{
	struct aux_queue *queues[FEW];
	struct queue_reader readers[FEW];
	uint64_t heap[FEW] = { 0 }, rest[FEW - 1];
	struct open_runs runs = *shared;

#pragma GCC unroll 4
	for (size_t i = 0; i < count; i++) {
		if (items[i].key > LATEST)
			return;
		heap[i] = items[i].key * FEW + i;
		queues[i] = items[i].value;
		readers[i] = reader_of(&runs, queues[i]);
		if (!is_ready(&runs, queues[i]))
			time = lesser(time, items[i].key);
	}
	for (pop_few(rest, heap, count); rest[0] / FEW < time; pop_few(rest, heap, count)) {
		size_t index = heap[0] & INDEX;
		const struct step_mark *mark = first_mark_after(readers[index].mark, rest[0] / FEW);
		uint64_t reached = mark->time;

		if (reached > LATEST || !end_turn(&runs, &readers[index], mark))
			break;
		push_few(heap, rest, count, reached * FEW + index);
	}
#pragma GCC unroll 4
	for (size_t i = 0; i < count; i++) {
		items[i] = (struct auxflow_heap_item){ heap[i] / FEW, queues[heap[i] & INDEX] };
		update_queue(queues[i], &readers[i]);
	}
	*shared = runs;
}

void aux_merge_fast(struct auxflow_auxtrace *aux, uint64_t time)
{
	struct batch *batch = *aux->open_batch;
	struct auxflow_heap *heap = &aux->heap;

	if (heap->count < 2 || batch->next_order >= batch->step_limit ||
	    auxflow_grow(&batch->runs, &batch->run_capacity, batch->step_limit + 1,
			 sizeof(*batch->runs)))
		return;

	struct open_runs runs = {
		.run = batch->runs + batch->run_count,
		.order = batch->next_order,
		.order_end = batch->step_limit,
		.serial = batch->serial,
		.epoch = aux->epoch,
		.prefetches_runs = aux->prefetches_runs,
	};

	if (heap->count == 2)
		merge_few(&runs, heap->items, 2, time);
	else if (heap->count == 3)
		merge_few(&runs, heap->items, 3, time);
	else if (heap->count == 4)
		merge_few(&runs, heap->items, 4, time);
	else
		merge_many(&runs, heap, time);
	batch->run_count = (size_t)(runs.run - batch->runs);
	batch->next_order = runs.order;
}
