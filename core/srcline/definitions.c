#include "srcline/definitions.h"

#include "srcline/attributes.h"

#include <dwarf.h>

struct parents {
	Dwarf_Die scope;
	Dwarf_Die function; /* the outermost; all zeroes if there is none */
};

/* NOLINTNEXTLINE(misc-no-recursion): the depth is bounded */
static int note_parents(struct definitions *definitions, struct parents around, size_t depth)
{
	Dwarf_Die child;

	if (depth == DEEPEST_INLINING)
		return 0;
	for (int end = dwarf_child(&around.scope, &child); !end;
	     end = dwarf_siblingof(&child, &child)) {
		struct parents inner = { child, around.function };
		int tag = dwarf_tag(&child);

		if (tag == DW_TAG_subprogram &&
		    (around.function.addr || !entry_has(&child, DW_AT_decl_line))) {
			struct parents *noted =
				auxflow_table_entry(&definitions->parents, (uintptr_t)child.addr,
						    &definitions->arena, sizeof(*noted));

			if (!noted)
				return -1;
			*noted = around;
		}
		if (tag == DW_TAG_subprogram && !around.function.addr)
			inner.function = child;
		if (tag != DW_TAG_inlined_subroutine && note_parents(definitions, inner, depth + 1))
			return -1;
	}
	return 0;
}

/* The entry that stands where the source has the function: in its class, or in another function. */
static Dwarf_Die first_declaration(Dwarf_Die entry)
{
	for (int i = 0; i < MOST_REFERENCES && entry_follow_origin(&entry); i++)
		continue;
	return entry;
}

static int find_parents(struct definitions *definitions, Dwarf_Die *entry, struct parents **found)
{
	Dwarf_Die declaration = first_declaration(*entry);
	struct parents top = { 0 };

	if (dwarf_diecu(&declaration, &top.scope, NULL, NULL) &&
	    !auxflow_table_get(&definitions->units, (uintptr_t)top.scope.addr) &&
	    (auxflow_table_put(&definitions->units, (uintptr_t)top.scope.addr, definitions) ||
	     note_parents(definitions, top, 0)))
		return -1;
	*found = auxflow_table_get(&definitions->parents, (uintptr_t)declaration.addr);
	return 0;
}

/* After link-time optimisation the declaration is in another unit, with other file numbers. */
static const char *declaring_file(struct dwarf_lines *lines, Dwarf_Die *entry)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number;
	Dwarf_Files *files;
	Dwarf_Die unit;

	if (dwarf_formudata(entry_attribute(entry, DW_AT_decl_file, &attribute), &number) ||
	    !dwarf_cu_die(attribute.cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL) ||
	    dwarf_getsrcfiles(&unit, &files, NULL))
		return NULL;
	return dwarf_lines_full_path(lines, &unit, dwarf_filesrc(files, number, NULL, NULL));
}

static uint32_t outer_line(struct dwarf_lines *lines, Dwarf_Die *outer,
			   const struct auxflow_source_frame *inner)
{
	const char *file = outer->addr ? declaring_file(lines, outer) : NULL;
	Dwarf_Word line;

	if (!file || strcmp(file, inner->file) != 0 || !entry_number(outer, DW_AT_decl_line, &line))
		return 0;
	return line < inner->line ? (uint32_t)line : 0;
}

int definitions_find(struct definitions *definitions, Dwarf_Die *entry,
		     struct auxflow_source_function *function)
{
	struct parents *parents = NULL;
	bool has_line = entry_has(entry, DW_AT_decl_line);
	Dwarf_Word line, column = 0;

	if (!(has_line && definitions->skips_outer_line) &&
	    find_parents(definitions, entry, &parents))
		return -1;
	function->frame.function = dwarf_lines_function_name(entry);
	/* gcc says where a lambda is only for its class. */
	if (parents && !has_line) {
		entry = &parents->scope;
		entry_number(entry, DW_AT_decl_column, &column);
	}
	function->frame.file = declaring_file(definitions->lines, entry);
	if (!function->frame.function || !function->frame.file ||
	    !entry_number(entry, DW_AT_decl_line, &line))
		return 0;
	function->frame.line = (uint32_t)line;
	function->column = (uint32_t)column;
	if (parents)
		function->outer_line =
			outer_line(definitions->lines, &parents->function, &function->frame);
	return 1;
}

void definitions_free(struct definitions *definitions)
{
	auxflow_table_free(&definitions->units, NULL);
	auxflow_table_free(&definitions->parents, NULL);
	auxflow_arena_free(&definitions->arena);
}
