/* Splits one file or pipe into records, inflating the compressed ones. */
#ifndef COMPAT_PERFDATA_READ_INPUT_H
#define COMPAT_PERFDATA_READ_INPUT_H

#include "perfdata/read/mapping.h"

/* Bytes that wait to be taken, between @start and @end. */
struct window {
	uint8_t *bytes;
	size_t start, end, capacity;
};

struct input {
	const char *name;	 /* as perf's dump calls it */
	struct mapping *mapping; /* NULL for a true pipe */
	int descriptor;
	uint64_t position, end; /* a pipe has no end */
	uint64_t origin;	/* where the offsets of its records count from */
	uint64_t unreported;	/* bytes read that the mapping has not been told of */
	bool swapped;
	struct window read;

	struct ZSTD_DCtx_s *zstd;
	struct window packed, inflated;
	uint64_t packed_offset, inflated_size; /* of the latest compressed record */
	bool may_inflate_more;
};

/* A record as it is stored: perhaps unaligned, and in the writer's byte order. */
struct raw_record {
	const uint8_t *bytes;
	const char *file;
	uint64_t offset;
	uint32_t type;
	uint16_t size;
	bool is_mapped; /* otherwise @bytes are valid only until the input is next used */
	bool was_compressed;
};

/* Returns 1 with a record, 0 at the end, or -1. */
int input_next(struct input *input, struct raw_record *record, struct auxflow_error *error);

/*
 * Takes the bytes that follow a record, fewer than *@size if the input ends first. They point into
 * the mapping if there is one; otherwise the caller frees them. NULL on failure.
 */
const uint8_t *input_take_payload(struct input *input, uint64_t *size, struct auxflow_error *error);

/* Whether records remain of the last compressed one. */
static inline bool input_is_inflating(const struct input *input)
{
	return input->may_inflate_more || input->inflated.start < input->inflated.end;
}

void input_free(struct input *input);

#endif
