/*
 * The members of a stack and of its tracker that change with nearly every step, as a value that the
 * compiler can keep in registers. While it is loaded, the members themselves are stale.
 */
#ifndef CALLSTACK_EXACT_REGISTERS_H
#define CALLSTACK_EXACT_REGISTERS_H

#include "callstack/exact/stack.h"

#define LIKELY(condition) __builtin_expect(!!(condition), true)
#define UNLIKELY(condition) __builtin_expect(!!(condition), false)

/* The tracker's options. Where they are constant, the compiler drops what is not asked for. */
struct variant {
	bool details, inlines, smooth;
};

struct registers {
	struct tracker *tracker;
	struct stack *stack;
	struct variant variant;

	struct frame *top;
	struct auxflow_move *next;
	uint64_t now;
	uint64_t instructions, cycles; /* only with details */
	uint32_t depth;
};

HOT struct registers registers_load(struct tracker *tracker, struct stack *stack,
				    struct variant variant)
{
	return (struct registers){ .tracker = tracker,
				   .stack = stack,
				   .variant = variant,
				   .top = stack_top(stack),
				   .next = tracker->next,
				   .now = stack->now,
				   .instructions = stack->detail.instructions,
				   .cycles = stack->detail.cycles,
				   .depth = stack->depth };
}

HOT void registers_store(const struct registers *regs)
{
	regs->tracker->next = regs->next;
	regs->stack->now = regs->now;
	regs->stack->depth = regs->depth;
	if (regs->variant.details) {
		regs->stack->detail.instructions = regs->instructions;
		regs->stack->detail.cycles = regs->cycles;
	}
}

HOT uint32_t registers_inlined(const struct registers *regs)
{
	return regs->variant.inlines ? regs->stack->inlined_count : 0;
}

HOT void registers_count(struct registers *regs, struct tally tally)
{
	regs->instructions += tally.instructions;
	regs->cycles += tally.cycles;
}

/*
 * Adds @move, with the stack's thread and time. It copies no struct that was just written in parts,
 * since the processor would wait for those.
 */
HOT void registers_add_move(struct registers *regs, struct auxflow_move move)
{
	struct auxflow_move *next = regs->next;

	move.thread = &regs->stack->public;
	move.time = regs->now;
	*next = move;
	if (regs->variant.details)
		*detail_of(next) =
			(struct auxflow_move_detail){ .instructions = regs->instructions,
						      .cycles = regs->cycles,
						      .address = regs->stack->detail.address,
						      .cpu = regs->stack->detail.cpu };
	if (UNLIKELY(++regs->next == regs->tracker->end)) {
		regs->tracker->next = regs->next;
		tracker_deliver(regs->tracker);
		regs->next = regs->tracker->next;
	}
}

#endif
