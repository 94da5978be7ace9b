/* An edge that is being followed, and what the rules for it share. */
#ifndef CALLSTACK_EXACT_TURN_H
#define CALLSTACK_EXACT_TURN_H

#include "callstack/exact/stack.h"

struct turn {
	struct mover *mover;
	struct stack *stack;
	const struct auxflow_edge *edge;
	const struct facts *facts;
};

static inline const struct function *function_of(const struct turn *turn, uint32_t function)
{
	return &turn->mover->functions.items[function];
}

static inline const struct function *function_in(const struct turn *turn, uint32_t depth)
{
	return function_of(turn, turn->stack->frames[depth].function);
}

static inline const struct auxflow_space *user_space(const struct turn *turn)
{
	return turn->stack->task ? turn->stack->task->space : NULL;
}

static inline uint8_t entry_flags(const struct facts *facts)
{
	return facts->traits & TO_ENTRY ? AUXFLOW_MOVE_CALLED : AUXFLOW_MOVE_PARTIAL;
}

static inline void open_at_target(const struct turn *turn, bool after_gap)
{
	stack_open(turn->mover, turn->stack, after_gap);
	stack_enter(turn->mover, turn->stack, turn->facts->to, 0, entry_flags(turn->facts));
}

static inline void infer_target(const struct turn *turn)
{
	coroutine_return(turn->mover, turn->stack, turn->edge->to, turn->facts->to);
}

static inline bool returns_to_frame(const struct turn *turn)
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

/* switches.c */
void turn_call_go_runtime(const struct turn *turn, uint64_t return_address);
/* An indirect jump into the middle of another function. */
void turn_jump_far(const struct turn *turn);
void turn_switch_stacks(const struct turn *turn);

/* resume.c */
void turn_return_to_user(const struct turn *turn);
void turn_stop(const struct turn *turn);
void turn_begin(const struct turn *turn, bool lost);

#endif
