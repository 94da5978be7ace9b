#include "srcline/copies.h"

#include "srcline/attributes.h"
#include "symbols/elf_file.h"

#include <dwarf.h>
#include <stdlib.h>

/* Units also describe copies that the linker dropped, at address zero or on top of the kept one. */
bool unit_owns(struct dwarf_lines *lines, Dwarf_Die *unit, uint64_t address)
{
	const Dwarf_Die *owner = dwarf_lines_unit_at(lines, address);

	return owner && owner->cu == unit->cu;
}

int copies_read_parts(struct copies *copies)
{
	Elf *elf = copies->definitions.lines->linked;

	if (!elf || copies->has_read_parts)
		return 0;
	copies->has_read_parts = true;

	struct elf_symbols symbols = elf_file_symbols(elf, elf_file_symtab(elf));
	GElf_Sym symbol;

	for (size_t i = 0; i < symbols.count; i++)
		if (strstr(elf_symbols_get(&symbols, i, &symbol), ".part.") && symbol.st_value &&
		    auxflow_table_put(&copies->parts, symbol.st_value, copies))
			return -1;
	return 0;
}

static bool is_same_number(Dwarf_Die *entry, unsigned one, unsigned other)
{
	Dwarf_Word a, b;

	return entry_number(entry, one, &a) && entry_number(entry, other, &b) && a == b;
}

/* Where gcc inlines such a part again, it gives the function's name as the place of the call. */
static bool is_part(const struct copies *copies, struct function_copy *copy,
		    const struct function_copy *caller)
{
	const struct auxflow_source_function *function = &copy->function;

	if (!function->inlined)
		return auxflow_table_get(&copies->parts, function->entry);
	return caller && !strcmp(caller->function.frame.function, function->frame.function) &&
	       is_same_number(&copy->entry, DW_AT_call_line, DW_AT_decl_line) &&
	       is_same_number(&copy->entry, DW_AT_call_column, DW_AT_decl_column);
}

static int read_ranges(struct copies *copies, struct function_copy *copy)
{
	uint64_t shift = copies->definitions.lines->shift;
	Dwarf_Addr base, start, end;
	size_t count = 0;

	for (ptrdiff_t at = 0; (at = dwarf_ranges(&copy->entry, at, &base, &start, &end)) > 0;)
		count++;

	struct auxflow_source_range *range =
		auxflow_arena_alloc(&copies->arena, (count + 1) * sizeof(*range));

	copy->function.ranges = range;
	copy->function.range_count = count;
	for (ptrdiff_t at = 0; range && count--; range++) {
		at = dwarf_ranges(&copy->entry, at, &base, &start, &end);
		*range = (struct auxflow_source_range){ start - shift, end - shift };
	}
	return range ? 0 : -1;
}

/* A function in several ranges begins with the one that is listed first. */
static bool find_entry(Dwarf_Die *function, Dwarf_Addr *entry)
{
	Dwarf_Addr base, end;

	return dwarf_entrypc(function, entry) == 0 ||
	       dwarf_ranges(function, 0, &base, entry, &end) > 0;
}

/* Puts the copy first in the list. Returns 1, 0 if there is none to tell of, or -1 for memory. */
static int add_copy(struct copies *copies, Dwarf_Die *entry, const struct function_copy *caller)
{
	struct function_copy found = { copies->first, caller, .entry = *entry }, *copy;
	struct auxflow_source_function *function = &found.function;

	if (!find_entry(entry, &function->entry) ||
	    !unit_owns(copies->definitions.lines, copies->unit, function->entry))
		return 0;

	int is_known = definitions_find(&copies->definitions, entry, function);

	if (is_known <= 0)
		return is_known;
	function->entry -= copies->definitions.lines->shift;
	function->inlined = dwarf_tag(entry) == DW_TAG_inlined_subroutine;
	function->is_part = is_part(copies, &found, caller);
	if (function->inlined && caller)
		function->host =
			caller->function.inlined ? caller->function.host : &caller->function;
	if (read_ranges(copies, &found) ||
	    !(copy = auxflow_arena_copy(&copies->arena, &found, sizeof(found))))
		return -1;
	copy->function.starts = &copy->function.entry;
	copy->function.start_count = !function->inlined || dwarf_hasattr(entry, DW_AT_entry_pc);
	copies->first = copy;
	return 1;
}

/* In C, no type and no declaration holds a function, and those are most of a unit's entries. */
static bool may_hold_code(const struct copies *copies, Dwarf_Die *entry, int tag)
{
	return !copies->is_c || tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block ||
	       (tag == DW_TAG_subprogram && !dwarf_hasattr(entry, DW_AT_declaration));
}

/* NOLINTNEXTLINE(misc-no-recursion): the depth is bounded */
static int add_copies(struct copies *copies, Dwarf_Die *scope, const struct function_copy *caller,
		      size_t depth)
{
	Dwarf_Die child;

	if (depth == DEEPEST_INLINING)
		return 0;
	for (int end = dwarf_child(scope, &child); !end; end = dwarf_siblingof(&child, &child)) {
		int tag = dwarf_tag(&child);

		if (!may_hold_code(copies, &child, tag))
			continue;

		const struct function_copy *outer = tag == DW_TAG_subprogram ? NULL : caller;
		int added = tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine
				    ? add_copy(copies, &child, outer)
				    : 0;

		if (added < 0 ||
		    add_copies(copies, &child, added ? copies->first : outer, depth + 1))
			return -1;
	}
	return 0;
}

static uint64_t address_of(const struct copies *copies, size_t row)
{
	Dwarf_Addr address = 0;

	dwarf_lineaddr(dwarf_onesrcline(copies->rows, row), &address);
	return address - copies->definitions.lines->shift;
}

static size_t first_row_from(const struct copies *copies, uint64_t address)
{
	size_t low = 0;

	for (size_t high = copies->row_count; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (address_of(copies, middle) < address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* gcc marks each way into an inlined function with a statement at the function's name. */
static bool is_at_name(const struct copies *copies, struct function_copy *copy, size_t index)
{
	Dwarf_Line *row = dwarf_onesrcline(copies->rows, index);
	Dwarf_Word wanted = copy->function.column;
	int line, column;
	bool is_statement;

	return !dwarf_linebeginstatement(row, &is_statement) && is_statement &&
	       !dwarf_lineno(row, &line) && (uint32_t)line == copy->function.frame.line &&
	       !dwarf_linecol(row, &column) && column &&
	       (wanted || entry_number(&copy->entry, DW_AT_decl_column, &wanted)) &&
	       (Dwarf_Word)column == wanted;
}

/* In a function that a macro defines, all statements are at that place, and mark nothing. */
static void claim_marker(struct copies *copies, struct function_copy *copy)
{
	size_t found = 0;

	for (size_t i = first_row_from(copies, copy->function.entry);
	     i < copies->row_count && address_of(copies, i) == copy->function.entry; i++) {
		if (is_at_name(copies, copy, i)) {
			copies->is_marker[i] = true;
			found++;
		}
	}
	copy->has_marker = found == 1 && copy->function.inlined && copy->function.start_count;
}

/* Unrolling and jump threading duplicate the marker, but DW_AT_entry_pc names only one. */
static int add_further_starts(struct copies *copies, struct function_copy *copy)
{
	struct auxflow_source_function *function = &copy->function;
	struct auxflow_text starts = { 0 };

	auxflow_text_append(&starts, &function->entry, sizeof(uint64_t));
	for (size_t r = 0; r < function->range_count; r++) {
		struct auxflow_source_range range = function->ranges[r];

		for (size_t i = first_row_from(copies, range.start); i < copies->row_count; i++) {
			uint64_t address = address_of(copies, i);

			if (address > range.start && address >= range.end)
				break;
			if (copies->is_marker[i] || !is_at_name(copies, copy, i))
				continue;
			copies->is_marker[i] = true;
			auxflow_text_append(&starts, &address, sizeof(address));
		}
	}
	function->start_count = starts.length / sizeof(uint64_t);
	function->starts = starts.failed
				   ? NULL
				   : auxflow_arena_copy(&copies->arena, starts.data, starts.length);
	auxflow_text_free(&starts);
	return function->starts ? 0 : -1;
}

int copies_read(struct copies *copies, Dwarf_Die *unit, Dwarf_Die *entries)
{
	int language = dwarf_srclang(entries);

	copies->is_c =
		language == DW_LANG_C89 || language == DW_LANG_C99 || language == DW_LANG_C11;
	auxflow_arena_free(&copies->arena);
	copies->first = NULL;
	copies->unit = unit;
	if (dwarf_getsrclines(unit, &copies->rows, &copies->row_count) != 0)
		copies->row_count = 0;
	copies->is_marker = auxflow_arena_alloc(&copies->arena, copies->row_count + 1);
	if (!copies->is_marker || copies_read_parts(copies) || add_copies(copies, entries, NULL, 0))
		return -1;
	for (struct function_copy *copy = copies->first; copy; copy = copy->next)
		claim_marker(copies, copy);
	for (struct function_copy *copy = copies->first; copy; copy = copy->next)
		if (copy->has_marker && add_further_starts(copies, copy))
			return -1;
	return 0;
}

void copies_free(struct copies *copies)
{
	definitions_free(&copies->definitions);
	auxflow_table_free(&copies->parts, NULL);
	auxflow_arena_free(&copies->arena);
}
