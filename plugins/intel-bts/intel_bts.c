/*
 * The BTS decoder. Records have no time of their own, so a whole buffer comes out once the sideband
 * has reached the time at which it was read, or when its thread exits.
 */
#include "bts.h"

#include <stdio.h>
#include <stdlib.h>

#define AUX_TYPE_INTEL_BTS 2

/* AUXTRACE_INFO */
struct info {
	struct perf_event_header header;
	uint32_t aux_type, reserved;
	uint64_t pmu_type, time_shift, time_multiplier, time_zero, has_time_zero, snapshot;
};

static const struct auxflow_event *find_traced_event(const struct auxflow_recording *recording,
						     uint32_t pmu_type)
{
	for (size_t i = 0; i < recording->event_count; i++) {
		if (recording->events[i]->attr->type == pmu_type && recording->events[i]->id_count)
			return recording->events[i];
	}
	return NULL;
}

static void describe_trace(struct auxflow_setup *setup, const struct info *info)
{
	struct auxflow_trace *trace = setup->trace;

	trace->event = find_traced_event(auxflow_session_source(setup->session)->recording,
					 info->pmu_type);
	trace->kinds = AUXFLOW_STEP_BRANCH;
	trace->timeless = true;
	trace->traces_kernel = trace->event && !trace->event->attr->exclude_kernel;
	trace->clock =
		(struct auxflow_clock){ info->time_zero, info->time_multiplier, info->time_shift };
}

static bool describe_error(void *walker, struct auxflow_trace_error *trace_error)
{
	if (trace_error->code == BTS_NO_INSTRUCTION)
		snprintf(trace_error->message, sizeof(trace_error->message),
			 "Failed to get instruction");
	return true;
}

/* Branches may be missing between any two buffers. */
static int find_gap(void *walker, const struct auxflow_aux_data *earlier,
		    const struct auxflow_aux_data *next, struct auxflow_overlap *overlap)
{
	overlap->continues = false;
	return 0;
}

static int create(struct auxflow_setup *setup, void **self, struct auxflow_error *error)
{
	struct info info;

	if (setup->info->size < sizeof(info))
		return auxflow_fail(error, "the AUXTRACE_INFO record is too short for Intel BTS");
	memcpy(&info, setup->info->bytes, sizeof(info));
	if (info.time_shift > 63)
		return auxflow_fail(error, "the AUXTRACE_INFO record has an impossible time shift");
	describe_trace(setup, &info);

	const struct auxflow_aux_decoder decoder = {
		.size = sizeof(decoder),
		.self = bts_walker_create(setup),
		.state_size = sizeof(struct bts_state),
		.snapshots = info.snapshot,
		.orders_whole_buffers = true,
		.lost_data_code = BTS_LOST_DATA,
		.decode = bts_decode,
		.describe_error = describe_error,
		.find_overlap = info.snapshot ? bts_find_overlap : find_gap,
		.destroy = free,
	};

	if (!decoder.self)
		return auxflow_out_of_memory(error);
	*self = auxflow_auxtrace_create(setup, &decoder, error);
	return *self ? 1 : -1;
}

/* Each buffer stays with its own thread, so switches are not followed. */
AUXFLOW_DEFINE_PLUGIN(.name = "intel-bts", .summary = "decodes Intel's Branch Trace Store",
		      .aux_type = AUX_TYPE_INTEL_BTS, .create = create,
		      .queue_data = auxflow_auxtrace_queue_data,
		      .process_event = auxflow_auxtrace_process_event,
		      .flush = auxflow_auxtrace_flush, .destroy = auxflow_auxtrace_destroy)
