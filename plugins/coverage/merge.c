#include "merge.h"

#include <stdlib.h>

typedef int comparison(const void *left, const void *right);

static void sort(void *items, size_t count, size_t size, comparison *order)
{
	if (count)
		qsort(items, count, size, order);
}

static int by_line(const void *left, const void *right)
{
	return COMPARE(((const struct mark *)left)->line, ((const struct mark *)right)->line);
}

static int by_line_and_owner(const void *left, const void *right)
{
	const struct mark *a = left, *b = right;

	return a->line != b->line ? by_line(a, b)
				  : COMPARE((uintptr_t)a->owner, (uintptr_t)b->owner);
}

static int by_line_owner_and_copy(const void *left, const void *right)
{
	const struct mark *a = left, *b = right;
	int order = by_line_and_owner(a, b);

	return order ? order : COMPARE((uintptr_t)a->copy, (uintptr_t)b->copy);
}

static int by_line_and_address(const void *left, const void *right)
{
	const struct mark *a = left, *b = right;

	return a->line != b->line ? by_line(a, b) : COMPARE(a->address, b->address);
}

static int by_line_owner_and_address(const void *left, const void *right)
{
	int order = by_line_and_owner(left, right);

	return order ? order : by_line_and_address(left, right);
}

static void add_up(struct mark *kept, const struct mark *other)
{
	kept->ran += other->ran;
	kept->taken += other->taken;
}

static void take_most(struct mark *kept, const struct mark *other)
{
	if (other->ran > kept->ran)
		kept->ran = other->ran;
}

/* Sorts the marks, and makes one of those that compare equal. */
static void merge(struct marks *marks, comparison *order,
		  void (*combine)(struct mark *kept, const struct mark *other))
{
	size_t kept = 0;

	sort(marks->items, marks->count, sizeof(*marks->items), order);
	for (size_t i = 0; i < marks->count; i++) {
		if (kept && !order(&marks->items[kept - 1], &marks->items[i]))
			combine(&marks->items[kept - 1], &marks->items[i]);
		else
			marks->items[kept++] = marks->items[i];
	}
	marks->count = kept;
}

/* Each address becomes the branch's place among those of its line and owner. */
static void merge_branches(struct marks *marks)
{
	sort(marks->items, marks->count, sizeof(*marks->items), by_line_owner_and_address);
	for (size_t i = 0; i < marks->count; i++) {
		struct mark *mark = &marks->items[i];

		mark->address = i && !by_line_and_owner(mark - 1, mark) ? mark[-1].address + 1 : 0;
	}
	merge(marks, by_line_and_address, add_up);
}

static int by_name_and_place(const void *left, const void *right)
{
	const struct function *a = *(struct function *const *)left;
	const struct function *b = *(struct function *const *)right;
	int order = strcmp(a->name, b->name);

	if (order)
		return order;
	return a->line != b->line ? COMPARE(a->line, b->line) : COMPARE(a->column, b->column);
}

static int by_place_and_name(const void *left, const void *right)
{
	int order = COMPARE((*(struct function *const *)left)->line,
			    (*(struct function *const *)right)->line);

	return order ? order : by_name_and_place(left, right);
}

/* A row may lie in the code of another function. That shows if a definition stands between them. */
static void confirm_copies(struct source *source)
{
	struct functions *functions = &source->functions;
	size_t next = 0;

	sort(functions->items, functions->count, sizeof(void *), by_place_and_name);
	sort(source->lines.items, source->lines.count, sizeof(struct mark), by_line);
	for (size_t i = 0; i < source->lines.count; i++) {
		struct mark *mark = &source->lines.items[i];

		while (next < functions->count && functions->items[next]->line <= mark->line)
			next++;
		if (mark->copy && (!next || functions->items[next - 1]->line != mark->copy->line))
			mark->copy = NULL;
		if (mark->copy && mark->ran)
			mark->copy->has_run = true;
	}
}

/*
 * In one copy of a function, a line ran as often as its busiest part. Copies add up, but rows that
 * belong to no copy may repeat the counts of one.
 */
static void merge_lines(struct marks *marks)
{
	merge(marks, by_line_owner_and_copy, take_most);
	for (size_t i = 1; i < marks->count; i++) {
		struct mark *mark = &marks->items[i];

		if (mark[-1].copy && !by_line_and_owner(mark - 1, mark))
			mark->ran += mark[-1].ran;
	}
	merge(marks, by_line_and_owner, take_most);
	merge(marks, by_line, add_up);
}

static void merge_functions(struct functions *functions)
{
	size_t kept = 0;

	sort(functions->items, functions->count, sizeof(void *), by_name_and_place);
	for (size_t i = 0; i < functions->count; i++) {
		struct function *copy = functions->items[i];
		struct function *last = kept ? functions->items[kept - 1] : NULL;

		if (last && !by_name_and_place(&last, &copy)) {
			last->entries += copy->entries;
			last->has_run |= copy->has_run;
			if (copy->listed_line < last->listed_line)
				last->listed_line = copy->listed_line;
			continue;
		}
		if (last && !strcmp(last->name, copy->name))
			last->shares_name = copy->shares_name = true;
		functions->items[kept++] = copy;
	}
	functions->count = kept;
	for (size_t i = 0; i < kept; i++)
		if (!functions->items[i]->entries)
			functions->items[i]->entries = functions->items[i]->has_run;
	sort(functions->items, kept, sizeof(void *), by_place_and_name);
}

/* As in gcov, a function's first line runs when it is entered. lcov 2 needs that line. */
static int add_first_lines(struct source *source)
{
	struct functions *functions = &source->functions;
	uint64_t entries = 0;

	for (size_t i = 0; i < functions->count; i++) {
		const struct function *function = functions->items[i];

		if (i && functions->items[i - 1]->line != function->line)
			entries = 0;
		entries += function->entries;
		if (marks_add(&source->lines, (struct mark){ function->line, .ran = entries }) ||
		    marks_add(&source->lines, (struct mark){ .line = function->listed_line }))
			return -1;
	}
	merge(&source->lines, by_line, take_most);
	return 0;
}

int merge_counts(struct source *source)
{
	confirm_copies(source);
	merge_lines(&source->lines);
	merge_branches(&source->branches);
	merge_functions(&source->functions);
	return add_first_lines(source);
}
