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
	bool announces; /* every branch is a move too */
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
 * Fills in the next move. These functions store member by member: the copy of a struct that was
 * just written in parts makes the processor wait, and that doubled the time of a step.
 */
HOT void registers_begin_move(struct registers *regs, enum auxflow_move_kind kind,
			      uint32_t function, uint32_t depth, uint8_t flags)
{
	struct auxflow_move *move = regs->next;

	move->thread = &regs->stack->public;
	move->time = regs->now;
	move->start = move->self = 0;
	move->function = function;
	move->depth = (uint16_t)depth;
	move->kind = (uint8_t)kind;
	move->flags = flags;
	if (!regs->variant.details)
		return;

	struct auxflow_move_detail *detail = detail_of(move);

	detail->instructions = regs->instructions;
	detail->cycles = regs->cycles;
	detail->address = regs->stack->detail.address;
	detail->cpu = regs->stack->detail.cpu;
	detail->size = 0;
	detail->reserved = 0;
}

HOT void registers_end_move(struct registers *regs)
{
	if (UNLIKELY(++regs->next == regs->tracker->end)) {
		regs->tracker->next = regs->next;
		tracker_deliver(regs->tracker);
		regs->next = regs->tracker->next;
	}
}

HOT void registers_add_enter(struct registers *regs, uint32_t function, uint32_t depth,
			     uint8_t flags)
{
	registers_begin_move(regs, AUXFLOW_MOVE_ENTER, function, depth, flags);
	registers_end_move(regs);
}

HOT void registers_add_leave(struct registers *regs, uint32_t function, uint32_t depth,
			     uint8_t flags, uint64_t start, uint64_t self)
{
	registers_begin_move(regs, AUXFLOW_MOVE_LEAVE, function, depth, flags);
	regs->next->start = start;
	regs->next->self = self;
	registers_end_move(regs);
}

/* Adds the AUXFLOW_MOVE_STEP for a step at @time. */
HOT void registers_announce(struct registers *regs, const struct auxflow_run *run,
			    const struct auxflow_step *step, uint64_t time)
{
	uint32_t inlined = registers_inlined(regs);
	uint32_t function = inlined > regs->top->inlined_below
				    ? regs->stack->inlined[inlined - 1].scope->function
				    : regs->top->function;

	registers_begin_move(regs, AUXFLOW_MOVE_STEP, function, regs->depth + inlined, 0);
	regs->next->time = time;
	detail_of(regs->next)->run = run;
	detail_of(regs->next)->index = (uint32_t)(step - run->steps);
	registers_end_move(regs);
}

#endif
