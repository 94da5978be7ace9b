#include "srcline/visit.h"

#include "srcline/copies.h"
#include "srcline/line_table.h"

#include <dwarf.h>
#include <stdlib.h>

struct dwarf_reader {
	struct dwarf_lines lines;
	struct copies copies;
	struct dwarf_reader *next;
};

struct visit {
	struct dwarf_lines *lines;
	const struct auxflow_source_visitor *visitor;
	Dwarf_Die unit;
	struct copies *copies;
};

static int visit_rows(struct visit *visit)
{
	Dwarf_Lines *rows;
	size_t count;

	if (dwarf_getsrclines(&visit->unit, &rows, &count) != 0)
		return 0;
	for (size_t i = 0; i < count; i++) {
		struct auxflow_source_row row;

		if (!line_table_row(rows, count, i, &row) ||
		    !unit_owns(visit->lines, &visit->unit, row.address))
			continue;
		row.address -= visit->lines->shift;
		row.end -= visit->lines->shift;
		row.file = dwarf_lines_full_path(visit->lines, &visit->unit, row.file);
		if (visit->visitor->row(visit->visitor->self, &row))
			return -1;
	}
	return 0;
}

static int visit_functions(struct visit *visit, Dwarf_Die *entries)
{
	if (copies_read(visit->copies, &visit->unit, entries))
		return -1;
	for (struct function_copy *copy = visit->copies->first; copy; copy = copy->next)
		if (visit->visitor->function(visit->visitor->self, &copy->function))
			return -1;
	return 0;
}

/* Link-time optimisation makes units of code from many files, and calls them "<artificial>". */
static int visit_unit(struct visit *visit, Dwarf_Die *entries)
{
	const char *name = dwarf_diename(entries);
	const char *file = name && *name != '<'
				   ? dwarf_lines_full_path(visit->lines, &visit->unit, name)
				   : NULL;
	int wanted = visit->visitor->unit(visit->visitor->self, file);

	if (wanted <= 0)
		return wanted;
	return visit_rows(visit) ? -1 : visit_functions(visit, entries);
}

static int visit_part(struct copies *copies, const struct auxflow_source_visitor *visitor)
{
	struct visit visit = { copies->definitions.lines, visitor, .copies = copies };
	Dwarf *dwarf = visit.lines->dwarf;
	size_t seen = 0, part_count = visitor->part_count ? visitor->part_count : 1;
	Dwarf_CU *position = NULL;
	Dwarf_Die split;
	uint8_t type;
	int result = 0;

	while (!result && dwarf &&
	       dwarf_get_units(dwarf, position, &position, NULL, &type, &visit.unit, NULL) == 0) {
		if ((type == DW_UT_compile || type == DW_UT_skeleton) &&
		    dwarf_lines_has_code(visit.lines, &visit.unit) &&
		    seen++ % part_count == visitor->part)
			result = visit_unit(
				&visit, dwarf_lines_entries_of(visit.lines, &visit.unit, &split));
	}
	return visit.lines->out_of_memory ? -1 : result;
}

static void free_reader(struct dwarf_reader *reader)
{
	copies_free(&reader->copies);
	dwarf_lines_close(&reader->lines);
	free(reader);
}

/* All that touches the shared ELF file is done here, under the lock. NULL if out of memory. */
static struct dwarf_reader *take_reader(const struct dwarf_lines *lines,
					struct dwarf_readers *readers)
{
	struct dwarf_reader *reader = readers->idle;

	if (reader) {
		readers->idle = reader->next;
		return reader;
	}
	if (!(reader = calloc(1, sizeof(*reader))))
		return NULL;
	reader->copies.definitions.lines = &reader->lines;
	if (dwarf_lines_copy(&reader->lines, lines) && !copies_read_parts(&reader->copies))
		return reader;
	free_reader(reader);
	return NULL;
}

int dwarf_visit(struct dwarf_lines *lines, struct dwarf_readers *readers, pthread_mutex_t *lock,
		const struct auxflow_source_visitor *visitor)
{
	/* A copy does not know the folder in which to seek .dwo files. */
	if (visitor->part_count <= 1 || !lines->dwarf || lines->is_split) {
		struct copies copies = { .definitions.lines = lines };
		int result = visit_part(&copies, visitor);

		copies_free(&copies);
		return result;
	}

	struct dwarf_reader *reader = take_reader(lines, readers);

	if (!reader)
		return -1;
	pthread_mutex_unlock(lock);

	bool failed = (!reader->lines.range_count && !dwarf_lines_index(&reader->lines)) ||
		      visit_part(&reader->copies, visitor);

	pthread_mutex_lock(lock);
	reader->next = readers->idle;
	readers->idle = reader;
	return failed ? -1 : 0;
}

void dwarf_readers_free(struct dwarf_readers *readers)
{
	while (readers->idle) {
		struct dwarf_reader *reader = readers->idle;

		readers->idle = reader->next;
		free_reader(reader);
	}
}
