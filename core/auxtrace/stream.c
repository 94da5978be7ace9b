#include "auxtrace/stream.h"

#include "pt/packet/packet.h"

#include <auxflow/util.h>
#include <stdlib.h>

/* perf pads each buffer with zeroes to a multiple of eight bytes. */
#define MAX_PADDING 7

struct span {
	const uint8_t *start, *end;
};

/* Where the new bytes of a buffer begin, and whether they follow on from the old ones. */
struct join {
	const uint8_t *fresh;
	bool seamless;
};

static const uint8_t *first_psb(const uint8_t *start, const uint8_t *end)
{
	return auxflow_pt_find_psb(start, (size_t)(end - start));
}

static const uint8_t *last_psb(struct span span)
{
	for (ptrdiff_t at = span.end - span.start - AUXFLOW_PT_PSB_SIZE; at >= 0; at--)
		if (span.start[at] == 2 &&
		    auxflow_pt_find_psb(span.start + at, AUXFLOW_PT_PSB_SIZE))
			return span.start + at;
	return NULL;
}

const uint8_t *pt_psb_tsc(const uint8_t *psb, const uint8_t *end, uint64_t *tsc)
{
	uint8_t item_size = 0;

	for (const uint8_t *at = psb; at < end;) {
		struct auxflow_pt_packet packet =
			auxflow_pt_parse(at, (size_t)(end - at), &item_size);

		if (pt_is(&packet, PT_SET(BAD) | PT_SET(PSBEND)))
			break;
		if (packet.type == AUXFLOW_PT_TSC) {
			*tsc = packet.payload;
			return at;
		}
		at += packet.size;
	}
	return NULL;
}

/* @match is the place in the new buffer that corresponds to the old one's end, padding included. */
static struct join join_at(const uint8_t *match, struct span old)
{
	ptrdiff_t back = MAX_PADDING;

	while (back && match[-back] == old.end[-back])
		back--;
	return (struct join){ match - back, true };
}

/* Finds the last TSC in a PSB+ of @old, giving up a last PSB+ that is cut short. */
static const uint8_t *last_tsc(struct span *old, uint64_t *tsc)
{
	for (int tries = 0; tries < 2; tries++) {
		const uint8_t *psb = last_psb(*old);
		const uint8_t *packet = psb ? pt_psb_tsc(psb, old->end, tsc) : NULL;

		if (packet || !psb)
			return packet;
		old->end = psb;
	}
	return NULL;
}

static struct join join_by_tsc(struct span old, struct span new)
{
	uint64_t old_tsc, new_tsc;
	const uint8_t *old_packet = last_tsc(&old, &old_tsc);

	if (!old_packet)
		return (struct join){ new.start, false };
	for (const uint8_t *psb = new.start; psb; psb = first_psb(psb + 1, new.end)) {
		const uint8_t *packet = pt_psb_tsc(psb, new.end, &new_tsc);

		if (!packet)
			continue;

		int64_t later = (int64_t)((new_tsc - old_tsc) << 8);

		if (!later && new.end - packet >= old.end - old_packet)
			return join_at(packet + (old.end - old_packet), old);
		if (later > 0)
			return (struct join){ psb, false };
	}
	return (struct join){ new.end, false };
}

static struct join join_by_bytes(struct span old, struct span new)
{
	for (const uint8_t *psb = old.start; psb; psb = first_psb(psb + 1, old.end)) {
		ptrdiff_t shared = old.end - psb;

		if (shared <= new.end - new.start && !memcmp(psb, new.start, (size_t)shared))
			return join_at(new.start + shared, old);
	}
	return (struct join){ new.start, false };
}

static struct join find_join(const struct aux_stream *stream, struct span new,
			     enum pt_overlap overlap)
{
	if (!stream->count || overlap == PT_NO_OVERLAP)
		return (struct join){ new.start, stream->count > 0 };

	struct span old = { stream->last_buffer, stream->last_buffer + stream->last_buffer_size };

	new.start = first_psb(new.start, new.end);
	old.start = first_psb(old.start, old.end);
	if (!new.start || !old.start)
		return (struct join){ new.start ? new.start : new.end, false };
	if (overlap == PT_OVERLAP_BY_BYTES)
		return join_by_bytes(old, new);
	return join_by_tsc(old, new);
}

enum pt_overlap pt_overlap_of(const struct auxflow_pt_settings *settings)
{
	if (!settings->snapshots && !settings->aux_samples)
		return PT_NO_OVERLAP;
	return settings->has_tsc ? PT_OVERLAP_BY_TSC : PT_OVERLAP_BY_BYTES;
}

size_t auxflow_pt_overlap(const struct auxflow_pt_settings *settings,
			  const struct auxflow_aux_data *earlier,
			  const struct auxflow_aux_data *next, bool *continues)
{
	struct aux_stream stream = { .count = 1,
				     .last_buffer = earlier->bytes,
				     .last_buffer_size = earlier->size };
	struct join join =
		find_join(&stream, (struct span){ next->bytes, next->bytes + next->size },
			  pt_overlap_of(settings));

	*continues = join.seamless;
	return (size_t)(join.fresh - next->bytes);
}

int pt_stream_add(struct aux_stream *stream, const uint8_t *bytes, size_t size, uint64_t reference,
		  uint64_t number, enum pt_overlap overlap)
{
	if (!size)
		return 0;

	struct join join = find_join(stream, (struct span){ bytes, bytes + size }, overlap);
	size_t fresh = (size_t)(bytes + size - join.fresh);

	stream->buffer_count++;
	if (!fresh)
		return 0;
	if (auxflow_grow(&stream->segments, &stream->capacity, stream->count + 1,
			 sizeof(*stream->segments)))
		return -1;
	stream->segments[stream->count++] = (struct aux_segment){
		.bytes = join.fresh,
		.size = fresh,
		.offset = stream->size,
		.reference = reference,
		.trace_nr = join.seamless ? 0 : number + 1,
		.buffer = stream->buffer_count - 1,
	};
	stream->size += fresh;
	stream->last_buffer = bytes;
	stream->last_buffer_size = size;
	return 0;
}

void pt_stream_free(struct aux_stream *stream)
{
	free(stream->segments);
	*stream = (struct aux_stream){ 0 };
}

size_t aux_stream_segment_at(const struct aux_stream *stream, uint64_t offset)
{
	size_t low = 0, high = stream->count;

	while (high - low > 1) {
		size_t middle = low + (high - low) / 2;

		if (stream->segments[middle].offset <= offset)
			low = middle;
		else
			high = middle;
	}
	return low;
}
