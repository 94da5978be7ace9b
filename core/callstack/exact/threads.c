#include "callstack/exact/threads.h"

#include "callstack/exact/coroutines.h"
#include "machine/machine.h"

#include <stdlib.h>

#define FIRST_FRAMES 16

static void free_stack(struct auxflow_calls *calls, struct stack *stack)
{
	if (stack->public.data && calls->tracker.options.free_data)
		calls->tracker.options.free_data(stack->public.data);
	free(stack->resumed.ends);
	free(stack->frames);
	free(stack);
}

void threads_free(struct auxflow_calls *calls)
{
	for (struct stack *stack = calls->stacks, *next; stack; stack = next) {
		next = stack->next;
		free_stack(calls, stack);
	}
	auxflow_table_free(&calls->by_key, NULL);
	free(calls->queues);
}

static void end_thread(struct auxflow_calls *calls, struct stack *stack)
{
	if (stack->started) {
		coroutine_close(&calls->tracker, stack);
		tracker_add(&calls->tracker, (struct auxflow_move){ .thread = &stack->public,
								    .time = stack->now,
								    .kind = AUXFLOW_MOVE_END });
	}
	tracker_deliver(&calls->tracker);
}

void threads_restart(struct auxflow_calls *calls, struct stack *stack)
{
	end_thread(calls, stack);
	if (stack->public.data && calls->tracker.options.free_data)
		calls->tracker.options.free_data(stack->public.data);
	stack->public.data = NULL;
	stack->public.number = ++calls->thread_count;
	threads_take_name(calls, stack);
}

void threads_end_all(struct auxflow_calls *calls)
{
	for (struct stack *stack = calls->stacks; stack; stack = stack->next) {
		threads_take_name(calls, stack);
		end_thread(calls, stack);
	}
}

static bool has_exited(struct auxflow_calls *calls, const struct stack *stack)
{
	struct auxflow_machine *host =
		auxflow_machines_host(auxflow_session_machines(calls->session));

	return !stack->public.in_guest && stack->public.cpu < 0 && stack->task &&
	       !stack->queue_count && machine_has_exited(host, stack->task);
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
		threads_take_name(calls, stack);
		end_thread(calls, stack);
		auxflow_table_remove(&calls->by_key, stack->key);
		*link = stack->next;
		free_stack(calls, stack);
	}
	calls->last_link = link;
	calls->cleanup_at = calls->by_key.count + calls->by_key.count / 4 + FIRST_CLEANUP;
}

static struct stack *stack_for(struct auxflow_calls *calls, const struct auxflow_context *context)
{
	int32_t cpu = context->machine_pid && context->in_guest ? context->vcpu : context->cpu;
	bool per_cpu = context->tid <= 0 || !context->task;
	/* Without sideband all of a guest is one task, under the tid of each virtual CPU. */
	uint64_t key = (context->task ? context->task->thread : 0) << 32 |
		       (per_cpu ? ~(uint32_t)(cpu + 1) : (uint32_t)context->tid);
	struct stack *stack = auxflow_table_get(&calls->by_key, key);

	if (stack)
		return stack;
	stack = calloc(1, sizeof(*stack));
	if (!stack || !(stack->frames = calloc(FIRST_FRAMES, sizeof(*stack->frames))) ||
	    auxflow_table_put(&calls->by_key, key, stack)) {
		if (stack)
			free_stack(calls, stack);
		tracker_out_of_memory(&calls->tracker);
		return NULL;
	}
	stack->public = (struct auxflow_thread){
		.number = ++calls->thread_count,
		.pid = context->pid,
		.tid = context->tid,
		.machine_pid = context->in_guest ? context->machine_pid : 0,
		.cpu = per_cpu ? cpu : -1,
		.in_guest = context->in_guest,
		.comm = "",
	};
	stack->task = context->task;
	stack->key = key;
	stack->capacity = FIRST_FRAMES;
	stack->estimate.rate = 1 << (RATE_SHIFT - (calls->trace->timeless ? 0 : 2));
	threads_take_name(calls, stack);
	*calls->last_link = stack;
	calls->last_link = &stack->next;
	return stack;
}

static uint64_t id_of(const struct auxflow_space *space)
{
	return space ? auxflow_space_id(space) : 0;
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
	if (calls->by_key.count >= calls->cleanup_at)
		free_exited(calls);

	struct queue *queue = &calls->queues[origin->queue];
	struct stack *stack =
		auxflow_wants_context(calls->session, context) ? stack_for(calls, context) : NULL;

	queue->unbroken &= stack == queue->stack;
	queue->lost |= queue->time && queue->trace_nr != origin->trace_nr;
	if (queue->stack)
		queue->stack->queue_count--;
	if (stack)
		stack->queue_count++;
	queue->stack = stack;
	queue->task = context->task;
	queue->kernel = context->kernel;
	queue->vcpu = context->vcpu;
	queue->tid = context->tid;
	queue->trace_nr = origin->trace_nr;
	queue->spaces.kernel = auxflow_hash(0, id_of(context->kernel));
	queue->spaces.user = auxflow_hash(queue->spaces.kernel,
					  id_of(context->task ? context->task->space : NULL));
	queue->spaces.has_sites = context->has_sites;
	if (stack)
		stack->task = context->task;
	return queue;
}
