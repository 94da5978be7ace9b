#include "callstack/exact/stack.h"

#include <stdlib.h>

/* An interpreter may go from each of its handlers to the next by a tail call. */
#define LONGEST_CHAIN 32

_Static_assert(sizeof(struct auxflow_move) == sizeof(struct auxflow_move_detail),
	       "auxflow_move_detail() counts in moves");

bool tracker_init(struct tracker *tracker, struct edges *edges, size_t count)
{
	tracker->functions = edges->functions;
	tracker->moves = tracker->next =
		malloc((AUXFLOW_MOST_MOVES + count) * sizeof(*tracker->moves));
	tracker->end = tracker->moves ? tracker->moves + count : NULL;
	return tracker->moves && info_cache_init(&tracker->edges, edges);
}

void tracker_free(struct tracker *tracker)
{
	free(tracker->moves);
	info_cache_free(&tracker->edges);
}

void tracker_deliver(struct tracker *tracker)
{
	size_t count = (size_t)(tracker->next - tracker->moves);

	tracker->next = tracker->moves;
	tracker->failed |= tracker->is_worker;
	if (count && !tracker->failed)
		tracker->failed = tracker->options.take(tracker->options.self, tracker->moves,
							count, tracker->error);
}

void tracker_out_of_memory(struct tracker *tracker)
{
	if (!tracker->failed)
		auxflow_out_of_memory(tracker->error);
	tracker->failed = true;
}

static void announce(struct tracker *tracker, struct stack *stack, enum auxflow_move_kind kind,
		     uint32_t depth, bool after_gap)
{
	tracker_add(tracker,
		    (struct auxflow_move){ .thread = &stack->public,
					   .time = stack->now,
					   .depth = (uint16_t)(depth + stack->inlined_count),
					   .kind = kind,
					   .flags = after_gap ? AUXFLOW_MOVE_GAP : 0 });
}

/* The capacity never passes the deepest call, so that one comparison guards both. */
bool stack_reserve(struct tracker *tracker, struct stack *stack, size_t frames, size_t inlined)
{
	size_t wanted = 2 * frames < DEEPEST_CALL ? 2 * frames : DEEPEST_CALL;

	if (inlined > stack->inlined_capacity &&
	    auxflow_grow(&stack->inlined, &stack->inlined_capacity, inlined,
			 sizeof(*stack->inlined))) {
		tracker_out_of_memory(tracker);
		return false;
	}
	if (frames <= stack->capacity || stack->capacity == DEEPEST_CALL)
		return true;

	struct frame *larger =
		realloc(stack->frames,
			(wanted == DEEPEST_CALL ? AUXFLOW_MAX_DEPTH : wanted) * sizeof(*larger));

	if (!larger) {
		tracker_out_of_memory(tracker);
		return false;
	}
	stack->frames = larger;
	stack->capacity = wanted;
	return true;
}

static bool make_room(struct tracker *tracker, struct stack *stack)
{
	return stack_reserve(tracker, stack, stack->depth + 2, 0);
}

void stack_leave_inlined(struct tracker *tracker, struct stack *stack, uint32_t first,
			 uint64_t time, uint8_t flags)
{
	for (; stack->inlined_count > first; stack->inlined_count--) {
		const struct inlined_frame *frame = &stack->inlined[stack->inlined_count - 1];

		tracker_add(tracker, (struct auxflow_move){ &stack->public, time, frame->start,
							    frame->self, frame->scope->function,
							    stack_height(stack), AUXFLOW_MOVE_LEAVE,
							    inlined_flags(frame->flags | flags) });
	}
}

void stack_count_call(struct tracker *tracker, struct stack *stack, uint32_t function)
{
	const struct function *item = functions_get(tracker->functions, function);

	if (item->role == ROLE_STUB)
		return;
	stack_place(tracker, stack, function, 0,
		    AUXFLOW_MOVE_CALLED | AUXFLOW_MOVE_PARTIAL | item->flags);
	stack_leave_at(tracker, stack, stack->now);
}

void stack_enter_at_limit(struct tracker *tracker, struct stack *stack, uint32_t function,
			  uint64_t return_address, uint8_t flags)
{
	if (!stack->excess && !make_room(tracker, stack))
		return;
	if (!stack->excess && stack->depth + 1 < DEEPEST_CALL) {
		stack_push(tracker, stack, function, return_address, flags);
		return;
	}
	if (!stack->excess++) {
		tracker->totals.too_deep++;
		stack_push(tracker, stack, FUNCTION_TOO_DEEP, return_address, flags);
	}
	if (flags & AUXFLOW_MOVE_CALLED)
		stack_count_call(tracker, stack, function);
}

static void leave_above(struct tracker *tracker, struct stack *stack, uint32_t depth, uint64_t time,
			uint8_t flags)
{
	while (stack->depth > depth) {
		stack_top(stack)->flags |= flags;
		stack_leave_at(tracker, stack, time);
		stack->excess = 0;
	}
}

/* Whether the top frame's function has already had a frame in its chain of tail calls. */
static bool repeats(const struct stack *stack, uint32_t called)
{
	for (uint32_t i = called; i < stack->depth; i++)
		if (stack->frames[i].function == stack->frames[stack->depth].function)
			return true;
	return false;
}

void stack_tail_call(struct tracker *tracker, struct stack *stack, uint32_t function, uint8_t flags)
{
	uint32_t called = stack_called(stack);
	bool has_caller = !stack_is_at_marker(stack);

	if (stack->excess)
		return;
	/* A jump back into the middle of a function of the chain is no new call. */
	for (uint32_t i = stack->depth; has_caller && flags & AUXFLOW_MOVE_PARTIAL && i >= called;
	     i--)
		if (stack->frames[i].function == function) {
			leave_above(tracker, stack, i, stack->now, 0);
			return;
		}
	/* Tail recursion needs no stack, so its frames must not add up here either. */
	if (stack->depth - called >= LONGEST_CHAIN - 1 || repeats(stack, called))
		leave_above(tracker, stack, stack->depth - 1, stack->now, AUXFLOW_MOVE_PARTIAL);
	stack_enter(tracker, stack, function, 0, flags);
	if (has_caller && !tracker->failed)
		stack_top(stack)->notes = FRAME_TAIL;
}

void stack_replace(struct tracker *tracker, struct stack *stack, uint32_t function, uint8_t flags)
{
	uint32_t called = stack_called(stack);
	struct frame old = stack->frames[called];

	if (!stack_is_at_marker(stack))
		leave_above(tracker, stack, called - 1, stack->now, 0);
	stack_enter(tracker, stack, function, old.return_address, flags);
	stack_top(stack)->notes = old.notes & FRAME_SIGNAL;
}

/* The upper segment has no frames. The frames below it and above @depth ended unseen. */
static void drop_marker(struct tracker *tracker, struct stack *stack, uint32_t depth)
{
	stack->depth--;
	stack->marker = 0;
	leave_above(tracker, stack, depth, stack->segments[1].last_seen, AUXFLOW_MOVE_PARTIAL);
}

void stack_unwind(struct tracker *tracker, struct stack *stack, uint32_t depth)
{
	bool attaches = depth < stack->marker;

	leave_above(tracker, stack, attaches ? stack->marker : depth, stack->now, 0);
	if (attaches) {
		drop_marker(tracker, stack, depth);
		announce(tracker, stack, AUXFLOW_MOVE_ATTACH, depth, false);
	}
}

void stack_infer(struct tracker *tracker, struct stack *stack, uint32_t function)
{
	struct segment *segment = &stack->segments[stack->marker != 0];
	uint8_t flags = AUXFLOW_MOVE_PARTIAL | AUXFLOW_MOVE_INFERRED |
			functions_get(tracker->functions, function)->flags;

	leave_above(tracker, stack, stack->marker, stack->now, 0);
	if (segment->inferred == AUXFLOW_MAX_DEPTH || !make_room(tracker, stack)) {
		stack_enter(tracker, stack, function, 0, AUXFLOW_MOVE_PARTIAL);
		return;
	}
	segment->inferred++;
	stack->frames[++stack->depth] =
		(struct frame){ .start = segment->start,
				.function = function,
				.flags = flags,
				.inlined_below = (uint16_t)stack->inlined_count };
	tracker_add(tracker,
		    (struct auxflow_move){ &stack->public, stack->now, segment->start, 0, function,
					   stack_height(stack), AUXFLOW_MOVE_INFER, flags });
}

static void begin_segment(struct tracker *tracker, struct stack *stack, bool after_gap)
{
	*stack_top(stack) = (struct frame){ .inlined_below = (uint16_t)stack->inlined_count };
	stack->marker = stack->depth;
	stack->segments[stack->marker != 0] = (struct segment){ .start = stack->now,
								.last_seen = stack->last_seen,
								.after_gap = after_gap };
	stack->started = true;
	stack->detail.address = 0;
	announce(tracker, stack, AUXFLOW_MOVE_OPEN, stack->depth, after_gap);
	stack->now += tracker->options.smooth;
}

/*
 * Ends an upper segment that has not returned to the frames below it. It goes where its first
 * function also is, and failing that on top if no trace was lost. Returns whether it found a place.
 */
static bool end_upper(struct tracker *tracker, struct stack *stack)
{
	uint32_t marker = stack->marker, same = 0;

	if (stack->depth > marker)
		same = stack_find_function(stack, marker, stack->frames[marker + 1].function);
	leave_above(tracker, stack, marker, stack->now, AUXFLOW_MOVE_PARTIAL | tracker->end_flags);
	if (same || !stack->segments[1].after_gap) {
		stack_unwind(tracker, stack, same ? same - 1 : marker - 1);
		return true;
	}
	stack->detail.address = 0;
	stack_infer(tracker, stack, FUNCTION_GAP);
	leave_above(tracker, stack, marker, stack->now, AUXFLOW_MOVE_PARTIAL);
	drop_marker(tracker, stack, marker - 1);
	announce(tracker, stack, AUXFLOW_MOVE_CLOSE, marker, true);
	return false;
}

/* After a gap the next segment may return to these frames, so they are entered again below it. */
static void lower_upper(struct tracker *tracker, struct stack *stack, bool after_gap)
{
	uint32_t first = stack->marker + 1, last = stack->depth;
	uint64_t now = stack->now;

	after_gap |= stack->segments[1].after_gap;
	stack->now = stack->last_seen;
	if (end_upper(tracker, stack) && after_gap)
		for (uint32_t i = first; i <= last; i++) {
			struct frame old = stack->frames[i];

			stack->detail.address = old.return_address - (old.return_address != 0);
			stack_enter(tracker, stack, old.function, old.return_address,
				    AUXFLOW_MOVE_PARTIAL);
			stack_top(stack)->notes = old.notes;
		}
	stack->last_seen = stack->now;
	stack->now = now > stack->now ? now : stack->now;
}

void stack_open(struct tracker *tracker, struct stack *stack, bool after_gap)
{
	if (stack->marker)
		lower_upper(tracker, stack, after_gap);
	if (stack->depth >= DEEPEST_CALL - 2)
		leave_above(tracker, stack, DEEPEST_CALL - 3, stack->last_seen,
			    AUXFLOW_MOVE_PARTIAL);
	for (uint32_t i = 1; after_gap && i <= stack->depth; i++)
		stack->frames[i].flags |= AUXFLOW_MOVE_PARTIAL;
	for (uint32_t i = 0; after_gap && i < stack->inlined_count; i++)
		stack->inlined[i].flags |= AUXFLOW_MOVE_PARTIAL;
	stack->segments[0].is_doubtful |= after_gap;
	tracker->totals.gaps += after_gap;
	if (!make_room(tracker, stack))
		return;
	stack->depth += stack->started;
	begin_segment(tracker, stack, after_gap);
}

void stack_leave_all(struct tracker *tracker, struct stack *stack)
{
	if (stack->marker)
		end_upper(tracker, stack);
	leave_above(tracker, stack, 0, stack->now, AUXFLOW_MOVE_PARTIAL | tracker->end_flags);
}

void stack_close(struct tracker *tracker, struct stack *stack)
{
	stack_leave_all(tracker, stack);
	announce(tracker, stack, AUXFLOW_MOVE_CLOSE, 0, false);
	stack->started = false;
}

uint32_t stack_find_function(const struct stack *stack, uint32_t depth, uint32_t function)
{
	while (depth && stack->frames[depth].function != function)
		depth--;
	return depth;
}

uint32_t stack_find_return(const struct stack *stack, uint32_t depth, uint64_t address)
{
	while (depth && stack->frames[depth].return_address != address)
		depth--;
	return depth;
}
