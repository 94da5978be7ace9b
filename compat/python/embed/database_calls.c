/*
 * The rows of calls. They are paired with returns on one of perf's thread stacks, but by the rules
 * of its export: a jump to another function counts as a call, and a return with no call invents
 * frames.
 */
#include "database.h"

#include <assert.h>
#include <private/frames.h>

/* The flags column. */
enum {
	NO_CALL = 1 << 0,
	NO_RETURN = 1 << 1,
	JUMPED = 1 << 2,
};

struct counts {
	uint64_t branches, instructions, cycles;
};

/* What the row of a call needs, besides its frame. */
struct open_call {
	struct call_path *path;
	uint64_t time;
	int64_t id; /* given when its first callee needs it */
	int64_t sample;
	struct counts before;
	uint32_t flags;
};

struct db_stack {
	const struct db_thread *thread;
	const struct db_comm *program;
	struct auxflow_frames frames;
	struct open_call *calls; /* one for each frame */
	size_t call_capacity;
	struct counts counts;
	uint64_t kernel_start, trace_nr;
	/* Of the latest branch. */
	uint64_t time;
	int64_t sample;
	bool called_into_itself; /* as a retpoline begins */
};

/* A branch being followed. */
struct branch {
	struct database *database;
	struct db_stack *stack;
	const struct db_sample *row;
	uint64_t from, to, next; /* @next follows the branch instruction */
};

static struct open_call *top(const struct db_stack *stack)
{
	return &stack->calls[stack->frames.depth - 1];
}

static const struct auxflow_frame *top_frame(const struct db_stack *stack)
{
	return &stack->frames.items[stack->frames.depth - 1];
}

static void close_call(struct database *database, struct db_stack *stack, uint32_t flags)
{
	struct open_call *call = &stack->calls[--stack->frames.depth];
	struct open_call *caller = stack->frames.depth ? call - 1 : NULL;
	int64_t path = call_path_id(database, call->path);

	if (!call->id)
		call->id = new_id(database, TABLE_CALL);
	if (caller && !caller->id)
		caller->id = new_id(database, TABLE_CALL);
	PUT_ROW(database, TABLE_CALL, "(LLLLLLLLLLiLLL)", call->id, stack->thread->id,
		stack->program ? stack->program->id : 0, path, call->time, stack->time,
		stack->counts.branches - call->before.branches, call->sample, stack->sample,
		call->path->parent ? call->path->parent->id : 0, call->flags | flags,
		caller ? caller->id : 0, stack->counts.instructions - call->before.instructions,
		stack->counts.cycles - call->before.cycles);
}

static void abandon(struct database *database, struct db_stack *stack)
{
	stack->sample = 0;
	while (stack->frames.depth)
		close_call(database, stack, NO_RETURN);
}

void calls_abandon(struct database *database, struct db_thread *thread)
{
	for (size_t i = 0; i < thread->stack_count; i++)
		if (thread->stacks[i])
			abandon(database, thread->stacks[i]);
}

void calls_retire(struct database *database, struct db_thread *thread)
{
	thread->is_gone = true;
	if (!thread->queue_count)
		calls_abandon(database, thread);
}

void calls_trace_thread(struct database *database, uint32_t queue, struct db_thread *thread)
{
	struct db_thread **traced =
		database_entry(database, &database->queues, queue, sizeof(void *));

	if (!traced || *traced == thread)
		return;
	if (*traced && !--(*traced)->queue_count && (*traced)->is_gone)
		calls_abandon(database, *traced);
	*traced = thread;
	if (thread)
		thread->queue_count++;
}

void calls_free(void *thread)
{
	struct db_thread *owner = thread;

	for (size_t i = 0; i < owner->stack_count; i++) {
		if (!owner->stacks[i])
			continue;
		auxflow_frames_free(&owner->stacks[i]->frames);
		free(owner->stacks[i]->calls);
	}
	free(owner->stacks);
}

/* The path of a call to @symbol by the frame below @depth. */
static struct call_path *path_at(const struct branch *branch, size_t depth,
				 const struct db_symbol *symbol, uint64_t address)
{
	const struct db_stack *stack = branch->stack;

	return call_path_child(branch->database,
			       depth ? stack->calls[depth - 1].path : &branch->database->root,
			       symbol, address, stack->kernel_start);
}

/* There is room for it. A frame that no return is to match has no return address. */
static void open_call(const struct branch *branch, const struct db_symbol *symbol, uint64_t address,
		      uint64_t return_address, uint32_t flags)
{
	struct db_stack *stack = branch->stack;

	assert(stack->frames.depth < stack->frames.capacity);
	stack->calls[stack->frames.depth] = (struct open_call){
		.path = path_at(branch, stack->frames.depth, symbol, address),
		.time = branch->row->sample->time,
		.sample = branch->row->id,
		.before = stack->counts,
		.flags = flags,
	};
	stack->frames.items[stack->frames.depth++] = (struct auxflow_frame){
		.return_address = return_address,
		.ended_trace = !flags && branch->row->sample->edge->flags & AUXFLOW_FLAG_TRACE_END,
	};
}

static void open_target(const struct branch *branch, uint64_t return_address, uint32_t flags)
{
	open_call(branch, branch->row->to.symbol, branch->to, return_address, flags);
}

/* For a function that was running, though its call was not seen. */
static void assume_source(const struct branch *branch)
{
	open_call(branch, branch->row->from.symbol, branch->from, branch->from, NO_CALL);
}

static void assume_target(const struct branch *branch)
{
	open_target(branch, branch->to, NO_CALL);
}

static void leave_kernel(const struct branch *branch)
{
	while (branch->stack->frames.depth && top(branch->stack)->path->in_kernel)
		close_call(branch->database, branch->stack, NO_RETURN);
}

/* Closes the call that this returns from, and those above it. Returns false if there is none. */
static bool close_matching_call(const struct branch *branch)
{
	struct db_stack *stack = branch->stack;
	size_t depth = stack->frames.depth;

	if (depth != 1 || top(stack)->path->symbol != branch->row->from.symbol)
		depth = auxflow_frames_find(&stack->frames, branch->to);
	if (!depth)
		return false;
	while (stack->frames.depth >= depth)
		close_call(branch->database, stack, stack->frames.depth > depth ? NO_RETURN : 0);
	return true;
}

static void follow_unmatched_return(const struct branch *branch)
{
	struct db_stack *stack = branch->stack;
	bool from_kernel = branch->from >= stack->kernel_start;
	bool leaves_kernel = from_kernel && branch->to < stack->kernel_start;

	if (!from_kernel || leaves_kernel)
		leave_kernel(branch);

	const struct db_symbol *running = stack->frames.depth ? top(stack)->path->symbol : NULL;

	if (leaves_kernel && !stack->frames.depth) {
		open_target(branch, 0, NO_CALL);
	} else if (running != branch->row->from.symbol) {
		/* The top frame is taken to have called both ends, unseen. */
		assume_target(branch);
		assume_source(branch);
		close_call(branch->database, stack, 0);
	} else if (stack->frames.depth > 1) {
		open_target(branch, 0, NO_CALL | JUMPED);
	} else {
		if (stack->frames.depth)
			close_call(branch->database, stack, 0);
		assume_target(branch);
	}
}

/* A retpoline's frames get no rows. It becomes a call of its target, or nothing if it jumped. */
static void follow_retpoline(const struct branch *branch)
{
	struct db_stack *stack = branch->stack;
	const struct db_symbol *inner = top(stack)->path->symbol, *target = branch->row->to.symbol;
	bool jumped = inner && inner == target;

	if (inner && inner->is_retpoline) {
		stack->frames.depth--;
		jumped = target && top(stack)[-1].path->symbol == target && branch->row->to.offset;
	}
	if (jumped)
		stack->frames.depth--;
	else
		top(stack)->path = path_at(branch, stack->frames.depth - 1, target, branch->to);
}

static void follow_return(const struct branch *branch, uint32_t flags, bool may_be_retpoline)
{
	const struct db_stack *stack = branch->stack;

	if (!branch->to && flags & (AUXFLOW_FLAG_SYSCALL | AUXFLOW_FLAG_INTERRUPT))
		leave_kernel(branch);
	if (!branch->to || !branch->from)
		return;
	if (may_be_retpoline && stack->frames.depth > 2 &&
	    top_frame(stack)->return_address != branch->to)
		follow_retpoline(branch);
	else if (!close_matching_call(branch))
		follow_unmatched_return(branch);
}

static void follow_call(const struct branch *branch, bool in_retpoline)
{
	const struct db_place *to = &branch->row->to;

	if (!branch->from || !branch->to || branch->to == branch->next)
		return;
	open_target(branch, branch->next, 0);
	branch->stack->called_into_itself =
		!in_retpoline && to->symbol && to->symbol == branch->row->from.symbol && to->offset;
}

/* The time outside the trace is a call to nowhere, which its next start ends. */
static void follow_other_branch(const struct branch *branch, uint32_t flags)
{
	struct db_stack *stack = branch->stack;
	const struct db_sample *row = branch->row;

	if (!stack->frames.depth)
		return;
	if (flags & AUXFLOW_FLAG_TRACE_BEGIN) {
		if (top_frame(stack)->ended_trace)
			close_call(branch->database, stack, 0);
	} else if (flags & AUXFLOW_FLAG_TRACE_END) {
		if (stack->frames.depth > 1 || top(stack)->sample != row->id)
			open_call(branch, NULL, 0, branch->next, 0);
	} else if (flags & AUXFLOW_FLAG_BRANCH && row->to.symbol && !row->to.offset &&
		   row->to.symbol != row->from.symbol) {
		open_target(branch, 0, JUMPED);
	}
}

static size_t stack_index(const struct db_thread *thread, int32_t cpu)
{
	return !thread->pid && !thread->tid && cpu > 0 && cpu < AUXFLOW_MAX_CPUS ? (size_t)cpu : 0;
}

static struct db_stack *find_stack(const struct db_thread *thread, int32_t cpu)
{
	size_t index = thread ? stack_index(thread, cpu) : 0;

	return thread && index < thread->stack_count ? thread->stacks[index] : NULL;
}

static struct db_stack *add_stack(struct database *database, const struct db_sample *row)
{
	struct db_thread *thread = row->thread;
	size_t index = stack_index(thread, row->sample->context->cpu), known = thread->stack_count;
	struct db_stack *stack = database_alloc(database, sizeof(*stack));

	if (!stack ||
	    auxflow_grow(&thread->stacks, &thread->stack_count, index + 1, sizeof(void *)))
		return NULL;
	while (known < thread->stack_count)
		thread->stacks[known++] = NULL;
	stack->thread = thread;
	stack->program = row->program;
	stack->kernel_start = auxflow_machine_kernel_start(row->machine->machine);
	thread->stacks[index] = stack;
	return stack;
}

/* The stack of the host thread that was traced, even while it runs a guest; or NULL. */
static struct db_stack *traced_stack(const struct database *database,
				     const struct auxflow_origin *origin)
{
	return origin ? find_stack(database_known_thread(database, origin->host_task),
				   origin->context.cpu)
		      : NULL;
}

void calls_notice_gap(struct database *database, const struct auxflow_origin *origin)
{
	struct db_stack *stack = traced_stack(database, origin);

	calls_trace_thread(database, origin->queue,
			   database_known_thread(database, origin->host_task));
	if (!stack)
		return;
	if (stack->trace_nr && stack->trace_nr != origin->trace_nr)
		abandon(database, stack);
	stack->trace_nr = origin->trace_nr;
}

static void follow_branch(const struct branch *branch)
{
	const struct auxflow_sample *sample = branch->row->sample;
	struct db_stack *stack = branch->stack;
	bool in_retpoline = stack->called_into_itself;
	uint32_t flags = sample->edge->flags;

	if (!stack->frames.depth && (branch->from || branch->to))
		(branch->from ? assume_source : assume_target)(branch);
	stack->called_into_itself = false;
	stack->time = sample->time;
	stack->sample = branch->row->id;
	stack->counts.branches++;
	stack->counts.instructions += sample->ipc_instructions;
	stack->counts.cycles += sample->ipc_cycles;
	if (flags & AUXFLOW_FLAG_CALL)
		follow_call(branch, in_retpoline);
	else if (flags & AUXFLOW_FLAG_RETURN)
		follow_return(branch, flags, in_retpoline);
	else
		follow_other_branch(branch, flags);
}

void calls_follow_branch(struct database *database, const struct db_sample *row)
{
	const struct auxflow_edge *edge = row->sample->edge;
	struct db_stack *stack = find_stack(row->thread, row->sample->context->cpu);

	if (!stack)
		stack = add_stack(database, row);
	/* One branch opens at most the bottom frame and two more. */
	if (!stack ||
	    auxflow_grow(&stack->calls, &stack->call_capacity, stack->frames.depth + 3,
			 sizeof(*stack->calls)) ||
	    auxflow_grow(&stack->frames.items, &stack->frames.capacity, stack->frames.depth + 3,
			 sizeof(*stack->frames.items))) {
		database_out_of_memory(database);
		return;
	}
	if (stack->program != row->program && row->thread->pid == row->thread->tid) {
		abandon(database, stack);
		stack->program = row->program;
	}
	follow_branch(&(struct branch){ database, stack, row, edge->from, edge->to,
					edge->from + edge->length });
}

void calls_replace_callchain(struct database *database, const struct db_sample *row,
			     struct auxflow_values *values)
{
	const struct auxflow_origin *origin = auxflow_sample_origin(row->sample);
	const struct db_stack *stack = traced_stack(database, origin);
	size_t room = database->script->host->options->common->itrace.values.callchain_size + 1;

	if (!stack || values->callchain_length < 2)
		return;
	if (auxflow_grow(&database->chain, &database->chain_capacity, room, sizeof(uint64_t))) {
		database_out_of_memory(database);
		return;
	}

	struct auxflow_sample_point point = { values->callchain[1], origin->kernel_start, false };

	values->callchain = database->chain;
	values->callchain_length =
		auxflow_frames_callchain(&stack->frames, &point, database->chain, room);
}
