#include "sample/source_lines.h"

#include <stdlib.h>

void source_lines_free(struct source_lines *lines)
{
	auxflow_table_free(&lines->numbers, NULL);
	auxflow_table_free(&lines->inlined, NULL);
	free(lines->failures);
	auxflow_arena_free(&lines->arena);
}

static uint32_t number_of(struct source_lines *lines, const struct auxflow_image *image)
{
	uint32_t *number = auxflow_table_entry(&lines->numbers, (uintptr_t)image, &lines->arena,
					       sizeof(*number));

	if (number && *number)
		return *number;
	if (!number || auxflow_grow(&lines->failures, &lines->failure_capacity,
				    lines->numbers.count + 1, sizeof(*lines->failures))) {
		lines->out_of_memory = true;
		return 0;
	}
	*number = (uint32_t)lines->numbers.count;
	lines->failures[*number] = 0;
	return *number;
}

static void archive_failures(void *argument, struct auxflow_archive *archive,
			     struct auxflow_table_slot *slot)
{
	struct source_lines *lines = argument;
	const struct auxflow_image *image = auxflow_archive_image_key(archive, slot);
	uint32_t number = slot->value ? *(uint32_t *)slot->value : number_of(lines, image);

	if (auxflow_archive_need(archive, number ? lines : NULL))
		AUXFLOW_ARCHIVE(archive, lines->failures[number]);
}

void source_lines_checkpoint(struct source_lines *lines, struct auxflow_archive *archive)
{
	auxflow_archive_table(archive, &lines->numbers, archive_failures, lines);
}

static bool is_too_low(const struct dialect *dialect, const struct auxflow_location *place)
{
	return auxflow_source_address(place->map, place->offset) < dialect->first_source_address;
}

const struct auxflow_source_frame *source_line_at(const struct dialect *dialect,
						  const struct auxflow_location *place)
{
	if (is_too_low(dialect, place))
		return NULL;
	return (dialect->libdw_lines ? auxflow_source_stated_line
				     : auxflow_source_line)(place->map, place->offset);
}

const struct auxflow_source_frame *source_lines_peek(struct source_lines *lines,
						     const struct dialect *dialect,
						     const struct auxflow_location *place,
						     uint32_t *image)
{
	*image = number_of(lines, place->map->image);
	if (!*image || lines->failures[*image] > dialect->source_line_failures)
		return NULL;
	return source_line_at(dialect, place);
}

const struct auxflow_source_frame *source_lines_find(struct source_lines *lines,
						     const struct dialect *dialect,
						     const struct auxflow_location *place)
{
	if (!dialect->source_line_failures)
		return source_line_at(dialect, place);

	uint32_t image;
	const struct auxflow_source_frame *frame = source_lines_peek(lines, dialect, place, &image);

	if (image)
		source_lines_count(lines, dialect->source_line_failures, image, frame);
	return frame;
}

/* perf keeps the frames that it has found, even once it has given up on their image. */
static bool may_have_frames(struct source_lines *lines, const struct dialect *dialect,
			    const struct auxflow_location *place)
{
	uint32_t image = number_of(lines, place->map->image);
	uint64_t key = auxflow_hash((uintptr_t)place->map->image, place->offset);

	if (!image || lines->failures[image] > dialect->source_line_failures)
		return auxflow_table_get(&lines->inlined, key);
	lines->out_of_memory |= auxflow_table_put(&lines->inlined, key, lines) != 0;
	return true;
}

struct inlined_frames source_lines_inlined(struct source_lines *lines,
					   const struct dialect *dialect,
					   const struct auxflow_location *place)
{
	struct auxflow_source_frames found = { 0 };

	if (place->symbol && !is_too_low(dialect, place) &&
	    (!lines || may_have_frames(lines, dialect, place)))
		found = auxflow_source_stated_frames(place->map, place->offset);
	if (found.count == 1 && !found.frames->function)
		found.count = 0;
	return (struct inlined_frames){ found.frames, found.count };
}
