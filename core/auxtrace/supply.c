/*
 * Gives a queue its next steps. They come from a chunk that a worker decoded ahead, if that began
 * in the state that the queue has really reached, and otherwise they are decoded here and now.
 */
#include "auxtrace/queue.h"
#include "machine/machines.h"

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

static void run_release(struct job *job, unsigned worker)
{
	const struct release_job *own = (const struct release_job *)job;

	own->source->release(own->source, own->bytes, own->size);
}

static void release(struct auxflow_auxtrace *aux, const uint8_t *bytes, size_t size)
{
	struct release_job *job = &aux->release;

	pool_wait(aux->pool, &job->job);
	*job = (struct release_job){ { .run = run_release, .urgent = true },
				     auxflow_session_source(aux->session),
				     bytes,
				     size };
	if (aux->planner.enabled)
		pool_submit(aux->pool, &job->job);
	else
		run_release(&job->job, 0);
}

/* Lets go of the input behind the position. A chunk that still reads it only faults it in again. */
static void release_input(struct auxflow_auxtrace *aux, struct aux_queue *queue)
{
	struct auxflow_source *source = auxflow_session_source(aux->session);
	uint64_t offset = queue->state.position.offset;

	while (source->release && queue->released < offset) {
		const struct aux_segment *segment =
			&queue->stream.segments[queue->released_segments];
		bool passed = offset > segment->offset + segment->size;
		uint64_t end = passed ? segment->offset + segment->size : offset - 1;

		if (!passed && offset < queue->released + RELEASE_BYTES)
			return;
		release(aux, segment->bytes + (queue->released - segment->offset),
			end - queue->released);
		queue->released = end;
		queue->released_segments += passed;
	}
}

static void finish_chunk(struct aux_queue *queue)
{
	struct aux_position *position = &queue->state.position;

	aux_chunk_conclude(queue->chunk, &queue->state);
	aux_chunk_free(queue->chunk);
	queue->chunk = NULL;
	queue->guess.made = false;
	position->time = greater(position->time, queue->least_time);
}

/* Takes back all that the chunk decoded after the last state that the merge has passed. */
int aux_rewind(struct auxflow_auxtrace *aux, struct aux_queue *queue, struct auxflow_error *error)
{
	struct step_buffer *buffer = queue->buffer;
	size_t kept = (size_t)(queue->mark - buffer->marks);

	while (kept && buffer->marks[kept - 1].note != NO_NOTE &&
	       buffer->notes[buffer->marks[kept - 1].note].kinds & NOTE_GUESSES)
		kept--;
	session_stats(aux->session)->rewinds++;
	if (aux_chunk_cut(queue->chunk, buffer, kept, error))
		return -1;
	queue->mark = buffer->marks + kept;
	finish_chunk(queue);
	return 0;
}

/* Leaves the queue with an empty buffer that holds no memory worth speaking of. */
int aux_retire_buffer(struct auxflow_auxtrace *aux, struct aux_queue *queue,
		      struct auxflow_error *error)
{
	struct step_buffer *buffer = step_buffer_take(&aux->spares, aux->code, 0);

	if (!buffer || step_buffer_make_room(buffer) < 0) {
		auxflow_hold_put(buffer ? &buffer->hold : NULL);
		return auxflow_out_of_memory(error);
	}
	if (queue->chunk)
		finish_chunk(queue);
	aux_plan_abandon(aux, queue);
	step_buffer_terminate(buffer);
	change_buffer(queue, buffer);
	release_input(aux, queue);
	return 0;
}

static int renew_code(struct auxflow_auxtrace *aux)
{
	if (!code_cache_is_large(aux->code))
		return 0;

	struct code_cache *fresh = aux_create_code_cache(aux);

	if (!fresh)
		return -1;
	code_cache_put(aux->code);
	aux->code = fresh;
	return 0;
}

/* Turns are often short, so they share one buffer until it is full. Its steps may still be in use.
 */
static int prepare_own_buffer(struct auxflow_auxtrace *aux, struct aux_queue *queue)
{
	struct step_buffer *buffer = queue->buffer;

	if (buffer->is_own && buffer->step_count + FIRST_STEPS / 2 <= buffer->step_limit &&
	    buffer->code == aux->code) {
		buffer->mark_count = buffer->note_count = 0;
		return 0;
	}

	size_t limit = buffer->step_limit ? 4 * buffer->step_limit : FIRST_STEPS;

	/* All queues' buffers should leave most of the cache to blocks and text. */
	buffer = step_buffer_take(&aux->spares, aux->code,
				  lesser(limit, (*aux->open_batch)->step_limit / 2));
	if (!buffer)
		return -1;
	change_buffer(queue, buffer);
	buffer->is_own = true;
	return step_buffer_fix_size(buffer) ? 0 : -1;
}

/* The part of the stream that is due, where buffers come one by one. */
static struct aux_stream visible_stream(struct aux_queue *queue)
{
	struct aux_stream stream = queue->stream;

	while (queue->visible_segments < stream.count &&
	       stream.segments[queue->visible_segments].buffer < queue->visible_buffers)
		queue->visible_segments++;
	stream.count = queue->visible_segments;
	return stream;
}

static uint64_t time_limit_of(struct auxflow_auxtrace *aux, const struct aux_queue *queue)
{
	if (!aux->next_change || aux->time_limit == UINT64_MAX || queue->needs_first_time ||
	    machines_have_guests(aux->sideband.machines))
		return aux->time_limit;
	return next_change_of(aux->next_change, &queue->owner, aux->time_limit);
}

static int decode_in_turn(struct auxflow_auxtrace *aux, struct aux_queue *queue)
{
	const struct sync_switch *sync = &queue->sync;
	struct aux_stream stream = visible_stream(queue);

	if (prepare_own_buffer(aux, queue))
		return -1;

	struct aux_decoding decoding = {
		.config = &aux->config,
		.stream = &stream,
		.buffer = queue->buffer,
		.stop = aux_plan_next_join(queue),
		.mark_limit = SIZE_MAX,
		.time_limit = time_limit_of(aux, queue),
		.owner = &queue->owner,
		.errors = &queue->errors,
		.queue = queue->index,
		.first_step = queue->buffer->step_count,
		.needs_first_time = queue->needs_first_time,
		.unsure_of_switch =
			sync->synced && sync->state == SYNC_UNKNOWN && sync->next_tid == -1,
		.all_shown = queue->wants_all_shown,
	};
	uint64_t version = queue->side ? machines_version(aux->sideband.machines) : 0;
	int result = aux_decode(&decoding, &queue->state);

	/* A walk in a guest can set up its machine. */
	if (queue->side && version != machines_version(aux->sideband.machines))
		aux_drop_origins(queue);
	queue->wants_all_shown = decoding.wants_all_shown;
	queue->needs_first_time = decoding.needs_first_time;
	queue->least_time = 0;
	read_from_start(queue);
	return result;
}

int aux_supply_steps(struct auxflow_auxtrace *aux, struct aux_queue *queue,
		     struct auxflow_error *error)
{
	if (queue->chunk)
		finish_chunk(queue);
	release_input(aux, queue);
	if (renew_code(aux))
		return auxflow_out_of_memory(error);
	if (queue->wants_all_shown ? session_drain(aux->session, error)
				   : session_close_full_batch(aux->session, error))
		return -1;
	queue->chunk = aux_plan_take_chunk(aux, queue);
	aux_plan_ahead(aux, queue);
	if (queue->chunk) {
		change_buffer(queue, queue->chunk->buffer);
		queue->chunk->buffer = NULL;
		(*aux->open_batch)->held_marks += queue->buffer->mark_count;
		return 0;
	}
	return decode_in_turn(aux, queue) ? auxflow_out_of_memory(error) : 0;
}
