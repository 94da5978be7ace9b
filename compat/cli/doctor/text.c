/* The report for people. */
#include "cli/doctor/report.h"

#include <auxflow/output.h>
#include <inttypes.h>
#include <private/image.h>

/* With -v, all are shown. */
#define MOST_THREADS_SHOWN 10

static void print_fact(const struct fact *fact, struct auxflow_text *out)
{
	if (fact->type == FACT_TEXT && !fact->text)
		return;
	auxflow_text_printf(out, "  %-20s", fact->label);
	switch (fact->type) {
	case FACT_TEXT:
		auxflow_text_plain(out, fact->text, "");
		break;
	case FACT_COUNT:
		auxflow_text_printf(out, "%" PRIu64, fact->number);
		break;
	case FACT_FLAG:
		auxflow_text_string(out, fact->number ? "yes" : "no");
		break;
	case FACT_BYTES:
		describe_size(fact->number, out);
		break;
	case FACT_NANOSECONDS:
		auxflow_text_printf(out, "%.6f s", (double)fact->number / 1e9);
		break;
	}
	auxflow_text_string(out, "\n");
}

static void print_threads(const struct recording_stats *stats, bool verbose,
			  struct auxflow_text *out)
{
	size_t count = stats->thread_count;
	size_t shown = verbose || count < MOST_THREADS_SHOWN ? count : MOST_THREADS_SHOWN;

	auxflow_text_string(out, count ? "\nThreads\n" : "");
	for (size_t i = 0; i < shown; i++) {
		const struct thread_use *thread = stats->threads[i];

		auxflow_text_printf(out, "  %d/%d ", thread->pid, thread->tid);
		auxflow_text_plain(out, thread->comm ? thread->comm : "?", "");
		if (thread->machine_pid)
			auxflow_text_printf(out, " in guest %d", thread->machine_pid);
		if (thread->branches)
			auxflow_text_printf(out, ": %" PRIu64 " branches", thread->branches);
		auxflow_text_string(out, "\n");
	}
	if (shown < count)
		auxflow_text_printf(out, "  and %zu more, which -v lists\n", count - shown);
}

static void print_images(const struct doctor_report *report, bool verbose, struct auxflow_text *out)
{
	auxflow_text_string(out, report->image_count ? "\nImages\n" : "");
	for (size_t i = 0; i < report->image_count; i++) {
		const struct report_image *entry = &report->images[i];

		auxflow_text_printf(out, "  %-8s ", image_state_name(entry->state));
		describe_image(entry->image, out);
		auxflow_text_string(out, entry->is_used ? "\n" : ", not seen to run\n");
		if (verbose)
			describe_search(entry->image, true, out);
	}
}

static void print_stripped(const struct doctor_report *report, struct auxflow_text *out)
{
	size_t count = 0;

	for (size_t i = 0; i < report->image_count; i++) {
		if (!report->images[i].is_used ||
		    !auxflow_image_is_stripped(report->images[i].image))
			continue;
		if (!count++)
			auxflow_text_string(out, "\nStripped files that ran, where only exported "
						 "functions have names\n");
		auxflow_text_string(out, "  ");
		describe_image(report->images[i].image, out);
		auxflow_text_string(out, "\n");
	}
	if (count)
		auxflow_text_string(
			out, "  Remedy: install their debug symbols (a -dbgsym or -debuginfo "
			     "package), or put the unstripped file or its debug file at "
			     "/usr/lib/debug/PATH.debug, below --symfs if you give one.\n");
}

static void print_errors(const struct recording_stats *stats, struct auxflow_text *out)
{
	auxflow_text_string(out, "\n");
	if (!stats->aux_type || !stats->trace_bytes)
		auxflow_text_string(out, "This recording has no AUX data, so there is no trace.\n");
	else if (!stats->findings.count && !stats->is_partial)
		auxflow_text_string(out, "The whole trace decodes without errors.\n");
	if (stats->is_partial) {
		auxflow_text_string(out, "It could not be read to its end: ");
		auxflow_text_plain(out, stats->failure.message, "");
		auxflow_text_string(out, "\n");
	}
	if (stats->findings.count) {
		findings_headline(&stats->findings, out);
		auxflow_text_string(out, "\n");
		findings_describe(&stats->findings, DETAIL_FULL, out);
	}
}

void report_as_text(const struct doctor_report *report, bool verbose, struct auxflow_text *out)
{
	auxflow_text_string(out, "Recording\n");
	for (size_t i = 0; i < report->fact_count; i++)
		print_fact(&report->facts[i], out);
	print_threads(report->stats, verbose, out);
	print_images(report, verbose, out);
	print_stripped(report, out);
	print_errors(report->stats, out);
	auxflow_text_string(out, report->advice_count ? "\nOptions of perf record that would help\n"
						      : "");
	for (size_t i = 0; i < report->advice_count; i++)
		auxflow_text_printf(out, "  %s\n      %s\n", report->advice[i].option,
				    report->advice[i].reason);
}
