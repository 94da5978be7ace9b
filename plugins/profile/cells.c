#include "cells.h"

#include <inttypes.h>

void cells_text(struct cells *cells, const char *key, const char *text)
{
	cells->items[cells->count++] = (struct cell){ key, .text = text };
}

void cells_number(struct cells *cells, const char *key, bool is_known, uint64_t number)
{
	cells->items[cells->count++] = (struct cell){ key, NULL, number, is_known };
}

void cells_cost(struct cells *cells, const struct report *report, const struct auxflow_cost *cost,
		bool is_total)
{
	cells_number(cells, is_total ? "total_instructions" : "instructions", true,
		     cost->instructions);
	cells_number(cells, is_total ? "total_cycles" : "cycles", report->has_cycles, cost->cycles);
	cells_number(cells, is_total ? "total_time_ns" : "time_ns", report->has_time, cost->time);
}

void cells_open_json(struct auxflow_text *text, const struct cells *cells)
{
	for (size_t i = 0; i < cells->count; i++) {
		const struct cell *cell = &cells->items[i];

		auxflow_text_string(text, i ? ", \"" : "{\"");
		auxflow_text_string(text, cell->key);
		auxflow_text_string(text, "\": ");
		if (cell->is_number)
			auxflow_text_printf(text, "%" PRIu64, cell->number);
		else
			auxflow_text_json(text, cell->text);
	}
}

void cells_csv_heading(struct auxflow_text *text, const struct cells *cells)
{
	for (size_t i = 0; i < cells->count; i++)
		auxflow_text_printf(text, "%s%c", cells->items[i].key,
				    i + 1 < cells->count ? ',' : '\n');
}

void cells_csv(struct auxflow_text *text, const struct cells *cells)
{
	for (size_t i = 0; i < cells->count; i++) {
		const struct cell *cell = &cells->items[i];
		char after = i + 1 < cells->count ? ',' : '\n';

		if (cell->is_number) {
			text_decimal(text, cell->number, after);
			continue;
		}
		if (cell->text)
			auxflow_text_csv(text, cell->text);
		auxflow_text_append(text, &after, 1);
	}
}

void open_json_report(struct report *report, const char *key)
{
	struct auxflow_text *text = &report->out.text;
	struct cells cells = { 0 };

	cells_text(&cells, "recording", report->recording);
	cells_cost(&cells, report, &report->cost, false);
	cells_number(&cells, "errors", true, report->loss.errors);
	cells_open_json(text, &cells);
	if (report->loss.is_known)
		auxflow_text_printf(text, ", \"lost_share\": %.6g", report->loss.share);
	else
		auxflow_text_string(text, ", \"lost_share\": null");
	auxflow_text_printf(text, ",\n\"%s\": [", key);
}
