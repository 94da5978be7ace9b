/* Finds the stretches of a batch, on a worker. It goes through the batch queue by queue. */
#include "callstack/exact/rules.h"
#include "callstack/exact/stretches/stretches.h"

#include <stdlib.h>

enum {
	NO_RUN = UINT32_MAX,
	/* A shorter stretch costs more to apply than to follow. */
	FEWEST_STEPS = 4,
	/* After so many steps, a stretch ends if its moves fill half their room. */
	STEPS_AT_A_TIME = 512,
};

struct run_plan {
	uint32_t next;	/* of the same queue, or NO_RUN */
	bool is_first;	/* of its queue */
	bool continues; /* a stretch may go on from the queue's previous run */
};

/* A queue's latest run, while the batch is planned. */
struct latest {
	struct queue queue; /* only its binding */
	uint32_t run;
	uint32_t *owner; /* the thread's latest run on any queue, plus 1 */
};

struct planner {
	const struct auxflow_flow *flow;
	struct auxflow_table queues, owners;
	struct auxflow_arena arena;
};

/* Where a worker is in the runs of one queue. */
struct cursor {
	const struct auxflow_calls *calls;
	const struct auxflow_flow *flow;
	uint32_t run, index;
	/* The windows that the queue's clock must yet begin before the estimate is the true one. */
	uint32_t warm_up;
	uint32_t function; /* where the queue's previous step led */
	/* The thread's clock may be as far as this, after steps that may have entered frames. */
	uint64_t doubted_until;
};

static bool names_thread(const struct auxflow_notice *notice, int32_t tid)
{
	return notice->change ? notice->change->tid == tid || notice->change->other_tid == tid
			      : notice->error->tid == tid;
}

/* Unbinds the queues of the threads that a notice names, so that their stretches end. */
static void plan_notice(struct planner *planner, const struct auxflow_notice *notice)
{
	for (size_t i = 0; i < planner->queues.capacity; i++) {
		struct latest *latest = planner->queues.slots[i].value;

		if (latest && names_thread(notice, latest->queue.tid))
			latest->queue.task = NULL;
	}
}

static bool plan_run(struct planner *planner, struct run_plan *plans, uint32_t run)
{
	const struct auxflow_origin *origin = planner->flow->runs[run].origin;
	struct latest *latest = auxflow_table_entry(&planner->queues, origin->queue,
						    &planner->arena, sizeof(*latest));

	if (!latest)
		return false;

	bool is_bound = queue_runs(&latest->queue, origin);

	plans[run] = (struct run_plan){ NO_RUN, !latest->owner,
					is_bound && *latest->owner == latest->run + 1 };
	if (latest->owner)
		plans[latest->run].next = run;
	if (!is_bound) {
		queue_bind(&latest->queue, origin, NULL);
		latest->owner = auxflow_table_entry(&planner->owners, threads_key(&origin->context),
						    &planner->arena, sizeof(*latest->owner));
	}
	latest->run = run;
	if (latest->owner)
		*latest->owner = run + 1;
	return latest->owner;
}

/* Links the runs of each queue, and finds where a thread has run elsewhere between two of them. */
static bool plan(struct stretcher *worker, const struct auxflow_flow *flow)
{
	const struct auxflow_calls_options *options = &worker->tracker.options;
	struct planner planner = { .flow = flow };
	size_t notice = options->summarize ? 0 : flow->notice_count;
	bool planned = !auxflow_grow(&worker->plans, &worker->plan_capacity, flow->run_count,
				     sizeof(*worker->plans)) &&
		       !auxflow_grow(&worker->marks, &worker->mark_capacity, flow->run_count,
				     sizeof(*worker->marks));

	for (uint32_t run = 0; planned && run < flow->run_count; run++) {
		for (; notice < flow->notice_count &&
		       flow->notices[notice].order <= flow->runs[run].order;
		     notice++)
			if (calls_want_notice(options, &flow->notices[notice]))
				plan_notice(&planner, &flow->notices[notice]);
		planned = plan_run(&planner, worker->plans, run);
	}
	auxflow_table_free(&planner.queues, NULL);
	auxflow_table_free(&planner.owners, NULL);
	auxflow_arena_free(&planner.arena);
	return planned;
}

static void enter_run(struct stretcher *worker, struct cursor *cursor, uint32_t run)
{
	cursor->run = run;
	cursor->index = 0;
	if (run == NO_RUN || worker->plans[run].continues)
		return;

	const struct auxflow_origin *origin = cursor->flow->runs[run].origin;
	bool is_wanted = auxflow_wants_context(cursor->calls->session, &origin->context);
	const struct auxflow_task *before = worker->queue.task, *task = origin->context.task;
	bool is_same_thread = worker->stack.key == threads_key(&origin->context);

	queue_bind(&worker->queue, origin, is_wanted ? &worker->stack : NULL);
	if (!is_same_thread)
		worker->stack.now = 0;
	worker->tracker.expects_name = is_same_thread && before && task &&
				       (worker->tracker.expects_name || before->comm != task->comm);
	worker->stack.key = threads_key(&origin->context);
	threads_identify(&worker->stack, &origin->context);
}

/* Moves the worker's clock to a step of which it does not know what it does to the stack. */
static void pass_step(struct stretcher *worker, struct cursor *cursor,
		      const struct auxflow_step *step)
{
	struct time_estimate *estimate = &worker->queue.estimate;
	uint64_t time = step->time;

	if (worker->tracker.options.smooth) {
		cursor->warm_up -= cursor->warm_up && estimate->tick &&
				   (estimate->tick ^ step->time) >> WINDOW_SHIFT;
		estimate_pass(estimate, step);
		time = estimate_time(estimate, worker->tracker.most_ahead);
	}
	if (time > worker->stack.now)
		worker->stack.now = time;
}

/* With smooth times, the step at the cursor may have moved the thread's clock on. */
static void skip_step(const struct stretcher *worker, struct cursor *cursor)
{
	const struct auxflow_step *step = &cursor->flow->runs[cursor->run].steps[cursor->index++];
	bool is_sure = worker->stack.now >= cursor->doubted_until;

	if (worker->tracker.options.smooth &&
	    !(is_sure && step->edge->flags == (AUXFLOW_FLAG_BRANCH | AUXFLOW_FLAG_RETURN)))
		cursor->doubted_until = (is_sure ? worker->stack.now : cursor->doubted_until) + 1;
}

/* Makes the worker's stack what any would be after the first half of the step. */
static bool lay_base(struct stretcher *worker, const struct edge_info *info)
{
	struct stack *stack = &worker->stack;
	const struct scope *scope = info->from_piece ? info->from_piece->scope : NULL;

	worker->base_inlined = stack->inlined_count = scope ? scope->depth : 0;
	if (!stack_reserve(&worker->tracker, stack, 0, stack->inlined_count))
		return false;
	for (; scope; scope = scope->caller)
		stack->inlined[scope->depth - 1] =
			(struct inlined_frame){ .scope = scope, .flags = MOVE_FROM_BEFORE };
	stack->depth = BASE_DEPTH;
	stack->frames[BASE_DEPTH] = (struct frame){ .function = info->from };
	stack->stopped = false;
	stack->detail = (struct auxflow_move_detail){ .cpu = worker->queue.cpu };
	worker->queue.carried = (struct tally){ 0 };
	worker->tracker.next = worker->tracker.moves;
	worker->tracker.has_taken_name = false;
	worker->mark_count = 0;
	return true;
}

static bool is_full(const struct stretcher *worker)
{
	return worker->tracker.next - worker->tracker.moves > AUXFLOW_MOST_MOVES / 2;
}

/* Returns whether the stretch has reached the end of the cursor's run. */
static bool follow_run(struct stretcher *worker, struct cursor *cursor)
{
	const struct auxflow_run *run = &cursor->flow->runs[cursor->run];
	uint32_t end = cursor->index;

	while (cursor->index == end && end < run->count && !is_full(worker)) {
		end = run->count - end < STEPS_AT_A_TIME ? run->count : end + STEPS_AT_A_TIME;
		cursor->index =
			steps_follow(&worker->tracker, &worker->queue, run, cursor->index, end);
	}
	worker->marks[worker->mark_count++] =
		(struct run_mark){ cursor->run,
				   (uint32_t)(worker->tracker.next - worker->tracker.moves) };
	return cursor->index == run->count;
}

/* Follows the stretch that begins at the cursor, which then stands after it. */
static int follow_stretch(struct stretcher *worker, struct cursor *cursor,
			  const struct edge_info *info)
{
	const struct auxflow_run *runs = cursor->flow->runs;
	struct stretch_begin begin = { .now = worker->stack.now,
				       .estimate = worker->queue.estimate };
	uint32_t first = cursor->index, steps = -first;

	memcpy(&begin.info, info, sizeof(*info));
	step_depart(&worker->tracker, &worker->queue, &runs[cursor->run].steps[cursor->index++],
		    info);
	while (follow_run(worker, cursor)) {
		uint32_t next = worker->plans[cursor->run].next;

		if (next == NO_RUN || !worker->plans[next].continues)
			break;
		steps += cursor->index;
		enter_run(worker, cursor, next);
	}

	/* What has failed here, if it is more than a lack of room, fails again in order. */
	bool is_usable = !worker->tracker.failed && steps + cursor->index >= FEWEST_STEPS;

	begin.takes_name = worker->tracker.has_taken_name;
	worker->tracker.failed = false;
	cursor->function = stack_top(&worker->stack)->function;
	return is_usable ? stretch_write(worker, &begin, first, cursor->index) : 0;
}

static bool can_begin(struct stretcher *worker, const struct cursor *cursor,
		      const struct auxflow_step *step, const struct edge_info *info)
{
	/* Code that runs on into another function enters a frame, which moves a smooth clock on. */
	if (worker->tracker.options.smooth && info->from != cursor->function)
		return false;
	return !cursor->warm_up && worker->stack.now >= cursor->doubted_until &&
	       step_is_ordinary(&worker->tracker, step, info) && !(info->traits & FROM_STUB) &&
	       lay_base(worker, info) &&
	       stack_stays_above(&worker->tracker, &worker->stack, BASE_DEPTH, step->edge, info);
}

/* Returns what the step at the cursor is, if a stretch can begin there. */
static const struct edge_info *find_beginning(struct stretcher *worker, struct cursor *cursor)
{
	const struct auxflow_run *run = &cursor->flow->runs[cursor->run];
	const struct auxflow_step *step = &run->steps[cursor->index];
	struct queue *queue = &worker->queue;

	queue->range = worker->stack.range = steps_range_of(worker->tracker.itrace, step->time);
	if (!queue->range || !(step->kinds & AUXFLOW_STEP_BRANCH) ||
	    step->kinds & AUXFLOW_STEP_WHOLE)
		return NULL;

	const struct edge_info *info = edge_info_of(&worker->tracker.edges, &run->origin->context,
						    &queue->spaces, step->edge);

	if (!info || can_begin(worker, cursor, step, info))
		return info;
	cursor->function = info->to;
	if (!edge_info_if_shared(cursor->calls->edges, &queue->spaces, step->edge))
		stretch_write_edge(worker, cursor->run, edge_info_key(&queue->spaces, step->edge),
				   info);
	return NULL;
}

static int follow_queue(struct stretcher *worker, struct cursor *cursor, uint32_t first_run)
{
	worker->queue = (struct queue){ 0 };
	worker->stack.now = 0;
	cursor->doubted_until = 0;
	cursor->warm_up = worker->tracker.options.smooth ? 2 : 0;
	enter_run(worker, cursor, first_run);
	while (cursor->run != NO_RUN) {
		const struct auxflow_run *run = &cursor->flow->runs[cursor->run];

		if (!worker->queue.stack || cursor->index == run->count) {
			enter_run(worker, cursor, worker->plans[cursor->run].next);
			continue;
		}
		pass_step(worker, cursor, &run->steps[cursor->index]);

		const struct edge_info *info = find_beginning(worker, cursor);

		if (!info)
			skip_step(worker, cursor);
		else if (follow_stretch(worker, cursor, info))
			return -1;
	}
	return 0;
}

void auxflow_calls_free_worker(struct auxflow_calls *calls, void *state)
{
	struct stretcher *worker = state;

	if (!worker)
		return;
	if (worker->plugin_worker && worker->tracker.options.free_worker)
		worker->tracker.options.free_worker(worker->tracker.options.self,
						    worker->plugin_worker);
	tracker_free(&worker->tracker);
	free(worker->stack.frames);
	free(worker->stack.inlined);
	free(worker->plans);
	free(worker->marks);
	free(worker->indices);
	free(worker);
}

static struct stretcher *create_worker(struct auxflow_calls *calls)
{
	struct stretcher *worker = calloc(1, sizeof(*worker));

	if (!worker)
		return NULL;
	worker->tracker.options = calls->tracker.options;
	worker->tracker.itrace = calls->tracker.itrace;
	worker->tracker.most_ahead = calls->tracker.most_ahead;
	worker->tracker.entry_weight = calls->tracker.entry_weight;
	worker->tracker.shortest = calls->tracker.shortest;
	worker->tracker.skips_jumps = calls->tracker.skips_jumps;
	worker->tracker.most_inlined = STRETCH_INLINED;
	worker->tracker.is_worker = true;
	worker->stack.frames = calloc(STRETCH_DEPTH, sizeof(*worker->stack.frames));
	worker->stack.capacity = STRETCH_DEPTH;
	worker->stack.started = true;
	worker->indices = malloc(AUXFLOW_MOST_MOVES * sizeof(*worker->indices));
	if (tracker_init(&worker->tracker, calls->edges, AUXFLOW_MOST_MOVES) &&
	    worker->stack.frames && worker->indices)
		return worker;
	auxflow_calls_free_worker(calls, worker);
	return NULL;
}

int auxflow_calls_summarize(struct auxflow_calls *calls, void **state,
			    const struct auxflow_flow *flow, struct auxflow_text *summary,
			    struct auxflow_error *error)
{
	if (flow->in_order || !flow->run_count)
		return 0;

	struct stretcher *worker = *state = *state ? *state : create_worker(calls);
	struct cursor cursor = { .calls = calls, .flow = flow };
	struct summary_header header = { 0 };

	if (!worker || !plan(worker, flow))
		return auxflow_out_of_memory(error);
	worker->summary = summary;
	worker->tracker.error = error;
	info_cache_refresh(&worker->tracker.edges);
	header.generation = worker->tracker.edges.generation;
	for (size_t i = 0; calls_watch_clock(calls) && i < flow->run_count; i++)
		ticks_watch(&header.ticks, &flow->runs[i]);
	auxflow_text_append(summary, &header, sizeof(header));
	auxflow_text_repeat(summary, 0, flow->run_count * sizeof(struct run_items));
	for (uint32_t run = 0; run < flow->run_count; run++)
		if (worker->plans[run].is_first && follow_queue(worker, &cursor, run))
			return -1;
	return summary->failed ? auxflow_out_of_memory(error) : 0;
}
