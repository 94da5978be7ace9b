/* The fields srcline and srccode. */
#include "sample/source_lines.h"
#include "script/print/parts.h"
#include <private/image.h>
#include <stdlib.h>

/* What these fields carry from line to line. */
struct source_code {
	struct auxflow_table shown; /* by thread: the last frame whose text was printed */
	struct source_lines lines;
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
	source_lines_free(&source_code->lines);
	auxflow_arena_free(&source_code->arena);
	free(source_code);
}

static void archive_shown(void *arena, struct auxflow_archive *archive,
			  struct auxflow_table_slot *slot)
{
	if (!slot->value)
		slot->value = auxflow_arena_alloc(arena, sizeof(struct auxflow_source_frame));

	struct auxflow_source_frame *shown = auxflow_archive_need(archive, slot->value);

	if (!shown)
		return;
	AUXFLOW_ARCHIVE(archive, slot->key);
	AUXFLOW_ARCHIVE(archive, shown->line);
	shown->file = auxflow_archive_string(archive, shown->file);
}

void source_code_checkpoint(struct source_code *source_code, struct auxflow_archive *archive)
{
	auxflow_archive_table(archive, &source_code->shown, archive_shown, &source_code->arena);
	source_lines_checkpoint(&source_code->lines, archive);
}

bool source_line_is_given_up(struct source_code *source_code, struct edge_facts facts,
			     uint32_t most_failures)
{
	return !source_lines_count(&source_code->lines, most_failures, facts.source_image,
				   facts.has_source_line);
}

void find_source_facts(const struct line *line, struct edge_facts *facts)
{
	struct source_lines *lines = &line->source_code->lines;
	struct auxflow_location place = line_location(line);

	if (!place.map)
		return;
	facts->source_image = source_lines_number(lines, place.map->image);
	facts->has_source_line = source_line_at(line->printer->dialect, &place) != NULL;
	line->out->failed |= lines->out_of_memory;
}

/* NULL if unknown. @place must have a map. If memory runs out, the line's text fails. */
static const struct auxflow_source_frame *find_source_line(const struct line *line,
							   const struct auxflow_location *place)
{
	const struct dialect *dialect = line->printer->dialect;

	if (!line->source_code)
		return dialect->source_line_failures && line->sample->sink_data & LACKS_SOURCE_LINE
			       ? NULL
			       : source_line_at(dialect, place);

	const struct auxflow_source_frame *frame =
		source_lines_find(&line->source_code->lines, dialect, place);

	line->out->failed |= line->source_code->lines.out_of_memory;
	return frame;
}

struct inlined_frames find_inlined_frames(const struct line *line,
					  const struct auxflow_location *place)
{
	struct source_lines *lines = line->source_code ? &line->source_code->lines : NULL;
	struct inlined_frames frames = { 0 };

	if (line->printer->options->inlined_frames)
		frames = source_lines_inlined(lines, line->printer->dialect, place);
	line->out->failed |= lines && lines->out_of_memory;
	return frames;
}

void put_file_and_line(const struct line *line, const struct auxflow_source_frame *frame)
{
	auxflow_text_string(line->out, line->printer->options->full_source_paths
					       ? frame->file
					       : basename(frame->file));
	put_char(line->out, ':');
	put_unsigned(line->out, frame->line, 0);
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
		put_file_and_line(line, frame);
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
		auxflow_table_entry(&line->source_code->shown, task ? task->thread : 0,
				    &line->source_code->arena, sizeof(*shown));

	line->out->failed |= !shown;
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
