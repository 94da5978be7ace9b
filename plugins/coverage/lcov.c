#include "lcov.h"

#include <auxflow/output.h>
#include <inttypes.h>
#include <stdlib.h>

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

typedef int comparison(const void *left, const void *right);

static int by_name(const void *left, const void *right)
{
	return strcmp(((const struct mark *)left)->owner, ((const struct mark *)right)->owner);
}

static int by_line(const void *left, const void *right)
{
	return COMPARE(((const struct mark *)left)->line, ((const struct mark *)right)->line);
}

static int by_line_and_name(const void *left, const void *right)
{
	int order = by_line(left, right);

	return order ? order : by_name(left, right);
}

static int by_line_and_owner(const void *left, const void *right)
{
	const struct mark *a = left, *b = right;

	return a->line != b->line ? by_line(a, b)
				  : COMPARE((uintptr_t)a->owner, (uintptr_t)b->owner);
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

static void sort(struct marks *marks, comparison *order)
{
	if (marks->count)
		qsort(marks->items, marks->count, sizeof(*marks->items), order);
}

static void add_up(struct mark *kept, const struct mark *other)
{
	kept->ran += other->ran;
	kept->taken += other->taken;
	if (other->line < kept->line)
		kept->line = other->line;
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

	sort(marks, order);
	for (size_t i = 0; i < marks->count; i++) {
		if (kept && !order(&marks->items[kept - 1], &marks->items[i]))
			combine(&marks->items[kept - 1], &marks->items[i]);
		else
			marks->items[kept++] = marks->items[i];
	}
	marks->count = kept;
}

static void tally(struct score *score, uint64_t count)
{
	score->found++;
	score->hit += count > 0;
}

static void write_function(struct auxflow_text *out, const char *tag, uint64_t number,
			   const char *name)
{
	auxflow_text_printf(out, "%s:%" PRIu64 ",", tag, number);
	auxflow_text_plain(out, name, ",");
	auxflow_text_string(out, "\n");
}

static void write_functions(struct auxflow_text *out, struct marks *marks, struct score *score)
{
	merge(marks, by_name, add_up);
	sort(marks, by_line_and_name);
	for (size_t i = 0; i < marks->count; i++)
		write_function(out, "FN", marks->items[i].line, marks->items[i].owner);
	for (size_t i = 0; i < marks->count; i++) {
		write_function(out, "FNDA", marks->items[i].ran, marks->items[i].owner);
		tally(score, marks->items[i].ran);
	}
}

/* Replaces each address by the branch's place among those of its line and owner. */
static void number_branches(struct marks *marks)
{
	sort(marks, by_line_owner_and_address);
	for (size_t i = 0; i < marks->count; i++) {
		struct mark *mark = &marks->items[i];

		mark->address = i && !by_line_and_owner(mark - 1, mark) ? mark[-1].address + 1 : 0;
	}
}

/* Each conditional jump is a block, in which branch 0 falls through and branch 1 is taken. */
static void write_branches(struct auxflow_text *out, struct marks *marks, struct score *score)
{
	number_branches(marks);
	merge(marks, by_line_and_address, add_up);
	for (size_t i = 0; i < marks->count; i++) {
		const struct mark *mark = &marks->items[i];

		for (int taken = 0; taken <= 1; taken++) {
			uint64_t count = taken ? mark->taken : mark->ran - mark->taken;

			auxflow_text_printf(out, "BRDA:%u,%" PRIu64 ",%d,", mark->line,
					    mark->address, taken);
			if (mark->ran)
				auxflow_text_printf(out, "%" PRIu64 "\n", count);
			else
				auxflow_text_string(out, "-\n");
			tally(score, count);
		}
	}
}

/* Within one function a line ran as often as its busiest part. Its copies in others add up. */
static void write_lines(struct auxflow_text *out, struct marks *marks, struct score *score)
{
	merge(marks, by_line_and_owner, take_most);
	merge(marks, by_line, add_up);
	for (size_t i = 0; i < marks->count; i++) {
		auxflow_text_printf(out, "DA:%u,%" PRIu64 "\n", marks->items[i].line,
				    marks->items[i].ran);
		tally(score, marks->items[i].ran);
	}
}

void lcov_write(struct auxflow_text *out, struct source *source, struct score *totals)
{
	static const struct {
		const char *tag;
		void (*write)(struct auxflow_text *out, struct marks *marks, struct score *score);
	} parts[] = {
		[MARK_FUNCTION] = { "FN", write_functions },
		[MARK_BRANCH] = { "BR", write_branches },
		[MARK_LINE] = { "L", write_lines },
	};

	if (!source->marks[MARK_LINE].count)
		return;
	/* The format has no escapes. Any other byte must stay, or the file would not be found. */
	auxflow_text_string(out, "TN:\nSF:");
	for (const char *byte = source->path; *byte; byte++)
		auxflow_text_append(out, *byte == '\n' || *byte == '\r' ? "_" : byte, 1);
	auxflow_text_string(out, "\n");
	for (size_t kind = 0; kind < MARK_KINDS; kind++) {
		struct score score = { 0 };

		parts[kind].write(out, &source->marks[kind], &score);
		auxflow_text_printf(out, "%sF:%zu\n%sH:%zu\n", parts[kind].tag, score.found,
				    parts[kind].tag, score.hit);
		totals[kind].found += score.found;
		totals[kind].hit += score.hit;
	}
	auxflow_text_string(out, "end_of_record\n");
}
