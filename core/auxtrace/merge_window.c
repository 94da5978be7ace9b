/*
 * Merges a window of time without playing its turns. Where each queue stands at the window's end
 * follows from its own marks. Only the heap's arrangement, which breaks ties, depends on history,
 * and a heap of a few queues soon forgets. So the last turns are played from every arrangement that
 * the heap could have had. If all end alike, that is the true end, and the thread that takes the
 * batch plays the whole window from its known start.
 */
#include "auxtrace/few_queues.h"
#include "util/search.h"

enum {
	LAST_TURNS = 48,
	FEWEST_TURNS = 4 * LAST_TURNS, /* that are worth a window */
};

/* The merge at the start of a turn, once that turn's queue has been popped. */
struct turn {
	uint64_t own, rest[FEW - 1];
	uint64_t heap[FEW]; /* before that, if any turn has been played */
	struct queue_reader readers[FEW];
};

struct window {
	struct deferred_runs runs;
	struct turn first;
	size_t count;
	uint64_t end; /* turns are played while two queues are before this time */
};

/* The marks that a queue has before its next note. */
struct plain_marks {
	const struct step_mark *first;
	size_t count;
};

INLINE struct auxflow_run *play(struct turn *turn, size_t count, uint64_t end,
				struct auxflow_run *run, uint32_t order, bool keeps_runs)
{
	uint64_t heap[FEW] = { 0 }, own = turn->own;
	uint64_t rest[FEW - 1] = { turn->rest[0], turn->rest[1], turn->rest[2] };

	for (; rest[0] / FEW < end; own = heap[0]) {
		struct queue_reader *reader = &turn->readers[own & INDEX];
		const struct step_mark *mark = first_mark_after(reader->mark, rest[0] / FEW);
		uint32_t steps = write_run(run, order, reader, mark);

		run += keeps_runs && steps;
		order += steps;
		push_few(heap, rest, count, mark->time * FEW + (own & INDEX));
		pop_few(rest, heap, count);
	}
	turn->own = own;
	memcpy(turn->rest, rest, sizeof(rest));
	memcpy(turn->heap, heap, sizeof(heap));
	return run;
}

static struct auxflow_run *list_runs(const struct deferred_runs *runs, struct auxflow_run *run)
{
	const struct window *window = (const struct window *)runs;
	struct turn turn = window->first;

	if (window->count == 2)
		return play(&turn, 2, window->end, run, runs->order, true);
	if (window->count == 3)
		return play(&turn, 3, window->end, run, runs->order, true);
	return play(&turn, FEW, window->end, run, runs->order, true);
}

static size_t count_before(struct plain_marks marks, uint64_t time)
{
	return COUNT_UP_TO(marks.first, marks.count, time, time - 1);
}

/* Only a chunk's marks stay as they are until the batch has been taken. */
static struct plain_marks plain_marks_of(const struct auxflow_auxtrace *aux,
					 const struct aux_queue *queue)
{
	if (!queue->chunk || !is_ready(queue, aux->epoch) ||
	    (!queue->origins[queue->side] && queue->emitted < queue->buffer->step_count))
		return (struct plain_marks){ queue->mark, 0 };
	return (struct plain_marks){ queue->mark,
				     step_buffer_plain_marks(queue->buffer, queue->mark) };
}

/* Ends the window before anything out of the ordinary, and about where the batch will be full. */
static void choose_end(struct window *window, const struct auxflow_heap *heap,
		       const struct plain_marks *marks, uint32_t room)
{
	uint64_t start = heap->items[0].key;
	double steps_per_tick = 0;

	for (size_t i = 0; i < window->count; i++)
		window->end =
			lesser(window->end, marks[i].count ? marks[i].first[marks[i].count - 1].time
							   : heap->items[i].key);
	for (size_t i = 0; i < window->count; i++) {
		if (heap->items[i].key >= window->end)
			continue;

		const struct step_mark *last = &marks[i].first[marks[i].count - 1];

		steps_per_tick += (last->step - window->first.readers[i].emitted) /
				  (double)(last->time - start);
	}
	if (window->end > start && steps_per_tick * (double)(window->end - start) > room)
		window->end = start + (uint64_t)(room / steps_per_tick) + 1;
}

/*
 * Returns a time some turns before the end, or 0 if the window has too few. No queue can have more
 * turns than all the others together.
 */
static uint64_t time_of_last_turns(const struct window *window, const struct plain_marks *marks,
				   size_t *before_end)
{
	size_t all = 0, most = 0;

	for (size_t i = 0; i < window->count; i++) {
		all += before_end[i] = count_before(marks[i], window->end);
		most = before_end[i] > before_end[most] ? i : most;
	}

	size_t turns = lesser(all, 2 * (all - before_end[most]));

	if (turns < FEWEST_TURNS)
		return 0;
	return marks[most].first[before_end[most] - 1 - before_end[most] * LAST_TURNS / turns].time;
}

/* Moves each queue that is before @time to its first mark from then on, and updates its key. */
static void move_to(uint64_t time, struct turn *turn, uint64_t *keys, size_t count,
		    const struct plain_marks *marks, const size_t *before_end)
{
	for (size_t i = 0; i < count; i++) {
		if (keys[i] / FEW >= time)
			continue;

		const struct step_mark *mark = marks[i].first + before_end[i];

		while (mark > marks[i].first && mark[-1].time >= time)
			mark--;
		turn->readers[i].mark = mark + 1;
		turn->readers[i].emitted = mark->step;
		keys[i] = mark->time * FEW + i;
	}
}

/* Reads @code as a digit for each place. Returns false unless that makes a heap. */
static bool arrange(struct turn *turn, const uint64_t *keys, size_t count, unsigned code)
{
	turn->own = keys[code & INDEX];
	for (size_t i = 0; i + 1 < count; i++) {
		code /= FEW;
		turn->rest[i] = keys[code & INDEX];
		if (turn->rest[i] / FEW < (i ? turn->rest[0] : turn->own) / FEW)
			return false;
	}
	return true;
}

/* All ways to put four queues in four places, which begin with all ways for fewer queues. */
static const uint8_t arrangements[] = { 0xe4, 0xe1, 0xd8, 0xd2, 0xc9, 0xc6, 0xb4, 0xb1,
					0x9c, 0x93, 0x8d, 0x87, 0x78, 0x72, 0x6c, 0x63,
					0x4e, 0x4b, 0x39, 0x36, 0x2d, 0x27, 0x1e, 0x1b };

static bool ends_alike(const struct turn *a, const struct turn *b)
{
	return a->own == b->own && !memcmp(a->rest, b->rest, sizeof(a->rest));
}

/* Plays the last turns from each arrangement of @keys, and says whether all end as @last does. */
static bool find_last_turn(const struct window *window, const uint64_t *keys, struct turn *last)
{
	const struct turn start = *last;
	size_t count = window->count, ways = count == 2 ? 2 : count == 3 ? 6 : 24;
	size_t active = 0, active_at_first = 0, played = 0;

	for (size_t i = 0; i < count; i++) {
		active += keys[i] / FEW < window->end;
		active_at_first +=
			(i ? window->first.rest[i - 1] : window->first.own) / FEW < window->end;
	}
	for (size_t i = 0; active > 1 && i < ways; i++) {
		struct turn turn = start;
		struct auxflow_run unused;

		/* Two queues that wait while two others take turns never change places. */
		if (!arrange(&turn, keys, count, arrangements[i]) ||
		    (active_at_first == 2 && turn.rest[1] != window->first.rest[1]))
			continue;
		play(&turn, count, window->end, &unused, 0, false);
		if (played++ && !ends_alike(&turn, last))
			return false;
		*last = turn;
	}
	return played;
}

static bool add_to_batch(struct batch *batch, const struct auxflow_heap *heap,
			 struct window *window, const struct turn *last)
{
	uint32_t steps = 0;

	for (size_t i = 0; i < window->count; i++)
		steps += last->readers[i].emitted - window->first.readers[i].emitted;
	if (batch->next_order + steps > batch->step_limit + batch->step_limit / 2)
		return false;
	for (size_t i = 0; steps && i < window->count; i++) {
		struct aux_queue *queue = heap->items[i].value;

		if (last->readers[i].emitted != queue->emitted &&
		    batch_hold_steps(batch, queue->origins[queue->side], &queue->buffer->hold))
			return false;
		/* Its marks are read again even if its turns have no steps. */
		if (batch_hold(batch, &queue->buffer->hold))
			return false;
	}
	window->runs.list = list_runs;
	return !steps || !batch_defer_runs(batch, &window->runs, sizeof(*window), steps);
}

static void update_heap(struct auxflow_heap *heap, const struct turn *last)
{
	struct aux_queue *queues[FEW];
	const uint64_t *keys = last->heap;

	for (size_t i = 0; i < heap->count; i++) {
		queues[i] = heap->items[i].value;
		update_queue(queues[i], &last->readers[i]);
	}
	for (size_t i = 0; i < heap->count; i++)
		heap->items[i] =
			(struct auxflow_heap_item){ keys[i] / FEW, queues[keys[i] & INDEX] };
}

bool aux_merge_window(struct auxflow_auxtrace *aux, uint64_t time)
{
	struct batch *batch = *aux->open_batch;
	struct auxflow_heap *heap = &aux->heap;
	struct window window = { .count = heap->count, .end = time };
	struct plain_marks marks[FEW];
	uint64_t keys[FEW] = { 0 };
	size_t before_end[FEW], mark_count = 0;

	for (size_t i = 0; i < window.count; i++) {
		const struct aux_queue *queue = heap->items[i].value;

		marks[i] = plain_marks_of(aux, queue);
		if (heap->items[i].key > LATEST ||
		    (marks[i].count && marks[i].first[marks[i].count - 1].time > LATEST))
			return false;
		mark_count += marks[i].count;
		keys[i] = heap->items[i].key * FEW + i;
		window.first.readers[i] =
			(struct queue_reader){ queue->mark, queue->buffer->steps,
					       queue->origins[queue->side], queue->emitted, 0 };
	}
	if (mark_count < FEWEST_TURNS)
		return false;
	window.first.own = keys[0];
	pop_few(window.first.rest, keys, window.count);
	choose_end(&window, heap, marks, batch->step_limit - batch->next_order);

	uint64_t late = window.first.rest[0] / FEW < window.end
				? time_of_last_turns(&window, marks, before_end)
				: 0;
	struct turn last = window.first;

	if (!late)
		return false;
	move_to(late, &last, keys, window.count, marks, before_end);
	if (!find_last_turn(&window, keys, &last) || !add_to_batch(batch, heap, &window, &last))
		return false;
	update_heap(heap, &last);
	return true;
}
