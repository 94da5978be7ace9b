/* What the processor reports: power and PSB (--itrace=p), events and the interrupt flag (I). */
#include "layouts.h"

#include <auxflow/shards.h>
#include <stdlib.h>

#define POWER_KINDS                                                                                \
	(AUXFLOW_STEP_FREQUENCY | AUXFLOW_STEP_SYNC | AUXFLOW_STEP_MWAIT |                         \
	 AUXFLOW_STEP_POWER_ENTRY | AUXFLOW_STEP_EXECUTION_STOP | AUXFLOW_STEP_POWER_EXIT)
#define INTERRUPT_KINDS (AUXFLOW_STEP_EVENT | AUXFLOW_STEP_INTERRUPT_FLAG)

/*
 * The deferred-cbr quirk: --itrace=s never counts a cbr sample. perf holds it back until at most
 * this many samples are left to skip, and then makes it at the queue's next step of any kind.
 */
#define CBR_SKIP_MARGIN 4

struct events {
	const struct auxflow_trace *trace;
	const struct auxflow_event *declared[LAYOUT_COUNT];
	uint32_t kinds;
	uint64_t *held;	   /* with --itrace=s: each queue's held CBR payload, or 0 */
	size_t held_count; /* of those that are not 0 */
};

/* One step, and the list that its samples go to. */
struct place {
	const struct auxflow_run *run;
	uint32_t index;
	struct auxflow_samples *out;
};

static const enum auxflow_pt_sample declaration_order[] = {
	AUXFLOW_PT_SAMPLE_CBR,	AUXFLOW_PT_SAMPLE_PSB,	  AUXFLOW_PT_SAMPLE_MWAIT,
	AUXFLOW_PT_SAMPLE_PWRE, AUXFLOW_PT_SAMPLE_EXSTOP, AUXFLOW_PT_SAMPLE_PWRX,
	AUXFLOW_PT_SAMPLE_EVT,	AUXFLOW_PT_SAMPLE_IFLAG,
};

static const enum auxflow_pt_sample sample_order[] = {
	AUXFLOW_PT_SAMPLE_EVT,	  AUXFLOW_PT_SAMPLE_IFLAG, AUXFLOW_PT_SAMPLE_PSB,
	AUXFLOW_PT_SAMPLE_CBR,	  AUXFLOW_PT_SAMPLE_MWAIT, AUXFLOW_PT_SAMPLE_PWRE,
	AUXFLOW_PT_SAMPLE_EXSTOP, AUXFLOW_PT_SAMPLE_PWRX,
};

static void destroy(void *self)
{
	free(((struct events *)self)->held);
}

static int declare_all(struct events *events, struct auxflow_session *session,
		       struct auxflow_error *error)
{
	for (size_t i = 0; i < AUXFLOW_COUNT(declaration_order); i++) {
		enum auxflow_pt_sample which = declaration_order[i];
		const struct layout *layout = &layouts[which];
		struct auxflow_event_spec spec = {
			.name = layout->name,
			.type = AUXFLOW_TYPE_SYNTH,
			.config = which,
			.period = 1,
			.sample_type = PERF_SAMPLE_RAW,
			.has_stacks = true,
			.fields = layout->fields,
		};

		if (!(events->kinds & layout->kind))
			continue;
		for (size_t field = 0; field < AUXFLOW_COUNT(layout->fields); field++)
			spec.field_count += layout->fields[field].name != NULL;
		events->declared[which] = auxflow_declare_event(session, &spec, error);
		if (!events->declared[which])
			return -1;
	}
	return 0;
}

static void checkpoint(void *self, struct auxflow_archive *archive)
{
	struct events *events = self;

	auxflow_archive_by_queue(archive, events->held, sizeof(*events->held));
	AUXFLOW_ARCHIVE(archive, events->held_count);
}

static int create(struct auxflow_setup *setup, void **self, struct auxflow_error *error)
{
	uint32_t kinds = setup->trace->kinds & ((setup->itrace->power ? POWER_KINDS : 0) |
						(setup->itrace->interrupts ? INTERRUPT_KINDS : 0));
	bool holds = (kinds & AUXFLOW_STEP_FREQUENCY) && setup->itrace->skip > CBR_SKIP_MARGIN;
	struct events *events = *self;

	if (!kinds || !setup->trace->event)
		return 0;
	events->trace = setup->trace;
	events->kinds = kinds;
	if (holds && !(events->held = calloc(AUXFLOW_MAX_QUEUES, sizeof(*events->held))))
		return auxflow_out_of_memory(error);
	if (declare_all(events, setup->session, error))
		return -1;
	/* A held sample may come at a step of any kind. */
	setup->needs->kinds |=
		holds ? setup->trace->kinds & ~(AUXFLOW_STEP_INSTRUCTION | AUXFLOW_STEP_CYCLES)
		      : kinds;
	if (holds && setup->itrace->quick)
		setup->needs->kinds |= AUXFLOW_STEP_INSTRUCTION;
	setup->any_worker = !holds;
	return auxflow_shards_keep(setup->session, *self, checkpoint, error) ? -1 : 1;
}

static int add(const struct events *events, enum auxflow_pt_sample which, const struct place *place,
	       const struct auxflow_detail *detail)
{
	struct auxflow_sample *sample =
		auxflow_samples_add(place->out, events->declared[which], place->run, place->index);

	return layout_fill(which, events->trace, &place->run->steps[place->index], detail,
			   place->out, sample);
}

static void hold_frequency(struct events *events, uint32_t queue, uint32_t payload)
{
	events->held_count += (size_t) !!payload - !!events->held[queue];
	events->held[queue] = payload;
}

static int add_frequency(struct events *events, const struct place *place, bool changed)
{
	uint32_t queue = place->run->origin->queue;
	struct auxflow_detail detail = { 0 };

	if (!events->held)
		return changed ? add(events, AUXFLOW_PT_SAMPLE_CBR, place, place->run->detail) : 0;
	detail.frequency = changed ? place->run->detail->frequency : (uint32_t)events->held[queue];
	if (place->out->skip && *place->out->skip > CBR_SKIP_MARGIN) {
		hold_frequency(events, queue, detail.frequency);
		return 0;
	}
	hold_frequency(events, queue, 0);
	return changed || detail.frequency ? add(events, AUXFLOW_PT_SAMPLE_CBR, place, &detail) : 0;
}

static int add_step(struct events *events, const struct place *place, struct auxflow_error *error)
{
	uint32_t kinds = place->run->steps[place->index].kinds;

	if (kinds & AUXFLOW_STEP_HALF)
		return 0;
	if (auxflow_samples_reserve(place->out, AUXFLOW_COUNT(sample_order), error))
		return -1;
	for (size_t i = 0; i < AUXFLOW_COUNT(sample_order); i++) {
		enum auxflow_pt_sample which = sample_order[i];
		bool happened = kinds & events->kinds & layouts[which].kind;
		int failed = 0;

		if (which == AUXFLOW_PT_SAMPLE_CBR)
			failed = add_frequency(events, place, happened);
		else if (happened && !auxflow_samples_skip(place->out))
			failed = add(events, which, place, place->run->detail);
		if (failed)
			return auxflow_out_of_memory(error);
	}
	return 0;
}

static int synthesize(void *self, const struct auxflow_flow *flow, struct auxflow_samples *out,
		      struct auxflow_error *error)
{
	struct events *events = self;

	if (!(flow->rare_kinds & events->kinds) && !events->held_count)
		return 0;
	for (size_t i = 0; i < flow->run_count; i++) {
		struct place place = { .run = &flow->runs[i], .out = out };

		for (; place.index < place.run->count && (place.run->detail || events->held_count);
		     place.index++) {
			if (add_step(events, &place, error))
				return -1;
		}
	}
	return 0;
}

AUXFLOW_DEFINE_PLUGIN(.name = "pt-events",
		      .summary =
			      "samples for power events, PSB, Event Trace and the interrupt flag",
		      .rank = 200, .state_size = sizeof(struct events), .create = create,
		      .synthesize = synthesize, .destroy = destroy)
