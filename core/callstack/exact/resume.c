/* Where a thread goes on after time in the kernel or outside the trace. */
#include "callstack/exact/rules.h"

/* The kernel repeats an interrupted system call by going back over the instruction. */
#define SYSCALL_LENGTH 2
/* A kernel or a hypervisor that emulates an instruction steps over it. */
#define LONGEST_INSTRUCTION 15

/* A signal handler is over, and may have chosen another place to go on, as Go's does to preempt. */
static void resume_after_signal(const struct transition *transition)
{
	struct stack *stack = transition->stack;
	uint64_t interrupted = stack_top(stack)->return_address, to = transition->edge->to;
	bool is_in_place = to == interrupted || to + SYSCALL_LENGTH == interrupted;

	stack_unwind(transition->tracker, stack, stack->depth - 1);
	if (transition->info->traits & TO_ENTRY && !is_in_place)
		stack_enter(transition->tracker, stack, transition->info->to, interrupted,
			    AUXFLOW_MOVE_CALLED);
	else if (stack_is_at_marker(stack) && !returns_to_frame(transition))
		infer_target(transition);
	else if (!is_in_place && stack_top(stack)->function != transition->info->to)
		follow_jump_far(transition);
}

/* The thread goes on after time outside the trace or in the kernel. */
static void resume(const struct transition *transition, uint64_t expected)
{
	struct stack *stack = transition->stack;
	uint64_t to = transition->edge->to;
	uint32_t depth;

	if (!stack_is_at_marker(stack) && (to == expected || to + SYSCALL_LENGTH == expected))
		return;
	if (stack_top(stack)->notes & FRAME_SIGRETURN) {
		resume_after_signal(transition);
		return;
	}
	if (returns_to_frame(transition) || (stack_top(stack)->function == transition->info->to &&
					     (!expected || to - expected <= LONGEST_INSTRUCTION)))
		return;
	if ((depth = stack_find_return(stack, stack->depth, to + SYSCALL_LENGTH)) > 1 &&
	    stack->frames[depth].notes & FRAME_SIGNAL) {
		stack_unwind(transition->tracker, stack, depth - 1);
	} else if (transition->info->traits & TO_ENTRY ||
		   !function_of(transition, transition->info->to)->has_bounds) {
		stack_enter(transition->tracker, stack, transition->info->to, expected,
			    AUXFLOW_MOVE_CALLED);
		stack_top(stack)->notes = FRAME_SIGNAL;
	} else if (is_kernel_address(to) &&
		   (depth = stack_find_function(stack, stack->depth, transition->info->to))) {
		stack_unwind(transition->tracker, stack, depth);
	} else {
		/*
		 * Nothing is lost on a traced way out of the kernel, nor where a trace of chosen
		 * tasks pauses within a context switch.
		 */
		open_at_target(transition, !is_kernel_address(to | transition->edge->from));
	}
}

static bool is_kernel_frame(const struct transition *transition, uint32_t depth)
{
	uint32_t function = transition->stack->frames[depth].function;

	return function_of(transition, function)->public.in_kernel ||
	       (function == FUNCTION_UNKNOWN && transition->stack->frames[depth].return_address);
}

/* Leaves the kernel's frames, and returns where the lowest of them would have returned to. */
static uint64_t leave_kernel(const struct transition *transition)
{
	struct stack *stack = transition->stack;
	uint32_t depth = stack->depth;

	while (depth && (is_kernel_frame(transition, depth) ||
			 (depth == stack->marker && (!stack->segments[1].after_gap ||
						     is_kernel_frame(transition, depth - 1)))))
		depth--;

	uint64_t expected = depth < stack->depth ? stack->frames[depth + 1].return_address : 0;

	stack_unwind(transition->tracker, stack, depth);
	return expected;
}

void follow_return_to_user(const struct transition *transition)
{
	uint64_t expected = leave_kernel(transition);
	struct stack *stack = transition->stack;

	if (!stack_is_at_marker(stack))
		resume(transition, expected);
	else if (returns_to_frame(transition))
		return;
	/* A system call does not return to a function's first instruction, but a signal leads
	 * there. */
	else if (transition->info->traits & TO_ENTRY)
		stack_enter(transition->tracker, stack, transition->info->to, 0,
			    AUXFLOW_MOVE_CALLED);
	else
		infer_target(transition);
}

/* With an address filter or only one privilege level traced, any branch can end the trace. */
void follow_stop(const struct transition *transition)
{
	struct stack *stack = transition->stack;
	uint32_t flags = transition->edge->flags;
	struct frame *top = stack_top(stack);

	stack->stopped = true;
	stack->resume = transition->edge->from + transition->info->skip;
	if (flags & AUXFLOW_FLAG_VM_ENTRY) {
		stack_enter(transition->tracker, stack, FUNCTION_GUEST, 0, AUXFLOW_MOVE_CALLED);
	} else if (flags & (AUXFLOW_FLAG_CALL | AUXFLOW_FLAG_ASYNC) || !transition->edge->length) {
		return;
	} else if (top->stub_return) {
		stack->resume = top->stub_return;
		top->stub_return = 0;
	} else if (flags & (AUXFLOW_FLAG_SYSCALL | AUXFLOW_FLAG_INTERRUPT) &&
		   is_kernel_address(transition->edge->from)) {
		stack->resume = leave_kernel(transition);
	} else if (!stack_is_at_marker(stack)) {
		uint32_t called = stack_called(stack);

		/* After a tail call out of the trace, the end of these calls is not seen. */
		for (uint32_t i = called; !(flags & AUXFLOW_FLAG_RETURN) && i <= stack->depth; i++)
			stack->frames[i].flags |= AUXFLOW_MOVE_PARTIAL;
		stack->resume = stack->frames[called].return_address;
		stack_unwind(transition->tracker, stack, called - 1);
	}
}

void follow_begin(const struct transition *transition, bool lost)
{
	struct stack *stack = transition->stack;
	bool stopped = stack->stopped && !lost;

	stack->stopped = false;
	if (!stack->started || !stopped) {
		open_at_target(transition, stack->started);
	} else if (stack_top(stack)->function == FUNCTION_GUEST) {
		stack_unwind(transition->tracker, stack, stack->depth - 1);
		if (stack_top(stack)->function != transition->info->to)
			stack_replace(transition->tracker, stack, transition->info->to,
				      entry_flags(transition->info));
	} else {
		resume(transition, stack->resume);
	}
}
