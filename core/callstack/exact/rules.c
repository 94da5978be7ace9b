/*
 * What an edge does to a stack when it is no plain call or return. The trace has no stack pointer,
 * so return addresses are trusted first, and then the functions that addresses lie in.
 */
#include "callstack/exact/turn.h"

HOT void call(const struct turn *turn, uint64_t return_address)
{
	struct frame *top = stack_top(turn->stack);
	enum role role = function_of(turn, turn->facts->to)->role;

	if (turn->facts->traits & TO_STUB && !turn->stack->excess) {
		top->stub_return = return_address;
		return;
	}
	if (role == ROLE_SETJMP)
		top->notes |= FRAME_SET_JUMP;
	if (role == ROLE_MCALL || role == ROLE_SCHEDULER)
		turn_call_go_runtime(turn, return_address);
	else
		stack_enter(turn->mover, turn->stack, turn->facts->to, return_address,
			    AUXFLOW_MOVE_CALLED);
}

/* A stub that was called has reached the function that it stands for. */
HOT bool completes_call(const struct turn *turn)
{
	struct frame *top = stack_top(turn->stack);
	uint64_t return_address = top->stub_return;

	if (!return_address || !(turn->facts->traits & FROM_STUB))
		return false;
	top->stub_return = 0;
	if (return_address != turn->edge->to)
		call(turn, return_address);
	return true;
}

/* The resolver is no part of the call that it binds, nor is the loader a caller of the program. */
static void tail_call(const struct turn *turn)
{
	struct stack *stack = turn->stack;
	bool is_bound = function_in(turn, stack->depth)->role == ROLE_RESOLVER;

	if (is_bound && stack_top(stack)->notes & FRAME_TAIL) {
		stack_unwind(turn->mover, stack, stack->depth - 1);
		is_bound = false;
	}
	if (is_bound || turn->facts->traits & TO_START)
		stack_replace(turn->mover, stack, turn->facts->to, AUXFLOW_MOVE_CALLED);
	else
		stack_tail_call(turn->mover, stack, turn->facts->to, AUXFLOW_MOVE_CALLED);
}

static void jump(const struct turn *turn)
{
	const struct facts *facts = turn->facts;
	bool is_entry = facts->traits & TO_ENTRY;

	if (completes_call(turn) || (facts->to == stack_top(turn->stack)->function && !is_entry))
		return;
	if (is_entry || !function_of(turn, facts->to)->has_bounds)
		tail_call(turn);
	else if (facts->traits & IS_INDIRECT || turn->edge->flags & AUXFLOW_FLAG_TX_ABORT)
		turn_jump_far(turn);
	else
		stack_tail_call(turn->mover, turn->stack, facts->to, AUXFLOW_MOVE_PARTIAL);
}

/* Returns that end a signal handler or a coroutine's turn, or its life. False for any other. */
static bool leaves_context(const struct turn *turn, const struct frame *called, bool is_lowest)
{
	struct stack *stack = turn->stack;
	const struct facts *facts = turn->facts;

	if (is_lowest && coroutine_returns_to(turn->mover, stack, turn->edge->to)) {
		infer_target(turn);
	} else if ((is_lowest || called->notes & FRAME_SIGNAL) &&
		   code_is_sigreturn(user_space(turn), turn->edge->to)) {
		stack_replace(turn->mover, stack, facts->to, AUXFLOW_MOVE_CALLED);
		stack_top(stack)->notes = FRAME_SIGNAL | FRAME_SIGRETURN;
	} else if (function_of(turn, facts->to)->role == ROLE_GOEXIT ||
		   (is_lowest && (facts->traits & (TO_ENTRY | FROM_STUB)) == TO_ENTRY)) {
		if (!stack->marker)
			coroutine_finish(turn->mover, stack);
		stack_replace(turn->mover, stack, facts->to, AUXFLOW_MOVE_CALLED);
	} else if (called->return_address && function_of(turn, facts->from)->role == ROLE_PLAIN &&
		   code_switches_stacks(user_space(turn), turn->edge->from)) {
		functions_set_role(&turn->mover->functions, facts->from, ROLE_SWITCH);
		turn_switch_stacks(turn);
	} else {
		return false;
	}
	return true;
}

static void return_elsewhere(const struct turn *turn)
{
	struct stack *stack = turn->stack;
	const struct facts *facts = turn->facts;
	const struct frame *top = stack_top(stack), *called = &stack->frames[stack_called(stack)];
	bool is_lowest = called <= &stack->frames[stack->marker + 1];
	bool in_kernel = is_kernel_address(turn->edge->from);
	uint32_t depth;

	if (in_kernel && !is_kernel_address(turn->edge->to)) {
		turn_return_to_user(turn);
		return;
	}
	if (facts->traits & TO_STUB || completes_call(turn) || returns_to_frame(turn) ||
	    (!in_kernel && leaves_context(turn, called, is_lowest)))
		return;
	/* A retpoline returns to its target. A new task's first return is to its first function. */
	if (facts->traits & TO_ENTRY && !(in_kernel && is_lowest))
		tail_call(turn);
	else if (facts->traits & TO_ENTRY ||
		 (called->notes & FRAME_SIGNAL && facts->to != top->function))
		stack_replace(turn->mover, stack, facts->to, AUXFLOW_MOVE_CALLED);
	else if (facts->to == top->function && (!is_lowest || facts->traits & FROM_STUB))
		return;
	else if ((depth = stack_find_function(stack, stack->depth - !!stack->depth, facts->to)))
		stack_unwind(turn->mover, stack, depth);
	else if (is_lowest)
		infer_target(turn);
	else
		open_at_target(turn, false);
}

HOT void take_return(const struct turn *turn)
{
	struct stack *stack = turn->stack;
	uint32_t called = stack_called(stack);

	if (stack->frames[called].return_address != turn->edge->to || stack_is_at_marker(stack) ||
	    (turn->facts->traits & FROM_STUB && stack_top(stack)->stub_return)) {
		return_elsewhere(turn);
		return;
	}
	stack->excess = 0;
	while (stack->depth >= called)
		stack_leave_at(turn->mover, stack, stack->now);
}

/* Beyond the limit calls are only counted. Returns false for an edge that leaves them all. */
static bool stays_too_deep(const struct turn *turn)
{
	struct stack *stack = turn->stack;
	const struct facts *facts = turn->facts;
	bool is_jump = facts->action == ACTION_JUMP;

	if (facts->traits & TO_ENTRY && (is_jump || facts->action == ACTION_RETURN))
		stack_count_call(turn->mover, stack, facts->to);
	if (is_jump)
		return !(facts->traits & IS_INDIRECT) || facts->traits & TO_ENTRY ||
		       !stack_find_function(stack, stack->depth, facts->to) ||
		       facts->traits & FROM_STUB;
	if (facts->action != ACTION_RETURN)
		return false;
	if (facts->traits & FROM_STUB && facts->traits & TO_ENTRY)
		return true;
	if (stack->excess == 1)
		return false;
	stack->excess--;
	return true;
}

void stack_follow(struct mover *mover, struct stack *stack, const struct auxflow_edge *edge,
		  const struct facts *facts, bool lost)
{
	const struct turn turn = { mover, stack, edge, facts };

	if (stack->excess && stays_too_deep(&turn))
		return;
	switch (facts->action) {
	case ACTION_CALL:
	case ACTION_CALL_WITH_CARE:
		call(&turn, edge->from + facts->skip);
		break;
	case ACTION_RETURN:
		take_return(&turn);
		break;
	case ACTION_SWITCH:
		turn_switch_stacks(&turn);
		break;
	case ACTION_JUMP:
		jump(&turn);
		break;
	case ACTION_BEGIN:
		turn_begin(&turn, lost);
		break;
	case ACTION_END:
		turn_stop(&turn);
		break;
	default:
		break;
	}
}

void stack_locate(struct mover *mover, struct stack *stack, const struct facts *facts,
		  bool unbroken, bool lost)
{
	uint32_t function = facts->from, depth;
	bool in_kernel = mover->functions.items[function].public.in_kernel;

	stack->stopped = false;
	if (!lost && !stack_is_at_marker(stack) &&
	    (stack_top(stack)->function == function || facts->traits & FROM_STUB || stack->excess))
		return;
	if (stack->started && unbroken && !lost) {
		/* It ran off the end of one function into the next. */
		stack_tail_call(mover, stack, function, AUXFLOW_MOVE_PARTIAL);
	} else if (!lost && in_kernel &&
		   (depth = stack_find_function(stack, stack->depth, function))) {
		/* Switch records place the change of thread only roughly. */
		stack_unwind(mover, stack, depth);
	} else {
		stack_open(mover, stack, stack->started && (lost || !in_kernel));
		stack_enter(mover, stack, function, 0, AUXFLOW_MOVE_PARTIAL);
	}
}
