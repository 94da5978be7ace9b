/*
 * With CYC packets, CPUs take turns every few branches, and the merge is most of what cannot run in
 * parallel. This does the same as merge.c for turns in which nothing else happens, without branches
 * on the times: they are as good as random.
 */
#include "pt/queue.h"

#define INLINE static inline __attribute__((always_inline))

/* So many queues fit in registers, each as one number: its time, then its index. */
#define FEW 4
#define INDEX (FEW - 1)
#define LONGEST_SPAN (UINT64_MAX / FEW)

/* The open batch, as far as a turn changes it. */
struct relay {
	struct auxflow_run *run, *run_end;
	uint32_t order, order_end;
	uint64_t serial, epoch;
};

INLINE uint64_t pick(bool condition, uint64_t yes, uint64_t no)
{
	return no ^ ((yes ^ no) & -(uint64_t)condition);
}

INLINE uint64_t lesser(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

INLINE const struct pt_mark *first_mark_after(const struct pt_mark *mark, uint64_t time)
{
	unsigned one = mark[0].time <= time;
	unsigned two = one & (mark[1].time <= time);
	unsigned three = two & (mark[2].time <= time);

	for (mark += one + two + three; mark->time <= time;)
		mark++;
	return mark;
}

static bool is_ready(const struct relay *relay, const struct pt_queue *queue)
{
	return queue->epoch == relay->epoch && !queue->held && !queue->floor;
}

/* The origin of the queue's runs, if the batch already holds it and the tape. */
INLINE const struct auxflow_origin *held_origin(const struct relay *relay,
						const struct pt_queue *queue)
{
	const struct auxflow_origin *origin = queue->origins[queue->side];

	return origin && queue->origin_holds[queue->side]->last_batch == relay->serial &&
			       queue->tape->hold.last_batch == relay->serial
		       ? origin
		       : NULL;
}

/* Ends the turn at @mark, or changes nothing and returns false. */
INLINE bool end_turn(struct relay *relay, struct pt_queue *queue, const struct pt_mark *mark,
		     const struct auxflow_origin *origin)
{
	uint32_t count = mark->step - queue->emitted;

	if (count > (origin ? relay->order_end - relay->order : 0) || relay->run == relay->run_end)
		return false;
	*relay->run = (struct auxflow_run){ .origin = origin,
					    .steps = queue->tape->steps + queue->emitted,
					    .count = count,
					    .order = relay->order };
	/* Both arrays were last used on another CPU. */
	__builtin_prefetch(mark + 32);
	__builtin_prefetch(relay->run + 32, 1);
	relay->run += count != 0;
	relay->order += count;
	queue->emitted = mark->step;
	queue->mark = mark + 1;
	queue->time = mark->time;
	return true;
}

/* The same as popping the heap and pushing the item again, if it is no longer the least. */
INLINE void cycle_heap(struct auxflow_heap_item *items, size_t last, uint64_t key)
{
	struct auxflow_heap_item moved = { key, items[0].value }, sinking = items[last];
	size_t hole = 0, parent = (last - 1) / 2;

	for (size_t levels = last; levels > 1; levels /= 2) {
		size_t left = lesser(2 * hole + 1, last), right = lesser(2 * hole + 2, last);
		size_t child = pick(items[right].key <= items[left].key, right, left);

		items[hole] = items[child];
		hole = pick((child < last) & (items[child].key <= sinking.key), child, hole);
	}
	items[hole] = sinking;
	items[last] = items[parent];
	for (hole = pick(items[parent].key > key, parent, last); items[(hole - 1) / 2].key > key;
	     hole = (hole - 1) / 2)
		items[hole] = items[(hole - 1) / 2];
	items[hole] = moved;
}

static void relay_many(struct relay *relay, struct auxflow_heap *heap, uint64_t time)
{
	struct auxflow_heap_item *items = heap->items;

	for (uint64_t next; (next = lesser(items[1].key, items[2].key)) < time;) {
		struct pt_queue *queue = items[0].value;
		const struct pt_mark *mark = first_mark_after(queue->mark, next);

		if (mark->time == PT_LOOK_CLOSER || !is_ready(relay, queue) ||
		    !end_turn(relay, queue, mark, held_origin(relay, queue)))
			return;
		cycle_heap(items, heap->count - 1, mark->time);
	}
}

/* What a pop leaves of a small heap. */
INLINE void pop_few(uint64_t *rest, const uint64_t *heap, size_t count)
{
	bool right = count > 2 && heap[2] <= (heap[1] | INDEX);

	rest[0] = pick(right, heap[2], heap[1]);
	rest[1] = pick(right, heap[1], heap[count - 1]);
	rest[2] = pick(right, heap[3], heap[2]);
}

INLINE void push_few(uint64_t *heap, const uint64_t *rest, size_t count, uint64_t item)
{
	bool rises = count == 4 && rest[1] > (item | INDEX);

	heap[0] = rest[0];
	heap[1] = count == 2 ? item : pick(rises, item, rest[1]);
	heap[2] = count == 3 ? item : rest[2];
	heap[3] = pick(rises, rest[1], item);
}

INLINE void relay_few(struct relay *shared, struct auxflow_heap_item *items, size_t count,
		      uint64_t time)
{
	const uint64_t base = items[0].key;
	const struct auxflow_origin *origins[FEW];
	struct pt_queue *queues[FEW];
	uint64_t heap[FEW] = { 0 }, rest[FEW - 1];
	struct relay relay = *shared;

#pragma GCC unroll 4
	for (size_t i = 0; i < count; i++) {
		if (items[i].key - base > LONGEST_SPAN)
			return;
		heap[i] = (items[i].key - base) * FEW + i;
		queues[i] = items[i].value;
		origins[i] = held_origin(&relay, queues[i]);
		if (!is_ready(&relay, queues[i]))
			time = lesser(time, items[i].key);
	}
	pop_few(rest, heap, count);
	for (uint64_t next = base + rest[0] / FEW; next < time; pop_few(rest, heap, count)) {
		size_t index = heap[0] & INDEX;
		const struct pt_mark *mark = first_mark_after(queues[index]->mark, next);

		if (mark->time == PT_LOOK_CLOSER || mark->time - base > LONGEST_SPAN ||
		    !end_turn(&relay, queues[index], mark, origins[index]))
			break;
		/* The next turn need not wait for the heap to know how long it lasts. */
		next = count == 2
			       ? mark->time
			       : lesser(mark->time, base + lesser(rest[1], rest[count - 2]) / FEW);
		push_few(heap, rest, count, (mark->time - base) * FEW + index);
	}
#pragma GCC unroll 4
	for (size_t i = 0; i < count; i++)
		items[i] =
			(struct auxflow_heap_item){ base + heap[i] / FEW, queues[heap[i] & INDEX] };
	*shared = relay;
}

void pt_relay(struct auxflow_pt *pt, uint64_t time)
{
	const struct pipeline *pipeline = &pt->session->pipeline;
	struct batch *batch = pipeline->open;
	struct auxflow_heap *heap = &pt->heap;

	if (heap->count < 2 || batch->next_order >= pipeline->batch_steps ||
	    auxflow_grow(&batch->runs, &batch->run_capacity, batch->run_count + 1,
			 sizeof(*batch->runs)))
		return;

	struct relay relay = {
		.run = batch->runs + batch->run_count,
		.run_end = batch->runs + batch->run_capacity,
		.order = batch->next_order,
		.order_end = pipeline->batch_steps,
		.serial = batch->serial,
		.epoch = pt->epoch,
	};

	if (heap->count == 2)
		relay_few(&relay, heap->items, 2, time);
	else if (heap->count == 3)
		relay_few(&relay, heap->items, 3, time);
	else if (heap->count == 4)
		relay_few(&relay, heap->items, 4, time);
	else
		relay_many(&relay, heap, time);
	batch->run_count = (size_t)(relay.run - batch->runs);
	batch->next_order = relay.order;
}
