/*
 * Gives a queue its next tape: a piece that a worker decoded ahead, if it began in the state that
 * the queue has really reached, and otherwise one decoded here and now.
 */
#include "auxtrace/queue.h"

enum {
	FIRST_STEPS = 256,
	RELEASE_BYTES = 256 << 10
};

static void read_from_start(struct aux_queue *queue)
{
	queue->mark = queue->buffer->marks;
	queue->guess.made = false;
}

static void change_buffer(struct aux_queue *queue, struct step_buffer *buffer)
{
	if (queue->buffer)
		auxflow_hold_put(&queue->buffer->hold);
	queue->buffer = buffer;
	queue->emitted = 0;
	read_from_start(queue);
}

/* Lets go of the input behind the cursor. A piece that still reads it only faults it in again. */
static void release_input(struct auxflow_pt *pt, struct aux_queue *queue)
{
	struct auxflow_source *source = pt->session->source;
	uint64_t offset = pt_offset(&queue->state.v.cursor, &queue->stream);

	while (queue->released_segments < queue->state.v.cursor.loaded) {
		const struct aux_segment *segment =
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

static void finish_chunk(struct auxflow_pt *pt, struct aux_queue *queue)
{
	struct pt_times *times = &queue->state.v.times;

	pt_piece_conclude(queue->chunk, &queue->state, &pt->config);
	aux_chunk_free(queue->chunk);
	queue->chunk = NULL;
	queue->guess.made = false;
	times->queue = queue->least_time > times->queue ? queue->least_time : times->queue;
}

/* Takes back all that the piece decoded after the last state that the merge has passed. */
int aux_rewind(struct auxflow_pt *pt, struct aux_queue *queue, struct auxflow_error *error)
{
	struct step_buffer *buffer = queue->buffer;
	size_t kept = (size_t)(queue->mark - buffer->marks);

	while (kept && buffer->marks[kept - 1].note != NO_NOTE &&
	       buffer->notes[buffer->marks[kept - 1].note].kinds & NOTE_GUESSES)
		kept--;
	pt->session->rewinds++;
	if (pt_piece_cut(pt, queue->chunk, buffer, kept, error))
		return -1;
	queue->mark = buffer->marks + kept;
	finish_chunk(pt, queue);
	return 0;
}

/* Leaves the queue with an empty tape that holds no memory worth speaking of. */
int aux_retire_buffer(struct auxflow_pt *pt, struct aux_queue *queue, struct auxflow_error *error)
{
	struct step_buffer *buffer = step_buffer_take(&pt->spares, pt->edges, 0);

	if (!buffer || step_buffer_make_room(buffer) < 0) {
		auxflow_hold_put(buffer ? &buffer->hold : NULL);
		return auxflow_out_of_memory(error);
	}
	if (queue->chunk)
		finish_chunk(pt, queue);
	aux_plan_abandon(pt, queue);
	step_buffer_terminate(buffer);
	change_buffer(queue, buffer);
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
static int prepare_own_buffer(struct auxflow_pt *pt, struct aux_queue *queue)
{
	struct step_buffer *buffer = queue->buffer;

	if (buffer->is_own && buffer->step_count + FIRST_STEPS / 2 <= buffer->step_limit &&
	    buffer->edges == pt->edges) {
		buffer->mark_count = buffer->note_count = 0;
		return 0;
	}

	size_t limit = buffer->step_limit ? 4 * buffer->step_limit : FIRST_STEPS;

	/* All queues' tapes should leave most of the cache to blocks and text. */
	buffer = step_buffer_take(&pt->spares, pt->edges,
				  lesser(limit, pt->session->pipeline.batch_steps / 2));
	if (!buffer)
		return -1;
	change_buffer(queue, buffer);
	buffer->is_own = true;
	return step_buffer_fix_size(buffer) ? 0 : -1;
}

static int decode_in_turn(struct auxflow_pt *pt, struct aux_queue *queue)
{
	struct aux_stream stream = queue->stream;

	if (prepare_own_buffer(pt, queue))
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
		.buffer = queue->buffer,
		.cache = pt->caches,
		.log = pt->log,
		.seam = aux_plan_next_join(queue),
		.mark_limit = SIZE_MAX,
		.time_limit = pt->time_limit,
		.owner = &queue->owner,
		.unsure_of_switch = queue->sync.synced && queue->sync.state == SYNC_UNKNOWN &&
				    queue->sync.next_tid == -1,
		.first_step = queue->buffer->step_count,
		.all_shown = queue->wants_all_shown,
	};
	uint64_t version = queue->side ? auxflow_machines_version(pt->sideband.machines) : 0;
	enum pt_stop stop = pt_decode(&decoder);

	/* A walk in a guest can set up its machine. */
	if (queue->side && version != auxflow_machines_version(pt->sideband.machines))
		aux_drop_origins(queue);
	queue->wants_all_shown = decoder.wants_all_shown;
	queue->least_time = 0;
	read_from_start(queue);
	return stop == PT_STOP_FAILED ? -1 : 0;
}

int aux_supply_steps(struct auxflow_pt *pt, struct aux_queue *queue, struct auxflow_error *error)
{
	if (queue->chunk)
		finish_chunk(pt, queue);
	release_input(pt, queue);
	if (renew_edges(pt))
		return auxflow_out_of_memory(error);
	if (queue->wants_all_shown ? pipeline_drain(pt->session, error)
				   : session_close_full_batch(pt->session, error))
		return -1;
	queue->chunk = aux_plan_take_chunk(pt, queue);
	aux_plan_ahead(pt, queue);
	if (queue->chunk) {
		change_buffer(queue, queue->chunk->buffer);
		queue->chunk->buffer = NULL;
		return 0;
	}
	return decode_in_turn(pt, queue) ? auxflow_out_of_memory(error) : 0;
}
