#include "script/select.h"

#include "dlfilter/dlfilter.h"
#include "script/print/parts.h"
#include <auxflow/plugin.h>
#include <inttypes.h>

/* One batch on its way through. */
struct pass {
	struct selector *selector;
	struct auxflow_samples *samples;
	bool checks_order, follows_graphs, replaces_times, feeds_script;
	bool is_prepared, failed;
};

static bool replaces_times(const struct script_options *options)
{
	return options->print.relative_time || options->print.delta_time;
}

/* Whether an option makes a sample's time, or whether it is shown, depend on earlier ones. */
static bool follows_samples(const struct script_options *options)
{
	return replaces_times(options) || options->check_order || options->print.graph_functions ||
	       options->switch_on || options->switch_off || options->extensions.dlfilter ||
	       options->print.filter.has_last;
}

bool selector_is_needed(const struct selector *selector)
{
	const struct printer *printer = selector->printer;

	for (size_t i = 0; i < printer->layout_count; i++) {
		const struct layout *layout = &printer->layouts[i];

		if (layout->fields & (layout->is_branch ? FIELD(CALLINDENT) : FIELD(DATA_SRC)))
			return true;
	}
	return follows_samples(selector->options);
}

static int find_event(const struct printer *printer, const char *option, const char *name,
		      const struct auxflow_event **event, struct auxflow_error *error)
{
	for (size_t i = 0; name && i < printer->layout_count; i++) {
		*event = printer->layouts[i].event;
		if ((*event)->name && !strcmp((*event)->name, name))
			return 0;
	}
	return name ? auxflow_fail(error, "%s: no event '%s' was recorded", option, name) : 0;
}

int selector_init(struct selector *selector, struct printer *printer, struct store_owner *store,
		  struct source_code *source_code, struct auxflow_error *error)
{
	const struct script_options *given = selector->options;

	selector->printer = printer;
	selector->store = store;
	selector->source_code = source_code;
	selector->switched_off = given->switch_on;
	if (find_event(printer, "--switch-on", given->switch_on, &selector->switch_on, error) ||
	    find_event(printer, "--switch-off", given->switch_off, &selector->switch_off, error))
		return -1;
	return 0;
}

void selector_free(struct selector *selector)
{
	judge_free(&selector->judge);
	auxflow_table_free(&selector->graphs, NULL);
	auxflow_arena_free(&selector->arena);
}

/* A prepared sample no longer needs its order, and carries its facts there and in sink_data. */
HOT void store_facts(struct auxflow_sample *sample, struct edge_facts facts)
{
	sample->order = facts.source_image;
	sample->sink_data =
		facts.name_length << 2 | facts.starts_graph << 1 | facts.has_source_line;
}

HOT bool take_facts(struct auxflow_sample *sample, struct edge_facts *facts)
{
	*facts = (struct edge_facts){ .name_length = sample->sink_data >> 2,
				      .starts_graph = sample->sink_data >> 1,
				      .has_source_line = sample->sink_data,
				      .source_image = sample->order };
	sample->sink_data = 0;
	return true;
}

static bool is_in_graph(struct pass *pass, const struct auxflow_sample *sample, bool starts_graph)
{
	uint64_t thread = sample->context->task ? sample->context->task->thread : 0;
	struct graph *graph = auxflow_table_get(&pass->selector->graphs, thread);
	int32_t depth = sample->depth < 0 ? 0 : sample->depth;

	if (graph && graph->inside)
		return graph->inside = depth > graph->entry_depth;
	if (!starts_graph)
		return false;
	graph = auxflow_table_entry(&pass->selector->graphs, thread, &pass->selector->arena,
				    sizeof(*graph));
	pass->failed |= !graph;
	if (graph)
		*graph = (struct graph){ true, depth };
	return true;
}

HOT bool is_switched_on(struct selector *selector, const struct auxflow_event *event)
{
	bool was_off = selector->switched_off;

	if (event != (was_off ? selector->switch_on : selector->switch_off))
		/* Without --switch-on nothing is hidden but the first event that switches off. */
		return !was_off || !selector->switch_on;
	selector->switched_off = !was_off;
	return selector->options->show_switching_events;
}

static void check_order(struct selector *selector, uint64_t time)
{
	if (!time_ranges_contain(&selector->printer->filter.times, time))
		return;
	if (time < selector->last_time) {
		auxflow_warn("a sample at %" PRIu64 " follows one at %" PRIu64, time,
			     selector->last_time);
		selector->misorder++;
	}
	selector->last_time = time;
}

/* The whole chain of filters, in perf's order. */
HOT bool is_chosen(struct pass *pass, struct auxflow_sample *sample, struct edge_facts *facts)
{
	struct dlfilter *dlfilter = pass->selector->dlfilter;

	if (dlfilter && !dlfilter_keeps(dlfilter, sample, DLFILTER_EARLY))
		return false;
	if (pass->checks_order) {
		check_order(pass->selector, sample->time);
		return false;
	}
	return (pass->is_prepared ? take_facts(sample, facts)
				  : judge_passes(&pass->selector->judge, sample, facts)) &&
	       (!pass->follows_graphs || is_in_graph(pass, sample, facts->starts_graph)) &&
	       is_switched_on(pass->selector, sample->event) &&
	       (!dlfilter || dlfilter_keeps(dlfilter, sample, DLFILTER_LATE));
}

/* The true time stays among the extra values, if the time of day needs it. */
static void replace_time(struct pass *pass, const struct layout *layout,
			 struct auxflow_sample *sample)
{
	struct selector *selector = pass->selector;
	uint64_t time = sample->time;

	if (layout->fields & FIELD(TOD)) {
		if (sample->extra || auxflow_sample_extra(pass->samples, sample))
			sample->extra->values.time = time;
		else
			pass->failed = true;
	}
	sample->time = selector->time_base ? time - selector->time_base : 0;
	if (!selector->time_base || selector->options->print.delta_time)
		selector->time_base = time;
}

/* Gives a sample's columns what they take over from the earlier lines. */
HOT void place_columns(struct selector *selector, const struct layout *layout,
		       struct auxflow_sample *sample, struct edge_facts facts)
{
	const struct printer *printer = selector->printer;

	if (shows_calls(layout))
		place_call(&selector->columns.call_width, sample, facts.name_length);
	else if (!layout->is_branch && (layout->fields & FIELD(DATA_SRC)))
		place_data_source(&selector->columns, printer, sample, &selector->judge.scratch);
	if (facts.source_image && source_line_is_given_up(selector->source_code, facts,
							  printer->dialect->source_line_failures))
		sample->sink_data |= LACKS_SOURCE_LINE;
}

HOT void prepare_line(struct pass *pass, struct auxflow_sample *sample, struct edge_facts facts)
{
	const struct layout *layout = &pass->selector->printer->layouts[sample->event->index];

	if (sample->kind == AUXFLOW_SAMPLE && pass->feeds_script)
		return;
	if (pass->replaces_times && (layout->fields & FIELD(TIME)))
		replace_time(pass, layout, sample);
	if (sample->kind == AUXFLOW_SAMPLE)
		place_columns(pass->selector, layout, sample, facts);
}

/* What choose() comes to when the columns are all that the stage is needed for. */
static void choose_simply(struct selector *selector, struct auxflow_samples *samples)
{
	struct auxflow_sample *kept = samples->items, *end = kept + samples->count;

	for (struct auxflow_sample *sample = kept; sample < end; sample++) {
		struct edge_facts facts;

		if (sample->kind == AUXFLOW_SAMPLE) {
			if (!judge_passes(&selector->judge, sample, &facts))
				continue;
			place_columns(selector, &selector->printer->layouts[sample->event->index],
				      sample, facts);
		}
		if (kept != sample)
			*kept = *sample;
		kept++;
	}
	samples->count = (size_t)(kept - samples->items);
}

/*
 * --last prints all from the first line that is late enough, even those after it that have earlier
 * times. The lines before it still pass through here, so the rest come out as they would without.
 */
static void look_for_suffix(struct selector *selector, const struct auxflow_sample *sample)
{
	uint64_t time =
		sample->kind == AUXFLOW_SAMPLE_ERROR ? sample->extra->error->time : sample->time;

	if (time != UINT64_MAX && time >= selector->suffix_start)
		selector->suffix_start = 0;
	else
		selector->before_suffix++;
}

void selector_cut(struct selector *selector, struct auxflow_samples *samples)
{
	if (!selector->before_suffix)
		return;
	samples->count -= selector->before_suffix;
	memmove(samples->items, samples->items + selector->before_suffix,
		samples->count * sizeof(*samples->items));
	selector->before_suffix = 0;
}

static void choose(void *argument)
{
	struct pass *pass = argument;
	struct auxflow_samples *samples = pass->samples;
	struct auxflow_sample *kept = samples->items, *end = kept + samples->count;
	struct dlfilter *dlfilter = pass->selector->dlfilter;

	for (struct auxflow_sample *sample = kept; sample < end; sample++) {
		struct edge_facts facts = { 0 };

		if (sample->kind == AUXFLOW_SAMPLE && !is_chosen(pass, sample, &facts))
			continue;
		if (dlfilter && !dlfilter_admits(dlfilter))
			break;
		if (RARELY(pass->selector->suffix_start))
			look_for_suffix(pass->selector, sample);
		if (sample->kind == AUXFLOW_SAMPLE ||
		    (sample->kind == AUXFLOW_SAMPLE_RECORD && sample->event && sample->context))
			prepare_line(pass, sample, facts);
		if (kept != sample)
			*kept = *sample;
		kept++;
	}
	samples->count = (size_t)(kept - samples->items);
}

static struct pass begin_pass(struct selector *selector, struct auxflow_samples *samples)
{
	const struct script_options *options = selector->options;

	return (struct pass){
		.selector = selector,
		.samples = samples,
		.checks_order = options->check_order,
		.follows_graphs = options->print.graph_functions,
		.replaces_times = replaces_times(options),
		.feeds_script = options->extensions.script,
	};
}

static int end_pass(const struct pass *pass, struct auxflow_error *error)
{
	return pass->failed || pass->selector->judge.scratch.failed ? auxflow_out_of_memory(error)
								    : 0;
}

int selector_run(struct selector *selector, struct auxflow_samples *samples,
		 struct auxflow_error *error)
{
	struct pass pass = begin_pass(selector, samples);

	if (judge_begin_batch(&selector->judge, selector->printer, selector->store,
			      selector->source_code, error))
		return -1;
	if (!follows_samples(selector->options) && !pass.feeds_script)
		choose_simply(selector, samples);
	else if (!selector->dlfilter)
		choose(&pass);
	else if (dlfilter_run_batch(selector->dlfilter, &selector->printer->filter, samples, choose,
				    &pass, error))
		return -1;
	return end_pass(&pass, error);
}

bool selector_can_prepare(const struct selector *selector)
{
	const struct script_options *options = selector->options;

	return !options->check_order && !selector->dlfilter && !options->extensions.script;
}

/* Whether the width of callindent is all that passes from line to line. */
static bool only_places_calls(const struct selector *selector)
{
	const struct printer *printer = selector->printer;

	for (size_t i = 0; i < printer->layout_count; i++) {
		const struct layout *layout = &printer->layouts[i];

		if (layout->judges_source_line ||
		    (!layout->is_branch && layout->fields & FIELD(DATA_SRC)))
			return false;
	}
	return !follows_samples(selector->options);
}

/* Calls are placed as if the batch came first. Each keeps the length of its line in its order. */
int selector_prepare(const struct selector *selector, struct judge *judge,
		     struct auxflow_samples *samples, struct auxflow_error *error)
{
	struct auxflow_sample *kept = samples->items, *end = kept + samples->count;
	const struct layout *layouts = selector->printer->layouts;
	bool places_calls = only_places_calls(selector);
	uint32_t width = 0;

	if (judge_begin_batch(judge, selector->printer, selector->store, selector->source_code,
			      error))
		return -1;
	for (struct auxflow_sample *sample = kept; sample < end; sample++) {
		struct edge_facts facts;

		if (sample->kind == AUXFLOW_SAMPLE) {
			if (!judge_passes(judge, sample, &facts))
				continue;
			if (!places_calls) {
				store_facts(sample, facts);
			} else if (shows_calls(&layouts[sample->event->index])) {
				place_call(&width, sample, facts.name_length);
				sample->order = width - sample->sink_data;
			}
		}
		if (kept != sample)
			*kept = *sample;
		kept++;
	}
	samples->count = (size_t)(kept - samples->items);
	return judge->scratch.failed ? auxflow_out_of_memory(error) : 0;
}

int selector_run_prepared(struct selector *selector, struct auxflow_samples *samples,
			  struct auxflow_error *error)
{
	struct pass pass = begin_pass(selector, samples);

	pass.is_prepared = true;
	if (only_places_calls(selector))
		correct_first_calls(&selector->columns, selector->printer, samples);
	else
		choose(&pass);
	selector_cut(selector, samples);
	return end_pass(&pass, error);
}
