#include "layouts.h"

#define NUMBER(name, offset, size)                                                                 \
	{                                                                                          \
		name, AUXFLOW_FIELD_UNSIGNED, offset, size                                         \
	}
#define HEX(name, offset, size)                                                                    \
	{                                                                                          \
		name, AUXFLOW_FIELD_HEX, offset, size                                              \
	}

/* clang-format off */
const struct layout layouts[LAYOUT_COUNT] = {
	[AUXFLOW_PT_SAMPLE_MWAIT] = { "mwait", AUXFLOW_STEP_MWAIT,
		{ HEX("hints", 4, 1), HEX("extensions", 8, 1) } },
	[AUXFLOW_PT_SAMPLE_PWRE] = { "pwre", AUXFLOW_STEP_POWER_ENTRY,
		{ HEX("cause", 4, 1), HEX("state", 5, 1) } },
	[AUXFLOW_PT_SAMPLE_EXSTOP] = { "exstop", AUXFLOW_STEP_EXECUTION_STOP,
		{ NUMBER("has_ip", 0, 4) } },
	[AUXFLOW_PT_SAMPLE_PWRX] = { "pwrx", AUXFLOW_STEP_POWER_EXIT,
		{ HEX("states", 4, 1), HEX("wake_reason", 5, 1) } },
	[AUXFLOW_PT_SAMPLE_CBR] = { "cbr", AUXFLOW_STEP_FREQUENCY,
		{ NUMBER("ratio", 0, 1), NUMBER("base_ratio", 2, 1), NUMBER("khz", 4, 4) } },
	[AUXFLOW_PT_SAMPLE_PSB] = { "psb", AUXFLOW_STEP_SYNC,
		{ HEX("offset", 4, 8) } },
	[AUXFLOW_PT_SAMPLE_EVT] = { "evt", AUXFLOW_STEP_EVENT,
		{ HEX("type", 0, 1), NUMBER("vector", 1, 1), NUMBER("data_count", 2, 2) } },
	[AUXFLOW_PT_SAMPLE_IFLAG] = { "iflag", AUXFLOW_STEP_INTERRUPT_FLAG,
		{ HEX("change", 0, 4), HEX("branch_ip", 4, 8) } },
};
/* clang-format on */

static int put_raw(struct auxflow_samples *out, struct auxflow_sample *sample,
		   struct auxflow_pt_raw raw, size_t size)
{
	uint8_t *bytes = auxflow_sample_raw(out, sample, size);

	if (!bytes)
		return -1;
	memcpy(bytes, &raw, size);
	return 0;
}

/*
 * The oversized-evt quirk: perf counts room for a full list, and then the list's length again.
 * Scripts and dlfilters see that size, and inject writes it.
 */
static int fill_event(const struct auxflow_detail *detail, struct auxflow_samples *out,
		      struct auxflow_sample *sample)
{
	size_t count = detail->event_data_count, item_size = sizeof(*detail->event_data);
	uint32_t word = (detail->event_type & 31U) | detail->has_ip << 7 |
			detail->event_vector << 8 | count << 16;
	uint8_t *bytes = auxflow_sample_raw(
		out, sample, sizeof(word) + (AUXFLOW_MAX_EVENT_DATA + count) * item_size);

	if (!bytes)
		return -1;
	memcpy(bytes, &word, sizeof(word));
	if (count)
		memcpy(bytes + sizeof(word), detail->event_data, count * item_size);
	return 0;
}

static int fill_interrupt_flag(const struct auxflow_step *step, const struct auxflow_detail *detail,
			       struct auxflow_samples *out, struct auxflow_sample *sample)
{
	struct auxflow_pt_raw raw = { .word = detail->interrupts_on };

	if (step->kinds & (AUXFLOW_STEP_BRANCH | AUXFLOW_STEP_WHOLE)) {
		raw.word |= 2;
		raw.payload = step->edge->to;
	} else if (step->edge->to) {
		struct auxflow_edge *edge = auxflow_sample_own_edge(out, sample);

		if (!edge)
			return -1;
		edge->to = 0;
	}
	return put_raw(out, sample, raw, sizeof(raw));
}

static struct auxflow_pt_raw plain_raw(enum auxflow_pt_sample which,
				       const struct auxflow_trace *trace,
				       const struct auxflow_detail *detail)
{
	switch (which) {
	case AUXFLOW_PT_SAMPLE_MWAIT:
		return (struct auxflow_pt_raw){ .payload = detail->mwait };
	case AUXFLOW_PT_SAMPLE_PWRE:
		return (struct auxflow_pt_raw){ .payload = detail->power_entry };
	case AUXFLOW_PT_SAMPLE_PWRX:
		return (struct auxflow_pt_raw){ .payload = detail->power_exit };
	case AUXFLOW_PT_SAMPLE_EXSTOP:
		return (struct auxflow_pt_raw){ .word = detail->has_ip };
	case AUXFLOW_PT_SAMPLE_CBR:
		return (struct auxflow_pt_raw){
			.word = (detail->frequency & 0xffff) | trace->base_ratio << 16,
			.payload = (uint32_t)((detail->frequency & 0xff) * trace->khz_per_ratio),
		};
	default:
		return (struct auxflow_pt_raw){ .payload = detail->sync_offset };
	}
}

int layout_fill(enum auxflow_pt_sample which, const struct auxflow_trace *trace,
		const struct auxflow_step *step, const struct auxflow_detail *detail,
		struct auxflow_samples *out, struct auxflow_sample *sample)
{
	if (which == AUXFLOW_PT_SAMPLE_IFLAG)
		return fill_interrupt_flag(step, detail, out, sample);
	/* Without an address the flags would say that the trace begins. */
	if ((which == AUXFLOW_PT_SAMPLE_PSB || !step->edge->from) &&
	    auxflow_sample_clear_flags(out, sample))
		return -1;
	if (which == AUXFLOW_PT_SAMPLE_EVT)
		return fill_event(detail, out, sample);
	return put_raw(out, sample, plain_raw(which, trace, detail),
		       which == AUXFLOW_PT_SAMPLE_EXSTOP ? sizeof(uint32_t)
							 : sizeof(struct auxflow_pt_raw));
}
