/*
 * Follows the steps of one queue on one stack: it weighs them, and gives them to the rules.
 * Most go through the quicker loop of plain.h. Workers do the same on a stack of their own.
 */
#ifndef CALLSTACK_EXACT_STEPS_H
#define CALLSTACK_EXACT_STEPS_H

#include "callstack/exact/clock.h"
#include "callstack/exact/stack.h"

/* On a worker's stack, the depth of the frame of which it knows only the function. */
#define BASE_DEPTH 1
/* Of these kinds, a step that is one plain branch has only the first. */
#define PLAIN_KINDS (AUXFLOW_STEP_BRANCH | AUXFLOW_STEP_WHOLE)

/* A CPU's or a thread's buffer, and who ran on it last. */
struct queue {
	const struct auxflow_task *task;
	const struct auxflow_space *kernel;
	int32_t tid, cpu, vcpu;
	struct stack *stack; /* NULL if it is not wanted */
	struct space_ids spaces;
	uint64_t trace_nr, time;
	uint64_t last_tick;   /* the time of its last step, if the clock is being watched */
	size_t range;	      /* the --time range of its last step, from 1 */
	struct tally carried; /* of a VM entry or exit, until its first half */
	struct time_estimate estimate;
	bool unbroken;	    /* its previous step was that thread's */
	bool paused;	    /* its previous step ended the trace */
	bool lost;	    /* a part of it is missing, or outside --time */
	bool is_in_stretch; /* only within a batch: a worker has followed its present steps */
};

/* Whether @origin is the one that the queue was last bound to. */
static inline bool queue_runs(const struct queue *queue, const struct auxflow_origin *origin)
{
	const struct auxflow_context *context = &origin->context;

	return queue->task == context->task && queue->task && queue->kernel == context->kernel &&
	       queue->trace_nr == origin->trace_nr && queue->vcpu == context->vcpu &&
	       queue->cpu == context->cpu && queue->tid == context->tid &&
	       queue->spaces.has_sites == context->has_sites;
}

void queue_bind(struct queue *queue, const struct auxflow_origin *origin, struct stack *stack);

/* Moves that wait are delivered first, so that the name they show does not depend on batches. */
void thread_take_name(struct tracker *tracker, struct stack *stack);
/* Closes its segments, and delivers its last move. */
void thread_end(struct tracker *tracker, struct stack *stack);
/* Frees the plugin's data. */
void thread_forget(struct tracker *tracker, struct stack *stack);

/* From 1, or 0 if @time is outside --time. */
size_t steps_range_of(const struct auxflow_itrace *itrace, uint64_t time);

/*
 * Follows the steps of @run from @first up to @end, and returns @end. A worker stops before, at a
 * step that needs more than it knows. The queue must have a stack.
 */
uint32_t steps_follow(struct tracker *tracker, struct queue *queue, const struct auxflow_run *run,
		      uint32_t first, uint32_t end);

/* Whether the step is a branch within one privilege level, and so can be followed in two halves. */
bool step_is_ordinary(const struct tracker *tracker, const struct auxflow_step *step,
		      const struct edge_info *info);
/* The first half goes as far as the branch instruction, and takes all the weight. */
void step_arrive(struct tracker *tracker, struct queue *queue, const struct auxflow_run *run,
		 uint32_t index, const struct edge_info *info);
/* The second takes the branch. */
void step_depart(struct tracker *tracker, struct queue *queue, const struct auxflow_step *step,
		 const struct edge_info *info);

#endif
