/* The members of the stacks, and the rules that following a batch and reducing one both go by. */
#ifndef CALLSTACK_PERF_INTERNAL_H
#define CALLSTACK_PERF_INTERNAL_H

#include "callstack/perf/stacks.h"
#include "callstack/perf/thread_stack.h"

/* What a queue ran last. */
struct queue {
	const struct auxflow_origin *origin; /* only valid during the pass with this number */
	uint64_t pass_number;
	uint64_t key;
	struct thread_stack *stack; /* NULL if each of the origin's steps needs a closer look */
};

struct depths {
	int32_t *items; /* after each step of a batch, by order */
	size_t capacity;
};

struct call_stacks {
	/* Workers read these three, which never change. */
	struct call_stack_options options;
	bool tracks_calls;
	uint32_t ring_size;

	_Alignas(64) _Atomic bool needs_cleanup;
	struct auxflow_table by_thread, loaded_images;
	/* Runs of a few CPUs alternate quickly. */
	struct recent {
		uint64_t key;
		struct thread_stack *stack;
	} recent[64];
	struct depths depths;
	uint64_t pass_count;
	size_t cleanup_at, queue_count;
	struct queue *queues;
};

/* How to follow a batch. */
struct following {
	struct depths *depths;
	bool wants_depths;	  /* of all steps, even if it has no branch samples */
	const bool *is_ring_only; /* for each run, or NULL: its calls and returns are left out */
};

int call_stacks_follow_as(struct call_stacks *stacks, const struct stack_input *input,
			  struct following following, struct auxflow_error *error);

static inline bool is_idle(const struct auxflow_task *task)
{
	return !task->pid && !task->tid;
}

/* The idle task is one thread to perf, but has a stack on each CPU. */
static inline uint64_t stack_key(const struct auxflow_task *task, int32_t cpu)
{
	bool per_cpu = is_idle(task) && cpu > 0;

	return task->thread * AUXFLOW_MAX_CPUS + (per_cpu ? (uint32_t)cpu % AUXFLOW_MAX_CPUS : 0);
}

/* perf finds the idle task's stack by its calls, so without those it has no branches. */
static inline bool may_have_stack(const struct call_stacks *stacks, const struct auxflow_task *task)
{
	return task && (stacks->tracks_calls || !is_idle(task));
}

static inline bool is_branch_sample(const struct auxflow_sample *sample)
{
	if (sample->kind != AUXFLOW_SAMPLE)
		return false;

	const struct perf_event_attr *attr = sample->event->attr;

	return attr->config == PERF_COUNT_HW_BRANCH_INSTRUCTIONS &&
	       attr->type == PERF_TYPE_HARDWARE && sample->event->synthesized;
}

/* Returns the first sample that is not a branch. *@event is that of the branches, or NULL so far.
 */
static inline struct auxflow_sample *skip_branch_samples(struct auxflow_sample *sample,
							 const struct auxflow_sample *end,
							 const struct auxflow_event **event)
{
	for (; sample < end; sample++) {
		if (sample->event == *event && sample->event)
			continue;
		if (!is_branch_sample(sample))
			break;
		*event = sample->event;
	}
	return sample;
}

/* A branch's own sample sees the stack after it, and any that come before that one do not. */
static inline bool follows_branch_sample(const struct auxflow_samples *samples,
					 const struct auxflow_sample *sample)
{
	return sample > samples->items && sample[-1].order == sample->order &&
	       is_branch_sample(sample - 1);
}

/* These say whether the sample still has to be given one. A @late sample is a recorded one. */
static inline bool lacks_callchain(const struct auxflow_itrace *itrace,
				   const struct auxflow_sample *sample, bool late)
{
	return (late ? itrace->add_callchain
		     : itrace->callchain &&
				sample->event->attr->sample_type & PERF_SAMPLE_CALLCHAIN) &&
	       !(sample->extra && sample->extra->values.callchain);
}

static inline bool lacks_branches(const struct auxflow_itrace *itrace,
				  const struct auxflow_sample *sample, bool late)
{
	return (late ? itrace->add_last_branches
		     : itrace->last_branches &&
				sample->event->attr->sample_type & PERF_SAMPLE_BRANCH_STACK) &&
	       !(sample->extra && sample->extra->values.branches);
}

#endif
