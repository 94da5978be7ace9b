/*
 * Source lines as perf finds them. Some releases stop asking about an image for good once too many
 * of its addresses in a row had no line, so lookups must be made in output order, on one thread.
 */
#ifndef COMPAT_SAMPLE_SOURCE_LINES_H
#define COMPAT_SAMPLE_SOURCE_LINES_H

#include "options/dialect.h"
#include <auxflow/shards.h>
#include <auxflow/source.h>
#include <auxflow/util.h>

/* Start with zeroes. */
struct source_lines {
	struct auxflow_table numbers; /* by image: its place in @failures, from 1 */
	uint32_t *failures;	      /* how many lookups in a row found no line */
	size_t failure_capacity;
	struct auxflow_arena arena;
	bool out_of_memory;
};

void source_lines_free(struct source_lines *lines);
void source_lines_checkpoint(struct source_lines *lines, struct auxflow_archive *archive);

/* Returns NULL if the line is unknown or the image has been given up. @place must have a map. */
const struct auxflow_source_frame *source_lines_find(struct source_lines *lines,
						     const struct dialect *dialect,
						     const struct auxflow_location *place);

/*
 * The two halves of source_lines_find(), for a caller that caches the first. That one looks the
 * line up without counting, and sets *@image to the image's number, or to 0 if out of memory.
 */
const struct auxflow_source_frame *source_lines_peek(struct source_lines *lines,
						     const struct dialect *dialect,
						     const struct auxflow_location *place,
						     uint32_t *image);

/* Counts a lookup. Returns false if perf would not make it. */
static inline bool source_lines_count(struct source_lines *lines, uint32_t most_failures,
				      uint32_t image, bool found)
{
	uint32_t *failures = &lines->failures[image];

	if (*failures > most_failures)
		return false;
	*failures = found ? 0 : *failures + 1;
	return true;
}

#endif
