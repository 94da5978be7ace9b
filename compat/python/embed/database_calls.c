/*
 * Pairs calls with returns, by the rules of perf's export. They differ from those of its call
 * chains: a jump to another function counts as a call, and a return with no call invents frames.
 */
#include "database.h"

/* The flags column. */
enum {
	NO_CALL = 1 << 0,
	NO_RETURN = 1 << 1,
	JUMPED = 1 << 2,
};

struct counts {
	uint64_t branches, instructions, cycles;
};

struct open_call {
	struct call_path *path;
	uint64_t return_address, time;
	int64_t id; /* given when its first callee needs it */
	int64_t sample;
	struct counts before;
	uint32_t flags;
	bool left_trace;
};

struct call_stack {
	const struct db_thread *thread;
	const struct db_comm *program;
	struct open_call *calls;
	size_t depth, capacity;
	struct counts counts;
	uint64_t kernel_start, trace_nr;
	/* Of the latest branch. */
	uint64_t time;
	int64_t sample;
	bool called_into_itself; /* as a retpoline begins */
};

/* A branch being followed. */
struct move {
	struct database *database;
	struct call_stack *stack;
	const struct db_sample *row;
	uint64_t from, to, next; /* @next follows the branch instruction */
};

static struct open_call *top(const struct call_stack *stack)
{
	return &stack->calls[stack->depth - 1];
}

static void close_call(struct database *database, struct call_stack *stack, uint32_t flags)
{
	struct open_call *call = &stack->calls[--stack->depth];
	struct open_call *caller = stack->depth ? call - 1 : NULL;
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

static void abandon(struct database *database, struct call_stack *stack)
{
	stack->sample = 0;
	while (stack->depth)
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

	for (size_t i = 0; i < owner->stack_count; i++)
		if (owner->stacks[i])
			free(owner->stacks[i]->calls);
	free(owner->stacks);
}

/* The path of a call to @symbol by the frame below @depth. */
static struct call_path *path_at(const struct move *move, size_t depth,
				 const struct db_symbol *symbol, uint64_t address)
{
	const struct call_stack *stack = move->stack;

	return call_path_child(move->database,
			       depth ? stack->calls[depth - 1].path : &move->database->root, symbol,
			       address, stack->kernel_start);
}

/* @call holds its return address and flags. There is room for it. */
static void open_call(const struct move *move, const struct db_symbol *symbol, uint64_t address,
		      struct open_call call)
{
	struct call_stack *stack = move->stack;

	call.path = path_at(move, stack->depth, symbol, address);
	call.time = move->row->sample->time;
	call.sample = move->row->id;
	call.before = stack->counts;
	stack->calls[stack->depth++] = call;
}

static void open_target(const struct move *move, struct open_call call)
{
	open_call(move, move->row->to.symbol, move->to, call);
}

/* For a function that was running, though its call was not seen. */
static void assume_source(const struct move *move)
{
	open_call(move, move->row->from.symbol, move->from,
		  (struct open_call){ .return_address = move->from, .flags = NO_CALL });
}

static void assume_target(const struct move *move)
{
	open_target(move, (struct open_call){ .return_address = move->to, .flags = NO_CALL });
}

static void leave_kernel(const struct move *move)
{
	while (move->stack->depth && top(move->stack)->path->in_kernel)
		close_call(move->database, move->stack, NO_RETURN);
}

/* Closes the call that this returns from, and those above it. False if there is none. */
static bool close_matching_call(const struct move *move)
{
	struct call_stack *stack = move->stack;
	size_t depth = stack->depth;

	if (depth != 1 || top(stack)->path->symbol != move->row->from.symbol)
		while (depth && (stack->calls[depth - 1].return_address != move->to ||
				 stack->calls[depth - 1].flags & JUMPED))
			depth--;
	if (!depth)
		return false;
	while (stack->depth >= depth)
		close_call(move->database, stack, stack->depth > depth ? NO_RETURN : 0);
	return true;
}

static void follow_unmatched_return(const struct move *move)
{
	struct call_stack *stack = move->stack;
	bool from_kernel = move->from >= stack->kernel_start;
	bool leaves_kernel = from_kernel && move->to < stack->kernel_start;

	if (!from_kernel || leaves_kernel)
		leave_kernel(move);

	const struct db_symbol *running = stack->depth ? top(stack)->path->symbol : NULL;

	if (leaves_kernel && !stack->depth) {
		open_target(move, (struct open_call){ .flags = NO_CALL });
	} else if (running != move->row->from.symbol) {
		/* The top frame is taken to have called both ends, unseen. */
		assume_target(move);
		assume_source(move);
		close_call(move->database, stack, 0);
	} else if (stack->depth > 1) {
		open_target(move, (struct open_call){ .flags = NO_CALL | JUMPED });
	} else {
		if (stack->depth)
			close_call(move->database, stack, 0);
		assume_target(move);
	}
}

/* A retpoline's frames get no rows. It becomes a call of its target, or nothing if it jumped. */
static void follow_retpoline(const struct move *move)
{
	struct call_stack *stack = move->stack;
	const struct db_symbol *inner = top(stack)->path->symbol, *target = move->row->to.symbol;
	bool jumped = inner && inner == target;

	if (inner && inner->is_retpoline) {
		stack->depth--;
		jumped = target && top(stack)[-1].path->symbol == target && move->row->to.offset;
	}
	if (jumped)
		stack->depth--;
	else
		top(stack)->path = path_at(move, stack->depth - 1, target, move->to);
}

static void follow_return(const struct move *move, uint32_t flags, bool may_be_retpoline)
{
	const struct call_stack *stack = move->stack;

	if (!move->to && flags & (AUXFLOW_FLAG_SYSCALL | AUXFLOW_FLAG_INTERRUPT))
		leave_kernel(move);
	if (!move->to || !move->from)
		return;
	if (may_be_retpoline && stack->depth > 2 && top(stack)->return_address != move->to)
		follow_retpoline(move);
	else if (!close_matching_call(move))
		follow_unmatched_return(move);
}

static void follow_call(const struct move *move, uint32_t flags, bool in_retpoline)
{
	const struct db_place *to = &move->row->to;

	if (!move->from || !move->to || move->to == move->next)
		return;
	open_target(move, (struct open_call){ .return_address = move->next,
					      .left_trace = flags & AUXFLOW_FLAG_TRACE_END });
	move->stack->called_into_itself =
		!in_retpoline && to->symbol && to->symbol == move->row->from.symbol && to->offset;
}

/* The time outside the trace is a call to nowhere, which its next start ends. */
static void follow_other_branch(const struct move *move, uint32_t flags)
{
	struct call_stack *stack = move->stack;
	const struct db_sample *row = move->row;

	if (!stack->depth)
		return;
	if (flags & AUXFLOW_FLAG_TRACE_BEGIN) {
		if (top(stack)->left_trace)
			close_call(move->database, stack, 0);
	} else if (flags & AUXFLOW_FLAG_TRACE_END) {
		if (stack->depth > 1 || top(stack)->sample != row->id)
			open_call(move, NULL, 0,
				  (struct open_call){ .return_address = move->next,
						      .left_trace = true });
	} else if (flags & AUXFLOW_FLAG_BRANCH && row->to.symbol && !row->to.offset &&
		   row->to.symbol != row->from.symbol) {
		open_target(move, (struct open_call){ .flags = JUMPED });
	}
}

static size_t stack_index(const struct db_thread *thread, int32_t cpu)
{
	return !thread->pid && !thread->tid && cpu > 0 && cpu < AUXFLOW_MAX_CPUS ? (size_t)cpu : 0;
}

static struct call_stack *find_stack(const struct db_thread *thread, int32_t cpu)
{
	size_t index = thread ? stack_index(thread, cpu) : 0;

	return thread && index < thread->stack_count ? thread->stacks[index] : NULL;
}

static struct call_stack *add_stack(struct database *database, const struct db_sample *row)
{
	struct db_thread *thread = row->thread;
	size_t index = stack_index(thread, row->sample->context->cpu), known = thread->stack_count;
	struct call_stack *stack = database_alloc(database, sizeof(*stack));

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
static struct call_stack *traced_stack(const struct database *database,
				       const struct auxflow_origin *origin)
{
	return origin ? find_stack(database_known_thread(database, origin->host_task),
				   origin->context.cpu)
		      : NULL;
}

void calls_notice_gap(struct database *database, const struct auxflow_origin *origin)
{
	struct call_stack *stack = traced_stack(database, origin);

	calls_trace_thread(database, origin->queue,
			   database_known_thread(database, origin->host_task));
	if (!stack)
		return;
	if (stack->trace_nr && stack->trace_nr != origin->trace_nr)
		abandon(database, stack);
	stack->trace_nr = origin->trace_nr;
}

static void follow_branch(const struct move *move)
{
	const struct auxflow_sample *sample = move->row->sample;
	struct call_stack *stack = move->stack;
	bool in_retpoline = stack->called_into_itself;
	uint32_t flags = sample->edge->flags;

	if (!stack->depth && (move->from || move->to))
		(move->from ? assume_source : assume_target)(move);
	stack->called_into_itself = false;
	stack->time = sample->time;
	stack->sample = move->row->id;
	stack->counts.branches++;
	stack->counts.instructions += sample->ipc_instructions;
	stack->counts.cycles += sample->ipc_cycles;
	if (flags & AUXFLOW_FLAG_CALL)
		follow_call(move, flags, in_retpoline);
	else if (flags & AUXFLOW_FLAG_RETURN)
		follow_return(move, flags, in_retpoline);
	else
		follow_other_branch(move, flags);
}

void calls_follow_branch(struct database *database, const struct db_sample *row)
{
	const struct auxflow_edge *edge = row->sample->edge;
	struct call_stack *stack = find_stack(row->thread, row->sample->context->cpu);

	if (!stack)
		stack = add_stack(database, row);
	/* One branch opens at most the bottom frame and two more. */
	if (!stack || auxflow_grow(&stack->calls, &stack->capacity, stack->depth + 3,
				   sizeof(*stack->calls))) {
		database_out_of_memory(database);
		return;
	}
	if (stack->program != row->program && row->thread->pid == row->thread->tid) {
		abandon(database, stack);
		stack->program = row->program;
	}
	follow_branch(&(struct move){ database, stack, row, edge->from, edge->to,
				      edge->from + edge->length });
}

static uint64_t marker_for(const struct call_stack *stack, uint64_t address)
{
	return (uint64_t)(address < stack->kernel_start ? PERF_CONTEXT_USER : PERF_CONTEXT_KERNEL);
}

void calls_replace_callchain(struct database *database, const struct db_sample *row,
			     struct auxflow_values *values)
{
	const struct call_stack *stack = traced_stack(database, auxflow_sample_origin(row->sample));
	size_t room = database->script->host->options->common->itrace.values.callchain_size + 1;
	size_t length = 2;

	if (!stack || values->callchain_length < length)
		return;
	if (auxflow_grow(&database->chain, &database->chain_capacity, room, sizeof(uint64_t))) {
		database_out_of_memory(database);
		return;
	}

	uint64_t *chain = memcpy(database->chain, values->callchain, length * sizeof(*chain));
	uint64_t marker = chain[0];

	for (size_t depth = stack->depth; depth--;) {
		uint64_t address = stack->calls[depth].return_address;
		bool changes_mode = marker_for(stack, address) != marker;

		if (length + changes_mode >= room)
			break;
		if (changes_mode)
			chain[length++] = marker = marker_for(stack, address);
		chain[length++] = address;
	}
	values->callchain = chain;
	values->callchain_length = length;
}
