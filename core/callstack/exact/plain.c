#include "callstack/exact/plain.h"

#include "callstack/exact/inlined.h"
#include "callstack/exact/rules.h"

#define AT_A_TIME 64
#define STEPS_AHEAD 64 /* they were written on another CPU */

/* The next steps that matter, and what their edges are. */
struct group {
	struct queue *queue;
	const struct auxflow_run *run;
	uint64_t instruction_mask, cycle_mask, time_mask; /* the weight's is all ones */
	size_t count;
	struct known_step {
		const struct auxflow_step *step;
		const struct edge_info *info;
	} items[AT_A_TIME + 1]; /* the one after the last has the step with which to go on */
};

/*
 * Looks the edges up before any is followed. A large program's are seldom in the processor's cache,
 * and here no wrong prediction keeps it from fetching many at once.
 */
static void look_up(struct tracker *tracker, struct group *group, const struct auxflow_step *first,
		    const struct auxflow_step *end)
{
	const struct edges *edges = tracker->edges.shared;
	const struct space_ids spaces = group->queue->spaces;
	const struct auxflow_step *step = first;
	const struct edge_info *info;
	struct known_step *next = group->items;
	uint32_t kinds = PLAIN_KINDS | tracker->options.step_kinds;
	int skipped = tracker->skips_jumps ? SHORTCUT_SKIP : -1;

	for (end = end - first > AT_A_TIME ? first + AT_A_TIME : end;
	     step < end && (step->kinds & kinds) == AUXFLOW_STEP_BRANCH &&
	     (info = edge_info_if_shared(edges, &spaces, step->edge));
	     step++) {
		__builtin_prefetch(step + STEPS_AHEAD);
		*next = (struct known_step){ step, info };
		next += info->shortcut != skipped;
	}
	/* This answer lasts only until the next. */
	if (step == first && (step->kinds & kinds) == AUXFLOW_STEP_BRANCH &&
	    (info = edge_info_of(&tracker->edges, &group->run->origin->context, &spaces,
				 step->edge))) {
		*next = (struct known_step){ step++, info };
		next += info->shortcut != skipped;
	}
	next->step = step;
	group->count = (size_t)(next - group->items);
}

static void end_with_range(const struct tracker *tracker, struct group *group)
{
	for (size_t i = 0; i < group->count; i++)
		if (steps_range_of(tracker->itrace, group->items[i].step->time) !=
		    group->queue->range)
			group->count = i;
}

/* Returns the edge's shortcut, if the stack is as that needs it. */
HOT enum shortcut choose(const struct registers *regs, const struct auxflow_edge *edge,
			 const struct edge_info *info)
{
	const struct frame *top = regs->top;
	bool has_room = regs->depth + 1 < regs->stack->capacity;

	if (LIKELY(info->from == top->function)) {
		if (info->shortcut <= SHORTCUT_SKIP)
			return SHORTCUT_STAY;
		if (info->shortcut == SHORTCUT_RETURN)
			return top->return_address == edge->to ? SHORTCUT_RETURN : SHORTCUT_NONE;
		if (info->shortcut == SHORTCUT_CALL)
			return has_room ? SHORTCUT_CALL : SHORTCUT_NONE;
		return info->shortcut == SHORTCUT_CALL_STUB && has_room ? SHORTCUT_CALL_STUB
									: SHORTCUT_NONE;
	}
	if (!(info->traits & FROM_STUB) || !top->function)
		return SHORTCUT_NONE;
	if (info->shortcut == SHORTCUT_LEAVE_STUB && top->stub_return)
		return has_room && top->stub_return != edge->to ? SHORTCUT_LEAVE_STUB
								: SHORTCUT_NONE;
	if (info->shortcut == SHORTCUT_LEAVE_STUB && info->action == ACTION_RETURN)
		return top->return_address == edge->to ? SHORTCUT_RETURN : SHORTCUT_NONE;
	return info->shortcut <= SHORTCUT_SKIP ? SHORTCUT_STAY : SHORTCUT_NONE;
}

HOT void arrive(struct registers *regs, const struct group *group, const struct auxflow_step *step,
		const struct edge_info *info)
{
	struct time_estimate *estimate = &group->queue->estimate;
	struct variant variant = regs->variant;

	if (variant.smooth)
		estimate_pass(estimate, step);

	uint64_t now =
		later(regs->now, variant.smooth ? estimate_time(estimate, regs->tracker->most_ahead)
						: step->time);
	struct tally tally = { (step->instructions & group->instruction_mask) |
				       (step->cycles & group->cycle_mask) |
				       ((now - regs->now) & group->time_mask),
			       variant.details ? step->instructions : 0,
			       variant.details ? step->cycles : 0 };

	if (variant.announces)
		registers_announce(regs, group->run, step, now);
	registers_run_up_to(regs, info, step->edge->from, tally, now);
	if (variant.inlines)
		stack_note_target(regs->stack, info);
	if (variant.details)
		stack_note_branch(regs->stack, step->edge, info);
}

HOT void enter(struct registers *regs, const struct edge_info *info, uint64_t return_address)
{
	uint8_t flags = AUXFLOW_MOVE_CALLED | info->is_to_wanted * AUXFLOW_MOVE_WANTED;
	uint32_t inlined = registers_inlined(regs);

	*++regs->top =
		(struct frame){ .return_address = return_address,
				.start = regs->now,
				.self = regs->variant.smooth ? regs->tracker->entry_weight : 0,
				.function = info->to,
				.flags = flags,
				.inlined_below = (uint16_t)inlined };
	registers_add_enter(regs, info->to, ++regs->depth + inlined, flags);
	regs->now += regs->variant.smooth;
}

HOT void enter_from_stub(struct registers *regs, const struct edge_info *info)
{
	uint64_t return_address = regs->top->stub_return;

	regs->top->stub_return = 0;
	regs->stack->detail.address = return_address - 1;
	enter(regs, info, return_address);
}

HOT void leave(struct registers *regs)
{
	const struct frame *frame = regs->top;

	if (regs->variant.inlines)
		inlined_leave(regs, frame->inlined_below,
			      frame->flags & (AUXFLOW_MOVE_PARTIAL | AUXFLOW_MOVE_UNFINISHED));
	registers_add_leave(regs, frame->function, regs->depth + registers_inlined(regs),
			    frame->flags, frame->start, frame->self);
	regs->top--;
	regs->depth--;
}

/* Whether the rules can take an edge without a shortcut from here. */
HOT bool suits_rules(const struct registers *regs, const struct auxflow_edge *edge,
		     const struct edge_info *info)
{
	regs->stack->depth = regs->depth;
	return info->traits & IS_ORDINARY && frame_has_start(regs->top, info) &&
	       (!regs->tracker->is_worker ||
		stack_stays_above(regs->tracker, regs->stack, BASE_DEPTH, edge, info));
}

/* Returns false if the thread is now too deep, or if edges have changed their meaning. */
HOT bool ask_rules(struct registers *regs, const struct auxflow_edge *edge,
		   const struct edge_info *info)
{
	uint32_t generation = regs->tracker->edges.generation;

	registers_store(regs);
	regs->stack->last_seen = regs->now;
	stack_follow(regs->tracker, regs->stack, edge, info, false);
	*regs = registers_load(regs->tracker, regs->stack, regs->variant);
	return !regs->stack->excess && generation == regs->tracker->edges.generation;
}

/* Returns the first that it has not followed. */
HOT const struct known_step *follow_group(struct tracker *tracker, const struct group *group,
					  struct variant variant)
{
	struct registers regs = registers_load(tracker, group->queue->stack, variant);
	const struct known_step *item = group->items;

	for (const struct known_step *end = item + group->count; item < end;) {
		const struct auxflow_step *step = item->step;
		const struct edge_info *info = item->info;
		enum shortcut shortcut = choose(&regs, step->edge, info);

		if (UNLIKELY(shortcut == SHORTCUT_NONE) && !suits_rules(&regs, step->edge, info))
			break;
		arrive(&regs, group, step, info);
		item++;
		if (shortcut == SHORTCUT_STAY)
			continue;
		if (shortcut == SHORTCUT_RETURN)
			leave(&regs);
		else if (shortcut == SHORTCUT_CALL)
			enter(&regs, info, step->edge->from + info->skip);
		else if (shortcut == SHORTCUT_CALL_STUB)
			regs.top->stub_return = step->edge->from + info->skip;
		else if (shortcut == SHORTCUT_LEAVE_STUB)
			enter_from_stub(&regs, info);
		else if (!ask_rules(&regs, step->edge, info))
			break;
	}
	registers_store(&regs);
	return item;
}

typedef const struct known_step *follow_function(struct tracker *tracker,
						 const struct group *group);

#define FOLLOW(name, ...)                                                                          \
	static const struct known_step *name(struct tracker *tracker, const struct group *group)   \
	{                                                                                          \
		return follow_group(tracker, group, (struct variant){ __VA_ARGS__ });              \
	}

FOLLOW(follow_plainly, false)
FOLLOW(follow_inlines, .inlines = true)
FOLLOW(follow_details, .details = true)
FOLLOW(follow_smoothly, .details = true, .smooth = true)
FOLLOW(follow_inlines_smoothly, .details = true, .inlines = true, .smooth = true)
FOLLOW(follow_announcing, .details = true, .inlines = true, .announces = true)
FOLLOW(follow_any, tracker->options.details, tracker->options.inlines, tracker->options.smooth,
       tracker->options.step_kinds &AUXFLOW_STEP_BRANCH)

/* The built-in reports' options have loops of their own. */
static follow_function *choose_loop(const struct auxflow_calls_options *options)
{
	if (options->step_kinds & AUXFLOW_STEP_BRANCH)
		return options->inlines && !options->smooth ? follow_announcing : follow_any;
	if (!options->details && !options->smooth)
		return options->inlines ? follow_inlines : follow_plainly;
	if (options->details && options->smooth)
		return options->inlines ? follow_inlines_smoothly : follow_smoothly;
	return options->details && !options->inlines ? follow_details : follow_any;
}

const struct auxflow_step *plain_steps_follow(struct tracker *tracker, struct queue *queue,
					      const struct auxflow_run *run,
					      const struct auxflow_step *step,
					      const struct auxflow_step *end)
{
	enum auxflow_weight weight = tracker->options.weight;
	follow_function *follow = choose_loop(&tracker->options);
	struct group group;

	if (tracker->options.step_kinds & AUXFLOW_STEP_BRANCH &&
	    (tracker->is_worker || !tracker->options.details))
		return step;
	group.queue = queue;
	group.run = run;
	group.instruction_mask = -(uint64_t)(weight == AUXFLOW_WEIGHT_INSTRUCTIONS);
	group.cycle_mask = -(uint64_t)(weight == AUXFLOW_WEIGHT_CYCLES);
	group.time_mask = -(uint64_t)(weight >= AUXFLOW_WEIGHT_TRACED_TIME);
	for (bool goes_on = true; goes_on && step < end && !queue->stack->excess;) {
		look_up(tracker, &group, step, end);
		if (tracker->itrace->range_count)
			end_with_range(tracker, &group);

		const struct known_step *next = follow(tracker, &group);

		goes_on = next->step > step && next == group.items + group.count;
		step = next->step;
	}
	queue->time = queue->stack->now;
	return step;
}
