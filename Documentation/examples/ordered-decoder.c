/*
 * A decoder for the toy format of toy-decoder.c, recorded on several CPUs. It only turns entries
 * into steps. The order among CPUs, the thread on each, and decoding on all cores come from the
 * auxtrace. "toy-record.py --cpus" writes such a recording.
 */
#include <auxflow/auxtrace.h>
#include <stdio.h>

#define AUX_TYPE_TOY 0x746f79
#define ERROR_CUT_ENTRY 1
#define ERROR_LOST_DATA 2

struct entry {
	uint64_t time, from, to, is_return;
};

static int decode(void *session, void *state, struct auxflow_decoding *decoding)
{
	struct entry entry;
	size_t size;

	while ((size = auxflow_decoding_read(decoding, &entry, sizeof(entry)))) {
		if (size < sizeof(entry)) {
			auxflow_decoding_add_error(decoding, ERROR_CUT_ENTRY,
						   AUXFLOW_CAUSE_BAD_PACKET, 0);
			continue;
		}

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

		if (!step.edge)
			return -1;
		auxflow_decoding_add_step(decoding, &step);
	}
	return 0;
}

static bool describe_error(void *session, struct auxflow_trace_error *trace_error)
{
	if (trace_error->code == ERROR_CUT_ENTRY)
		snprintf(trace_error->message, sizeof(trace_error->message), "Toy entry cut short");
	return true;
}

/* Decoding can start at any entry, and knows the time once it has read that one. */
static bool find_sync_point(void *session, const struct auxflow_aux_data *data,
			    uint64_t earlier_time, struct auxflow_sync_point *found)
{
	found->start.offset = -data->offset % sizeof(struct entry);
	found->join.offset = found->start.offset + sizeof(struct entry);
	if (found->join.offset > data->size)
		return false;
	memcpy(&found->start.time, data->bytes + found->start.offset, sizeof(uint64_t));
	return true;
}

static int create(struct auxflow_setup *setup, void **self, struct auxflow_error *error)
{
	const struct auxflow_recording *recording =
		auxflow_session_source(setup->session)->recording;
	const struct auxflow_aux_decoder decoder = {
		.size = sizeof(decoder),
		.self = setup->session,
		.switches = AUXFLOW_SWITCHES_PER_TASK,
		.lost_data_code = ERROR_LOST_DATA,
		.decode = decode,
		.describe_error = describe_error,
		.find_sync_point = find_sync_point,
	};

	setup->trace->event = recording->event_count ? recording->events[0] : NULL;
	setup->trace->kinds = AUXFLOW_STEP_BRANCH;
	setup->trace->per_cpu = true;
	setup->trace->clock.multiplier = 1; /* a tick is a nanosecond */
	*self = auxflow_auxtrace_create(setup, &decoder, error);
	return *self ? 1 : -1;
}

const struct auxflow_plugin *auxflow_plugin_entry(uint32_t host_version)
{
	static const struct auxflow_plugin plugin = {
		.size = sizeof(plugin),
		.version = AUXFLOW_PLUGIN_VERSION,
		.name = "ordered-decoder",
		.summary = "decodes lists of calls and returns from several CPUs",
		.aux_type = AUX_TYPE_TOY,
		.create = create,
		.queue_data = auxflow_auxtrace_queue_data,
		.process_event = auxflow_auxtrace_process_event,
		.context_switch = auxflow_auxtrace_context_switch,
		.flush = auxflow_auxtrace_flush,
		.destroy = auxflow_auxtrace_destroy,
	};

	return &plugin;
}
