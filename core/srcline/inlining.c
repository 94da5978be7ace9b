#include "srcline/inlining.h"

#include "srcline/copies.h"
#include "util/search.h"

#include <stdlib.h>

struct inlining {
	struct copies copies;
	struct auxflow_table units; /* the struct inlined_ranges of each that has been read */
	struct auxflow_arena arena;
};

/* A unit that is being read. Its code is cut wherever a copy's starts or ends, or is entered. */
struct unit_cuts {
	struct inlining *state;
	struct auxflow_table kept; /* the struct inlined_copy of each struct function_copy */
	struct inlined_range *items;
	size_t count, capacity;
};

/* A part that gcc has split off and inlined again is no call. */
static bool has_frame(const struct function_copy *copy)
{
	return copy->function.inlined && !copy->function.is_part;
}

/* The copy with a frame that @copy is or lies in, or NULL. The recursion is as deep as inlining. */
static const struct inlined_copy *keep(struct unit_cuts *cuts, const struct function_copy *copy)
{
	if (!copy || !has_frame(copy))
		return copy ? keep(cuts, copy->caller) : NULL;

	struct inlined_copy *kept = auxflow_table_entry(&cuts->kept, (uintptr_t)copy,
							&cuts->state->arena, sizeof(*kept));

	cuts->state->copies.definitions.lines->out_of_memory |= !kept;
	if (kept && !kept->depth) {
		kept->caller = keep(cuts, copy->caller);
		kept->definition = copy->function.frame;
		kept->depth = kept->caller ? kept->caller->depth + 1 : 1;
	}
	return kept;
}

static bool add_cut(struct unit_cuts *cuts, uint64_t address)
{
	if (auxflow_grow(&cuts->items, &cuts->capacity, cuts->count + 1, sizeof(*cuts->items)))
		return false;
	cuts->items[cuts->count++] = (struct inlined_range){ .start = address };
	return true;
}

/* The first of @starts is the entry, even where the compiler has named none. */
static size_t count_starts(const struct auxflow_source_function *function)
{
	return function->start_count ? function->start_count : 1;
}

static bool add_cuts(struct unit_cuts *cuts, const struct auxflow_source_function *function)
{
	for (size_t i = 0; i < function->range_count; i++)
		if (!add_cut(cuts, function->ranges[i].start) ||
		    !add_cut(cuts, function->ranges[i].end))
			return false;
	for (size_t i = 0; i < count_starts(function); i++)
		if (!add_cut(cuts, function->starts[i]))
			return false;
	return true;
}

static int by_start(const void *left, const void *right)
{
	const struct inlined_range *a = left, *b = right;

	return (a->start > b->start) - (a->start < b->start);
}

static void sort_cuts(struct unit_cuts *cuts)
{
	size_t kept = 0;

	qsort(cuts->items, cuts->count, sizeof(*cuts->items), by_start);
	for (size_t i = 1; i < cuts->count; i++)
		if (cuts->items[i].start != cuts->items[kept].start) {
			cuts->items[kept].end = cuts->items[i].start;
			cuts->items[++kept] = cuts->items[i];
		}
	cuts->items[kept].end = cuts->items[kept].start;
	cuts->count = kept + 1;
}

/* There must be a cut at @address. */
static struct inlined_range *range_at(const struct unit_cuts *cuts, uint64_t address)
{
	return &cuts->items[COUNT_UP_TO(cuts->items, cuts->count, start, address) - 1];
}

/* An entry may be an empty range, and then stands for the copy's next code, or else its first. */
static uint64_t code_from(const struct auxflow_source_function *function, uint64_t entry)
{
	uint64_t next = UINT64_MAX, first = UINT64_MAX;

	for (size_t i = 0; i < function->range_count; i++) {
		struct auxflow_source_range range = function->ranges[i];

		if (range.start >= range.end)
			continue;
		first = range.start < first ? range.start : first;
		if (range.end > entry && range.start < next)
			next = range.start > entry ? range.start : entry;
	}
	return next != UINT64_MAX ? next : first;
}

/* The copies in this one must have been marked already. */
static void mark(struct unit_cuts *cuts, const struct function_copy *copy)
{
	const struct auxflow_source_function *function = &copy->function;
	const struct inlined_copy *kept = keep(cuts, copy);

	for (size_t i = 0; kept && i < function->range_count; i++)
		for (struct inlined_range *range = range_at(cuts, function->ranges[i].start);
		     range->start < function->ranges[i].end; range++)
			range->copy = range->copy ? range->copy : kept;
	for (size_t i = 0; kept && i < count_starts(function); i++) {
		struct inlined_range *range =
			range_at(cuts, code_from(function, function->starts[i]));

		if (inlined_lies_in(range->copy, kept))
			range->entries |= inlined_entry_bit(kept->depth);
	}
}

/* Returns false if out of memory. */
static bool read_unit(struct unit_cuts *cuts, Dwarf_Die *unit, struct inlined_ranges *ranges)
{
	struct copies *copies = &cuts->state->copies;

	if (copies_read(copies, unit,
			dwarf_lines_entries_of(copies->definitions.lines, unit, &(Dwarf_Die){ 0 })))
		return false;
	for (const struct function_copy *copy = copies->first; copy; copy = copy->next)
		if (has_frame(copy) && !add_cuts(cuts, &copy->function))
			return false;
	if (!cuts->count)
		return true;
	sort_cuts(cuts);
	for (const struct function_copy *copy = copies->first; copy; copy = copy->next)
		if (has_frame(copy))
			mark(cuts, copy);

	size_t count = 0;

	for (size_t i = 0; i < cuts->count; i++)
		if (cuts->items[i].copy)
			cuts->items[count++] = cuts->items[i];
	ranges->items = auxflow_arena_copy(&cuts->state->arena, cuts->items,
					   (count + !count) * sizeof(*cuts->items));
	ranges->count = ranges->items ? count : 0;
	return ranges->items;
}

static const struct inlined_ranges *ranges_of(struct inlining *state, Dwarf_Die *unit)
{
	struct inlined_ranges *ranges = auxflow_table_get(&state->units, (uintptr_t)unit->cu);
	struct unit_cuts cuts = { .state = state };

	if (ranges)
		return ranges;
	ranges = auxflow_table_entry(&state->units, (uintptr_t)unit->cu, &state->arena,
				     sizeof(*ranges));
	if (ranges && !read_unit(&cuts, unit, ranges))
		ranges = NULL;
	auxflow_table_free(&cuts.kept, NULL);
	free(cuts.items);
	return ranges;
}

struct inlined_ranges inlining_find(struct inlining **state, struct dwarf_lines *lines,
				    uint64_t start, uint64_t end)
{
	Dwarf_Die *unit = start < end ? dwarf_lines_unit_at(lines, start + lines->shift) : NULL;

	if (unit && !*state && (*state = calloc(1, sizeof(**state))))
		(*state)->copies.definitions =
			(struct definitions){ lines, .skips_outer_line = true };

	const struct inlined_ranges *all = unit && *state ? ranges_of(*state, unit) : NULL;

	lines->out_of_memory |= unit && !all;
	if (!all || !all->count)
		return (struct inlined_ranges){ 0 };

	size_t first = COUNT_UP_TO(all->items, all->count, end, start);

	return (struct inlined_ranges){
		all->items + first, COUNT_UP_TO(all->items, all->count, start, end - 1) - first
	};
}

void inlining_free(struct inlining *state)
{
	if (!state)
		return;
	copies_free(&state->copies);
	auxflow_table_free(&state->units, NULL);
	auxflow_arena_free(&state->arena);
	free(state);
}
