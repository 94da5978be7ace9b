/* PEBS records inside the trace (--itrace=o) become samples of the events that asked for them. */
#include "values.h"

#include <auxflow/shards.h>
#include <inttypes.h>
#include <stdlib.h>

#define MAX_COUNTERS 64

/* The event that a hardware counter counts for. */
struct owner {
	const struct auxflow_event *event;
	uint64_t id;
};

struct pebs {
	struct auxflow_source *source;
	const struct auxflow_trace *trace;
	struct auxflow_table counters; /* from a queue to its MAX_COUNTERS owners */
	struct owner first;	       /* takes the records that no counter claims */
	bool several_events, warned;
	bool stacks_from_trace;
};

static int create(struct auxflow_setup *setup, void **self, struct auxflow_error *error)
{
	struct pebs *pebs = *self;
	struct auxflow_source *source = auxflow_session_source(setup->session);
	const struct auxflow_recording *recording = source->recording;

	if (!setup->itrace->pebs || !(setup->trace->kinds & AUXFLOW_STEP_PEBS))
		return 0;
	for (size_t i = 0; i < recording->event_count; i++) {
		const struct auxflow_event *event = recording->events[i];

		if (!event->attr->aux_output || !event->id_count)
			continue;
		if (pebs->first.event)
			pebs->several_events = true;
		else
			pebs->first = (struct owner){ event, event->ids[0] };
	}
	if (!pebs->first.event)
		return 0;
	pebs->source = source;
	pebs->trace = setup->trace;
	pebs->stacks_from_trace = setup->itrace->last_branches;
	setup->needs->kinds |= AUXFLOW_STEP_PEBS;
	setup->record_types = UINT64_C(1) << PERF_RECORD_AUX_OUTPUT_HW_ID;
	/* Its state comes from the records alone. */
	return auxflow_shards_keep(setup->session, NULL, NULL, error) ? -1 : 1;
}

static int process_event(void *self, const struct auxflow_record *record,
			 struct auxflow_error *error)
{
	struct pebs *pebs = self;
	const struct auxflow_id *id;
	struct owner *owners;
	uint64_t counter;

	if (record->type != PERF_RECORD_AUX_OUTPUT_HW_ID)
		return 0;
	memcpy(&counter, record->bytes + sizeof(struct perf_event_header), sizeof(counter));
	id = pebs->source->find_id(pebs->source, record->values.id);
	if (!id || id->queue < 0 || counter >= MAX_COUNTERS)
		return auxflow_fail(error,
				    "the AUX_OUTPUT_HW_ID record at offset %#" PRIx64
				    " names an unknown event or counter",
				    record->file_offset);
	owners = auxflow_table_get(&pebs->counters, id->queue);
	if (!owners) {
		owners = calloc(MAX_COUNTERS, sizeof(*owners));
		if (!owners || auxflow_table_put(&pebs->counters, id->queue, owners)) {
			free(owners);
			return auxflow_out_of_memory(error);
		}
	}
	owners[counter] = (struct owner){ id->event, record->values.id };
	return 0;
}

static uint8_t cpumode_at(const struct auxflow_origin *origin, uint8_t traced_mode, uint64_t ip)
{
	if (traced_mode == PERF_RECORD_MISC_GUEST_KERNEL ||
	    traced_mode == PERF_RECORD_MISC_GUEST_USER)
		return ip >> 63 ? PERF_RECORD_MISC_GUEST_KERNEL : PERF_RECORD_MISC_GUEST_USER;
	return ip >= origin->kernel_start ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
}

/* The record's own address and time are more exact than the trace's. */
static void place_sample(const struct pebs *pebs, const struct auxflow_run *run,
			 struct auxflow_sample *sample, struct auxflow_edge *edge)
{
	const struct perf_event_attr *attr = sample->event->attr;
	const struct auxflow_pebs *record = run->detail->pebs;
	uint64_t ticks = pebs_item(record, AUXFLOW_PEBS_BASIC, BASIC_TIMESTAMP, 0);

	edge->from = pebs_item(record, AUXFLOW_PEBS_REGISTERS, REGISTER_RIP, edge->from);
	edge->from = pebs_item(record, AUXFLOW_PEBS_BASIC, BASIC_IP, edge->from);
	edge->to = attr->sample_type & PERF_SAMPLE_ADDR
			   ? pebs_item(record, AUXFLOW_PEBS_MEMORY, MEMORY_ADDRESS, 0)
			   : 0;
	edge->flags = 0;
	edge->cpumode = cpumode_at(run->origin, edge->cpumode, edge->from);
	sample->period = attr->freq ? 0 : attr->sample_period;
	if (!(attr->sample_type & PERF_SAMPLE_TIME))
		sample->time = 0;
	else if (pebs_has(record, AUXFLOW_PEBS_BASIC, BASIC_TIMESTAMP))
		sample->time = ticks ? auxflow_ticks_to_time(&pebs->trace->clock, ticks) : 0;
}

static int fill_values(const struct pebs *pebs, const struct auxflow_pebs *record,
		       const struct perf_event_attr *attr, struct auxflow_arena *arena,
		       struct auxflow_values *values)
{
	static const struct auxflow_branch no_branches[1];

	if (pebs_fill_values(record, attr, arena, values))
		return -1;
	if (attr->sample_type & PERF_SAMPLE_DATA_SRC)
		values->data_source =
			pebs_data_source(record, attr, pebs->source->recording->cpuid);
	if ((attr->sample_type & PERF_SAMPLE_BRANCH_STACK) && !values->branches &&
	    !pebs->stacks_from_trace)
		values->branches = no_branches;
	return 0;
}

static int add(const struct pebs *pebs, const struct owner *owner, const struct auxflow_run *run,
	       uint32_t index, struct auxflow_samples *out, struct auxflow_error *error)
{
	struct auxflow_sample *sample;
	struct auxflow_extra *extra;
	struct auxflow_edge *edge;

	if (auxflow_samples_skip(out))
		return 0;
	if (auxflow_samples_reserve(out, 1, error))
		return -1;
	sample = auxflow_samples_add(out, owner->event, run, index);
	edge = auxflow_sample_own_edge(out, sample);
	extra = auxflow_sample_extra(out, sample);
	if (!edge || !extra ||
	    fill_values(pebs, run->detail->pebs, owner->event->attr, out->arena, &extra->values))
		return auxflow_out_of_memory(error);
	place_sample(pebs, run, sample, edge);
	extra->values.id = extra->values.stream_id = owner->id;
	extra->values.misc = edge->cpumode | PERF_RECORD_MISC_EXACT_IP;
	return 0;
}

/* One sample for each counter that the record names. Like perf, it stops at an unknown one. */
static int add_step(struct pebs *pebs, const struct auxflow_run *run, uint32_t index,
		    struct auxflow_samples *out, struct auxflow_error *error)
{
	const struct owner *owners = auxflow_table_get(&pebs->counters, run->origin->queue);
	uint64_t counters = pebs_item(run->detail->pebs, AUXFLOW_PEBS_BASIC, BASIC_COUNTERS, 0);

	while (owners && counters && owners[__builtin_ctzll(counters)].event) {
		if (add(pebs, &owners[__builtin_ctzll(counters)], run, index, out, error))
			return -1;
		counters &= counters - 1;
		if (!counters)
			return 0;
	}
	if (pebs->several_events && !pebs->warned) {
		auxflow_warn("some PEBS records do not say whose they are, and are given to %s",
			     pebs->first.event->name);
		pebs->warned = true;
	}
	return add(pebs, &pebs->first, run, index, out, error);
}

static int synthesize(void *self, const struct auxflow_flow *flow, struct auxflow_samples *out,
		      struct auxflow_error *error)
{
	if (!(flow->rare_kinds & AUXFLOW_STEP_PEBS))
		return 0;
	for (size_t i = 0; i < flow->run_count; i++) {
		const struct auxflow_run *run = &flow->runs[i];

		for (uint32_t index = 0; run->detail && index < run->count; index++) {
			uint32_t kinds = run->steps[index].kinds;

			if ((kinds & AUXFLOW_STEP_PEBS) && !(kinds & AUXFLOW_STEP_HALF) &&
			    add_step(self, run, index, out, error))
				return -1;
		}
	}
	return 0;
}

static void destroy(void *self)
{
	struct pebs *pebs = self;

	auxflow_table_free(&pebs->counters, free);
}

AUXFLOW_DEFINE_PLUGIN(.name = "pebs", .summary = "samples from PEBS records inside the trace",
		      .rank = 100, .state_size = sizeof(struct pebs), .create = create,
		      .process_event = process_event, .synthesize = synthesize, .destroy = destroy)
