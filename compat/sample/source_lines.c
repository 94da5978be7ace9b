#include "sample/source_lines.h"

#include <stdlib.h>

void source_lines_free(struct source_lines *lines)
{
	auxflow_table_free(&lines->numbers, NULL);
	auxflow_table_free(&lines->inlined, NULL);
	free(lines->failures);
	auxflow_arena_free(&lines->arena);
}

uint32_t source_lines_number(struct source_lines *lines, const struct auxflow_image *image)
{
	pthread_mutex_lock(&lines->lock);

	uint32_t *known = auxflow_table_entry(&lines->numbers, (uintptr_t)image, &lines->arena,
					      sizeof(*known));

	if (known && !*known)
		*known = (uint32_t)lines->numbers.count;

	uint32_t number = known ? *known : 0;

	pthread_mutex_unlock(&lines->lock);
	if (!number)
		lines->out_of_memory = true;
	return number;
}

bool source_lines_make_room(struct source_lines *lines, uint32_t image)
{
	if (auxflow_grow(&lines->failures, &lines->failure_capacity, (size_t)image + 1,
			 sizeof(*lines->failures))) {
		lines->out_of_memory = true;
		return false;
	}
	while (lines->failure_count <= image)
		lines->failures[lines->failure_count++] = 0;
	return true;
}

/* Returns a number that has its count of failures, or 0. */
static uint32_t number_of(struct source_lines *lines, const struct auxflow_image *image)
{
	uint32_t number = source_lines_number(lines, image);

	return number && source_lines_make_room(lines, number) ? number : 0;
}

/* An image keeps its number, since the keys of @inlined are made from it. */
static void archive_failures(void *argument, struct auxflow_archive *archive,
			     struct auxflow_table_slot *slot)
{
	struct source_lines *lines = argument;

	auxflow_archive_image_key(archive, slot);
	if (!slot->value)
		slot->value = auxflow_arena_alloc(&lines->arena, sizeof(uint32_t));

	uint32_t *number = auxflow_archive_need(archive, slot->value);

	if (number)
		AUXFLOW_ARCHIVE(archive, *number);
	if (number &&
	    auxflow_archive_need(archive, source_lines_make_room(lines, *number) ? lines : NULL))
		AUXFLOW_ARCHIVE(archive, lines->failures[*number]);
}

static void archive_inlined(void *lines, struct auxflow_archive *archive,
			    struct auxflow_table_slot *slot)
{
	AUXFLOW_ARCHIVE(archive, slot->key);
	slot->value = lines;
}

void source_lines_checkpoint(struct source_lines *lines, struct auxflow_archive *archive)
{
	auxflow_archive_table(archive, &lines->numbers, archive_failures, lines);
	auxflow_archive_table(archive, &lines->inlined, archive_inlined, lines);
}

static bool is_too_low(const struct dialect *dialect, const struct auxflow_location *place)
{
	return auxflow_source_address(place->map, place->offset) < dialect->first_libdw_address;
}

const struct auxflow_source_frame *source_line_at(const struct dialect *dialect,
						  const struct auxflow_location *place)
{
	if (is_too_low(dialect, place))
		return dialect->asks_addr2line ? auxflow_source_line(place->map, place->offset)
					       : NULL;
	return (dialect->libdw_lines ? auxflow_source_stated_line
				     : auxflow_source_line)(place->map, place->offset);
}

const struct auxflow_source_frame *source_lines_find(struct source_lines *lines,
						     const struct dialect *dialect,
						     const struct auxflow_location *place)
{
	if (!dialect->source_line_failures)
		return source_line_at(dialect, place);

	uint32_t image = number_of(lines, place->map->image);

	if (!image || lines->failures[image] > dialect->source_line_failures)
		return NULL;

	const struct auxflow_source_frame *frame = source_line_at(dialect, place);

	source_lines_count(lines, dialect->source_line_failures, image, frame);
	return frame;
}

/* perf keeps the frames that it has found, even once it has given up on their image. */
static bool may_have_frames(struct source_lines *lines, const struct dialect *dialect,
			    const struct auxflow_location *place)
{
	uint32_t image = number_of(lines, place->map->image);
	uint64_t key = auxflow_hash(auxflow_hash(0, image), place->offset);

	if (!image || lines->failures[image] > dialect->source_line_failures)
		return auxflow_table_get(&lines->inlined, key);
	if (auxflow_table_put(&lines->inlined, key, lines))
		lines->out_of_memory = true;
	return true;
}

struct inlined_frames source_lines_inlined(struct source_lines *lines,
					   const struct dialect *dialect,
					   const struct auxflow_location *place)
{
	struct auxflow_source_frames found = { 0 };
	bool is_low = place->symbol && is_too_low(dialect, place);

	if (place->symbol && (!is_low || dialect->asks_addr2line) &&
	    (!lines || may_have_frames(lines, dialect, place)))
		found = (is_low ? auxflow_source_frames
				: auxflow_source_stated_frames)(place->map, place->offset);
	if (found.count == 1 && !found.frames->function)
		found.count = 0;
	return (struct inlined_frames){ found.frames, found.count };
}
