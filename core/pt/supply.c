/*
 * Gives a queue its next tape: a piece that a worker decoded ahead, if it began in the state that
 * the queue has really reached, and otherwise one decoded here and now.
 */
#include "pt/queue.h"

enum {
	FIRST_STEPS = 256,
	RELEASE_BYTES = 256 << 10
};

static void read_from_start(struct pt_queue *queue)
{
	queue->mark = queue->tape->marks;
	queue->guess.made = false;
}

static void change_tape(struct pt_queue *queue, struct pt_tape *tape)
{
	if (queue->tape)
		auxflow_hold_put(&queue->tape->hold);
	queue->tape = tape;
	queue->emitted = 0;
	read_from_start(queue);
}

/* Lets go of the input behind the cursor. A piece that still reads it only faults it in again. */
static void release_input(struct auxflow_pt *pt, struct pt_queue *queue)
{
	struct auxflow_source *source = pt->session->source;
	uint64_t offset = pt_offset(&queue->state.v.cursor, &queue->stream);

	while (queue->released_segments < queue->state.v.cursor.loaded) {
		const struct pt_segment *segment =
			&queue->stream.segments[queue->released_segments];
		bool passed = queue->released_segments + 1 < queue->state.v.cursor.loaded;
		uint64_t end = passed ? segment->offset + segment->size : offset - 1;

		if (!passed && offset < queue->released + RELEASE_BYTES)
			return;
		source->release(source, segment->bytes + (queue->released - segment->offset),
				end - queue->released);
		queue->released = end;
		queue->released_segments += passed;
	}
}

static void finish_piece(struct auxflow_pt *pt, struct pt_queue *queue)
{
	struct pt_times *times = &queue->state.v.times;

	pt_piece_conclude(queue->piece, &queue->state, &pt->config);
	pt_piece_free(queue->piece);
	queue->piece = NULL;
	queue->guess.made = false;
	times->queue = queue->floor > times->queue ? queue->floor : times->queue;
}

/* Takes back all that the piece decoded after the last state that the merge has passed. */
int pt_rewind(struct auxflow_pt *pt, struct pt_queue *queue, struct auxflow_error *error)
{
	struct pt_tape *tape = queue->tape;
	size_t kept = (size_t)(queue->mark - tape->marks);

	while (kept && tape->marks[kept - 1].note != PT_NO_NOTE &&
	       tape->notes[tape->marks[kept - 1].note].kinds & PT_NOTE_GUESSES)
		kept--;
	pt->session->rewinds++;
	if (pt_piece_cut(pt, queue->piece, tape, kept, error))
		return -1;
	queue->mark = tape->marks + kept;
	finish_piece(pt, queue);
	return 0;
}

/* Leaves the queue with an empty tape that holds no memory worth speaking of. */
int pt_retire_tape(struct auxflow_pt *pt, struct pt_queue *queue, struct auxflow_error *error)
{
	struct pt_tape *tape = pt_tape_take(&pt->shelf, pt->edges, 0);

	if (!tape || pt_tape_make_room(tape) < 0) {
		auxflow_hold_put(tape ? &tape->hold : NULL);
		return auxflow_out_of_memory(error);
	}
	if (queue->piece)
		finish_piece(pt, queue);
	pt_plan_abandon(pt, queue);
	pt_tape_seal(tape);
	change_tape(queue, tape);
	release_input(pt, queue);
	return 0;
}

static int renew_edges(struct auxflow_pt *pt)
{
	if (!edge_pool_is_large(pt->edges))
		return 0;

	struct edge_pool *fresh = edge_pool_create(&pt->session->next_edge_id);

	if (!fresh)
		return -1;
	edge_pool_put(pt->edges);
	pt->edges = fresh;
	return 0;
}

/* Turns are often short, so they share one tape until it is full. Its steps may still be in use. */
static int prepare_own_tape(struct auxflow_pt *pt, struct pt_queue *queue)
{
	struct pt_tape *tape = queue->tape;

	if (tape->is_own && tape->step_count + FIRST_STEPS / 2 <= tape->step_limit &&
	    tape->edges == pt->edges) {
		tape->mark_count = tape->note_count = 0;
		return 0;
	}

	size_t limit = tape->step_limit ? 4 * tape->step_limit : FIRST_STEPS;

	/* All queues' tapes should leave most of the cache to blocks and text. */
	tape = pt_tape_take(&pt->shelf, pt->edges,
			    lesser(limit, pt->session->pipeline.batch_steps / 2));
	if (!tape)
		return -1;
	change_tape(queue, tape);
	tape->is_own = true;
	return pt_tape_fix_size(tape) ? 0 : -1;
}

static int decode_in_turn(struct auxflow_pt *pt, struct pt_queue *queue)
{
	struct pt_stream stream = queue->stream;

	if (prepare_own_tape(pt, queue))
		return -1;
	if (pt->config.settings.aux_samples && pt->config.settings.trace.timeless) {
		stream.count = queue->state.v.cursor.loaded;
		while (stream.count < queue->stream.count &&
		       stream.segments[stream.count].buffer < queue->visible_buffers)
			stream.count++;
	}
	if (pt->log)
		pt_log_turn(pt->log, queue->index, queue->owner.cpu, queue->owner.pid,
			    queue->owner.tid);

	struct pt_decoder decoder = {
		.state = &queue->state,
		.config = &pt->config,
		.stream = &stream,
		.tape = queue->tape,
		.cache = pt->caches,
		.log = pt->log,
		.seam = pt_plan_next_seam(queue),
		.mark_limit = SIZE_MAX,
		.horizon = pt->horizon,
		.owner = &queue->owner,
		.unsure_of_switch = queue->switching.synced &&
				    queue->switching.state == PT_UNSURE &&
				    queue->switching.next_tid == -1,
		.first_step = queue->tape->step_count,
		.all_shown = queue->wants_all_shown,
	};
	uint64_t version = queue->side ? auxflow_machines_version(pt->world.machines) : 0;
	enum pt_stop stop = pt_decode(&decoder);

	/* A walk in a guest can set up its machine. */
	if (queue->side && version != auxflow_machines_version(pt->world.machines))
		pt_drop_origins(queue);
	queue->wants_all_shown = decoder.wants_all_shown;
	queue->floor = 0;
	read_from_start(queue);
	return stop == PT_STOP_FAILED ? -1 : 0;
}

int pt_supply_tape(struct auxflow_pt *pt, struct pt_queue *queue, struct auxflow_error *error)
{
	if (queue->piece)
		finish_piece(pt, queue);
	release_input(pt, queue);
	if (renew_edges(pt))
		return auxflow_out_of_memory(error);
	if (queue->wants_all_shown ? pipeline_drain(pt->session, error)
				   : session_close_full_batch(pt->session, error))
		return -1;
	queue->piece = pt_plan_take_piece(pt, queue);
	pt_plan_ahead(pt, queue);
	if (queue->piece) {
		change_tape(queue, queue->piece->tape);
		queue->piece->tape = NULL;
		return 0;
	}
	return decode_in_turn(pt, queue) ? auxflow_out_of_memory(error) : 0;
}
