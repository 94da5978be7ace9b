/* How the fast path passes one block, for each kind of output. */
#ifndef PT_FAST_BLOCKS_H
#define PT_FAST_BLOCKS_H

#include "pt/fast/registers.h"

/* Constant in pt_fast_loop(), so that the compiler drops what an output does not need. */
struct variant {
	enum pt_output output;
	bool counts, cycles;
	bool each_is_a_state;
	bool some_conditionals; /* with PT_SOME_BRANCHES: one that has an edge is a step too */
};

/* Where each instruction is a step, the countdown guards the step buffer too. */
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

/* The same without cycles, and without a branch on @is_kept, which no predictor can know. */
PT_INLINE void count_if_kept(const struct pt_registers *regs, struct pt_frame *frame,
			     struct auxflow_step *step, bool is_kept)
{
	int64_t uncounted = pt_fast_place(regs, frame) - frame->counted;

	step->instructions = (uint32_t)uncounted;
	frame->counted += uncounted & -(int64_t)is_kept;
}

/* Passes the instructions before the block's branch. */
PT_INLINE void walk_block(struct pt_registers *regs, struct pt_frame *frame, struct variant variant)
{
	const struct code_block *block = regs->block;

	regs->left -= block->count;
	regs->last = block;
	regs->moved |= variant.each_is_a_state && block->count > 1 ? PT_MOVED : 0;
	if (variant.output != PT_INSTRUCTIONS)
		return;

	struct auxflow_step step = { .time = frame->now, .instructions = 1 };
	const struct auxflow_edge *edges = code_block_instructions(block);

	step.kinds = frame->kinds ^ (AUXFLOW_STEP_BRANCH | AUXFLOW_STEP_INSTRUCTION);
	for (uint32_t i = 0; i + 1 < block->count; i++) {
		step.edge = &edges[i];
		prepare_later_stores(regs->out);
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
	if (variant.counts && !variant.cycles)
		count_if_kept(regs, frame, &step, edge != NULL);
	else if (variant.counts && edge)
		count_step(regs, frame, variant, &step);
	if (variant.cycles)
		frame->kinds = frame->usual_kinds;
	prepare_later_stores(regs->out);
	*regs->out = step;
	regs->out += variant.output == PT_SOME_BRANCHES ? edge != NULL : 1;
}

/* There must be room for one more call. */
PT_INLINE void push_if_call(struct pt_frame *frame, struct code_block *block, bool is_call)
{
	frame->calls[frame->depth] = (struct pt_call){ block, frame->walker->base };
	frame->depth += is_call;
}

PT_INLINE bool take_direct(struct pt_registers *regs, struct pt_frame *frame,
			   struct variant variant, uint8_t kind)
{
	struct code_block *block = regs->block;

	if (pt_unlikely(frame->depth == PT_FAST_CALLS))
		return false;
	push_if_call(frame, block, kind == BLOCK_CALL);
	frame->directs[frame->direct_count++ % PT_FAST_DIRECTS] = block;
	walk_block(regs, frame, variant);
	leave_block(regs, frame, variant, code_load(block->edge), true);
	regs->block = code_load(block->next[1]);
	return true;
}

/* Finishes a branch whose target may lie in another region. */
PT_INLINE void leave_for(struct pt_registers *regs, struct pt_frame *frame, struct variant variant,
			 struct code_target target)
{
	leave_block(regs, frame, variant, target.edge, true);
	regs->block = target.block;
	if (variant.output == PT_NOTHING) {
		frame->walker->base = target.base;
	} else if (pt_unlikely(target.base != frame->walker->base)) {
		struct code_target in_memory = target;

		pt_fast_change_region(frame, regs->out, &in_memory);
	}
}

/* Passes a direct branch out of the region, or puts a patched block's version in its place. */
PT_INLINE bool take_unlinked(struct pt_registers *regs, struct pt_frame *frame,
			     struct variant variant, uint8_t kind)
{
	if (kind == BLOCK_PATCHED) {
		struct code_block *version = code_unpatch(frame->walker, regs->block);

		regs->block = version ? version : regs->block;
		return version;
	}
	if ((kind != BLOCK_JUMP_OUT && kind != BLOCK_CALL_OUT) || frame->depth == PT_FAST_CALLS)
		return false;

	struct code_target target = code_leave(frame->walker, regs->block);

	if (!target.block)
		return false;
	push_if_call(frame, regs->block, kind == BLOCK_CALL_OUT);
	walk_block(regs, frame, variant);
	leave_for(regs, frame, variant, target);
	return true;
}

PT_INLINE bool take_without_trace(struct pt_registers *regs, struct pt_frame *frame,
				  struct variant variant, uint8_t kind)
{
	return pt_likely(kind == BLOCK_JUMP || kind == BLOCK_CALL)
		       ? take_direct(regs, frame, variant, kind)
		       : take_unlinked(regs, frame, variant, kind);
}

PT_INLINE void pop_return(struct pt_frame *frame)
{
	struct pt_returns *older = &frame->d->state->returns;

	if (pt_likely(frame->depth))
		frame->depth--;
	else if (older->depth)
		older->depth--;
}

/* There must be room for one more call. */
PT_INLINE void track_indirect(struct pt_frame *frame, struct code_block *block, uint8_t kind)
{
	push_if_call(frame, block, kind == BLOCK_INDIRECT_CALL);
	if (kind == BLOCK_RETURN)
		pop_return(frame);
}

PT_INLINE bool is_indirect(uint8_t kind)
{
	return kind >= BLOCK_RETURN && kind <= BLOCK_INDIRECT_CALL;
}

#endif
