#include "script/sink.h"

#include "command/window.h"
#include "dlfilter/dlfilter.h"
#include "dump/dump.h"
#include "perfdata/format.h"
#include "python/scripting.h"
#include "script/cache/writer.h"
#include "script/print/parts.h"
#include "script/records.h"
#include "script/scope.h"
#include <auxflow/plugin.h>
#include <inttypes.h>
#include <private/host.h>
#include <stdlib.h>

static int check_text(const struct auxflow_text *text, struct auxflow_error *error)
{
	return text->failed ? auxflow_out_of_memory(error) : 0;
}

static int render_samples(struct cache *cache, const struct auxflow_sample *samples, size_t count,
			  struct auxflow_text *out, struct auxflow_error *error)
{
	write_samples(cache, samples, count, out);
	return check_text(out, error);
}

static int render_into_files(struct script_sink *sink, const struct auxflow_samples *samples,
			     struct auxflow_error *error)
{
	for (size_t i = 0; i < samples->count; i++) {
		const struct auxflow_sample *sample = &samples->items[i];
		bool has_file = sample->kind == AUXFLOW_SAMPLE;

		sink->line.length = 0;
		if (render_samples(sink->ordered_cache, sample, 1,
				   has_file ? &sink->line : &sink->text, error) ||
		    (has_file &&
		     event_files_write(&sink->files, sample->event, &sink->line, error)))
			return -1;
	}
	return 0;
}

/* Replaces the samples by one that holds their text. */
static int render_in_order(struct script_sink *sink, struct auxflow_samples *samples,
			   struct auxflow_error *error)
{
	sink->text.length = 0;
	if (sink->options->print.per_event_dump
		    ? render_into_files(sink, samples, error)
		    : render_samples(sink->ordered_cache, samples->items, samples->count,
				     &sink->text, error))
		return -1;
	samples->count = sink->text.length ? 1 : 0;
	if (!samples->count)
		return 0;
	samples->items[0] = (struct auxflow_sample){ .kind = AUXFLOW_SAMPLE_TEXT };

	struct auxflow_extra *extra = auxflow_sample_extra(samples, &samples->items[0]);
	const uint8_t *text =
		auxflow_arena_copy(samples->arena, sink->text.data, sink->text.length);

	if (!extra || !text)
		return auxflow_out_of_memory(error);
	extra->values.raw = text;
	extra->values.raw_size = sink->text.length;
	return 0;
}

static int render_notice(void *self, const struct auxflow_sample *notice, struct auxflow_text *out,
			 struct auxflow_error *error)
{
	struct script_sink *sink = self;

	return render_samples(sink->ordered_cache, notice, 1, out, error);
}

void script_sink_attach_script(struct script_sink *sink, struct auxflow_session *session)
{
	struct scripting_run run = {
		.session = session,
		.filter = &sink->printer.filter,
		.callchains = &sink->printer.callchains,
		.render = render_notice,
		.sink = sink,
	};

	scripting_attach(sink->scripting, &run);
}

static int select_samples(void *self, struct auxflow_samples *samples, struct auxflow_error *error)
{
	struct script_sink *sink = self;

	if (sink->scripting && scripting_note_branches(sink->scripting, samples, error))
		return -1;
	if (selector_run(&sink->selector, samples, error))
		return -1;
	/* Whether a line is followed by its source code depends on the lines before it. */
	sink->text.length = 0;
	if (sink->selector.before_suffix && sink->printer.lines_in_order && !sink->scripting &&
	    render_samples(sink->ordered_cache, samples->items, sink->selector.before_suffix,
			   &sink->text, error))
		return -1;
	selector_cut(&sink->selector, samples);
	if (sink->scripting)
		return scripting_take_samples(sink->scripting, samples, error);
	return sink->printer.lines_in_order ? render_in_order(sink, samples, error) : 0;
}

/* What each thread keeps from batch to batch. */
struct worker {
	struct cache *text;
	struct judge judge;
};

static struct worker *worker_of(void **worker)
{
	return *worker ? *worker : (*worker = calloc(1, sizeof(struct worker)));
}

static int prepare_samples(void *self, void **worker, struct auxflow_samples *samples,
			   struct auxflow_error *error)
{
	struct worker *own = worker_of(worker);

	return own ? selector_prepare(&((struct script_sink *)self)->selector, &own->judge, samples,
				      error)
		   : auxflow_out_of_memory(error);
}

static int select_prepared(void *self, struct auxflow_samples *samples, struct auxflow_error *error)
{
	return selector_run_prepared(&((struct script_sink *)self)->selector, samples, error);
}

/* The select stage is serial, so it runs only if it has work. */
static int follow_layouts(struct script_sink *sink, struct auxflow_error *error)
{
	struct printer *printer = &sink->printer;

	printer->selects |= sink->ordered_cache || selector_is_needed(&sink->selector);
	sink->ops.select = printer->selects ? select_samples : NULL;
	sink->ops.prepare = selector_can_prepare(&sink->selector) && !printer->lines_in_order
				    ? prepare_samples
				    : NULL;
	if (sink->options->print.per_event_dump)
		return event_files_update(&sink->files, printer->source->recording, error);
	return 0;
}

static int follow_events(struct script_sink *sink, struct auxflow_error *error)
{
	return printer_update(&sink->printer, error) ? -1 : follow_layouts(sink, error);
}

static int add_event(void *self, const struct auxflow_event *event, struct auxflow_error *error)
{
	struct script_sink *sink = self;
	const char *job = foreign_event_job(sink->options, event);

	if (job && job != sink->job_left_out && sink->printer.source->recording->is_pipe) {
		warn_of_job_left_out(job, "a pipe");
		sink->job_left_out = job;
	}
	return event->index < sink->printer.layout_count ? 0 : follow_events(sink, error);
}

/* Call chains from the trace are printed even with -G. */
static int begin_trace(struct script_sink *sink, const struct auxflow_record *info,
		       struct auxflow_error *error)
{
	struct printer *printer = &sink->printer;
	const struct itrace_option *itrace = &sink->options->common.itrace;

	if (itrace->disabled || sink->options->dump)
		return 0;
	if (sink->options->show.rounds)
		return auxflow_fail(error,
				    "--show-round-events leaves the records unsorted, so the "
				    "trace cannot be decoded; add --no-itrace");
	if (aux_type_of(info) != AUX_TYPE_PT)
		return 0;
	printer->callchains |= itrace->values.callchain || itrace->values.add_callchain;
	if (itrace->values.add_callchain)
		printer->added_callchains = printer->layout_count;
	return follow_events(sink, error);
}

static int post_header_record(struct script_sink *sink, struct auxflow_session *session,
			      const struct auxflow_record *record, struct auxflow_error *error)
{
	const struct printer *printer = &sink->printer;

	if ((!sink->options->header && !sink->options->full_header) ||
	    (sink->dump && printer->dialect->dumps_header_records))
		return 0;
	sink->line.length = 0;
	dump_header_record(&sink->line, printer->dialect, printer->source, record,
			   sink->options->full_header);
	if (sink->line.failed ||
	    (sink->line.length &&
	     auxflow_session_post_text(session, sink->line.data, sink->line.length)))
		return auxflow_out_of_memory(error);
	return 0;
}

static int take_record(void *self, struct auxflow_session *session,
		       const struct auxflow_record *record, bool applied,
		       struct auxflow_error *error)
{
	struct script_sink *sink = self;

	if (sink->dump && dump_raw_record(sink->dump, session, record, applied, error))
		return -1;
	if (record->from_header)
		return 0;
	if (sink->scripting && scripting_take_record(sink->scripting, record, applied, error))
		return -1;
	switch (record->type) {
	case AUXFLOW_RECORD_AUXTRACE_INFO:
		return applied ? 0 : begin_trace(sink, record, error);
	case AUXFLOW_RECORD_FEATURE:
		if (applied)
			return post_header_record(sink, session, record, error);
		return follow_events(sink, error);
	case AUXFLOW_RECORD_ATTR:
	case AUXFLOW_RECORD_TRACING_DATA:
	case AUXFLOW_RECORD_EVENT_UPDATE:
		return applied ? 0 : follow_events(sink, error);
	default:
		return show_record(&sink->options->show, &sink->printer.filter, session, record,
				   applied, error);
	}
}

static struct cache *cache_of(struct script_sink *sink, void **worker)
{
	struct worker *own = worker_of(worker);

	if (own && !own->text)
		own->text = cache_create(&sink->printer, &sink->store, CACHE_OF_TEXT, NULL);
	return own ? own->text : NULL;
}

static int render(void *self, void **worker, const struct auxflow_samples *samples,
		  struct auxflow_text *out, struct auxflow_error *error)
{
	struct cache *cache = cache_of(self, worker);

	return cache ? render_samples(cache, samples->items, samples->count, out, error)
		     : auxflow_out_of_memory(error);
}

static int render_flow(void *self, void **worker, const struct auxflow_event *event,
		       const struct auxflow_flow *flow, struct auxflow_text *out,
		       struct auxflow_error *error)
{
	struct cache *cache = cache_of(self, worker);

	if (!cache)
		return auxflow_out_of_memory(error);
	write_branches(cache, event, flow, out);
	return check_text(out, error);
}

static void free_worker(void *self, void *worker)
{
	struct worker *own = worker;

	cache_destroy(own->text);
	judge_free(&own->judge);
	free(own);
}

static int write_text(void *self, const char *bytes, size_t size, struct auxflow_error *error)
{
	return standard_output_write(&((struct script_sink *)self)->output, bytes, size, error);
}

static int prepare_ordered_lines(struct script_sink *sink, const struct script_options *options,
				 struct auxflow_error *error)
{
	uint64_t ordered = FIELD(SRCCODE) |
			   (options->common.dialect->source_line_failures ? FIELD(SRCLINE) : 0);

	if (!options->print.per_event_dump && !sink->scripting &&
	    !(fields_anywhere(&options->print.fields) & ordered))
		return 0;
	sink->source_code = source_code_create();
	sink->ordered_cache =
		cache_create(&sink->printer, &sink->store, CACHE_OF_TEXT, sink->source_code);
	return sink->ordered_cache && sink->source_code ? 0 : auxflow_out_of_memory(error);
}

static int prepare_dump(struct script_sink *sink, struct auxflow_source *source,
			struct auxflow_error *error)
{
	const struct script_options *options = sink->options;

	if (!options->dump)
		return 0;
	sink->dump = dump_create(&(struct dump_options){
		.dialect = options->common.dialect,
		.source = source,
		.filter = &options->common.itrace.values,
		.decoding = !options->common.itrace.disabled,
		.shows_losses = options->show.losses,
		.shows_rounds = options->show.rounds,
	});
	return sink->dump ? 0 : auxflow_out_of_memory(error);
}

/* A sample for every branch with its target makes perf read each file before a stack can show it.
 */
static bool shows_unread_files(const struct script_options *options)
{
	const struct auxflow_itrace *itrace = &options->common.itrace.values;
	const struct type_fields *hardware = &options->print.fields.types[PERF_TYPE_HARDWARE];
	bool names_targets = itrace->branches && !itrace->calls && !itrace->returns &&
			     (hardware->shown & FIELD(ADDR) || !hardware->changed);

	return fields_anywhere(&options->print.fields) & FIELD(BRSTACKOFF) && !names_targets;
}

/* -D decodes nothing, so there --last can only stand for a range of times. */
static int find_window(struct script_sink *sink, struct auxflow_source *source,
		       struct auxflow_error *error)
{
	const struct script_options *options = sink->options;
	const struct filter_options *given = &options->print.filter;
	struct auxflow_time_range window = { 0 };

	if (!given->has_last || options->dump)
		return window_narrow(&sink->printer.filter, given, &options->common, source, error);
	if (options->shards.shard)
		return auxflow_fail(error, "choose --shard or --last, not both");
	if (window_find(&window, given, &options->common, source, error))
		return -1;
	sink->selector.suffix_start = window.start;
	return 0;
}

int script_sink_init(struct script_sink *sink, const struct script_options *options,
		     struct auxflow_source *source, struct dlfilter *dlfilter,
		     struct auxflow_error *error)
{
	const struct fields *fields = &options->print.fields;

	sink->store = STORE_OWNER_INITIALIZER;
	sink->options = sink->selector.options = options;
	sink->selector.dlfilter = dlfilter;
	sink->ops = (struct auxflow_sink){
		.size = sizeof(sink->ops),
		.self = sink,
		.wants_ipc = (fields_anywhere(fields) & FIELD(IPC)) || dlfilter || sink->scripting,
		.wants_call_depth = (fields->types[PERF_TYPE_HARDWARE].shown & FIELD(CALLINDENT)) ||
				    options->print.graph_functions,
		.add_event = add_event,
		.record = take_record,
		.render = render,
		.free_worker = free_worker,
		.write = write_text,
		.wants_unread_marks = shows_unread_files(options) && !dlfilter && !sink->scripting,
		.render_branches = render_flow,
		.select_prepared = select_prepared,
	};
	if (printer_init(&sink->printer, &options->common, &options->print, source, error) ||
	    find_window(sink, source, error) || prepare_ordered_lines(sink, options, error) ||
	    selector_init(&sink->selector, &sink->printer, &sink->store, sink->source_code,
			  error) ||
	    prepare_dump(sink, source, error))
		return -1;
	return follow_layouts(sink, error);
}

static void warn_of_unmatched_names(const struct script_sink *sink)
{
	const struct printer *printer = &sink->printer;
	const char *where = sink->options->shards.count > 1 ? " in this shard" : "";

	filter_warn_unmatched(&printer->filter, where);
	name_list_warn_unmatched(&printer->graph_functions, "--graph-function", where);
	name_list_warn_unmatched(&printer->stop_symbols, "--stop-bt", where);
}

int script_sink_finish(struct script_sink *sink, struct auxflow_error *error)
{
	if (sink->selector.dlfilter && dlfilter_check(sink->selector.dlfilter, error))
		return -1;
	if (sink->options->check_order)
		fprintf(stderr, "Misordered timestamps: %" PRIu64 "\n", sink->selector.misorder);
	else
		warn_of_unmatched_names(sink);
	sink->text.length = 0;
	if (event_files_finish(&sink->files, &sink->text, error))
		return -1;
	if (sink->text.failed)
		return auxflow_out_of_memory(error);
	return write_to_standard_output(sink->text.data, sink->text.length, error);
}

void script_sink_free(struct script_sink *sink)
{
	event_files_free(&sink->files);
	auxflow_text_free(&sink->text);
	auxflow_text_free(&sink->line);
	source_code_destroy(sink->source_code);
	cache_destroy(sink->ordered_cache);
	if (sink->dump)
		dump_destroy(sink->dump);
	standard_output_close(&sink->output);
	selector_free(&sink->selector);
	store_owner_free(&sink->store);
	printer_free(&sink->printer);
}
