#include "sources.h"

#include <auxflow/source.h>
#include <limits.h>
#include <stdlib.h>

struct survey {
	struct sources *sources;
	const struct binary *binary;
	struct auxflow_source_row last;
	bool statement_ran; /* the one that the last row began or continued */
	bool has_wanted_unit;
};

static struct source *source_at(struct sources *sources, const char *path, bool is_missing)
{
	uint64_t hash = auxflow_hash_bytes(0, path, strlen(path));
	struct source *source;

	for (; (source = auxflow_table_get(&sources->by_path, hash)); hash++)
		if (!strcmp(source->path, path))
			return source;
	source = auxflow_arena_alloc(&sources->arena, sizeof(*source));
	if (!source || !(source->path = auxflow_arena_string(&sources->arena, path)) ||
	    auxflow_grow(&sources->items, &sources->capacity, sources->count + 1,
			 sizeof(*sources->items)) ||
	    auxflow_table_put(&sources->by_path, hash, source))
		return NULL;
	source->is_missing = is_missing;
	return sources->items[sources->count++] = source;
}

/* Units reach one header by different ways. NULL if out of memory. */
static struct source *source_named(struct sources *sources, const char *name)
{
	struct source *source = auxflow_table_get(&sources->by_name, (uintptr_t)name);
	char path[PATH_MAX];

	if (source)
		return source;

	bool exists = realpath(name, path);

	source = source_at(sources, exists ? path : name, !exists);
	return source && !auxflow_table_put(&sources->by_name, (uintptr_t)name, source) ? source
											: NULL;
}

static bool is_left_out(const struct survey *survey, const struct source *source)
{
	return source->is_missing && !survey->sources->with_missing;
}

static int add_mark(struct source *source, enum mark_kind kind, struct mark mark)
{
	struct marks *marks = &source->marks[kind];

	if (auxflow_grow(&marks->items, &marks->capacity, marks->count + 1, sizeof(mark)))
		return -1;
	marks->items[marks->count++] = mark;
	return 0;
}

static struct mark mark_at(const struct survey *survey, uint32_t line, uint64_t address)
{
	const void *symbol = binary_symbol(survey->binary, address);
	struct counts counts = binary_counts(survey->binary, address);

	return (struct mark){ line, symbol ? symbol : survey->binary, address, counts.ran,
			      counts.taken };
}

/* A line with a branch is listed even if no statement begins in it, for lcov expects that. */
static int mark_branches(const struct survey *survey, struct source *source,
			 const struct auxflow_source_row *row)
{
	struct auxflow_x86_instruction instruction;

	for (uint64_t address = row->address;
	     address < row->end && binary_instruction(survey->binary, address, &instruction);
	     address += instruction.length) {
		if (instruction.branch != AUXFLOW_X86_CONDITIONAL)
			continue;

		struct mark mark = mark_at(survey, row->line, address);

		if (add_mark(source, MARK_BRANCH, mark) || add_mark(source, MARK_LINE, mark))
			return -1;
	}
	return 0;
}

/*
 * An optimiser moves instructions out of code that may never run, so a line counts only where one
 * of its statements begins, and in the rows that continue a statement that has run.
 */
static int visit_row(void *self, const struct auxflow_source_row *row)
{
	struct survey *survey = self;
	struct source *source = source_named(survey->sources, row->file);
	bool continues = survey->statement_ran && row->line == survey->last.line &&
			 row->file == survey->last.file && row->address == survey->last.end;

	if (!source)
		return -1;
	survey->last = *row;
	survey->statement_ran = continues;
	if (!row->line || is_left_out(survey, source))
		return 0;
	if (row->starts_statement || continues) {
		struct mark mark = mark_at(survey, row->line, row->address);

		survey->statement_ran |= mark.ran > 0;
		if (add_mark(source, MARK_LINE, mark))
			return -1;
	}
	return mark_branches(survey, source, row);
}

static int visit_function(void *self, const struct auxflow_source_function *function)
{
	const struct survey *survey = self;
	struct source *source = source_named(survey->sources, function->frame.file);
	struct counts counts = binary_counts(survey->binary, function->entry);
	struct mark mark = { .line = function->frame.line,
			     .owner = function->frame.function,
			     .ran = counts.ran };

	if (!source)
		return -1;
	/* A gap in the trace can hide the way in, or what followed a jump. */
	if (!function->inlined && counts.looped_to && counts.ran)
		mark.ran = counts.ran > counts.looped_to ? counts.ran - counts.looped_to : 1;
	return !mark.line || is_left_out(survey, source) ? 0
							 : add_mark(source, MARK_FUNCTION, mark);
}

static int visit_unit(void *self, const char *file)
{
	const struct survey *survey = self;
	const struct source *source = file ? source_named(survey->sources, file) : NULL;

	if (!source)
		return file ? -1 : 1;
	return !is_left_out(survey, source);
}

static int note_unit(void *self, const char *file)
{
	int wanted = visit_unit(self, file);

	((struct survey *)self)->has_wanted_unit |= wanted > 0;
	return wanted < 0 ? -1 : 0;
}

int sources_are_lacking(struct sources *sources, const struct auxflow_map *map, bool *lacking)
{
	struct survey survey = { .sources = sources };
	struct auxflow_source_visitor visitor = { .size = sizeof(visitor),
						  .self = &survey,
						  .unit = note_unit };
	struct auxflow_error ignored;
	int result = auxflow_source_visit(map, &visitor, &ignored);

	*lacking = !survey.has_wanted_unit;
	return result;
}

int sources_add(struct sources *sources, const struct binary *binary, struct auxflow_error *error)
{
	struct survey survey = { .sources = sources, .binary = binary };
	struct auxflow_source_visitor visitor = { sizeof(visitor), &survey, visit_unit, visit_row,
						  visit_function };

	return auxflow_source_visit(binary->map, &visitor, error);
}

void sources_free(struct sources *sources)
{
	for (size_t i = 0; i < sources->count; i++)
		for (size_t kind = 0; kind < MARK_KINDS; kind++)
			free(sources->items[i]->marks[kind].items);
	free(sources->items);
	auxflow_table_free(&sources->by_name, NULL);
	auxflow_table_free(&sources->by_path, NULL);
	auxflow_arena_free(&sources->arena);
}
