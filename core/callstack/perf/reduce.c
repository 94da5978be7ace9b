/*
 * Reduces a batch, on any worker, to the steps that the stacks have to follow in order. A call and
 * the return that matches it cancel out, whatever lies under them, and a ring needs only a thread's
 * last branches. Any other step is kept, with the calls that are open at it. So nothing is guessed.
 */
#include "callstack/perf/reduced.h"
#include "util/numbers.h"

#include <assert.h>
#include <stdlib.h>

/* Steps of one run, and the order of the first. */
struct span {
	struct steps steps;
	uint32_t order;
};

/* What a thread has done since it came to its origin. */
struct local_stack {
	const struct auxflow_origin *origin;
	struct auxflow_frames frames; /* the open calls that are not kept, on one that is none */
	uint32_t base;		      /* the relative depth of that one */
	bool is_exact;		      /* a kept step has created its stack, or flushed it */
	/* Its steps so far are those of its origin in these runs, and before this order. */
	const struct auxflow_run *first_run, *last_run;
	uint32_t end;
	struct local_stack *next;
};

struct reducer {
	const struct call_stacks *stacks;
	struct reduced_flow *reduced;
	struct auxflow_samples *samples;
	struct auxflow_sample *next, *end; /* @next is no branch sample */
	uint32_t next_order;
	const struct auxflow_run *run;
	struct auxflow_table by_key;
	struct local_stack *locals, **by_queue;
	bool failed;
};

static void move_to_sample(struct reducer *reducer, struct auxflow_sample *sample)
{
	reducer->next = skip_branch_samples(sample, reducer->end, &reducer->reduced->branch_event);
	reducer->next_order = reducer->next < reducer->end ? reducer->next->order : UINT32_MAX;
}

static uint32_t relative_depth(const struct local_stack *local)
{
	return local->base + (uint32_t)local->frames.depth - 1;
}

static void keep_open_calls(struct reducer *reducer, struct local_stack *local)
{
	local->base = relative_depth(local);
	while (local->frames.depth > 1)
		reducer->reduced->keeps[local->frames.items[--local->frames.depth].order] =
			KEEP_WHOLE;
}

/* Goes through a thread's steps backwards, a run at a time. */
struct earlier_steps {
	const struct local_stack *local;
	const struct auxflow_run *run; /* the last one that was given, or NULL at first */
	uint32_t count;
};

static inline bool find_earlier_steps(struct earlier_steps *earlier)
{
	const struct local_stack *local = earlier->local;

	if (!earlier->run) {
		earlier->run = local->last_run;
		earlier->count = earlier->run ? local->end - earlier->run->order : 0;
		return earlier->run;
	}
	while (earlier->run > local->first_run)
		if ((--earlier->run)->origin == local->origin) {
			earlier->count = earlier->run->count;
			return true;
		}
	return false;
}

static void keep_last_branches(struct reducer *reducer, const struct local_stack *local)
{
	struct earlier_steps earlier = { .local = local };

	for (uint32_t wanted = reducer->stacks->ring_size; wanted && find_earlier_steps(&earlier);)
		for (uint32_t i = earlier.count; wanted && i--;)
			if (changes_stack(&earlier.run->steps[i])) {
				reducer->reduced->keeps[earlier.run->order + i] |= KEEP_IN_RING;
				wanted--;
			}
}

/* The thread's true stack will be up to date at this point. */
static void bring_up_to_date(struct reducer *reducer, struct local_stack *local)
{
	keep_open_calls(reducer, local);
	keep_last_branches(reducer, local);
}

static struct local_stack *add_local(struct reducer *reducer, uint64_t key)
{
	struct local_stack *local =
		auxflow_table_entry(&reducer->by_key, key, reducer->samples->arena, sizeof(*local));

	if (!local || local->frames.depth)
		return local;
	if (auxflow_grow(&local->frames.items, &local->frames.capacity, NEAR_FRAMES,
			 sizeof(*local->frames.items)))
		return NULL;
	local->frames.items[local->frames.depth++] = (struct auxflow_frame){ 0 };
	local->next = reducer->locals;
	return reducer->locals = local;
}

/* Returns NULL if all of the origin's steps are to be kept. */
static __attribute__((noinline)) struct local_stack *
enter_origin(struct reducer *reducer, const struct auxflow_origin *origin)
{
	const struct auxflow_task *task = origin->host_task;

	/* Its samples show the depth of another thread. */
	if (origin->context.task != task) {
		for (struct local_stack *each = reducer->locals; each; each = each->next) {
			bring_up_to_date(reducer, each);
			each->origin = NULL;
			each->last_run = NULL;
		}
		return NULL;
	}
	if (!may_have_stack(reducer->stacks, task))
		return NULL;

	struct local_stack *local = add_local(reducer, stack_key(task, origin->context.cpu));

	reducer->failed |= !local;
	if (!local)
		return NULL;
	bring_up_to_date(reducer, local);
	local->origin = origin;
	local->first_run = reducer->run;
	local->last_run = NULL;
	local->is_exact = false;
	return reducer->by_queue[origin->queue] = local;
}

static inline void note_end(const struct reducer *reducer, struct local_stack *local,
			    struct span span)
{
	local->last_run = reducer->run;
	local->end = span.order + (uint32_t)(span.steps.end - span.steps.first);
}

static void keep_step(struct reducer *reducer, struct local_stack *local, uint32_t order)
{
	if (local) {
		keep_open_calls(reducer, local);
		local->base = order << RELATIVE_DEPTH_BITS;
	}
	reducer->reduced->keeps[order] = KEEP_WHOLE;
	reducer->reduced->relative_depths[order] = order << RELATIVE_DEPTH_BITS;
}

/* Returns false if the step is to be tried again. */
static __attribute__((noinline)) bool pass_odd_step(struct reducer *reducer,
						    struct local_stack *local,
						    const struct auxflow_step *step, uint32_t order)
{
	struct auxflow_frames *frames = &local->frames;

	if (frames->depth == frames->capacity &&
	    !auxflow_grow(&frames->items, &frames->capacity, frames->depth + 1,
			  sizeof(*frames->items)))
		return false;
	if (changes_stack(step))
		keep_step(reducer, local, order);
	else
		reducer->reduced->relative_depths[order] = relative_depth(local);
	return true;
}

static inline __attribute__((always_inline)) void
cancel_calls(struct reducer *reducer, struct local_stack *local, struct span span, bool has_depths)
{
	for (;;) {
		uint32_t *depths =
			has_depths ? reducer->reduced->relative_depths + span.order : NULL;
		const struct auxflow_step *odd = frames_follow_plain(
			&local->frames, span.steps, span.order, depths, local->base - 1);

		if (__builtin_expect(odd == span.steps.end, true))
			return;
		span.order += (uint32_t)(odd - span.steps.first);

		bool has_passed = pass_odd_step(reducer, local, odd, span.order);

		span.order += has_passed;
		span.steps.first = odd + has_passed;
	}
}

static inline __attribute__((always_inline)) void
reduce_steps(struct reducer *reducer, struct local_stack *local, struct span span)
{
	note_end(reducer, local, span);
	if (reducer->stacks->options.depths)
		cancel_calls(reducer, local, span, true);
	else if (reducer->stacks->tracks_calls)
		cancel_calls(reducer, local, span, false);
}

/* Returns false if the thread has not yet made as many branches as the sample takes. */
static bool add_own_branches(struct reducer *reducer, const struct local_stack *local,
			     struct auxflow_sample *sample)
{
	const struct auxflow_itrace *itrace = reducer->stacks->options.itrace;
	size_t room = itrace->last_branches_size, count = 0;
	struct auxflow_extra *extra = auxflow_sample_extra(reducer->samples, sample);
	struct auxflow_branch *branches =
		arena_take_slowly(reducer->samples->arena, room * sizeof(*branches));

	if (!extra || !branches)
		return false;
	for (struct earlier_steps earlier = { .local = local };
	     count < room && find_earlier_steps(&earlier);)
		for (const struct auxflow_step *step = earlier.run->steps + earlier.count;
		     count < room && step > earlier.run->steps;)
			if (changes_stack(--step))
				branches[count++] =
					branch_entry(step->edge, itrace->mispredict_all);
	if (count < room)
		return false;
	extra->values.branches = branches;
	extra->values.branch_count = count;
	return true;
}

/* Returns whether the samples before the step's own, or those after it, need nothing more. */
static bool complete_locally(struct reducer *reducer, const struct local_stack *local,
			     struct auxflow_sample *first, const struct auxflow_sample *end)
{
	const struct auxflow_itrace *itrace = reducer->stacks->options.itrace;

	for (struct auxflow_sample *sample = first; sample < end; sample++)
		if (!is_branch_sample(sample) && (follows_branch_sample(reducer->samples, sample) ||
						  lacks_callchain(itrace, sample, false) ||
						  (lacks_branches(itrace, sample, false) &&
						   !add_own_branches(reducer, local, sample))))
			return false;
	for (struct auxflow_sample *sample = first; sample < end; sample++)
		if (reducer->stacks->options.depths && !is_branch_sample(sample))
			sample->sink_data = relative_depth(local) + 1;
	return true;
}

static void keep_samples(struct reducer *reducer, const struct auxflow_sample *first,
			 const struct auxflow_sample *end)
{
	for (; first < end; first++)
		reducer->failed |=
			!reduced_flow_keep_sample(reducer->reduced, reducer->samples, first);
}

/* For a step that has samples other than its branch, or that the local stack is not ready for. */
static __attribute__((noinline)) void reduce_step(struct reducer *reducer,
						  struct local_stack *local, struct span span)
{
	struct auxflow_sample *first = reducer->next, *end = first;

	if (reducer->next_order == span.order) {
		first -= follows_branch_sample(reducer->samples, first);
		while (end < reducer->end && end->order == span.order)
			end++;
		move_to_sample(reducer, end);
	}
	if (local && local->is_exact && complete_locally(reducer, local, first, end)) {
		reduce_steps(reducer, local, span);
		return;
	}
	if (local && first < end)
		bring_up_to_date(reducer, local);
	keep_samples(reducer, first, end);
	keep_step(reducer, local, span.order);
	if (!local)
		return;
	note_end(reducer, local, span);
	local->is_exact |= changes_stack(span.steps.first);
}

static __attribute__((noinline)) void reduce_sampled_run(struct reducer *reducer,
							 struct local_stack *local,
							 const struct auxflow_run *run)
{
	for (uint32_t done = 0, end; done < run->count; done = end) {
		end = local && local->is_exact
			      ? (uint32_t)lesser(run->count, reducer->next_order - run->order)
			      : done;

		bool is_plain = end > done;
		struct span span = { { run->steps + done, run->steps + (end += !is_plain) },
				     run->order + done };

		if (is_plain)
			reduce_steps(reducer, local, span);
		else
			reduce_step(reducer, local, span);
	}
}

static inline void reduce_run(struct reducer *reducer, const struct auxflow_run *run)
{
	struct local_stack *local = reducer->by_queue[run->origin->queue];

	if (!local || local->origin != run->origin)
		local = enter_origin(reducer, run->origin);
	if (local && local->is_exact && run->order + run->count <= reducer->next_order) {
		reduce_steps(reducer, local,
			     (struct span){ { run->steps, run->steps + run->count }, run->order });
		return;
	}
	reduce_sampled_run(reducer, local, run);
}

static __attribute__((noinline)) void keep_posted_sample(struct reducer *reducer)
{
	const struct auxflow_sample *sample = reducer->next;

	if (sample->kind == AUXFLOW_SAMPLE) {
		const struct auxflow_context *context = sample->context;
		struct local_stack *local =
			context->task ? auxflow_table_get(&reducer->by_key,
							  stack_key(context->task, context->cpu))
				      : NULL;

		if (local)
			bring_up_to_date(reducer, local);
		keep_samples(reducer, sample, sample + 1);
	}
	move_to_sample(reducer, reducer->next + 1);
}

static void reduce(struct reducer *reducer, const struct auxflow_flow *flow)
{
	move_to_sample(reducer, reducer->samples->items);
	for (const struct auxflow_run *run = flow->runs; run < flow->runs + flow->run_count;
	     run++) {
		while (reducer->next_order < run->order)
			keep_posted_sample(reducer);
		reducer->run = run;
		reduce_run(reducer, run);
	}
	while (reducer->next < reducer->end)
		keep_posted_sample(reducer);
	for (struct local_stack *local = reducer->locals; local; local = local->next) {
		bring_up_to_date(reducer, local);
		free(local->frames.items);
	}
	auxflow_table_free(&reducer->by_key, NULL);
}

int call_stacks_reduce(const struct call_stacks *stacks, const struct stack_input *input,
		       struct reduced_flow **reduced, struct auxflow_error *error)
{
	struct auxflow_samples *samples = input->samples;
	struct reducer reducer = {
		.stacks = stacks,
		.samples = samples,
		.end = samples->items + samples->count,
		.by_queue = auxflow_arena_alloc(samples->arena,
						input->flow.queue_count * sizeof(void *) + 1),
	};

	assert(!stacks->options.marks_unread);
	if (!reducer.by_queue || !reduced_flow_begin(reduced, &input->flow))
		return auxflow_out_of_memory(error);
	reducer.reduced = *reduced;
	reducer.reduced->has_depths = stacks->options.depths;
	reduce(&reducer, &input->flow);
	return reducer.failed || !reduced_flow_list_runs(*reduced, &input->flow)
		       ? auxflow_out_of_memory(error)
		       : 0;
}
