/* How the fast path passes one block, for each kind of output. */
#ifndef PT_PASSING_H
#define PT_PASSING_H

#include "pt/lane.h"

/* Constant in pt_drive(), so that the compiler drops what an output does not need. */
struct variant {
	enum pt_output output;
	bool counts, cycles;
	bool each_is_a_state;
};

/* Where each instruction is a step, the countdown guards the tape too. */
PT_INLINE bool has_budget(const struct pt_lane *lane, const struct pt_road *road,
			  struct variant variant, bool is_conditional)
{
	bool may_step = variant.output == PT_ALL_BRANCHES ||
			(variant.output == PT_SOME_BRANCHES && !is_conditional);

	return pt_likely(lane->left > (int64_t)lane->block->count) &&
	       (!may_step || pt_likely(lane->out < road->out_end));
}

PT_INLINE void count_step(struct pt_lane *lane, struct pt_road *road, struct variant variant,
			  struct auxflow_step *step)
{
	int64_t place = pt_lane_place(lane, road);

	step->instructions = (uint32_t)(place - road->counted);
	road->counted = place;
	if (!variant.cycles)
		return;

	uint64_t total = pt_cycles_so_far(road->v, road->d->config);

	step->cycles = total - road->v->cycles.reported;
	road->v->cycles.reported = total;
}

/* Passes the instructions before the block's branch. */
PT_INLINE void walk_block(struct pt_lane *lane, struct pt_road *road, struct variant variant)
{
	const struct pt_block *block = lane->block;

	lane->left -= block->count;
	lane->last = block;
	lane->moved |= variant.each_is_a_state && block->count > 1 ? PT_MOVED : 0;
	if (variant.output != PT_INSTRUCTIONS)
		return;

	struct auxflow_step step = { .time = road->now, .instructions = 1 };
	const struct auxflow_edge *const *edges = pt_block_facts(block)->instructions;

	step.kinds = road->kinds ^ (AUXFLOW_STEP_BRANCH | AUXFLOW_STEP_INSTRUCTION);
	for (uint32_t i = 0; i + 1 < block->count; i++) {
		step.edge = edges[i];
		*lane->out++ = step;
	}
	road->counted = pt_lane_place(lane, road) - 1;
}

/* Finishes a branch that is a state. @edge is NULL if it is not wanted. */
PT_INLINE void leave_block(struct pt_lane *lane, struct pt_road *road, struct variant variant,
			   const struct auxflow_edge *edge, bool taken)
{
	struct auxflow_step step = { .edge = edge, .time = road->now, .kinds = road->kinds };

	lane->moved = PT_MOVED;
	if (variant.output == PT_NOTHING)
		return;
	if (variant.output == PT_INSTRUCTIONS) {
		step.kinds ^= AUXFLOW_STEP_INSTRUCTION | (taken ? 0 : AUXFLOW_STEP_BRANCH);
		step.instructions = 1;
		road->counted = pt_lane_place(lane, road);
		road->counted -= variant.counts;
	}
	if (variant.counts && edge)
		count_step(lane, road, variant, &step);
	if (variant.cycles)
		road->kinds = road->usual_kinds;
	*lane->out = step;
	lane->out += variant.output == PT_SOME_BRANCHES ? edge != NULL : 1;
}

PT_INLINE bool take_direct(struct pt_lane *lane, struct pt_road *road, struct variant variant)
{
	struct pt_block *block = lane->block;

	if (pt_unlikely(road->depth == PT_LANE_CALLS))
		return false;
	road->calls[road->depth] = block;
	road->depth += block->kind == PT_BLOCK_CALL;
	walk_block(lane, road, variant);
	leave_block(lane, road, variant, block->edge, true);
	lane->block = block->next[1];
	return true;
}

PT_INLINE void pop_return(struct pt_road *road)
{
	struct pt_returns *older = &road->d->state->returns;

	if (pt_likely(road->depth))
		road->depth--;
	else if (older->depth)
		older->depth--;
}

/* The lane must have room for one more call. */
PT_INLINE void track_indirect(struct pt_road *road, struct pt_block *block)
{
	road->calls[road->depth] = block;
	road->depth += block->kind == PT_BLOCK_INDIRECT_CALL;
	if (block->kind == PT_BLOCK_RETURN)
		pop_return(road);
}

#endif
