#include "callstack/perf/thread_stack.h"

#include <stdlib.h>

/* Bits of struct perf_branch_entry. */
enum {
	BRANCH_MISPREDICTED = 1,
	BRANCH_IN_TX = 4,
	BRANCH_ABORT = 8
};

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
	auxflow_table_free(&((struct thread_stack *)stack)->index, NULL);
	free(((struct thread_stack *)stack)->frames);
	free(((struct thread_stack *)stack)->deferred);
	free(stack);
}

void thread_stack_set_trace_nr(struct thread_stack *stack, uint64_t trace_nr)
{
	if (stack->trace_nr && stack->trace_nr != trace_nr)
		stack->depth = stack->branch_count = 0;
	stack->trace_nr = trace_nr;
}

static bool grow(struct thread_stack *stack)
{
	return stack->depth < AUXFLOW_MAX_CALL_DEPTH &&
	       !auxflow_grow(&stack->frames, &stack->capacity, stack->depth + 1,
			     sizeof(*stack->frames));
}

/* False if out of memory, which only costs time. */
static bool index_frames(struct thread_stack *stack)
{
	struct frame *frame = stack->frames + stack->depth, *end = frame;

	while (frame > stack->frames && !frame[-1].is_indexed)
		frame--;
	for (; frame < end; frame++) {
		if (auxflow_table_put(&stack->index, frame->return_address, stack))
			return false;
		frame->is_indexed = true;
	}
	return true;
}

/*
 * Retpolines and coroutines pile up calls that never return, and make returns that match none. A
 * search of the whole stack for each of those would take quadratic time.
 */
static void return_far(struct thread_stack *stack, uint64_t address)
{
	if (index_frames(stack) && !auxflow_table_get(&stack->index, address))
		return;
	for (size_t depth = stack->depth; depth--;) {
		if (stack->frames[depth].return_address == address) {
			stack->depth = depth;
			return;
		}
	}
	auxflow_table_remove(&stack->index, address);
}

/* A return searches down the stack, as after longjmp. If it finds nothing it changes nothing. */
static void return_to(struct thread_stack *stack, uint64_t address)
{
	for (size_t depth = stack->depth; depth--;) {
		if (stack->frames[depth].return_address == address) {
			stack->depth = depth;
			return;
		}
		if (stack->depth - depth == NEAR_FRAMES) {
			return_far(stack, address);
			return;
		}
	}
}

/* Tracing may resume at a return address, and calls that ended it are never seen to return. */
static void restart(struct thread_stack *stack, uint64_t address)
{
	return_to(stack, address);
	while (stack->depth && stack->frames[stack->depth - 1].ended_trace)
		stack->depth--;
}

bool thread_stack_follow(struct thread_stack *stack, const struct auxflow_edge *edge)
{
	uint64_t next = edge->from + edge->length;

	if (stack->depth == stack->capacity && !grow(stack))
		return false;
	if (edge->flags & AUXFLOW_FLAG_CALL) {
		if (edge->to && edge->to != next)
			stack->frames[stack->depth++] =
				(struct frame){ next, edge->flags & AUXFLOW_FLAG_TRACE_END, false };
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
	stack->branches[stack->newest] = (struct auxflow_branch){
		.from = edge->from,
		.to = edge->to,
		.flags = (mispredicted ? BRANCH_MISPREDICTED : 0) |
			 (edge->flags & AUXFLOW_FLAG_IN_TX ? BRANCH_IN_TX : 0) |
			 (edge->flags & AUXFLOW_FLAG_TX_ABORT ? BRANCH_ABORT : 0),
	};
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

struct chain {
	uint64_t *entries;
	size_t length, room;
	uint64_t marker; /* the last PERF_CONTEXT_* entry */
};

/* Returns false if there is no room for the address with the marker it needs. */
static bool extend(struct chain *chain, uint64_t address, uint64_t kernel_start)
{
	uint64_t marker = address < kernel_start ? PERF_CONTEXT_USER : PERF_CONTEXT_KERNEL;

	if (chain->length + 1 + (marker != chain->marker) > chain->room)
		return false;
	if (marker != chain->marker)
		chain->entries[chain->length++] = chain->marker = marker;
	chain->entries[chain->length++] = address;
	return true;
}

size_t thread_stack_callchain(const struct thread_stack *stack, const struct sample_point *point,
			      uint64_t *entries, size_t room)
{
	struct chain chain = { .entries = entries, .room = room };
	size_t depth = stack ? stack->depth : 0;

	/* The kernel frames above the sampled address are those of the interrupt that took it. */
	while (point->late && depth && stack->frames[depth - 1].return_address != point->ip &&
	       stack->frames[depth - 1].return_address >= point->kernel_start)
		depth--;
	if (!point->late || !depth)
		extend(&chain, point->ip, point->kernel_start);
	while (depth &&
	       extend(&chain, stack->frames[depth - 1].return_address, point->kernel_start))
		depth--;
	return chain.length;
}

/* Whether a late sample's own branches begin at @branch, which @newer followed. */
static bool precedes_sample(const struct auxflow_branch *branch, const struct auxflow_branch *newer,
			    const struct sample_point *point)
{
	if (branch->to && branch->to < point->kernel_start)
		return true;
	return point->ip >= point->kernel_start &&
	       (branch->from < point->kernel_start ||
		(newer && point->ip >= branch->to && point->ip <= newer->from));
}

size_t thread_stack_last_branches(const struct thread_stack *stack,
				  const struct sample_point *point, struct auxflow_branch *branches,
				  size_t room)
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
