/* "auxflow coverage": which lines, functions and branches ran, in lcov's format. */
#include "gather.h"
#include <auxflow/report.h>
#include <stdio.h>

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
	struct auxflow_counts *counts;
	struct gathering gathering;
	struct auxflow_report out;
	struct scores totals;
	struct left_out left_out;
};

static void destroy(void *self)
{
	struct coverage *coverage = self;

	gathering_free(&coverage->gathering);
	auxflow_counts_destroy(coverage->counts);
	auxflow_report_close(&coverage->out);
}

static int create(struct auxflow_setup *setup, void **self, struct auxflow_error *error)
{
	struct coverage *coverage = *self;
	struct auxflow_counts_options wanted = { .size = sizeof(wanted) };

	if (!(coverage->counts = auxflow_counts_create(setup, &wanted, error)) ||
	    auxflow_counts_join_shards(coverage->counts, error))
		return -1;
	coverage->gathering.session = setup->session;
	coverage->gathering.with_system = setup->settings[SYSTEM].number;
	coverage->gathering.with_missing = setup->settings[MISSING].number;
	setup->rough_order = true;
	return auxflow_report_open(&coverage->out, setup, setup->settings[OUTPUT].text, error) ? -1
											       : 1;
}

static int summarize(void *self, void **worker, const struct auxflow_flow *flow,
		     struct auxflow_text *summary, struct auxflow_error *error)
{
	return auxflow_counts_summarize(((struct coverage *)self)->counts, worker, flow, summary,
					error);
}

static int combine(void *self, const struct auxflow_flow *flow, struct auxflow_text *summary,
		   struct auxflow_error *error)
{
	return auxflow_counts_combine(((struct coverage *)self)->counts, flow, summary, error);
}

static int write_files(struct coverage *coverage, struct auxflow_error *error)
{
	for (size_t i = 0; i < coverage->gathering.file_count; i++) {
		struct covered_file *file = &coverage->gathering.files[i];

		if (auxflow_output_drain(&coverage->out.output, &file->text, error))
			return -1;
		scores_add(&coverage->totals, &file->scores);
		coverage->left_out.functions += file->left_out.functions;
		coverage->left_out.jumps += file->left_out.jumps;
	}
	return auxflow_report_publish(&coverage->out, error);
}

static void warn_of_omissions(struct coverage *coverage)
{
	const struct gathering *gathering = &coverage->gathering;
	struct auxflow_text *example = &coverage->out.text;
	size_t missing = 0;

	if (!gathering->file_count)
		auxflow_warn("coverage: none of the code that was counted has line tables; build "
			     "it with -g%s",
			     gathering->has_left_out_system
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
	for (size_t i = 0; !gathering->with_missing && i < gathering->file_count; i++)
		if (gathering->files[i].parts[0]->is_missing && !missing++)
			auxflow_text_plain(example, gathering->files[i].parts[0]->path, "");
	if (missing)
		auxflow_warn("coverage: %zu of %zu source files are not here, such as %.*s; "
			     "--missing-sources includes them",
			     missing, gathering->file_count, (int)example->length,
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

	if (gather_files(&coverage->gathering, coverage->counts, error) ||
	    write_files(coverage, error))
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
		      .create = create, .summarize = summarize, .combine = combine, .flush = flush,
		      .destroy = destroy)
