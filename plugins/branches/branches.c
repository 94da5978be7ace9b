/* Branch samples: --itrace=b, or only calls and returns with c and r. */
#include <auxflow/ipc.h>
#include <auxflow/shards.h>
#include <stdlib.h>

/* Steps often come from another CPU's cache. */
#define STEPS_AHEAD 128
#define CHOSEN_AT_A_TIME 128

struct branches {
	const struct auxflow_event *event;
	uint32_t filter;			 /* one of these flags is needed, unless it is 0 */
	struct auxflow_ipc_counts *ipc_by_queue; /* by queue, if IPC is wanted */
};

static uint32_t filter_of(const struct auxflow_itrace *itrace)
{
	const uint32_t calls = AUXFLOW_FLAG_CALL | AUXFLOW_FLAG_ASYNC | AUXFLOW_FLAG_TRACE_END;
	const uint32_t returns = AUXFLOW_FLAG_RETURN | AUXFLOW_FLAG_TRACE_BEGIN;

	return (itrace->calls ? calls : 0) | (itrace->returns ? returns : 0);
}

static void destroy(void *self)
{
	free(((struct branches *)self)->ipc_by_queue);
}

static void checkpoint(void *self, struct auxflow_archive *archive)
{
	auxflow_archive_by_queue(archive, ((struct branches *)self)->ipc_by_queue,
				 sizeof(struct auxflow_ipc_counts));
}

static int create(struct auxflow_setup *setup, void **self, struct auxflow_error *error)
{
	const struct auxflow_event_spec spec = {
		.type = PERF_TYPE_HARDWARE,
		.config = PERF_COUNT_HW_BRANCH_INSTRUCTIONS,
		.period = 1,
		.sample_type = PERF_SAMPLE_ADDR | PERF_SAMPLE_PERIOD,
	};
	struct branches *branches = *self;
	bool ipc = setup->wants_ipc && setup->trace->kinds & AUXFLOW_STEP_CYCLES;

	if (!setup->itrace->branches || !(setup->trace->kinds & AUXFLOW_STEP_BRANCH))
		return 0;
	branches->filter = filter_of(setup->itrace);
	if (!(branches->event = auxflow_declare_event(setup->session, &spec, error)))
		return -1;
	if (ipc &&
	    !(branches->ipc_by_queue = calloc(AUXFLOW_MAX_QUEUES, sizeof(*branches->ipc_by_queue))))
		return auxflow_out_of_memory(error);
	setup->needs->kinds |= branches->filter ? 0 : AUXFLOW_STEP_BRANCH;
	setup->needs->branch_flags |= branches->filter;
	setup->needs->counts |= ipc;
	setup->needs->cycles |= ipc;
	setup->any_worker = !ipc;
	if (!ipc && !branches->filter)
		setup->every_branch = branches->event;
	return auxflow_shards_keep(setup->session, *self, checkpoint, error) ? -1 : 1;
}

static bool is_wanted(uint32_t filter, const struct auxflow_step *step)
{
	return step->kinds & AUXFLOW_STEP_BRANCH && (!filter || step->edge->flags & filter);
}

static int summarize(void *self, void **worker, const struct auxflow_flow *flow,
		     struct auxflow_text *summary, struct auxflow_error *error)
{
	const struct branches *branches = self;

	if (flow->in_order || !branches->ipc_by_queue)
		return 0;

	struct auxflow_ipc_summary *queues =
		auxflow_summary_by_queue(summary, flow, sizeof(*queues));
	uint32_t open = flow->queue_count;

	for (size_t r = flow->run_count; queues && open && r--;) {
		const struct auxflow_run *run = &flow->runs[r];
		struct auxflow_ipc_summary *queue = &queues[run->origin->queue];

		for (uint32_t i = run->count; i-- && !queue->is_complete;
		     open -= queue->is_complete)
			auxflow_ipc_summarize(queue, &run->steps[i],
					      !flow->is_skipped &&
						      is_wanted(branches->filter, &run->steps[i]));
	}
	return 0;
}

static int combine(void *self, const struct auxflow_flow *flow, struct auxflow_text *summary,
		   struct auxflow_error *error)
{
	struct auxflow_ipc_summary *queues = (struct auxflow_ipc_summary *)summary->data;

	for (size_t i = 0; i < summary->length / sizeof(*queues); i++)
		auxflow_ipc_combine(&((struct branches *)self)->ipc_by_queue[i], &queues[i]);
	return 0;
}

static void sample_counting(const struct branches *branches, const struct auxflow_flow *flow,
			    const struct auxflow_run *run, struct auxflow_samples *out)
{
	struct auxflow_ipc_counts none = { 0 }, *counts = &none;
	uint32_t queue = run->origin->queue;

	if (branches->ipc_by_queue)
		counts = flow->in_order
				 ? &branches->ipc_by_queue[queue]
				 : &((struct auxflow_ipc_summary *)flow->summary->data)[queue]
					    .counts;
	for (uint32_t i = 0; i < run->count; i++) {
		const struct auxflow_step *step = &run->steps[i];

		auxflow_ipc_add(counts, step);
		if (!is_wanted(branches->filter, step) || auxflow_samples_skip(out))
			continue;

		struct auxflow_sample *sample = auxflow_samples_add(out, branches->event, run, i);

		if (branches->ipc_by_queue)
			auxflow_ipc_read(counts, step, sample);
	}
}

static inline void sample_all(const struct branches *branches, const struct auxflow_run *run,
			      struct auxflow_samples *out)
{
	for (uint32_t i = 0; i < run->count; i++) {
		__builtin_prefetch(&run->steps[i] + STEPS_AHEAD);
		if (run->steps[i].kinds & AUXFLOW_STEP_BRANCH)
			auxflow_samples_add(out, branches->event, run, i);
	}
}

/* Calls and returns alternate too irregularly to branch on, so the wanted ones are listed first. */
static inline void sample_some(const struct branches *branches, const struct auxflow_run *run,
			       struct auxflow_samples *out)
{
	uint32_t chosen[CHOSEN_AT_A_TIME];

	for (uint32_t i = 0; i < run->count;) {
		uint32_t end =
			run->count - i < CHOSEN_AT_A_TIME ? run->count : i + CHOSEN_AT_A_TIME;
		size_t count = 0;

		for (; i < end; i++) {
			const struct auxflow_step *step = &run->steps[i];

			__builtin_prefetch(step + STEPS_AHEAD);
			chosen[count] = i;
			count += step->kinds & AUXFLOW_STEP_BRANCH &
				 !!(step->edge->flags & branches->filter);
		}
		for (size_t j = 0; j < count; j++)
			auxflow_samples_add(out, branches->event, run, chosen[j]);
	}
}

static int synthesize(void *self, const struct auxflow_flow *flow, struct auxflow_samples *out,
		      struct auxflow_error *error)
{
	const struct branches branches = *(const struct branches *)self;

	if (auxflow_samples_reserve(out, flow->step_count, error))
		return -1;

	/* A local copy lets the compiler keep the count in a register. */
	struct auxflow_samples samples = *out;

	for (size_t r = 0; r < flow->run_count; r++) {
		const struct auxflow_run run = flow->runs[r];

		if (branches.ipc_by_queue || samples.skip)
			sample_counting(&branches, flow, &run, &samples);
		else if (branches.filter)
			sample_some(&branches, &run, &samples);
		else
			sample_all(&branches, &run, &samples);
	}
	out->count = samples.count;
	return 0;
}

AUXFLOW_DEFINE_PLUGIN(.name = "branches",
		      .summary = "samples branches, calls and returns (--itrace=b, c, r)",
		      .rank = 500, .state_size = sizeof(struct branches), .create = create,
		      .summarize = summarize, .combine = combine, .synthesize = synthesize,
		      .destroy = destroy)
