#include "dlfilter/printed.h"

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

struct printed {
	FILE *stream, *real;
	enum printed_fate fate;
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
	struct printed *printed = cookie;

	if (printed->fate == PRINTED_PASSES)
		return (ssize_t)fwrite(bytes, 1, size, printed->real);
	if (printed->fate == PRINTED_IS_HELD) {
		auxflow_text_append(&printed->held, bytes, size);
		printed->held_length = printed->held.length;
	}
	return (ssize_t)size;
}

struct printed *printed_create(void)
{
	/* Like stdout itself, the stream is one to a process and lasts as long. */
	static struct printed only;
	struct printed *printed = &only;

	printed->real = stdout;
	printed->stream = fopencookie(printed, "w", (cookie_io_functions_t){ .write = take_bytes });
	if (!printed->stream)
		return NULL;
	/* For isatty(fileno(stdout)) and the like. glibc never writes to it. */
	printed->stream->_fileno = STDOUT_FILENO;
	return printed;
}

void printed_retire(struct printed *printed)
{
	auxflow_text_free(&printed->held);
	free(printed->marks);
}

static void change_fate(struct printed *printed, enum printed_fate fate)
{
	flockfile(printed->stream);
	fflush(printed->stream);
	printed->fate = fate;
	funlockfile(printed->stream);
}

void printed_divert(struct printed *printed, enum printed_fate fate)
{
	printed->held_length = printed->held.length = printed->marked = printed->mark_count = 0;
	change_fate(printed, fate);
	stdout = printed->stream;
}

void printed_restore(struct printed *printed)
{
	stdout = printed->real;
	change_fate(printed, PRINTED_PASSES);
}

void printed_mark(struct printed *printed, size_t position)
{
	size_t pending = __fpending(printed->stream), length = printed->held_length + pending;

	if (length <= printed->marked)
		return;
	if (auxflow_grow(&printed->marks, &printed->mark_capacity, printed->mark_count + 1,
			 sizeof(*printed->marks))) {
		printed->failed = true;
		return;
	}
	printed->marks[printed->mark_count++] =
		(struct mark){ position, printed->marked, !pending };
	printed->marked = length;
}

/* Works from the end, so that each sample moves once. */
static bool insert_texts(const struct printed *printed, struct auxflow_samples *samples)
{
	size_t count = printed->mark_count, end = printed->held.length, unmoved = samples->count;
	const uint8_t *bytes = auxflow_arena_copy(samples->arena, printed->held.data, end);
	struct auxflow_extra *extras = auxflow_arena_alloc(samples->arena, count * sizeof(*extras));

	if (!bytes || !extras)
		return false;
	samples->count += count;
	while (count--) {
		struct mark mark = printed->marks[count];
		struct auxflow_sample *from = &samples->items[mark.position];
		size_t start = mark.start < end ? mark.start : end;

		memmove(from + count + 1, from, (unmoved - mark.position) * sizeof(*from));
		extras[count].values.raw = bytes + start;
		extras[count].values.raw_size = end - start;
		from[count] = (struct auxflow_sample){ .kind = AUXFLOW_SAMPLE_TEXT,
						       .extra = &extras[count],
						       .note = mark.flushed };
		unmoved = mark.position;
		end = start;
	}
	return true;
}

int printed_insert(struct printed *printed, struct auxflow_samples *samples,
		   struct auxflow_error *error)
{
	printed_mark(printed, samples->count);
	if (printed->failed || printed->held.failed)
		return auxflow_out_of_memory(error);
	if (!printed->held.length)
		return 0;
	if (auxflow_samples_reserve(samples, printed->mark_count, error))
		return -1;
	return insert_texts(printed, samples) ? 0 : auxflow_out_of_memory(error);
}
