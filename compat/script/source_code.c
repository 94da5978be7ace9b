/* The fields srcline and srccode. */
#include "script/parts.h"
#include <auxflow/source.h>
#include <stdlib.h>

/* What these fields carry from line to line. */
struct source_code {
	struct auxflow_table shown;    /* by thread: the last frame whose text was printed */
	struct auxflow_table failures; /* by image: how many lookups in a row found no line */
	struct auxflow_arena arena;
};

struct source_code *source_code_create(void)
{
	return calloc(1, sizeof(struct source_code));
}

void source_code_destroy(struct source_code *source_code)
{
	if (!source_code)
		return;
	auxflow_table_free(&source_code->shown, NULL);
	auxflow_table_free(&source_code->failures, NULL);
	auxflow_arena_free(&source_code->arena);
	free(source_code);
}

/* An entry of @size bytes, which start as zeroes. NULL, and a failed line, if out of memory. */
static void *entry_of(const struct line *line, struct auxflow_table *table, uint64_t key,
		      size_t size)
{
	void *entry = auxflow_table_entry(table, key, &line->source_code->arena, size);

	line->out->failed |= !entry;
	return entry;
}

/* perf stops asking about an image for good, once too many of its addresses had no line. */
const struct auxflow_source_frame *find_source_line(const struct line *line,
						    const struct auxflow_location *place)
{
	uint32_t patience = line->printer->dialect->source_line_failures;

	if (!patience)
		return auxflow_source_line(place->map, place->offset);

	uint32_t *failures = entry_of(line, &line->source_code->failures,
				      (uintptr_t)place->map->image, sizeof(*failures));

	if (!failures || *failures > patience)
		return NULL;

	const struct auxflow_source_frame *frame = auxflow_source_line(place->map, place->offset);

	*failures = frame ? 0 : *failures + 1;
	return frame;
}

void put_source_line(const struct line *line, const struct auxflow_location *place,
		     const char *prefix)
{
	if (!place->map)
		return;

	const struct auxflow_source_frame *frame = find_source_line(line, place);

	if (frame && !frame->line && !strcmp(frame->file, "??"))
		return;
	auxflow_text_string(line->out, prefix);
	if (frame) {
		auxflow_text_string(line->out, line->printer->options->full_source_paths
						       ? frame->file
						       : basename(frame->file));
		put_char(line->out, ':');
		put_unsigned(line->out, frame->line, 0);
	} else {
		auxflow_text_string(line->out, auxflow_image_short_name(place->map->image));
		put_char(line->out, '[');
		put_hex(line->out, auxflow_source_address(place->map, place->offset), 0);
		put_char(line->out, ']');
	}
}

void put_source_code(const struct line *line, const struct auxflow_location *place)
{
	const struct auxflow_task *task = line->sample->context->task;
	const struct auxflow_source_frame *frame =
		place->map ? find_source_line(line, place) : NULL;
	size_t length;

	if (!frame)
		return;

	struct auxflow_source_frame *shown =
		entry_of(line, &line->source_code->shown, task ? task->thread : 0, sizeof(*shown));

	if (!shown ||
	    (shown->file && shown->line == frame->line && !strcmp(shown->file, frame->file)))
		return;

	const char *text = auxflow_source_text(place->map, frame, &length);

	if (!text)
		return;
	*shown = *frame;
	auxflow_text_printf(line->out, "|%-8u %.*s\n", frame->line, (int)length, text);
}

void print_source_line(struct line *line)
{
	struct auxflow_location place = line_location(line);

	if (!line_has_frames(line))
		put_source_line(line, &place, "\n  ");
}

void print_source_code(struct line *line)
{
	struct auxflow_location place = line_location(line);

	put_source_code(line, &place);
}
