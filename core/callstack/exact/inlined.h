/*
 * Keeps the inlined frames that lie on a stack's top frame. Every taken branch of a function with
 * inlined code is a step, so between two steps a thread has run through its pieces in a row.
 */
#ifndef CALLSTACK_EXACT_INLINED_H
#define CALLSTACK_EXACT_INLINED_H

#include "callstack/exact/registers.h"
#include "srcline/inlining.h"

/* The innermost scope that has a frame on the top one, or NULL. */
static inline const struct scope *inlined_scope(const struct stack *stack)
{
	return stack_is_in_inlined(stack) ? stack->inlined[stack->inlined_count - 1].scope : NULL;
}

/* An amount for each instruction, so that a share of it needs no division. */
struct rate {
	uint64_t scaled; /* by 2 to the power of @shift, and rounded up */
	uint32_t shift;
};

HOT struct rate rate_of(uint64_t amount, uint32_t instructions)
{
	if (amount == instructions)
		return (struct rate){ 1, 0 };
	if (!amount)
		return (struct rate){ 0, 0 };

	uint32_t shift = (uint32_t)__builtin_clzll(amount) - !(amount >> 63);

	return (struct rate){ ((amount << shift) + instructions - 1) / instructions, shift };
}

HOT uint64_t share_at(struct rate rate, uint32_t instructions)
{
	return rate.scaled * instructions >> rate.shift;
}

/* Ends the inlined frames from number @first on, and adds @flags to their moves. */
HOT void inlined_leave(struct registers *regs, uint32_t first, uint8_t flags)
{
	for (uint32_t count = regs->stack->inlined_count; count > first; count--) {
		const struct inlined_frame *frame = &regs->stack->inlined[count - 1];

		registers_add_leave(regs, frame->scope->function, regs->depth + count,
				    inlined_flags(frame->flags | flags), frame->start, frame->self);
	}
	regs->stack->inlined_count = first;
}

/* The own weight of the frame at @depth of those on the top real one, which is at 0. */
HOT uint64_t *inlined_self(const struct registers *regs, uint32_t depth)
{
	return depth ? &regs->stack->inlined[regs->top->inlined_below + depth - 1].self
		     : &regs->top->self;
}

/* Makes the frames those of @piece, to whose instruction @index a branch has led. */
HOT void inlined_arrive(struct registers *regs, const struct piece *piece, uint32_t index)
{
	uint32_t below = regs->top->inlined_below, open = regs->stack->inlined_count - below;
	struct inlined_frame *frames = regs->stack->inlined + below;
	uint64_t entries = index ? 0 : piece->entries;
	uint32_t kept = open < piece->depth ? open : piece->depth;

	while (kept && frames[kept - 1].scope != piece->scopes[kept - 1])
		kept--;
	inlined_leave(regs, below + kept, 0);
	for (uint64_t bits = entries; UNLIKELY(bits && (uint32_t)__builtin_ctzll(bits) < kept);
	     bits &= bits - 1)
		frames[__builtin_ctzll(bits)].flags |= AUXFLOW_MOVE_CALLED;
	while (kept < piece->depth) {
		const struct scope *scope = piece->scopes[kept++];
		uint8_t flags = scope->flags |
				(entries & inlined_entry_bit(kept) ? AUXFLOW_MOVE_CALLED : 0);

		frames[kept - 1] = (struct inlined_frame){ scope, regs->now, 0, flags };
		registers_add_enter(regs, scope->function, regs->depth + below + kept,
				    inlined_flags(flags));
	}
	regs->stack->inlined_count = below + kept;
}

/* @self is the own weight of the frame on top, which only this keeps up. Returns the next. */
HOT uint64_t inlined_apply(struct registers *regs, const struct frame_change *change, uint64_t self)
{
	uint32_t number = regs->top->inlined_below + change->depth;
	struct inlined_frame *frame = &regs->stack->inlined[number - 1];

	if (change->kind == CHANGE_LEAVE) {
		registers_add_leave(regs, change->function, regs->depth + number,
				    inlined_flags(frame->flags), frame->start, self);
		return change->depth > 1 ? frame[-1].self : regs->top->self;
	}
	if (UNLIKELY(change->kind == CHANGE_CALL)) {
		frame->flags |= change->flags;
		return self;
	}
	*(change->depth > 1 ? &frame[-1].self : &regs->top->self) = self;
	frame->scope = change->scope;
	frame->start = regs->now;
	frame->flags = change->flags;
	registers_add_enter(regs, change->function, regs->depth + number,
			    inlined_flags(change->flags));
	return 0;
}

/* Straight code through several pieces. */
struct inlined_way {
	const struct frame_change *changes, *end;
	uint32_t first, length; /* in instructions of the symbol */
	uint32_t depth;
	uint64_t address; /* of the symbol, with details */
};

/* The frames share @tally and @span by their instructions. Returns the weight that they took. */
HOT uint64_t inlined_cross(struct registers *regs, struct inlined_way way, struct tally tally,
			   uint64_t span)
{
	const struct registers before = *regs;
	struct rate time = rate_of(span, way.length);
	struct rate weight = tally.weight == span ? time : rate_of(tally.weight, way.length);
	struct rate instructions = rate_of(tally.instructions, way.length);
	struct rate cycles = rate_of(tally.cycles, way.length);
	/* Only reports with details leave out short calls, and the other loops stay smaller. */
	bool drops_calls = regs->variant.details && span < regs->tracker->shortest;
	uint64_t given = 0,
		 self = *inlined_self(regs, regs->stack->inlined_count - regs->top->inlined_below);

	for (const struct frame_change *change = way.changes; change < way.end; change++) {
		uint32_t done = change->before - way.first;

		self += share_at(weight, done) - given;
		given = share_at(weight, done);
		if (drops_calls && change->to_leave && change + change->to_leave < way.end) {
			change += change->to_leave;
			given = share_at(weight, change->before - way.first);
			continue;
		}
		regs->now = before.now + share_at(time, done);
		if (regs->variant.details) {
			regs->instructions = before.instructions + share_at(instructions, done);
			regs->cycles = before.cycles + share_at(cycles, done);
			regs->stack->detail.address = way.address + change->offset;
		}
		self = inlined_apply(regs, change, self);
	}
	*inlined_self(regs, way.depth) = self;
	regs->instructions = before.instructions;
	regs->cycles = before.cycles;
	return given;
}

/* The clock seldom ticks, so the usual cases get loops of their own without any shares. */
HOT uint64_t inlined_cross_quickly(struct registers *regs, struct inlined_way way,
				   struct tally tally, uint64_t now)
{
	bool is_usual = !regs->variant.details && now == regs->now;

	if (is_usual && tally.weight == way.length)
		return inlined_cross(regs, way, (struct tally){ .weight = way.length }, 0);
	if (is_usual && !tally.weight)
		return inlined_cross(regs, way, (struct tally){ 0 }, 0);
	return inlined_cross(regs, way, tally, now - regs->now);
}

/* Beyond the limit a function has no inlined frames. A worker cannot know where that is. */
HOT bool inlined_make_room(struct registers *regs, const struct piece *piece)
{
	struct tracker *tracker = regs->tracker;
	uint32_t wanted = regs->top->inlined_below + piece->deepest;

	if (UNLIKELY(wanted > tracker->most_inlined)) {
		tracker->failed |= tracker->is_worker;
		return false;
	}
	return LIKELY(wanted < regs->stack->inlined_capacity) ||
	       stack_reserve(tracker, regs->stack, 0, wanted + 1);
}

/* Where straight code up to the edge began, as far as that is known. */
HOT struct position inlined_start(const struct stack *stack, const struct edge_info *info)
{
	const struct piece *piece = stack->position.piece, *last = info->from_piece;

	if (LIKELY(piece && piece->first == last->first &&
		   piece->before + stack->position.index <= last->before + info->from_index))
		return stack->position;
	return (struct position){ last, info->from_index };
}

HOT void inlined_run_pieces(struct registers *regs, const struct edge_info *info, uint64_t from,
			    struct tally tally, uint64_t now)
{
	struct position start = inlined_start(regs->stack, info);
	const struct piece *last = info->from_piece;
	struct inlined_way way = { start.piece->later_changes, last->later_changes,
				   .depth = last->depth,
				   .first = start.piece->before + start.index };

	/* An interrupt comes before its instruction has run. */
	way.length = last->before + info->from_index + (info->skip != 0) - way.first;
	if (regs->variant.details) {
		way.address = from - last->offsets[last->before + info->from_index];
		regs->stack->detail.address =
			way.address + (start.piece->start - last->first->start);
	}
	inlined_arrive(regs, start.piece, start.index);

	uint64_t given = way.changes < way.end ? inlined_cross_quickly(regs, way, tally, now) : 0;

	regs->stack->inlined_count = regs->top->inlined_below + last->depth;
	*inlined_self(regs, last->depth) += tally.weight - given;
}

/*
 * The thread has run from where its last step led to the start of the edge, at @from. This gives
 * @tally to the frames on the way, and moves the clock to @now.
 */
HOT void registers_run_up_to(struct registers *regs, const struct edge_info *info, uint64_t from,
			     struct tally tally, uint64_t now)
{
	/* A stub, and all beyond the limit of depth, weighs on whatever frame is on top. */
	bool is_own_code = info->from == regs->top->function;

	if (regs->variant.inlines && is_own_code && info->from_piece &&
	    inlined_make_room(regs, info->from_piece)) {
		inlined_run_pieces(regs, info, from, tally, now);
	} else if (!regs->variant.inlines || registers_inlined(regs) == regs->top->inlined_below) {
		regs->top->self += tally.weight;
	} else if (is_own_code) {
		inlined_leave(regs, regs->top->inlined_below, 0);
		regs->top->self += tally.weight;
	} else {
		regs->stack->inlined[regs->stack->inlined_count - 1].self += tally.weight;
	}
	registers_count(regs, tally);
	regs->now = now;
}

#endif
