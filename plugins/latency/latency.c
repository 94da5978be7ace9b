/* "auxflow latency": how often each function was called, and how long its calls took. */
#include "report.h"

#include <stdlib.h>

#define TABLE_ROWS 30
#define MOST_SLOWEST 1000000

enum {
	OPTION_OUTPUT,
	OPTION_JSON,
	OPTION_FUNCTION,
	OPTION_SLOWEST,
	OPTION_SORT,
	OPTION_TOP
};

static const struct auxflow_option options[] = {
	[OPTION_OUTPUT] = { "output", AUXFLOW_OPTION_TEXT, 'o', "FILE", NULL,
			    "write here and not to standard output" },
	[OPTION_JSON] = { "json", AUXFLOW_OPTION_FLAG, 0, NULL, NULL, "print JSON, not a table" },
	[OPTION_FUNCTION] = { "function", AUXFLOW_OPTION_TEXT, 0, "NAME", NULL,
			      "only this function, with a histogram and its slowest calls" },
	[OPTION_SLOWEST] = { "slowest", AUXFLOW_OPTION_NUMBER, 0, "N", "10",
			     "how many slowest calls to list" },
	[OPTION_SORT] = { "sort", AUXFLOW_OPTION_CHOICE, 0, "calls|total|self|min|median|p99|max",
			  "total", "the figure to sort by" },
	[OPTION_TOP] = { "top", AUXFLOW_OPTION_NUMBER, 0, "N", NULL,
			 "list N functions, or all for 0 (default: 30 in a table, all in JSON)" },
};

struct latency {
	struct measure measure;
	struct report report;
	const struct auxflow_setting *settings;
	struct auxflow_report out;
};

static void destroy(void *self)
{
	struct latency *latency = self;

	measure_free(&latency->measure);
	auxflow_report_close(&latency->out);
}

static int create(struct auxflow_setup *setup, void **self, struct auxflow_error *error)
{
	struct latency *latency = *self;
	const struct auxflow_setting *settings = setup->settings;
	const char *path = settings[OPTION_OUTPUT].text;
	struct auxflow_calls_options calls_options = {
		.size = sizeof(calls_options),
		.weight = AUXFLOW_WEIGHT_ELAPSED_TIME,
		.self = &latency->measure,
		.take = measure_take,
		.free_data = measure_free_thread,
		.spans = true,
	};

	setup->rough_order = true;
	if (settings[OPTION_SLOWEST].number > MOST_SLOWEST)
		return auxflow_fail(error, "at most %d slowest calls can be listed", MOST_SLOWEST);
	latency->settings = settings;
	latency->report.recording = auxflow_session_source(setup->session)->recording->path;
	latency->report.has_clock = !setup->trace->timeless;
	latency->report.chosen = latency->measure.chosen = settings[OPTION_FUNCTION].text;
	latency->measure.most_slowest = settings[OPTION_SLOWEST].number;
	if (!(latency->measure.calls = auxflow_calls_create(setup, &calls_options, error)))
		return -1;
	return auxflow_report_open(&latency->out, setup, path ? path : "-", error) ? -1 : 1;
}

static int synthesize(void *self, const struct auxflow_flow *flow, struct auxflow_samples *out,
		      struct auxflow_error *error)
{
	return auxflow_calls_follow(((struct latency *)self)->measure.calls, flow, error);
}

static int greatest_first(const void *left, const void *right)
{
	const struct row *a = left, *b = right;

	if (a->sort_key != b->sort_key)
		return a->sort_key > b->sort_key ? -1 : 1;
	return (a->function > b->function) - (a->function < b->function);
}

static struct row row_of(const struct function_times *record, uint32_t function, enum figure sort)
{
	const struct histogram *durations = &record->durations;
	struct row row = {
		.figures = { record->calls, record->total, record->self, durations->least,
			     histogram_quantile(durations, 50), histogram_quantile(durations, 99),
			     histogram_quantile(durations, 100) },
		.timed = durations->count,
		.function = function,
	};

	row.sort_key = row.figures[sort];
	return row;
}

/* Its label always says which image it is in, as the name of one without a symbol does. */
static bool name_row(struct measure *measure, struct row *row)
{
	const struct auxflow_function *function =
		auxflow_calls_function(measure->calls, row->function);
	struct auxflow_text text = { 0 };

	row->name = auxflow_calls_name(measure->calls, row->function);
	row->label = auxflow_calls_label(measure->calls, row->function);
	row->image = function->image ? auxflow_image_short_name(function->image) : NULL;
	if (!row->label || !function->symbol || strcmp(row->label, row->name) != 0)
		return row->label;
	auxflow_text_printf(&text, "%s (%s)%c", row->name, row->image, 0);
	row->label = text.failed ? NULL : auxflow_arena_string(&measure->arena, text.data);
	auxflow_text_free(&text);
	return row->label;
}

static bool list_functions(struct latency *latency)
{
	const struct auxflow_setting *settings = latency->settings;
	struct measure *measure = &latency->measure;
	struct report *report = &latency->report;
	enum figure sort = report->has_clock ? (enum figure)settings[OPTION_SORT].number : CALLS;
	uint64_t top = settings[OPTION_TOP].given || settings[OPTION_JSON].number
			       ? settings[OPTION_TOP].number
			       : TABLE_ROWS;
	size_t count = 0;

	report->rows =
		auxflow_arena_alloc(&measure->arena, (measure->count + 1) * sizeof(struct row));
	if (!report->rows)
		return false;
	for (uint32_t i = 0; i < measure->count; i++) {
		const struct function_times *record = measure->records[i];

		if (!record || !(report->chosen ? record->chosen : record->wanted))
			continue;
		report->rows[count] = row_of(record, i, sort);
		if (report->chosen && !name_row(measure, &report->rows[count]))
			return false;
		count +=
			!report->chosen || measure_is_chosen(measure, i, report->rows[count].label);
	}
	qsort(report->rows, count, sizeof(struct row), greatest_first);
	report->row_count = top && top < count ? top : count;
	report->rows_left_out = count - report->row_count;
	for (size_t i = 0; !report->chosen && i < report->row_count; i++)
		if (!name_row(measure, &report->rows[i]))
			return false;
	return true;
}

static int slowest_first(const void *left, const void *right)
{
	const struct slow_call *a = *(struct slow_call *const *)left;
	const struct slow_call *b = *(struct slow_call *const *)right;

	if (a->end - a->start != b->end - b->start)
		return a->end - a->start > b->end - b->start ? -1 : 1;
	return (a->start > b->start) - (a->start < b->start);
}

static bool list_calls(struct measure *measure, struct report *report)
{
	const struct row *end = report->rows + report->row_count + report->rows_left_out;
	size_t count = 0;

	for (const struct row *row = report->rows; row < end; row++)
		count += measure->records[row->function]->slowest.count;
	if (!(report->slowest = auxflow_arena_alloc(&measure->arena, (count + 1) * sizeof(void *))))
		return false;
	for (const struct row *row = report->rows; row < end; row++) {
		const struct function_times *record = measure->records[row->function];

		histogram_by_powers(&record->durations, report->histogram);
		for (size_t i = 0; i < record->slowest.count; i++) {
			struct slow_call *call = record->slowest.items[i].value;

			call->label = row->label;
			report->slowest[report->slowest_count++] = call;
		}
	}
	qsort(report->slowest, count, sizeof(void *), slowest_first);
	report->slowest_count = count < measure->most_slowest ? count : measure->most_slowest;
	for (size_t i = 0; i < AUXFLOW_COUNT(report->histogram); i++)
		if (report->histogram[i]) {
			report->first_bucket = report->end_bucket ? report->first_bucket : i;
			report->end_bucket = i + 1;
		}
	return true;
}

static int flush(void *self, struct auxflow_error *error)
{
	struct latency *latency = self;
	struct report *report = &latency->report;

	if (auxflow_calls_finish(latency->measure.calls, error))
		return -1;
	report->totals = auxflow_calls_totals(latency->measure.calls);
	if (!list_functions(latency) ||
	    (report->has_clock && report->chosen && !list_calls(&latency->measure, report)))
		return auxflow_out_of_memory(error);
	if (report->chosen && !report->row_count)
		return auxflow_fail(error, "%s: no function named '%s' ran in what was decoded",
				    report->recording, report->chosen);
	(latency->settings[OPTION_JSON].number ? print_json : print_table)(&latency->out.text,
									   report);

	int result = auxflow_report_publish(&latency->out, error);

	auxflow_calls_warn(latency->measure.calls);
	return result;
}

AUXFLOW_DEFINE_PLUGIN(.name = "latency",
		      .summary = "count the calls of each function, and time them",
		      .options = options, .option_count = AUXFLOW_COUNT(options),
		      .command_itrace = "e", .state_size = sizeof(struct latency), .create = create,
		      .synthesize = synthesize, .flush = flush, .destroy = destroy)
