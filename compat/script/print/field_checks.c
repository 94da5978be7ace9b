/* Which of the chosen fields a recording's events can fill. */
#include "perfdata/perfdata.h"
#include "script/print/fields.h"

#define USER_STACK_SAMPLES (PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER)

static const struct need {
	uint64_t fields;
	uint64_t sample_type; /* any of these bits will do */
	bool waived_for_traces;
} needs[] = {
	{ FIELD(IP), PERF_SAMPLE_IP, false },
	{ FIELD(PID) | FIELD(TID), PERF_SAMPLE_TID, false },
	{ FIELD(TIME), PERF_SAMPLE_TIME, false },
	{ FIELD(UREGS), PERF_SAMPLE_REGS_USER, false },
	{ FIELD(DATA_PAGE_SIZE), PERF_SAMPLE_DATA_PAGE_SIZE, false },
	{ FIELD(CODE_PAGE_SIZE), PERF_SAMPLE_CODE_PAGE_SIZE, false },
	{ FIELD(INS_LAT), PERF_SAMPLE_WEIGHT_STRUCT, false },
	{ FIELD(RETIRE_LAT), PERF_SAMPLE_WEIGHT_STRUCT, false },
	{ FIELD(CGROUP), PERF_SAMPLE_CGROUP, false },
	{ FIELD(ADDR), PERF_SAMPLE_ADDR, true },
	{ FIELD(DATA_SRC), PERF_SAMPLE_DATA_SRC, true },
	{ FIELD(WEIGHT), PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT, true },
	{ FIELD(CPU), PERF_SAMPLE_CPU, true },
	{ FIELD(IREGS), PERF_SAMPLE_REGS_INTR, true },
	{ FIELD(PHYS_ADDR), PERF_SAMPLE_PHYS_ADDR, true },
};

/* What the events so far have between them. */
struct summary {
	uint64_t sample_type, branch_sample_type;
	bool tracepoints, tracepoint_callchains;
	bool trace, counts_only;
};

static struct summary summarize(const struct auxflow_source *source, size_t count)
{
	struct summary summary = {
		/* A cut file has lost its features, but may well hold a trace. */
		.trace = perfdata_has_feature(source, PERFDATA_AUXTRACE) ||
			 source->recording->has_aux_index,
		.counts_only = perfdata_has_feature(source, PERFDATA_STAT),
	};

	for (size_t i = 0; i < count; i++) {
		const struct perf_event_attr *attr = source->recording->events[i]->attr;

		summary.sample_type |= attr->sample_type;
		summary.branch_sample_type |= attr->branch_sample_type;
		if (attr->type == PERF_TYPE_TRACEPOINT) {
			summary.tracepoints = true;
			summary.tracepoint_callchains |=
				!!(attr->sample_type & PERF_SAMPLE_CALLCHAIN);
		}
	}
	return summary;
}

static bool is_dummy(const struct auxflow_event *event)
{
	return event->attr->type == PERF_TYPE_SOFTWARE &&
	       event->attr->config == PERF_COUNT_SW_DUMMY;
}

static int refuse(uint64_t fields, const struct auxflow_event *event, const char *reason,
		  struct auxflow_error *error)
{
	return auxflow_fail(error, "cannot print field '%s' for event '%s': %s",
			    field_name((enum field)__builtin_ctzll(fields)),
			    event->name ? event->name : "[unknown]", reason);
}

static int drop_unfilled(struct type_fields *type, const struct auxflow_event *event,
			 const struct summary *summary, struct auxflow_error *error)
{
	for (const struct need *need = needs; need < needs + AUXFLOW_COUNT(needs); need++) {
		if (!(type->shown & need->fields) || (event->attr->sample_type & need->sample_type))
			continue;
		if (!(type->asked & need->fields))
			type->shown &= ~need->fields;
		else if (!need->waived_for_traces || !summary->trace)
			return refuse(type->asked & need->fields, event, "it was not recorded",
				      error);
	}
	return 0;
}

static int check_combination(uint64_t shown, const struct auxflow_event *event,
			     const struct summary *summary, struct auxflow_error *error)
{
	const struct {
		uint64_t fields;
		bool possible;
		const char *reason;
	} rules[] = {
		{ FIELD(TRACE), summary->tracepoints, "no tracepoint was recorded" },
		{ FIELD(SYM) | FIELD(DSO),
		  event->attr->sample_type & (PERF_SAMPLE_IP | PERF_SAMPLE_ADDR),
		  "no address was recorded" },
		{ FIELD(SYMOFF), shown & FIELD(SYM), "it needs field 'sym'" },
		{ FIELD(SRCLINE) | FIELD(SRCCODE), shown & FIELD(IP), "it needs field 'ip'" },
		{ BRANCH_CODE_FIELDS,
		  summary->trace || (summary->branch_sample_type & PERF_SAMPLE_BRANCH_ANY),
		  "record with -b" },
		{ FIELD(BRCNTR), summary->branch_sample_type & BRANCH_SAMPLE_COUNTERS,
		  "record with -j any,counter" },
	};

	for (size_t i = 0; i < AUXFLOW_COUNT(rules); i++)
		if ((shown & rules[i].fields) && !rules[i].possible)
			return refuse(shown & rules[i].fields, event, rules[i].reason, error);
	return 0;
}

static int check_event(struct type_fields *type, const struct auxflow_event *event,
		       const struct summary *summary, struct auxflow_error *error)
{
	if (is_dummy(event) || summary->counts_only)
		return 0;
	if (drop_unfilled(type, event, summary, error))
		return -1;
	return check_combination(type->shown, event, summary, error);
}

static const struct auxflow_event *first_of_type(const struct auxflow_recording *recording,
						 size_t count, unsigned type)
{
	for (size_t i = 0; i < count; i++)
		if (event_type(recording->events[i]) == type && !is_dummy(recording->events[i]))
			return recording->events[i];
	return NULL;
}

static int check_type(struct type_fields *type, const struct auxflow_event *first,
		      const struct summary *summary, struct auxflow_error *error)
{
	if (check_event(type, first, summary, error))
		return -1;
	if (type->shown & FIELD(DSOFF))
		type->shown |= FIELD(DSO);
	type->with_ip = type->shown;
	return 0;
}

int fields_check_header(struct fields *fields, const struct auxflow_source *source, size_t count,
			bool callchains, struct auxflow_error *error)
{
	struct summary summary = summarize(source, count);
	struct type_fields *tracepoints = &fields->types[PERF_TYPE_TRACEPOINT];
	struct perfdata_clock clock;
	uint64_t shown = 0;

	for (unsigned i = 0; i < EVENT_TYPE_COUNT; i++) {
		const struct auxflow_event *first = first_of_type(source->recording, count, i);

		if (!first && fields->types[i].emptied && i != EVENT_TYPE_SYNTH)
			return auxflow_fail(error, "--fields: there are no '%s' events",
					    event_type_name(i));
		if (first && check_type(&fields->types[i], first, &summary, error))
			return -1;
		shown |= first ? fields->types[i].shown : 0;
	}
	if (callchains && summary.tracepoint_callchains && !tracepoints->changed) {
		tracepoints->shown |= FIELD(IP) | FIELD(SYM) | FIELD(SYMOFF) | FIELD(DSO);
		tracepoints->with_ip = tracepoints->shown;
	}
	if ((shown & FIELD(TOD)) && !perfdata_clock(source, &clock))
		return auxflow_fail(error, "cannot print field 'tod': record with -k");
	return 0;
}

/* perf looks only at the first event of each of the types that it has a name for. */
static bool is_first_of_known_type(const struct auxflow_recording *recording, size_t index)
{
	for (size_t i = 0; i < index; i++)
		if (recording->events[i]->attr->type == recording->events[index]->attr->type)
			return false;
	return event_type(recording->events[index]) != EVENT_TYPE_OTHER;
}

int fields_check_new_event(struct fields *fields, const struct auxflow_source *source, size_t index,
			   bool callchains, struct auxflow_error *error)
{
	const struct auxflow_event *event = source->recording->events[index];
	struct type_fields *type = &fields->types[event_type(event)];

	if (!is_first_of_known_type(source->recording, index))
		return 0;

	struct summary summary = summarize(source, index + 1);
	bool stacks = (summary.sample_type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_BRANCH_STACK)) ||
		      (summary.sample_type & USER_STACK_SAMPLES) == USER_STACK_SAMPLES;

	if (event->attr->sample_type && check_event(type, event, &summary, error))
		return -1;
	if (callchains && stacks)
		type->shown |= (FIELD(IP) | FIELD(SYM)) & ~type->declined;
	type->with_ip = type->shown;
	return 0;
}
