#include "auxtrace_info.h"

#include <auxflow/pt_packet.h>
#include <stdlib.h>

/* The words of the record, after its header and type. Older ones end early. */
enum word {
	PMU_TYPE,
	TIME_SHIFT,
	TIME_MULTIPLIER,
	TIME_ZERO,
	HAS_TIME_ZERO,
	TSC_BIT,
	NO_COMPRESSION_BIT,
	SWITCH_MODE,
	SNAPSHOTS,
	PER_CPU,
	MTC_BIT,
	MTC_PERIOD_BITS,
	CRYSTAL_NUMERATOR,
	CRYSTAL_DENOMINATOR,
	CYC_BIT,
	BASE_RATIO,
	FILTER_LENGTH,
	WORDS,
};

#define WORDS_AT (sizeof(struct perf_event_header) + sizeof(uint64_t))

/* Bits of IA32_RTIT_CTL, which the event's config copies. */
#define CONTROL_PASS_THROUGH (UINT64_C(1) << 0)
#define CONTROL_CYC (UINT64_C(1) << 1)
#define CONTROL_POWER_EVENTS (UINT64_C(1) << 4)
#define CONTROL_BRANCHES (UINT64_C(1) << 13)
#define CONTROL_CYC_THRESHOLD (UINT64_C(15) << 19)
#define CONTROL_EVENT_TRACE (UINT64_C(1) << 31)
#define CONTROL_NO_TNT (UINT64_C(1) << 55)

static char *skip_spaces(char *text)
{
	return text + strspn(text, " ");
}

/* A number, or a symbol that perf record left unresolved, which then matches nothing. */
static char *parse_number(char *text, uint64_t *number)
{
	text = skip_spaces(text);
	if (*text >= '0' && *text <= '9') {
		*number = strtoull(text, &text, 0);
		return skip_spaces(text);
	}
	text = skip_spaces(text + strcspn(text, " "));
	return *text == '#' ? skip_spaces(text + strcspn(text, " ")) : text;
}

/* "ACTION START[/SIZE][@FILE]". Returns what follows, or NULL. */
static char *parse_filter(char *text, struct auxflow_pt_filter *filter)
{
	static const char *const actions[] = { "filter ", "start ", "stop ", "tracestop " };
	size_t action = 0;

	while (action < AUXFLOW_COUNT(actions) &&
	       strncmp(text, actions[action], strlen(actions[action])) != 0)
		action++;
	if (action == AUXFLOW_COUNT(actions))
		return NULL;
	filter->stops = action >= 2;
	text = parse_number(text + strlen(actions[action]), &filter->start);
	if (*text == '/')
		text = parse_number(text + 1, &filter->size);
	if (*text == '@') {
		filter->file = text = skip_spaces(text + 1);
		text += strcspn(text, " ,");
		if (*text)
			*text++ = '\0';
	}
	return text + strspn(text, " ,");
}

static int read_filters(struct auxflow_pt_settings *settings, const char *string, size_t length,
			struct auxflow_arena *arena, struct auxflow_error *error)
{
	/* The shortest filter is "stop 0". */
	struct auxflow_pt_filter *filters =
		auxflow_arena_alloc(arena, (length / 5 + 1) * sizeof(*filters));
	char *text = auxflow_arena_alloc(arena, length + 1);

	if (!filters || !text)
		return auxflow_out_of_memory(error);
	memcpy(text, string, length);
	settings->filters = filters;
	for (text = skip_spaces(text); text && *text;)
		text = parse_filter(text, &filters[settings->filter_count++]);
	return text ? 0 : auxflow_fail(error, "the address filter in AUXTRACE_INFO makes no sense");
}

/* After the words come the filter text, if there is any, and the Event Trace capability. */
static int read_tail(struct auxflow_pt_settings *settings, const struct auxflow_record *info,
		     uint64_t filter_length, struct auxflow_arena *arena,
		     struct auxflow_error *error)
{
	size_t at = WORDS_AT + WORDS * sizeof(uint64_t);
	uint64_t capability = 0;

	if (filter_length) {
		if (filter_length >= info->size - at)
			return auxflow_fail(error,
					    "the address filter overruns its AUXTRACE_INFO record");
		if (read_filters(settings, (const char *)info->bytes + at, filter_length, arena,
				 error))
			return -1;
		at += (filter_length + 8) / 8 * 8;
	}
	if (at + sizeof(capability) <= info->size)
		memcpy(&capability, info->bytes + at, sizeof(capability));
	settings->has_interrupt_flag = capability;
	return 0;
}

/* The config bits that any of the PT events has, and those that all have. */
struct configs {
	uint64_t first, any, all;
	bool found, without_branches;
};

static struct configs gather_configs(struct auxflow_pt_settings *settings,
				     const struct auxflow_recording *recording, uint64_t pmu_type)
{
	struct configs configs = { .all = UINT64_MAX };

	for (size_t i = 0; i < recording->event_count; i++) {
		const struct auxflow_event *event = recording->events[i];
		const struct perf_event_attr *attr = event->attr;

		settings->trace.timeless |= !(attr->sample_type & PERF_SAMPLE_TIME);
		settings->aux_samples |=
			attr->sample_type & PERF_SAMPLE_AUX && attr->aux_sample_size;
		if (event->name && !strcmp(event->name, "sched:sched_switch"))
			settings->switch_event = event;
		if (attr->type != pmu_type)
			continue;
		if (!settings->trace.event && event->id_count)
			settings->trace.event = event;
		settings->trace.traces_kernel |= !attr->exclude_kernel;
		configs.first = configs.found ? configs.first : attr->config;
		configs.found = true;
		configs.any |= attr->config;
		configs.all &= attr->config;
		configs.without_branches |=
			(attr->config & (CONTROL_PASS_THROUGH | CONTROL_BRANCHES)) ==
			CONTROL_PASS_THROUGH;
	}
	configs.all &= configs.any;
	return configs;
}

static void apply_configs(struct auxflow_pt_settings *settings, const struct configs *configs,
			  const uint64_t words[WORDS])
{
	struct auxflow_trace *trace = &settings->trace;
	uint64_t traced = trace->event ? trace->event->attr->config : 0;

	settings->has_tsc = configs->all & words[TSC_BIT];
	settings->has_mtc = configs->any & words[MTC_BIT];
	settings->has_cyc = configs->any & (words[CYC_BIT] | CONTROL_CYC);
	settings->has_cyc_threshold =
		configs->first & CONTROL_CYC && configs->first & CONTROL_CYC_THRESHOLD;
	settings->has_branches = !configs->without_branches;
	settings->has_tnt = !(configs->any & CONTROL_NO_TNT);
	settings->compresses_returns = !(configs->any & words[NO_COMPRESSION_BIT]);
	if (words[MTC_PERIOD_BITS])
		settings->mtc_shift = (uint32_t)((configs->first & words[MTC_PERIOD_BITS]) >>
						 __builtin_ctzll(words[MTC_PERIOD_BITS]));
	trace->timeless |= !settings->has_tsc || !words[HAS_TIME_ZERO];
	trace->kinds = AUXFLOW_STEP_BRANCH | AUXFLOW_STEP_INSTRUCTION | AUXFLOW_STEP_CYCLES |
		       AUXFLOW_STEP_TRANSACTION | AUXFLOW_STEP_PTWRITE | AUXFLOW_STEP_PEBS |
		       AUXFLOW_STEP_SYNC | AUXFLOW_STEP_FREQUENCY;
	if (traced & CONTROL_POWER_EVENTS)
		trace->kinds |= AUXFLOW_STEP_MWAIT | AUXFLOW_STEP_POWER_ENTRY |
				AUXFLOW_STEP_EXECUTION_STOP | AUXFLOW_STEP_POWER_EXIT;
	trace->kinds |= traced & CONTROL_EVENT_TRACE ? AUXFLOW_STEP_EVENT : 0;
	trace->kinds |= settings->has_interrupt_flag ? AUXFLOW_STEP_INTERRUPT_FLAG : 0;
}

static int read_clock(struct auxflow_trace *trace, const uint64_t words[WORDS],
		      struct auxflow_error *error)
{
	trace->clock = (struct auxflow_clock){ words[TIME_ZERO], (uint32_t)words[TIME_MULTIPLIER],
					       (uint16_t)words[TIME_SHIFT] };
	if (trace->timeless && !trace->clock.multiplier)
		trace->clock.multiplier = 1;
	if (!trace->clock.multiplier || words[TIME_SHIFT] >= 64)
		return auxflow_fail(error, "the time conversion in AUXTRACE_INFO makes no sense");

	uint64_t hertz = auxflow_duration_to_ticks(&trace->clock, 1000000000);

	/* Old recordings lack the ratio, which is the TSC's frequency in units of 100 MHz. */
	trace->base_ratio = (uint32_t)words[BASE_RATIO];
	if (!trace->base_ratio)
		trace->base_ratio = (uint32_t)((hertz + 50000000) / 100000000);
	trace->khz_per_ratio = trace->base_ratio ? (uint32_t)(hertz / trace->base_ratio / 1000) : 0;
	return 0;
}

/* A CYC packet times a whole TNT packet, whose branches take some dozens of cycles. */
static uint32_t resolution_of(const struct auxflow_pt_settings *settings, uint64_t config)
{
	const struct auxflow_clock *clock = &settings->trace.clock;
	uint64_t threshold =
		(config & CONTROL_CYC_THRESHOLD) >> __builtin_ctzll(CONTROL_CYC_THRESHOLD);
	uint64_t ticks = 0, cycles = threshold > 6 ? UINT64_C(1) << (threshold - 1) : 32;

	if (settings->has_mtc && settings->crystal_denominator && settings->mtc_shift < 16)
		ticks = ((uint64_t)settings->crystal_numerator << settings->mtc_shift) /
			settings->crystal_denominator;
	if (settings->has_cyc && (!ticks || cycles < ticks))
		ticks = cycles;
	if (!ticks || settings->trace.timeless)
		return 0;
	return (uint32_t)(auxflow_ticks_to_time(clock, ticks) - clock->zero) + 1;
}

static int check_switches(struct auxflow_pt_settings *settings,
			  const struct auxflow_recording *recording, struct auxflow_error *error)
{
	bool has_records = false;

	for (size_t i = 0; i < recording->event_count; i++)
		has_records |= recording->events[i]->attr->context_switch;
	if (settings->switches != AUXFLOW_SWITCHES_TRACEPOINT)
		settings->switch_event = NULL;
	else if (!settings->switch_event)
		return auxflow_fail(
			error, "the trace relies on a sched:sched_switch event that is missing");
	if (settings->switches == AUXFLOW_SWITCHES_PER_TASK && !has_records)
		return auxflow_fail(error,
				    "the trace relies on switch records, but no event makes them");
	return 0;
}

int read_auxtrace_info(struct auxflow_pt_settings *settings, const struct auxflow_record *info,
		       const struct auxflow_recording *recording, struct auxflow_arena *arena,
		       struct auxflow_error *error)
{
	size_t count = info->size > WORDS_AT ? (info->size - WORDS_AT) / sizeof(uint64_t) : 0;
	uint64_t words[WORDS] = { 0 };

	if (count <= PER_CPU)
		return auxflow_fail(error, "the AUXTRACE_INFO record is too short for Intel PT");
	count = count <= CYC_BIT ? PER_CPU + 1 : count;
	memcpy(words, info->bytes + WORDS_AT, (count < WORDS ? count : WORDS) * sizeof(*words));
	*settings = (struct auxflow_pt_settings){
		.trace = { .aux_type = 1, .per_cpu = words[PER_CPU] },
		.switches = (enum auxflow_switch_source)(uint32_t)words[SWITCH_MODE],
		.snapshots = words[SNAPSHOTS],
		.crystal_numerator = (uint32_t)words[CRYSTAL_NUMERATOR],
		.crystal_denominator = (uint32_t)words[CRYSTAL_DENOMINATOR],
		.errata = auxflow_pt_errata(recording->cpuid),
		.fup_names_next_instruction =
			recording->cpuid && !strncmp(recording->cpuid, "GenuineIntel,6,92,", 18),
	};
	if (read_tail(settings, info, words[FILTER_LENGTH], arena, error))
		return -1;

	struct configs configs = gather_configs(settings, recording, words[PMU_TYPE]);

	apply_configs(settings, &configs, words);
	if (read_clock(&settings->trace, words, error))
		return -1;
	settings->trace.resolution = resolution_of(settings, configs.first);
	return check_switches(settings, recording, error);
}
