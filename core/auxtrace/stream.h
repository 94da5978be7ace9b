/* One queue's trace: its buffers in order, with what they repeat of each other cut off. */
#ifndef AUXTRACE_STREAM_H
#define AUXTRACE_STREAM_H

#include <auxflow/pt.h>

struct aux_segment {
	const uint8_t *bytes;
	size_t size;
	uint64_t offset;    /* within the stream */
	uint64_t reference; /* a TSC value from after its last byte */
	uint64_t trace_nr;  /* non-zero if it does not continue the segment before */
	size_t buffer;	    /* how many came before its own, counting those with nothing new */
};

struct aux_stream {
	struct aux_segment *segments;
	size_t count, capacity, buffer_count;
	uint64_t size;
	const uint8_t *last_buffer; /* the whole of the last segment's buffer */
	size_t last_buffer_size;
};

enum pt_overlap {
	PT_NO_OVERLAP,	     /* each buffer continues the last */
	PT_OVERLAP_BY_BYTES, /* snapshots or samples without TSC packets */
	PT_OVERLAP_BY_TSC,
};

enum pt_overlap pt_overlap_of(const struct auxflow_pt_settings *settings);

/* @number counts the buffers of all queues. Returns 0, or -1 if out of memory. */
int pt_stream_add(struct aux_stream *stream, const uint8_t *bytes, size_t size, uint64_t reference,
		  uint64_t number, enum pt_overlap overlap);
void pt_stream_free(struct aux_stream *stream);

/* The index of the segment that holds @offset, which is less than the stream's size. */
size_t aux_stream_segment_at(const struct aux_stream *stream, uint64_t offset);

/* The TSC packet of the PSB+ at @psb, or NULL. Its seven bytes are put in *@tsc. */
const uint8_t *pt_psb_tsc(const uint8_t *psb, const uint8_t *end, uint64_t *tsc);

#endif
