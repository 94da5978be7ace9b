/* Samples at the end of each period: instructions with --itrace=i, and cycles with y. */
#include <auxflow/ipc.h>
#include <auxflow/shards.h>
#include <stdlib.h>

/* Steps often come from another CPU's cache. */
#define STEPS_AHEAD 128

/* What has run since a queue's last samples. */
struct queue {
	struct auxflow_ipc_counts passed; /* since the last instruction step; not yet in the rest */
	uint64_t period;
	struct auxflow_ipc_counts instructions, cycles;
};

struct queue_summary {
	struct auxflow_ipc_summary instructions, cycles;
	uint64_t period;
	bool ends_period;
	struct queue start;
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

static void checkpoint(void *self, struct auxflow_archive *archive)
{
	auxflow_archive_by_queue(archive, ((struct sampler *)self)->queues, sizeof(struct queue));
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

	setup->needs->kinds |= AUXFLOW_STEP_INSTRUCTION;
	setup->needs->cycles |= cycles;
	setup->needs->counts |= cycles || itrace->skip;
	sampler->needs = setup->needs;
	setup->any_worker = true;
	sampler->quick = itrace->quick;
	sampler->queues = calloc(AUXFLOW_MAX_QUEUES, sizeof(*sampler->queues));
	if (!sampler->queues)
		return auxflow_out_of_memory(error);
	return auxflow_shards_keep(setup->session, *self, checkpoint, error) ? -1 : 1;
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

/* Goes backwards, and only for as long as earlier steps can still count. */
static void summarize_run(const struct sampler *sampler, const struct auxflow_flow *flow,
			  const struct auxflow_run *run, struct queue_summary *queue)
{
	bool has_cycles = sampler->needs->cycles;

	for (uint32_t i = run->count; i--;) {
		const struct auxflow_step *step = &run->steps[i];
		bool is_sampled = step->kinds & AUXFLOW_STEP_INSTRUCTION && !flow->is_skipped;

		if (queue->ends_period && (!has_cycles || queue->instructions.is_complete))
			return;
		queue->ends_period |= is_sampled;
		queue->period += queue->ends_period ? 0 : step->instructions;
		if (has_cycles)
			auxflow_ipc_summarize(&queue->instructions, step, is_sampled);
	}
}

static int summarize(void *self, void **worker, const struct auxflow_flow *flow,
		     struct auxflow_text *summary, struct auxflow_error *error)
{
	struct queue_summary *queues =
		flow->in_order ? NULL : auxflow_summary_by_queue(summary, flow, sizeof(*queues));

	for (size_t r = flow->run_count; queues && r--;)
		summarize_run(self, flow, &flow->runs[r], &queues[flow->runs[r].origin->queue]);
	return 0;
}

static int combine(void *self, const struct auxflow_flow *flow, struct auxflow_text *summary,
		   struct auxflow_error *error)
{
	struct queue_summary *summaries = (struct queue_summary *)summary->data;

	for (size_t i = 0; i < summary->length / sizeof(*summaries); i++) {
		struct queue *queue = &((struct sampler *)self)->queues[i];
		struct queue_summary *own = &summaries[i];

		add_passed(queue, queue->passed);
		queue->passed = (struct auxflow_ipc_counts){ 0 };
		own->start = *queue;
		own->cycles = own->instructions;
		queue->period = own->period + (own->ends_period ? 0 : queue->period);
		auxflow_ipc_combine(&queue->instructions, &own->instructions);
		auxflow_ipc_combine(&queue->cycles, &own->cycles);
	}
	return 0;
}

static void sample_counting(const struct sampler *sampler, const struct auxflow_flow *flow,
			    const struct auxflow_run *run, struct auxflow_samples *out)
{
	uint32_t index = run->origin->queue;
	struct queue *queue = flow->in_order
				      ? &sampler->queues[index]
				      : &((struct queue_summary *)flow->summary->data)[index].start;
	struct auxflow_ipc_counts passed = queue->passed;

	for (uint32_t i = 0; i < run->count; i++) {
		__builtin_prefetch(&run->steps[i] + STEPS_AHEAD);
		auxflow_ipc_add(&passed, &run->steps[i]);
		if (__builtin_expect(!(run->steps[i].kinds & AUXFLOW_STEP_INSTRUCTION), true))
			continue;
		add_passed(queue, passed);
		passed = (struct auxflow_ipc_counts){ 0 };
		sample_step(sampler, queue, run, i, out);
	}
	queue->passed = passed;
}

static inline void sample_periods(const struct sampler *sampler, const struct auxflow_run *run,
				  struct auxflow_samples *out)
{
	for (uint32_t i = 0; i < run->count; i++) {
		__builtin_prefetch(&run->steps[i] + STEPS_AHEAD);
		if (run->steps[i].kinds & AUXFLOW_STEP_INSTRUCTION)
			auxflow_samples_add(out, sampler->instructions, run, i)->period =
				sampler->quick ? 1 : auxflow_step_period(&run->steps[i]);
	}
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

		if (sampler.needs->counts)
			sample_counting(&sampler, flow, &run, &samples);
		else
			sample_periods(&sampler, &run, &samples);
	}
	out->count = samples.count;
	return 0;
}

AUXFLOW_DEFINE_PLUGIN(.name = "instructions",
		      .summary = "samples instructions and cycles periodically (--itrace=i, y)",
		      .rank = 300, .state_size = sizeof(struct sampler), .create = create,
		      .summarize = summarize, .combine = combine, .synthesize = synthesize,
		      .destroy = destroy)
