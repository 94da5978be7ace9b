#include "auxtrace/decode/stream.h"

#include "util/search.h"

#include <assert.h>

/* The kernel maps 64 KiB of a file at each fault. */
#define TOUCH_DISTANCE (32 << 10)

int aux_stream_add(struct aux_stream *stream, const struct auxflow_aux_decoder *decoder,
		   const struct auxflow_aux_data *data, uint64_t trace_nr)
{
	struct auxflow_overlap overlap = { .continues = stream->count > 0 };

	if (!data->size)
		return 0;
	if (stream->count && decoder->find_overlap &&
	    decoder->find_overlap(decoder->self, &stream->last, data, &overlap))
		return -1;
	assert(overlap.repeated <= data->size);
	stream->buffer_count++;
	if (overlap.repeated == data->size)
		return 0;
	if (auxflow_grow(&stream->segments, &stream->capacity, stream->count + 1,
			 sizeof(*stream->segments)))
		return -1;
	stream->segments[stream->count++] = (struct aux_segment){
		.bytes = data->bytes + overlap.repeated,
		.size = data->size - overlap.repeated,
		.offset = stream->size,
		.reference = data->reference,
		.trace_nr = overlap.continues ? 0 : trace_nr,
		.buffer = stream->buffer_count - 1,
	};
	stream->size += data->size - overlap.repeated;
	stream->last = *data;
	return 0;
}

size_t aux_stream_segment_at(const struct aux_stream *stream, uint64_t offset)
{
	size_t count = COUNT_UP_TO(stream->segments, stream->count, offset, offset);

	return count ? count - 1 : 0;
}

void aux_stream_touch(const struct aux_stream *stream, uint64_t start, uint64_t end)
{
	for (; start < end && start < stream->size; start += TOUCH_DISTANCE) {
		const struct aux_segment *segment =
			&stream->segments[aux_stream_segment_at(stream, start)];

		(void)((const volatile uint8_t *)segment->bytes)[start - segment->offset];
	}
}

bool aux_stream_find_sync_point(const struct aux_stream *stream,
				const struct auxflow_aux_decoder *decoder, uint64_t offset,
				uint64_t earlier_time, struct auxflow_sync_point *found)
{
	for (size_t i = aux_stream_segment_at(stream, offset); offset < stream->size; i++) {
		const struct aux_segment *segment = &stream->segments[i];
		uint64_t skipped = offset - segment->offset;
		struct auxflow_aux_data rest = { .bytes = segment->bytes + skipped,
						 .size = segment->size - skipped,
						 .offset = skipped,
						 .reference = segment->reference };

		*found = (struct auxflow_sync_point){ 0 };
		if (decoder->find_sync_point(decoder->self, &rest, earlier_time, found)) {
			found->start.offset += offset;
			found->join.offset += offset;
			return true;
		}
		offset = segment->offset + segment->size;
	}
	return false;
}
