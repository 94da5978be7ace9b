#include "perfdata/read/input.h"

#include "perfdata/bytes.h"
#include "perfdata/format.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>
#include <zstd.h>

enum {
	/* Room for the largest record, and for as much again. */
	WINDOW_SIZE = 128 << 10,
	/* From one record, which holds at most 64 KiB. Real ones shrink by a factor near 10. */
	MOST_INFLATED_MIB = 128,
	HEADER_SIZE = sizeof(struct perf_event_header),
	/* No kernel and no perf comes near it: a higher type is not a record at all. */
	HIGHEST_TYPE = 255,
};

static size_t window_length(const struct window *window)
{
	return window->end - window->start;
}

/* Moves the waiting bytes to the front, so that more fit behind them. */
static int window_make_room(struct window *window, struct auxflow_error *error)
{
	if (auxflow_grow(&window->bytes, &window->capacity, WINDOW_SIZE, 1) < 0)
		return auxflow_out_of_memory(error);
	memmove(window->bytes, window->bytes + window->start, window_length(window));
	window->end -= window->start;
	window->start = 0;
	return 0;
}

static ssize_t read_some(int descriptor, void *buffer, size_t size, struct auxflow_error *error)
{
	ssize_t count;

	do
		count = read(descriptor, buffer, size);
	while (count < 0 && errno == EINTR);
	return count < 0 ? auxflow_fail(error, "cannot read it: %s", strerror(errno)) : count;
}

/*
 * Points *@bytes at the next bytes, and returns how many there are: at least @wanted, if any can.
 */
static int64_t peek(struct input *input, size_t wanted, const uint8_t **bytes,
		    struct auxflow_error *error)
{
	struct window *window = &input->read;

	if (input->mapping) {
		*bytes = input->mapping->bytes + input->position;
		return (int64_t)(input->end - input->position);
	}
	while (window_length(window) < wanted) {
		if (window_make_room(window, error) < 0)
			return -1;

		ssize_t count = read_some(input->descriptor, window->bytes + window->end,
					  window->capacity - window->end, error);

		if (count < 0)
			return -1;
		if (count == 0)
			break;
		window->end += (size_t)count;
	}
	*bytes = window->bytes + window->start;
	return (int64_t)window_length(window);
}

static void advance(struct input *input, uint64_t size)
{
	input->position += size;
	if (!input->mapping) {
		input->read.start += size;
		return;
	}
	input->unreported += size < MAPPING_TOUCH_SIZE ? size : MAPPING_TOUCH_SIZE;
	if (input->unreported >= MAPPING_TOUCH_SIZE) {
		mapping_note_use(input->mapping, input->unreported);
		input->unreported = 0;
	}
}

static int read_header(const struct input *input, const uint8_t *bytes, struct raw_record *record,
		       struct auxflow_error *error)
{
	struct perf_event_header header;

	memcpy(&header, bytes, sizeof(header));
	record->bytes = bytes;
	record->type = input->swapped ? __builtin_bswap32(header.type) : header.type;
	record->size = input->swapped ? __builtin_bswap16(header.size) : header.size;
	if (record->size >= HEADER_SIZE && record->type && record->type <= HIGHEST_TYPE)
		return 0;
	return auxflow_fail(error,
			    "damaged at offset %#" PRIx64 ": a record of type %u and size %u",
			    record->offset + input->origin, record->type, record->size);
}

static int fail_cut(const struct input *input, struct auxflow_error *error)
{
	return auxflow_fail(error, "cut short inside the record at offset %#" PRIx64,
			    input->position);
}

static int next_stored(struct input *input, struct raw_record *record, struct auxflow_error *error)
{
	const uint8_t *bytes;
	int64_t length = peek(input, HEADER_SIZE, &bytes, error);

	if (length <= 0)
		return (int)length;
	if (length < HEADER_SIZE)
		return fail_cut(input, error);
	record->offset = input->position - input->origin;
	record->is_mapped = input->mapping != NULL;
	record->was_compressed = false;
	if (read_header(input, bytes, record, error) < 0)
		return -1;
	if (length < record->size)
		length = peek(input, record->size, &record->bytes, error);
	if (length < record->size)
		return length < 0 ? -1 : fail_cut(input, error);
	advance(input, record->size);
	return 1;
}

/* All compressed records of one input are a single zstd stream, cut anywhere. */
static int start_inflating(struct input *input, const struct raw_record *record,
			   struct auxflow_error *error)
{
	struct bytes body = { .at = record->bytes + HEADER_SIZE,
			      .left = record->size - HEADER_SIZE,
			      .swapped = input->swapped };
	uint64_t size = record->type == AUXFLOW_RECORD_COMPRESSED ? body.left : bytes_u64(&body);
	const uint8_t *packed = bytes_take(&body, size);

	if (!packed)
		return auxflow_fail(error,
				    "damaged at offset %#" PRIx64
				    ": compressed data is larger than its record",
				    record->offset + input->origin);
	if (!input->zstd)
		input->zstd = ZSTD_createDStream();
	input->packed.start = input->packed.end = 0;
	if (!input->zstd || window_make_room(&input->packed, error) < 0)
		return auxflow_out_of_memory(error);
	memcpy(input->packed.bytes, packed, size);
	input->packed.end = size;
	input->packed_offset = record->offset;
	input->inflated_size = 0;
	input->may_inflate_more = true;
	return 0;
}

static int inflate_more(struct input *input, struct auxflow_error *error)
{
	if (window_make_room(&input->inflated, error) < 0)
		return -1;

	ZSTD_inBuffer from = { input->packed.bytes, input->packed.end, input->packed.start };
	ZSTD_outBuffer to = { input->inflated.bytes, input->inflated.capacity,
			      input->inflated.end };
	size_t result = ZSTD_decompressStream(input->zstd, &to, &from);

	if (ZSTD_isError(result))
		return auxflow_fail(error, "damaged at offset %#" PRIx64 ": cannot inflate: %s",
				    input->packed_offset + input->origin,
				    ZSTD_getErrorName(result));
	input->inflated_size += to.pos - input->inflated.end;
	if (input->inflated_size > (uint64_t)MOST_INFLATED_MIB << 20)
		return auxflow_fail(error,
				    "the record at offset %#" PRIx64
				    " inflates to more than the limit of %d MiB",
				    input->packed_offset + input->origin, MOST_INFLATED_MIB);
	input->packed.start = from.pos;
	input->inflated.end = to.pos;
	input->may_inflate_more = from.pos < from.size || to.pos == to.size;
	return 0;
}

/* Returns 0 if no whole record can be had before the next compressed one is read. */
static int next_inflated(struct input *input, struct raw_record *record,
			 struct auxflow_error *error)
{
	struct window *window = &input->inflated;

	record->offset = input->packed_offset;
	record->is_mapped = false;
	record->was_compressed = true;
	for (;;) {
		if (window_length(window) >= HEADER_SIZE) {
			if (read_header(input, window->bytes + window->start, record, error) < 0)
				return -1;
			if (record->size <= window_length(window)) {
				window->start += record->size;
				return 1;
			}
		}
		if (!input->may_inflate_more)
			return 0;
		if (inflate_more(input, error) < 0)
			return -1;
	}
}

int input_next(struct input *input, struct raw_record *record, struct auxflow_error *error)
{
	record->file = input->name;
	for (;;) {
		int result = input_is_inflating(input) ? next_inflated(input, record, error) : 0;

		if (result)
			return result;
		result = next_stored(input, record, error);
		if (result == 0 && input_is_inflating(input))
			return auxflow_fail(error, "cut short inside a compressed record");
		if (result <= 0 || (record->type != AUXFLOW_RECORD_COMPRESSED &&
				    record->type != AUXFLOW_RECORD_COMPRESSED2))
			return result;
		if (start_inflating(input, record, error) < 0)
			return -1;
	}
}

/* The size is not trusted, so the buffer grows only as bytes really arrive. */
static uint8_t *copy_from_pipe(struct input *input, uint64_t *size, struct auxflow_error *error)
{
	uint8_t *copy = NULL;
	size_t capacity = 0, copied = 0;
	int64_t length;

	do {
		const uint8_t *bytes;

		length = peek(input, copied < *size, &bytes, error);
		if (length > 0 && (uint64_t)length > *size - copied)
			length = (int64_t)(*size - copied);
		if (length >= 0 && auxflow_grow(&copy, &capacity, copied + length + 1, 1) < 0)
			length = auxflow_out_of_memory(error);
		if (length > 0) {
			memcpy(copy + copied, bytes, length);
			copied += length;
			advance(input, length);
		}
	} while (length > 0);
	if (length < 0) {
		free(copy);
		return NULL;
	}
	*size = copied;
	return copy;
}

const uint8_t *input_take_payload(struct input *input, uint64_t *size, struct auxflow_error *error)
{
	if (!input->mapping)
		return copy_from_pipe(input, size, error);

	const uint8_t *bytes = input->mapping->bytes + input->position;

	if (*size > input->end - input->position)
		*size = input->end - input->position;
	advance(input, *size);
	return bytes;
}

void input_free(struct input *input)
{
	ZSTD_freeDStream(input->zstd);
	free(input->read.bytes);
	free(input->packed.bytes);
	free(input->inflated.bytes);
}
