/* Samples at the end of each period: instructions with --itrace=i, and cycles with y. */
#include <auxflow/ipc.h>
#include <stdlib.h>

struct queue {
	struct auxflow_ipc_counts
		passed;	 /* since the last instruction step, and not yet in the rest */
	uint64_t period; /* instructions since the last instruction sample */
	struct auxflow_ipc_counts instructions, cycles;
};

struct sampler {
	const struct auxflow_event *instructions, *cycles;
	bool quick; /* no code is walked, so no instructions are counted */
	const struct auxflow_needs *needs;
	struct queue *queues; /* used only if steps have counts */
};

static int declare(const struct auxflow_setup *setup, uint64_t config,
		   const struct auxflow_event **event, struct auxflow_error *error)
{
	const struct auxflow_itrace *itrace = setup->itrace;
	struct auxflow_event_spec spec = {
		.type = PERF_TYPE_HARDWARE,
		.config = config,
		.period = itrace->period,
		.sample_type = PERF_SAMPLE_PERIOD,
		.has_stacks = true,
	};

	if (itrace->period_unit == AUXFLOW_PERIOD_NANOSECONDS)
		spec.period = auxflow_duration_to_ticks(&setup->trace->clock, itrace->period);
	*event = auxflow_declare_event(setup->session, &spec, error);
	return *event ? 0 : -1;
}

static void destroy(void *self)
{
	free(((struct sampler *)self)->queues);
}

static int create(struct auxflow_setup *setup, void **self, struct auxflow_error *error)
{
	const struct auxflow_itrace *itrace = setup->itrace;
	struct sampler *sampler = *self;

	if (!(itrace->instructions || itrace->cycles) ||
	    !(setup->trace->kinds & AUXFLOW_STEP_INSTRUCTION))
		return 0;
	if ((itrace->instructions &&
	     declare(setup, PERF_COUNT_HW_INSTRUCTIONS, &sampler->instructions, error)) ||
	    (itrace->cycles && declare(setup, PERF_COUNT_HW_CPU_CYCLES, &sampler->cycles, error)))
		return -1;

	bool cycles = setup->wants_ipc || itrace->cycles;
	uint64_t period = (sampler->instructions ? sampler->instructions : sampler->cycles)
				  ->attr->sample_period;

	setup->needs->kinds |= AUXFLOW_STEP_INSTRUCTION;
	setup->needs->cycles |= cycles;
	setup->needs->counts |= cycles || itrace->skip || period > 1;
	sampler->needs = setup->needs;
	setup->any_worker = true;
	sampler->quick = itrace->quick;
	sampler->queues = calloc(AUXFLOW_MAX_QUEUES, sizeof(*sampler->queues));
	return sampler->queues ? 1 : auxflow_out_of_memory(error);
}

static void sample_step(const struct sampler *sampler, struct queue *queue,
			const struct auxflow_run *run, uint32_t index, struct auxflow_samples *out)
{
	const struct auxflow_step *step = &run->steps[index];
	struct auxflow_sample *sample;

	if (sampler->instructions && !auxflow_samples_skip(out)) {
		sample = auxflow_samples_add(out, sampler->instructions, run, index);
		sample->period = sampler->quick ? 1 : queue->period;
		queue->period = 0;
		auxflow_ipc_read(&queue->instructions, step, sample);
	}
	if (sampler->cycles && auxflow_ipc_is_due(&queue->cycles, step) &&
	    !auxflow_samples_skip(out)) {
		sample = auxflow_samples_add(out, sampler->cycles, run, index);
		sample->period = queue->cycles.cycles;
		auxflow_ipc_read(&queue->cycles, step, sample);
	}
}

static void add_passed(struct queue *queue, struct auxflow_ipc_counts passed)
{
	queue->period += passed.instructions;
	queue->instructions.instructions += passed.instructions;
	queue->instructions.cycles += passed.cycles;
	queue->cycles.instructions += passed.instructions;
	queue->cycles.cycles += passed.cycles;
}

static void sample_counting(const struct sampler *sampler, const struct auxflow_run *run,
			    struct auxflow_samples *out)
{
	struct queue *queue = &sampler->queues[run->origin->queue];
	struct auxflow_ipc_counts passed = queue->passed;

	for (uint32_t i = 0; i < run->count; i++) {
		auxflow_ipc_add(&passed, &run->steps[i]);
		if (__builtin_expect(!(run->steps[i].kinds & AUXFLOW_STEP_INSTRUCTION), true))
			continue;
		add_passed(queue, passed);
		passed = (struct auxflow_ipc_counts){ 0 };
		sample_step(sampler, queue, run, i, out);
	}
	queue->passed = passed;
}

static int synthesize(void *self, const struct auxflow_flow *flow, struct auxflow_samples *out,
		      struct auxflow_error *error)
{
	const struct sampler sampler = *(const struct sampler *)self;

	if (auxflow_samples_reserve(out, (sampler.cycles ? 2 : 1) * flow->step_count, error))
		return -1;

	/* A local copy lets the compiler keep the count in a register. */
	struct auxflow_samples samples = *out;

	for (size_t r = 0; r < flow->run_count; r++) {
		const struct auxflow_run run = flow->runs[r];

		if (sampler.needs->counts) {
			sample_counting(&sampler, &run, &samples);
			continue;
		}
		for (uint32_t i = 0; i < run.count; i++)
			if (run.steps[i].kinds & AUXFLOW_STEP_INSTRUCTION)
				auxflow_samples_add(&samples, sampler.instructions, &run, i)
					->period = sampler.quick ? 1 : run.steps[i].instructions;
	}
	out->count = samples.count;
	return 0;
}

AUXFLOW_DEFINE_PLUGIN(.name = "instructions",
		      .summary = "samples instructions and cycles periodically (--itrace=i, y)",
		      .rank = 300, .state_size = sizeof(struct sampler), .create = create,
		      .synthesize = synthesize, .destroy = destroy)
