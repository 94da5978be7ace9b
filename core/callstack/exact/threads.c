#include "callstack/exact/threads.h"

#include "callstack/exact/coroutines.h"
#include "machine/machine.h"

#include <stdlib.h>

#define FIRST_CLEANUP 256

static void free_stack(struct auxflow_calls *calls, struct stack *stack)
{
	thread_forget(&calls->tracker, stack);
	free(stack->resumed.ends);
	free(stack->frames);
	free(stack->inlined);
	free(stack);
}

void threads_free(struct auxflow_calls *calls)
{
	for (struct stack *stack = calls->stacks, *next; stack; stack = next) {
		next = stack->next;
		free_stack(calls, stack);
	}
	auxflow_table_free(&calls->by_key, NULL);
	auxflow_table_free(&calls->by_tid, NULL);
	free(calls->queues);
	coroutines_free(&calls->tracker.coroutines);
	calls->queues = NULL;
	calls->queue_count = calls->queue_capacity = calls->cleanup_at = 0;
	calls->stacks = NULL;
	calls->last_link = &calls->stacks;
}

static void end_thread(struct auxflow_calls *calls, struct stack *stack)
{
	thread_take_name(&calls->tracker, stack);
	calls->tracker.end_flags = AUXFLOW_MOVE_UNFINISHED;
	thread_end(&calls->tracker, stack);
	calls->tracker.end_flags = 0;
}

void threads_end_all(struct auxflow_calls *calls)
{
	for (struct stack *stack = calls->stacks; stack; stack = stack->next)
		end_thread(calls, stack);
}

static bool is_host_thread(const struct stack *stack)
{
	return !stack->public.in_guest && stack->public.cpu < 0 && stack->task;
}

void threads_note_exit(struct auxflow_calls *calls, int32_t tid)
{
	struct stack *stack = auxflow_table_get(&calls->by_tid, (uint32_t)tid);

	if (stack)
		stack->is_exiting = true;
}

static bool has_exited(struct auxflow_calls *calls, const struct stack *stack)
{
	if (!is_host_thread(stack) || stack->queue_count)
		return false;
	if (calls->has_notices)
		return stack->is_exiting;
	return machine_has_exited(auxflow_machines_host(auxflow_session_machines(calls->session)),
				  stack->task);
}

/* A build runs thousands of short processes, whose memory must not add up. */
static void free_exited(struct auxflow_calls *calls)
{
	struct stack **link = &calls->stacks;

	for (struct stack *stack; (stack = *link);) {
		bool had_exited = stack->exited;

		/* Its last steps may still have been on their way at the previous call. */
		stack->exited = has_exited(calls, stack);
		if (!had_exited || !stack->exited) {
			link = &stack->next;
			continue;
		}
		end_thread(calls, stack);
		if (auxflow_table_get(&calls->by_tid, (uint32_t)stack->public.tid) == stack)
			auxflow_table_remove(&calls->by_tid, (uint32_t)stack->public.tid);
		auxflow_table_remove(&calls->by_key, stack->key);
		*link = stack->next;
		free_stack(calls, stack);
	}
	calls->last_link = link;
	calls->cleanup_at = calls->by_key.count + calls->by_key.count / 4;
}

static int32_t own_cpu(const struct auxflow_context *context)
{
	return context->machine_pid && context->in_guest ? context->vcpu : context->cpu;
}

static bool is_per_cpu(const struct auxflow_context *context)
{
	return context->tid <= 0 || !context->task;
}

/* Without sideband all of a guest is one task, under the tid of each virtual CPU. */
uint64_t threads_key(const struct auxflow_context *context)
{
	return (context->task ? context->task->thread : 0) << 32 |
	       (is_per_cpu(context) ? ~(uint32_t)(own_cpu(context) + 1) : (uint32_t)context->tid);
}

void threads_identify(struct stack *stack, const struct auxflow_context *context)
{
	stack->public = (struct auxflow_thread){
		.pid = context->pid,
		.tid = context->tid,
		.machine_pid = context->in_guest ? context->machine_pid : 0,
		.cpu = is_per_cpu(context) ? own_cpu(context) : -1,
		.in_guest = context->in_guest,
		.comm = "",
	};
}

/* A thread that has the id of an earlier one shows that that one is over. */
static bool add_stack(struct auxflow_calls *calls, struct stack *stack)
{
	stack->public.number = ++calls->tracker.thread_count;
	thread_take_name(&calls->tracker, stack);
	*calls->last_link = stack;
	calls->last_link = &stack->next;
	if (is_host_thread(stack)) {
		threads_note_exit(calls, stack->public.tid);
		if (auxflow_table_put(&calls->by_tid, (uint32_t)stack->public.tid, stack))
			return false;
	}
	return !auxflow_table_put(&calls->by_key, stack->key, stack);
}

static struct stack *stack_for(struct auxflow_calls *calls, const struct auxflow_context *context)
{
	struct stack *stack = auxflow_table_get(&calls->by_key, threads_key(context));

	if (stack)
		return stack;
	if (calls->by_key.count >= calls->cleanup_at + FIRST_CLEANUP)
		free_exited(calls);
	stack = calloc(1, sizeof(*stack));
	if (!stack || !stack_reserve(&calls->tracker, stack, FIRST_FRAMES, 0)) {
		free(stack);
		tracker_out_of_memory(&calls->tracker);
		return NULL;
	}
	stack->frames[0] = (struct frame){ 0 };
	threads_identify(stack, context);
	stack->task = context->task;
	stack->key = threads_key(context);
	if (!add_stack(calls, stack))
		tracker_out_of_memory(&calls->tracker);
	return stack;
}

struct queue *threads_bind(struct auxflow_calls *calls, const struct auxflow_origin *origin)
{
	const struct auxflow_context *context = &origin->context;

	if (auxflow_grow(&calls->queues, &calls->queue_capacity, (size_t)origin->queue + 1,
			 sizeof(*calls->queues))) {
		tracker_out_of_memory(&calls->tracker);
		return NULL;
	}
	while (calls->queue_count <= origin->queue)
		calls->queues[calls->queue_count++] = (struct queue){ 0 };

	struct queue *queue = &calls->queues[origin->queue];
	struct stack *stack =
		auxflow_wants_context(calls->session, context) ? stack_for(calls, context) : NULL;

	queue->unbroken &= stack == queue->stack;
	queue->lost |= queue->time && queue->trace_nr != origin->trace_nr;
	if (queue->stack)
		queue->stack->queue_count--;
	if (stack)
		stack->queue_count++;
	queue_bind(queue, origin, stack);
	if (stack)
		stack->task = context->task;
	return queue;
}
