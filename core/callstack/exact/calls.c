/* Weighs the steps of each run, and follows the plain calls and returns itself. */
#include "callstack/exact/rules.h"
#include "callstack/exact/threads.h"
#include "util/sized.h"

#include <inttypes.h>
#include <stdlib.h>

#define RATE_INSTRUCTIONS 4096
#define AHEAD ((ptrdiff_t)6)
#define STEPS_AHEAD 64 /* they were written on another CPU */
#define PLAIN_KINDS (AUXFLOW_STEP_BRANCH | AUXFLOW_STEP_WHOLE)

struct auxflow_calls *auxflow_calls_create(struct auxflow_setup *setup,
					   const struct auxflow_calls_options *options,
					   struct auxflow_error *error)
{
	if (setup->itrace->quick) {
		auxflow_fail(error, "--itrace=q skips branches, so it cannot give call stacks");
		return NULL;
	}

	struct auxflow_calls *calls = calloc(1, sizeof(*calls));
	struct auxflow_needs *needs = setup->needs;

	if (!calls || !functions_init(&calls->tracker.functions, setup->session)) {
		auxflow_calls_destroy(calls);
		auxflow_out_of_memory(error);
		return NULL;
	}
	if (sized_copy(&calls->tracker.options, sizeof(*options), options, "auxflow_calls_options",
		       error)) {
		auxflow_calls_destroy(calls);
		return NULL;
	}
	calls->tracker.next = calls->tracker.moves;
	calls->session = setup->session;
	calls->itrace = setup->itrace;
	calls->trace = setup->trace;
	calls->tracker.most_ahead =
		setup->trace->timeless ? UINT64_MAX : setup->trace->resolution - UINT64_C(1);
	calls->last_link = &calls->stacks;
	calls->cleanup_at = FIRST_CLEANUP;
	needs->function_jumps = true;
	needs->branch_flags |= AUXFLOW_FLAG_CALL | AUXFLOW_FLAG_RETURN | AUXFLOW_FLAG_ASYNC |
			       AUXFLOW_FLAG_TX_ABORT | AUXFLOW_FLAG_TRACE_BEGIN |
			       AUXFLOW_FLAG_TRACE_END;
	/* A range may begin and end within one long loop. */
	needs->kinds |= setup->itrace->range_count ? AUXFLOW_STEP_BRANCH : 0;
	needs->counts |= options->weight <= AUXFLOW_WEIGHT_CYCLES || options->smooth;
	needs->cycles |= options->weight == AUXFLOW_WEIGHT_CYCLES;
	return calls;
}

void auxflow_calls_destroy(struct auxflow_calls *calls)
{
	if (!calls)
		return;
	threads_free(calls);
	functions_free(&calls->tracker.functions);
	coroutines_free(&calls->tracker.coroutines);
	free(calls);
}

HOT uint64_t later(uint64_t a, uint64_t b)
{
	return a > b ? a : b;
}

/* The rate errs on the slow side, since an estimate that passes the next tick holds time up. */
static void note_tick(struct time_estimate *estimate, uint64_t time, bool ran)
{
	if (ran && time > estimate->tick && estimate->tick) {
		estimate->span += time - estimate->tick;
		estimate->work += estimate->since;
	}
	if (estimate->work >= RATE_INSTRUCTIONS) {
		estimate->rate =
			((estimate->span - estimate->span / 8) << RATE_SHIFT) / estimate->work;
		estimate->span = estimate->work = 0;
	}
	estimate->tick = time;
	estimate->since = 0;
}

HOT uint64_t estimate_time(const struct auxflow_calls *calls, struct time_estimate *estimate,
			   const struct auxflow_step *step, bool ran)
{
	estimate->since += step->instructions;
	if (step->time != estimate->tick)
		note_tick(estimate, step->time, ran);

	uint64_t ahead = estimate->since * estimate->rate >> RATE_SHIFT;
	uint64_t most = calls->tracker.most_ahead;

	return estimate->tick + (ahead < most ? ahead : most);
}

HOT uint64_t weight_of(enum auxflow_weight weight, const struct auxflow_step *step,
		       uint64_t elapsed)
{
	if (weight == AUXFLOW_WEIGHT_INSTRUCTIONS)
		return step->instructions;
	return weight == AUXFLOW_WEIGHT_CYCLES ? step->cycles : elapsed;
}

static bool starts_program(const struct stack *stack, const struct auxflow_edge *edge,
			   const struct edge_info *info)
{
	bool enters_user =
		!is_kernel_address(edge->to) && (!edge->from || is_kernel_address(edge->from));
	/* Where the entry point is not known, the thread's new name still tells. */
	bool renamed = enters_user && info->traits & TO_ENTRY && stack->task && stack->task->comm &&
		       strcmp(stack->task->comm, stack->public.comm) != 0;

	return (info->traits & TO_PROGRAM || renamed) && stack->started &&
	       !(stack->stopped && stack->resume == edge->to) &&
	       !stack_find_return(stack, stack->depth, edge->to);
}

/* Moves the thread's clock to @step, and returns the time that its top frame has taken. */
static uint64_t pass_time(struct auxflow_calls *calls, const struct queue *queue,
			  const struct auxflow_step *step, bool begins)
{
	const struct auxflow_calls_options *options = &calls->tracker.options;
	struct stack *stack = queue->stack;
	bool ran = queue->unbroken && !begins;
	uint64_t before = stack->last_seen = stack->now;

	stack->now =
		later(before, options->smooth ? estimate_time(calls, &stack->estimate, step, ran)
					      : step->time);
	if (queue->lost || !stack->started || (begins && !stack->stopped))
		return 0;
	if (options->weight == AUXFLOW_WEIGHT_ELAPSED_TIME || ran)
		return stack->now - before;
	before = later(before, queue->time);
	return begins || !queue->time || before > stack->now ? 0 : stack->now - before;
}

/* For weight that comes with no place: what ran before an error, or before the data ended. */
static void add_weight(struct auxflow_calls *calls, struct stack *stack, uint64_t weight)
{
	if (!weight || !stack)
		return;
	if (!stack->started)
		stack_open(&calls->tracker, stack, false);
	if (stack_is_at_marker(stack))
		stack_enter(&calls->tracker, stack, FUNCTION_UNKNOWN, 0, AUXFLOW_MOVE_PARTIAL);
	stack_top(stack)->self += weight;
}

static void take_edge(struct auxflow_calls *calls, struct queue *queue,
		      const struct auxflow_step *step, const struct edge_info *info)
{
	struct tracker *tracker = &calls->tracker;
	struct stack *stack = queue->stack;
	const struct auxflow_edge *edge = step->edge;
	bool begins = info->action == ACTION_BEGIN;

	/* Within a context switch, a pause may have been laid to another thread. */
	if (begins && queue->paused && !stack->stopped && is_kernel_address(edge->to)) {
		stack->stopped = true;
		stack->resume = 0;
	}

	uint64_t elapsed = pass_time(calls, queue, step, begins);
	uint64_t weight = weight_of(tracker->options.weight, step, elapsed) + queue->carried;

	/* Time away belongs to the frame that was waiting, wherever the thread goes on. */
	if (tracker->options.weight == AUXFLOW_WEIGHT_ELAPSED_TIME && weight) {
		stack_top(stack)->self += weight;
		stack->last_seen = stack->now;
		weight = 0;
	}
	if (!begins) {
		stack_locate(tracker, stack, info, queue->unbroken, queue->lost);
		stack->last_seen = stack->now;
		if (!is_kernel_address(edge->from))
			threads_take_name(calls, stack);
	}
	if (!begins || !stack_is_at_marker(stack)) {
		stack_top(stack)->self += weight;
		weight = 0;
	}
	if (starts_program(stack, edge, info)) {
		threads_restart(calls, stack);
		stack->stopped = false;
		stack_open(tracker, stack, false);
		stack_enter(tracker, stack, info->to, 0, AUXFLOW_MOVE_CALLED);
	} else {
		stack_follow(tracker, stack, edge, info, queue->lost);
	}
	add_weight(calls, stack, weight);
	queue->carried = 0;
	queue->paused = info->action == ACTION_END;
	queue->unbroken = true;
	queue->lost = false;
	queue->time = stack->now;
}

/* From 1, or 0 if @time is outside --time. */
static size_t range_of(const struct auxflow_itrace *itrace, uint64_t time)
{
	for (size_t i = 0; i < itrace->range_count; i++)
		if (time >= itrace->ranges[i].start &&
		    (time <= itrace->ranges[i].end || !itrace->ranges[i].end))
			return i + 1;
	return !time;
}

static __attribute__((noinline)) void take_step(struct auxflow_calls *calls, struct queue *queue,
						const struct auxflow_context *context,
						const struct auxflow_step *whole)
{
	enum auxflow_weight weight = calls->tracker.options.weight;
	struct auxflow_step step = *whole;
	size_t range = calls->itrace->range_count ? range_of(calls->itrace, step.time) : 1;

	/* The first step in a range also counts what was hidden before it. */
	if (range != queue->range && calls->itrace->range_count) {
		queue->unbroken = false;
		step.instructions = 0;
		step.cycles = 0;
	}
	queue->range = range;
	if (!range)
		return;
	/* A thread that comes from another CPU has missed nothing. */
	queue->lost |= queue->stack->range != range && calls->itrace->range_count;
	queue->stack->range = range;
	if (step.kinds & AUXFLOW_STEP_WHOLE ||
	    (!(step.kinds & AUXFLOW_STEP_BRANCH) && step.edge->from)) {
		queue->carried += weight_of(weight, &step, 0);
		return;
	}

	const struct edge_info *info =
		edge_info_of(&calls->tracker.functions, context, &queue->spaces, step.edge);

	if (!info) {
		tracker_out_of_memory(&calls->tracker);
	} else if (info->action != ACTION_NONE && step.kinds & AUXFLOW_STEP_BRANCH) {
		take_edge(calls, queue, &step, info);
	} else {
		add_weight(calls, queue->stack, weight_of(weight, &step, 0) + queue->carried);
		queue->carried = 0;
	}
}

/* Returns the first step that is new, or leaves the trace, the privilege level or the top frame. */
HOT const struct auxflow_step *take_plain_steps(struct auxflow_calls *calls, struct queue *queue,
						const struct auxflow_step *step,
						const struct auxflow_step *end,
						enum auxflow_weight weight, bool smooth)
{
	struct tracker *tracker = &calls->tracker;
	struct stack *stack = queue->stack;
	const struct space_ids spaces = queue->spaces;

	for (; step < end; step++) {
		/* A large program's edges and their entries are seldom in the processor's cache. */
		if (end - step > 2 * AHEAD) {
			__builtin_prefetch(step + STEPS_AHEAD);
			__builtin_prefetch(step[2 * AHEAD].edge);
			__builtin_prefetch(&tracker->functions.edge_infos[step[AHEAD].edge->id %
									  EDGE_INFO_SLOTS]);
		}

		const struct auxflow_edge *edge = step->edge;
		const struct edge_info *info =
			edge_info_if_known(&tracker->functions, &spaces, edge);
		struct frame *top = stack_top(stack);

		if (__builtin_expect(!info || !(info->traits & IS_ORDINARY) ||
					     (info->from != top->function &&
					      !(info->traits & FROM_STUB && top->function)) ||
					     (step->kinds & PLAIN_KINDS) != AUXFLOW_STEP_BRANCH,
				     0))
			break;

		uint64_t now = later(stack->now,
				     smooth ? estimate_time(calls, &stack->estimate, step, true)
					    : step->time);

		top->self += weight_of(weight, step, now - stack->now);
		stack->now = now;
		if (info->action == ACTION_CALL && stack->depth + 1 < stack->capacity) {
			stack_place(tracker, stack, info->to, edge->from + info->skip,
				    info->call_flags);
			stack->now += smooth;
		} else if (info->action == ACTION_RETURN && top->return_address == edge->to &&
			   info->from == top->function) {
			stack_leave_at(tracker, stack, now);
		} else if (info->action != ACTION_STAY) {
			stack->last_seen = now;
			stack_follow(tracker, stack, edge, info, false);
		}
	}
	queue->time = stack->now;
	return step;
}

HOT struct queue *queue_of(struct auxflow_calls *calls, const struct auxflow_origin *origin)
{
	const struct auxflow_context *context = &origin->context;

	if (origin->queue < calls->queue_count) {
		struct queue *queue = &calls->queues[origin->queue];

		if (queue->task == context->task && queue->task &&
		    queue->kernel == context->kernel && queue->trace_nr == origin->trace_nr &&
		    queue->vcpu == context->vcpu && queue->tid == context->tid &&
		    queue->spaces.has_sites == context->has_sites)
			return queue;
	}
	return threads_bind(calls, origin);
}

HOT void take_runs(struct auxflow_calls *calls, const struct auxflow_flow *flow,
		   enum auxflow_weight weight, bool smooth)
{
	const struct auxflow_run *run = flow->runs, *last = run + flow->run_count;
	bool has_ranges = calls->itrace->range_count;

	for (; run < last && !calls->tracker.failed; run++) {
		const struct auxflow_step *step = run->steps, *end = step + run->count;
		struct queue *queue = queue_of(calls, run->origin);

		while (queue && queue->stack && step < end) {
			if (queue->unbroken && !queue->lost && !queue->carried && !has_ranges &&
			    !queue->stack->stopped)
				step = take_plain_steps(calls, queue, step, end, weight, smooth);
			if (step < end)
				take_step(calls, queue, &run->origin->context, step++);
		}
	}
}

static void watch_clock(struct auxflow_calls *calls, const struct auxflow_flow *flow)
{
	for (size_t i = 0; i < flow->run_count; i++) {
		const struct auxflow_run *run = &flow->runs[i];

		for (uint32_t j = 1; j < run->count; j++) {
			const struct auxflow_step *step = &run->steps[j];

			if (step->time > step[-1].time && step[-1].time && step->edge->from) {
				calls->tick_time += step->time - step[-1].time;
				calls->ticks++;
			}
		}
	}
}

int auxflow_calls_follow(struct auxflow_calls *calls, const struct auxflow_flow *flow,
			 struct auxflow_error *error)
{
	const struct auxflow_calls_options *options = &calls->tracker.options;

	calls->tracker.error = error;
	if (!calls->trace->resolution && !calls->trace->timeless)
		watch_clock(calls, flow);
	if (options->smooth)
		take_runs(calls, flow, options->weight, true);
	else if (options->weight == AUXFLOW_WEIGHT_INSTRUCTIONS)
		take_runs(calls, flow, AUXFLOW_WEIGHT_INSTRUCTIONS, false);
	else
		take_runs(calls, flow, options->weight, false);
	tracker_deliver(&calls->tracker);
	return calls->tracker.failed ? -1 : 0;
}

int auxflow_calls_finish(struct auxflow_calls *calls, struct auxflow_error *error)
{
	calls->tracker.error = error;
	threads_end_all(calls);
	calls->finished = true;
	return calls->tracker.failed ? -1 : 0;
}

const struct auxflow_function *auxflow_calls_function(const struct auxflow_calls *calls,
						      uint32_t function)
{
	return &calls->tracker.functions.items[function].public;
}

struct auxflow_calls_totals auxflow_calls_totals(const struct auxflow_calls *calls)
{
	struct auxflow_calls_totals totals = calls->tracker.totals;

	totals.functions = (uint32_t)calls->tracker.functions.count;
	totals.resolution =
		calls->ticks ? calls->tick_time / calls->ticks : calls->trace->resolution;
	return totals;
}

void auxflow_calls_warn(const struct auxflow_calls *calls)
{
	const struct auxflow_calls_totals *totals = &calls->tracker.totals;

	if (totals->gaps)
		auxflow_warn("the stacks were picked up again after %" PRIu64 " gap%s in the trace",
			     totals->gaps, totals->gaps == 1 ? "" : "s");
	if (totals->too_deep)
		auxflow_warn("stacks are cut at about %d frames, where \"[too deep]\" stands for "
			     "the rest",
			     AUXFLOW_MAX_DEPTH);
}
