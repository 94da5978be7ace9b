/* Edges that leave many frames at once: exceptions, longjmp, and switches between coroutines. */
#include "callstack/exact/rules.h"

/* The function that makes the jump is at most so far above the one that was asked to. */
#define LONGJMP_DEPTH 3

/* The frame whose pending call has the edge's target as its landing pad, or 0. */
static uint32_t catching_frame(const struct transition *transition)
{
	const struct stack *stack = transition->stack;
	const struct auxflow_space *space = user_space(transition);

	for (uint32_t i = stack->depth; i > 1; i--)
		if (bounds_landing_pad(space, stack->frames[i].return_address) ==
		    transition->edge->to)
			return i - 1;
	return 0;
}

/* Of a recursive function's frames, the one that a longjmp most likely means. */
static uint32_t landing_frame(const struct transition *transition)
{
	const struct stack *stack = transition->stack;
	uint32_t function = transition->info->to;
	uint32_t first = stack_find_function(stack, stack->depth, function);

	for (uint32_t i = first; i; i = stack_find_function(stack, i - 1, function))
		if (stack->frames[i].notes & FRAME_SET_JUMP)
			return i;
	return first;
}

static bool is_in_longjmp(const struct transition *transition)
{
	uint32_t depth = transition->stack->depth;

	for (uint32_t calls = 0; calls < LONGJMP_DEPTH && depth; depth--) {
		if (function_in(transition, depth)->role == ROLE_LONGJMP)
			return true;
		calls += !(transition->stack->frames[depth].notes & FRAME_TAIL);
	}
	return false;
}

/* The frame in which a goroutine asked for more stack, or 0. */
static uint32_t morestack_frame(const struct transition *transition)
{
	uint32_t depth = transition->stack->depth;

	while (depth && function_in(transition, depth)->role != ROLE_MORESTACK)
		depth--;
	return depth;
}

/* Go's scheduler runs on the thread's own stack, and not on that of the goroutine that it stops. */
void follow_call_go_runtime(const struct transition *transition, uint64_t return_address)
{
	struct stack *stack = transition->stack;
	uint32_t function = transition->info->to, depth;

	if (function_of(transition, function)->role == ROLE_MCALL) {
		stack_enter(transition->tracker, stack, function, return_address,
			    AUXFLOW_MOVE_CALLED);
		coroutine_suspend(transition->tracker, stack, stack->depth);
		stack_enter(transition->tracker, stack, function, 0, AUXFLOW_MOVE_PARTIAL);
		return;
	}
	if ((depth = morestack_frame(transition)))
		coroutine_suspend(transition->tracker, stack, depth);
	stack_enter(transition->tracker, stack, function, return_address, AUXFLOW_MOVE_CALLED);
}

/* A resumed coroutine may be unwound to a frame that it has not yet returned to. */
static bool lands_below_segment(const struct transition *transition)
{
	bool has_set_jump =
		transition->stack->frames[landing_frame(transition)].notes & FRAME_SET_JUMP;

	return coroutine_unwind(transition->tracker, transition->stack, transition->edge->to,
				transition->info->to, !has_set_jump && is_in_longjmp(transition));
}

void follow_jump_far(const struct transition *transition)
{
	struct stack *stack = transition->stack;
	uint32_t depth = catching_frame(transition);

	if (!depth && (lands_below_segment(transition) || transition->info->traits & TO_STUB ||
		       (!is_in_longjmp(transition) && returns_to_frame(transition))))
		return;
	if (depth || (depth = landing_frame(transition)))
		stack_unwind(transition->tracker, stack, depth);
	else if (is_in_longjmp(transition))
		infer_target(transition);
	else
		open_at_target(transition, false);
}

/* A function that loads another stack pointer returns, or jumps, to where that stack goes on. */
void follow_switch_stacks(const struct transition *transition)
{
	struct stack *stack = transition->stack;
	uint64_t to = transition->edge->to;
	bool is_entry = transition->info->traits & TO_ENTRY;
	uint32_t depth = landing_frame(transition);

	/* Go has grown the stack, or setcontext() is used as a longjmp. */
	if (morestack_frame(transition) && returns_to_frame(transition))
		return;
	if (depth && !is_entry && stack->frames[stack_called(stack)].return_address != to &&
	    !coroutine_waits_at(transition->tracker, stack, to))
		stack_unwind(transition->tracker, stack, depth);
	else
		coroutine_switch(transition->tracker, stack, to, transition->info->to, is_entry);
}
