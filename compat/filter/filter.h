/* The filters that judge each sample by itself. Any thread may ask them. */
#ifndef COMPAT_FILTER_FILTER_H
#define COMPAT_FILTER_FILTER_H

#include "options/lists.h"
#include "options/parser.h"
#include "options/time_ranges.h"
#include <auxflow/session.h>

/* The values of the options as they were written, or NULL for those that were not given. */
struct filter_options {
	const char *time, *cpus, *comms, *pids, *tids, *images, *symbols;
	int32_t address_range;
	bool relative_time; /* --time counts from the first sample, as with --reltime */

	const char *around;
	uint64_t last; /* nanoseconds */
	bool has_last;
};

struct option_group filter_options_group(struct filter_options *options);
/* Only --last and --around. */
struct option_group filter_window_group(struct filter_options *options);

struct filter {
	struct time_ranges times;
	bool *cpus; /* NULL for all */
	struct name_list comms, images, symbols;
	struct number_set pids, tids, addresses;
	uint64_t address_range;
	struct auxflow_filter shared;
};

/* @filter starts as zeroes, and is to be freed in any case. */
int filter_init(struct filter *filter, const struct filter_options *given,
		const struct auxflow_source *source, struct auxflow_error *error);
void filter_free(struct filter *filter);

/* After a whole run: a misspelt name would otherwise look like an empty trace. */
void filter_warn_unmatched(const struct filter *filter, const char *where);

bool filter_passes_cpu(const struct filter *filter, int32_t cpu);
bool filter_passes_task(const struct filter *filter, const struct auxflow_task *task);
/* perf hides what guests ran unless it follows them. */
bool filter_passes_mode(const struct auxflow_context *context, uint8_t cpumode);
bool filter_passes_image(const struct filter *filter, const struct auxflow_location *place);
bool filter_passes_symbol(const struct filter *filter, const struct auxflow_location *place,
			  uint64_t address);

/* Judges the CPU and the thread. */
bool filter_passes_context(const struct filter *filter, const struct auxflow_context *context);
/*
 * Judges where the sample was taken. Of @context only the spaces matter. The answer holds for all
 * edges with one site, unless --symbols lists addresses.
 */
bool filter_passes_edge(const struct filter *filter, const struct auxflow_context *context,
			const struct auxflow_edge *edge);
/* Judges all of the above, and the time. */
bool filter_passes(const struct filter *filter, const struct auxflow_sample *sample);

/* For a session: gives @itrace the times and CPUs, and returns what answers its plugins. */
const struct auxflow_filter *filter_share(struct filter *filter, struct auxflow_itrace *itrace);

#endif
