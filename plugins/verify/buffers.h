/*
 * Keeps each queue's trace, at the offsets that the decoder knows it by. The bytes are borrowed
 * from the recording, and the overlap between buffers is left out.
 */
#ifndef VERIFY_BUFFERS_H
#define VERIFY_BUFFERS_H

#include <auxflow/pt.h>

struct part {
	const uint8_t *bytes;
	size_t size;
};

/* Parts that follow each other without a gap. */
struct segment {
	uint64_t offset, size;
	size_t first_part, part_count;
	bool was_entered;
};

/* All zeroes is empty. */
struct buffers {
	struct part *parts;
	struct segment *segments;
	size_t part_count, part_capacity, segment_count, segment_capacity;
	uint64_t size;
	struct auxflow_aux_data last; /* the last buffer that added anything */
};

/* The bytes must stay readable, as a file's do. Returns 0, or -1 if out of memory. */
int buffers_add(struct buffers *buffers, const struct auxflow_pt_settings *settings,
		const struct auxflow_aux_data *data);
void buffers_free(struct buffers *buffers);

/* NULL if @offset is past the end. */
struct segment *buffers_segment_at(const struct buffers *buffers, uint64_t offset);

/* libipt wants a segment in one piece. Returns a copy to free, or NULL. */
uint8_t *buffers_copy(const struct buffers *buffers, const struct segment *segment);

/* Whether a decoder could start anywhere in it: it has a PSB, and the end of that PSB+. */
bool buffers_have_start(const struct buffers *buffers, const struct segment *segment);

#endif
