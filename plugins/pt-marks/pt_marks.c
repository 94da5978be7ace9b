/* What the traced program marks itself: transactions (--itrace=x) and PTWRITE values (w). */
#include <auxflow/pt_samples.h>

struct marks {
	const struct auxflow_event *transactions, *ptwrite;
	uint32_t kinds;
};

static const struct auxflow_event_spec transactions_spec = {
	.name = "transactions",
	.type = PERF_TYPE_HARDWARE,
	.config = PERF_COUNT_HW_INSTRUCTIONS,
	.period = 1,
	.has_stacks = true,
};

static const struct auxflow_field ptwrite_fields[] = {
	{ "has_ip", AUXFLOW_FIELD_UNSIGNED, 0, 4 },
	{ "payload", AUXFLOW_FIELD_HEX, 4, 8 },
};

static const struct auxflow_event_spec ptwrite_spec = {
	.name = "ptwrite",
	.type = AUXFLOW_TYPE_SYNTH,
	.config = AUXFLOW_PT_SAMPLE_PTWRITE,
	.period = 1,
	.sample_type = PERF_SAMPLE_RAW,
	.has_stacks = true,
	.fields = ptwrite_fields,
	.field_count = AUXFLOW_COUNT(ptwrite_fields),
};

static int create(struct auxflow_setup *setup, void **self, struct auxflow_error *error)
{
	struct marks *marks = *self;

	marks->kinds = setup->trace->kinds &
		       ((setup->itrace->transactions ? AUXFLOW_STEP_TRANSACTION : 0) |
			(setup->itrace->ptwrites ? AUXFLOW_STEP_PTWRITE : 0));
	if (!marks->kinds || !setup->trace->event)
		return 0;
	if (marks->kinds & AUXFLOW_STEP_TRANSACTION) {
		marks->transactions =
			auxflow_declare_event(setup->session, &transactions_spec, error);
		if (!marks->transactions)
			return -1;
	}
	if (marks->kinds & AUXFLOW_STEP_PTWRITE) {
		marks->ptwrite = auxflow_declare_event(setup->session, &ptwrite_spec, error);
		if (!marks->ptwrite)
			return -1;
	}
	setup->needs->kinds |= marks->kinds;
	setup->any_worker = true;
	return 1;
}

static int fill_ptwrite(struct auxflow_samples *out, struct auxflow_sample *sample,
			const struct auxflow_detail *detail, struct auxflow_error *error)
{
	struct auxflow_pt_raw raw = { .word = detail->has_ip, .payload = detail->ptwrite };
	uint8_t *bytes = auxflow_sample_raw(out, sample, sizeof(raw));

	/* Without an address the flags would say that the trace begins. */
	if (!bytes || (!sample->edge->from && auxflow_sample_clear_flags(out, sample)))
		return auxflow_out_of_memory(error);
	memcpy(bytes, &raw, sizeof(raw));
	return 0;
}

static int add_step(const struct marks *marks, const struct auxflow_run *run, uint32_t index,
		    struct auxflow_samples *out, struct auxflow_error *error)
{
	uint32_t kinds = run->steps[index].kinds & marks->kinds;

	if (run->steps[index].kinds & AUXFLOW_STEP_HALF)
		return 0;
	if (auxflow_samples_reserve(out, 2, error))
		return -1;
	if ((kinds & AUXFLOW_STEP_TRANSACTION) && !auxflow_samples_skip(out))
		auxflow_samples_add(out, marks->transactions, run, index);
	if (!(kinds & AUXFLOW_STEP_PTWRITE) || auxflow_samples_skip(out))
		return 0;
	return fill_ptwrite(out, auxflow_samples_add(out, marks->ptwrite, run, index), run->detail,
			    error);
}

static int synthesize(void *self, const struct auxflow_flow *flow, struct auxflow_samples *out,
		      struct auxflow_error *error)
{
	const struct marks *marks = self;
	/* Transactions have no detail, so only a look at each step finds them. */
	uint32_t kinds = marks->kinds & (flow->rare_kinds | AUXFLOW_STEP_TRANSACTION);

	for (size_t i = 0; kinds && i < flow->run_count; i++) {
		const struct auxflow_run *run = &flow->runs[i];

		for (uint32_t index = 0; index < run->count; index++) {
			if ((run->steps[index].kinds & kinds) &&
			    add_step(marks, run, index, out, error))
				return -1;
		}
	}
	return 0;
}

AUXFLOW_DEFINE_PLUGIN(.name = "pt-marks", .summary = "samples for transactions and PTWRITE",
		      .rank = 400, .state_size = sizeof(struct marks), .create = create,
		      .synthesize = synthesize)
