#include "callstack/perf/internal.h"
#include "callstack/perf/loaded_images.h"
#include "util/numbers.h"

#include <stdatomic.h>
#include <stdlib.h>

/* A late sample may be followed by this many kernel branches before its time is taken. */
#define LATE_KERNEL_BRANCHES 1024

/* So many new threads may come between two searches for exited ones, or more if there are many. */
#define THREADS_PER_CLEANUP 256

/* The state while one batch is followed. @next is the next sample to complete. */
struct pass {
	struct call_stacks *stacks;
	struct auxflow_samples *samples;
	struct auxflow_sample *next, *end;
	uint32_t next_order;
	const struct auxflow_event *branch_event;
	uint64_t number, kernel_start;
	int32_t *depths;
	struct queue *queues;
	struct thread_stack *deferring;
	bool wants_depths; /* there may be branch samples */
	bool failed, is_too_deep;
};

static bool tracks_calls(const struct call_stack_options *options)
{
	return options->depths || options->itrace->callchain || options->itrace->add_callchain;
}

static bool tracks_branches(const struct call_stack_options *options)
{
	return options->itrace->last_branches || options->itrace->add_last_branches;
}

bool call_stacks_needs(const struct call_stack_options *options, struct auxflow_needs *needs)
{
	if (tracks_branches(options))
		needs->kinds |= AUXFLOW_STEP_BRANCH;
	if (tracks_calls(options))
		needs->branch_flags |=
			AUXFLOW_FLAG_CALL | AUXFLOW_FLAG_RETURN | AUXFLOW_FLAG_TRACE_BEGIN;
	needs->stacks = tracks_calls(options) || tracks_branches(options);
	return needs->stacks;
}

bool call_stacks_need_order(const struct call_stack_options *options)
{
	return options->marks_unread && tracks_branches(options);
}

struct call_stacks *call_stacks_create(const struct call_stack_options *options)
{
	struct call_stacks *stacks = aligned_alloc(_Alignof(struct call_stacks), sizeof(*stacks));

	if (stacks)
		memset(stacks, 0, sizeof(*stacks));
	if (!stacks || !(stacks->queues = calloc(AUXFLOW_MAX_QUEUES, sizeof(*stacks->queues)))) {
		free(stacks);
		return NULL;
	}
	stacks->cleanup_at = THREADS_PER_CLEANUP;
	stacks->options = *options;
	stacks->options.marks_unread &= tracks_branches(options);
	stacks->tracks_calls = tracks_calls(options);
	stacks->ring_size = tracks_branches(options) ? options->itrace->last_branches_size : 0;
	if (options->itrace->add_last_branches)
		stacks->ring_size += options->traces_kernel ? LATE_KERNEL_BRANCHES : 1;
	return stacks;
}

void call_stacks_destroy(struct call_stacks *stacks)
{
	if (!stacks)
		return;
	auxflow_table_free(&stacks->by_thread, thread_stack_destroy);
	auxflow_table_free(&stacks->loaded_images, NULL);
	free(stacks->depths.items);
	free(stacks->queues);
	free(stacks);
}

size_t call_stacks_count(const struct call_stacks *stacks)
{
	return stacks->by_thread.count;
}

static struct thread_stack *find(struct call_stacks *stacks, const struct auxflow_task *task,
				 int32_t cpu)
{
	if (!task)
		return NULL;

	uint64_t key = stack_key(task, cpu);
	struct recent *recent = &stacks->recent[(uint32_t)cpu % AUXFLOW_COUNT(stacks->recent)];

	if (recent->key != key || !recent->stack)
		*recent = (struct recent){ key, auxflow_table_get(&stacks->by_thread, key) };
	return recent->stack;
}

static struct thread_stack *find_up_to_date(struct call_stacks *stacks,
					    const struct auxflow_task *task, int32_t cpu)
{
	struct thread_stack *stack = find(stacks, task, cpu);

	thread_stack_add_deferred(stack, stacks->options.itrace->mispredict_all);
	return stack;
}

static struct thread_stack *find_or_add(struct pass *pass, const struct auxflow_origin *origin)
{
	struct call_stacks *stacks = pass->stacks;
	struct thread_stack *stack = find(stacks, origin->host_task, origin->context.cpu);

	if (stack || !may_have_stack(stacks, origin->host_task))
		return stack;
	stack = thread_stack_create(stacks->ring_size, origin->trace_nr);
	if (stack && !auxflow_table_put(&stacks->by_thread,
					stack_key(origin->host_task, origin->context.cpu), stack)) {
		stack->thread = origin->host_task->thread;
		stack->tid = origin->host_task->tid;
		return stack;
	}
	free(stack);
	pass->failed = true;
	return NULL;
}

static void add_callchain(struct pass *pass, struct auxflow_sample *sample,
			  const struct thread_stack *stack,
			  const struct auxflow_sample_point *point)
{
	/* The size asked for leaves out the first marker, except in PEBS samples. */
	size_t room = pass->stacks->options.itrace->callchain_size +
		      (sample->event->synthesized || point->late);
	size_t most = 2 * ((stack ? stack->frames.depth : 0) + 1);
	struct auxflow_extra *extra = auxflow_sample_extra(pass->samples, sample);

	room = room < most ? room : most;

	uint64_t *chain = auxflow_arena_alloc(pass->samples->arena, room * sizeof(*chain));

	pass->failed |= !extra || !chain;
	if (pass->failed)
		return;
	extra->values.callchain = chain;
	extra->values.callchain_length =
		auxflow_frames_callchain(stack ? &stack->frames : NULL, point, chain, room);
}

static void add_branches(struct pass *pass, struct auxflow_sample *sample,
			 const struct thread_stack *stack, const struct auxflow_sample_point *point)
{
	size_t room = pass->stacks->options.itrace->last_branches_size;
	struct auxflow_extra *extra = auxflow_sample_extra(pass->samples, sample);
	struct auxflow_branch *branches =
		auxflow_arena_alloc(pass->samples->arena, room * sizeof(*branches));

	pass->failed |= !extra || !branches;
	if (pass->failed)
		return;
	extra->values.branches = branches;
	extra->values.branch_count = thread_stack_last_branches(stack, point, branches, room);
	if (pass->stacks->options.marks_unread)
		loaded_images_mark_others(&pass->stacks->loaded_images, sample->context, branches,
					  extra->values.branch_count);
}

static void add_stacks(struct pass *pass, struct auxflow_sample *sample,
		       const struct thread_stack *stack, bool late)
{
	const struct auxflow_itrace *itrace = pass->stacks->options.itrace;
	/* Before its first trace perf has not looked for the kernel, and finds it everywhere. */
	uint64_t kernel_start = sample->depth == DEPTH_BEFORE_TRACE ? 0 : pass->kernel_start;
	struct auxflow_sample_point point = { sample->edge->from, kernel_start, late };

	if (pass->stacks->options.marks_unread)
		pass->failed |= !loaded_images_note_address(&pass->stacks->loaded_images,
							    sample->context, point.ip);
	if (lacks_callchain(itrace, sample, late))
		add_callchain(pass, sample, stack, &point);
	if (lacks_branches(itrace, sample, late))
		add_branches(pass, sample, stack, &point);
}

static int32_t depth_of(const struct thread_stack *stack)
{
	return stack ? (int32_t)stack->frames.depth : -1;
}

/* Completes a sample that was recorded, not synthesized. Its stacks are its host thread's. */
static __attribute__((noinline)) void complete_recorded_sample(struct pass *pass,
							       struct auxflow_sample *sample)
{
	struct call_stacks *stacks = pass->stacks;
	const struct auxflow_context *context = sample->context;

	if (sample->kind != AUXFLOW_SAMPLE)
		return;

	const struct thread_stack *stack = find_up_to_date(stacks, context->task, context->cpu);

	add_stacks(pass, sample, stack, true);
	sample->depth = depth_of(stack);
}

/* The stack of the thread that a sample is shown under, which for a guest's is not the one kept. */
static int32_t shown_depth(struct pass *pass, const struct auxflow_origin *origin,
			   const struct thread_stack *stack)
{
	const struct auxflow_context *context = &origin->context;

	return depth_of(context->task == origin->host_task
				? stack
				: find(pass->stacks, context->task, context->cpu));
}

static void complete_sample(struct pass *pass, struct auxflow_sample *sample,
			    const struct auxflow_origin *origin, const struct thread_stack *stack)
{
	add_stacks(pass, sample, stack, false);
	sample->depth = shown_depth(pass, origin, stack);
}

static void fail_to_follow(struct pass *pass, const struct thread_stack *stack)
{
	pass->failed = true;
	pass->is_too_deep |= stack->frames.depth >= AUXFLOW_MAX_CALL_DEPTH;
}

static void follow_branch(struct pass *pass, struct thread_stack *stack,
			  const struct auxflow_edge *edge)
{
	if (stack->ring_size)
		thread_stack_add_branch(stack, edge, pass->stacks->options.itrace->mispredict_all);
	if (pass->stacks->tracks_calls && !thread_stack_follow(stack, edge))
		fail_to_follow(pass, stack);
}

/* Branch samples only need a depth, and get it at the end. */
static void pass_branch_samples(struct pass *pass)
{
	pass->next = skip_branch_samples(pass->next, pass->end, &pass->branch_event);
	pass->next_order = pass->next < pass->end ? pass->next->order : UINT32_MAX;
}

static __attribute__((noinline)) void follow_step(struct pass *pass, const struct auxflow_run *run,
						  uint32_t index)
{
	const struct auxflow_origin *origin = run->origin;
	struct thread_stack *stack =
		find_up_to_date(pass->stacks, origin->host_task, origin->context.cpu);
	uint32_t order = run->order + index;

	for (; pass->next_order == order && !follows_branch_sample(pass->samples, pass->next);
	     pass_branch_samples(pass))
		complete_sample(pass, pass->next++, origin, stack);
	if (changes_stack(&run->steps[index]) && ((stack && stack->trace_nr == origin->trace_nr) ||
						  (stack = find_or_add(pass, origin)))) {
		thread_stack_set_trace_nr(stack, origin->trace_nr);
		if (pass->stacks->options.marks_unread)
			pass->failed |= !loaded_images_note_branch(&pass->stacks->loaded_images,
								   &origin->context, stack,
								   run->steps[index].edge);
		follow_branch(pass, stack, run->steps[index].edge);
	}
	for (; pass->next_order == order; pass_branch_samples(pass))
		complete_sample(pass, pass->next++, origin, stack);
	pass->depths[order] = shown_depth(pass, origin, stack);
}

static __attribute__((noinline)) void enter_origin(struct pass *pass,
						   const struct auxflow_origin *origin)
{
	struct call_stacks *stacks = pass->stacks;
	const struct auxflow_task *task = origin->host_task;
	struct thread_stack *stack = find(stacks, task, origin->context.cpu);
	bool is_plain = origin->context.task == task && !stacks->options.marks_unread;

	if (stack)
		stack->may_be_freed = false;
	if (origin->queue >= stacks->queue_count)
		stacks->queue_count = origin->queue + 1;
	/* A stack that does not exist yet is looked for again. */
	pass->queues[origin->queue] = (struct queue){
		.origin = stack ? origin : NULL,
		.pass_number = pass->number,
		.key = task ? stack_key(task, origin->context.cpu) : 0,
		.stack = is_plain ? stack : NULL,
	};
}

/* The stack that the run's steps go to and are shown with, if it exists and has no gap here. */
static inline struct thread_stack *current_stack(struct pass *pass,
						 const struct auxflow_origin *origin)
{
	const struct queue *queue = &pass->queues[origin->queue];

	if (queue->origin != origin || queue->pass_number != pass->number)
		enter_origin(pass, origin);
	return queue->stack && queue->stack->trace_nr == origin->trace_nr ? queue->stack : NULL;
}

static inline void defer_branches(struct pass *pass, struct thread_stack *stack, struct steps steps)
{
	pass->failed |= !thread_stack_defer(stack, steps);
	if (stack->is_deferring)
		return;
	stack->is_deferring = true;
	stack->next_deferring = pass->deferring;
	pass->deferring = stack;
}

/* The steps are gone after their batch. */
static void add_all_deferred(const struct pass *pass)
{
	for (struct thread_stack *stack = pass->deferring; stack; stack = stack->next_deferring) {
		thread_stack_add_deferred(stack, pass->stacks->options.itrace->mispredict_all);
		stack->is_deferring = false;
	}
}

static inline __attribute__((always_inline)) void
follow_calls(struct pass *pass, struct thread_stack *stack, struct steps steps, int32_t *depths)
{
	const struct auxflow_step *first = steps.first;

	while ((steps.first = frames_follow_plain(
			&stack->frames, steps, 0,
			depths ? (uint32_t *)depths + (steps.first - first) : NULL, 0)) <
	       steps.end) {
		const struct auxflow_step *step = steps.first++;

		if (changes_stack(step) && !thread_stack_follow(stack, step->edge))
			fail_to_follow(pass, stack);
		if (depths)
			depths[step - first] = (int32_t)stack->frames.depth;
	}
}

static inline void follow_run(struct pass *pass, const struct auxflow_run *run, bool has_calls)
{
	const struct call_stacks *stacks = pass->stacks;

	for (uint32_t done = 0; done < run->count;) {
		struct thread_stack *stack = current_stack(pass, run->origin);
		uint32_t unsampled =
			stack ? (uint32_t)lesser(run->count, pass->next_order - run->order) : done;
		struct steps steps = { run->steps + done, run->steps + unsampled };

		if (unsampled == done) {
			follow_step(pass, run, done++);
			continue;
		}
		if (stacks->ring_size)
			defer_branches(pass, stack, steps);
		if (has_calls && pass->wants_depths)
			follow_calls(pass, stack, steps, pass->depths + run->order + done);
		else if (has_calls)
			follow_calls(pass, stack, steps, NULL);
		done = unsampled;
	}
}

static inline void complete_recorded_samples(struct pass *pass, uint32_t until)
{
	for (; pass->next_order < until; pass_branch_samples(pass))
		complete_recorded_sample(pass, pass->next++);
}

static bool has_branch_samples(const struct pass *pass)
{
	for (const struct auxflow_sample *sample = pass->next; sample < pass->end; sample++)
		if (is_branch_sample(sample))
			return true;
	return false;
}

static void give_branches_depths(const struct pass *pass)
{
	for (struct auxflow_sample *sample = pass->samples->items; sample < pass->end; sample++)
		if (sample->event == pass->branch_event || is_branch_sample(sample))
			sample->depth = pass->depths[sample->order];
}

/* Whether no record can lead to the thread again. Older releases of perf keep exited threads. */
static bool is_gone(const struct call_stacks *stacks, const struct thread_stack *stack)
{
	const struct auxflow_task *task =
		auxflow_machine_find_task(stacks->options.host, stack->tid);

	return !task || task->thread != stack->thread;
}

/*
 * A thread runs on after its EXIT record. So its stack is freed only once it has not run between
 * two of these calls, and is not the last that any queue ran.
 */
void call_stacks_clean_up(struct call_stacks *stacks)
{
	struct auxflow_table *table = &stacks->by_thread;
	struct thread_stack *stack;

	if (!atomic_exchange(&stacks->needs_cleanup, false))
		return;
	for (size_t i = 0; i < stacks->queue_count; i++)
		if ((stack = auxflow_table_get(table, stacks->queues[i].key)))
			stack->may_be_freed = false;
	for (size_t i = 0; i < table->capacity; i++)
		while ((stack = table->slots[i].value) && stack->may_be_freed)
			thread_stack_destroy(auxflow_table_remove(table, table->slots[i].key));
	for (size_t i = 0; i < table->capacity; i++)
		if ((stack = table->slots[i].value))
			stack->may_be_freed = is_gone(stacks, stack);
	memset(stacks->recent, 0, sizeof(stacks->recent));
	stacks->cleanup_at = table->count + table->count / 4 + THREADS_PER_CLEANUP;
}

bool call_stacks_need_cleanup(const struct call_stacks *stacks)
{
	return stacks->needs_cleanup;
}

int call_stacks_follow_as(struct call_stacks *stacks, const struct stack_input *input,
			  struct following following, struct auxflow_error *error)
{
	const struct auxflow_flow *flow = &input->flow;
	const struct auxflow_run *end = flow->runs + flow->run_count;
	struct depths *depths = following.depths;

	if (flow->run_count && auxflow_grow(&depths->items, &depths->capacity,
					    end[-1].order + end[-1].count, sizeof(*depths->items)))
		return auxflow_out_of_memory(error);

	struct pass pass = { .stacks = stacks,
			     .samples = input->samples,
			     .number = ++stacks->pass_count,
			     .kernel_start = input->kernel_start,
			     .depths = depths->items,
			     .queues = stacks->queues,
			     .next = input->samples->items,
			     .end = input->samples->items + input->samples->count };

	pass_branch_samples(&pass);
	pass.wants_depths =
		following.wants_depths || pass.branch_event || has_branch_samples(&pass);
	for (size_t i = 0; i < flow->run_count; i++) {
		complete_recorded_samples(&pass, flow->runs[i].order);
		follow_run(&pass, &flow->runs[i],
			   stacks->tracks_calls &&
				   !(following.is_ring_only && following.is_ring_only[i]));
	}
	complete_recorded_samples(&pass, UINT32_MAX);
	add_all_deferred(&pass);
	if (pass.branch_event && stacks->tracks_calls)
		give_branches_depths(&pass);
	if (stacks->by_thread.count >= stacks->cleanup_at)
		stacks->needs_cleanup = true;
	if (pass.is_too_deep)
		return auxflow_fail(error, "a thread's calls nest deeper than the limit of %d",
				    AUXFLOW_MAX_CALL_DEPTH);
	return pass.failed ? auxflow_out_of_memory(error) : 0;
}

int call_stacks_follow(struct call_stacks *stacks, const struct stack_input *input,
		       struct auxflow_error *error)
{
	return call_stacks_follow_as(stacks, input, (struct following){ .depths = &stacks->depths },
				     error);
}
