/*
 * Puts the queues' tapes into perf's order, which is not a sort. A queue's turn lasts until one of
 * its states is later than the next queue's, or reaches the next record. That state is shown at the
 * start of its next turn, by when the thread may have changed.
 */
#include "pt/losses.h"
#include "pt/queue.h"

/* In ticks: some thousand branches, and less than a piece. */
#define ROUGH_LEAD 16384

static enum pt_turn or_failed(int result)
{
	return result ? PT_TURN_FAILED : PT_TURN_GOES_ON;
}

static bool guess_holds(struct pt_queue *queue)
{
	enum pt_code_trouble trouble;
	const struct auxflow_space *space =
		pt_owner_space(&queue->owner, queue->guess.domain, &trouble);

	return queue->guess.space == (space ? auxflow_space_id(space) : 0);
}

static bool same_owner(const struct pt_owner *a, const struct pt_owner *b)
{
	return a->task == b->task && a->pid == b->pid && a->tid == b->tid && a->cpu == b->cpu &&
	       a->guest_is_bare == b->guest_is_bare &&
	       !memcmp(&a->guest, &b->guest, sizeof(a->guest));
}

int pt_refresh_owner(struct auxflow_pt *pt, struct pt_queue *queue, struct auxflow_error *error)
{
	uint64_t version = auxflow_machines_version(pt->world.machines);
	struct pt_owner before = queue->owner;

	queue->epoch = pt->epoch;
	pt_owner_refresh(&queue->owner);
	if (version != queue->machines_version || !same_owner(&before, &queue->owner))
		pt_drop_origins(queue);
	queue->machines_version = version;
	if (before.tid != queue->owner.tid && !queue->held && queue->mark > queue->tape->marks &&
	    queue->mark[-1].note == PT_NO_NOTE && pt_emit_unseen_branch(pt, queue, error))
		return -1;
	return queue->guess.made && !guess_holds(queue) ? pt_rewind(pt, queue, error) : 0;
}

/* Overrides the time of the state that the merge has just passed, which has a note. */
int pt_set_time(struct auxflow_pt *pt, struct pt_queue *queue, uint64_t time,
		struct auxflow_error *error)
{
	if (queue->piece && time < queue->tape->notes[queue->mark[-1].note].time &&
	    pt_rewind(pt, queue, error))
		return -1;
	queue->time = time;
	queue->floor = queue->piece ? time : 0;
	if (!queue->piece)
		queue->state.v.times.queue = time;
	return 0;
}

static enum pt_turn show_held(struct auxflow_pt *pt, struct pt_queue *queue,
			      struct auxflow_error *error)
{
	const struct pt_note *note = queue->held;
	uint64_t counted = queue->counted;

	queue->held = NULL;
	if (note->kinds & PT_NOTE_PSB && note->value > counted) {
		queue->counted = note->value;
		if (auxflow_advance(pt->session, note->value - counted, error) ||
		    (pt->planner.quiet && !pt->session->progress.muted &&
		     pt_planner_end_quiet(pt, error)))
			return PT_TURN_FAILED;
	}
	if (pt_emit_noted(pt, queue, note, error))
		return PT_TURN_FAILED;
	return queue->switching.synced ? pt_switches_after_state(pt, queue, note, error)
				       : PT_TURN_GOES_ON;
}

static enum pt_turn check_guess(struct auxflow_pt *pt, struct pt_queue *queue,
				const struct pt_note *note, struct auxflow_error *error)
{
	if (note->kinds & PT_NOTE_SPACE)
		queue->guess = (struct pt_guess){ note->value, note->domain, true };
	if (note->kinds & PT_NOTE_SPACE ? !guess_holds(queue)
					: !pt_missing_is_silent(&pt->missing, note->image))
		return or_failed(pt_rewind(pt, queue, error));
	if (note->kinds & PT_NOTE_NO_FILE && pt_count_loss(&queue->owner, note))
		return or_failed(auxflow_out_of_memory(error));
	queue->mark++;
	return PT_TURN_GOES_ON;
}

/* Any error in the kernel may have hidden a switch, so that CPU then goes by its records alone. */
static enum pt_turn pass_error(struct auxflow_pt *pt, struct pt_queue *queue,
			       const struct pt_note *note, struct auxflow_error *error)
{
	pt_switches_note_gap(&queue->switching);
	if (queue->switching.synced && note->value >= pt->config.kernel_start) {
		queue->switching.synced = false;
		if (pt_switch_now(pt, queue, error))
			return PT_TURN_FAILED;
	}
	return or_failed(pt_emit_noted(pt, queue, note, error) ||
			 pt_emit_queue_error(pt, queue, note, error));
}

static int adjust_for_switches(struct auxflow_pt *pt, struct pt_queue *queue,
			       const struct pt_note *note, struct auxflow_error *error)
{
	struct pt_switching *switching = &queue->switching;

	if (note->kinds & PT_NOTE_HIDDEN) {
		pt_switches_note_gap(switching);
		switching->state = note->kinds & PT_NOTE_END ? PT_UNTRACED : PT_UNSURE;
		return note->kinds & PT_NOTE_END ? 0 : pt_switch_now(pt, queue, error);
	}
	if (note->kinds & PT_NOTE_SWITCH && switching->state == PT_UNSURE &&
	    switching->next_tid == -1)
		return pt_set_time(pt, queue, note->value, error);
	return 0;
}

static enum pt_turn pass_state(struct auxflow_pt *pt, struct pt_queue *queue,
			       const struct pt_note *note, uint64_t limit,
			       struct auxflow_error *error)
{
	if (pt_emit(pt, queue, queue->mark++->step, error))
		return PT_TURN_FAILED;
	if (note->kinds & PT_NOTE_SETS_TIME || note->time > queue->time) {
		queue->time = note->time;
		queue->floor = 0;
	}
	if (note->kinds & PT_NOTE_LEAVES_SPACE)
		queue->guess.made = false;
	if (note->kinds & PT_NOTE_ERROR)
		return pass_error(pt, queue, note, error);
	if (queue->switching.synced && adjust_for_switches(pt, queue, note, error))
		return PT_TURN_FAILED;
	if (note->kinds & PT_NOTE_END)
		return pt_retire_tape(pt, queue, error) ? PT_TURN_FAILED : PT_TURN_LEAVES;
	queue->held = note;
	return queue->time >= limit ? PT_TURN_YIELDS : show_held(pt, queue, error);
}

static __attribute__((noinline)) enum pt_turn look_closer(struct auxflow_pt *pt,
							  struct pt_queue *queue, uint64_t limit,
							  struct auxflow_error *error)
{
	if (queue->mark->note == PT_NO_NOTE)
		return or_failed(pt_emit(pt, queue, queue->mark->step, error) ||
				 pt_supply_tape(pt, queue, error));

	const struct pt_note *note = &queue->tape->notes[queue->mark->note];

	return note->kinds & PT_NOTE_GUESSES ? check_guess(pt, queue, note, error)
					     : pass_state(pt, queue, note, limit, error);
}

static __attribute__((noinline)) enum pt_turn resume(struct auxflow_pt *pt, struct pt_queue *queue,
						     struct auxflow_error *error)
{
	if (queue->epoch != pt->epoch && pt_refresh_owner(pt, queue, error))
		return PT_TURN_FAILED;
	return queue->held ? show_held(pt, queue, error) : PT_TURN_GOES_ON;
}

static inline enum pt_turn take_turn(struct auxflow_pt *pt, struct pt_queue *queue, uint64_t limit,
				     struct auxflow_error *error)
{
	enum pt_turn turn = PT_TURN_GOES_ON;

	if (queue->epoch != pt->epoch || queue->held)
		turn = resume(pt, queue, error);
	while (turn == PT_TURN_GOES_ON) {
		const struct pt_mark *mark = queue->mark;

		while (mark->time < limit)
			mark++;
		if (mark->time != PT_LOOK_CLOSER) {
			queue->mark = mark + 1;
			queue->time = mark->time;
			return pt_emit(pt, queue, mark->step, error) ? PT_TURN_FAILED
								     : PT_TURN_YIELDS;
		}
		if (mark != queue->mark && mark[-1].time > queue->time)
			queue->time = mark[-1].time;
		queue->mark = mark;
		turn = look_closer(pt, queue, limit, error);
	}
	return turn;
}

/*
 * How far a queue may run past the next. Long turns are far quicker to follow, and keep each thread
 * in order as long as only records move it, since no turn passes one of those.
 */
static uint64_t allowed_lead(const struct auxflow_pt *pt)
{
	return pt->session->rough_order && !pt->syncs_switches ? ROUGH_LEAD : 0;
}

int pt_merge_until(struct auxflow_pt *pt, uint64_t time, struct auxflow_error *error)
{
	struct auxflow_heap *heap = &pt->heap;
	uint64_t lead = allowed_lead(pt);

	pt->horizon = time;
	while (heap->count && heap->items[0].key < time) {
		if (!pt->config.plain && !lead && !((struct pt_queue *)heap->items[0].value)->held)
			pt_relay(pt, time);

		struct pt_queue *queue = auxflow_heap_pop(heap);
		uint64_t next = heap->count ? lesser(heap->items[0].key, time) : time;
		uint64_t limit = next + lesser(time - next, lead + 1);
		enum pt_turn turn = take_turn(pt, queue, limit, error);

		if (turn == PT_TURN_FAILED)
			return -1;
		if (turn == PT_TURN_LEAVES)
			queue->on_heap = false;
		else if (auxflow_heap_push(heap, queue->time, queue))
			return auxflow_out_of_memory(error);
	}
	return 0;
}

/* Without time, a queue has one turn for all its data. */
int pt_merge_whole(struct auxflow_pt *pt, struct pt_queue *queue, struct auxflow_error *error)
{
	pt->horizon = UINT64_MAX;
	return take_turn(pt, queue, UINT64_MAX, error) == PT_TURN_FAILED ? -1 : 0;
}

/* A queue joins the heap at its first state with a time. Errors before that are not shown. */
int pt_merge_join(struct auxflow_pt *pt, struct pt_queue *queue, struct auxflow_error *error)
{
	enum pt_turn turn = PT_TURN_GOES_ON;

	queue->state.v.told.priming = true;
	queue->state.v.told.sought = false;
	while (turn == PT_TURN_GOES_ON)
		turn = look_closer(pt, queue, 0, error);
	if (turn != PT_TURN_YIELDS)
		return turn == PT_TURN_FAILED ? -1 : 0;
	queue->on_heap = true;
	return auxflow_heap_push(&pt->heap, queue->time, queue) ? auxflow_out_of_memory(error) : 0;
}
