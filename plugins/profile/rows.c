#include "rows.h"

#include "cells.h"
#include <inttypes.h>
#include <stdlib.h>

static const struct {
	const char *one, *many;
} names[] = {
	[BY_FUNCTION] = { "function", "functions" },
	[BY_IMAGE] = { "image", "images" },
	[BY_THREAD] = { "thread", "threads" },
	[BY_FILE] = { "file", "files" },
	[BY_LINE] = { "line", "lines" },
};

struct order {
	enum weight weight;
	bool by_total;
};

struct listing {
	const struct report *report;
	const struct row *rows;
};

static uint64_t weight_of(const struct auxflow_cost *cost, enum weight weight)
{
	if (weight == WEIGHT_CYCLES)
		return cost->cycles;
	return weight == WEIGHT_TIME ? cost->time : cost->instructions;
}

static int heaviest_first(const void *left, const void *right, void *argument)
{
	const struct order *order = argument;
	const struct row *a = left, *b = right;
	uint64_t one = weight_of(order->by_total ? &a->total : &a->self, order->weight);
	uint64_t other = weight_of(order->by_total ? &b->total : &b->self, order->weight);

	if (order->weight == WEIGHT_CALLS && a->calls != b->calls)
		return COMPARE(b->calls, a->calls);
	return one != other ? COMPARE(other, one) : COMPARE(a->rank, b->rank);
}

void rows_sort(struct row *rows, size_t count, enum weight weight, bool by_total)
{
	if (count)
		qsort_r(rows, count, sizeof(*rows), heaviest_first,
			&(struct order){ weight, by_total });
}

/* Only call stacks tell what ran beneath a row, and a thread has nothing else. */
static bool has_totals(const struct report *report)
{
	return report->grouping == BY_FUNCTION || report->grouping == BY_IMAGE;
}

static void add_names(struct cells *cells, const struct report *report, const struct row *row)
{
	cells_text(cells, "name", row->name);
	if (report->grouping == BY_FUNCTION)
		cells_text(cells, "label", row->label);
	if (report->grouping == BY_IMAGE)
		cells_text(cells, "path", row->image ? auxflow_image_name(row->image) : NULL);
	if (report->grouping == BY_LINE)
		cells_number(cells, "line", row->line, row->line);
	if (report->grouping == BY_THREAD) {
		cells_number(cells, "pid", row->pid >= 0, (uint64_t)row->pid);
		cells_number(cells, "tid", row->tid >= 0, (uint64_t)row->tid);
	} else if (report->grouping != BY_IMAGE) {
		cells_text(cells, "image",
			   row->image ? auxflow_image_short_name(row->image) : NULL);
	}
	cells_number(cells, "calls", true, row->calls);
}

static struct cells cells_of(const struct report *report, const struct row *row, bool has_self)
{
	struct cells cells = { 0 };

	add_names(&cells, report, row);

	size_t first = cells.count;

	cells_cost(&cells, report, &row->self, false);
	for (size_t i = first; !has_self && i < cells.count; i++)
		cells.items[i].is_number = false;
	if (has_totals(report))
		cells_cost(&cells, report, &row->total, true);
	return cells;
}

static void add_json_calls(struct auxflow_text *text, const struct report *report, const char *key,
			   const struct row *rows, size_t count)
{
	auxflow_text_printf(text, ",\n  \"%s\": [", key);
	for (size_t i = 0; i < count; i++) {
		struct cells cells = { 0 };

		add_names(&cells, report, &rows[i]);
		cells_cost(&cells, report, &rows[i].total, true);
		auxflow_text_string(text, i ? ",\n   " : "\n   ");
		cells_open_json(text, &cells);
		auxflow_text_string(text, "}");
	}
	auxflow_text_string(text, "]");
}

static void format_json(const void *argument, size_t first, size_t end, struct auxflow_text *text)
{
	const struct listing *listing = argument;
	const struct report *report = listing->report;

	for (size_t i = first; i < end; i++) {
		const struct row *row = &listing->rows[i];
		struct cells cells = cells_of(report, row, true);

		auxflow_text_string(text, i ? ",\n " : "\n ");
		cells_open_json(text, &cells);
		if (report->chosen) {
			add_json_calls(text, report, "callers", row->callers, row->caller_count);
			add_json_calls(text, report, "callees", row->callees, row->callee_count);
		}
		auxflow_text_string(text, "}");
	}
}

/* With --function, a last column tells the function from its callers and callees. */
static struct cells csv_cells(const struct report *report, const struct row *row, const char *role,
			      bool has_self)
{
	struct cells cells = cells_of(report, row, has_self);

	if (report->chosen)
		cells_text(&cells, "role", role);
	return cells;
}

static void add_csv_rows(struct auxflow_text *text, const struct report *report,
			 const struct row *rows, size_t count, const char *role, bool has_self)
{
	for (size_t i = 0; i < count; i++) {
		struct cells cells = csv_cells(report, &rows[i], role, has_self);

		cells_csv(text, &cells);
	}
}

static void format_csv(const void *argument, size_t first, size_t end, struct auxflow_text *text)
{
	const struct listing *listing = argument;

	for (const struct row *row = listing->rows + first; row < listing->rows + end; row++) {
		add_csv_rows(text, listing->report, row, 1, "function", true);
		add_csv_rows(text, listing->report, row->callers, row->caller_count, "caller",
			     false);
		add_csv_rows(text, listing->report, row->callees, row->callee_count, "callee",
			     false);
	}
}

/* All times of a table have one unit. */
static bool is_brief(const struct report *report)
{
	return report->cost.time < 10000000;
}

static double in_unit(const struct report *report, uint64_t time)
{
	return (double)time / (is_brief(report) ? 1e3 : 1e6);
}

static void print_heading(struct auxflow_text *text, const struct report *report, bool of_calls,
			  const char *last)
{
	auxflow_text_printf(text, "%7s %s", of_calls ? "" : "self",
			    has_totals(report) ? "  total " : "");
	auxflow_text_printf(text, "%14s %11s", "instructions", "calls");
	if (report->has_cycles)
		auxflow_text_printf(text, " %14s", "cycles");
	if (report->has_time)
		auxflow_text_printf(text, " %11s", is_brief(report) ? "us" : "ms");
	auxflow_text_printf(text, "  %s\n", last);
}

static void print_row(struct auxflow_text *text, const struct report *report, const struct row *row,
		      bool of_calls)
{
	const struct auxflow_cost *shown = of_calls || report->by_total ? &row->total : &row->self;
	uint64_t whole = weight_of(&report->cost, report->weight);

	if (of_calls)
		auxflow_text_repeat(text, ' ', 8);
	else
		auxflow_text_printf(text, "%6.2f%% ",
				    percent(weight_of(&row->self, report->weight), whole));
	if (has_totals(report))
		auxflow_text_printf(text, "%6.2f%% ",
				    percent(weight_of(&row->total, report->weight), whole));
	auxflow_text_printf(text, "%14" PRIu64 " %11" PRIu64, shown->instructions, row->calls);
	if (report->has_cycles)
		auxflow_text_printf(text, " %14" PRIu64, shown->cycles);
	if (report->has_time)
		auxflow_text_printf(text, " %11.3f", in_unit(report, shown->time));
	auxflow_text_string(text, "  ");
	auxflow_text_plain(text, row->label, "");
	if (report->grouping == BY_LINE && row->line)
		auxflow_text_printf(text, ":%u", row->line);
	if (report->grouping == BY_THREAD)
		auxflow_text_printf(text, " %d/%d", row->pid, row->tid);
	auxflow_text_string(text, "\n");
}

static void print_calls(struct auxflow_text *text, const struct report *report, const char *heading,
			const struct row *rows, size_t count)
{
	if (!count)
		return;
	auxflow_text_string(text, "\n");
	print_heading(text, report, true, heading);
	for (size_t i = 0; i < count; i++)
		print_row(text, report, &rows[i], true);
}

static void format_table(const void *argument, size_t first, size_t end, struct auxflow_text *text)
{
	const struct listing *listing = argument;
	const struct report *report = listing->report;

	for (size_t i = first; i < end; i++) {
		const struct row *row = &listing->rows[i];

		if (!i || report->chosen) {
			auxflow_text_string(text, "\n");
			print_heading(text, report, false, names[report->grouping].one);
		}
		print_row(text, report, row, false);
		print_calls(text, report, "called by", row->callers, row->caller_count);
		print_calls(text, report, "calls", row->callees, row->callee_count);
	}
}

void print_totals(struct report *report)
{
	struct auxflow_text *text = &report->out.text;

	auxflow_text_plain(text, report->recording, "");
	auxflow_text_printf(text, ": %" PRIu64 " instructions", report->cost.instructions);
	if (report->has_cycles)
		auxflow_text_printf(text, ", %" PRIu64 " cycles", report->cost.cycles);
	if (report->has_time)
		auxflow_text_printf(text, ", %.3f %s", in_unit(report, report->cost.time),
				    is_brief(report) ? "us" : "ms");
	if (report->loss.errors) {
		auxflow_text_string(text, ";\n");
		loss_describe(text, &report->loss);
	}
	auxflow_text_string(text, "\n");
}

int rows_write(struct report *report, struct row *rows, size_t count, struct auxflow_error *error)
{
	size_t shown = report->top && report->top < count ? report->top : count;
	struct listing listing = { report, rows };
	struct auxflow_text *text = &report->out.text;
	int result;

	rows_sort(rows, count, report->weight, report->by_total);
	if (report->format == FORMAT_CSV) {
		struct cells cells = csv_cells(report, &(struct row){ 0 }, NULL, true);

		cells_csv_heading(text, &cells);
		return report_write_items(report, shown, format_csv, &listing, error);
	}
	if (report->format == FORMAT_JSON) {
		open_json_report(report, names[report->grouping].many);
		result = report_write_items(report, shown, format_json, &listing, error);
		auxflow_text_string(text, "]}\n");
		return result;
	}
	print_totals(report);
	result = report_write_items(report, shown, format_table, &listing, error);
	if (shown < count)
		auxflow_text_printf(text, "\n%zu of %zu %s are left out; --top 0 shows all.\n",
				    count - shown, count, names[report->grouping].many);
	return result;
}
