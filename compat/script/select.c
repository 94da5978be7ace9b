#include "script/select.h"

#include "dlfilter/dlfilter.h"
#include "script/cache/template.h"
#include "script/print/parts.h"
#include <auxflow/plugin.h>
#include <inttypes.h>

#define INDENT 4

/* The column of calls is a multiple of the first, and narrows once a name lacks the second. */
#define CALL_WIDTH_STEP 32
#define CALL_WIDTH_SLACK 52

struct graph {
	bool inside;
	int32_t entry_depth;
};

/* One batch on its way through. */
struct pass {
	struct selector *selector;
	struct auxflow_samples *samples;
	bool checks_order, follows_graphs, replaces_times, feeds_script;
	bool failed;
};

static bool replaces_times(const struct script_options *options)
{
	return options->print.relative_time || options->print.delta_time;
}

/* Whether an option makes a sample's time, or whether it is shown, depend on earlier ones. */
static bool follows_samples(const struct script_options *options)
{
	return replaces_times(options) || options->check_order || options->print.graph_functions ||
	       options->switch_on || options->switch_off || options->extensions.dlfilter;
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

static bool filter_judges_contexts(const struct filter *filter)
{
	return filter->times.count || filter->cpus || filter->comms.given || filter->pids.count ||
	       filter->tids.count;
}

int selector_init(struct selector *selector, struct printer *printer, struct store_owner *store,
		  struct source_code *source_code, struct auxflow_error *error)
{
	const struct script_options *given = selector->options;

	selector->printer = printer;
	selector->filters_contexts = filter_judges_contexts(&printer->filter);
	selector->switched_off = given->switch_on;
	if (find_event(printer, "--switch-on", given->switch_on, &selector->switch_on, error) ||
	    find_event(printer, "--switch-off", given->switch_off, &selector->switch_off, error))
		return -1;
	selector->cache = cache_create(printer, store, CACHE_OF_FACTS, source_code);
	return selector->cache ? 0 : auxflow_out_of_memory(error);
}

void selector_free(struct selector *selector)
{
	cache_destroy(selector->cache);
	auxflow_text_free(&selector->scratch);
	auxflow_table_free(&selector->graphs, NULL);
	auxflow_arena_free(&selector->arena);
}

static __attribute__((noinline)) bool judge_plainly(struct selector *selector,
						    const struct auxflow_sample *sample,
						    struct edge_facts *facts)
{
	struct line line = {
		.printer = selector->printer,
		.layout = &selector->printer->layouts[sample->event->index],
		.sample = sample,
		.out = &selector->scratch,
		.source_code = selector->cache->source_code,
	};

	if (!filter_passes(&selector->printer->filter, sample))
		return false;
	*facts = find_edge_facts(&line);
	return true;
}

/* Returns NULL if the sample must be judged plainly. Sets *@hidden by its context and its time. */
HOT const struct line_template *find_facts(struct selector *selector,
					   const struct auxflow_sample *sample, bool *hidden)
{
	struct cache *cache = selector->cache;
	const struct line_template *cached = template_of_site(cache, sample);

	if (cached && !selector->filters_contexts)
		return cached;

	struct prefix *prefix = prefix_of(&cache->prefixes, sample);

	prefix_update(&cache->prefixes, prefix, sample->time, sample->period);
	if (RARELY(!prefix->layout))
		return NULL;
	*hidden = prefix->hidden;
	return cached || *hidden ? cached : template_of_edge(cache, sample);
}

/* The filters that look at the sample alone. If it passes, this fills in @facts. */
HOT bool passes_filters(struct selector *selector, const struct auxflow_sample *sample,
			struct edge_facts *facts)
{
	bool hidden = false;
	const struct line_template *cached = find_facts(selector, sample, &hidden);

	if (hidden || (cached && cached->hidden))
		return false;
	if (cached) {
		*facts = template_facts(cached);
		return true;
	}

	/* A separate variable lets the caller's stay in a register. */
	struct edge_facts found = { 0 };
	bool passes = judge_plainly(selector, sample, &found);

	*facts = found;
	return passes;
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
HOT bool is_chosen(struct pass *pass, const struct auxflow_sample *sample, struct edge_facts *facts)
{
	struct dlfilter *dlfilter = pass->selector->dlfilter;

	if (dlfilter && !dlfilter_keeps(dlfilter, sample, DLFILTER_EARLY))
		return false;
	if (pass->checks_order) {
		check_order(pass->selector, sample->time);
		return false;
	}
	return passes_filters(pass->selector, sample, facts) &&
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

/* Leaves the number of spaces before the name in depth, and after it in sink_data. */
HOT void place_call(struct selector *selector, struct auxflow_sample *sample, uint32_t name_length)
{
	/* A return has left the stack already, yet it belongs under its call. */
	uint32_t returned = (sample->edge->flags & AUXFLOW_FLAG_RETURN) != 0;
	uint32_t indent = name_length && sample->depth >= 0
				  ? ((uint32_t)sample->depth + returned) * INDENT
				  : 0;
	uint32_t length = indent + name_length;

	if (length > selector->call_width ||
	    (length && length + CALL_WIDTH_SLACK < selector->call_width))
		selector->call_width =
			(length + INDENT + CALL_WIDTH_STEP - 1) / CALL_WIDTH_STEP * CALL_WIDTH_STEP;
	sample->depth = (int32_t)indent;
	sample->sink_data = selector->call_width - length;
}

static void place_data_source(struct selector *selector, struct auxflow_sample *sample)
{
	selector->scratch.length = 0;
	put_data_source(&selector->scratch, selector->printer->dialect,
			sample_values(sample)->data_source);
	if (selector->scratch.length > selector->data_source_width)
		selector->data_source_width = (uint32_t)selector->scratch.length;
	sample->sink_data = selector->data_source_width;
}

/* Gives a sample's columns what they take over from the earlier lines. */
HOT void place_columns(struct selector *selector, const struct layout *layout,
		       struct auxflow_sample *sample, struct edge_facts facts)
{
	const struct printer *printer = selector->printer;

	if (layout->is_branch && (layout->fields & FIELD(CALLINDENT)))
		place_call(selector, sample, facts.name_length);
	else if (!layout->is_branch && (layout->fields & FIELD(DATA_SRC)))
		place_data_source(selector, sample);
	if (facts.source_image && source_line_is_given_up(selector->cache->source_code, facts,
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
			if (!passes_filters(selector, sample, &facts))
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
		if (sample->kind == AUXFLOW_SAMPLE ||
		    (sample->kind == AUXFLOW_SAMPLE_RECORD && sample->event && sample->context))
			prepare_line(pass, sample, facts);
		if (kept != sample)
			*kept = *sample;
		kept++;
	}
	samples->count = (size_t)(kept - samples->items);
}

int selector_run(struct selector *selector, struct auxflow_samples *samples,
		 struct auxflow_error *error)
{
	const struct script_options *options = selector->options;
	struct pass pass = {
		.selector = selector,
		.samples = samples,
		.checks_order = options->check_order,
		.follows_graphs = options->print.graph_functions,
		.replaces_times = replaces_times(options),
		.feeds_script = options->extensions.script,
	};

	cache_begin_batch(selector->cache);
	if (!follows_samples(options) && !pass.feeds_script)
		choose_simply(selector, samples);
	else if (!selector->dlfilter)
		choose(&pass);
	else if (dlfilter_run_batch(selector->dlfilter, &selector->printer->filter, samples, choose,
				    &pass, error))
		return -1;
	if (pass.failed || selector->scratch.failed)
		return auxflow_out_of_memory(error);
	return 0;
}
