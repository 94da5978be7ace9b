/* The report for programs. Times are whole nanoseconds, and what is not known is null. */
#include "report.h"

#include <inttypes.h>

static const char *const keys[FIGURES] = { "calls",	"total_ns", "self_ns", "min_ns",
					   "median_ns", "p99_ns",   "p999_ns", "max_ns" };

void add_number(struct auxflow_text *text, const char *key, bool known, uint64_t number)
{
	if (known)
		auxflow_text_printf(text, ", \"%s\": %" PRIu64, key, number);
	else
		auxflow_text_printf(text, ", \"%s\": null", key);
}

static void add_row(struct auxflow_text *text, const struct report *report, const struct row *row)
{
	const char *comma = "";

	auxflow_text_string(text, "\n {\"name\": ");
	auxflow_text_json(text, row->name);
	auxflow_text_string(text, ", \"label\": ");
	auxflow_text_json(text, row->label);
	auxflow_text_string(text, ", \"image\": ");
	auxflow_text_json(text, row->image);
	for (enum figure i = CALLS; i < FIGURES; i++)
		add_number(text, keys[i], row_has(report, row, i), row->figures[i]);
	add_number(text, "whole_calls", true, row->timed);
	auxflow_text_string(text, ", \"coarse\": [");
	for (enum figure i = TOTAL; i < FIGURES; i++)
		if (row_has(report, row, i) && is_coarse(report, row->figures[i])) {
			auxflow_text_printf(text, "%s\"%s\"", comma, keys[i]);
			comma = ", ";
		}
	auxflow_text_string(text, "]}");
}

static void add_chosen(struct auxflow_text *text, const struct report *report)
{
	auxflow_text_string(text, ",\n\"histogram\": [");
	for (size_t i = report->first_bucket; i < report->end_bucket; i++)
		auxflow_text_printf(text,
				    "%s\n {\"from_ns\": %" PRIu64 ", \"below_ns\": %" PRIu64
				    ", \"calls\": %" PRIu64 "}",
				    i > report->first_bucket ? "," : "", bucket_start(i),
				    bucket_start(i + 1), report->histogram[i]);
	auxflow_text_string(text, "],\n\"slowest\": [");
	for (size_t i = 0; i < report->slowest_count; i++) {
		const struct timed_call *call = &report->slowest[i];

		auxflow_text_printf(text, "%s\n {\"duration_ns\": %" PRIu64 ", \"time\": \"",
				    i ? "," : "", call->end - call->start);
		add_time_range(text, call);
		auxflow_text_printf(text,
				    "\", \"pid\": %d, \"tid\": %d, \"machine_pid\": %d, \"comm\": ",
				    call->pid, call->tid, call->machine_pid);
		auxflow_text_json(text, call->comm);
		auxflow_text_string(text, ", \"label\": ");
		auxflow_text_json(text, call->label);
		auxflow_text_string(text, "}");
	}
	auxflow_text_string(text, "]");
}

void print_json(struct auxflow_text *text, const struct report *report)
{
	auxflow_text_string(text, "{\"recording\": ");
	auxflow_text_json(text, report->recording);
	add_number(text, "resolution_ns", report->totals.resolution, report->totals.resolution);
	add_number(text, "gaps", true, report->totals.gaps);
	auxflow_text_string(text, ",\n\"functions\": [");
	for (size_t i = 0; i < report->row_count; i++) {
		auxflow_text_string(text, i ? "," : "");
		add_row(text, report, &report->rows[i]);
	}
	auxflow_text_string(text, "]");
	if (report->chosen)
		add_chosen(text, report);
	if (report->explanation)
		print_causes_json(text, report);
	auxflow_text_string(text, "}\n");
}
