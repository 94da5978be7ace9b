/*
 * The trace does not say which coroutine a switch resumes, and goroutines all go on at one address.
 * So each turn on a thread is a segment whose callers are inferred. The addresses that it returns
 * to pick out the suspended stacks that it may be. When it ends, the callers that all of those have
 * in common are put under it.
 */
#include "callstack/exact/coroutines.h"

#include <stdlib.h>

#define MOST_BYTES (128 << 20)
#define MOST_CANDIDATES 64

/* The outermost frames of the stacks that a segment may be. */
struct candidates {
	struct suspended *items[MOST_CANDIDATES];
	size_t count;
	uint64_t latest; /* a stack that was suspended after this is another one */
	bool are_past;	 /* none is suspended now, so those of earlier times stand in */
};

void coroutines_free(struct coroutines *coroutines)
{
	auxflow_table_free(&coroutines->roots, NULL);
	auxflow_table_free(&coroutines->lists, NULL);
	auxflow_arena_free(&coroutines->arena);
	coroutines->arena = (struct auxflow_arena){ 0 };
	coroutines->bytes = 0;
	coroutines->generation++;
}

struct resumed *coroutine_resumed(const struct tracker *tracker, struct stack *stack)
{
	struct resumed *resumed = &stack->resumed;

	if (resumed->generation != tracker->coroutines.generation)
		resumed->place = resumed->left = resumed->parked = NULL;
	resumed->generation = tracker->coroutines.generation;
	return resumed;
}

struct suspended *coroutines_root(struct tracker *tracker, const struct stack *stack)
{
	uint64_t key =
		(uint64_t)(uint32_t)stack->public.machine_pid << 32 | (uint32_t)stack->public.pid;
	struct suspended *root = auxflow_table_entry(&tracker->coroutines.roots, key,
						     &tracker->coroutines.arena, sizeof(*root));

	if (!root)
		tracker_out_of_memory(tracker);
	return root;
}

static uint64_t list_key(const struct suspended *callee, uint64_t address)
{
	return auxflow_hash((uintptr_t)callee, address);
}

/* Where tail calls make several fit, one that is suspended now is the better. */
static struct suspended *caller_at(const struct tracker *tracker, const struct suspended *callee,
				   uint64_t address)
{
	struct suspended *found = NULL;
	struct suspended *each =
		auxflow_table_get(&tracker->coroutines.lists, list_key(callee, address));

	for (; each; each = each->next_in_list)
		if (each->callee == callee && each->frame.address == address &&
		    (!found || each->count > found->count))
			found = each;
	return found;
}

struct suspended *coroutines_add_caller(struct coroutines *coroutines, struct suspended *callee,
					const struct saved_frame *frame)
{
	uint64_t key = list_key(callee, frame->address);
	struct suspended *first = auxflow_table_get(&coroutines->lists, key), *caller = first;

	while (caller && (caller->callee != callee || caller->frame.address != frame->address ||
			  caller->frame.function != frame->function ||
			  caller->frame.has_jumped != frame->has_jumped ||
			  caller->frame.has_set_jump != frame->has_set_jump))
		caller = caller->next_in_list;
	if (caller || !(caller = auxflow_arena_alloc(&coroutines->arena, sizeof(*caller))))
		return caller;
	*caller = (struct suspended){ .frame = *frame,
				      .callee = callee,
				      .sibling = callee->callers,
				      .next_in_list = first,
				      .level = callee->level + 1 };
	if (auxflow_table_put(&coroutines->lists, key, caller))
		return NULL;
	coroutines->bytes += sizeof(*caller);
	return callee->callers = caller;
}

/* @change is 1 or -1. */
static void count_stack(struct suspended *outermost, int change)
{
	outermost->ends += (uint64_t)change;
	for (struct suspended *each = outermost; each; each = each->callee)
		each->count += (uint64_t)change;
}

/* Adds the first @levels of the stack that is being saved, and returns its outermost frame. */
static struct suspended *add_stack(struct tracker *tracker, struct stack *stack, uint32_t levels,
				   bool is_certain)
{
	struct coroutines *coroutines = &tracker->coroutines;
	struct suspended *frame = coroutines_root(tracker, stack);
	size_t size = (levels + 1) * sizeof(uint64_t);

	for (uint32_t level = 1; frame && level <= levels; level++)
		frame = coroutines_add_caller(coroutines, frame, &coroutines->frames[level]);
	coroutines->bytes += frame && !frame->starts ? size : 0;
	if (!frame ||
	    (!frame->starts && !(frame->starts = auxflow_arena_alloc(&coroutines->arena, size)))) {
		tracker_out_of_memory(tracker);
		return NULL;
	}
	/* There is no saying which of two equal stacks goes on first. */
	if (is_certain && !frame->ends)
		memcpy(frame->starts, coroutines->starts, size);
	else
		memset(frame->starts, 0, size);
	if (!frame->ends || stack->now < frame->since)
		frame->since = stack->now;
	count_stack(frame, 1);
	return frame;
}

/* False if there are too many. The recursion is bounded by AUXFLOW_MAX_DEPTH. */
static bool collect(struct candidates *found, struct suspended *frame)
{
	if (found->are_past ? !!frame->starts : frame->ends && frame->since <= found->latest) {
		if (found->count == MOST_CANDIDATES)
			return false;
		found->items[found->count++] = frame;
	}
	for (struct suspended *each = frame->callers; each; each = each->sibling)
		if ((each->count || found->are_past) && !collect(found, each))
			return false;
	return true;
}

static void find_candidates(struct tracker *tracker, struct stack *stack, struct candidates *found)
{
	const struct resumed *resumed = coroutine_resumed(tracker, stack);
	struct suspended *left = resumed->left && resumed->left->ends ? resumed->left : NULL;
	uint64_t start = stack->segments[0].start;

	found->count = 0;
	found->are_past = false;
	if (__builtin_add_overflow(start, tracker->most_ahead, &found->latest))
		found->latest = UINT64_MAX;
	if (!resumed->place)
		return;
	if (left)
		count_stack(left, -1);

	bool are_few = collect(found, resumed->place);

	if (left)
		count_stack(left, 1);
	/* CPUs come in a rough order, so its suspension on another one may be yet to come. */
	found->are_past = !found->count;
	if (!are_few || (found->are_past && !collect(found, resumed->place)))
		found->count = 0;
}

static const struct suspended *frame_at(const struct suspended *outermost, uint32_t level)
{
	while (outermost->level > level)
		outermost = outermost->callee;
	return outermost;
}

/* Lists the functions that all candidates have under the segment, and returns the last level. */
static uint32_t common_callers(const struct candidates *found, uint32_t above, uint32_t *functions)
{
	uint32_t last = found->count ? found->items[0]->level : above;

	for (size_t i = 0; i < found->count; i++) {
		const struct suspended *each = frame_at(found->items[i], last);

		for (last = each->level; each->level > above; each = each->callee)
			if (!i)
				functions[each->level] = each->frame.function;
			else if (functions[each->level] != each->frame.function)
				last = each->level - 1;
	}
	return last;
}

/* The segment is the stack that ends in @outermost, and has returned from its frames up to @last.
 */
static void take_stack(struct tracker *tracker, struct stack *stack, struct suspended *outermost,
		       uint32_t last)
{
	count_stack(outermost, -1);
	if (!tracker->options.spans || stack->segments[0].is_doubtful)
		return;
	for (const struct suspended *each = frame_at(outermost, last); each->level;
	     each = each->callee) {
		struct auxflow_move move = {
			.thread = &stack->public,
			.time = stack->resumed.ends[each->level],
			.start = outermost->starts[each->level],
			.function = each->frame.function,
			.kind = AUXFLOW_MOVE_SPAN,
			.flags = functions_get(tracker->functions, each->frame.function)->flags,
		};

		if (move.start && move.start <= move.time)
			tracker_add(tracker, move);
	}
}

static bool is_certain(const struct candidates *found)
{
	return found->count == 1 && !found->are_past;
}

static void close_on(struct tracker *tracker, struct stack *stack, const struct candidates *found)
{
	struct resumed *resumed = &stack->resumed;
	uint32_t above = resumed->place ? resumed->place->level : 0;
	uint32_t functions[AUXFLOW_MAX_DEPTH + 1];
	uint32_t last = common_callers(found, above, functions);

	stack_leave_all(tracker, stack);
	stack->detail.address = 0;
	for (uint32_t level = above + 1; level <= last; level++)
		stack_infer(tracker, stack, functions[level]);
	stack_close(tracker, stack);
	resumed->place = resumed->left = NULL;
}

static void take_if_certain(struct tracker *tracker, struct stack *stack,
			    const struct candidates *found)
{
	if (is_certain(found))
		take_stack(tracker, stack, found->items[0], stack->resumed.place->level - 1);
}

void coroutine_close(struct tracker *tracker, struct stack *stack)
{
	struct candidates found;

	find_candidates(tracker, stack, &found);
	take_if_certain(tracker, stack, &found);
	close_on(tracker, stack, &found);
}

/* Begins the stack that is being saved with the top segment's frames. Returns their number. */
static uint32_t copy_frames(struct coroutines *coroutines, const struct stack *stack,
			    uint32_t depth)
{
	uint32_t levels = depth > stack->marker ? depth - stack->marker : 0;
	uint64_t address = 0;

	for (uint32_t level = levels; level; level--) {
		const struct frame *frame = &stack->frames[depth + 1 - level];
		/* The function that makes the switch is over as soon as the stack goes on. */
		bool has_jumped = level == 1 || frame[1].notes & FRAME_TAIL;

		if (!has_jumped)
			address = frame[1].return_address;
		coroutines->frames[level] =
			(struct saved_frame){ address, frame->function, has_jumped,
					      frame->notes & FRAME_SET_JUMP };
		coroutines->starts[level] = frame->flags & AUXFLOW_MOVE_PARTIAL ? 0 : frame->start;
	}
	return levels;
}

/* Adds the callers that the candidate @outermost has under @place. Returns the new levels. */
static uint32_t copy_callers(struct coroutines *coroutines, uint32_t levels,
			     const struct suspended *place, const struct suspended *outermost)
{
	uint32_t all = levels + outermost->level - place->level, level = all;

	if (all > AUXFLOW_MAX_DEPTH)
		return levels;
	for (const struct suspended *each = outermost; each != place; each = each->callee) {
		coroutines->frames[level] = each->frame;
		coroutines->starts[level--] = outermost->starts[each->level];
	}
	if (coroutines->frames[levels].function == place->frame.function)
		coroutines->starts[levels] = outermost->starts[place->level];
	return all;
}

/* A segment that may be any of several stacks is saved as each of them. */
static struct suspended *save(struct tracker *tracker, struct stack *stack, uint32_t depth,
			      const struct candidates *found)
{
	struct coroutines *coroutines = &tracker->coroutines;
	uint32_t levels = copy_frames(coroutines, stack, depth);

	if (!levels)
		return NULL;
	if (stack->marker || !found->count || (found->are_past && found->count > 1))
		return add_stack(tracker, stack, levels, true);
	for (size_t i = 0; i < found->count; i++) {
		uint32_t all =
			copy_callers(coroutines, levels, stack->resumed.place, found->items[i]);
		struct suspended *saved = add_stack(
			tracker, stack, all, is_certain(found) && !stack->segments[0].is_doubtful);

		if (found->count == 1)
			return saved;
	}
	return NULL;
}

static struct suspended *suspend(struct tracker *tracker, struct stack *stack, uint32_t depth)
{
	struct candidates found;

	if (tracker->coroutines.bytes > MOST_BYTES)
		coroutines_free(&tracker->coroutines);
	find_candidates(tracker, stack, &found);
	take_if_certain(tracker, stack, &found);

	struct suspended *saved = save(tracker, stack, depth, &found);

	close_on(tracker, stack, &found);
	stack_open(tracker, stack, false);
	return saved;
}

void coroutine_suspend(struct tracker *tracker, struct stack *stack, uint32_t depth)
{
	stack->resumed.parked = suspend(tracker, stack, depth);
}

/* The segment's frames are over, and so are those between its place and @caller. */
static void move_to(struct tracker *tracker, struct stack *stack, struct suspended *caller)
{
	struct resumed *resumed = &stack->resumed;
	uint32_t level = resumed->place->level;

	resumed->place = NULL;
	if (auxflow_grow(&resumed->ends, &resumed->capacity, (size_t)caller->level + 1,
			 sizeof(*resumed->ends))) {
		tracker_out_of_memory(tracker);
		return;
	}
	for (; level < caller->level; level++) {
		const struct saved_frame *frame = &frame_at(caller, level + 1)->frame;

		resumed->ends[level] = stack->now;
		stack->detail.address =
			frame->has_jumped ? 0 : frame->address - (frame->address != 0);
		stack_infer(tracker, stack, frame->function);
	}
	stack_top(stack)->notes = caller->frame.has_set_jump ? FRAME_SET_JUMP : 0;
	resumed->place = caller;
}

/* The frame that a return to @address goes on in. */
static struct suspended *returned_to(const struct tracker *tracker, const struct suspended *callee,
				     uint64_t address)
{
	struct suspended *caller = caller_at(tracker, callee, address);

	while (caller && caller->frame.has_jumped)
		caller = caller_at(tracker, caller, address);
	return caller;
}

/* The innermost frame of @function that the stack has under @level, for a jump out of frames. */
static struct suspended *unwound_to(struct suspended *outermost, uint32_t level, uint32_t function)
{
	struct suspended *found = NULL;

	for (; outermost && outermost->level > level; outermost = outermost->callee)
		if (outermost->frame.function == function && !outermost->frame.has_jumped)
			found = outermost;
	return found;
}

void coroutine_switch(struct tracker *tracker, struct stack *stack, uint64_t address,
		      uint32_t function, bool is_entry)
{
	struct suspended *left = suspend(tracker, stack, stack->depth),
			 *root = coroutines_root(tracker, stack);
	struct suspended *frame = returned_to(tracker, root, address);
	struct resumed *resumed = coroutine_resumed(tracker, stack);

	/* A goroutine that recovers from a panic goes on in one of its outer frames. */
	if (!frame && !is_entry)
		frame = unwound_to(resumed->parked, 0, function);
	resumed->parked = NULL;
	resumed->left = left;
	resumed->place = frame ? root : NULL;
	if (frame)
		move_to(tracker, stack, frame);
	else
		stack_enter(tracker, stack, function, 0,
			    is_entry ? AUXFLOW_MOVE_CALLED : AUXFLOW_MOVE_PARTIAL);
}

bool coroutine_waits_at(struct tracker *tracker, struct stack *stack, uint64_t address)
{
	return caller_at(tracker, coroutines_root(tracker, stack), address);
}

bool coroutine_returns_to(struct tracker *tracker, struct stack *stack, uint64_t address)
{
	return !stack->marker &&
	       returned_to(tracker, coroutine_resumed(tracker, stack)->place, address);
}

bool coroutine_unwind(struct tracker *tracker, struct stack *stack, uint64_t address,
		      uint32_t function, bool is_longjmp)
{
	const struct auxflow_space *space = stack->task ? stack->task->space : NULL;
	struct suspended *landing = NULL;
	struct candidates found;

	find_candidates(tracker, stack, &found);
	if (stack->marker || found.count != 1)
		return false;
	for (struct suspended *each = found.items[0]; each != stack->resumed.place;
	     each = each->callee)
		if (!each->frame.has_jumped &&
		    ((is_longjmp && each->frame.has_set_jump && each->frame.function == function) ||
		     bounds_landing_pad(space, each->frame.address) == address))
			landing = each;
	if (landing)
		move_to(tracker, stack, landing);
	return landing;
}

void coroutine_finish(struct tracker *tracker, struct stack *stack)
{
	struct resumed *resumed = coroutine_resumed(tracker, stack);
	struct suspended *place = resumed->place;

	resumed->place = NULL;
	if (!place || !place->ends)
		return;
	resumed->ends[place->level] = stack->now;
	take_stack(tracker, stack, place, place->level);
}

/*
 * For an address that no suspended stack has, as after an exception: the frame of @function in
 * those that have one, if they agree on its callers.
 */
static struct suspended *guess_caller(struct tracker *tracker, struct stack *stack,
				      uint32_t function)
{
	uint32_t level = stack->resumed.place->level, functions[AUXFLOW_MAX_DEPTH + 1];
	struct candidates found;
	size_t count = 0;

	find_candidates(tracker, stack, &found);
	for (size_t i = 0; i < found.count && !found.are_past; i++)
		if (unwound_to(found.items[i], level, function))
			found.items[count++] = found.items[i];
	found.count = count;

	uint32_t last = common_callers(&found, level, functions);

	for (size_t i = 0; i < count; i++)
		if (found.items[i]->level != last)
			return NULL;
	stack->segments[0].is_doubtful |= count > 1;
	return count ? unwound_to(found.items[0], level, function) : NULL;
}

void coroutine_return(struct tracker *tracker, struct stack *stack, uint64_t address,
		      uint32_t function)
{
	struct suspended *place = stack->marker ? NULL : coroutine_resumed(tracker, stack)->place;
	struct suspended *caller = returned_to(tracker, place, address);

	if (place && !caller && !(caller = guess_caller(tracker, stack, function)))
		coroutine_finish(tracker, stack);
	if (caller)
		move_to(tracker, stack, caller);
	else
		stack_infer(tracker, stack, function);
}
