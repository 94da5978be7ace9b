/* Edges that leave many frames at once: exceptions, longjmp, and switches between coroutines. */
#include "callstack/exact/turn.h"

/* The function that makes the jump is at most so far above the one that was asked to. */
#define LONGJMP_DEPTH 3

/* The frame whose pending call has the edge's target as its landing pad, or 0. */
static uint32_t catching_frame(const struct turn *turn)
{
	const struct stack *stack = turn->stack;
	const struct auxflow_space *space = user_space(turn);

	for (uint32_t i = stack->depth; i > 1; i--)
		if (bounds_landing_pad(space, stack->frames[i].return_address) == turn->edge->to)
			return i - 1;
	return 0;
}

/* Of a recursive function's frames, the one that a longjmp most likely means. */
static uint32_t landing_frame(const struct turn *turn)
{
	const struct stack *stack = turn->stack;
	uint32_t function = turn->facts->to;
	uint32_t first = stack_find_function(stack, stack->depth, function);

	for (uint32_t i = first; i; i = stack_find_function(stack, i - 1, function))
		if (stack->frames[i].notes & FRAME_SET_JUMP)
			return i;
	return first;
}

static bool is_in_longjmp(const struct turn *turn)
{
	uint32_t depth = turn->stack->depth;

	for (uint32_t calls = 0; calls < LONGJMP_DEPTH && depth; depth--) {
		if (function_in(turn, depth)->role == ROLE_LONGJMP)
			return true;
		calls += !(turn->stack->frames[depth].notes & FRAME_TAIL);
	}
	return false;
}

/* The frame in which a goroutine asked for more stack, or 0. */
static uint32_t morestack_frame(const struct turn *turn)
{
	uint32_t depth = turn->stack->depth;

	while (depth && function_in(turn, depth)->role != ROLE_MORESTACK)
		depth--;
	return depth;
}

/* Go's scheduler runs on the thread's own stack, and not on that of the goroutine that it stops. */
void turn_call_go_runtime(const struct turn *turn, uint64_t return_address)
{
	struct stack *stack = turn->stack;
	uint32_t function = turn->facts->to, depth;

	if (function_of(turn, function)->role == ROLE_MCALL) {
		stack_enter(turn->mover, stack, function, return_address, AUXFLOW_MOVE_CALLED);
		coroutine_suspend(turn->mover, stack, stack->depth);
		stack_enter(turn->mover, stack, function, 0, AUXFLOW_MOVE_PARTIAL);
		return;
	}
	if ((depth = morestack_frame(turn)))
		coroutine_suspend(turn->mover, stack, depth);
	stack_enter(turn->mover, stack, function, return_address, AUXFLOW_MOVE_CALLED);
}

/* A resumed coroutine may be unwound to a frame that it has not yet returned to. */
static bool lands_below_piece(const struct turn *turn)
{
	bool has_set_jump = turn->stack->frames[landing_frame(turn)].notes & FRAME_SET_JUMP;

	return coroutine_unwind(turn->mover, turn->stack, turn->edge->to, turn->facts->to,
				!has_set_jump && is_in_longjmp(turn));
}

void turn_jump_far(const struct turn *turn)
{
	struct stack *stack = turn->stack;
	uint32_t depth = catching_frame(turn);

	if (!depth && (lands_below_piece(turn) || turn->facts->traits & TO_STUB ||
		       (!is_in_longjmp(turn) && returns_to_frame(turn))))
		return;
	if (depth || (depth = landing_frame(turn)))
		stack_unwind(turn->mover, stack, depth);
	else if (is_in_longjmp(turn))
		infer_target(turn);
	else
		open_at_target(turn, false);
}

/* A function that loads another stack pointer returns, or jumps, to where that stack goes on. */
void turn_switch_stacks(const struct turn *turn)
{
	struct stack *stack = turn->stack;
	uint64_t to = turn->edge->to;
	bool is_entry = turn->facts->traits & TO_ENTRY;
	uint32_t depth = landing_frame(turn);

	/* Go has grown the stack, or setcontext() is used as a longjmp. */
	if (morestack_frame(turn) && returns_to_frame(turn))
		return;
	if (depth && !is_entry && stack->frames[stack_called(stack)].return_address != to &&
	    !coroutine_waits_at(turn->mover, stack, to))
		stack_unwind(turn->mover, stack, depth);
	else
		coroutine_switch(turn->mover, stack, to, turn->facts->to, is_entry);
}
