#include "units.h"

#include "entries.h"
#include <stdlib.h>

/* A row waits for the unit's functions, which say whose code it is. */
struct row {
	uint64_t address, end;
	uint64_t ran;
	struct source *source;
	const struct function *host;
	struct function *copy;
	uint32_t line;
	bool starts_statement;
};

struct reader {
	struct sources *sources;
	const struct binary *binary;
	struct row *rows; /* of the current unit, by address */
	size_t row_count, row_capacity;
	size_t wanted_units;
};

static struct mark mark_at(const struct reader *reader, const struct row *row, uint64_t address)
{
	const void *owner =
		row->host ? (const void *)row->host
			  : auxflow_counted_locate(reader->binary->counted, address).symbol;
	struct auxflow_counted_instruction counts = binary_counts(reader->binary, address);

	return (struct mark){ row->line,  owner ? owner : reader->binary,
			      row->copy,  address,
			      counts.ran, counts.taken };
}

/* A line with a branch is listed even if no statement begins in it, for lcov expects that. */
static int mark_branches(const struct reader *reader, const struct row *row)
{
	struct auxflow_x86_instruction instruction;

	for (uint64_t address = row->address;
	     address < row->end && binary_instruction(reader->binary, address, &instruction);
	     address += instruction.length) {
		if (instruction.branch != AUXFLOW_X86_CONDITIONAL)
			continue;

		struct mark mark = mark_at(reader, row, address);

		if (marks_add(&row->source->branches, mark) || marks_add(&row->source->lines, mark))
			return -1;
	}
	return 0;
}

/*
 * An optimiser moves instructions out of code that may never run, so a line counts only where one
 * of its statements begins, and in the rows that continue a statement that has run.
 */
static int mark_rows(struct reader *reader)
{
	bool statement_ran = false;

	for (size_t i = 0; i < reader->row_count; i++) {
		const struct row *row = &reader->rows[i];

		statement_ran = statement_ran && row->line == row[-1].line &&
				row->source == row[-1].source && row->address == row[-1].end;
		if (!row->line || source_is_left_out(reader->sources, row->source))
			continue;
		if (row->starts_statement || statement_ran) {
			struct mark mark = mark_at(reader, row, row->address);

			mark.ran = row->ran;
			statement_ran |= mark.ran > 0;
			if (marks_add(&row->source->lines, mark))
				return -1;
		}
		if (mark_branches(reader, row))
			return -1;
	}
	reader->row_count = 0;
	return 0;
}

static int visit_row(void *self, const struct auxflow_source_row *row)
{
	struct reader *reader = self;
	struct source *source = source_named(reader->sources, row->file);

	if (!source || auxflow_grow(&reader->rows, &reader->row_capacity, reader->row_count + 1,
				    sizeof(*reader->rows)))
		return -1;
	reader->rows[reader->row_count++] = (struct row){
		.address = row->address,
		.end = row->end,
		.ran = binary_counts(reader->binary, row->address).ran,
		.source = source,
		.line = row->line,
		.starts_statement = row->starts_statement,
	};
	return 0;
}

static size_t first_row_from(const struct reader *reader, uint64_t address)
{
	return first_address_from(reader->rows, reader->row_count, sizeof(*reader->rows), address);
}

/* Of the copies around a row, its line belongs to the one whose definition is nearest above. */
static void claim_rows(struct reader *reader, struct auxflow_source_range range,
		       const struct source *source, struct function *copy)
{
	for (size_t i = first_row_from(reader, range.start); i < reader->row_count; i++) {
		struct row *row = &reader->rows[i];

		if (row->address > range.start && row->address >= range.end)
			break;
		if (!copy->is_inlined && range.end > range.start)
			row->host = copy;
		if (row->source == source && row->line >= copy->line &&
		    (!row->copy || row->copy->line < copy->line))
			row->copy = copy;
	}
}

/* The lines of the call and of the function's head have no code, and take no part in a loop. */
static void limit_head(struct reader *reader, const struct function *copy, uint64_t start,
		       uint64_t entries)
{
	size_t first = first_row_from(reader, start);

	for (size_t i = first; i < reader->row_count && reader->rows[i].end == start; i++) {
		if (copy->is_inlined && reader->rows[i].line != copy->line)
			continue;
		for (; first <= i; first++)
			if (reader->rows[first].ran > entries)
				reader->rows[first].ran = entries;
		break;
	}
}

static int visit_function(void *self, const struct auxflow_source_function *function)
{
	struct reader *reader = self;
	struct source *source = source_named(reader->sources, function->frame.file);
	struct function *copy = auxflow_arena_alloc(&reader->sources->arena, sizeof(*copy));

	if (!source || !copy)
		return -1;
	*copy = (struct function){
		.name = function->frame.function,
		.line = function->frame.line,
		.column = function->column,
		.listed_line = function->outer_line ? function->outer_line : function->frame.line,
		.is_inlined = function->inlined,
		.has_run = !function->inlined && any_code_ran(reader->binary, function),
	};
	for (size_t i = 0; i < function->range_count; i++)
		claim_rows(reader, function->ranges[i], source, copy);
	for (size_t i = 0; i < function->start_count; i++) {
		uint64_t start = function->starts[i];

		claim_rows(reader, (struct auxflow_source_range){ start, start }, source, copy);
		limit_head(reader, copy, start, entries_at(reader->binary, function, start));
	}
	if (!copy->line || source_is_left_out(reader->sources, source))
		return 0;
	return entries_count(reader->binary, function, &copy->entries)
		       ? -1
		       : functions_add(&source->functions, copy);
}

static int visit_unit(void *self, const char *file)
{
	struct reader *reader = self;
	const struct source *source = file ? source_named(reader->sources, file) : NULL;

	if (mark_rows(reader) || (file && !source))
		return -1;
	return !source || !source_is_left_out(reader->sources, source);
}

static int note_unit(void *self, const char *file)
{
	int wanted = visit_unit(self, file);

	((struct reader *)self)->wanted_units += wanted > 0;
	return wanted < 0 ? -1 : 0;
}

int units_count(struct sources *sources, struct binary *binary, struct auxflow_error *error)
{
	struct reader reader = { .sources = sources };
	struct auxflow_source_visitor visitor = { .size = sizeof(visitor),
						  .self = &reader,
						  .unit = note_unit };
	int result = auxflow_source_visit(binary->counted->map, &visitor, error);

	binary->unit_count = reader.wanted_units;
	return result;
}

int units_add(struct sources *sources, const struct unit_share *share, struct auxflow_error *error)
{
	struct reader reader = { .sources = sources, .binary = share->binary };
	struct auxflow_source_visitor visitor = { sizeof(visitor),  &reader,	    visit_unit,
						  visit_row,	    visit_function, share->part,
						  share->part_count };
	int result = auxflow_source_visit(share->binary->counted->map, &visitor, error);

	if (!result && mark_rows(&reader))
		result = auxflow_out_of_memory(error);
	free(reader.rows);
	return result;
}
