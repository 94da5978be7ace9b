/*
 * What an edge does to a stack when it is no plain call or return. The trace has no stack pointer,
 * so return addresses are trusted first, and then the functions that addresses lie in.
 */
#include "callstack/exact/rules.h"

HOT void note_resolver(const struct transition *transition)
{
	if (transition->info->traits & TO_RESOLVER && !transition->stack->excess)
		stack_top(transition->stack)->notes |= FRAME_RESOLVER;
}

HOT void call(const struct transition *transition, uint64_t return_address)
{
	struct frame *top = stack_top(transition->stack);
	enum role role = function_of(transition, transition->info->to)->role;

	if (transition->info->traits & TO_STUB && !transition->stack->excess) {
		top->stub_return = return_address;
		return;
	}
	if (role == ROLE_SETJMP)
		top->notes |= FRAME_SET_JUMP;
	if (role == ROLE_MCALL || role == ROLE_SCHEDULER)
		follow_call_go_runtime(transition, return_address);
	else
		stack_enter(transition->tracker, transition->stack, transition->info->to,
			    return_address, AUXFLOW_MOVE_CALLED);
}

/* A stub that was called has reached the function that it stands for. */
HOT bool completes_call(const struct transition *transition)
{
	struct frame *top = stack_top(transition->stack);
	uint64_t return_address = top->stub_return;

	if (!return_address || !(transition->info->traits & FROM_STUB))
		return false;
	top->stub_return = 0;
	if (return_address == transition->edge->to)
		return true;
	transition->stack->detail.address = return_address - 1;
	call(transition, return_address);
	note_resolver(transition);
	return true;
}

/* The resolver is no part of the call that it binds, nor is the loader a caller of the program. */
static void tail_call(const struct transition *transition)
{
	struct stack *stack = transition->stack;
	bool is_bound = stack_top(stack)->notes & FRAME_RESOLVER ||
			function_in(transition, stack->depth)->role == ROLE_RESOLVER;

	if (is_bound && stack_top(stack)->notes & FRAME_TAIL) {
		stack_unwind(transition->tracker, stack, stack->depth - 1);
		is_bound = false;
	}
	/* The call that was bound is the one that its caller made. */
	if (is_bound && stack_top(stack)->return_address)
		stack->detail.address = stack_top(stack)->return_address - 1;
	if (is_bound || transition->info->traits & TO_START)
		stack_replace(transition->tracker, stack, transition->info->to,
			      AUXFLOW_MOVE_CALLED);
	else
		stack_tail_call(transition->tracker, stack, transition->info->to,
				AUXFLOW_MOVE_CALLED);
	note_resolver(transition);
}

static void jump(const struct transition *transition)
{
	const struct edge_info *info = transition->info;
	bool is_entry = info->traits & TO_ENTRY;

	if (completes_call(transition) ||
	    (info->to == stack_top(transition->stack)->function && !is_entry))
		return;
	if (is_entry || !function_of(transition, info->to)->has_bounds)
		tail_call(transition);
	else if (info->traits & IS_INDIRECT || transition->edge->flags & AUXFLOW_FLAG_TX_ABORT)
		follow_jump_far(transition);
	else
		stack_tail_call(transition->tracker, transition->stack, info->to,
				AUXFLOW_MOVE_PARTIAL);
}

/* Returns that end a signal handler or a coroutine's turn, or its life. False for any other. */
static bool leaves_context(const struct transition *transition, const struct frame *called,
			   bool is_lowest)
{
	struct stack *stack = transition->stack;
	const struct edge_info *info = transition->info;

	if (is_lowest && coroutine_returns_to(transition->tracker, stack, transition->edge->to)) {
		infer_target(transition);
	} else if ((is_lowest || called->notes & FRAME_SIGNAL) &&
		   code_is_sigreturn(user_space(transition), transition->edge->to)) {
		stack_replace(transition->tracker, stack, info->to, AUXFLOW_MOVE_CALLED);
		stack_top(stack)->notes = FRAME_SIGNAL | FRAME_SIGRETURN;
	} else if (function_of(transition, info->to)->role == ROLE_GOEXIT ||
		   (is_lowest && (info->traits & (TO_ENTRY | FROM_STUB)) == TO_ENTRY)) {
		if (!stack->marker)
			coroutine_finish(transition->tracker, stack);
		stack_replace(transition->tracker, stack, info->to, AUXFLOW_MOVE_CALLED);
	} else if (called->return_address &&
		   function_of(transition, info->from)->role == ROLE_PLAIN &&
		   code_switches_stacks(user_space(transition), transition->edge->from)) {
		/* What one duplicate finds must not depend on how far the others have come. */
		if (!transition->tracker->is_duplicate)
			edges_learn_switch(transition->tracker->edges.shared, info->from);
		info_cache_refresh(&transition->tracker->edges);
		follow_switch_stacks(transition);
	} else {
		return false;
	}
	return true;
}

/* A retpoline's return is a jump, unless it may end a signal handler or the segment's frames. */
static bool is_thunk_jump(const struct stack *stack, const struct edge_info *info)
{
	uint32_t called = stack_called(stack);

	return (info->traits & (FROM_STUB | TO_ENTRY)) == (FROM_STUB | TO_ENTRY) &&
	       called > stack->marker + 1 && !(stack->frames[called].notes & FRAME_SIGNAL);
}

static void return_elsewhere(const struct transition *transition)
{
	struct stack *stack = transition->stack;
	const struct edge_info *info = transition->info;
	const struct frame *top = stack_top(stack), *called = &stack->frames[stack_called(stack)];
	bool is_lowest = called <= &stack->frames[stack->marker + 1];
	bool in_kernel = is_kernel_address(transition->edge->from);
	uint32_t depth;

	if (in_kernel && !is_kernel_address(transition->edge->to)) {
		follow_return_to_user(transition);
		return;
	}
	if (info->traits & TO_STUB || completes_call(transition))
		return;
	if (!is_thunk_jump(stack, info) &&
	    (returns_to_frame(transition) ||
	     (!in_kernel && leaves_context(transition, called, is_lowest))))
		return;
	/* A retpoline returns to its target. A new task's first return is to its first function. */
	if (info->traits & TO_ENTRY && !(in_kernel && is_lowest))
		tail_call(transition);
	else if (info->traits & TO_ENTRY ||
		 (called->notes & FRAME_SIGNAL && info->to != top->function))
		stack_replace(transition->tracker, stack, info->to, AUXFLOW_MOVE_CALLED);
	else if (info->to == top->function && (!is_lowest || info->traits & FROM_STUB))
		return;
	else if ((depth = stack_find_function(stack, stack->depth - !!stack->depth, info->to)))
		stack_unwind(transition->tracker, stack, depth);
	else if (is_lowest)
		infer_target(transition);
	else
		open_at_target(transition, false);
}

HOT void take_return(const struct transition *transition)
{
	struct stack *stack = transition->stack;
	uint32_t called = stack_called(stack);

	if (stack->frames[called].return_address != transition->edge->to ||
	    stack_is_at_marker(stack) ||
	    (transition->info->traits & FROM_STUB && stack_top(stack)->stub_return)) {
		return_elsewhere(transition);
		return;
	}
	stack->excess = 0;
	while (stack->depth >= called)
		stack_leave_at(transition->tracker, stack, stack->now);
}

/* Beyond the limit calls are only counted. Returns false for an edge that leaves them all. */
static bool stays_too_deep(const struct transition *transition)
{
	struct stack *stack = transition->stack;
	const struct edge_info *info = transition->info;
	bool is_jump = info->action == ACTION_JUMP;

	if (info->traits & TO_ENTRY && (is_jump || info->action == ACTION_RETURN))
		stack_count_call(transition->tracker, stack, info->to);
	if (is_jump)
		return !(info->traits & IS_INDIRECT) || info->traits & TO_ENTRY ||
		       !stack_find_function(stack, stack->depth, info->to) ||
		       info->traits & FROM_STUB;
	if (info->action != ACTION_RETURN)
		return false;
	if (info->traits & FROM_STUB && info->traits & TO_ENTRY)
		return true;
	if (stack->excess == 1)
		return false;
	stack->excess--;
	return true;
}

void stack_follow(struct tracker *tracker, struct stack *stack, const struct auxflow_edge *edge,
		  const struct edge_info *info, bool lost)
{
	const struct transition transition = { tracker, stack, edge, info };

	if (stack->excess && stays_too_deep(&transition))
		return;
	switch (info->action) {
	case ACTION_CALL:
	case ACTION_SPECIAL_CALL:
		call(&transition, edge->from + info->skip);
		break;
	case ACTION_RETURN:
		take_return(&transition);
		break;
	case ACTION_SWITCH:
		follow_switch_stacks(&transition);
		break;
	case ACTION_JUMP:
		jump(&transition);
		break;
	case ACTION_BEGIN:
		follow_begin(&transition, lost);
		break;
	case ACTION_END:
		follow_stop(&transition);
		break;
	default:
		break;
	}
}

static bool return_stays_above(const struct stack *stack, uint32_t base,
			       const struct auxflow_edge *edge, const struct edge_info *info)
{
	uint32_t called = stack_called(stack);
	bool is_in_call = info->traits & FROM_STUB && stack->frames[stack->depth].stub_return;

	if (called > base && stack->frames[called].return_address == edge->to && !is_in_call)
		return true;
	if (is_kernel_address(edge->from) && !is_kernel_address(edge->to))
		return false;
	return is_in_call ||
	       (called > base && (info->traits & TO_STUB || is_thunk_jump(stack, info)));
}

static bool jump_stays_above(const struct tracker *tracker, const struct stack *stack,
			     uint32_t base, const struct auxflow_edge *edge,
			     const struct edge_info *info)
{
	const struct frame *top = &stack->frames[stack->depth];
	bool is_entry = info->traits & TO_ENTRY;

	if ((info->traits & FROM_STUB && top->stub_return) ||
	    (info->to == top->function && !is_entry))
		return true;
	return stack_called(stack) > base &&
	       (is_entry || !functions_get(tracker->functions, info->to)->has_bounds ||
		!(info->traits & IS_INDIRECT || edge->flags & AUXFLOW_FLAG_TX_ABORT));
}

bool stack_stays_above(const struct tracker *tracker, const struct stack *stack, uint32_t base,
		       const struct auxflow_edge *edge, const struct edge_info *info)
{
	enum role role = functions_role(tracker->functions, info->to);

	if (stack->depth + 1 >= stack->capacity || role == ROLE_MCALL || role == ROLE_SCHEDULER)
		return false;
	switch (info->action) {
	case ACTION_STAY:
	case ACTION_CALL:
	case ACTION_SPECIAL_CALL:
		return true;
	case ACTION_RETURN:
		return return_stays_above(stack, base, edge, info);
	case ACTION_JUMP:
		return jump_stays_above(tracker, stack, base, edge, info);
	case ACTION_END:
		return edge->flags & (AUXFLOW_FLAG_CALL | AUXFLOW_FLAG_ASYNC) &&
		       !(edge->flags & AUXFLOW_FLAG_VM_ENTRY);
	case ACTION_BEGIN:
		return stack->stopped && stack->resume == edge->to;
	default:
		return false;
	}
}

/* That is a tail call. What a jump into the middle of a function does depends on the top frame. */
bool stack_locates_above(const struct stack *stack, uint32_t base, const struct edge_info *info)
{
	return stack_called(stack) > base && stack->depth + 2 < stack->capacity &&
	       (info->action != ACTION_JUMP || info->traits & TO_ENTRY);
}

void stack_locate(struct tracker *tracker, struct stack *stack, const struct edge_info *info,
		  bool unbroken, bool lost)
{
	uint32_t function = info->from, depth;
	bool in_kernel = functions_get(tracker->functions, function)->public.in_kernel;

	stack->stopped = false;
	if (!lost && !stack_is_at_marker(stack) &&
	    (stack_top(stack)->function == function || info->traits & FROM_STUB || stack->excess))
		return;
	if (stack->started && unbroken && !lost) {
		/* It ran off the end of one function into the next. */
		stack_tail_call(tracker, stack, function, AUXFLOW_MOVE_PARTIAL);
	} else if (!lost && in_kernel &&
		   (depth = stack_find_function(stack, stack->depth, function))) {
		/* Switch records place the change of thread only roughly. */
		stack_unwind(tracker, stack, depth);
	} else {
		stack_open(tracker, stack, stack->started && (lost || !in_kernel));
		stack_enter(tracker, stack, function, 0, AUXFLOW_MOVE_PARTIAL);
	}
}
