/*
 * The rules for what an edge does to a stack. The rest of the module calls stack_locate() and
 * stack_follow(); the other names are shared among rules.c, resume.c and switches.c.
 */
#ifndef CALLSTACK_EXACT_RULES_H
#define CALLSTACK_EXACT_RULES_H

#include "callstack/exact/coroutines.h"

/* An edge that is being followed. */
struct transition {
	struct tracker *tracker;
	struct stack *stack;
	const struct auxflow_edge *edge;
	const struct edge_info *info;
};

static inline const struct function *function_of(const struct transition *transition,
						 uint32_t function)
{
	return functions_get(transition->tracker->functions, function);
}

static inline const struct function *function_in(const struct transition *transition,
						 uint32_t depth)
{
	return function_of(transition, transition->stack->frames[depth].function);
}

static inline const struct auxflow_space *user_space(const struct transition *transition)
{
	return transition->stack->task ? transition->stack->task->space : NULL;
}

static inline uint8_t entry_flags(const struct edge_info *info)
{
	return info->traits & TO_ENTRY ? AUXFLOW_MOVE_CALLED : AUXFLOW_MOVE_PARTIAL;
}

static inline void open_at_target(const struct transition *transition, bool after_gap)
{
	stack_open(transition->tracker, transition->stack, after_gap);
	stack_enter(transition->tracker, transition->stack, transition->info->to, 0,
		    entry_flags(transition->info));
}

static inline void infer_target(const struct transition *transition)
{
	transition->stack->detail.address = transition->edge->to - 1;
	coroutine_return(transition->tracker, transition->stack, transition->edge->to,
			 transition->info->to);
}

static inline bool returns_to_frame(const struct transition *transition)
{
	uint32_t depth = stack_find_return(transition->stack, transition->stack->depth,
					   transition->edge->to);

	if (depth)
		stack_unwind(transition->tracker, transition->stack, depth - 1);
	/* The frame that made the call may have been one that is not known. */
	if (depth && stack_is_at_marker(transition->stack) && transition->stack->started &&
	    !(transition->info->traits & TO_STUB))
		stack_enter(transition->tracker, transition->stack, transition->info->to, 0,
			    AUXFLOW_MOVE_PARTIAL);
	return depth;
}

/*
 * Makes the top frame that of the edge's start. @unbroken says that this thread ran just
 * before, and @lost that trace is missing there.
 */
void stack_locate(struct tracker *tracker, struct stack *stack, const struct edge_info *info,
		  bool unbroken, bool lost);
/* Then follows the edge. */
void stack_follow(struct tracker *tracker, struct stack *stack, const struct auxflow_edge *edge,
		  const struct edge_info *info, bool lost);

/*
 * Whether following the edge would read and change nothing but the frames above @base, and the
 * notes and the call through a stub of that one. It must start in the top frame or in a stub, or
 * pass the next test.
 */
bool stack_stays_above(const struct tracker *tracker, const struct stack *stack, uint32_t base,
		       const struct auxflow_edge *edge, const struct edge_info *info);

/* The same for stack_locate() in an unbroken trace, for an edge that starts in another function. */
bool stack_locates_above(const struct stack *stack, uint32_t base, const struct edge_info *info);

/* switches.c */
void follow_call_go_runtime(const struct transition *transition, uint64_t return_address);
/* An indirect jump into the middle of another function. */
void follow_jump_far(const struct transition *transition);
void follow_switch_stacks(const struct transition *transition);

/* resume.c */
void follow_return_to_user(const struct transition *transition);
void follow_stop(const struct transition *transition);
void follow_begin(const struct transition *transition, bool lost);

#endif
