#include "source/survey.h"

#include "source/line_table.h"

#include <dwarf.h>

struct survey {
	struct dwarf_lines *lines;
	const struct auxflow_source_visitor *visitor;
	Dwarf_Die unit;
};

/* Units also describe copies that the linker dropped, at address zero or on top of the kept one. */
static bool was_kept(const struct survey *survey, uint64_t address)
{
	const Dwarf_Die *owner = dwarf_lines_unit_at(survey->lines, address);

	return owner && owner->cu == survey->unit.cu;
}

static int visit_rows(struct survey *survey)
{
	Dwarf_Lines *rows;
	size_t count;

	if (dwarf_getsrclines(&survey->unit, &rows, &count) != 0)
		return 0;
	for (size_t i = 0; i < count; i++) {
		struct auxflow_source_row row;

		if (!line_table_row(rows, count, i, &row) || !was_kept(survey, row.address))
			continue;
		row.address -= survey->lines->shift;
		row.end -= survey->lines->shift;
		row.file = dwarf_lines_full_path(survey->lines, &survey->unit, row.file);
		if (survey->visitor->row(survey->visitor->self, &row))
			return -1;
	}
	return 0;
}

/* A function in several parts begins with the one that is listed first. */
static bool find_entry(Dwarf_Die *function, Dwarf_Addr *entry)
{
	Dwarf_Addr base, end;

	return dwarf_entrypc(function, entry) == 0 ||
	       dwarf_ranges(function, 0, &base, entry, &end) > 0;
}

/* After link-time optimisation the declaration is in another unit, with other file numbers. */
static const char *declaring_file(struct dwarf_lines *lines, Dwarf_Die *function)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number;
	Dwarf_Files *files;
	Dwarf_Die unit;

	if (dwarf_formudata(dwarf_attr_integrate(function, DW_AT_decl_file, &attribute), &number) ||
	    !dwarf_cu_die(attribute.cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL) ||
	    dwarf_getsrcfiles(&unit, &files, NULL))
		return NULL;
	return dwarf_lines_full_path(lines, &unit, dwarf_filesrc(files, number, NULL, NULL));
}

static int visit_function(struct survey *survey, Dwarf_Die *entry, bool inlined)
{
	struct auxflow_source_function function = { .inlined = inlined };
	int line;

	if (!find_entry(entry, &function.entry) || !was_kept(survey, function.entry) ||
	    dwarf_decl_line(entry, &line) != 0)
		return 0;
	function.entry -= survey->lines->shift;
	function.frame = (struct auxflow_source_frame){
		.file = declaring_file(survey->lines, entry),
		.function = dwarf_lines_function_name(entry),
		.line = (uint32_t)line,
	};
	if (!function.frame.file || !function.frame.function)
		return 0;
	return survey->visitor->function(survey->visitor->self, &function);
}

/* NOLINTNEXTLINE(misc-no-recursion): the depth is bounded */
static int visit_functions(struct survey *survey, Dwarf_Die *scope, size_t depth)
{
	Dwarf_Die child;

	if (depth == DEEPEST_INLINING)
		return 0;
	for (int end = dwarf_child(scope, &child); !end; end = dwarf_siblingof(&child, &child)) {
		int tag = dwarf_tag(&child);
		bool inlined = tag == DW_TAG_inlined_subroutine;

		if ((inlined || tag == DW_TAG_subprogram) &&
		    visit_function(survey, &child, inlined))
			return -1;
		if (visit_functions(survey, &child, depth + 1))
			return -1;
	}
	return 0;
}

/* Link-time optimisation makes units of code from many files, and calls them "<artificial>". */
static int visit_unit(struct survey *survey, Dwarf_Die *entries)
{
	const char *name = dwarf_diename(entries);
	const char *file = name && *name != '<'
				   ? dwarf_lines_full_path(survey->lines, &survey->unit, name)
				   : NULL;

	if (!dwarf_lines_has_code(survey->lines, &survey->unit))
		return 0;

	int wanted = survey->visitor->unit(survey->visitor->self, file);

	if (wanted <= 0)
		return wanted;
	return visit_rows(survey) ? -1 : visit_functions(survey, entries, 0);
}

int dwarf_survey(struct dwarf_lines *lines, const struct auxflow_source_visitor *visitor)
{
	Dwarf *dwarf = lines->dwarf;
	struct survey survey = { .lines = lines, .visitor = visitor };
	Dwarf_CU *position = NULL;
	Dwarf_Die split;
	uint8_t type;

	while (dwarf && dwarf_get_units(dwarf, position, &position, NULL, &type, &survey.unit,
					&split) == 0) {
		bool is_split = type == DW_UT_skeleton && split.cu;

		if ((type == DW_UT_compile || type == DW_UT_skeleton) &&
		    visit_unit(&survey, is_split ? &split : &survey.unit))
			return -1;
	}
	return 0;
}
