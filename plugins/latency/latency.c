/* "auxflow latency": how often each function was called, and how long its calls took. */
#include "explain.h"
#include "report.h"
#include "summary.h"

#include <stdlib.h>

#define TABLE_ROWS 30
#define MOST_SLOWEST 1000000
#define MOST_EXPLAINED 1000

enum {
	OPTION_OUTPUT,
	OPTION_JSON,
	OPTION_FUNCTION,
	OPTION_EXPLAIN,
	OPTION_SLOWEST,
	OPTION_SORT,
	OPTION_TOP,
	OPTION_INLINE,
};

static const struct auxflow_option options[] = {
	[OPTION_OUTPUT] = { "output", AUXFLOW_OPTION_TEXT, 'o', "FILE", NULL,
			    "write here and not to standard output" },
	[OPTION_JSON] = { "json", AUXFLOW_OPTION_FLAG, 0, NULL, NULL, "print JSON, not a table" },
	[OPTION_FUNCTION] = { "function", AUXFLOW_OPTION_TEXT, 0, "NAME", NULL,
			      "only this function, with a histogram and its slowest calls" },
	[OPTION_EXPLAIN] = { "explain", AUXFLOW_OPTION_FLAG, 0, NULL, NULL,
			     "say why the slowest calls of that function were slow" },
	[OPTION_SLOWEST] = { "slowest", AUXFLOW_OPTION_NUMBER, 0, "N", "10",
			     "how many slowest calls to list or explain" },
	[OPTION_SORT] = { "sort", AUXFLOW_OPTION_CHOICE, 0,
			  "calls|total|self|min|median|p99|p99.9|max", "total",
			  "the figure to sort by" },
	[OPTION_TOP] = { "top", AUXFLOW_OPTION_NUMBER, 0, "N", NULL,
			 "list N functions, or all for 0 (default: 30 in a table, all in JSON)" },
	[OPTION_INLINE] = { "inline", AUXFLOW_OPTION_FLAG, 0, NULL, "yes",
			    "count inlined functions too; --no-inline does not" },
};

struct latency {
	struct measure measure;
	struct report report;
	struct explanation *explanation;
	const struct auxflow_setting *settings;
	struct auxflow_report out;
};

static void destroy(void *self)
{
	struct latency *latency = self;

	measure_free(&latency->measure);
	explanation_destroy(latency->explanation);
	auxflow_report_close(&latency->out);
}

static int check_settings(const struct auxflow_setting *settings, struct auxflow_error *error)
{
	uint64_t slowest = settings[OPTION_SLOWEST].number;

	if (slowest > MOST_SLOWEST)
		return auxflow_fail(error, "at most %d slowest calls can be listed", MOST_SLOWEST);
	if (!settings[OPTION_EXPLAIN].number)
		return 0;
	if (!settings[OPTION_FUNCTION].text)
		return auxflow_fail(error, "--explain needs --function NAME");
	if (!slowest || slowest > MOST_EXPLAINED)
		return auxflow_fail(error, "--explain needs --slowest from 1 to %d",
				    MOST_EXPLAINED);
	return 0;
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
		.summarize = measure_summarize,
		.free_worker = summary_free_worker,
		.inlines = settings[OPTION_INLINE].number,
		.in_shards = !settings[OPTION_EXPLAIN].number,
		.renumber = summary_renumber,
		.sought = settings[OPTION_FUNCTION].text,
	};

	setup->rough_order = true;
	sums_init(&latency->measure.sums);
	if (check_settings(settings, error))
		return -1;
	latency->settings = settings;
	latency->report.recording = auxflow_session_source(setup->session)->recording->path;
	latency->report.has_clock = !setup->trace->timeless;
	latency->report.chosen = latency->measure.search.wanted = settings[OPTION_FUNCTION].text;
	latency->measure.most_slowest = settings[OPTION_SLOWEST].number;
	if (!(latency->measure.calls = auxflow_calls_create(setup, &calls_options, error)))
		return -1;
	if (settings[OPTION_EXPLAIN].number) {
		latency->explanation = explanation_create(setup, calls_options.inlines, error);
		if (!latency->explanation)
			return -1;
		latency->measure.keeper = &latency->explanation->keeper;
	}
	return auxflow_report_open(&latency->out, setup, path ? path : "-", error) ? -1 : 1;
}

static int summarize(void *self, void **worker, const struct auxflow_flow *flow,
		     struct auxflow_text *summary, struct auxflow_error *error)
{
	return auxflow_calls_summarize(((struct latency *)self)->measure.calls, worker, flow,
				       summary, error);
}

static int combine(void *self, const struct auxflow_flow *flow, struct auxflow_text *summary,
		   struct auxflow_error *error)
{
	return measure_combine(&((struct latency *)self)->measure, flow, summary, error);
}

static int synthesize(void *self, const struct auxflow_flow *flow, struct auxflow_samples *out,
		      struct auxflow_error *error)
{
	return measure_synthesize(&((struct latency *)self)->measure, flow, flow->summary, error);
}

/* With this op, synthesize gets each batch whole. */
static int write_nothing(void *self, struct auxflow_text *summary, struct auxflow_error *error)
{
	return 0;
}

static void free_worker(void *self, void *worker)
{
	auxflow_calls_free_worker(((struct latency *)self)->measure.calls, worker);
}

static int greatest_first(const void *left, const void *right)
{
	const struct row *a = left, *b = right;

	if (a->sort_key != b->sort_key)
		return a->sort_key > b->sort_key ? -1 : 1;
	return auxflow_calls_compare(a->calls, a->function, b->function);
}

static struct row row_of(const struct measure *measure, uint32_t function)
{
	const struct function_times *record = measure->records[function];

	return (struct row){
		.figures = { record->calls, record->total, record->self, record->durations.least },
		.timed = record->durations.count,
		.function = function,
		.calls = measure->calls,
	};
}

static void add_quantiles(const struct measure *measure, struct row *row)
{
	static const unsigned per_mille[] = { 500, 990, 999, 1000 };

	for (enum figure i = MEDIAN; i < FIGURES; i++)
		row->figures[i] = histogram_quantile(&measure->records[row->function]->durations,
						     per_mille[i - MEDIAN]);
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
	if (!row->label || !(function->symbol || function->is_inlined) ||
	    strcmp(row->label, row->name) != 0)
		return row->label;
	auxflow_text_printf(&text, "%s (%s)%c", row->name, row->image, 0);
	row->label = text.failed ? NULL : auxflow_arena_string(&measure->arena, text.data);
	auxflow_text_free(&text);
	return row->label;
}

/* Only the first @wanted end up in order. A kernel trace has tens of thousands of functions. */
static bool sort_rows(struct row *rows, size_t count, size_t wanted)
{
	struct auxflow_heap greatest = { 0 };
	size_t kept = 0;
	int failed = 0;

	for (size_t i = 0; wanted < count && i < count && !failed; i++) {
		if (greatest.count == wanted && rows[i].sort_key > greatest.items[0].key)
			auxflow_heap_pop(&greatest);
		if (greatest.count < wanted)
			failed = auxflow_heap_push(&greatest, rows[i].sort_key, &rows[i]);
	}
	for (size_t i = 0; i < count; i++)
		if (!greatest.count || rows[i].sort_key >= greatest.items[0].key)
			rows[kept++] = rows[i];
	free(greatest.items);
	qsort(rows, kept, sizeof(*rows), greatest_first);
	return !failed;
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

		if (!record || (report->chosen && !record->chosen))
			continue;

		int matches = report->chosen
				      ? auxflow_search_matches(measure->calls, i, report->chosen)
				      : 1;
		struct row *row = &report->rows[count];

		if (matches < 0)
			return false;
		*row = row_of(measure, i);
		if (sort >= MEDIAN)
			add_quantiles(measure, row);
		row->sort_key = row->figures[sort];
		count += (size_t)matches;
	}
	report->row_count = top && top < count ? top : count;
	report->rows_left_out = count - report->row_count;
	if (!sort_rows(report->rows, count, report->chosen ? count : report->row_count))
		return false;
	for (size_t i = 0; i < (report->chosen ? count : report->row_count); i++) {
		add_quantiles(measure, &report->rows[i]);
		if (!name_row(measure, &report->rows[i]))
			return false;
	}
	return true;
}

/* Calls of two functions that begin and end together are listed by their labels. */
static int slowest_first(const void *left, const void *right)
{
	int order = most_merit_first(left, right);

	return order ? order
		     : strcmp(((const struct timed_call *)left)->label,
			      ((const struct timed_call *)right)->label);
}

static bool list_calls(struct measure *measure, struct report *report)
{
	const struct row *end = report->rows + report->row_count + report->rows_left_out;
	size_t count = 0;

	for (const struct row *row = report->rows; row < end; row++) {
		struct selection *slowest = &measure->records[row->function]->slowest;

		selection_trim(slowest, measure->most_slowest);
		count += slowest->count;
	}
	report->slowest =
		auxflow_arena_alloc(&measure->arena, (count + 1) * sizeof(*report->slowest));
	if (!report->slowest)
		return false;
	for (const struct row *row = report->rows; row < end; row++) {
		const struct function_times *record = measure->records[row->function];

		histogram_by_powers(&record->durations, report->histogram);
		for (size_t i = 0; i < record->slowest.count; i++) {
			report->slowest[report->slowest_count] = record->slowest.items[i];
			report->slowest[report->slowest_count++].label = row->label;
		}
	}
	qsort(report->slowest, count, sizeof(*report->slowest), slowest_first);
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

	if (measure_finish(&latency->measure, error))
		return -1;
	report->totals = auxflow_calls_totals(latency->measure.calls);
	if (!list_functions(latency) ||
	    (report->has_clock && report->chosen && !list_calls(&latency->measure, report)))
		return auxflow_out_of_memory(error);
	if (report->chosen && !report->row_count)
		return auxflow_search_fail(latency->measure.calls, report->recording,
					   report->chosen, error);
	report->explanation = latency->explanation;
	if (latency->explanation && explain(latency->explanation, &latency->measure, report, error))
		return -1;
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
		      .summarize = summarize, .combine = combine, .synthesize = synthesize,
		      .write = write_nothing, .free_worker = free_worker, .flush = flush,
		      .destroy = destroy)
