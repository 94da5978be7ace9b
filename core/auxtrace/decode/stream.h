/* One queue's trace: its buffers in order, with what they repeat of each other cut off. */
#ifndef AUXTRACE_DECODE_STREAM_H
#define AUXTRACE_DECODE_STREAM_H

#include <auxflow/auxtrace.h>

/* The part of one AUX buffer that is new. It is never empty. */
struct aux_segment {
	const uint8_t *bytes;
	size_t size;
	uint64_t offset;    /* within the stream */
	uint64_t reference; /* a clock value from after its last byte, in ticks */
	uint64_t trace_nr;  /* 0 if it continues the segment before */
	size_t buffer;	    /* how many came before its own, counting those with nothing new */
};

/* All zeroes is an empty stream. Workers may read one as long as nothing is added to it. */
struct aux_stream {
	struct aux_segment *segments;
	size_t count, capacity, buffer_count;
	uint64_t size;
	struct auxflow_aux_data last; /* the whole buffer of the last segment */
};

/* @trace_nr is given to the data if it follows a gap. Returns 0, or -1 if out of memory. */
int aux_stream_add(struct aux_stream *stream, const struct auxflow_aux_decoder *decoder,
		   const struct auxflow_aux_data *data, uint64_t trace_nr);

/* The index of the segment that holds @offset, or of the last one if it is beyond the end. */
size_t aux_stream_segment_at(const struct aux_stream *stream, uint64_t offset);

/* Finds the first sync point at or after @offset. */
bool aux_stream_find_sync_point(const struct aux_stream *stream,
				const struct auxflow_aux_decoder *decoder, uint64_t offset,
				uint64_t earlier_time, struct auxflow_sync_point *found);

/* Reads a byte now and then from @start to @end, so that this thread takes their page faults. */
void aux_stream_touch(const struct aux_stream *stream, uint64_t start, uint64_t end);

#endif
