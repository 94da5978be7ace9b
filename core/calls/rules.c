/*
 * What an edge does to a stack when it is no plain call or return. The trace has no stack pointer,
 * so return addresses are trusted first, and then the functions that addresses lie in.
 */
#include "calls/stack.h"
#include "symbols/bounds.h"

/* The kernel repeats an interrupted system call by going back over the instruction. */
#define SYSCALL_LENGTH 2
/* A kernel or a hypervisor that emulates an instruction steps over it. */
#define LONGEST_INSTRUCTION 15
/* The function that makes the jump is at most so far above the one that was asked to. */
#define LONGJMP_DEPTH 3

/* An edge being followed. */
struct turn {
	struct mover *mover;
	struct stack *stack;
	const struct auxflow_edge *edge;
	const struct facts *facts;
};

static const struct function *function_of(const struct turn *turn, uint32_t function)
{
	return &turn->mover->functions.items[function];
}

static const struct function *function_in(const struct turn *turn, uint32_t depth)
{
	return function_of(turn, turn->stack->frames[depth].function);
}

static uint8_t entry_flags(const struct facts *facts)
{
	return facts->traits & TO_ENTRY ? AUXFLOW_MOVE_CALLED : AUXFLOW_MOVE_PARTIAL;
}

static void open_at_target(const struct turn *turn, bool after_gap)
{
	stack_open(turn->mover, turn->stack, after_gap);
	stack_enter(turn->mover, turn->stack, turn->facts->to, 0, entry_flags(turn->facts));
}

static bool returns_to_frame(const struct turn *turn)
{
	uint32_t depth = stack_find_return(turn->stack, turn->stack->depth, turn->edge->to);

	if (depth)
		stack_unwind(turn->mover, turn->stack, depth - 1);
	/* The frame that made the call may have been one that is not known. */
	if (depth && stack_is_at_marker(turn->stack) && turn->stack->started &&
	    !(turn->facts->traits & TO_STUB))
		stack_enter(turn->mover, turn->stack, turn->facts->to, 0, AUXFLOW_MOVE_PARTIAL);
	return depth;
}

/* The frame whose pending call has the edge's target as its landing pad, or 0. */
static uint32_t catching_frame(const struct turn *turn)
{
	const struct stack *stack = turn->stack;
	const struct auxflow_space *space = stack->task ? stack->task->space : NULL;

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

	for (uint32_t i = 0; i < LONGJMP_DEPTH && i < depth; i++)
		if (function_in(turn, depth - i)->role == ROLE_LONGJMP)
			return true;
	return false;
}

HOT void call(const struct turn *turn, uint64_t return_address)
{
	struct frame *top = stack_top(turn->stack);

	if (turn->facts->traits & TO_STUB && !turn->stack->excess) {
		top->stub_return = return_address;
		return;
	}
	if (function_of(turn, turn->facts->to)->role == ROLE_SETJMP)
		top->notes |= FRAME_SET_JUMP;
	stack_enter(turn->mover, turn->stack, turn->facts->to, return_address, AUXFLOW_MOVE_CALLED);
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

static void jump_far(const struct turn *turn)
{
	struct stack *stack = turn->stack;
	uint32_t depth = catching_frame(turn);

	if (!depth &&
	    (turn->facts->traits & TO_STUB || (!is_in_longjmp(turn) && returns_to_frame(turn))))
		return;
	if (depth || (depth = landing_frame(turn)))
		stack_unwind(turn->mover, stack, depth);
	else if (is_in_longjmp(turn))
		stack_infer(turn->mover, stack, turn->facts->to);
	else
		open_at_target(turn, false);
}

static void jump(const struct turn *turn)
{
	const struct facts *facts = turn->facts;
	bool is_entry = facts->traits & TO_ENTRY;

	if (completes_call(turn) || (facts->to == stack_top(turn->stack)->function && !is_entry))
		return;
	if (is_entry || !function_of(turn, facts->to)->has_bounds)
		stack_replace(turn->mover, turn->stack, facts->to, AUXFLOW_MOVE_CALLED);
	else if (facts->traits & IS_INDIRECT || turn->edge->flags & AUXFLOW_FLAG_TX_ABORT)
		jump_far(turn);
	else
		stack_replace(turn->mover, turn->stack, facts->to, AUXFLOW_MOVE_PARTIAL);
}

/* The thread goes on after time outside the trace or in the kernel. */
static void resume(const struct turn *turn, uint64_t expected)
{
	struct stack *stack = turn->stack;
	uint64_t to = turn->edge->to;
	uint32_t depth;

	if (!stack_is_at_marker(stack) && (to == expected || to + SYSCALL_LENGTH == expected))
		return;
	if (returns_to_frame(turn) || (stack_top(stack)->function == turn->facts->to &&
				       (!expected || to - expected <= LONGEST_INSTRUCTION)))
		return;
	if ((depth = stack_find_return(stack, stack->depth, to + SYSCALL_LENGTH)) > 1 &&
	    stack->frames[depth].notes & FRAME_SIGNAL) {
		stack_unwind(turn->mover, stack, depth - 1);
	} else if (turn->facts->traits & TO_ENTRY ||
		   !function_of(turn, turn->facts->to)->has_bounds) {
		stack_enter(turn->mover, stack, turn->facts->to, expected, AUXFLOW_MOVE_CALLED);
		stack_top(stack)->notes = FRAME_SIGNAL;
	} else if (is_kernel_address(to) &&
		   (depth = stack_find_function(stack, stack->depth, turn->facts->to))) {
		stack_unwind(turn->mover, stack, depth);
	} else {
		/* A trace of chosen tasks pauses within each context switch, and loses nothing. */
		open_at_target(turn, !is_kernel_address(to));
	}
}

static bool is_kernel_frame(const struct turn *turn, uint32_t depth)
{
	uint32_t function = turn->stack->frames[depth].function;

	return function_of(turn, function)->public.in_kernel ||
	       (function == FUNCTION_UNKNOWN && turn->stack->frames[depth].return_address);
}

/* Leaves the kernel's frames, and returns where the lowest of them would have returned to. */
static uint64_t leave_kernel(const struct turn *turn)
{
	struct stack *stack = turn->stack;
	uint32_t depth = stack->depth;

	while (depth && (is_kernel_frame(turn, depth) ||
			 (depth == stack->marker &&
			  (!stack->pieces[1].after_gap || is_kernel_frame(turn, depth - 1)))))
		depth--;

	uint64_t expected = depth < stack->depth ? stack->frames[depth + 1].return_address : 0;

	stack_unwind(turn->mover, stack, depth);
	return expected;
}

static void return_to_user(const struct turn *turn)
{
	uint64_t expected = leave_kernel(turn);
	struct stack *stack = turn->stack;

	if (!stack_is_at_marker(stack))
		resume(turn, expected);
	else if (!returns_to_frame(turn))
		stack_infer(turn->mover, stack, turn->facts->to);
}

static void return_elsewhere(const struct turn *turn)
{
	struct stack *stack = turn->stack;
	const struct facts *facts = turn->facts;
	const struct frame *top = stack_top(stack);
	bool is_lowest = stack->depth <= stack->marker + 1;
	uint32_t depth;

	if (is_kernel_address(turn->edge->from) && !is_kernel_address(turn->edge->to)) {
		return_to_user(turn);
		return;
	}
	if (facts->traits & TO_STUB || completes_call(turn) || returns_to_frame(turn))
		return;
	/* A retpoline returns to its target, and a signal handler to the code that ends it. */
	if (facts->traits & TO_ENTRY || (top->notes & FRAME_SIGNAL && facts->to != top->function))
		stack_replace(turn->mover, stack, facts->to, AUXFLOW_MOVE_CALLED);
	else if (facts->to == top->function && (!is_lowest || facts->traits & FROM_STUB))
		return;
	else if ((depth = stack_find_function(stack, stack->depth - !!stack->depth, facts->to)))
		stack_unwind(turn->mover, stack, depth);
	else if (is_lowest)
		stack_infer(turn->mover, stack, facts->to);
	else
		open_at_target(turn, false);
}

/* With an address filter or only one privilege level traced, any branch can end the trace. */
static void stop(const struct turn *turn)
{
	struct stack *stack = turn->stack;
	uint32_t flags = turn->edge->flags;
	struct frame *top = stack_top(stack);

	stack->stopped = true;
	stack->resume = turn->edge->from + turn->facts->skip;
	if (flags & AUXFLOW_FLAG_VM_ENTRY) {
		stack_enter(turn->mover, stack, FUNCTION_GUEST, 0, AUXFLOW_MOVE_CALLED);
	} else if (flags & (AUXFLOW_FLAG_CALL | AUXFLOW_FLAG_ASYNC) || !turn->edge->length) {
		return;
	} else if (top->stub_return) {
		stack->resume = top->stub_return;
		top->stub_return = 0;
	} else if (flags & (AUXFLOW_FLAG_SYSCALL | AUXFLOW_FLAG_INTERRUPT) &&
		   is_kernel_address(turn->edge->from)) {
		stack->resume = leave_kernel(turn);
	} else if (!stack_is_at_marker(stack)) {
		stack->resume = top->return_address;
		stack_unwind(turn->mover, stack, stack->depth - 1);
	}
}

static void begin(const struct turn *turn, bool lost)
{
	struct stack *stack = turn->stack;
	bool stopped = stack->stopped && !lost;

	stack->stopped = false;
	if (!stack->started || !stopped) {
		open_at_target(turn, stack->started);
	} else if (stack_top(stack)->function == FUNCTION_GUEST) {
		stack_unwind(turn->mover, stack, stack->depth - 1);
		if (stack_top(stack)->function != turn->facts->to)
			stack_replace(turn->mover, stack, turn->facts->to,
				      entry_flags(turn->facts));
	} else {
		resume(turn, stack->resume);
	}
}

/* Beyond the limit calls are only counted. Returns false for an edge that leaves them all. */
static bool stays_too_deep(const struct turn *turn)
{
	struct stack *stack = turn->stack;
	const struct facts *facts = turn->facts;
	bool is_jump = facts->action == ACTION_JUMP;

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
		if (stack_top(stack)->return_address == edge->to && !stack_is_at_marker(stack) &&
		    !(facts->traits & FROM_STUB && stack_top(stack)->stub_return)) {
			stack->excess = 0;
			stack_leave_at(mover, stack, stack->now);
		} else {
			return_elsewhere(&turn);
		}
		break;
	case ACTION_JUMP:
		jump(&turn);
		break;
	case ACTION_BEGIN:
		begin(&turn, lost);
		break;
	case ACTION_END:
		stop(&turn);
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
		stack_replace(mover, stack, function, AUXFLOW_MOVE_PARTIAL);
	} else if (!lost && in_kernel &&
		   (depth = stack_find_function(stack, stack->depth, function))) {
		/* Switch records place the change of thread only roughly. */
		stack_unwind(mover, stack, depth);
	} else {
		stack_open(mover, stack, stack->started && (lost || !in_kernel));
		stack_enter(mover, stack, function, 0, AUXFLOW_MOVE_PARTIAL);
	}
}
