/* How the fast path passes one block, for each kind of output. */
#ifndef PT_FAST_BLOCKS_H
#define PT_FAST_BLOCKS_H

#include "pt/fast/registers.h"

/* Constant in pt_drive(), so that the compiler drops what an output does not need. */
struct variant {
	enum pt_output output;
	bool counts, cycles;
	bool each_is_a_state;
};

/* Where each instruction is a step, the countdown guards the tape too. */
PT_INLINE bool has_budget(const struct pt_registers *regs, const struct pt_frame *frame,
			  struct variant variant, bool is_conditional)
{
	bool may_step = variant.output == PT_ALL_BRANCHES ||
			(variant.output == PT_SOME_BRANCHES && !is_conditional);

	return pt_likely(regs->left > (int64_t)regs->block->count) &&
	       (!may_step || pt_likely(regs->out < frame->out_end));
}

PT_INLINE void count_step(struct pt_registers *regs, struct pt_frame *frame, struct variant variant,
			  struct auxflow_step *step)
{
	int64_t place = pt_fast_place(regs, frame);

	step->instructions = (uint32_t)(place - frame->counted);
	frame->counted = place;
	if (!variant.cycles)
		return;

	uint64_t total = pt_cycles_so_far(frame->v, frame->d->config);

	step->cycles = total - frame->v->cycles.reported;
	frame->v->cycles.reported = total;
}

/* Passes the instructions before the block's branch. */
PT_INLINE void walk_block(struct pt_registers *regs, struct pt_frame *frame, struct variant variant)
{
	const struct pt_block *block = regs->block;

	regs->left -= block->count;
	regs->last = block;
	regs->moved |= variant.each_is_a_state && block->count > 1 ? PT_MOVED : 0;
	if (variant.output != PT_INSTRUCTIONS)
		return;

	struct auxflow_step step = { .time = frame->now, .instructions = 1 };
	const struct auxflow_edge *const *edges = pt_block_facts(block)->instructions;

	step.kinds = frame->kinds ^ (AUXFLOW_STEP_BRANCH | AUXFLOW_STEP_INSTRUCTION);
	for (uint32_t i = 0; i + 1 < block->count; i++) {
		step.edge = edges[i];
		*regs->out++ = step;
	}
	frame->counted = pt_fast_place(regs, frame) - 1;
}

/* Finishes a branch that is a state. @edge is NULL if it is not wanted. */
PT_INLINE void leave_block(struct pt_registers *regs, struct pt_frame *frame,
			   struct variant variant, const struct auxflow_edge *edge, bool taken)
{
	struct auxflow_step step = { .edge = edge, .time = frame->now, .kinds = frame->kinds };

	regs->moved = PT_MOVED;
	if (variant.output == PT_NOTHING)
		return;
	if (variant.output == PT_INSTRUCTIONS) {
		step.kinds ^= AUXFLOW_STEP_INSTRUCTION | (taken ? 0 : AUXFLOW_STEP_BRANCH);
		step.instructions = 1;
		frame->counted = pt_fast_place(regs, frame);
		frame->counted -= variant.counts;
	}
	if (variant.counts && edge)
		count_step(regs, frame, variant, &step);
	if (variant.cycles)
		frame->kinds = frame->usual_kinds;
	*regs->out = step;
	regs->out += variant.output == PT_SOME_BRANCHES ? edge != NULL : 1;
}

PT_INLINE bool take_direct(struct pt_registers *regs, struct pt_frame *frame,
			   struct variant variant)
{
	struct pt_block *block = regs->block;

	if (pt_unlikely(frame->depth == PT_FAST_CALLS))
		return false;
	frame->calls[frame->depth] = block;
	frame->depth += block->kind == PT_BLOCK_CALL;
	walk_block(regs, frame, variant);
	leave_block(regs, frame, variant, block->edge, true);
	regs->block = block->next[1];
	return true;
}

PT_INLINE void pop_return(struct pt_frame *frame)
{
	struct pt_returns *older = &frame->d->state->returns;

	if (pt_likely(frame->depth))
		frame->depth--;
	else if (older->depth)
		older->depth--;
}

/* The lane must have room for one more call. */
PT_INLINE void track_indirect(struct pt_frame *frame, struct pt_block *block)
{
	frame->calls[frame->depth] = block;
	frame->depth += block->kind == PT_BLOCK_INDIRECT_CALL;
	if (block->kind == PT_BLOCK_RETURN)
		pop_return(frame);
}

#endif
