#include "consistency.h"

#include <stdlib.h>

static int by_listed_line(const void *left, const void *right)
{
	const struct function *a = *(struct function *const *)left;
	const struct function *b = *(struct function *const *)right;

	if (a->listed_line != b->listed_line)
		return COMPARE(a->listed_line, b->listed_line);
	if (a->line != b->line)
		return COMPARE(a->line, b->line);
	return a->column != b->column ? COMPARE(a->column, b->column) : strcmp(a->name, b->name);
}

static void list_at(struct functions *functions, size_t first, size_t end, uint32_t line)
{
	for (size_t i = first; i < end; i++)
		functions->items[i]->listed_line = line;
}

/*
 * Functions that start in one line count as one, which must have run exactly if one of its lines
 * has. Those that break this rule join the ones above. Returns how many at the top still break it.
 */
static size_t join_functions(struct functions *functions, const struct marks *lines)
{
	size_t line = lines->count, end = functions->count;
	bool was_entered = false, line_ran = false;

	for (size_t i = functions->count; i--;) {
		uint32_t start = functions->items[i]->listed_line;

		was_entered |= functions->items[i]->entries > 0;
		if (i && functions->items[i - 1]->listed_line == start)
			continue;
		for (; line && lines->items[line - 1].line >= start; line--)
			line_ran |= lines->items[line - 1].ran > 0;
		if (was_entered != line_ran)
			continue;
		list_at(functions, i, end, start);
		end = i;
		was_entered = line_ran = false;
	}
	return end;
}

/* Returns how many had to be dropped. */
static size_t place_functions(struct functions *functions, const struct marks *lines)
{
	if (!functions->count)
		return 0;
	qsort(functions->items, functions->count, sizeof(void *), by_listed_line);

	size_t unplaced = join_functions(functions, lines);

	if (unplaced == functions->count) {
		functions->count = 0;
		return unplaced;
	}
	list_at(functions, 0, unplaced, functions->items[unplaced]->listed_line);
	return 0;
}

/* A line that ran must have a jump that did, if it has any. Returns how many were dropped. */
static size_t drop_unreached_jumps(struct marks *jumps, const struct marks *lines)
{
	size_t kept = 0, all = jumps->count, next = 0;

	for (size_t i = 0; i < lines->count; i++) {
		size_t before = kept;
		bool jump_ran = false;

		for (; next < all && jumps->items[next].line == lines->items[i].line; next++) {
			jump_ran |= jumps->items[next].ran > 0;
			jumps->items[kept++] = jumps->items[next];
		}
		if (lines->items[i].ran && !jump_ran)
			kept = before;
	}
	jumps->count = kept;
	return all - kept;
}

void make_consistent(struct source *source, struct left_out *left_out)
{
	left_out->functions += place_functions(&source->functions, &source->lines);
	left_out->jumps += drop_unreached_jumps(&source->branches, &source->lines);
}
