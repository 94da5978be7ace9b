/* The life of a session's plugins: choosing, creating, notifying and flushing them. */
#include "callstack/perf/stacks.h"
#include "session/internal.h"

#include <private/host.h>
#include <stdlib.h>

/* perf numbers synthesized events from this far above the traced event's first id. */
#define SYNTHESIZED_ID_OFFSET 1000000000

static const char *const decoders[] = { [1] = "intel-pt", [2] = "intel-bts" };

/* In the order in which perf creates their events. */
static const char *const built_in[] = { "branches", "instructions", "pt-marks", "pt-events",
					"pebs" };

bool auxflow_has_decoder(uint32_t aux_type)
{
	return aux_type < AUXFLOW_COUNT(decoders) && decoders[aux_type];
}

bool auxflow_wants_context(const struct auxflow_session *session,
			   const struct auxflow_context *context)
{
	const struct auxflow_filter *filter = &session->filter;

	return !filter->context || filter->context(filter->self, context);
}

bool auxflow_wants_edge(const struct auxflow_session *session,
			const struct auxflow_context *context, const struct auxflow_edge *edge)
{
	const struct auxflow_filter *filter = &session->filter;

	return !filter->edge || filter->edge(filter->self, context, edge);
}

static void *earlier_self(const struct auxflow_session *earlier, const struct plugin *plugin)
{
	for (size_t i = 0; earlier && i < earlier->synthesizer_count; i++)
		if (earlier->synthesizers[i].module == plugin->module)
			return earlier->synthesizers[i].self;
	return NULL;
}

static int create(struct auxflow_session *session, struct plugin *plugin,
		  const struct auxflow_record *info, struct auxflow_error *error)
{
	struct auxflow_setup setup = {
		.size = sizeof(setup),
		.session = session,
		.itrace = session->options.itrace,
		.info = info,
		.trace = &session->trace,
		.needs = &session->needs,
		.wants_ipc = session->sink->wants_ipc,
		.settings = module_settings(plugin->module),
		.earlier = earlier_self(session->options.earlier, plugin),
	};

	int result = plugin_create(plugin, &setup, error);

	shards_claim(session, plugin);
	return result;
}

int plugins_open(struct auxflow_session *session, struct auxflow_error *error)
{
	const struct auxflow_session_options *options = &session->options;

	session->modules = calloc(options->plugin_count + 1, sizeof(struct auxflow_module *));
	if (!session->modules)
		return auxflow_out_of_memory(error);
	if (options->command)
		session->modules[session->module_count++] = module_share(options->command);
	for (size_t i = 0; i < options->plugin_count; i++) {
		struct auxflow_module *module = auxflow_module_open(options->plugins[i], error);

		if (!module)
			return -1;
		session->modules[session->module_count++] = module;
	}
	return 0;
}

static bool is_replaced(const struct auxflow_session *session, const char *name)
{
	for (size_t i = 0; i < session->module_count; i++)
		if (!strcmp(auxflow_module_plugin(session->modules[i])->name, name))
			return true;
	return session->options.command;
}

static int load_synthesizers(struct auxflow_session *session, struct auxflow_error *error)
{
	struct plugin *plugins =
		calloc(AUXFLOW_COUNT(built_in) + session->module_count, sizeof(*plugins));

	if (!plugins)
		return auxflow_out_of_memory(error);
	session->synthesizers = plugins;
	for (size_t i = 0; i < AUXFLOW_COUNT(built_in); i++)
		if (!is_replaced(session, built_in[i]) &&
		    plugin_load(&plugins[session->synthesizer_count++], built_in[i], error))
			return -1;
	for (size_t i = 0; i < session->module_count; i++)
		if (!auxflow_module_plugin(session->modules[i])->aux_type)
			plugins[session->synthesizer_count++] = plugin_of(session->modules[i]);
	return 0;
}

/* A decoder reports errors only if --itrace has e, but a synthesizer hears of them in any case. */
static void ask_for_errors(struct auxflow_session *session)
{
	for (size_t i = 0; i < session->synthesizer_count; i++) {
		const struct plugin *plugin = &session->synthesizers[i];

		if ((plugin->ops.auxtrace_error || plugin->wants_errors) && !session->itrace.errors)
			session->itrace.errors = session->hides_errors = true;
	}
}

static int try_decoder(struct auxflow_session *session, const struct auxflow_record *info,
		       struct auxflow_error *error)
{
	if (create(session, &session->decoder, info, error))
		return auxflow_fail_in(error, session->source->recording->path);
	if (!session->decoder.created) {
		plugin_unload(&session->decoder);
		session->trace = (struct auxflow_trace){ .aux_type = session->trace.aux_type };
	}
	return 0;
}

/* The first of the user's decoders that takes the trace decodes it, or else the built-in one. */
static int create_decoder(struct auxflow_session *session, const struct auxflow_record *info,
			  struct auxflow_error *error)
{
	uint32_t aux_type = session->trace.aux_type;

	for (size_t i = 0; aux_type && i < session->module_count; i++) {
		if (auxflow_module_plugin(session->modules[i])->aux_type != aux_type)
			continue;
		session->decoder = plugin_of(session->modules[i]);
		if (try_decoder(session, info, error))
			return -1;
		session->decoder_is_added = session->decoder.created;
		if (session->decoder_is_added)
			return 0;
	}
	if (!auxflow_has_decoder(aux_type))
		return auxflow_fail(error, "%s: no plugin decodes its AUX data, of type %u",
				    session->source->recording->path, aux_type);
	return plugin_load(&session->decoder, decoders[aux_type], error)
		       ? -1
		       : try_decoder(session, info, error);
}

/* Through these ops a synthesizer can tell how much flow it has been given. */
static bool may_keep_state(const struct auxflow_plugin *ops)
{
	return ops->process_event || ops->context_switch || ops->auxtrace_error || ops->flush;
}

static void note_synthesizer(struct auxflow_session *session, struct plugin *plugin)
{
	plugin->summarizes = plugin->ops.combine && (!plugin->any_worker || session->needs.counts);
	session->summarizes |= plugin->summarizes;
	session->formats |= plugin->summarizes && plugin->ops.write;
	session->in_order |= !plugin->summarizes && (!plugin->any_worker || plugin->needs_counts);
	session->rough_order &= plugin->rough_order;
	session->wants_all_flow |= plugin->summarizes || may_keep_state(&plugin->ops);
}

/* Keeps those that have work to do, sorted by rank. */
static int create_synthesizers(struct auxflow_session *session, const struct auxflow_record *info,
			       struct auxflow_error *error)
{
	struct plugin *plugins = session->synthesizers;
	size_t kept = 0;

	if (session->options.command && !session->trace.event)
		return auxflow_fail(error, "%s: the event that recorded its trace is missing",
				    session->source->recording->path);
	session->takes_events = true;
	for (size_t i = 0; session->trace.event && i < session->synthesizer_count; i++)
		if (create(session, &plugins[i], info, error))
			return -1;
	session->takes_events = false;
	session->rough_order = session->options.command;
	for (size_t i = 0; i < session->synthesizer_count; i++) {
		struct plugin plugin = plugins[i];
		size_t at = kept;

		if (!plugin.created) {
			plugin_unload(&plugin);
			continue;
		}
		note_synthesizer(session, &plugin);
		for (; at && plugins[at - 1].ops.rank > plugin.ops.rank; at--)
			plugins[at] = plugins[at - 1];
		plugins[at] = plugin;
		kept++;
	}
	session->synthesizer_count = kept;
	ask_for_errors(session);
	return summaries_create(session, error);
}

static int create_stacks(struct auxflow_session *session, struct auxflow_error *error)
{
	const struct auxflow_itrace *itrace = session->options.itrace;
	struct call_stack_options options = {
		.itrace = itrace,
		.depths = session->sink->wants_call_depth,
		.marks_unread = SINK_HAS(session->sink, wants_unread_marks),
		.traces_kernel = session->trace.traces_kernel,
		.host = auxflow_machines_host(session->machines),
	};

	if (!call_stacks_needs(&options, &session->needs))
		return 0;
	session->wants_all_flow = true;
	session->in_order |= call_stacks_need_order(&options);
	session->stacks = call_stacks_create(&options);
	return session->stacks ? 0 : auxflow_out_of_memory(error);
}

/* An added decoder is named for its own failures. The built-in ones speak as the program. */
static int decoder_result(struct auxflow_session *session, int result, struct auxflow_error *error)
{
	if (result >= 0)
		return 0;
	return session->decoder_is_added && !session->failed_downstream
		       ? plugin_failed(&session->decoder, error)
		       : -1;
}

int plugins_queue_aux(struct auxflow_session *session, const struct auxflow_aux_data *data,
		      struct auxflow_error *error)
{
	const struct plugin *decoder = &session->decoder;

	return decoder_result(session, decoder->ops.queue_data(decoder->self, data, blank(error)),
			      error);
}

struct queueing {
	struct auxflow_session *session;
	struct auxflow_error *error;
};

static int queue_ahead(void *argument, const struct auxflow_aux_data *data)
{
	const struct queueing *queueing = argument;
	struct auxflow_session *session = queueing->session;

	session->queued_ahead = true;
	if (!plugins_want_aux(session, data))
		return 0;
	session->progress.total += data->size;
	return plugins_queue_aux(session, data, queueing->error);
}

bool plugins_want_aux(const struct auxflow_session *session, const struct auxflow_aux_data *data)
{
	const struct auxflow_itrace *itrace = session->options.itrace;

	return session->decoder.created && session->decoder.ops.queue_data &&
	       (!itrace->cpus || data->cpu < 0 ||
		(data->cpu < AUXFLOW_MAX_CPUS && itrace->cpus[data->cpu]));
}

int plugins_start(struct auxflow_session *session, const struct auxflow_record *info,
		  struct auxflow_error *error)
{
	struct auxflow_source *source = session->source;
	struct queueing queueing = { session, error };
	uint32_t aux_type;

	memcpy(&aux_type, info->bytes + sizeof(struct perf_event_header), sizeof(aux_type));
	session->trace.aux_type = aux_type;
	if (load_synthesizers(session, error))
		return -1;
	ask_for_errors(session);
	if (create_decoder(session, info, error))
		return -1;
	if (session->trace.event && session->trace.event->id_count)
		session->next_event_id = session->trace.event->ids[0] + SYNTHESIZED_ID_OFFSET;
	if (create_synthesizers(session, info, error) || create_stacks(session, error))
		return -1;
	pipeline_size_batches(session);
	if (source->visit_aux && source->visit_aux(source, queue_ahead, &queueing, error) < 0)
		return -1;
	session->skip = session->options.itrace->skip;
	progress_begin(session);
	return shards_start(session, error);
}

bool auxflow_record_is_switch(const struct auxflow_record *record, struct auxflow_switch *change)
{
	const struct auxflow_values *values = &record->values;
	uint8_t cpumode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
	int32_t other[2] = { -1, -1 };

	if (record->type != PERF_RECORD_SWITCH && record->type != PERF_RECORD_SWITCH_CPU_WIDE)
		return false;
	if (record->type == PERF_RECORD_SWITCH_CPU_WIDE)
		memcpy(other, record->bytes + sizeof(struct perf_event_header), sizeof(other));
	*change = (struct auxflow_switch){
		.time = values->time,
		.cpu = values->cpu,
		.pid = values->pid,
		.tid = values->tid,
		.machine_pid = values->machine_pid,
		.vcpu = values->vcpu,
		.other_pid = other[0],
		.other_tid = other[1],
		.out = record->misc & PERF_RECORD_MISC_SWITCH_OUT,
		.preempted = record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT,
		.cpu_wide = record->type == PERF_RECORD_SWITCH_CPU_WIDE,
		.in_guest = cpumode == PERF_RECORD_MISC_GUEST_KERNEL ||
			    cpumode == PERF_RECORD_MISC_GUEST_USER,
	};
	return true;
}

static int named(int result, const struct plugin *plugin, struct auxflow_error *error)
{
	return result < 0 ? plugin_failed(plugin, error) : 0;
}

/* A synthesizer hears of something only after it has seen all the flow before it. */
static int deliver_flow(struct auxflow_session *session, struct auxflow_error *error)
{
	return session->in_order ? pipeline_close_batch(session, error)
				 : session_drain(session, error);
}

static bool wants_type(const struct plugin *plugin, const struct auxflow_record *record)
{
	return record->type < 64 && plugin->record_types >> record->type & 1;
}

static bool wants_notice(const struct plugin *plugin, const struct auxflow_notice *notice)
{
	if (notice->record)
		return wants_type(plugin, notice->record);
	return notice->change ? plugin->wants_switches : plugin->wants_errors;
}

static int add_notice(struct auxflow_session *session, struct auxflow_notice notice,
		      struct auxflow_error *error)
{
	for (size_t i = 0; session->summarizes && i < session->synthesizer_count; i++) {
		const struct plugin *plugin = &session->synthesizers[i];

		if (!plugin->summarizes || !wants_notice(plugin, &notice))
			continue;
		if (session_close_full_batch(session, error))
			return -1;
		/* The gap in the order keeps the runs on its two sides from becoming one. */
		session->pipeline.open->next_order++;
		return batch_add_notice(session->pipeline.open, &notice)
			       ? auxflow_out_of_memory(error)
			       : 0;
	}
	return 0;
}

static int tell_synthesizer(struct auxflow_session *session, const struct plugin *plugin,
			    const struct auxflow_record *record,
			    const struct auxflow_switch *change, struct auxflow_error *error)
{
	bool wants_record = plugin->ops.process_event && wants_type(plugin, record);
	bool wants_change = change && plugin->ops.context_switch;

	if (plugin->summarizes)
		return 0;
	if ((wants_record || wants_change) && deliver_flow(session, error))
		return -1;
	if (wants_record &&
	    named(plugin->ops.process_event(plugin->self, record, blank(error)), plugin, error))
		return -1;
	return wants_change ? named(plugin->ops.context_switch(plugin->self, change, blank(error)),
				    plugin, error)
			    : 0;
}

static bool anyone_hears_switches(const struct auxflow_session *session)
{
	for (size_t i = 0; i < session->synthesizer_count; i++)
		if (session->synthesizers[i].wants_switches ||
		    session->synthesizers[i].ops.context_switch)
			return true;
	return false;
}

/* It takes a snapshot of the thread's maps, which other runs need not pay for. */
static const char *comm_of(struct auxflow_session *session, const struct auxflow_switch *change)
{
	struct auxflow_machine *machine =
		change->machine_pid ? auxflow_machines_find(session->machines, change->machine_pid)
				    : auxflow_machines_host(session->machines);
	const struct auxflow_task *task =
		machine ? auxflow_machine_find_task(machine, change->tid) : NULL;

	return task ? task->comm : NULL;
}

int plugins_process(struct auxflow_session *session, const struct auxflow_record *record,
		    struct auxflow_error *error)
{
	const struct plugin *decoder = &session->decoder;
	struct auxflow_switch change;
	bool is_switch = auxflow_record_is_switch(record, &change);

	if (!decoder->created)
		return 0;
	if (is_switch && anyone_hears_switches(session))
		change.comm = comm_of(session, &change);
	if (decoder->ops.process_event &&
	    decoder_result(session, decoder->ops.process_event(decoder->self, record, blank(error)),
			   error))
		return -1;
	if (is_switch && decoder->ops.context_switch &&
	    decoder_result(session,
			   decoder->ops.context_switch(decoder->self, &change, blank(error)),
			   error))
		return -1;
	for (size_t i = 0; i < session->synthesizer_count; i++)
		if (tell_synthesizer(session, &session->synthesizers[i], record,
				     is_switch ? &change : NULL, error))
			return -1;
	if (add_notice(session, (struct auxflow_notice){ .record = record }, error))
		return -1;
	return is_switch ? add_notice(session, (struct auxflow_notice){ .change = &change }, error)
			 : 0;
}

int plugins_report(struct auxflow_session *session, const struct auxflow_trace_error *trace_error,
		   struct auxflow_error *error)
{
	for (size_t i = 0; i <= session->synthesizer_count; i++) {
		const struct plugin *plugin = i ? &session->synthesizers[i - 1] : &session->decoder;

		if (plugin->created && plugin->ops.auxtrace_error && !plugin->summarizes &&
		    (deliver_flow(session, error) ||
		     named(plugin->ops.auxtrace_error(plugin->self, trace_error, blank(error)),
			   plugin, error))) {
			session->failed_downstream = true;
			return -1;
		}
	}
	return add_notice(session, (struct auxflow_notice){ .error = trace_error }, error);
}

int plugins_flush(struct auxflow_session *session, struct auxflow_error *error)
{
	const struct plugin *decoder = &session->decoder;

	if (!decoder->created)
		return 0;
	/* At the end of a shard the decoder has been stopped, or is stopped during its flush. */
	if (!session->finished && decoder->ops.flush &&
	    decoder_result(session, decoder->ops.flush(decoder->self, blank(error)), error) &&
	    !session->finished)
		return -1;
	if (session_drain(session, blank(error)))
		return -1;
	for (size_t i = 0; auxflow_is_writing_report(session) && i < session->synthesizer_count;
	     i++) {
		const struct plugin *plugin = &session->synthesizers[i];

		session->has_published &= !plugin->ops.flush;
		if (plugin->ops.flush &&
		    named(plugin->ops.flush(plugin->self, blank(error)), plugin, error))
			return -1;
	}
	return 0;
}

void plugins_stop(struct auxflow_session *session)
{
	for (size_t i = 0; i < session->synthesizer_count; i++)
		plugin_unload(&session->synthesizers[i]);
	free(session->synthesizers);
	plugin_unload(&session->decoder);
	for (size_t i = 0; i < session->module_count; i++)
		auxflow_module_close(session->modules[i]);
	free(session->modules);
	call_stacks_destroy(session->stacks);
}
