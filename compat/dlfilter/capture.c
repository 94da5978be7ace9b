#include "dlfilter/capture.h"

#include <auxflow/plugin.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <unistd.h>

struct mark {
	size_t position;
	size_t start; /* of its bytes, which reach to those of the next */
	bool flushed;
};

struct capture {
	FILE *stream, *real;
	enum capture_mode mode;
	struct auxflow_text
		held; /* a filter's own threads may print, so the stream's lock guards it */
	atomic_size_t held_length;

	struct mark *marks;
	size_t mark_count, mark_capacity;
	size_t marked; /* bytes */
	bool failed;
};

static ssize_t take_bytes(void *cookie, const char *bytes, size_t size)
{
	struct capture *capture = cookie;

	if (capture->mode == CAPTURE_PASS)
		return (ssize_t)fwrite(bytes, 1, size, capture->real);
	if (capture->mode == CAPTURE_HOLD) {
		auxflow_text_append(&capture->held, bytes, size);
		capture->held_length = capture->held.length;
	}
	return (ssize_t)size;
}

struct capture *capture_create(void)
{
	/* Like stdout itself, the stream is one to a process and lasts as long. */
	static struct capture only;
	struct capture *capture = &only;

	capture->real = stdout;
	capture->stream = fopencookie(capture, "w", (cookie_io_functions_t){ .write = take_bytes });
	if (!capture->stream)
		return NULL;
	/* For isatty(fileno(stdout)) and the like. glibc never writes to it. */
	capture->stream->_fileno = STDOUT_FILENO;
	return capture;
}

void capture_free(struct capture *capture)
{
	auxflow_text_free(&capture->held);
	free(capture->marks);
}

static void set_mode(struct capture *capture, enum capture_mode mode)
{
	flockfile(capture->stream);
	fflush(capture->stream);
	capture->mode = mode;
	funlockfile(capture->stream);
}

void capture_divert(struct capture *capture, enum capture_mode mode)
{
	capture->held_length = capture->held.length = capture->marked = capture->mark_count = 0;
	set_mode(capture, mode);
	stdout = capture->stream;
}

void capture_restore(struct capture *capture)
{
	stdout = capture->real;
	set_mode(capture, CAPTURE_PASS);
}

void capture_mark(struct capture *capture, size_t position)
{
	size_t pending = __fpending(capture->stream), length = capture->held_length + pending;

	if (length <= capture->marked)
		return;
	if (auxflow_grow(&capture->marks, &capture->mark_capacity, capture->mark_count + 1,
			 sizeof(*capture->marks))) {
		capture->failed = true;
		return;
	}
	capture->marks[capture->mark_count++] =
		(struct mark){ position, capture->marked, !pending };
	capture->marked = length;
}

/* Works from the end, so that each sample moves once. */
static bool insert_texts(const struct capture *capture, struct auxflow_samples *samples)
{
	size_t count = capture->mark_count, end = capture->held.length, unmoved = samples->count;
	const uint8_t *bytes = auxflow_arena_copy(samples->arena, capture->held.data, end);
	struct auxflow_extra *extras = auxflow_arena_alloc(samples->arena, count * sizeof(*extras));

	if (!bytes || !extras)
		return false;
	samples->count += count;
	while (count--) {
		struct mark mark = capture->marks[count];
		struct auxflow_sample *from = &samples->items[mark.position];
		size_t start = mark.start < end ? mark.start : end;

		memmove(from + count + 1, from, (unmoved - mark.position) * sizeof(*from));
		extras[count].values.raw = bytes + start;
		extras[count].values.raw_size = end - start;
		from[count] = (struct auxflow_sample){ .kind = AUXFLOW_SAMPLE_TEXT,
						       .extra = &extras[count],
						       .sink_data = mark.flushed };
		unmoved = mark.position;
		end = start;
	}
	return true;
}

int capture_insert(struct capture *capture, struct auxflow_samples *samples,
		   struct auxflow_error *error)
{
	capture_mark(capture, samples->count);
	if (capture->failed || capture->held.failed)
		return auxflow_out_of_memory(error);
	if (!capture->held.length)
		return 0;
	if (auxflow_samples_reserve(samples, capture->mark_count, error))
		return -1;
	return insert_texts(capture, samples) ? 0 : auxflow_out_of_memory(error);
}
