#include "follower.h"

#include <auxflow/x86.h>
#include <stdlib.h>

#define LEAVES_FUNCTION                                                                            \
	(AUXFLOW_FLAG_CALL | AUXFLOW_FLAG_RETURN | AUXFLOW_FLAG_ASYNC | AUXFLOW_FLAG_TRACE_END)

struct follower {
	struct auxflow_calls *calls;
	const struct keeper *keeper;
	const struct auxflow_function *function;
	const char *name;

	/* The state of one replay. */
	struct profile *profile;
	const struct timed_call *call;
	bool is_done, failed;

	struct path *top; /* NULL until the call begins */
	uint32_t root_depth;
	bool root_is_called;
	uint64_t time, instructions; /* as of the last change of @top */

	struct auxflow_context context;
	const struct auxflow_map *map;
	const struct auxflow_edge *last_edge; /* it lies in the call's log */
	uint64_t began;			      /* where the edge before it led */
	struct stretch *stretch;	      /* that ended in it, or an earlier one */
	uint64_t last_step;
	struct absence absence; /* the next */
	struct path *stack[AUXFLOW_MAX_INLINED_DEPTH];
};

static struct path *path_in(struct follower *follower, struct path *parent, uint32_t function,
			    enum activity activity)
{
	struct path *path = profile_path(follower->profile, parent, function, activity);

	follower->failed |= !path;
	return path;
}

/* Offsets are the same in all processes. It leaves the address's map in the follower. */
static uint64_t offset_of(struct follower *follower, uint64_t address)
{
	const struct auxflow_context *context = &follower->context;

	if (!follower->map || address < follower->map->start || address >= follower->map->end) {
		const struct auxflow_space *space = context->task ? context->task->space : NULL;

		space = address >> 63 ? context->kernel : space;
		follower->map = space ? auxflow_space_find(space, address) : NULL;
	}
	return follower->map ? auxflow_map_offset(follower->map, address) : address;
}

static struct call_site *count_call(struct follower *follower, struct path *path, uint64_t address)
{
	struct call_site *site =
		profile_site(follower->profile, path, offset_of(follower, address));

	follower->failed |= !site;
	path->calls.now++;
	if (site)
		site->calls.now++;
	return site;
}

static bool is_choice(const struct auxflow_edge *edge)
{
	struct auxflow_x86_instruction branch;

	return edge->flags & AUXFLOW_FLAG_CONDITIONAL ||
	       (!(edge->flags &
		  (AUXFLOW_FLAG_ASYNC | AUXFLOW_FLAG_RETURN | AUXFLOW_FLAG_SYSCALL)) &&
		auxflow_x86_decode(edge->bytes, edge->length, true, &branch) &&
		branch.branch == AUXFLOW_X86_INDIRECT);
}

static struct stretch *find_stretch(struct follower *follower, const struct auxflow_edge *edge)
{
	struct path *host = follower->top->host;
	uint64_t branch = offset_of(follower, edge->from), began = follower->began;
	uint64_t end = branch + (edge->flags & AUXFLOW_FLAG_ASYNC ? 0 : edge->length);
	uint64_t start = began && began < edge->from ? branch - (edge->from - began) : branch;
	uint64_t sequel = edge->flags & LEAVES_FUNCTION ? end : branch + (edge->to - edge->from);
	struct stretch like = { .start = start,
				.branch = branch,
				.end = end,
				.sequel = edge->flags & AUXFLOW_FLAG_RETURN ? 0 : sequel,
				.map = follower->map,
				.flags = edge->flags,
				.chooses = is_choice(edge) };
	struct stretch *stretch = profile_stretch(follower->profile, host, &like);

	follower->failed |= !stretch;
	if (stretch) {
		stretch->host = host;
		stretch->began = began;
		stretch->from = edge->from;
		stretch->to = edge->to;
	}
	return stretch;
}

static bool runs_again(const struct follower *follower, const struct stretch *stretch,
		       const struct auxflow_edge *edge)
{
	return stretch && stretch->from == edge->from && stretch->to == edge->to &&
	       stretch->began == follower->began && stretch->host == follower->top->host;
}

static inline void count_stretch(struct follower *follower, const struct auxflow_edge *edge)
{
	struct stretch *none[2] = { NULL, NULL };
	struct stretch **known = follower->stretch ? follower->stretch->followers : none;
	struct stretch *stretch = known[0];

	if (!runs_again(follower, stretch, edge)) {
		stretch = runs_again(follower, known[1], edge) ? known[1]
							       : find_stretch(follower, edge);
		known[1] = known[0];
		known[0] = stretch;
	}
	if (stretch)
		stretch->count.now++;
	follower->stretch = stretch;
}

/* Moves time from the top frame to a pause of it. */
static void add_pause(struct follower *follower, enum activity activity, uint64_t time)
{
	struct path *pause = path_in(follower, follower->top, 0, activity);

	if (!pause)
		return;
	count_call(follower, pause, follower->last_edge->from);
	pause->time.now += (double)time;
	follower->top->time.now -= (double)time;
}

/* Before Linux 4.17 a switch did not say. A thread that was interrupted did not ask to sleep. */
static bool was_preempted(const struct follower *follower, const struct kept_switch *out)
{
	if (follower->keeper->marks_preemptions)
		return out->preempted;
	return follower->top->activity == ACTIVITY_INTERRUPT ||
	       follower->last_edge->flags & AUXFLOW_FLAG_ASYNC;
}

/*
 * Returns how much of the time since the last step the thread was off the CPU. A traced kernel runs
 * on after it has written the record of a switch, so only a step that took most of that time
 * counts.
 */
static uint64_t take_absences(struct follower *follower, uint64_t now)
{
	uint64_t sum = 0;

	while (follower->absence.in && follower->absence.out->time < now) {
		struct absence absence = follower->absence;
		enum activity activity =
			was_preempted(follower, absence.out) ? ACTIVITY_PREEMPTED : ACTIVITY_ASLEEP;
		uint64_t start = absence.out->time > follower->last_step ? absence.out->time
									 : follower->last_step;
		uint64_t end = absence.in->time < now ? absence.in->time : now;

		if (end > start && end - start >= (absence.in->time - absence.out->time) / 2) {
			add_pause(follower, activity, end - start);
			absence_find_stand_in(absence, &follower->profile->stand_ins[activity]);
			sum += end - start;
		}
		if (absence.in->time > now)
			break;
		follower->absence = absence_next(follower->keeper, follower->call, absence);
	}
	return sum;
}

/* What an edge leads to, if it enters the kernel or leaves the trace. */
static enum activity activity_after(const struct auxflow_edge *edge, enum activity otherwise)
{
	if (edge->flags & AUXFLOW_FLAG_RETURN)
		return otherwise;
	if (edge->flags & AUXFLOW_FLAG_ASYNC)
		return ACTIVITY_INTERRUPT;
	if (edge->flags & (AUXFLOW_FLAG_SYSCALL | AUXFLOW_FLAG_INTERRUPT) && !(edge->from >> 63))
		return ACTIVITY_SYSCALL;
	return otherwise;
}

static void take_step(struct follower *follower, const struct auxflow_move *move)
{
	const struct auxflow_move_detail *detail = auxflow_move_detail(move);
	const struct auxflow_step *step = &detail->run->steps[detail->index];
	const struct auxflow_context *context = &detail->run->origin->context;
	const struct auxflow_edge *last = follower->last_edge;
	uint64_t now = step->time > follower->last_step ? step->time : follower->last_step;

	if (context->task != follower->context.task ||
	    context->kernel != follower->context.kernel) {
		follower->context = *context;
		follower->map = NULL;
	}
	follower->began = last->to;
	if (follower->top) {
		uint64_t rest = now - follower->last_step - take_absences(follower, now);

		/* A trace of chosen tasks pauses within the kernel, for a context switch. */
		if (!step->edge->from && last->from && !(last->from >> 63))
			add_pause(follower, activity_after(last, ACTIVITY_UNTRACED), rest);
		if (step->edge->from)
			count_stretch(follower, step->edge);
		follower->profile->steps += step->time > follower->call->start;
	}
	follower->last_edge = step->edge;
	follower->last_step = now;
}

/* The log's first frame may be an outer call of the same function, which then gives way. */
static bool begins_call(const struct follower *follower, const struct auxflow_move *move)
{
	const struct auxflow_function *function;

	if (follower->top && (follower->root_is_called || move->time > follower->call->start ||
			      !(move->flags & AUXFLOW_MOVE_CALLED)))
		return false;
	function = auxflow_calls_function(follower->calls, move->function);
	return function->image == follower->function->image &&
	       function->offset == follower->function->offset &&
	       !strcmp(auxflow_calls_name(follower->calls, move->function), follower->name);
}

static void begin_call(struct follower *follower, const struct auxflow_move *move)
{
	profile_forget_latest(follower->profile);
	follower->top = path_in(follower, NULL, move->function, ACTIVITY_CODE);
	if (!follower->top)
		return;
	follower->top->calls.now = 1;
	follower->stack[move->depth] = follower->top;
	follower->root_depth = move->depth;
	follower->root_is_called =
		move->flags & AUXFLOW_MOVE_CALLED && move->time >= follower->call->start;
	follower->time = follower->call->start;
	follower->instructions = auxflow_move_detail(move)->instructions;

	/* An inlined call can begin within the stretch whose step has just been taken. */
	uint64_t address = auxflow_move_detail(move)->address;

	if (move->flags & AUXFLOW_MOVE_INLINED && follower->began && follower->began <= address &&
	    address <= follower->last_edge->from)
		count_stretch(follower, follower->last_edge);
}

static void pass_time(struct follower *follower, uint64_t time, uint64_t instructions)
{
	if (time > follower->time) {
		follower->top->time.now += (double)(time - follower->time);
		follower->time = time;
	}
	follower->top->instructions.now += (double)(instructions - follower->instructions);
	follower->instructions = instructions;
}

static void enter(struct follower *follower, const struct auxflow_move *move)
{
	const struct auxflow_edge *edge = follower->last_edge;
	enum activity activity = follower->top->activity;

	if (move->flags & AUXFLOW_MOVE_CALLED && !(move->flags & AUXFLOW_MOVE_INLINED) &&
	    edge->from && edge->to >> 63) {
		activity = activity_after(edge, activity);
		/* Linux has named this entry point so since before it had PT. */
		if (edge->flags & AUXFLOW_FLAG_ASYNC &&
		    strstr(auxflow_calls_name(follower->calls, move->function), "page_fault"))
			activity = ACTIVITY_PAGE_FAULT;
	}

	struct stretch *stretch = follower->stretch;
	struct path *path = stretch ? stretch->callee : NULL;
	uint64_t address = auxflow_move_detail(move)->address;

	if (path && path->parent == follower->top && path->function == move->function &&
	    path->activity == activity && stretch->called_at == address) {
		path->calls.now++;
		stretch->site->calls.now++;
	} else if ((path = path_in(follower, follower->top, move->function, activity))) {
		struct call_site *site = count_call(follower, path, address);

		if (stretch && site) {
			stretch->callee = path;
			stretch->site = site;
			stretch->called_at = address;
		}
	}
	follower->stack[move->depth] = path ? path : follower->top;
}

static void change_stack(struct follower *follower, const struct auxflow_move *move)
{
	bool enters = move->kind == AUXFLOW_MOVE_ENTER || move->kind == AUXFLOW_MOVE_INFER;
	bool leaves = move->kind == AUXFLOW_MOVE_LEAVE || move->kind == AUXFLOW_MOVE_CLOSE;

	if (enters && begins_call(follower, move)) {
		begin_call(follower, move);
		return;
	}
	if (!follower->top)
		return;
	pass_time(follower, move->time, auxflow_move_detail(move)->instructions);
	if (leaves && move->depth <= follower->root_depth) {
		/* An earlier call can have ended within the tick in which this one began. */
		follower->is_done =
			move->time > follower->call->start || !call_duration(follower->call);
		follower->top = follower->is_done ? follower->top : NULL;
		return;
	}
	if (move->depth < follower->root_depth)
		return;
	if (enters)
		enter(follower, move);
	else if (move->kind == AUXFLOW_MOVE_OPEN)
		follower->stack[move->depth] = follower->top;
	follower->top = follower->stack[move->depth - leaves];
}

static int take(void *self, const struct auxflow_move *moves, size_t count,
		struct auxflow_error *error)
{
	struct follower *follower = self;

	for (const struct auxflow_move *move = moves; move < moves + count && !follower->is_done;
	     move++) {
		if (move->kind == AUXFLOW_MOVE_STEP)
			take_step(follower, move);
		else
			change_stack(follower, move);
	}
	return follower->failed ? auxflow_out_of_memory(error) : 0;
}

int follower_follow(struct follower *follower, struct profile *profile,
		    const struct timed_call *call, struct auxflow_error *error)
{
	static const struct auxflow_edge none;
	struct replay replay = { .calls = follower->calls,
				 .since = call->start,
				 .done = &follower->is_done };

	memset(&follower->profile, 0,
	       offsetof(struct follower, stack) - offsetof(struct follower, profile));
	memset(profile->stand_ins, 0, sizeof(profile->stand_ins));
	follower->profile = profile;
	follower->call = call;
	follower->last_edge = &none;
	follower->absence = absence_first(follower->keeper, call);
	for (size_t i = 0; i < call->sections.count; i++)
		if (replay_follow(&replay, &call->sections.items[i]->log, error))
			return -1;
	if (replay_finish(&replay, error))
		return -1;
	if (follower->top)
		pass_time(follower, call->end, follower->instructions);
	return follower->top != NULL;
}

struct auxflow_calls *follower_calls_create(struct auxflow_setup *setup, bool inlines,
					    struct auxflow_error *error)
{
	struct auxflow_calls_options options = {
		.size = sizeof(options),
		.weight = AUXFLOW_WEIGHT_ELAPSED_TIME,
		.take = take,
		.inlines = inlines,
		.details = true,
		.step_kinds = AUXFLOW_STEP_BRANCH,
	};

	return auxflow_calls_create(setup, &options, error);
}

struct follower *follower_create(const struct followed *followed, struct auxflow_error *error)
{
	struct follower *follower = malloc(sizeof(*follower));

	if (!follower) {
		auxflow_out_of_memory(error);
		return NULL;
	}
	follower->keeper = followed->keeper;
	follower->function = followed->function;
	follower->name = followed->name;
	follower->calls = auxflow_calls_duplicate(followed->calls, follower, error);
	if (follower->calls)
		return follower;
	free(follower);
	return NULL;
}

void follower_destroy(struct follower *follower)
{
	if (follower)
		auxflow_calls_destroy(follower->calls);
	free(follower);
}
