/* Which options of "perf record" would have made a better recording. */
#include "trust/chart.h"

#include <assert.h>
#include <private/image.h>

static void advise(struct chart *chart, bool applies, const char *option, const char *reason)
{
	assert(chart->advice_count < CHART_MOST_ADVICE);
	if (applies)
		chart->advice[chart->advice_count++] = (struct advice){ option, reason };
}

static bool has_suffered(const struct census *census, enum auxflow_cause cause)
{
	const struct auxflow_error_count *damage;

	for (size_t i = 0; (damage = auxflow_session_error_count(census->session, i)); i++)
		if (damage->cause == cause)
			return true;
	return false;
}

static void advise_on_images(struct chart *chart)
{
	bool lacks_kcore = false, lacks_build_id = false, has_jit = false;

	for (size_t i = 0; i < chart->image_count; i++) {
		struct auxflow_image *image = chart->images[i].image;
		enum auxflow_image_kind kind = auxflow_image_kind(image);

		if (!chart->images[i].is_used)
			continue;
		lacks_kcore |= kind == AUXFLOW_IMAGE_KERNEL && !auxflow_image_is_kcore(image) &&
			       auxflow_image_machine_pid(image) < 0;
		lacks_build_id |= kind <= AUXFLOW_IMAGE_VDSO && !auxflow_image_build_id(image).size;
		has_jit |= kind == AUXFLOW_IMAGE_ANONYMOUS;
	}
	advise(chart, lacks_kcore, "--kcore",
	       "keeps the kernel's code as it ran, which no vmlinux has");
	advise(chart, lacks_build_id, "--buildid-all",
	       "identifies every file, so that a changed one is noticed");
	advise(chart, has_jit, "-k 1", "lets \"perf inject --jit\" add code from a jitdump");
}

static void advise_on_settings(struct chart *chart, const struct auxflow_pt_settings *settings)
{
	bool overflowed = has_suffered(chart->census, AUXFLOW_CAUSE_OVERFLOW);
	bool is_too_much = overflowed || has_suffered(chart->census, AUXFLOW_CAUSE_LOST);

	advise(chart, is_too_much && settings->has_cyc, "-e intel_pt/cyc=0/",
	       "leaves out cycle counts, which makes the trace smaller");
	advise(chart, is_too_much && !settings->compresses_returns, "-e intel_pt/noretcomp=0/",
	       "compresses returns, which makes the trace smaller");
	advise(chart, is_too_much && !settings->filter_count, "--filter 'filter SYMBOL @ FILE'",
	       "traces only the code of interest");
	advise(chart, !is_too_much && !settings->has_cyc, "-e intel_pt/cyc/",
	       "adds cycle counts, for IPC and finer times, in a larger trace");
	advise(chart, !settings->has_tsc, "-e intel_pt/tsc/",
	       "adds time, without which threads and CPUs cannot be put in order");
	advise(chart, !settings->has_branches || !settings->has_tnt, "-e intel_pt/branch,notnt=0/",
	       "records every branch, so that the flow can be followed");
	advise(chart, has_suffered(chart->census, AUXFLOW_CAUSE_NO_THREAD), "--switch-events",
	       "says which thread runs on each CPU");
}

void chart_advise(struct chart *chart)
{
	const struct census *census = chart->census;

	advise(chart, !census->aux_type, "-e intel_pt//u",
	       "records a trace; without the u, of the kernel too");
	advise(chart, census->aux_type == AUX_TYPE_BTS, "-e intel_pt//u",
	       "records the same branches with times, and slows the program far less");
	advise(chart, has_suffered(census, AUXFLOW_CAUSE_LOST), "-m,64M",
	       "gives the trace a larger buffer, so that less is lost");
	advise(chart, census->lost_records, "-m 1024",
	       "gives the other records a larger buffer, so that fewer are lost");
	if (census->aux_type)
		advise_on_images(chart);
	if (census->settings)
		advise_on_settings(chart, census->settings);
}
