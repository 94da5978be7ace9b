#include "callstack/exact/inlined.h"

#include "srcline/inlining.h"

/* A way through some pieces, and how much of its tally has been given out. */
struct way {
	struct tally all, given;
	uint64_t start, span;
	uint64_t length; /* in instructions */
};

/* Leaves and enters frames until those on the top one are @scope and its callers. */
static void move_to(struct tracker *tracker, struct stack *stack, const struct scope *scope)
{
	uint32_t below = stack_top(stack)->inlined_below, open = stack->inlined_count - below;

	for (; scope && below + scope->depth > tracker->most_inlined; scope = scope->caller)
		tracker->failed |= tracker->is_worker;

	const struct scope *kept = scope;
	uint32_t end = below + (scope ? scope->depth : 0);

	while (kept &&
	       (kept->depth > open || stack->inlined[below + kept->depth - 1].scope != kept))
		kept = kept->caller;
	stack_leave_inlined(tracker, stack, below + (kept ? kept->depth : 0), stack->now, 0);
	if (end > stack->inlined_capacity && !stack_reserve(tracker, stack, 0, end))
		return;
	for (; scope != kept; scope = scope->caller)
		stack->inlined[below + scope->depth - 1] =
			(struct inlined_frame){ scope, stack->now, 0, scope->flags };
}

/* Makes the frames those of @piece. The thread is at its instruction @index. */
static void enter_piece(struct tracker *tracker, struct stack *stack, const struct piece *piece,
			uint32_t index)
{
	uint32_t below = stack_top(stack)->inlined_below;
	uint32_t end = below + (piece->scope ? piece->scope->depth : 0);

	if (inlined_scope(stack) != piece->scope)
		move_to(tracker, stack, piece->scope);
	end = end < tracker->most_inlined ? end : tracker->most_inlined;
	if (tracker->failed)
		return;
	for (uint32_t i = below; piece->entries && !index && i < end; i++)
		if (piece->entries & inlined_entry_bit(i - below + 1))
			stack->inlined[i].flags |= AUXFLOW_MOVE_CALLED;
	while (stack->inlined_count < end) {
		const struct inlined_frame *frame = &stack->inlined[stack->inlined_count++];

		tracker_add(tracker, (struct auxflow_move){ &stack->public, stack->now, 0, 0,
							    frame->scope->function,
							    stack_height(stack), AUXFLOW_MOVE_ENTER,
							    inlined_flags(frame->flags) });
	}
}

static uint64_t share_of(const struct way *way, uint64_t all, uint64_t done)
{
	if (!all || all == way->length)
		return all ? done : 0;
	return all / way->length * done + all % way->length * done / way->length;
}

/* The top frame has run until @done of the way's instructions are behind it. */
static void advance(struct stack *stack, struct way *way, uint64_t done)
{
	struct tally reached = { share_of(way, way->all.weight, done),
				 share_of(way, way->all.instructions, done),
				 share_of(way, way->all.cycles, done) };

	stack_weigh(stack, (struct tally){ reached.weight - way->given.weight,
					   reached.instructions - way->given.instructions,
					   reached.cycles - way->given.cycles });
	way->given = reached;
	stack->now = way->start + share_of(way, way->span, done);
}

static bool leads_to(const struct position *position, const struct edge_info *info)
{
	const struct piece *piece = position->piece;

	return piece && piece->first == info->from_piece->first &&
	       piece->before + position->index <= info->from_piece->before + info->from_index;
}

static void run_through_pieces(struct tracker *tracker, struct stack *stack,
			       const struct edge_info *info, uint64_t from,
			       const struct tally *tally, uint64_t now)
{
	const struct piece *piece = stack->position.piece, *last = info->from_piece;
	uint32_t first = piece->before + stack->position.index;
	/* An interrupt comes before its instruction has run. */
	struct way way = { .all = *tally,
			   .start = stack->now,
			   .span = now - stack->now,
			   .length = last->before + info->from_index + (info->skip != 0) - first };
	uint64_t bias = tracker->options.details ? from - piece_offset(last, info->from_index) : 0;

	stack->detail.address = bias + piece->start;
	enter_piece(tracker, stack, piece, stack->position.index);
	while (piece != last) {
		piece++;
		advance(stack, &way, piece->before - first);
		stack->detail.address = bias + piece->start;
		enter_piece(tracker, stack, piece, 0);
	}
	stack_weigh(stack, (struct tally){ tally->weight - way.given.weight,
					   tally->instructions - way.given.instructions,
					   tally->cycles - way.given.cycles });
}

void inlined_run(struct tracker *tracker, struct stack *stack, const struct edge_info *info,
		 uint64_t from, const struct tally *tally, uint64_t now)
{
	const struct frame *top = stack_top(stack);
	/* A stub, and all that lies beyond the limit of depth, weighs on whatever frame is on top.
	 */
	bool is_own_code = info->from == top->function;

	if (is_own_code && info->from_piece) {
		if (!leads_to(&stack->position, info))
			stack->position = (struct position){ info->from_piece, info->from_index };
		run_through_pieces(tracker, stack, info, from, tally, now);
	} else {
		if (is_own_code)
			stack_leave_inlined(tracker, stack, top->inlined_below, stack->now, 0);
		stack_weigh(stack, *tally);
	}
	stack->now = now;
}
