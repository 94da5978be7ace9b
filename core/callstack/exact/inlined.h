/*
 * Keeps the inlined frames that lie on a stack's top frame. Every taken branch of a function with
 * inlined code is a step, so between two steps a thread has run through its pieces in a row.
 */
#ifndef CALLSTACK_EXACT_INLINED_H
#define CALLSTACK_EXACT_INLINED_H

#include "callstack/exact/stack.h"

/*
 * Goes from the stack's position to the start of the edge, at @from, and moves its clock to @now.
 * The frames on the way share @tally and the time by their instructions.
 */
void inlined_run(struct tracker *tracker, struct stack *stack, const struct edge_info *info,
		 uint64_t from, const struct tally *tally, uint64_t now);

/* The innermost scope that has a frame on the top one, or NULL. */
static inline const struct scope *inlined_scope(const struct stack *stack)
{
	return stack_is_in_inlined(stack) ? stack->inlined[stack->inlined_count - 1].scope : NULL;
}

#endif
