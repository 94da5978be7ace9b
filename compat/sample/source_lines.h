/*
 * Source lines as perf finds them. Some releases stop asking about an image for good once too many
 * of its addresses in a row had no line, so lookups must be counted in output order.
 */
#ifndef COMPAT_SAMPLE_SOURCE_LINES_H
#define COMPAT_SAMPLE_SOURCE_LINES_H

#include "options/dialect.h"
#include <auxflow/shards.h>
#include <auxflow/util.h>
#include <private/image.h>
#include <pthread.h>

/* Start with zeroes. */
struct source_lines {
	pthread_mutex_t lock;	      /* guards the next two */
	struct auxflow_table numbers; /* by image: its place in @failures, from 1 */
	struct auxflow_arena arena;
	uint32_t *failures; /* how many lookups in a row found no line */
	size_t failure_count, failure_capacity;
	struct auxflow_table inlined; /* the set of places whose inlined frames perf has kept */
	_Atomic bool out_of_memory;
};

void source_lines_free(struct source_lines *lines);
void source_lines_checkpoint(struct source_lines *lines, struct auxflow_archive *archive);

/* The line that this dialect finds while it has not given up, or NULL. Any thread may ask. */
const struct auxflow_source_frame *source_line_at(const struct dialect *dialect,
						  const struct auxflow_location *place);

/* Returns NULL if the line is unknown or the image has been given up. @place must have a map. */
const struct auxflow_source_frame *source_lines_find(struct source_lines *lines,
						     const struct dialect *dialect,
						     const struct auxflow_location *place);

/*
 * For a caller that looks lines up by itself, and counts them later. Any thread may ask for an
 * image's number, which is 0 if out of memory.
 */
uint32_t source_lines_number(struct source_lines *lines, const struct auxflow_image *image);
bool source_lines_make_room(struct source_lines *lines, uint32_t image);

/* Counts a lookup. Returns false if perf would not make it. */
static inline bool source_lines_count(struct source_lines *lines, uint32_t most_failures,
				      uint32_t image, bool found)
{
	if (image >= lines->failure_count && !source_lines_make_room(lines, image))
		return false;

	uint32_t *failures = &lines->failures[image];

	if (*failures > most_failures)
		return false;
	*failures = found ? 0 : *failures + 1;
	return true;
}

/* What one address of a call chain stands for. With a @count of 0 it is an ordinary frame. */
struct inlined_frames {
	const struct auxflow_source_frame *innermost; /* the functions around it follow */
	size_t count;
};

/* With null @lines, no image is taken to be given up, and any thread may ask. */
struct inlined_frames source_lines_inlined(struct source_lines *lines,
					   const struct dialect *dialect,
					   const struct auxflow_location *place);

/* One of those frames. */
struct inlined_frame {
	const struct auxflow_source_frame *source; /* NULL for an ordinary frame */
	const char *name; /* NULL unless it is shown as inlined, with this for the symbol's name */
};

/* @step counts from 0 in the order of the chain. An ordinary frame has that one step too. */
static inline struct inlined_frame inlined_frame_at(struct inlined_frames frames,
						    const struct auxflow_location *place,
						    size_t step, bool callers_first)
{
	if (!frames.count)
		return (struct inlined_frame){ 0 };

	size_t index = callers_first ? frames.count - 1 - step : step;
	struct inlined_frame frame = { .source = &frames.innermost[index] };

	if (index + 1 < frames.count)
		frame.name = auxflow_source_name(place->map, frame.source);
	/* A quirk: a function that was inlined into itself is shown as if it had been called. */
	if (frame.name && !strcmp(frame.name, auxflow_symbol_name(place->symbol)))
		frame.name = NULL;
	return frame;
}

#endif
