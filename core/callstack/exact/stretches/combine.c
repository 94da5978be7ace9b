/* Takes a batch in order: it applies the stretches whose assumptions hold, and follows the rest. */
#include "callstack/exact/inlined.h"
#include "callstack/exact/stretches/stretches.h"
#include "session/decoders.h"

/* The state of one batch. */
struct combiner {
	struct auxflow_calls *calls;
	struct tracker *tracker;
	const struct auxflow_flow *flow;
	const struct summary_header *header; /* NULL if no worker has seen it */
	size_t notice;			     /* the next */
	uint64_t followed;		     /* steps */
};

static void take_notice(struct combiner *combiner, const struct auxflow_notice *notice)
{
	const struct auxflow_record *record = notice->record;
	struct auxflow_move move = { 0 };
	struct auxflow_move_detail detail = { 0 };
	int32_t ids[3]; /* the process, its parent, and the thread */

	if (record && record->type == PERF_RECORD_EXIT &&
	    record->size >= sizeof(struct perf_event_header) + sizeof(ids)) {
		memcpy(ids, record->bytes + sizeof(struct perf_event_header), sizeof(ids));
		if (!record->values.machine_pid)
			threads_note_exit(combiner->calls, ids[2]);
	}
	if (!calls_want_notice(&combiner->tracker->options, notice))
		return;
	if (notice->change) {
		move = (struct auxflow_move){ .time = notice->change->time,
					      .kind = AUXFLOW_MOVE_SWITCH };
		detail = (struct auxflow_move_detail){ .change = notice->change,
						       .cpu = notice->change->cpu };
	} else {
		move = (struct auxflow_move){ .time = notice->error->time,
					      .kind = AUXFLOW_MOVE_ERROR };
		detail = (struct auxflow_move_detail){ .error = notice->error,
						       .cpu = notice->error->cpu };
	}
	tracker_add_detailed(combiner->tracker, move, &detail);
}

static void take_notices(struct combiner *combiner, uint32_t order)
{
	const struct auxflow_flow *flow = combiner->flow;

	while (combiner->calls->has_notices && combiner->notice < flow->notice_count &&
	       flow->notices[combiner->notice].order <= order)
		take_notice(combiner, &flow->notices[combiner->notice++]);
}

static bool assumptions_hold(const struct combiner *combiner, const struct queue *queue,
			     const struct stretch_begin *begin)
{
	const struct stack *stack = queue->stack;
	const struct frame *base = &stack->frames[stack->depth];
	const struct piece *piece = begin->info.from_piece;
	/* Its first system call would give it the new name. */
	bool is_renamed =
		stack->task && stack->task->comm && stack->task->comm != stack->public.comm;

	return base->function == begin->info.from && !base->stub_return &&
	       stack->now == begin->now && !stack->excess &&
	       stack->depth + STRETCH_DEPTH < DEEPEST_CALL &&
	       inlined_scope(stack) == (piece ? piece->scope : NULL) &&
	       stack->inlined_count + STRETCH_INLINED < MOST_INLINED &&
	       !(is_renamed && begin->takes_name) &&
	       (!combiner->tracker->options.smooth ||
		!memcmp(&queue->estimate, &begin->estimate, sizeof(begin->estimate)));
}

/* Whether no role has been learnt since the worker began. */
static bool is_current(const struct combiner *combiner)
{
	return combiner->header->generation == combiner->tracker->edges.generation;
}

/* Returns the index of the next step, for a stretch that must be followed again. */
static uint32_t begin_stretch(struct combiner *combiner, struct queue *queue,
			      const struct auxflow_run *run, const struct item *item)
{
	const struct stretch_begin *begin = (const void *)(item + 1);

	if (!is_current(combiner))
		return item->number;
	step_arrive(combiner->tracker, queue, run, item->number, &begin->info);
	queue->is_in_stretch = assumptions_hold(combiner, queue, begin);
	if (!queue->is_in_stretch)
		step_depart(combiner->tracker, queue, &run->steps[item->number], &begin->info);
	return item->number + 1;
}

/* Until the stretch ends, the stack stays as it was when that began. */
static void add_move(struct tracker *tracker, struct stack *stack, struct auxflow_move move,
		     const struct auxflow_move_detail *relative)
{
	uint32_t below = stack_top(stack)->inlined_below;
	struct auxflow_move_detail detail;

	if (move.flags & MOVE_FROM_BEFORE) {
		const struct inlined_frame *frame =
			&stack->inlined[below + move.depth - BASE_DEPTH - 1];

		move.start = frame->start;
		move.self += frame->self;
		move.flags = inlined_flags(frame->flags | (move.flags & AUXFLOW_MOVE_CALLED));
	}
	move.thread = &stack->public;
	move.depth += stack->depth + below - BASE_DEPTH;
	if (relative) {
		detail = *relative;
		detail.instructions += stack->detail.instructions;
		detail.cycles += stack->detail.cycles;
	}
	tracker_add_detailed(tracker, move, relative ? &detail : NULL);
}

static void add_moves(struct tracker *tracker, const struct queue *queue, const struct item *item)
{
	const struct auxflow_move *moves = (const void *)(item + 1);
	const struct auxflow_move_detail *details = (const void *)(moves + item->number);

	if (item->kind == ITEM_SUMMARY) {
		add_move(tracker, queue->stack, *moves,
			 &(struct auxflow_move_detail){
				 .summary = moves + 1, .cpu = queue->cpu, .size = item->number });
		return;
	}
	for (uint32_t i = 0; i < item->number; i++)
		add_move(tracker, queue->stack, moves[i],
			 tracker->options.details ? &details[i] : NULL);
}

static void add_open_frames(struct stack *stack, const struct stretch_end *end)
{
	const struct frame *frames = (const void *)(end + 1);
	const struct inlined_frame *inlined = (const void *)(frames + end->frame_count);
	uint16_t below = stack_top(stack)->inlined_below;

	for (uint32_t i = 0; i < end->frame_count; i++) {
		stack->frames[++stack->depth] = frames[i];
		stack_top(stack)->inlined_below += below;
	}
	for (uint32_t i = 0; i < end->inlined_count; i++) {
		struct inlined_frame *frame = &stack->inlined[below + i];

		if (inlined[i].flags & MOVE_FROM_BEFORE) {
			frame->self += inlined[i].self;
			frame->flags |= inlined[i].flags & AUXFLOW_MOVE_CALLED;
		} else {
			*frame = inlined[i];
		}
	}
	stack->inlined_count = below + end->inlined_count;
}

static void end_stretch(struct tracker *tracker, struct queue *queue, const struct stretch_end *end)
{
	struct stack *stack = queue->stack;

	queue->is_in_stretch = false;
	if (!stack_reserve(tracker, stack, stack->depth + end->frame_count + 1,
			   stack_top(stack)->inlined_below + end->inlined_count))
		return;
	stack_top(stack)->self += end->base.self;
	stack_top(stack)->notes |= end->base.notes;
	stack_top(stack)->stub_return = end->base.stub_return;
	add_open_frames(stack, end);
	stack->position = end->position;
	stack->detail.instructions += end->detail.instructions;
	stack->detail.cycles += end->detail.cycles;
	stack->detail.address = end->detail.address;
	stack->now = end->now;
	stack->stopped = end->stopped;
	stack->resume = end->resume;
	queue->carried = end->carried;
	queue->estimate = end->estimate;
	queue->time = end->queue_time;
	queue->paused = end->paused;
}

static void follow(struct combiner *combiner, struct queue *queue, const struct auxflow_run *run,
		   uint32_t first, uint32_t end)
{
	if (first < end)
		steps_follow(combiner->tracker, queue, run, first, end);
	combiner->followed += end - first;
}

static void take_items(struct combiner *combiner, struct queue *queue,
		       const struct auxflow_run *run, struct run_items items)
{
	uint32_t next = 0;

	for (size_t at = items.start; at < items.end;) {
		const struct item *item = (const void *)((const char *)combiner->header + at);

		at += item->size;
		__builtin_prefetch((const char *)combiner->header + at);
		if (item->kind == ITEM_EDGE) {
			if (is_current(combiner))
				info_cache_put(&combiner->tracker->edges, (const void *)(item + 1));
		} else if (item->kind == ITEM_BEGIN) {
			follow(combiner, queue, run, next, item->number);
			next = begin_stretch(combiner, queue, run, item);
		} else if (queue->is_in_stretch && item->kind == ITEM_END) {
			end_stretch(combiner->tracker, queue, (const void *)(item + 1));
			next = item->number;
		} else if (queue->is_in_stretch) {
			add_moves(combiner->tracker, queue, item);
		}
	}
	if (!queue->is_in_stretch)
		follow(combiner, queue, run, next, run->count);
}

static void watch_clock(struct combiner *combiner, struct queue *queue,
			const struct auxflow_run *run)
{
	if (!run->count)
		return;
	ticks_note(&combiner->calls->ticks, queue->last_tick, run->steps);
	if (!combiner->header)
		ticks_watch(&combiner->calls->ticks, run);
	queue->last_tick = run->steps[run->count - 1].time;
}

static int take_batch(struct combiner *combiner, struct auxflow_error *error)
{
	const struct auxflow_flow *flow = combiner->flow;
	const struct run_items *items =
		combiner->header ? (const void *)(combiner->header + 1) : NULL;
	bool watches_clock = calls_watch_clock(combiner->calls);

	combiner->tracker->error = error;
	for (size_t i = 0; i < flow->run_count && !combiner->tracker->failed; i++) {
		const struct auxflow_run *run = &flow->runs[i];

		take_notices(combiner, run->order);

		struct queue *queue = threads_queue_of(combiner->calls, run->origin);

		if (queue && watches_clock)
			watch_clock(combiner, queue, run);
		if (queue && queue->stack)
			take_items(combiner, queue, run,
				   items ? items[i] : (struct run_items){ 0 });
	}
	take_notices(combiner, UINT32_MAX);
	tracker_deliver(combiner->tracker);
	return combiner->tracker->failed ? -1 : 0;
}

int auxflow_calls_follow(struct auxflow_calls *calls, const struct auxflow_flow *flow,
			 struct auxflow_error *error)
{
	calls->has_notices = false;
	return take_batch(&(struct combiner){ calls, &calls->tracker, .flow = flow }, error);
}

int auxflow_calls_combine(struct auxflow_calls *calls, const struct auxflow_flow *flow,
			  struct auxflow_text *summary, struct auxflow_error *error)
{
	struct combiner combiner = { calls, &calls->tracker, .flow = flow };

	calls->has_notices = true;
	if (summary->length && !flow->in_order && flow->run_count) {
		combiner.header = (const void *)summary->data;
		calls->ticks.count += combiner.header->ticks.count;
		calls->ticks.time += combiner.header->ticks.time;
	}

	int result = take_batch(&combiner, error);

	if (combiner.header)
		session_stats(calls->session)->steps_in_order += combiner.followed;
	return result;
}
