/* "auxflow flamegraph": the weight of every call path, as an SVG or as folded stacks. */
#include "formats.h"

#include "../common/path_ops.h"
#include <stdio.h>

#define DEFAULT_PATH "flamegraph.svg"

enum {
	OPTION_OUTPUT,
	OPTION_FOLDED,
	OPTION_WEIGHT,
	OPTION_REVERSE,
	OPTION_INLINE,
	OPTION_TITLE
};

static const struct auxflow_option options[] = {
	[OPTION_OUTPUT] = { "output", AUXFLOW_OPTION_TEXT, 'o', "FILE", NULL,
			    "write here and not to " DEFAULT_PATH "; - is standard output" },
	[OPTION_FOLDED] = { "folded", AUXFLOW_OPTION_FLAG, 0, NULL, NULL,
			    "print folded stacks instead of writing an SVG" },
	[OPTION_WEIGHT] = { "weight", AUXFLOW_OPTION_CHOICE, 0, "instructions|cycles|time",
			    "instructions", "what a frame's width counts" },
	[OPTION_REVERSE] = { "reverse", AUXFLOW_OPTION_FLAG, 0, NULL, NULL,
			     "put callees first, and their callers after them" },
	[OPTION_INLINE] = { "inline", AUXFLOW_OPTION_FLAG, 0, NULL, "yes",
			    "give inlined functions frames too; --no-inline does not" },
	[OPTION_TITLE] = { "title", AUXFLOW_OPTION_TEXT, 0, "TEXT", NULL,
			   "the SVG's heading, instead of the recording's name" },
};

/* In the order of the choices. */
static const struct {
	enum auxflow_weight weight;
	const char *unit;
} weights[] = {
	{ AUXFLOW_WEIGHT_INSTRUCTIONS, "instructions" },
	{ AUXFLOW_WEIGHT_CYCLES, "cycles" },
	{ AUXFLOW_WEIGHT_TRACED_TIME, "ns" },
};

struct flamegraph {
	struct auxflow_paths *paths;
	const struct auxflow_setting *settings;
	const char *recording;
	struct auxflow_report out;
};

static void destroy(void *self)
{
	struct flamegraph *graph = self;

	auxflow_paths_destroy(graph->paths);
	auxflow_report_close(&graph->out);
}

static int create(struct auxflow_setup *setup, void **self, struct auxflow_error *error)
{
	struct flamegraph *graph = *self;
	const struct auxflow_setting *settings = setup->settings;
	const char *path = settings[OPTION_OUTPUT].text;
	struct auxflow_paths_options paths_options = {
		.size = sizeof(paths_options),
		.in_shards = true,
		.weight = weights[settings[OPTION_WEIGHT].number].weight,
		.inlines = settings[OPTION_INLINE].number,
		.by_thread = true,
	};

	setup->rough_order = true;
	graph->settings = settings;
	graph->recording = auxflow_session_source(setup->session)->recording->path;
	if (paths_options.weight == AUXFLOW_WEIGHT_TRACED_TIME && setup->trace->timeless)
		return auxflow_fail(error, "%s: its trace has no times; use --weight instructions",
				    graph->recording);
	if (!path)
		path = settings[OPTION_FOLDED].number ? "-" : DEFAULT_PATH;
	if (!(graph->paths = auxflow_paths_create(setup, &paths_options, error)))
		return -1;
	return auxflow_report_open(&graph->out, setup, path, error) ? -1 : 1;
}

static void explain(const struct flamegraph *self, const struct auxflow_path_tree *tree)
{
	auxflow_paths_warn(self->paths);
	if (!tree->nodes[ROOT].total)
		auxflow_warn("the graph is empty: the trace has no %s, or none passes the filters",
			     self->settings[OPTION_WEIGHT].text);
	if (!self->settings[OPTION_OUTPUT].text && !self->out.output.is_stream)
		fputs("auxflow: wrote " DEFAULT_PATH "\n", stderr);
}

static int flush(void *argument, struct auxflow_error *error)
{
	struct flamegraph *self = argument;
	const struct auxflow_setting *settings = self->settings;
	struct graph graph = {
		.paths = self->paths,
		.tree = auxflow_paths_finish(self->paths, error),
		.title =
			settings[OPTION_TITLE].text ? settings[OPTION_TITLE].text : self->recording,
		.unit = weights[settings[OPTION_WEIGHT].number].unit,
		.reversed = settings[OPTION_REVERSE].number,
		.out = &self->out,
		.error = error,
	};

	if (!graph.tree ||
	    (settings[OPTION_FOLDED].number ? write_folded(&graph) : write_svg(&graph)) ||
	    auxflow_report_publish(&self->out, error))
		return -1;
	explain(self, graph.tree);
	return 0;
}

AUXFLOW_DEFINE_PLUGIN(.name = "flamegraph",
		      .summary = "draw an exact flame graph, or print folded stacks",
		      .options = options, .option_count = AUXFLOW_COUNT(options),
		      .command_itrace = "e", .state_size = sizeof(struct flamegraph),
		      .create = create, PATH_OPS, .flush = flush, .destroy = destroy)
