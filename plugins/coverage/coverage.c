/* "auxflow coverage": which lines, functions and branches ran, in lcov's format. */
#include "consistency.h"
#include "lcov.h"
#include "merge.h"
#include "paths.h"
#include "units.h"
#include <auxflow/report.h>
#include <stdio.h>
#include <stdlib.h>

enum {
	OUTPUT,
	SYSTEM,
	MISSING
};

static const struct auxflow_option options[] = {
	[OUTPUT] = { "output", AUXFLOW_OPTION_TEXT, 'o', "FILE", "-", "where to write" },
	[SYSTEM] = { "system-libraries", AUXFLOW_OPTION_FLAG, 0, NULL, NULL,
		     "include the binaries under /lib and /usr/lib" },
	[MISSING] = { "missing-sources", AUXFLOW_OPTION_FLAG, 0, NULL, NULL,
		      "include source files that are not on this machine" },
};

struct coverage {
	struct paths paths;
	struct binaries binaries;
	struct sources sources;
	struct auxflow_report out;
	struct scores totals;
	struct left_out left_out;
};

static void destroy(void *self)
{
	struct coverage *coverage = self;

	paths_free(&coverage->paths);
	binaries_free(&coverage->binaries);
	sources_free(&coverage->sources);
	auxflow_report_close(&coverage->out);
}

static int create(struct auxflow_setup *setup, void **self, struct auxflow_error *error)
{
	struct coverage *coverage = *self;

	if (setup->itrace->quick)
		return auxflow_fail(error, "--itrace=q skips the branches that are to be counted");
	if (!(setup->trace->kinds & AUXFLOW_STEP_BRANCH))
		return auxflow_fail(error, "the trace holds no branches");
	coverage->binaries.with_system = setup->settings[SYSTEM].number;
	coverage->binaries.sources = &coverage->sources;
	coverage->sources.with_missing = setup->settings[MISSING].number;
	if (paths_init(&coverage->paths, setup, &coverage->binaries))
		return auxflow_out_of_memory(error);
	setup->needs->kinds |= AUXFLOW_STEP_BRANCH;
	setup->rough_order = true;
	return auxflow_report_open(&coverage->out, setup, setup->settings[OUTPUT].text, error) ? -1
											       : 1;
}

static int synthesize(void *self, const struct auxflow_flow *flow, struct auxflow_samples *out,
		      struct auxflow_error *error)
{
	struct coverage *coverage = self;

	for (size_t i = 0; i < flow->run_count; i++)
		if (paths_count(&coverage->paths, &flow->runs[i]))
			return auxflow_out_of_memory(error);
	return 0;
}

static int by_path(const void *left, const void *right)
{
	return strcmp((*(struct source *const *)left)->path,
		      (*(struct source *const *)right)->path);
}

static int write_sources(struct coverage *coverage, struct auxflow_error *error)
{
	struct sources *sources = &coverage->sources;

	if (sources->count)
		qsort(sources->items, sources->count, sizeof(*sources->items), by_path);
	for (size_t i = 0; i < sources->count; i++) {
		if (merge_counts(sources->items[i]))
			return auxflow_out_of_memory(error);
		make_consistent(sources->items[i], &coverage->left_out);
		lcov_write(&coverage->out.text, sources->items[i], &coverage->totals);
		if (auxflow_report_write_if_full(&coverage->out, error))
			return -1;
	}
	return auxflow_report_publish(&coverage->out, error);
}

static void warn_of_omissions(struct coverage *coverage)
{
	const struct sources *sources = &coverage->sources;
	struct auxflow_text *example = &coverage->out.text;
	size_t missing = 0;

	if (!sources->count)
		auxflow_warn("coverage: none of the code that was counted has line tables; build "
			     "it with -g%s",
			     coverage->binaries.has_left_out_system
				     ? ", or add --system-libraries if it is under /lib or /usr/lib"
				     : "");
	if (coverage->left_out.jumps)
		auxflow_warn("coverage: conditional jumps that never ran, in lines that did, are "
			     "left out because lcov 2 would refuse them: %zu",
			     coverage->left_out.jumps);
	if (coverage->left_out.functions)
		auxflow_warn("coverage: functions that never ran, above lines that did, are left "
			     "out because lcov 2 would refuse them: %zu",
			     coverage->left_out.functions);
	for (size_t i = 0; !sources->with_missing && i < sources->count; i++)
		if (sources->items[i]->is_missing && !missing++)
			auxflow_text_plain(example, sources->items[i]->path, "");
	if (missing)
		auxflow_warn("coverage: %zu of %zu source files are not here, such as %.*s; "
			     "--missing-sources includes them",
			     missing, sources->count, (int)example->length,
			     example->data ? example->data : "");
}

static void print_score(const char *name, struct score score)
{
	if (score.found)
		printf("%-10s%5.1f%%  %zu of %zu\n", name,
		       100.0 * (double)score.hit / (double)score.found, score.hit, score.found);
}

static int flush(void *self, struct auxflow_error *error)
{
	struct coverage *coverage = self;

	if (paths_drain(&coverage->paths))
		return auxflow_out_of_memory(error);
	binaries_sort(&coverage->binaries);
	for (const struct binary *binary = coverage->binaries.first; binary; binary = binary->next)
		if (units_add(&coverage->sources, binary, error))
			return -1;
	if (write_sources(coverage, error))
		return -1;
	warn_of_omissions(coverage);
	if (!coverage->out.output.is_stream) {
		print_score("lines", coverage->totals.lines);
		print_score("functions", coverage->totals.functions);
		print_score("branches", coverage->totals.branches);
	}
	return 0;
}

AUXFLOW_DEFINE_PLUGIN(.name = "coverage",
		      .summary = "count the lines, functions and branches that ran, for lcov",
		      .options = options, .option_count = AUXFLOW_COUNT(options),
		      .command_itrace = "e", .state_size = sizeof(struct coverage),
		      .create = create, .synthesize = synthesize, .flush = flush,
		      .destroy = destroy)
