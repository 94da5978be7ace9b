#include "auxtrace/decode/chunk.h"

#include <stdlib.h>

bool aux_state_init(struct aux_state *state, const struct aux_config *config)
{
	/* With no time that could pass this one, a timeless queue makes no marks for time. */
	*state = (struct aux_state){
		.position.time = config->trace.timeless ? MARK_SPECIAL - 1 : 0,
		.own = calloc(1, config->decoder.state_size + 1),
	};
	return state->own;
}

void aux_state_free(struct aux_state *state, const struct aux_config *config)
{
	if (state->own && config->decoder.state_ops)
		config->decoder.state_ops->free(state->own);
	free(state->own);
	state->own = NULL;
}

static bool copy_state(struct aux_state *copy, const struct aux_state *state,
		       const struct aux_config *config)
{
	const struct auxflow_aux_decoder *decoder = &config->decoder;

	aux_state_free(copy, config);
	if (!aux_state_init(copy, config))
		return false;
	copy->position = state->position;
	if (decoder->state_ops)
		return decoder->state_ops->copy(copy->own, state->own);
	memcpy(copy->own, state->own, decoder->state_size);
	return true;
}

static struct aux_decoding warm_up_of(const struct aux_chunk *chunk, struct step_buffer *buffer,
				      unsigned worker)
{
	step_buffer_clear(buffer);
	return (struct aux_decoding){
		.shown.worker = worker,
		.config = chunk->config,
		.stream = chunk->stream,
		.buffer = buffer,
		.stop = chunk->sync.join,
		.mark_limit = SIZE_MAX,
		.time_limit = chunk->prediction_count > 1 ? chunk->predictions[1].time : UINT64_MAX,
		.quiet = true,
		.prediction = chunk->predictions,
		.predictions_end = chunk->predictions + chunk->prediction_count,
		.is_warm_up = true,
	};
}

/* Leaves the state in @at_end, and @decoding ready to go on from there. */
static bool warm_up(struct aux_chunk *chunk, struct aux_decoding *decoding)
{
	if (!copy_state(&chunk->at_end, &chunk->first, chunk->config) ||
	    aux_decode(decoding, &chunk->at_end) ||
	    !aux_has_reached(&chunk->at_end.position, chunk->sync.join))
		return false;
	step_buffer_clear(decoding->buffer);
	decoding->stop = chunk->end;
	decoding->has_space = decoding->is_warm_up = false;
	return true;
}

static bool decode_chunk(struct aux_chunk *chunk, struct step_buffer *buffer, unsigned worker)
{
	struct aux_decoding decoding = warm_up_of(chunk, buffer, worker);

	if (!warm_up(chunk, &decoding) ||
	    !copy_state(&chunk->at_join, &chunk->at_end, chunk->config))
		return false;
	decoding.mark_limit = chunk->mark_limit;
	decoding.quiet = chunk->quiet;
	return !aux_decode(&decoding, &chunk->at_end);
}

/* The warm-up is counted too, so that it can end on the carry. Returns false if paused. */
static bool count_first(struct aux_chunk *chunk, unsigned worker)
{
	struct aux_decoding decoding = warm_up_of(chunk, chunk->buffer, worker);

	decoding.only_counts = true;

	bool is_warm = warm_up(chunk, &decoding);

	chunk->warm_up_count = chunk->at_end.position.carry;
	if (aux_chunk_awaits_carry(chunk))
		return false;
	if (aux_chunk_knows_carry(chunk))
		return true;
	if (is_warm)
		aux_decode(&decoding, &chunk->at_end);
	return aux_chunk_pass_carry(chunk, chunk->warm_up_count, true);
}

/* Returns false if paused, or if the guess has not mattered. */
static bool guess_first(struct aux_chunk *chunk, unsigned worker)
{
	chunk->usable = decode_chunk(chunk, chunk->buffer, worker);

	bool has_mattered = chunk->usable && chunk->at_end.position.has_used_carry;

	return aux_chunk_pass_carry(chunk, chunk->first.position.carry, has_mattered) &&
	       has_mattered;
}

/* Returns false if the job has no more to do for now. */
static bool seek_carry(struct aux_chunk *chunk, unsigned worker)
{
	if (chunk->config->carry == CARRY_COUNTED)
		return count_first(chunk, worker);
	return aux_chunk_knows_carry(chunk) || guess_first(chunk, worker);
}

/* A carry that is wrong only wastes chunks. */
static void run_with_carry(struct aux_chunk *chunk, unsigned worker)
{
	bool is_resumed = chunk->has_run;

	chunk->has_run = true;
	if (!is_resumed && !seek_carry(chunk, worker))
		return;
	if (chunk->usable && chunk->first.position.carry == chunk->carry.start)
		return;
	chunk->first.position.carry = chunk->carry.start - chunk->warm_up_count;
	chunk->usable = decode_chunk(chunk, chunk->buffer, worker);
	aux_chunk_pass_carry(chunk, chunk->carry.start, false);
}

static void run_chunk(struct job *job, unsigned worker)
{
	struct aux_chunk *chunk = (struct aux_chunk *)job;

	if (!chunk->has_run && chunk->end.offset != NO_JOIN_POINT.offset)
		aux_stream_touch(chunk->stream, chunk->sync.start.offset + chunk->lead,
				 chunk->end.offset + chunk->lead);
	if (chunk->carry.chain)
		run_with_carry(chunk, worker);
	else
		chunk->usable = decode_chunk(chunk, chunk->buffer, worker);
}

/* The trace_nr at @offset, which lies ahead of @position. */
static uint64_t trace_nr_at(const struct aux_stream *stream, const struct aux_position *position,
			    uint64_t offset)
{
	const struct aux_segment *segment =
		stream->segments + aux_stream_segment_at(stream, offset);

	while (!segment->trace_nr && segment->offset > position->offset)
		segment--;
	return segment->trace_nr && segment->offset >= position->offset ? segment->trace_nr
									: position->trace_nr;
}

struct aux_chunk *aux_chunk_create(const struct aux_config *config, const struct aux_stream *stream,
				   const struct aux_state *queue_state,
				   const struct auxflow_sync_point *sync)
{
	struct aux_chunk *chunk = malloc(sizeof(*chunk));

	if (!chunk)
		return NULL;
	*chunk = (struct aux_chunk){ .job.run = run_chunk,
				     .config = config,
				     .stream = stream,
				     .sync = *sync,
				     .mark_limit = SIZE_MAX };
	if (!aux_state_init(&chunk->first, config)) {
		aux_chunk_free(chunk);
		return NULL;
	}
	chunk->first.position.offset = sync->start.offset;
	chunk->first.position.carry = queue_state->position.carry;
	chunk->first.position.trace_nr =
		trace_nr_at(stream, &queue_state->position, sync->start.offset);
	if (config->decoder.state_ops)
		config->decoder.state_ops->guess(chunk->first.own, queue_state->own);
	return chunk;
}

void aux_chunk_free(struct aux_chunk *chunk)
{
	if (!chunk)
		return;
	if (chunk->buffer)
		auxflow_hold_put(&chunk->buffer->hold);
	aux_state_free(&chunk->first, chunk->config);
	aux_state_free(&chunk->at_join, chunk->config);
	aux_state_free(&chunk->at_end, chunk->config);
	free(chunk->predictions);
	free(chunk);
}

static bool same_position(const struct aux_position *a, const struct aux_position *b)
{
	return a->offset == b->offset && a->time == b->time && a->trace_nr == b->trace_nr &&
	       a->needs_note == b->needs_note && a->is_tracing == b->is_tracing;
}

bool aux_chunk_join(struct aux_chunk *chunk, struct aux_state *state)
{
	const struct auxflow_aux_decoder *decoder = &chunk->config->decoder;

	if (!chunk->usable || !same_position(&state->position, &chunk->at_join.position))
		return false;
	chunk->step_count = chunk->buffer->step_count;
	if (!decoder->state_ops)
		return !memcmp(state->own, chunk->at_join.own, decoder->state_size);
	return decoder->state_ops->join(decoder->self, state->own, chunk->at_join.own,
					chunk->at_end.own, chunk->buffer->steps, chunk->step_count);
}

/* A decoder makes the step of its last state even if it is quiet, so @again has that step. The end
 * of a period always has its step, which may have been adjusted at the join. */
static void end_like(const struct aux_chunk *chunk, struct step_buffer *buffer,
		     const struct step_buffer *again, size_t marks)
{
	const struct step_mark *last = &buffer->marks[marks - 1];
	size_t first = again->marks[marks - 1].step;

	buffer->step_count = last->step + again->step_count - first;
	if (last->note == NO_NOTE && buffer->step_count > last->step &&
	    !(chunk->config->carry && again->steps[first].kinds & AUXFLOW_STEP_INSTRUCTION))
		buffer->steps[last->step] = again->steps[first];
}

static uint64_t time_of_mark(const struct step_buffer *buffer, size_t index)
{
	const struct step_mark *mark = &buffer->marks[index];

	return mark->note == NO_NOTE ? mark->time : buffer->notes[mark->note].time;
}

/* A decoder must put its marks in the same places each time, whichever path it takes. */
static bool ends_alike(const struct step_buffer *buffer, const struct step_buffer *again,
		       size_t marks)
{
	return again->mark_count >= marks &&
	       (!marks || time_of_mark(buffer, marks - 1) == time_of_mark(again, marks - 1));
}

/* The state at that mark was not kept, so the chunk is decoded again as far as that. */
int aux_chunk_cut(struct aux_chunk *chunk, struct step_buffer *buffer, size_t marks,
		  struct auxflow_error *error)
{
	struct step_buffer *again =
		step_buffer_take(buffer->spares, buffer->code, buffer->step_limit);
	int result = 0;

	if (!again)
		return auxflow_out_of_memory(error);
	chunk->mark_limit = marks;
	if (!decode_chunk(chunk, again, 0))
		result = auxflow_out_of_memory(error);
	else if (!ends_alike(buffer, again, marks))
		result =
			auxflow_fail(error, "internal error: a chunk of trace decoded in two ways; "
					    "AUXFLOW_REFERENCE=1 avoids this");
	else if (chunk->quiet && marks)
		end_like(chunk, buffer, again, marks);
	else
		buffer->step_count = again->step_count;
	chunk->step_count = again->step_count;
	buffer->mark_count = marks;
	step_buffer_terminate(buffer);
	auxflow_hold_put(&again->hold);
	return result;
}

void aux_chunk_conclude(struct aux_chunk *chunk, struct aux_state *state)
{
	const struct auxflow_aux_decoder *decoder = &chunk->config->decoder;
	struct aux_state earlier = *state;

	*state = chunk->at_end;
	chunk->at_end = earlier;
	if (decoder->state_ops)
		decoder->state_ops->conclude(decoder->self, state->own, earlier.own,
					     chunk->step_count);
}
