/* The fields srcline and srccode. */
#include "script/print/parts.h"
#include <auxflow/source.h>
#include <private/image.h>
#include <stdlib.h>

/* What these fields carry from line to line. */
struct source_code {
	struct auxflow_table shown;   /* by thread: the last frame whose text was printed */
	struct auxflow_table numbers; /* by image: its place in @failures, from 1 */
	uint32_t *failures;	      /* how many lookups in a row found no line */
	size_t failure_capacity;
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
	auxflow_table_free(&source_code->numbers, NULL);
	free(source_code->failures);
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

/* 0, and a failed line, if out of memory. */
static uint32_t number_of(const struct line *line, const struct auxflow_image *image)
{
	struct source_code *source_code = line->source_code;
	uint32_t *number = entry_of(line, &source_code->numbers, (uintptr_t)image, sizeof(*number));

	if (!number || *number)
		return number ? *number : 0;
	if (auxflow_grow(&source_code->failures, &source_code->failure_capacity,
			 source_code->numbers.count + 1, sizeof(*source_code->failures))) {
		line->out->failed = true;
		return 0;
	}
	*number = (uint32_t)source_code->numbers.count;
	source_code->failures[*number] = 0;
	return *number;
}

/* perf stops asking about an image for good, once too many of its addresses had no line. */
bool source_line_is_given_up(struct source_code *source_code, struct edge_facts facts,
			     uint32_t patience)
{
	uint32_t *failures = &source_code->failures[facts.source_image];

	if (*failures > patience)
		return true;
	*failures = facts.has_source_line ? 0 : *failures + 1;
	return false;
}

/* Returns the line if the image has not been given up already. */
static const struct auxflow_source_frame *
look_up(const struct line *line, const struct auxflow_location *place, struct edge_facts *facts)
{
	uint32_t patience = line->printer->dialect->source_line_failures;
	const struct auxflow_source_frame *frame = NULL;

	facts->source_image = number_of(line, place->map->image);
	if (facts->source_image && line->source_code->failures[facts->source_image] <= patience)
		frame = auxflow_source_line(place->map, place->offset);
	facts->has_source_line = frame != NULL;
	return frame;
}

void find_source_facts(const struct line *line, struct edge_facts *facts)
{
	struct auxflow_location place = line_location(line);

	if (place.map)
		look_up(line, &place, facts);
}

const struct auxflow_source_frame *find_source_line(const struct line *line,
						    const struct auxflow_location *place)
{
	uint32_t patience = line->printer->dialect->source_line_failures;

	if (!patience)
		return auxflow_source_line(place->map, place->offset);
	if (!line->source_code)
		return line->sample->note & NOTE_NO_SOURCE_LINE
			       ? NULL
			       : auxflow_source_line(place->map, place->offset);

	struct edge_facts facts = { 0 };
	const struct auxflow_source_frame *frame = look_up(line, place, &facts);

	return facts.source_image && !source_line_is_given_up(line->source_code, facts, patience)
		       ? frame
		       : NULL;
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
