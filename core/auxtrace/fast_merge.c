/*
 * With CYC packets, CPUs take turns every few branches, and the merge is most of what cannot run in
 * parallel. This does the same as merge.c for turns in which nothing else happens.
 */
#include "auxtrace/few_queues.h"

/* Looking for a window pays only where so many marks have lately passed without a note. */
#define MANY_MARKS 64
#define WINDOW_TRIES 8

/* The open batch, as far as a turn changes it. It has room for a run of each step. */
struct open_runs {
	struct auxflow_run *run;
	uint32_t order, order_end;
	uint64_t serial, epoch;
};

INLINE struct queue_reader reader_of(const struct open_runs *runs, const struct aux_queue *queue)
{
	const struct auxflow_origin *origin = queue->origins[queue->side];
	bool is_held = origin && queue->origin_holds[queue->side]->last_batch == runs->serial &&
		       queue->buffer->hold.last_batch == runs->serial;

	return (struct queue_reader){ queue->mark, queue->buffer->steps, origin, queue->emitted,
				      is_held ? UINT32_MAX : 0 };
}

/* Ends the turn at @mark, or changes nothing and returns false. */
INLINE bool end_turn(struct open_runs *runs, struct queue_reader *reader,
		     const struct step_mark *mark)
{
	if (mark->step - reader->emitted > ((runs->order_end - runs->order) & reader->may_emit))
		return false;

	uint32_t count = write_run(runs->run, runs->order, reader, mark);

	runs->run += count != 0;
	runs->order += count;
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

		if (mark->time == MARK_SPECIAL || !is_ready(queue, runs->epoch) ||
		    !end_turn(runs, &reader, mark))
			return;
		update_queue(queue, &reader);
		cycle_heap(items, heap->count - 1, mark->time);
	}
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
		if (!is_ready(queues[i], runs.epoch))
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

static void play_turns(struct auxflow_auxtrace *aux, uint64_t time)
{
	struct batch *batch = *aux->open_batch;
	struct auxflow_heap *heap = &aux->heap;

	if (batch->next_order >= batch->step_limit ||
	    auxflow_grow(&batch->runs, &batch->run_capacity, batch->step_limit + 1,
			 sizeof(*batch->runs)))
		return;

	struct open_runs runs = {
		.run = batch->runs + batch->run_count,
		.order = batch->next_order,
		.order_end = batch->step_limit,
		.serial = batch->serial,
		.epoch = aux->epoch,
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

void aux_merge_fast(struct auxflow_auxtrace *aux, uint64_t time)
{
	const struct batch *batch = *aux->open_batch;
	const struct auxflow_heap *heap = &aux->heap;

	if (heap->count < 2 || batch->next_order >= batch->step_limit)
		return;
	if (heap->count <= FEW && aux->planner.enabled && aux->window_tries) {
		bool has_window = aux_merge_window(aux, time);

		aux->window_tries = has_window ? WINDOW_TRIES : aux->window_tries - 1;
		session_stats(aux->session)->windows += has_window;
	}

	const struct aux_queue *first = heap->items[0].value;
	const struct step_mark *mark = first->mark;

	play_turns(aux, time);
	if (first->mark - mark >= MANY_MARKS)
		aux->window_tries = WINDOW_TRIES;
}
