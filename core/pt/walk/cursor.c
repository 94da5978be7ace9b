/* Moving through a stream: packet by packet, to a PSB, or to a time. */
#include "pt/packet/overlap.h"
#include "pt/walk/decoder.h"

#include <private/host.h>

uint64_t pt_offset(const struct pt_cursor *cursor, const struct aux_stream *stream)
{
	if (!cursor->loaded)
		return 0;

	const struct aux_segment *segment = &stream->segments[cursor->loaded - 1];

	return segment->offset + segment->size - (uint64_t)(cursor->end - cursor->next);
}

static void load(struct pt_cursor *cursor, const struct aux_stream *stream, size_t index)
{
	const struct aux_segment *segment = &stream->segments[index];

	cursor->loaded = (uint32_t)index + 1;
	cursor->packet = cursor->next = segment->bytes;
	cursor->end = segment->bytes + segment->size;
}

static void lose_place(struct pt_values *v)
{
	v->flow.ip = 0;
	v->flow.phase = PT_SEEK_PSB;
	v->clock.time = 0;
	v->clock.crystal.aligned = false;
}

static void load_after_gap(struct pt_values *v, const struct aux_stream *stream, size_t index)
{
	load(&v->cursor, stream, index);
	lose_place(v);
	v->clock.reference = stream->segments[index].reference;
	v->trace_nr = stream->segments[index].trace_nr;
}

static enum pt_result load_next(struct pt_decoder *d)
{
	struct pt_values *v = &d->state->v;
	size_t index = v->cursor.loaded;

	if (index == d->stream->count)
		return pt_fail(v, PT_ERROR_NO_DATA, v->flow.phase);
	if (!d->stream->segments[index].trace_nr) {
		load(&v->cursor, d->stream, index);
		return PT_GO_ON;
	}
	load_after_gap(v, d->stream, index);
	return PT_DISCARD;
}

static struct auxflow_pt_packet parse(struct pt_cursor *cursor)
{
	return auxflow_pt_parse_with_errata(cursor->next, (size_t)(cursor->end - cursor->next),
					    &cursor->item_size, cursor->errata);
}

enum pt_result pt_next_packet(struct pt_decoder *d, struct auxflow_pt_packet *packet)
{
	struct pt_values *v = &d->state->v;
	struct pt_cursor *cursor = &v->cursor;

	do {
		enum pt_result result = cursor->next == cursor->end ? load_next(d) : PT_GO_ON;

		if (result != PT_GO_ON)
			return result;
		cursor->item_size_before = cursor->item_size;
		*packet = parse(cursor);
		if (d->log)
			pt_log_packet(d->log, pt_offset(cursor, d->stream), packet);
		cursor->packet = cursor->next;
		cursor->next += packet->size;
	} while (packet->type == AUXFLOW_PT_PAD);
	cursor->before_last = cursor->last;
	cursor->last = packet->type;
	if (packet->type != AUXFLOW_PT_BAD)
		return PT_GO_ON;
	/* A bad packet costs one byte, and MTC packets are ignored until the next TMA. */
	v->flow.transaction = 0;
	v->clock.crystal.aligned = false;
	return pt_fail(v, PT_ERROR_BAD_PACKET, v->flow.phase);
}

void pt_unread_packet(struct pt_cursor *cursor)
{
	cursor->next = cursor->packet;
	cursor->last = cursor->before_last;
	cursor->item_size = cursor->item_size_before;
}

/* How many bytes of a PSB the buffer ends with. */
static size_t psb_at_end(const struct pt_cursor *cursor)
{
	size_t longest = 0;

	for (size_t size = 1; size < AUXFLOW_PT_PSB_SIZE; size++) {
		if (size > (size_t)(cursor->end - cursor->next))
			break;

		size_t matched = 0;

		while (matched < size && (cursor->end - size)[matched] == (matched & 1 ? 0x82 : 2))
			matched++;
		longest = matched == size ? size : longest;
	}
	return longest;
}

static bool completes_psb(const struct pt_cursor *cursor, size_t begun)
{
	if ((size_t)(cursor->end - cursor->next) < AUXFLOW_PT_PSB_SIZE - begun)
		return false;
	for (size_t i = begun; i < AUXFLOW_PT_PSB_SIZE; i++)
		if (cursor->next[i - begun] != (i & 1 ? 0x82 : 2))
			return false;
	return true;
}

/* Moves past the next PSB. Only here may a packet be split between two buffers. */
enum pt_result pt_next_psb(struct pt_decoder *d)
{
	struct pt_cursor *cursor = &d->state->v.cursor;

	for (;;) {
		const uint8_t *psb =
			auxflow_pt_find_psb(cursor->next, (size_t)(cursor->end - cursor->next));

		if (psb) {
			cursor->next = psb + AUXFLOW_PT_PSB_SIZE;
			break;
		}

		size_t begun = psb_at_end(cursor);

		cursor->next = cursor->end;

		enum pt_result result = load_next(d);

		if (result != PT_GO_ON)
			return result;
		if (begun && completes_psb(cursor, begun)) {
			cursor->next += AUXFLOW_PT_PSB_SIZE - begun;
			break;
		}
	}
	cursor->packet = cursor->next;
	cursor->last = AUXFLOW_PT_PSB;
	cursor->item_size = 0;
	return PT_GO_ON;
}

struct pt_lookahead pt_look_ahead(const struct pt_cursor *cursor)
{
	return (struct pt_lookahead){ cursor->next, cursor->end, cursor->item_size,
				      cursor->errata };
}

/* The end of the buffer reads as a bad packet. */
struct auxflow_pt_packet pt_peek_packet(struct pt_lookahead *ahead)
{
	struct auxflow_pt_packet packet;

	do {
		packet = pt_parse_ahead(ahead);
		if (packet.type != AUXFLOW_PT_BAD)
			ahead->next += packet.size;
	} while (packet.type == AUXFLOW_PT_PAD);
	return packet;
}

/*
 * Moves a copy of the cursor past the first packet that is not in the set @skipped, and returns
 * that. Unlike perf's look ahead it goes on into the next buffer. A gap reads as a bad packet.
 */
struct auxflow_pt_packet pt_peek_past(struct pt_cursor *ahead, const struct aux_stream *stream,
				      uint64_t skipped)
{
	struct auxflow_pt_packet packet;

	do {
		if (ahead->next == ahead->end && ahead->loaded < stream->count &&
		    !stream->segments[ahead->loaded].trace_nr)
			load(ahead, stream, ahead->loaded);
		packet = parse(ahead);
		if (packet.type != AUXFLOW_PT_BAD)
			ahead->next += packet.size;
	} while (pt_is(&packet, skipped | PT_SET(PAD)));
	return packet;
}

void pt_start_cold(struct pt_values *v, const struct aux_stream *stream, uint64_t offset)
{
	size_t index = aux_stream_segment_at(stream, offset);

	load_after_gap(v, stream, index);
	v->cursor.next += offset - stream->segments[index].offset;
}

/* The time of the PSB at @psb, or UINT64_MAX if there is no such PSB or it has no TSC. */
static uint64_t psb_time(const uint8_t *psb, const struct aux_segment *segment)
{
	uint64_t tsc;

	if (!psb || !pt_psb_tsc(psb, segment->bytes + segment->size, &tsc))
		return UINT64_MAX;
	return pt_widen_tsc(tsc, segment->reference);
}

/* perf knows a buffer by its reference value, so of several with the same one it takes the first.
 */
static void seek_segment(struct pt_values *v, const struct aux_stream *stream, uint64_t time)
{
	uint64_t reference = 0;

	for (size_t i = v->cursor.loaded; i < stream->count; i++) {
		const struct aux_segment *segment = &stream->segments[i];
		uint64_t start =
			psb_time(auxflow_pt_find_psb(segment->bytes, segment->size), segment);

		if (start < time)
			reference = segment->reference;
		else if (start != UINT64_MAX)
			break;
	}
	for (size_t i = v->cursor.loaded; reference && i < stream->count; i++) {
		if (stream->segments[i].reference == reference) {
			load_after_gap(v, stream, i);
			break;
		}
	}
}

/* Goes to the last PSB before @time, if one lies ahead. */
void pt_seek_time(struct pt_values *v, const struct aux_stream *stream, uint64_t time)
{
	struct pt_cursor *cursor = &v->cursor;

	seek_segment(v, stream, time);
	if (!cursor->loaded)
		return;
	for (const uint8_t *from = cursor->packet;; from = cursor->next + 1) {
		const uint8_t *psb = auxflow_pt_find_psb(from, (size_t)(cursor->end - from));

		if (psb_time(psb, &stream->segments[cursor->loaded - 1]) >= time)
			return;
		cursor->packet = cursor->next = psb;
		lose_place(v);
	}
}
