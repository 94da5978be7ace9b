/*
 * "auxflow diff OLD NEW". The plugin runs once for each recording and gathers its call paths. The
 * second run compares them with those of the first.
 */
#include "formats.h"

#include "../common/path_ops.h"
#include <auxflow/damage.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

enum {
	OPTION_OUTPUT,
	OPTION_JSON,
	OPTION_SVG,
	OPTION_WEIGHT,
	OPTION_TOP,
	OPTION_FAIL_OVER
};

static const struct auxflow_option options[] = {
	[OPTION_OUTPUT] = { "output", AUXFLOW_OPTION_TEXT, 'o', "FILE", "-",
			    "write the tables or the JSON here; - is standard output" },
	[OPTION_JSON] = { "json", AUXFLOW_OPTION_FLAG, 0, NULL, NULL,
			  "write JSON instead of tables" },
	[OPTION_SVG] = { "svg", AUXFLOW_OPTION_TEXT, 0, "FILE", NULL,
			 "also draw a differential flame graph" },
	[OPTION_WEIGHT] = { "weight", AUXFLOW_OPTION_CHOICE, 0, "instructions|calls|time",
			    "instructions", "what changes are ranked and drawn by" },
	[OPTION_TOP] = { "top", AUXFLOW_OPTION_NUMBER, 0, "N", "10",
			 "the most rows in a list; 0 for all" },
	[OPTION_FAIL_OVER] = { "fail-over", AUXFLOW_OPTION_TEXT, 0, "PERCENT", NULL,
			       "fail if instructions grew by more, as in 2%" },
};

struct diff {
	struct auxflow_paths *paths;
	struct side side;
	const struct diff *earlier; /* NULL for the old recording */
	const struct auxflow_setting *settings;
	struct auxflow_session *session;
	struct auxflow_report out, svg;
	long double allowed; /* percent */
};

static int read_percent(const char *text, long double *percent, struct auxflow_error *error)
{
	size_t length = strspn(text, "0123456789.");
	char *end;

	*percent = strtold(text, &end);
	if (!length || end != text + length || (*end && strcmp(end, "%")))
		return auxflow_fail(error, "--fail-over: '%s' is not a percentage, such as 2%%",
				    text);
	return 0;
}

static int check_options(struct diff *diff, struct auxflow_error *error)
{
	const char *output = diff->settings[OPTION_OUTPUT].text;
	const char *svg = diff->settings[OPTION_SVG].text, *extension = strrchr(output, '.');
	const char *percent = diff->settings[OPTION_FAIL_OVER].text;

	if (extension && !strcasecmp(extension, ".svg"))
		return auxflow_fail(error, "-o is for the tables; draw the graph with --svg %s",
				    output);
	if (svg && !strcmp(svg, output))
		return auxflow_fail(error, "--svg and -o are both '%s'; give -o another file", svg);
	if (diff->settings[OPTION_WEIGHT].number == TIME && !diff->side.has_clock)
		return auxflow_fail(error, "%s: its trace has no times; use --weight instructions",
				    diff->side.recording);
	return percent ? read_percent(percent, &diff->allowed, error) : 0;
}

static int open_outputs(struct diff *diff, const struct auxflow_setup *setup,
			struct auxflow_error *error)
{
	const char *svg = diff->settings[OPTION_SVG].text;

	if (auxflow_report_open(&diff->out, setup, diff->settings[OPTION_OUTPUT].text, error))
		return -1;
	return svg ? auxflow_report_open(&diff->svg, setup, svg, error) : 0;
}

static int create(struct auxflow_setup *setup, void **self, struct auxflow_error *error)
{
	struct diff *diff = *self;
	const struct auxflow_paths_options paths_options = {
		.size = sizeof(paths_options),
		.weight = AUXFLOW_WEIGHT_TRACED_TIME,
		.counts = true,
	};

	setup->rough_order = true;
	diff->earlier = setup->earlier;
	diff->settings = setup->settings;
	diff->session = setup->session;
	diff->side.recording = auxflow_session_source(setup->session)->recording->path;
	diff->side.has_clock = !setup->trace->timeless;
	if (check_options(diff, error) || (diff->earlier && open_outputs(diff, setup, error)) ||
	    !(diff->paths = auxflow_paths_create(setup, &paths_options, error)))
		return -1;
	diff->side.calls = auxflow_paths_calls(diff->paths);
	return 1;
}

/* A run that lost trace would otherwise pass for one that got faster. */
static void judge(const struct diff *diff, const struct sums *total)
{
	uint64_t old = total->of[OLD][INSTRUCTIONS], new = total->of[NEW][INSTRUCTIONS];
	const char *allowed = diff->settings[OPTION_FAIL_OVER].text;

	if (new > old && 100 * (long double)(new - old) > diff->allowed *(long double)old)
		fprintf(stderr,
			"auxflow: --fail-over %s: instructions grew from %" PRIu64 " to %" PRIu64
			", by %.3g%%\n",
			allowed, old, new, 100 * (double)(new - old) / (double)old);
	else if (diff->side.errors || !new)
		fprintf(stderr, "auxflow: --fail-over %s: %s, so growth cannot be ruled out\n",
			allowed,
			diff->side.errors ? "the new trace has errors"
					  : "no instruction of the new trace passes the filters");
	else
		return;
	auxflow_set_exit_status(diff->session, EXIT_FAILURE);
}

static void explain(const struct diff *diff, const struct comparison *comparison)
{
	for (size_t i = OLD; i < SIDES; i++) {
		const struct side *side = comparison->sides[i];

		auxflow_paths_warn(i == OLD ? diff->earlier->paths : diff->paths);
		if (side->errors)
			auxflow_warn("the %s counts are too low, since the trace in %s has errors",
				     i == OLD ? "old" : "new", side->recording);
		if (!side->has_clock)
			auxflow_warn("%s has no clock, so times are not compared", side->recording);
	}
	if (diff->settings[OPTION_FAIL_OVER].text)
		judge(diff, &comparison->total);
}

static int write_all(struct diff *diff, const struct comparison *comparison,
		     struct auxflow_error *error)
{
	const struct auxflow_setting *settings = diff->settings;

	if (settings[OPTION_SVG].text && write_svg(comparison, &diff->svg, error))
		return -1;
	if (settings[OPTION_JSON].number
		    ? write_json(comparison, &diff->out, error)
		    : write_table(comparison, settings[OPTION_TOP].number, &diff->out, error))
		return -1;
	/* Neither file appears until both have been written. */
	if (auxflow_output_drain(&diff->out.output, &diff->out.text, error) ||
	    (settings[OPTION_SVG].text && auxflow_report_publish(&diff->svg, error)))
		return -1;
	return auxflow_report_publish(&diff->out, error);
}

static int compare(struct diff *diff, struct auxflow_error *error)
{
	struct comparison comparison = { .sides = { &diff->earlier->side, &diff->side },
					 .measure = diff->settings[OPTION_WEIGHT].number };
	int result = comparison_join(&comparison) &&
				     comparison_rank(&comparison, diff->settings[OPTION_TOP].number)
			     ? write_all(diff, &comparison, error)
			     : auxflow_out_of_memory(error);

	if (!result)
		explain(diff, &comparison);
	comparison_free(&comparison);
	return result;
}

static int flush(void *self, struct auxflow_error *error)
{
	struct diff *diff = self;
	const struct auxflow_error_count *errors;

	if (!(diff->side.tree = auxflow_paths_finish(diff->paths, error)))
		return -1;
	for (size_t i = 0; (errors = auxflow_session_error_count(diff->session, i)); i++)
		diff->side.errors += errors->count;
	return diff->earlier ? compare(diff, error) : 0;
}

static void destroy(void *self)
{
	struct diff *diff = self;

	auxflow_paths_destroy(diff->paths);
	auxflow_report_close(&diff->out);
	auxflow_report_close(&diff->svg);
}

AUXFLOW_DEFINE_PLUGIN(.name = "diff",
		      .summary = "compare the calls of two recordings or pack directories",
		      .options = options, .option_count = AUXFLOW_COUNT(options),
		      .command_itrace = "e", .compares = true, .state_size = sizeof(struct diff),
		      .create = create, PATH_OPS, .flush = flush, .destroy = destroy)
