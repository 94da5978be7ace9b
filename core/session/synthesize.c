/* Runs the synthesizers over a batch, and puts their samples and the posted ones into one order. */
#include "callstack/perf/stacks.h"
#include "session/internal.h"

/* So many steps at a time make samples that are still in the first-level cache when rendered. */
#define SLICE_STEPS 256

static void swap(struct auxflow_samples *a, struct auxflow_samples *b)
{
	struct auxflow_samples kept = *a;

	*a = *b;
	*b = kept;
}

/* Of two samples from one step, the one from @more comes first if it @leads. Works from the end. */
static int merge_into(struct auxflow_samples *samples, const struct auxflow_sample *more,
		      size_t count, bool leads, struct auxflow_error *error)
{
	if (auxflow_samples_reserve(samples, count, error))
		return -1;

	struct auxflow_sample *old = samples->items + samples->count, *to = old + count;

	samples->count += count;
	while (count) {
		bool old_is_later =
			old > samples->items && old[-1].order + leads > more[count - 1].order;

		*--to = old_is_later ? *--old : more[--count];
	}
	return 0;
}

static struct auxflow_samples *emptied(struct auxflow_samples *samples, struct batch *batch)
{
	samples->count = 0;
	samples->arena = &batch->arena;
	samples->skip = NULL;
	return samples;
}

static struct auxflow_text *summary_of(const struct batch *batch, size_t synthesizer)
{
	return batch->summaries ? &batch->summaries[synthesizer] : NULL;
}

static int call_synthesizer(const struct plugin *plugin, struct auxflow_flow *flow,
			    struct auxflow_text *summary, struct auxflow_samples *out,
			    struct auxflow_error *error)
{
	if (!plugin->ops.synthesize ||
	    !(flow->run_count || (plugin->summarizes && plugin->ops.write)))
		return 0;
	flow->summary = summary;
	return plugin->ops.synthesize(plugin->self, flow, out, blank(error)) < 0
		       ? plugin_failed(plugin, error)
		       : 0;
}

static int synthesize_flow(struct auxflow_session *session, struct batch *batch,
			   struct auxflow_flow *flow, struct auxflow_samples *out,
			   struct worker_memory *memory, struct auxflow_error *error)
{
	uint64_t skip = UINT64_MAX;

	for (size_t i = 0; i < session->synthesizer_count; i++) {
		const struct plugin *plugin = &session->synthesizers[i];
		struct auxflow_samples *more = emptied(&memory->more, batch);

		more->skip = batch->is_skipped ? &skip : NULL;
		if (call_synthesizer(plugin, flow, summary_of(batch, i), more, error))
			return -1;
		more->skip = NULL;

		/* The longer list stays where it is. */
		bool swaps = more->count > out->count;

		if (swaps)
			swap(out, more);
		if (merge_into(out, more->items, more->count, swaps, error))
			return -1;
	}
	batch->skipped += UINT64_MAX - skip;
	return 0;
}

/* The initial skip counts samples in output order, so each step goes to all plugins in turn. */
static int synthesize_skipping(struct auxflow_session *session, struct batch *batch,
			       const struct auxflow_run *run, struct auxflow_error *error)
{
	struct auxflow_samples *out = &batch->samples;
	struct auxflow_flow flow = batch_flow(batch);
	struct auxflow_run one = *run;

	flow.runs = &one;
	flow.run_count = flow.step_count = one.count = 1;
	for (; one.steps < run->steps + run->count; one.steps++, one.order++) {
		flow.rare_kinds = one.detail ? one.steps->kinds : 0;
		out->skip = session->skip ? &session->skip : NULL;
		for (size_t i = 0; i < session->synthesizer_count; i++)
			if (call_synthesizer(&session->synthesizers[i], &flow, summary_of(batch, i),
					     out, error))
				return -1;
	}
	out->skip = NULL;
	return 0;
}

/*
 * Writing to memory that another CPU has cached is slow. So the batch takes this thread's array,
 * and leaves it to the thread that renders it, which is nearly always the same.
 */
static int make_samples(struct auxflow_session *session, struct batch *batch,
			struct worker_memory *memory, struct auxflow_error *error)
{
	swap(&batch->samples, &memory->samples);

	struct auxflow_samples *out = emptied(&batch->samples, batch);
	struct auxflow_flow flow = batch_flow(batch);
	bool skipping = batch->in_order && session->skip && !session->formats;

	for (size_t i = 0; skipping && i < batch->run_count; i++)
		if (synthesize_skipping(session, batch, &batch->runs[i], error))
			return -1;
	if (!skipping && synthesize_flow(session, batch, &flow, out, memory, error))
		return -1;
	batch->synthesized = true;
	return merge_into(out, batch->posted.items, batch->posted.count, false, error);
}

static struct stack_input stack_input_of(struct batch *batch)
{
	return (struct stack_input){ batch_flow(batch), &batch->samples, batch->kernel_start };
}

int synthesize_in_order(struct auxflow_session *session, struct batch *batch,
			struct auxflow_error *error)
{
	const struct auxflow_sink *sink = session->sink;

	if (batch_finish_runs(batch))
		return auxflow_out_of_memory(error);
	if (session->summarizes &&
	    (summaries_make(session, batch, 0, error) || summaries_combine(session, batch, error)))
		return -1;
	if (make_samples(session, batch, session->pipeline.memories, error))
		return -1;

	struct stack_input input = stack_input_of(batch);

	if (session->stacks && call_stacks_follow(session->stacks, &input, error))
		return -1;
	return sink->select ? sink->select(sink->self, &batch->samples, error) : 0;
}

int synthesize_ahead(struct auxflow_session *session, struct batch *batch,
		     struct worker_memory *memory, struct auxflow_error *error)
{
	struct stack_input input = stack_input_of(batch);

	if (make_samples(session, batch, memory, error))
		return -1;
	return session->stacks ? call_stacks_reduce(session->stacks, &input, &batch->reduced, error)
			       : 0;
}

int follow_reduced_flow(struct auxflow_session *session, struct batch *batch,
			struct auxflow_error *error)
{
	struct stack_input input = stack_input_of(batch);

	session->stats.steps_in_order += reduced_flow_step_count(batch->reduced);
	return call_stacks_follow_reduced(session->stacks, &input, batch->reduced, error);
}

int prepare_samples(struct auxflow_session *session, struct batch *batch,
		    struct worker_memory *memory, struct auxflow_error *error)
{
	const struct auxflow_sink *sink = session->sink;

	if (session->stacks)
		reduced_flow_give_depths(batch->reduced, &batch->samples);
	return sink->select
		       ? sink->prepare(sink->self, &memory->sink_worker, &batch->samples, error)
		       : 0;
}

/* Only a sample that lacks its instruction can affect later output: see auxflow_image_note_fetch.
 */
static void keep_fetching_samples(struct auxflow_samples *samples)
{
	size_t kept = 0;

	for (size_t i = 0; i < samples->count; i++)
		if (samples->items[i].kind == AUXFLOW_SAMPLE && !samples->items[i].edge->length)
			samples->items[kept++] = samples->items[i];
	samples->count = kept;
}

static int pass_on_text(struct auxflow_session *session, struct batch *batch,
			struct auxflow_error *error)
{
	return batch->text.failed ? auxflow_out_of_memory(error)
				  : pipeline_write_early(session, batch);
}

static int render(struct auxflow_session *session, struct batch *batch,
		  struct worker_memory *memory, struct auxflow_samples *samples,
		  struct auxflow_error *error)
{
	const struct auxflow_sink *sink = session->sink;

	if (batch->is_outside_shard)
		keep_fetching_samples(samples);
	if (!samples->count || !sink->render)
		return 0;
	if (sink->render(sink->self, &memory->sink_worker, samples, &batch->text, error) < 0)
		return -1;
	return pass_on_text(session, batch, error);
}

/* The event of all samples, if the sink can show the branches without them. */
static const struct auxflow_event *short_cut_event(const struct auxflow_session *session)
{
	return SINK_HAS(session->sink, render_branches) && session->synthesizer_count == 1 &&
			       !session->options.reference
		       ? session->synthesizers->every_branch
		       : NULL;
}

static int render_branches(struct auxflow_session *session, struct batch *batch,
			   struct worker_memory *memory, const struct auxflow_flow *flow,
			   struct auxflow_error *error)
{
	const struct auxflow_sink *sink = session->sink;

	memory->short_cut_steps += flow->step_count;
	if (sink->render_branches(sink->self, &memory->sink_worker, short_cut_event(session), flow,
				  &batch->text, error) < 0)
		return -1;
	return pass_on_text(session, batch, error);
}

static int render_in_slices(struct auxflow_session *session, struct batch *batch,
			    struct worker_memory *memory, struct auxflow_error *error)
{
	for (size_t done = 0; done < batch->samples.count; done += SLICE_STEPS) {
		struct auxflow_samples slice = batch->samples;

		slice.items += done;
		slice.count = slice.capacity =
			slice.count - done < SLICE_STEPS ? slice.count - done : SLICE_STEPS;
		if (render(session, batch, memory, &slice, error))
			return -1;
	}
	swap(&batch->samples, &memory->samples);
	return 0;
}

/* Where the last slice of a batch ended. */
struct slicing {
	const struct auxflow_run *run, *end;
	uint32_t used; /* steps of *run */
	const struct auxflow_sample *posted_sample, *posted_end;
};

static struct auxflow_flow next_slice(const struct batch *batch, struct slicing *slicing,
				      struct auxflow_run runs[SLICE_STEPS])
{
	struct auxflow_flow flow = { .runs = runs,
				     .queue_count = batch->queue_count,
				     .in_order = batch->in_order };

	while (slicing->run < slicing->end && flow.step_count < SLICE_STEPS) {
		struct auxflow_run *run = &runs[flow.run_count++];
		uint32_t room = SLICE_STEPS - (uint32_t)flow.step_count;

		*run = *slicing->run;
		run->steps += slicing->used;
		run->order += slicing->used;
		run->count -= slicing->used;
		slicing->run += run->count <= room;
		slicing->used = run->count <= room ? 0 : slicing->used + room;
		run->count = run->count <= room ? run->count : room;
		flow.step_count += run->count;
		flow.rare_kinds |= run->detail ? run->steps->kinds : 0;
	}
	return flow;
}

/* The number of posted samples that come before the next slice. */
static size_t posted_due(const struct slicing *slicing)
{
	uint32_t next =
		slicing->run < slicing->end ? slicing->run->order + slicing->used : UINT32_MAX;
	size_t count = 0;

	while (slicing->posted_sample + count < slicing->posted_end &&
	       slicing->posted_sample[count].order < next)
		count++;
	return count;
}

static int render_next_slice(struct auxflow_session *session, struct batch *batch,
			     struct worker_memory *memory, struct slicing *slicing,
			     struct auxflow_error *error)
{
	struct auxflow_run runs[SLICE_STEPS];
	struct auxflow_flow flow = next_slice(batch, slicing, runs);
	struct auxflow_samples *out = emptied(&memory->samples, batch);
	const struct auxflow_sample *posted = slicing->posted_sample;
	size_t posted_count = posted_due(slicing);

	slicing->posted_sample += posted_count;
	if (flow.run_count && !posted_count && !batch->is_outside_shard && short_cut_event(session))
		return render_branches(session, batch, memory, &flow, error);
	if (synthesize_flow(session, batch, &flow, out, memory, error) ||
	    merge_into(out, posted, posted_count, false, error))
		return -1;
	return render(session, batch, memory, out, error);
}

static bool makes_samples(const struct auxflow_session *session)
{
	for (size_t i = 0; i < session->synthesizer_count; i++)
		if (session->synthesizers[i].ops.synthesize)
			return true;
	return false;
}

int synthesize_and_render(struct auxflow_session *session, struct batch *batch,
			  struct worker_memory *memory, struct auxflow_error *error)
{
	struct slicing slicing = { batch->runs, batch->runs + batch->run_count, 0,
				   batch->posted.items, batch->posted.items + batch->posted.count };

	if (!batch->synthesized && batch->run_count && !makes_samples(session) &&
	    make_samples(session, batch, memory, error))
		return -1;
	if (batch->synthesized)
		return render_in_slices(session, batch, memory, error);
	do {
		if (render_next_slice(session, batch, memory, &slicing, error))
			return -1;
	} while (slicing.run < slicing.end);
	return 0;
}
