/*
 * A decoder for a toy AUX format: one entry for each call or return of one thread, with its time.
 * toy-record.py writes such a recording. This decoder waits for the end, when the sideband has
 * named the thread. A real one catches up to each record's time in process_event().
 */
#include <auxflow/plugin.h>
#include <stdlib.h>

#define AUX_TYPE_TOY 0x746f79
#define ERROR_TYPE_TRACE 1
#define ERROR_CUT_ENTRY 1

struct entry {
	uint64_t time, from, to, is_return;
};

struct toy {
	struct auxflow_session *session;
	struct auxflow_aux_data *buffers;
	size_t count, capacity;
};

static int create(struct auxflow_setup *setup, void **self, struct auxflow_error *error)
{
	const struct auxflow_recording *recording =
		auxflow_session_source(setup->session)->recording;
	struct toy *toy = *self = calloc(1, sizeof(*toy));

	if (!toy)
		return auxflow_out_of_memory(error);
	toy->session = setup->session;
	setup->trace->event = recording->event_count ? recording->events[0] : NULL;
	setup->trace->kinds = AUXFLOW_STEP_BRANCH;
	return 1;
}

/* A file's buffers all come before its first record, when no thread is known yet. */
static int queue_data(void *self, const struct auxflow_aux_data *data, struct auxflow_error *error)
{
	struct toy *toy = self;

	if (auxflow_grow(&toy->buffers, &toy->capacity, toy->count + 1, sizeof(*data)))
		return auxflow_out_of_memory(error);
	toy->buffers[toy->count++] = *data;
	return 0;
}

static int emit_entry(struct auxflow_session *session, const struct auxflow_origin *origin,
		      const uint8_t *bytes, struct auxflow_error *error)
{
	struct entry entry;

	memcpy(&entry, bytes, sizeof(entry));

	const struct auxflow_edge edge = {
		.from = entry.from,
		.to = entry.to,
		.flags = AUXFLOW_FLAG_BRANCH |
			 (entry.is_return ? AUXFLOW_FLAG_RETURN : AUXFLOW_FLAG_CALL),
		.cpumode = PERF_RECORD_MISC_USER,
	};
	const struct auxflow_step step = { .edge = auxflow_intern_edge(session, &edge),
					   .time = entry.time,
					   .kinds = AUXFLOW_STEP_BRANCH };

	return step.edge ? auxflow_emit_steps(session, origin, &step, 1, error)
			 : auxflow_out_of_memory(error);
}

/* Damage in a trace is a line in the output, and no reason to stop. */
static int report_cut(struct auxflow_session *session, const struct auxflow_context *context,
		      struct auxflow_error *error)
{
	const struct auxflow_trace_error trace_error = { .type = ERROR_TYPE_TRACE,
							 .code = ERROR_CUT_ENTRY,
							 .cpu = context->cpu,
							 .pid = context->pid,
							 .tid = context->tid,
							 .message = "Toy entry cut short" };

	return auxflow_emit_error(session, &trace_error, error);
}

static int decode(struct auxflow_session *session, const struct auxflow_aux_data *data,
		  struct auxflow_error *error)
{
	struct auxflow_machines *machines = auxflow_session_machines(session);
	struct auxflow_origin origin = {
		.context = { .pid = data->tid, .tid = data->tid, .cpu = data->cpu },
		.queue = data->queue,
		.kernel_start = auxflow_machine_kernel_start(auxflow_machines_host(machines)),
	};

	if (auxflow_machines_context(machines, PERF_RECORD_MISC_USER, &origin.context, error) < 0)
		return -1;
	origin.host_task = origin.context.task;
	for (uint64_t at = 0; data->size - at >= sizeof(struct entry); at += sizeof(struct entry))
		if (emit_entry(session, &origin, data->bytes + at, error))
			return -1;
	if (data->size % sizeof(struct entry) && report_cut(session, &origin.context, error))
		return -1;
	return auxflow_advance(session, data->size, error);
}

static int flush(void *self, struct auxflow_error *error)
{
	const struct toy *toy = self;

	for (size_t i = 0; i < toy->count; i++)
		if (decode(toy->session, &toy->buffers[i], error))
			return -1;
	return 0;
}

static void destroy(void *self)
{
	free(((struct toy *)self)->buffers);
	free(self);
}

const struct auxflow_plugin *auxflow_plugin_entry(uint32_t host_version)
{
	static const struct auxflow_plugin plugin = {
		.size = sizeof(plugin),
		.version = AUXFLOW_PLUGIN_VERSION,
		.name = "toy-decoder",
		.summary = "decodes a list of calls and returns",
		.aux_type = AUX_TYPE_TOY,
		.create = create,
		.queue_data = queue_data,
		.flush = flush,
		.destroy = destroy,
	};

	return &plugin;
}
