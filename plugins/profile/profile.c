/*
 * "auxflow profile": exact counts, for people and for other tools. An output needs either the call
 * paths or the counts of instructions, and the decoder is asked only for the one.
 */
#include "../common/pt_trace.h"
#include "annotate.h"
#include "callgrind.h"
#include "lines.h"
#include "optimizers.h"
#include "pprof.h"
#include <unistd.h>

#define TABLE_ROWS 30

enum {
	OUTPUT,
	FORMAT,
	JSON,
	CSV,
	SORT,
	WEIGHT,
	TOTAL,
	TOP,
	FUNCTION,
	ANNOTATE
};

static const struct auxflow_option options[] = {
	[OUTPUT] = { "output", AUXFLOW_OPTION_TEXT, 'o', "FILE", "-", "where to write" },
	[FORMAT] = { "format", AUXFLOW_OPTION_CHOICE, 0, "table|json|csv|callgrind|pprof|bolt|llvm",
		     "table", "what to write; the last two are for the image that --dsos names" },
	[JSON] = { "json", AUXFLOW_OPTION_FLAG, 0, NULL, NULL, "short for --format json" },
	[CSV] = { "csv", AUXFLOW_OPTION_FLAG, 0, NULL, NULL, "short for --format csv" },
	[SORT] = { "sort", AUXFLOW_OPTION_CHOICE, 0, "function|image|thread|file|line", "function",
		   "what a row stands for" },
	[WEIGHT] = { "weight", AUXFLOW_OPTION_CHOICE, 0, "instructions|cycles|time|calls",
		     "instructions", "what puts a row first" },
	[TOTAL] = { "total", AUXFLOW_OPTION_FLAG, 0, NULL, NULL,
		    "order and show the costs with those of callees" },
	[TOP] = { "top", AUXFLOW_OPTION_NUMBER, 0, "N", NULL,
		  "list N rows, or all for 0 (default: 30 in a table, otherwise all)" },
	[FUNCTION] = { "function", AUXFLOW_OPTION_TEXT, 0, "NAME", NULL,
		       "only this function, with its callers and callees" },
	[ANNOTATE] = { "annotate", AUXFLOW_OPTION_TEXT, 0, "FUNCTION", NULL,
		       "show its source and instructions, with their counts" },
};

struct profile {
	struct report report;
	bool annotates;
	struct gaps gaps;
	/* It has one of these. */
	struct auxflow_paths *paths;
	struct auxflow_counts *counts;
};

static void destroy(void *self)
{
	struct profile *profile = self;

	auxflow_paths_destroy(profile->paths);
	auxflow_counts_destroy(profile->counts);
	gaps_free(&profile->gaps);
	auxflow_report_close(&profile->report.out);
	auxflow_arena_free(&profile->report.arena);
}

static bool is_for_optimizer(const struct report *report)
{
	return report->format == FORMAT_BOLT || report->format == FORMAT_LLVM;
}

/* Returns a bit for each option that has a meaning for the chosen output. */
static unsigned usable_options(const struct profile *profile)
{
	const struct report *report = &profile->report;
	unsigned always = 1U << OUTPUT | 1U << FORMAT | 1U << JSON | 1U << CSV;

	if (profile->annotates)
		return always | (report->format <= FORMAT_JSON ? 1U << ANNOTATE : 0);
	if (report->format > FORMAT_CSV)
		return always |
		       (report->grouping == BY_FUNCTION || (report->format == FORMAT_CALLGRIND &&
							    report->grouping == BY_LINE)
				? 1U << SORT
				: 0);
	return always | 1U << SORT | 1U << WEIGHT | 1U << TOP |
	       (report->grouping <= BY_IMAGE ? 1U << TOTAL : 0) |
	       (report->grouping == BY_FUNCTION ? 1U << FUNCTION : 0);
}

static int check_options(const struct profile *profile, const struct auxflow_setting *settings,
			 struct auxflow_error *error)
{
	const struct report *report = &profile->report;
	unsigned usable = usable_options(profile);

	if (settings[FORMAT].given + settings[JSON].number + settings[CSV].number > 1)
		return auxflow_fail(error, "give only one of --format, --json and --csv");
	for (size_t i = 0; i < AUXFLOW_COUNT(options); i++) {
		if (!settings[i].given || usable & 1U << i)
			continue;
		if (profile->annotates && i != ANNOTATE)
			return auxflow_fail(error, "--%s does not go with --annotate",
					    options[i].key);
		if (report->format > FORMAT_CSV || i == ANNOTATE)
			return auxflow_fail(error, "--%s %s does not go with --format %s",
					    options[i].key, settings[i].text,
					    settings[CSV].number ? "csv" : settings[FORMAT].text);
		return auxflow_fail(error, "--%s does not go with --sort %s", options[i].key,
				    settings[SORT].text);
	}
	if (report->weight == WEIGHT_TIME && !report->has_time)
		return auxflow_fail(error, "%s: its trace has no times", report->recording);
	if (report->weight == WEIGHT_CYCLES && !report->has_cycles)
		return auxflow_fail(error,
				    "%s: its trace has no cycles; record with -e intel_pt/cyc/",
				    report->recording);
	return 0;
}

static void read_settings(struct profile *profile, const struct auxflow_setup *setup)
{
	const struct auxflow_setting *settings = setup->settings;
	enum format shorthand = settings[JSON].number ? FORMAT_JSON : FORMAT_CSV;
	enum format format = settings[JSON].number || settings[CSV].number
				     ? shorthand
				     : (enum format)settings[FORMAT].number;

	profile->gaps = (struct gaps){ setup->session, setup->itrace,
				       .resolution = setup->trace->resolution };
	profile->annotates = settings[ANNOTATE].given;
	profile->report = (struct report){
		.session = setup->session,
		.recording = auxflow_session_source(setup->session)->recording->path,
		.format = format,
		.grouping = (enum grouping)settings[SORT].number,
		.weight = (enum weight)settings[WEIGHT].number,
		.by_total = settings[TOTAL].number,
		.top = settings[TOP].given || format != FORMAT_TABLE ? settings[TOP].number
								     : TABLE_ROWS,
		.chosen = settings[profile->annotates ? ANNOTATE : FUNCTION].text,
		.has_time = !setup->trace->timeless,
		.has_cycles = trace_counts_cycles(setup->trace),
	};
}

static bool start_counting(struct profile *profile, struct auxflow_setup *setup,
			   struct auxflow_error *error)
{
	const struct report *report = &profile->report;
	struct auxflow_counts_options counts = { sizeof(counts), !is_for_optimizer(report),
						 report->has_cycles };
	struct auxflow_paths_options paths = {
		.size = sizeof(paths),
		.weight = AUXFLOW_WEIGHT_TRACED_TIME,
		.counts = true,
		.cycles = report->has_cycles,
		.by_thread = report->grouping == BY_THREAD,
		.each_thread = report->grouping == BY_THREAD,
		.in_shards = true,
	};

	if (profile->annotates || is_for_optimizer(report) || report->grouping >= BY_FILE)
		return (profile->counts = auxflow_counts_create(setup, &counts, error)) &&
		       !auxflow_counts_join_shards(profile->counts, error);
	return (profile->paths = auxflow_paths_create(setup, &paths, error));
}

static int create(struct auxflow_setup *setup, void **self, struct auxflow_error *error)
{
	struct profile *profile = *self;
	struct report *report = &profile->report;

	read_settings(profile, setup);
	setup->rough_order = setup->wants_errors = true;
	if (check_options(profile, setup->settings, error) ||
	    !start_counting(profile, setup, error) || gaps_join_shards(&profile->gaps, error) ||
	    auxflow_report_open(&report->out, setup, setup->settings[OUTPUT].text, error))
		return -1;
	if (report->format == FORMAT_PPROF && isatty(report->out.output.descriptor))
		return auxflow_fail(error, "pprof's format is not text; name a file with -o");
	return 1;
}

static int summarize(void *self, void **worker, const struct auxflow_flow *flow,
		     struct auxflow_text *summary, struct auxflow_error *error)
{
	struct profile *profile = self;

	return profile->paths
		       ? auxflow_paths_summarize(profile->paths, worker, flow, summary, error)
		       : auxflow_counts_summarize(profile->counts, worker, flow, summary, error);
}

static int combine(void *self, const struct auxflow_flow *flow, struct auxflow_text *summary,
		   struct auxflow_error *error)
{
	struct profile *profile = self;

	if (gaps_follow(&profile->gaps, flow))
		return auxflow_out_of_memory(error);
	return profile->paths ? auxflow_paths_combine(profile->paths, flow, summary, error)
			      : auxflow_counts_combine(profile->counts, flow, summary, error);
}

static int synthesize(void *self, const struct auxflow_flow *flow, struct auxflow_samples *out,
		      struct auxflow_error *error)
{
	struct profile *profile = self;

	return profile->paths ? auxflow_paths_synthesize(profile->paths, flow->summary, error) : 0;
}

static void free_worker(void *self, void *worker)
{
	struct profile *profile = self;

	if (profile->paths)
		auxflow_paths_free_worker(profile->paths, worker);
}

static int write_graph(struct profile *profile, struct call_graph *graph,
		       struct auxflow_error *error)
{
	struct report *report = &profile->report;

	if (call_graph_build(graph, report->chosen || report->format == FORMAT_CALLGRIND))
		return auxflow_out_of_memory(error);
	report->loss = loss_estimate(&profile->gaps, report->cost.time + graph->tree->left_out);
	if (report->format == FORMAT_CALLGRIND)
		return write_callgrind_calls(graph, error);
	return report->format == FORMAT_PPROF ? write_pprof(graph, error)
					      : call_graph_write(graph, error);
}

static int write_from_paths(struct profile *profile, struct auxflow_error *error)
{
	struct call_graph graph = { &profile->report, profile->paths,
				    .tree = auxflow_paths_finish(profile->paths, error) };
	int result = graph.tree ? write_graph(profile, &graph, error) : -1;

	call_graph_free(&graph);
	if (!result)
		auxflow_paths_warn(profile->paths);
	return result;
}

static int write_from_counts(struct profile *profile, struct auxflow_error *error)
{
	const struct auxflow_counts_totals *totals = auxflow_counts_finish(profile->counts, error);
	struct report *report = &profile->report;

	if (!totals)
		return -1;
	report->cost = totals->cost;
	report->loss = loss_estimate(&profile->gaps, totals->traced_time);
	for (size_t i = 0; i < totals->image_count; i++)
		totals->images[i].is_chosen = totals->images[i].is_wanted;
	if (is_for_optimizer(report))
		return write_for_optimizer(report, profile->counts, totals, error);
	if (auxflow_counts_read(profile->counts, error))
		return -1;
	if (profile->annotates)
		return write_annotation(report, totals, error);
	return report->format == FORMAT_CALLGRIND ? write_callgrind_lines(report, totals, error)
						  : write_lines(report, totals, error);
}

static int flush(void *self, struct auxflow_error *error)
{
	struct profile *profile = self;
	struct report *report = &profile->report;
	struct auxflow_text words = { 0 };

	if ((profile->paths ? write_from_paths(profile, error)
			    : write_from_counts(profile, error)) ||
	    auxflow_report_publish(&report->out, error))
		return -1;
	if (report->loss.errors && report->format != FORMAT_TABLE) {
		loss_describe(&words, &report->loss);
		auxflow_warn("profile: %.*s", (int)words.length, words.data ? words.data : "");
		auxflow_text_free(&words);
	}
	return 0;
}

AUXFLOW_DEFINE_PLUGIN(.name = "profile",
		      .summary =
			      "count exactly by function or line, also for pprof, BOLT and clang",
		      .options = options, .option_count = AUXFLOW_COUNT(options),
		      .command_itrace = "e", .state_size = sizeof(struct profile), .create = create,
		      .summarize = summarize, .combine = combine, .synthesize = synthesize,
		      .free_worker = free_worker, .flush = flush, .destroy = destroy)
