/* The report for people. */
#include "report.h"

#include <inttypes.h>
#include <stdio.h>

#define BILLION 1000000000
#define BAR 40

struct words in_words(uint64_t time, const char *prefix)
{
	static const char *const units[] = { "ns", "us", "ms", "s" };
	double value = (double)time;
	struct words words;
	size_t unit = 0;

	for (; value >= 999.5 && unit + 1 < AUXFLOW_COUNT(units); unit++)
		value /= 1000;
	snprintf(words.text, sizeof(words.text), "%s%.*f %s", prefix,
		 unit ? (value < 99.95) + (value < 9.995) : 0, value, units[unit]);
	return words;
}

static struct words measured(const struct report *report, uint64_t time)
{
	if (time < report->totals.resolution)
		return in_words(report->totals.resolution, "<");
	return in_words(time, is_coarse(report, time) ? "~" : "");
}

void add_time_range(struct auxflow_text *text, const struct timed_call *call)
{
	auxflow_text_printf(text, "%" PRIu64 ".%09" PRIu64 ",%" PRIu64 ".%09" PRIu64,
			    call->start / BILLION, call->start % BILLION, call->end / BILLION,
			    call->end % BILLION);
}

/* Returns whether a figure in it is coarse. */
static bool print_row(struct auxflow_text *text, const struct report *report, const struct row *row)
{
	bool coarse = false;

	auxflow_text_printf(text, "%10" PRIu64, row->figures[CALLS]);
	for (enum figure i = TOTAL; i < FIGURES; i++) {
		bool known = row_has(report, row, i);

		auxflow_text_printf(text, " %9s",
				    known ? measured(report, row->figures[i]).text : "-");
		coarse |= known && is_coarse(report, row->figures[i]);
	}
	auxflow_text_string(text, "  ");
	auxflow_text_plain(text, row->label, "");
	auxflow_text_string(text, "\n");
	return coarse;
}

static void print_histogram(struct auxflow_text *text, const struct report *report)
{
	uint64_t most = 1;

	for (size_t i = report->first_bucket; i < report->end_bucket; i++)
		most = report->histogram[i] > most ? report->histogram[i] : most;
	auxflow_text_printf(text, "\n%10s %9s %10s\n", "from", "below", "calls");
	for (size_t i = report->first_bucket; i < report->end_bucket; i++) {
		uint64_t count = report->histogram[i];

		auxflow_text_printf(
			text, "%10s %9s %10" PRIu64 "%s", in_words(bucket_start(i), "").text,
			in_words(bucket_start(i + 1), "").text, count, count ? "  " : "");
		auxflow_text_repeat(text, '#', (count * BAR + most - 1) / most);
		auxflow_text_string(text, "\n");
	}
}

static void print_slowest(struct auxflow_text *text, const struct report *report)
{
	if (report->slowest_count)
		auxflow_text_printf(text, "\n%10s  %s\n", "slowest",
				    "options that select the call");
	for (size_t i = 0; i < report->slowest_count; i++) {
		const struct timed_call *call = &report->slowest[i];

		auxflow_text_printf(text, "%10s  --time ",
				    measured(report, call->end - call->start).text);
		add_time_range(text, call);
		if (call->tid >= 0)
			auxflow_text_printf(text, " --tid %d", call->tid);
		/* To a shell that is given the whole line, this is a comment. */
		if (report->row_count + report->rows_left_out > 1) {
			auxflow_text_string(text, "  # ");
			auxflow_text_plain(text, call->label, "");
		}
		auxflow_text_string(text, "\n");
	}
}

static void print_notes(struct auxflow_text *text, const struct report *report, bool coarse)
{
	if (report->rows_left_out)
		auxflow_text_printf(text, "\n%zu more functions are left out; --top 0 shows all.\n",
				    report->rows_left_out);
	if (!report->has_clock)
		auxflow_text_string(text, "\nThe trace has no clock, so calls are only counted.\n");
	else if (coarse && !report->totals.resolution)
		auxflow_text_string(text,
				    "\nThe trace's clock is too coarse for the figures with ~: "
				    "it was never seen to tick.\n");
	else if (coarse)
		auxflow_text_printf(
			text,
			"\nThe trace's clock is too coarse for the figures with ~ or <: it "
			"ticks about every %s.\n",
			in_words(report->totals.resolution, "").text);
	if (report->has_clock && coarse && report->totals.resolution > 100)
		auxflow_text_string(text, "Record with -e intel_pt/cyc/ for a finer one.\n");
}

void print_table(struct auxflow_text *text, const struct report *report)
{
	bool coarse = false;

	auxflow_text_printf(text, "%10s %9s %9s %9s %9s %9s %9s %9s  %s\n", "calls", "total",
			    "self", "min", "median", "p99", "p99.9", "max", "function");
	for (size_t i = 0; i < report->row_count; i++)
		coarse |= print_row(text, report, &report->rows[i]);
	if (report->first_bucket < report->end_bucket && !report->explanation)
		print_histogram(text, report);
	print_slowest(text, report);
	print_notes(text, report, coarse);
	if (report->explanation)
		print_causes(text, report);
}
