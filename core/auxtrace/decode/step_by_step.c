/* The calls with which a decoder reads its queue and adds one step or error at a time. */
#include "auxtrace/decode/decoding.h"

#include <assert.h>

static struct aux_decoding *whole(struct auxflow_decoding *shown)
{
	return (struct aux_decoding *)shown;
}

/* In its turn, a queue stops at each note, since the merge might change its owner there. */
static void add_note(struct aux_decoding *decoding, struct step_note *note)
{
	note->time = decoding->position->time;
	note->trace_nr = decoding->position->trace_nr;
	step_buffer_add_note(decoding->buffer, note);
	decoding->pauses |= decoding->owner || note->kinds & NOTE_END;
}

static bool must_stop(struct aux_decoding *decoding)
{
	int room = step_buffer_make_room(decoding->buffer);

	decoding->failed |= room < 0;
	return !room || decoding->failed || decoding->pauses ||
	       decoding->buffer->mark_count >= decoding->mark_limit ||
	       aux_has_reached(decoding->position, decoding->stop);
}

/* Returns the segment that holds the next byte, or NULL at the end of the data. */
static const struct aux_segment *next_segment(struct aux_decoding *decoding)
{
	const struct aux_stream *stream = decoding->stream;
	uint64_t offset = decoding->position->offset;

	if (decoding->segment == SIZE_MAX)
		decoding->segment = aux_stream_segment_at(stream, offset);
	for (; decoding->segment < stream->count; decoding->segment++) {
		const struct aux_segment *segment = &stream->segments[decoding->segment];

		if (offset < segment->offset + segment->size)
			return segment;
	}
	return NULL;
}

size_t auxflow_decoding_read(struct auxflow_decoding *shown, void *bytes, size_t size)
{
	struct aux_decoding *decoding = whole(shown);
	struct aux_position *position = decoding->position;

	decoding->may_add_error = decoding->may_add_step = false;
	if (must_stop(decoding))
		return 0;

	const struct aux_segment *segment = next_segment(decoding);

	if (!segment) {
		add_note(decoding, &(struct step_note){ .kinds = NOTE_END });
		return 0;
	}

	size_t used = position->offset - segment->offset;

	if (!used) {
		position->needs_note = true;
		position->trace_nr = segment->trace_nr ? segment->trace_nr : position->trace_nr;
		shown->trace_nr = position->trace_nr;
	}
	size = lesser(size, segment->size - used);
	memcpy(bytes, segment->bytes + used, size);
	position->offset += size;
	decoding->may_add_error = decoding->may_add_step = true;
	return size;
}

const struct auxflow_space *auxflow_decoding_space(struct auxflow_decoding *shown, uint64_t address)
{
	struct aux_decoding *decoding = whole(shown);

	decoding->failed |= step_buffer_make_room(decoding->buffer) < 0;
	if (decoding->failed)
		return NULL;
	aux_enter_space(decoding, aux_domain_of(decoding->config, address, false));
	return decoding->space;
}

/* The first step of each buffer has a note, where shards are cut and the trace_nr takes effect. */
static struct step_note note_for_step(struct aux_decoding *decoding,
				      const struct auxflow_step *step)
{
	struct aux_position *position = decoding->position;
	struct step_note note = { .step_count = 1 };

	if (position->needs_note || decoding->needs_first_time) {
		note.kinds = NOTE_PROGRESS;
		note.value = position->offset;
	}
	if (decoding->config->switch_ip && step->kinds & AUXFLOW_STEP_BRANCH) {
		note.kinds |= aux_switch_notes(decoding->config, step->edge, position->is_tracing);
		position->is_tracing = step->edge->to;
	}
	if (note.kinds & NOTE_SWITCH) {
		note.kinds &= (uint16_t)~NOTE_PROGRESS;
		note.value = position->time;
	}
	if (!decoding->owner && position->time >= decoding->time_limit)
		aux_follow_predictions(decoding, &note, position->time);
	position->needs_note = decoding->needs_first_time = false;
	return note;
}

void auxflow_decoding_add_step(struct auxflow_decoding *shown, const struct auxflow_step *step)
{
	struct aux_decoding *decoding = whole(shown);
	struct aux_position *position = decoding->position;
	struct step_buffer *buffer = decoding->buffer;
	uint64_t time = lesser(step->time, MARK_SPECIAL - 1);
	bool time_rose = time > position->time;

	assert(decoding->may_add_step && "a decoder may add one step after each read");
	decoding->may_add_error = decoding->may_add_step = false;
	if (time_rose)
		position->time = position->clock = time;
	buffer->steps[buffer->step_count] = *step;
	buffer->steps[buffer->step_count++].time = aux_perf_time(decoding->config, position->time);

	struct step_note note = note_for_step(decoding, step);

	if (note.kinds || (time_rose && !(step->kinds & AUXFLOW_STEP_BRANCH))) {
		add_note(decoding, &note);
	} else if (time_rose) {
		step_buffer_add_mark(buffer, time, 1, NO_NOTE);
		decoding->pauses |= decoding->owner && time >= decoding->time_limit;
	}
}

void auxflow_decoding_add_error(struct auxflow_decoding *shown, uint32_t code,
				enum auxflow_cause cause, uint64_t address)
{
	struct aux_decoding *decoding = whole(shown);
	const struct auxflow_space *space =
		cause <= AUXFLOW_CAUSE_LOOP ? auxflow_decoding_space(shown, address) : NULL;
	const struct auxflow_map *map = space ? auxflow_space_find(space, address) : NULL;

	assert(decoding->may_add_error &&
	       "a decoder may add one error after each read, before its step");
	decoding->may_add_error = false;
	add_note(decoding, &(struct step_note){ .kinds = NOTE_ERROR,
						.value = address,
						.image = map ? map->image : NULL,
						.offset = decoding->position->offset,
						.error = code,
						.cause = (uint8_t)cause });
}
