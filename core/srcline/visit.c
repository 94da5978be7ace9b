#include "srcline/visit.h"

#include "srcline/copies.h"
#include "srcline/line_table.h"

#include <dwarf.h>

struct visit {
	struct dwarf_lines *lines;
	const struct auxflow_source_visitor *visitor;
	Dwarf_Die unit;
	struct copies copies;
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
	if (copies_read(&visit->copies, &visit->unit, entries))
		return -1;
	for (struct function_copy *copy = visit->copies.first; copy; copy = copy->next)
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

	if (!dwarf_lines_has_code(visit->lines, &visit->unit))
		return 0;

	int wanted = visit->visitor->unit(visit->visitor->self, file);

	if (wanted <= 0)
		return wanted;
	return visit_rows(visit) ? -1 : visit_functions(visit, entries);
}

int dwarf_visit(struct dwarf_lines *lines, const struct auxflow_source_visitor *visitor)
{
	Dwarf *dwarf = lines->dwarf;
	struct visit visit = { .lines = lines,
			       .visitor = visitor,
			       .copies.definitions.lines = lines };
	Dwarf_CU *position = NULL;
	Dwarf_Die split;
	uint8_t type;
	int result = 0;

	while (!result && dwarf &&
	       dwarf_get_units(dwarf, position, &position, NULL, &type, &visit.unit, &split) == 0) {
		bool is_split = type == DW_UT_skeleton && split.cu;

		if (type == DW_UT_compile || type == DW_UT_skeleton)
			result = visit_unit(&visit, is_split ? &split : &visit.unit);
	}
	copies_free(&visit.copies);
	return result;
}
