/* Weighs the steps of each run, and follows the plain calls and returns itself. */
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

	if (!calls || !functions_init(&calls->mover.functions, setup->session)) {
		auxflow_calls_destroy(calls);
		auxflow_out_of_memory(error);
		return NULL;
	}
	if (sized_copy(&calls->mover.options, sizeof(*options), options, "auxflow_calls_options",
		       error)) {
		auxflow_calls_destroy(calls);
		return NULL;
	}
	calls->mover.next = calls->mover.moves;
	calls->session = setup->session;
	calls->itrace = setup->itrace;
	calls->trace = setup->trace;
	calls->mover.most_ahead =
		setup->trace->timeless ? UINT64_MAX : setup->trace->resolution - UINT64_C(1);
	calls->last_link = &calls->stacks;
	calls->sweep_at = FIRST_SWEEP;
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
	functions_free(&calls->mover.functions);
	coroutines_free(&calls->mover.coroutines);
	free(calls);
}

HOT uint64_t later(uint64_t a, uint64_t b)
{
	return a > b ? a : b;
}

/* The rate errs on the slow side, since an estimate that passes the next tick holds time up. */
static void note_tick(struct pace *pace, uint64_t time, bool ran)
{
	if (ran && time > pace->tick && pace->tick) {
		pace->span += time - pace->tick;
		pace->work += pace->since;
	}
	if (pace->work >= RATE_INSTRUCTIONS) {
		pace->rate = ((pace->span - pace->span / 8) << RATE_SHIFT) / pace->work;
		pace->span = pace->work = 0;
	}
	pace->tick = time;
	pace->since = 0;
}

HOT uint64_t estimate(const struct auxflow_calls *calls, struct pace *pace,
		      const struct auxflow_step *step, bool ran)
{
	pace->since += step->instructions;
	if (step->time != pace->tick)
		note_tick(pace, step->time, ran);

	uint64_t ahead = pace->since * pace->rate >> RATE_SHIFT;
	uint64_t most = calls->mover.most_ahead;

	return pace->tick + (ahead < most ? ahead : most);
}

HOT uint64_t weight_of(enum auxflow_weight weight, const struct auxflow_step *step,
		       uint64_t elapsed)
{
	if (weight == AUXFLOW_WEIGHT_INSTRUCTIONS)
		return step->instructions;
	return weight == AUXFLOW_WEIGHT_CYCLES ? step->cycles : elapsed;
}

static bool starts_program(const struct stack *stack, const struct auxflow_edge *edge,
			   const struct facts *facts)
{
	bool enters_user =
		!is_kernel_address(edge->to) && (!edge->from || is_kernel_address(edge->from));
	/* Where the entry point is not known, the thread's new name still tells. */
	bool renamed = enters_user && facts->traits & TO_ENTRY && stack->task &&
		       stack->task->comm && strcmp(stack->task->comm, stack->public.comm) != 0;

	return (facts->traits & TO_PROGRAM || renamed) && stack->started &&
	       !(stack->stopped && stack->resume == edge->to) &&
	       !stack_find_return(stack, stack->depth, edge->to);
}

/* Moves the thread's clock to @step, and returns the time that its top frame has taken. */
static uint64_t pass_time(struct auxflow_calls *calls, const struct queue *queue,
			  const struct auxflow_step *step, bool begins)
{
	const struct auxflow_calls_options *options = &calls->mover.options;
	struct stack *stack = queue->stack;
	bool ran = queue->unbroken && !begins;
	uint64_t before = stack->last_seen = stack->now;

	stack->now = later(before,
			   options->smooth ? estimate(calls, &stack->pace, step, ran) : step->time);
	if (queue->lost || !stack->started || (begins && !stack->stopped))
		return 0;
	if (options->weight == AUXFLOW_WEIGHT_ELAPSED_TIME || ran)
		return stack->now - before;
	before = later(before, queue->time);
	return begins || !queue->time || before > stack->now ? 0 : stack->now - before;
}

/* For weight that comes with no place: what ran before an error, or before the data ended. */
static void charge(struct auxflow_calls *calls, struct stack *stack, uint64_t weight)
{
	if (!weight || !stack)
		return;
	if (!stack->started)
		stack_open(&calls->mover, stack, false);
	if (stack_is_at_marker(stack))
		stack_enter(&calls->mover, stack, FUNCTION_UNKNOWN, 0, AUXFLOW_MOVE_PARTIAL);
	stack_top(stack)->self += weight;
}

static void take_edge(struct auxflow_calls *calls, struct queue *queue,
		      const struct auxflow_step *step, const struct facts *facts)
{
	struct mover *mover = &calls->mover;
	struct stack *stack = queue->stack;
	const struct auxflow_edge *edge = step->edge;
	bool begins = facts->action == ACTION_BEGIN;

	/* Within a context switch, a pause may have been laid to another thread. */
	if (begins && queue->paused && !stack->stopped && is_kernel_address(edge->to)) {
		stack->stopped = true;
		stack->resume = 0;
	}

	uint64_t elapsed = pass_time(calls, queue, step, begins);
	uint64_t weight = weight_of(mover->options.weight, step, elapsed) + queue->carried;

	/* Time away belongs to the frame that was waiting, wherever the thread goes on. */
	if (mover->options.weight == AUXFLOW_WEIGHT_ELAPSED_TIME && weight) {
		stack_top(stack)->self += weight;
		stack->last_seen = stack->now;
		weight = 0;
	}
	if (!begins) {
		stack_locate(mover, stack, facts, queue->unbroken, queue->lost);
		stack->last_seen = stack->now;
		if (!is_kernel_address(edge->from))
			threads_take_name(stack);
	}
	if (!begins || !stack_is_at_marker(stack)) {
		stack_top(stack)->self += weight;
		weight = 0;
	}
	if (starts_program(stack, edge, facts)) {
		threads_restart(calls, stack);
		stack->stopped = false;
		stack_open(mover, stack, false);
		stack_enter(mover, stack, facts->to, 0, AUXFLOW_MOVE_CALLED);
	} else {
		stack_follow(mover, stack, edge, facts, queue->lost);
	}
	charge(calls, stack, weight);
	queue->carried = 0;
	queue->paused = facts->action == ACTION_END;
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
	enum auxflow_weight weight = calls->mover.options.weight;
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

	const struct facts *facts =
		facts_of(&calls->mover.functions, context, &queue->spaces, step.edge);

	if (!facts) {
		mover_out_of_memory(&calls->mover);
	} else if (facts->action != ACTION_NONE && step.kinds & AUXFLOW_STEP_BRANCH) {
		take_edge(calls, queue, &step, facts);
	} else {
		charge(calls, queue->stack, weight_of(weight, &step, 0) + queue->carried);
		queue->carried = 0;
	}
}

/* Returns the first step that is new, or leaves the trace, the privilege level or the top frame. */
HOT const struct auxflow_step *take_plain_steps(struct auxflow_calls *calls, struct queue *queue,
						const struct auxflow_step *step,
						const struct auxflow_step *end,
						enum auxflow_weight weight, bool smooth)
{
	struct mover *mover = &calls->mover;
	struct stack *stack = queue->stack;
	const struct space_ids spaces = queue->spaces;

	for (; step < end; step++) {
		/* A large program's edges and facts are seldom in the processor's cache. */
		if (end - step > 2 * AHEAD) {
			__builtin_prefetch(step + STEPS_AHEAD);
			__builtin_prefetch(step[2 * AHEAD].edge);
			__builtin_prefetch(
				&mover->functions.facts[step[AHEAD].edge->id % FACTS_CACHED]);
		}

		const struct auxflow_edge *edge = step->edge;
		const struct facts *facts = facts_if_known(&mover->functions, &spaces, edge);
		struct frame *top = stack_top(stack);

		if (__builtin_expect(!facts || !(facts->traits & IS_ROUTINE) ||
					     (facts->from != top->function &&
					      !(facts->traits & FROM_STUB && top->function)) ||
					     (step->kinds & PLAIN_KINDS) != AUXFLOW_STEP_BRANCH,
				     0))
			break;

		uint64_t now = later(stack->now, smooth ? estimate(calls, &stack->pace, step, true)
							: step->time);

		top->self += weight_of(weight, step, now - stack->now);
		stack->now = now;
		if (facts->action == ACTION_CALL && stack->depth + 1 < stack->capacity) {
			stack_place(mover, stack, facts->to, edge->from + facts->skip,
				    facts->call_flags);
			stack->now += smooth;
		} else if (facts->action == ACTION_RETURN && top->return_address == edge->to &&
			   facts->from == top->function) {
			stack_leave_at(mover, stack, now);
		} else if (facts->action != ACTION_STAY) {
			stack->last_seen = now;
			stack_follow(mover, stack, edge, facts, false);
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

	for (; run < last && !calls->mover.failed; run++) {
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
	const struct auxflow_calls_options *options = &calls->mover.options;

	calls->mover.error = error;
	if (!calls->trace->resolution && !calls->trace->timeless)
		watch_clock(calls, flow);
	if (options->smooth)
		take_runs(calls, flow, options->weight, true);
	else if (options->weight == AUXFLOW_WEIGHT_INSTRUCTIONS)
		take_runs(calls, flow, AUXFLOW_WEIGHT_INSTRUCTIONS, false);
	else
		take_runs(calls, flow, options->weight, false);
	mover_deliver(&calls->mover);
	return calls->mover.failed ? -1 : 0;
}

int auxflow_calls_finish(struct auxflow_calls *calls, struct auxflow_error *error)
{
	calls->mover.error = error;
	threads_end_all(calls);
	calls->finished = true;
	return calls->mover.failed ? -1 : 0;
}

const struct auxflow_function *auxflow_calls_function(const struct auxflow_calls *calls,
						      uint32_t function)
{
	return &calls->mover.functions.items[function].public;
}

struct auxflow_calls_totals auxflow_calls_totals(const struct auxflow_calls *calls)
{
	struct auxflow_calls_totals totals = calls->mover.totals;

	totals.functions = (uint32_t)calls->mover.functions.count;
	totals.resolution =
		calls->ticks ? calls->tick_time / calls->ticks : calls->trace->resolution;
	return totals;
}

void auxflow_calls_warn(const struct auxflow_calls *calls)
{
	const struct auxflow_calls_totals *totals = &calls->mover.totals;

	if (totals->gaps)
		auxflow_warn("the stacks were picked up again after %" PRIu64 " gap%s in the trace",
			     totals->gaps, totals->gaps == 1 ? "" : "s");
	if (totals->too_deep)
		auxflow_warn("stacks are cut at about %d frames, where \"[too deep]\" stands for "
			     "the rest",
			     AUXFLOW_MAX_DEPTH);
}
