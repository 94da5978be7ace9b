#include "lines.h"

#include "rows.h"
#include <stdlib.h>

struct row_list {
	struct row *items;
	size_t count, capacity;
};

struct finding {
	const struct report *report;
	const struct auxflow_counts_totals *totals;
	struct row_list *lists; /* by image */
};

static int note_unit(void *self, const char *file)
{
	*(bool *)self = true;
	return 0;
}

bool has_lines(const struct auxflow_counted_image *image)
{
	bool found = false;
	struct auxflow_source_visitor visitor = { sizeof(visitor), &found, .unit = note_unit };
	struct auxflow_error ignored;

	/* The session notes by itself that memory ran out. */
	return !auxflow_source_visit(image->map, &visitor, &ignored) && found;
}

const struct auxflow_source_frame *line_at(const struct auxflow_counted_image *image,
					   uint64_t address)
{
	struct auxflow_location location = auxflow_counted_locate(image, address);
	const struct auxflow_source_frame *frame =
		auxflow_source_line(location.map, location.offset);

	return frame && frame->line ? frame : NULL;
}

bool is_call(const struct auxflow_counted_instruction *instruction)
{
	return (instruction->flags & (AUXFLOW_FLAG_CALL | AUXFLOW_FLAG_SYSCALL |
				      AUXFLOW_FLAG_INTERRUPT)) == AUXFLOW_FLAG_CALL;
}

static uint64_t beyond(uint64_t total, uint64_t part)
{
	return total > part ? total - part : 0;
}

static struct auxflow_cost cost_of(const struct auxflow_counted_instruction *instruction)
{
	return (struct auxflow_cost){ instruction->ran, instruction->cycles, instruction->time };
}

struct auxflow_cost unplaced_cost(const struct report *report,
				  const struct auxflow_counts_totals *totals)
{
	struct auxflow_cost placed = { 0 };

	for (size_t i = 0; i < totals->image_count; i++) {
		for (size_t j = 0; j < totals->images[i].instruction_count; j++) {
			struct auxflow_cost cost = cost_of(&totals->images[i].instructions[j]);

			cost_add(&placed, &cost);
		}
	}
	return (struct auxflow_cost){ beyond(report->cost.instructions, placed.instructions),
				      beyond(report->cost.cycles, placed.cycles),
				      beyond(report->cost.time, placed.time) };
}

static int by_place(const void *left, const void *right)
{
	const struct row *a = left, *b = right;
	int order = a->name == b->name ? 0 : strcmp(a->name, b->name);

	return order ? order : COMPARE(a->line, b->line);
}

static void add_to_row(struct row *row, const struct row *more)
{
	row->calls += more->calls;
	cost_add(&row->self, &more->self);
	if (row->image != more->image)
		row->image = NULL;
}

static bool add_row(struct row_list *list, const struct row *row)
{
	if (list->count && !by_place(&list->items[list->count - 1], row)) {
		add_to_row(&list->items[list->count - 1], row);
		return true;
	}
	if (auxflow_grow(&list->items, &list->capacity, list->count + 1, sizeof(*row)))
		return false;
	list->items[list->count++] = *row;
	return true;
}

static void merge_rows(struct row_list *list)
{
	size_t count = list->count;

	if (count)
		qsort(list->items, count, sizeof(*list->items), by_place);
	list->count = 0;
	for (size_t i = 0; i < count; i++)
		add_row(list, &list->items[i]);
}

/* The image's rows are named after source files, and the one without lines has an empty name. */
static int find_rows(void *argument, size_t index, unsigned worker, struct auxflow_error *error)
{
	const struct finding *finding = argument;
	const struct auxflow_counted_image *image = &finding->totals->images[index];
	bool asks = image->instruction_count && has_lines(image);

	for (size_t i = 0; i < image->instruction_count; i++) {
		const struct auxflow_counted_instruction *instruction = &image->instructions[i];
		const struct auxflow_source_frame *frame =
			asks ? line_at(image, instruction->address) : NULL;
		struct row row = {
			.name = frame ? frame->file : "",
			.image = image->image,
			.line = frame && finding->report->grouping == BY_LINE ? frame->line : 0,
			.calls = is_call(instruction) ? instruction->taken : 0,
			.self = cost_of(instruction),
		};

		if (!add_row(&finding->lists[index], &row))
			return auxflow_out_of_memory(error);
	}
	merge_rows(&finding->lists[index]);
	return 0;
}

static bool name_after_image(struct report *report, struct row *row)
{
	const char *image = auxflow_image_short_name(row->image);
	struct auxflow_text name = { 0 };

	auxflow_text_printf(&name, *image == '[' ? "%s" : "[%s]", image);
	return (row->name = report_keep(report, &name));
}

static bool join_rows(struct report *report, const struct finding *finding, struct row_list *all)
{
	struct row unplaced = { "[unknown]", .self = unplaced_cost(report, finding->totals) };

	for (size_t i = 0; i < finding->totals->image_count; i++) {
		const struct row_list *list = &finding->lists[i];

		for (struct row *row = list->items; row && row < list->items + list->count; row++)
			if ((!*row->name && !name_after_image(report, row)) || !add_row(all, row))
				return false;
	}
	if ((unplaced.self.instructions || unplaced.self.cycles || unplaced.self.time) &&
	    !add_row(all, &unplaced))
		return false;
	merge_rows(all);
	for (size_t i = 0; i < all->count; i++) {
		all->items[i].label = all->items[i].name;
		all->items[i].rank = (uint32_t)i;
	}
	return true;
}

int write_lines(struct report *report, const struct auxflow_counts_totals *totals,
		struct auxflow_error *error)
{
	struct finding finding = { report, totals,
				   calloc(totals->image_count + 1, sizeof(*finding.lists)) };
	struct row_list all = { 0 };

	if (!finding.lists)
		return auxflow_out_of_memory(error);

	int result = auxflow_parallel_for(report->session, totals->image_count, find_rows, &finding,
					  error);

	if (!result)
		result = join_rows(report, &finding, &all)
				 ? rows_write(report, all.items, all.count, error)
				 : auxflow_out_of_memory(error);
	for (size_t i = 0; i < totals->image_count; i++)
		free(finding.lists[i].items);
	free(finding.lists);
	free(all.items);
	return result;
}
