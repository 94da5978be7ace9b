/* Samples every thousandth call. That depends on all earlier calls, and yet it runs on all cores.
 */
#include <auxflow/plugin.h>

#define PERIOD 1000

struct sampler {
	const struct auxflow_event *event;
	uint64_t calls; /* in the batches that have been combined */
};

static int create(struct auxflow_setup *setup, void **self, struct auxflow_error *error)
{
	const struct auxflow_event_spec spec = { .name = "nth-call", .type = AUXFLOW_TYPE_OWN };
	struct sampler *sampler = *self;

	setup->needs->branch_flags |= AUXFLOW_FLAG_CALL;
	sampler->event = auxflow_declare_event(setup->session, &spec, error);
	return sampler->event ? 1 : -1;
}

static int summarize(void *self, void **worker, const struct auxflow_flow *flow,
		     struct auxflow_text *summary, struct auxflow_error *error)
{
	uint64_t calls = 0;

	for (const struct auxflow_run *run = flow->runs; run < flow->runs + flow->run_count; run++)
		for (uint32_t i = 0; i < run->count; i++)
			calls += auxflow_step_is_branch(&run->steps[i], AUXFLOW_FLAG_CALL);
	auxflow_text_append(summary, &calls, sizeof(calls));
	return 0;
}

static int combine(void *self, const struct auxflow_flow *flow, struct auxflow_text *summary,
		   struct auxflow_error *error)
{
	struct sampler *sampler = self;
	uint64_t *calls = (uint64_t *)summary->data, before = sampler->calls;

	sampler->calls += *calls;
	*calls = before;
	return 0;
}

static int synthesize(void *self, const struct auxflow_flow *flow, struct auxflow_samples *out,
		      struct auxflow_error *error)
{
	const struct sampler *sampler = self;
	uint64_t *calls = (uint64_t *)flow->summary->data;

	for (const struct auxflow_run *run = flow->runs; run < flow->runs + flow->run_count; run++)
		for (uint32_t i = 0; i < run->count; i++)
			if (auxflow_step_is_branch(&run->steps[i], AUXFLOW_FLAG_CALL) &&
			    ++*calls % PERIOD == 0 &&
			    auxflow_samples_put(out, sampler->event, run, i, NULL, 0, error))
				return -1;
	return 0;
}

AUXFLOW_DEFINE_PLUGIN(.name = "nth-calls", .summary = "samples every thousandth call",
		      .state_size = sizeof(struct sampler), .create = create,
		      .summarize = summarize, .combine = combine, .synthesize = synthesize)
