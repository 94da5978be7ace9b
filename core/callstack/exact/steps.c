#include "callstack/exact/steps.h"

#include "callstack/exact/inlined.h"
#include "callstack/exact/plain.h"
#include "callstack/exact/rules.h"

void queue_bind(struct queue *queue, const struct auxflow_origin *origin, struct stack *stack)
{
	const struct auxflow_context *context = &origin->context;

	queue->stack = stack;
	queue->task = context->task;
	queue->kernel = context->kernel;
	queue->cpu = context->cpu;
	queue->vcpu = context->vcpu;
	queue->tid = context->tid;
	queue->trace_nr = origin->trace_nr;
	queue->spaces = space_ids_of(context);
	/* It will not see the steps of a thread that is not wanted. */
	if (!stack && queue->estimate.tick)
		queue->estimate = (struct time_estimate){ 0 };
}

void thread_take_name(struct tracker *tracker, struct stack *stack)
{
	tracker->has_taken_name = true;
	if (!stack->task || !stack->task->comm || stack->task->comm == stack->public.comm)
		return;
	tracker_deliver(tracker);
	stack->public.comm = stack->task->comm;
	if (tracker->note_thread)
		tracker->note_thread(tracker->options.self, &stack->public, false);
}

void thread_forget(struct tracker *tracker, struct stack *stack)
{
	if (tracker->note_thread)
		tracker->note_thread(tracker->options.self, &stack->public, true);
	if (stack->public.data && tracker->options.free_data)
		tracker->options.free_data(stack->public.data);
	stack->public.data = NULL;
}

void thread_end(struct tracker *tracker, struct stack *stack)
{
	if (stack->started) {
		coroutine_close(tracker, stack);
		tracker_add(tracker, (struct auxflow_move){ .thread = &stack->public,
							    .time = stack->now,
							    .kind = AUXFLOW_MOVE_END });
	}
	tracker_deliver(tracker);
}

/* The thread has begun another program in @function, and counts as a new one. */
static void restart(struct tracker *tracker, struct stack *stack, uint32_t function)
{
	thread_end(tracker, stack);
	thread_forget(tracker, stack);
	stack->public.number = ++tracker->thread_count;
	thread_take_name(tracker, stack);
	stack->stopped = false;
	stack_open(tracker, stack, false);
	stack_enter(tracker, stack, function, 0, AUXFLOW_MOVE_CALLED);
}

/* Adds @step to what the queue carries. */
static void carry(const struct tracker *tracker, struct queue *queue,
		  const struct auxflow_step *step, uint64_t elapsed)
{
	enum auxflow_weight weight = tracker->options.weight;

	if (weight == AUXFLOW_WEIGHT_INSTRUCTIONS)
		queue->carried.weight += step->instructions;
	else
		queue->carried.weight += weight == AUXFLOW_WEIGHT_CYCLES ? step->cycles : elapsed;
	if (tracker->options.details) {
		queue->carried.instructions += step->instructions;
		queue->carried.cycles += step->cycles;
	}
}

static bool is_carrying(const struct queue *queue)
{
	return queue->carried.weight | queue->carried.instructions | queue->carried.cycles;
}

static struct tally take_carried(struct queue *queue)
{
	struct tally tally = queue->carried;

	queue->carried = (struct tally){ 0 };
	return tally;
}

static bool enters_user(const struct auxflow_edge *edge)
{
	return !is_kernel_address(edge->to) && (!edge->from || is_kernel_address(edge->from));
}

static bool takes_name(const struct auxflow_edge *edge, const struct edge_info *info)
{
	return !(info->traits & IS_ORDINARY) && edge->from && !is_kernel_address(edge->from);
}

static bool starts_program(const struct stack *stack, const struct auxflow_edge *edge,
			   const struct edge_info *info)
{
	/* Where the entry point is not known, the thread's new name still tells. */
	bool renamed = enters_user(edge) && info->traits & TO_ENTRY && stack->task &&
		       stack->task->comm && strcmp(stack->task->comm, stack->public.comm) != 0;

	return (info->traits & TO_PROGRAM || renamed) && stack->started &&
	       !(stack->stopped && stack->resume == edge->to) &&
	       !stack_find_return(stack, stack->depth, edge->to);
}

static uint64_t time_of(const struct tracker *tracker, const struct queue *queue,
			const struct auxflow_step *step)
{
	return later(queue->stack->now,
		     tracker->options.smooth ? estimate_time(&queue->estimate, tracker->most_ahead)
					     : step->time);
}

/* Moves the thread's clock to @step, and returns the time that its top frame has taken. */
static uint64_t pass_time(struct tracker *tracker, const struct queue *queue,
			  const struct auxflow_step *step, bool begins)
{
	struct stack *stack = queue->stack;
	uint64_t before = stack->last_seen = stack->now;

	stack->now = time_of(tracker, queue, step);
	if (queue->lost || !stack->started || (begins && !stack->stopped))
		return 0;
	if (tracker->options.weight == AUXFLOW_WEIGHT_ELAPSED_TIME || (queue->unbroken && !begins))
		return stack->now - before;
	before = later(before, queue->time);
	return begins || !queue->time || before > stack->now ? 0 : stack->now - before;
}

/* For weight that comes with no place: what ran before an error, or before the data ended. */
static void add_carried(struct tracker *tracker, struct queue *queue)
{
	struct stack *stack = queue->stack;

	if (!is_carrying(queue))
		return;
	if (!stack->started)
		stack_open(tracker, stack, false);
	if (stack_is_at_marker(stack))
		stack_enter(tracker, stack, FUNCTION_UNKNOWN, 0, AUXFLOW_MOVE_PARTIAL);
	stack_weigh(stack, take_carried(queue));
}

static void run_up_to(struct tracker *tracker, struct stack *stack, const struct auxflow_edge *edge,
		      const struct edge_info *info, struct tally tally, uint64_t now)
{
	struct variant variant = { .details = tracker->options.details,
				   .inlines = tracker->options.inlines };
	struct registers regs = registers_load(tracker, stack, variant);

	registers_run_up_to(&regs, info, edge->from, tally, now);
	registers_store(&regs);
}

/* Time away belongs to the frame that was waiting, wherever the thread goes on. */
static void weigh_time_away(const struct tracker *tracker, struct queue *queue)
{
	if (tracker->options.weight != AUXFLOW_WEIGHT_ELAPSED_TIME || !queue->carried.weight)
		return;
	stack_weigh(queue->stack, (struct tally){ .weight = queue->carried.weight });
	queue->stack->last_seen = queue->stack->now;
	queue->carried.weight = 0;
}

static void arrive(struct tracker *tracker, struct queue *queue, const struct auxflow_step *step,
		   const struct edge_info *info)
{
	struct stack *stack = queue->stack;
	uint64_t before = stack->now;

	carry(tracker, queue, step, pass_time(tracker, queue, step, false));

	uint64_t now = stack->now;

	if (queue->unbroken && !queue->lost && !stack->stopped &&
	    frame_has_start(stack_top(stack), info)) {
		stack->now = before;
	} else {
		weigh_time_away(tracker, queue);
		stack->detail.address = 0;
		stack_locate(tracker, stack, info, queue->unbroken, queue->lost);
		stack->position = (struct position){ info->from_piece, info->from_index };
		now = stack->now;
	}
	run_up_to(tracker, stack, step->edge, info, take_carried(queue), now);
	stack->last_seen = now;
	queue->unbroken = true;
	queue->lost = queue->paused = false;
	queue->time = now;
}

static void arrive_from_outside(struct tracker *tracker, struct queue *queue,
				const struct auxflow_step *step)
{
	struct stack *stack = queue->stack;

	/* Within a context switch, a pause may have been laid to another thread. */
	if (queue->paused && !stack->stopped && is_kernel_address(step->edge->to)) {
		stack->stopped = true;
		stack->resume = 0;
	}
	carry(tracker, queue, step, pass_time(tracker, queue, step, true));
	weigh_time_away(tracker, queue);
	if (!stack_is_at_marker(stack))
		stack_weigh(stack, take_carried(queue));
}

void step_depart(struct tracker *tracker, struct queue *queue, const struct auxflow_step *step,
		 const struct edge_info *info)
{
	struct stack *stack = queue->stack;
	const struct auxflow_edge *edge = step->edge;

	stack_note_branch(stack, edge, info);
	stack_note_target(stack, info);
	if (takes_name(edge, info))
		thread_take_name(tracker, stack);
	if (starts_program(stack, edge, info))
		restart(tracker, stack, info->to);
	else
		stack_follow(tracker, stack, edge, info, queue->lost);
	add_carried(tracker, queue);
	queue->paused = info->action == ACTION_END;
	queue->unbroken = true;
	queue->lost = false;
	queue->time = stack->now;
}

size_t steps_range_of(const struct auxflow_itrace *itrace, uint64_t time)
{
	for (size_t i = 0; i < itrace->range_count; i++)
		if (time >= itrace->ranges[i].start &&
		    (time <= itrace->ranges[i].end || !itrace->ranges[i].end))
			return i + 1;
	return !time || !itrace->range_count;
}

/* What every step does first. Returns false for one that is outside --time. */
static bool admit(struct tracker *tracker, struct queue *queue, struct auxflow_step *step)
{
	size_t range = steps_range_of(tracker->itrace, step->time);
	bool has_ranges = tracker->itrace->range_count;

	if (tracker->options.smooth)
		estimate_pass(&queue->estimate, step);
	/* The first step in a range also counts what was hidden before it. */
	if (range != queue->range && has_ranges) {
		queue->unbroken = false;
		step->instructions = 0;
		step->cycles = 0;
	}
	queue->range = range;
	if (!range)
		return false;
	/* A thread that comes from another CPU has missed nothing. */
	queue->lost |= queue->stack->range != range && has_ranges;
	queue->stack->range = range;
	return true;
}

static bool is_skipped(const struct tracker *tracker, const struct edge_info *info)
{
	return tracker->skips_jumps && info->shortcut == SHORTCUT_SKIP;
}

bool step_is_ordinary(const struct tracker *tracker, const struct auxflow_step *step,
		      const struct edge_info *info)
{
	return info->traits & IS_ORDINARY && (step->kinds & PLAIN_KINDS) == AUXFLOW_STEP_BRANCH &&
	       !(step->kinds & tracker->options.step_kinds) && !is_skipped(tracker, info);
}

void step_arrive(struct tracker *tracker, struct queue *queue, const struct auxflow_run *run,
		 uint32_t index, const struct edge_info *info)
{
	struct auxflow_step step = run->steps[index];

	queue->stack->detail.cpu = queue->cpu;
	if (admit(tracker, queue, &step))
		arrive(tracker, queue, &step, info);
}

static void announce(struct tracker *tracker, const struct queue *queue,
		     const struct auxflow_run *run, uint32_t index)
{
	struct variant variant = { .details = true, .inlines = tracker->options.inlines };
	struct registers regs = registers_load(tracker, queue->stack, variant);

	registers_announce(&regs, run, &run->steps[index],
			   time_of(tracker, queue, &run->steps[index]));
	registers_store(&regs);
}

static bool is_only_weight(const struct auxflow_step *step)
{
	return step->kinds & AUXFLOW_STEP_WHOLE ||
	       (!(step->kinds & AUXFLOW_STEP_BRANCH) && step->edge->from);
}

/* Whether a worker knows enough for the step. @info is NULL for one that is only weight. */
static bool worker_can_follow(struct tracker *tracker, struct queue *queue,
			      const struct auxflow_step *step, const struct edge_info *info)
{
	struct stack *stack = queue->stack;

	if (step->kinds & tracker->options.step_kinds ||
	    steps_range_of(tracker->itrace, step->time) != queue->range)
		return false;
	if (!info)
		return true;
	if (tracker->expects_name && takes_name(step->edge, info)) {
		tracker->expects_name = false;
		return false;
	}
	if (!(step->kinds & AUXFLOW_STEP_BRANCH) || info->traits & TO_PROGRAM ||
	    (info->traits & TO_ENTRY && enters_user(step->edge)))
		return false;
	return (info->action == ACTION_BEGIN || frame_has_start(stack_top(stack), info) ||
		stack_locates_above(stack, BASE_DEPTH, info)) &&
	       stack_stays_above(tracker, stack, BASE_DEPTH, step->edge, info);
}

static void take_admitted(struct tracker *tracker, struct queue *queue,
			  const struct auxflow_step *step, const struct edge_info *info)
{
	if (!info || info->action == ACTION_NONE || !(step->kinds & AUXFLOW_STEP_BRANCH)) {
		carry(tracker, queue, step, 0);
		if (info)
			add_carried(tracker, queue);
		return;
	}
	if (info->action == ACTION_BEGIN)
		arrive_from_outside(tracker, queue, step);
	else
		arrive(tracker, queue, step, info);
	step_depart(tracker, queue, step, info);
}

/* Returns false if it is left for later. */
static bool take_step(struct tracker *tracker, struct queue *queue, const struct auxflow_run *run,
		      uint32_t index)
{
	struct auxflow_step step = run->steps[index];
	const struct edge_info *info = NULL;

	if (!is_only_weight(&step) && steps_range_of(tracker->itrace, step.time) &&
	    !(info = edge_info_of(&tracker->edges, &run->origin->context, &queue->spaces,
				  step.edge))) {
		tracker_out_of_memory(tracker);
		return true;
	}
	if (info && is_skipped(tracker, info))
		return true;
	if (tracker->is_worker && !worker_can_follow(tracker, queue, &step, info))
		return false;
	if (!admit(tracker, queue, &step))
		return true;
	if (step.kinds & tracker->options.step_kinds)
		announce(tracker, queue, run, index);
	take_admitted(tracker, queue, &step, info);
	return true;
}

static bool is_running(const struct queue *queue)
{
	return queue->unbroken && !queue->lost && !is_carrying(queue) && !queue->stack->stopped &&
	       !queue->paused && queue->range && queue->range == queue->stack->range;
}

uint32_t steps_follow(struct tracker *tracker, struct queue *queue, const struct auxflow_run *run,
		      uint32_t first, uint32_t end)
{
	const struct auxflow_step *step = run->steps + first, *last = run->steps + end;

	queue->stack->detail.cpu = queue->cpu;
	for (; step < last; step++) {
		if (is_running(queue))
			step = plain_steps_follow(tracker, queue, run, step, last);
		if (step == last || !take_step(tracker, queue, run, (uint32_t)(step - run->steps)))
			break;
	}
	return (uint32_t)(step - run->steps);
}
