#include "callstack/perf/thread_stack.h"

#include <stdlib.h>

struct thread_stack *thread_stack_create(uint32_t ring_size, uint64_t trace_nr)
{
	struct thread_stack *stack =
		calloc(1, sizeof(*stack) + ring_size * sizeof(*stack->branches));

	if (!stack)
		return NULL;
	stack->branches = (struct auxflow_branch *)(stack + 1);
	stack->ring_size = ring_size;
	stack->trace_nr = trace_nr;
	return stack;
}

void thread_stack_destroy(void *stack)
{
	auxflow_frames_free(&((struct thread_stack *)stack)->frames);
	free(((struct thread_stack *)stack)->deferred);
	free(stack);
}

void thread_stack_set_trace_nr(struct thread_stack *stack, uint64_t trace_nr)
{
	if (stack->trace_nr && stack->trace_nr != trace_nr)
		stack->frames.depth = stack->branch_count = 0;
	stack->trace_nr = trace_nr;
}

static bool grow(struct thread_stack *stack)
{
	return stack->frames.depth < AUXFLOW_MAX_CALL_DEPTH &&
	       !auxflow_grow(&stack->frames.items, &stack->frames.capacity, stack->frames.depth + 1,
			     sizeof(*stack->frames.items));
}

/* A return searches down the stack, as after longjmp. If it finds nothing it changes nothing. */
static void return_to(struct thread_stack *stack, uint64_t address)
{
	size_t depth = auxflow_frames_find(&stack->frames, address);

	if (depth)
		stack->frames.depth = depth - 1;
}

/* Tracing may resume at a return address, and calls that ended it are never seen to return. */
static void restart(struct thread_stack *stack, uint64_t address)
{
	return_to(stack, address);
	while (stack->frames.depth && stack->frames.items[stack->frames.depth - 1].ended_trace)
		stack->frames.depth--;
}

bool thread_stack_follow(struct thread_stack *stack, const struct auxflow_edge *edge)
{
	uint64_t next = edge->from + edge->length;

	if (stack->frames.depth == stack->frames.capacity && !grow(stack))
		return false;
	if (edge->flags & AUXFLOW_FLAG_CALL) {
		if (edge->to && edge->to != next)
			stack->frames.items[stack->frames.depth++] =
				(struct auxflow_frame){ .return_address = next,
							.ended_trace = edge->flags &
								       AUXFLOW_FLAG_TRACE_END };
	} else if (edge->flags & AUXFLOW_FLAG_TRACE_BEGIN) {
		restart(stack, edge->to);
	} else if (edge->flags & AUXFLOW_FLAG_RETURN && edge->from) {
		return_to(stack, edge->to);
	}
	return true;
}

void thread_stack_add_branch(struct thread_stack *stack, const struct auxflow_edge *edge,
			     bool mispredicted)
{
	stack->newest = (stack->newest ? stack->newest : stack->ring_size) - 1;
	stack->branch_count += stack->branch_count < stack->ring_size;
	stack->branches[stack->newest] = branch_entry(edge, mispredicted);
}

/* Drops the steps before the last branches that the ring can hold. Returns the first steps that are
 * left. */
static const struct steps *trim_deferred(struct thread_stack *stack)
{
	struct steps *steps = stack->deferred + stack->deferred_count;

	for (uint32_t wanted = stack->ring_size; wanted && steps > stack->deferred;) {
		const struct auxflow_step *step = (--steps)->end;

		while (wanted && step > steps->first)
			wanted -= changes_stack(--step);
		steps->first = step;
	}
	return steps;
}

void thread_stack_add_deferred(struct thread_stack *stack, bool mispredicted)
{
	if (!stack || !stack->deferred_count)
		return;

	const struct steps *end = stack->deferred + stack->deferred_count;

	for (const struct steps *steps = trim_deferred(stack); steps < end; steps++)
		for (const struct auxflow_step *step = steps->first; step < steps->end; step++)
			if (changes_stack(step))
				thread_stack_add_branch(stack, step->edge, mispredicted);
	stack->deferred_count = 0;
}

/* Whether a late sample's own branches begin at @branch, which @newer followed. */
static bool precedes_sample(const struct auxflow_branch *branch, const struct auxflow_branch *newer,
			    const struct auxflow_sample_point *point)
{
	if (branch->to && branch->to < point->kernel_start)
		return true;
	return point->ip >= point->kernel_start &&
	       (branch->from < point->kernel_start ||
		(newer && point->ip >= branch->to && point->ip <= newer->from));
}

size_t thread_stack_last_branches(const struct thread_stack *stack,
				  const struct auxflow_sample_point *point,
				  struct auxflow_branch *branches, size_t room)
{
	const struct auxflow_branch *newer = NULL;
	size_t count = 0;

	for (uint32_t age = 0; stack && age < stack->branch_count && count < room; age++) {
		uint32_t at = stack->newest + age;
		const struct auxflow_branch *branch =
			&stack->branches[at < stack->ring_size ? at : at - stack->ring_size];

		if (count || !point->late || precedes_sample(branch, newer, point))
			branches[count++] = *branch;
		newer = branch;
	}
	return count;
}
