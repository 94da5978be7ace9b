/*
 * Puts the queues' steps into perf's order, which is not a sort. A queue's turn lasts until one of
 * its states is later than the next queue's, or reaches the next record. That state is shown at the
 * start of its next turn, by when the thread may have changed.
 */
#include "auxtrace/queue.h"
#include "machine/machines.h"
#include "util/search.h"

/* In ticks: some thousand branches, and less than a chunk. */
#define ROUGH_LEAD 16384
#define NEAR_MARKS 16

static enum aux_turn or_failed(int result)
{
	return result ? TURN_FAILED : TURN_GOES_ON;
}

static bool guess_holds(struct aux_queue *queue)
{
	enum code_error why;
	const struct auxflow_space *space =
		aux_owner_space(&queue->owner, queue->guess.domain, &why);

	return queue->guess.space == (space ? auxflow_space_id(space) : 0);
}

static bool same_owner(const struct aux_owner *a, const struct aux_owner *b)
{
	return a->task == b->task && a->pid == b->pid && a->tid == b->tid && a->cpu == b->cpu &&
	       a->guest_lacks_sideband == b->guest_lacks_sideband &&
	       !memcmp(&a->guest, &b->guest, sizeof(a->guest));
}

int aux_refresh_owner(struct auxflow_auxtrace *aux, struct aux_queue *queue,
		      struct auxflow_error *error)
{
	uint64_t version = machines_version(aux->sideband.machines);
	struct aux_owner before = queue->owner;

	queue->epoch = aux->epoch;
	aux_owner_refresh(&queue->owner);
	if (version != queue->machines_version || !same_owner(&before, &queue->owner)) {
		aux_drop_origins(queue);
		if (aux_check_next_site(aux, queue, error))
			return -1;
	}
	queue->machines_version = version;
	if (before.tid != queue->owner.tid && !queue->pending &&
	    queue->mark > queue->buffer->marks && queue->mark[-1].note == NO_NOTE &&
	    aux_emit_unseen_branch(aux, queue, error))
		return -1;
	return queue->guess.made && !guess_holds(queue) ? aux_rewind(aux, queue, error) : 0;
}

/* Overrides the time of the state that the merge has just passed, which has a note. */
int aux_set_time(struct auxflow_auxtrace *aux, struct aux_queue *queue, uint64_t time,
		 struct auxflow_error *error)
{
	if (queue->chunk && time < queue->buffer->notes[queue->mark[-1].note].time &&
	    aux_rewind(aux, queue, error))
		return -1;
	queue->time = time;
	queue->least_time = queue->chunk ? time : 0;
	if (!queue->chunk)
		queue->state.position.time = time;
	return 0;
}

static enum aux_turn show_pending(struct auxflow_auxtrace *aux, struct aux_queue *queue,
				  struct auxflow_error *error)
{
	const struct step_note *note = queue->pending;

	if (note->kinds & NOTE_PROGRESS && note->value > queue->counted) {
		aux->counting = queue;
		aux->resumes_turn = false;
		if (auxflow_advance(aux->session, note->value - queue->counted, error) ||
		    (aux->planner.quiet && !session_is_before_shard(aux->session) &&
		     aux_planner_end_quiet(aux, error)))
			return TURN_FAILED;
		queue->counted = note->value;
	}
	queue->pending = NULL;
	if (aux_emit_noted(aux, queue, note, error))
		return TURN_FAILED;
	return queue->sync.synced ? sync_switch_after_state(aux, queue, note, error) : TURN_GOES_ON;
}

static enum aux_turn check_guess(struct auxflow_auxtrace *aux, struct aux_queue *queue,
				 const struct step_note *note, struct auxflow_error *error)
{
	if (note->kinds & NOTE_SPACE)
		queue->guess = (struct space_guess){ note->value, note->domain, true };
	if (note->kinds & NOTE_SPACE ? !guess_holds(queue)
				     : !aux_missing_file_is_silent(&queue->errors, note->image))
		return or_failed(aux_rewind(aux, queue, error));
	if (note->kinds & NOTE_NO_FILE && aux_count_error(&queue->errors, note))
		return or_failed(auxflow_out_of_memory(error));
	queue->mark++;
	return TURN_GOES_ON;
}

/* Any error in the kernel may have hidden a switch, so that CPU then goes by its records alone. */
static enum aux_turn pass_error(struct auxflow_auxtrace *aux, struct aux_queue *queue,
				const struct step_note *note, struct auxflow_error *error)
{
	sync_switch_note_gap(&queue->sync);
	if (queue->sync.synced && note->value >= aux->config.kernel_start) {
		queue->sync.synced = false;
		if (sync_switch_now(aux, queue, error))
			return TURN_FAILED;
	}
	return or_failed(aux_emit_noted(aux, queue, note, error) ||
			 aux_emit_queue_error(aux, queue, note, error));
}

static int adjust_for_switches(struct auxflow_auxtrace *aux, struct aux_queue *queue,
			       const struct step_note *note, struct auxflow_error *error)
{
	struct sync_switch *sync = &queue->sync;

	if (note->kinds & NOTE_HIDDEN) {
		sync_switch_note_gap(sync);
		sync->state = note->kinds & NOTE_END ? SYNC_NOT_TRACING : SYNC_UNKNOWN;
		return note->kinds & NOTE_END ? 0 : sync_switch_now(aux, queue, error);
	}
	if (note->kinds & NOTE_SWITCH && sync->state == SYNC_UNKNOWN && sync->next_tid == -1)
		return aux_set_time(aux, queue, note->value, error);
	return 0;
}

static enum aux_turn pass_state(struct auxflow_auxtrace *aux, struct aux_queue *queue,
				const struct step_note *note, uint64_t limit,
				struct auxflow_error *error)
{
	if (aux_emit(aux, queue, queue->mark++->step, error))
		return TURN_FAILED;
	if (note->kinds & NOTE_SETS_TIME || note->time > queue->time) {
		queue->time = note->time;
		queue->least_time = 0;
	}
	if (note->kinds & NOTE_LEAVES_SPACE)
		queue->guess.made = false;
	if (note->kinds & NOTE_ERROR)
		return pass_error(aux, queue, note, error);
	if (queue->sync.synced && adjust_for_switches(aux, queue, note, error))
		return TURN_FAILED;
	if (note->kinds & NOTE_END)
		return aux_retire_buffer(aux, queue, error) ? TURN_FAILED : TURN_LEAVES;
	queue->pending = note;
	return queue->time >= limit ? TURN_YIELDS : show_pending(aux, queue, error);
}

static __attribute__((noinline)) enum aux_turn pass_special_mark(struct auxflow_auxtrace *aux,
								 struct aux_queue *queue,
								 uint64_t limit,
								 struct auxflow_error *error)
{
	if (queue->mark->note == NO_NOTE)
		return or_failed(aux_emit(aux, queue, queue->mark->step, error) ||
				 aux_supply_steps(aux, queue, error));

	const struct step_note *note = &queue->buffer->notes[queue->mark->note];

	return note->kinds & NOTE_GUESSES ? check_guess(aux, queue, note, error)
					  : pass_state(aux, queue, note, limit, error);
}

static __attribute__((noinline)) enum aux_turn
resume(struct auxflow_auxtrace *aux, struct aux_queue *queue, struct auxflow_error *error)
{
	if (queue->epoch != aux->epoch && aux_refresh_owner(aux, queue, error))
		return TURN_FAILED;
	return queue->pending ? show_pending(aux, queue, error) : TURN_GOES_ON;
}

/* A long turn is searched, since its marks are in the cache of the CPU that made them. */
static inline const struct step_mark *first_mark_from(const struct step_buffer *buffer,
						      const struct step_mark *mark, uint64_t time)
{
	for (size_t i = 0; i < NEAR_MARKS; i++, mark++)
		if (mark->time >= time)
			return mark;
	return mark + COUNT_UP_TO(mark, step_buffer_plain_marks(buffer, mark), time, time - 1);
}

static inline enum aux_turn take_turn(struct auxflow_auxtrace *aux, struct aux_queue *queue,
				      uint64_t limit, struct auxflow_error *error)
{
	enum aux_turn turn = TURN_GOES_ON;

	if (queue->epoch != aux->epoch || queue->pending)
		turn = resume(aux, queue, error);
	while (turn == TURN_GOES_ON) {
		const struct step_mark *mark = first_mark_from(queue->buffer, queue->mark, limit);

		if (mark->time != MARK_SPECIAL) {
			queue->mark = mark + 1;
			queue->time = mark->time;
			return aux_emit(aux, queue, mark->step, error) ? TURN_FAILED : TURN_YIELDS;
		}
		if (mark != queue->mark && mark[-1].time > queue->time)
			queue->time = mark[-1].time;
		queue->mark = mark;
		turn = pass_special_mark(aux, queue, limit, error);
	}
	return turn;
}

/*
 * How far a queue may run past the next. Long turns are far quicker to follow, and keep each thread
 * in order as long as only records move it, since no turn passes one of those.
 */
static uint64_t allowed_lead(const struct auxflow_auxtrace *aux)
{
	return aux->allows_rough_order && !aux->syncs_switches ? ROUGH_LEAD : 0;
}

int aux_merge_until(struct auxflow_auxtrace *aux, uint64_t time, struct auxflow_error *error)
{
	struct auxflow_heap *heap = &aux->heap;
	uint64_t lead = allowed_lead(aux);

	aux->time_limit = time;
	while (aux->resumes_turn || (heap->count && heap->items[0].key < time)) {
		if (!aux->config.is_reference && !lead && !aux->resumes_turn &&
		    !((struct aux_queue *)heap->items[0].value)->pending)
			aux_merge_fast(aux, time);

		struct aux_queue *queue =
			aux->resumes_turn ? aux->counting : auxflow_heap_pop(heap);
		uint64_t next = heap->count ? lesser(heap->items[0].key, time) : time;
		uint64_t limit = next + lesser(time - next, lead + 1);
		enum aux_turn turn = take_turn(aux, queue, limit, error);

		if (turn == TURN_FAILED)
			return -1;
		if (turn == TURN_LEAVES)
			queue->on_heap = false;
		else if (auxflow_heap_push(heap, queue->time, queue))
			return auxflow_out_of_memory(error);
	}
	return 0;
}

/* Without time, a queue has one turn for all its data. */
int aux_merge_whole(struct auxflow_auxtrace *aux, struct aux_queue *queue,
		    struct auxflow_error *error)
{
	aux->time_limit = UINT64_MAX;
	return take_turn(aux, queue, UINT64_MAX, error) == TURN_FAILED ? -1 : 0;
}

/* A queue joins the heap at its first state with a time. */
int aux_merge_join(struct auxflow_auxtrace *aux, struct aux_queue *queue,
		   struct auxflow_error *error)
{
	enum aux_turn turn = TURN_GOES_ON;

	queue->needs_first_time = true;
	while (turn == TURN_GOES_ON)
		turn = pass_special_mark(aux, queue, 0, error);
	if (turn != TURN_YIELDS)
		return turn == TURN_FAILED ? -1 : 0;
	queue->on_heap = true;
	return auxflow_heap_push(&aux->heap, queue->time, queue) ? auxflow_out_of_memory(error) : 0;
}
