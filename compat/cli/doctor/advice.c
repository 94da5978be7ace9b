/* Which options of "perf record" would have made a better recording. */
#include "cli/doctor/report.h"

#include <assert.h>
#include <private/image.h>

static void advise(struct doctor_report *report, bool applies, const char *option,
		   const char *reason)
{
	assert(report->advice_count < REPORT_MOST_ADVICE);
	if (applies)
		report->advice[report->advice_count++] = (struct advice){ option, reason };
}

static bool has_errors_from(const struct recording_stats *stats, enum auxflow_cause cause)
{
	const struct auxflow_error_count *errors;

	for (size_t i = 0; (errors = auxflow_session_error_count(stats->session, i)); i++)
		if (errors->cause == cause)
			return true;
	return false;
}

static void advise_on_images(struct doctor_report *report)
{
	bool lacks_kcore = false, lacks_build_id = false, has_jit = false;

	for (size_t i = 0; i < report->image_count; i++) {
		struct auxflow_image *image = report->images[i].image;
		enum auxflow_image_kind kind = auxflow_image_kind(image);

		if (!report->images[i].is_used)
			continue;
		lacks_kcore |= kind == AUXFLOW_IMAGE_KERNEL && !auxflow_image_is_kcore(image) &&
			       auxflow_image_machine_pid(image) < 0;
		lacks_build_id |=
			kind == AUXFLOW_IMAGE_PROGRAM && !auxflow_image_build_id(image).size;
		has_jit |= kind == AUXFLOW_IMAGE_ANONYMOUS;
	}
	advise(report, lacks_kcore, "--kcore",
	       "keeps the kernel's code as it ran, which no vmlinux has");
	advise(report, lacks_build_id, "--buildid-all",
	       "identifies every file, so that a changed one is noticed");
	advise(report, has_jit, "-k 1", "lets \"perf inject --jit\" add code from a jitdump");
}

static void advise_on_settings(struct doctor_report *report,
			       const struct auxflow_pt_settings *settings)
{
	bool overflowed = has_errors_from(report->stats, AUXFLOW_CAUSE_OVERFLOW);
	bool is_too_much = overflowed || has_errors_from(report->stats, AUXFLOW_CAUSE_LOST);

	advise(report, is_too_much && settings->has_cyc, "-e intel_pt/cyc=0/",
	       "leaves out cycle counts, which makes the trace smaller");
	advise(report, is_too_much && !settings->compresses_returns, "-e intel_pt/noretcomp=0/",
	       "compresses returns, which makes the trace smaller");
	advise(report, is_too_much && !settings->filter_count, "--filter 'filter SYMBOL @ FILE'",
	       "traces only the code of interest");
	advise(report, !is_too_much && !settings->has_cyc, "-e intel_pt/cyc/",
	       "adds cycle counts, for IPC and finer times, in a larger trace");
	advise(report, !settings->has_tsc, "-e intel_pt/tsc/",
	       "adds time, without which threads and CPUs cannot be put in order");
	advise(report, !settings->has_branches || !settings->has_tnt, "-e intel_pt/branch,notnt=0/",
	       "records every branch, so that the flow can be followed");
	advise(report, has_errors_from(report->stats, AUXFLOW_CAUSE_NO_THREAD), "--switch-events",
	       "says which thread runs on each CPU");
}

void report_advise(struct doctor_report *report)
{
	const struct recording_stats *stats = report->stats;

	advise(report, !stats->aux_type, "-e intel_pt//u",
	       "records a trace; without the u, of the kernel too");
	advise(report, stats->aux_type == AUX_TYPE_BTS, "-e intel_pt//u",
	       "records the same branches with times, and slows the program far less");
	advise(report, has_errors_from(stats, AUXFLOW_CAUSE_LOST), "-m,64M",
	       "gives the trace a larger buffer, so that less is lost");
	advise(report, stats->lost_records, "-m 1024",
	       "gives the other records a larger buffer, so that fewer are lost");
	if (stats->aux_type)
		advise_on_images(report);
	if (stats->settings)
		advise_on_settings(report, stats->settings);
}
