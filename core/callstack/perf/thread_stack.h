/*
 * One thread's calls and last branches, kept as perf's thread stack keeps them: a return that
 * matches no call changes nothing, and a gap in the trace forgets all.
 */
#ifndef CALLSTACK_PERF_THREAD_STACK_H
#define CALLSTACK_PERF_THREAD_STACK_H

#include <auxflow/flow.h>
#include <private/frames.h>

struct thread_stack {
	struct auxflow_frames frames;
	uint64_t trace_nr;
	uint64_t thread; /* as in struct auxflow_task */
	int32_t tid;
	bool may_be_freed; /* it had exited at the last cleanup, and has not run since */
	/* A ring, in which @newest counts down. */
	struct auxflow_branch *branches;
	uint32_t branch_count, newest, ring_size;
	/* Steps of this batch that the ring has yet to see. Most would only be overwritten in it.
	 */
	struct steps {
		const struct auxflow_step *first, *end;
	} * deferred;
	size_t deferred_count, deferred_capacity;
	struct thread_stack
		*next_deferring; /* in the batch's list of those that have had deferred steps */
	bool is_deferring;
};

struct thread_stack *thread_stack_create(uint32_t ring_size, uint64_t trace_nr);
void thread_stack_destroy(void *stack);

/* Forgets everything if the trace had a gap, or if the thread now runs in another buffer. */
void thread_stack_set_trace_nr(struct thread_stack *stack, uint64_t trace_nr);

/* Bits of struct perf_branch_entry. */
enum {
	BRANCH_MISPREDICTED = 1,
	BRANCH_IN_TX = 4,
	BRANCH_ABORT = 8
};

static inline struct auxflow_branch branch_entry(const struct auxflow_edge *edge, bool mispredicted)
{
	return (struct auxflow_branch){
		.from = edge->from,
		.to = edge->to,
		.flags = (mispredicted ? BRANCH_MISPREDICTED : 0) |
			 (edge->flags & AUXFLOW_FLAG_IN_TX ? BRANCH_IN_TX : 0) |
			 (edge->flags & AUXFLOW_FLAG_TX_ABORT ? BRANCH_ABORT : 0),
	};
}

void thread_stack_add_branch(struct thread_stack *stack, const struct auxflow_edge *edge,
			     bool mispredicted);

/* Brings the ring up to date, and forgets the deferred steps. */
void thread_stack_add_deferred(struct thread_stack *stack, bool mispredicted);

static inline bool changes_stack(const struct auxflow_step *step)
{
	return step->kinds & (AUXFLOW_STEP_BRANCH | AUXFLOW_STEP_WHOLE) &&
	       !(step->kinds & AUXFLOW_STEP_HALF);
}

/* False if out of memory. */
static inline bool thread_stack_defer(struct thread_stack *stack, struct steps steps)
{
	if (stack->deferred_count == stack->deferred_capacity &&
	    auxflow_grow(&stack->deferred, &stack->deferred_capacity, stack->deferred_count + 1,
			 sizeof(*stack->deferred)))
		return false;
	stack->deferred[stack->deferred_count++] = steps;
	return true;
}

/* False if out of memory or too deep. */
bool thread_stack_follow(struct thread_stack *stack, const struct auxflow_edge *edge);

/*
 * Follows steps for as long as they are plain calls, returns to the top frame, or jumps, and
 * returns the first that is not. Calls and returns alternate too irregularly to branch on. Unless
 * @depths is NULL, it gets @base plus the depth after each step. The first step has this @order.
 */
static inline __attribute__((always_inline)) const struct auxflow_step *
frames_follow_plain(struct auxflow_frames *stack, struct steps steps, uint32_t order,
		    uint32_t *depths, uint32_t base)
{
	static const int8_t changes[] = { [AUXFLOW_FLAG_CALL] = 1,
					  [AUXFLOW_FLAG_RETURN] = -1,
					  [AUXFLOW_FLAG_CALL | AUXFLOW_FLAG_RETURN] = 1 };
	const uint32_t rare = AUXFLOW_FLAG_TRACE_BEGIN | AUXFLOW_FLAG_TRACE_END;
	const uint32_t kinds = AUXFLOW_STEP_BRANCH | AUXFLOW_STEP_HALF;
	const struct auxflow_step *step = steps.first;
	struct auxflow_frame *frames = stack->items;
	/* An empty stack makes this wrap around, so one comparison checks both ends. */
	size_t top = stack->depth - 1, limit = stack->capacity - !!stack->capacity;

	for (; step < steps.end && top < limit; step++) {
		const struct auxflow_edge *edge = step->edge;
		uint64_t from = edge->from, to = edge->to, next = from + edge->length;
		uint32_t flags = edge->flags;
		int64_t change =
			(int64_t)changes[flags & (AUXFLOW_FLAG_CALL | AUXFLOW_FLAG_RETURN)];
		uint64_t if_return = -(uint64_t)(change < 0);

		if (__builtin_expect((step->kinds & kinds) != AUXFLOW_STEP_BRANCH || flags & rare ||
					     !from || !to || to == next ||
					     (frames[top].return_address ^ to) & if_return,
				     false))
			break;
		frames[top + 1] =
			(struct auxflow_frame){ .return_address = next, .order = order++ };
		top += (size_t)change;
		if (depths)
			*depths++ = base + (uint32_t)(top + 1);
	}
	stack->depth = top + 1;
	return step;
}

/* Fills in at most @room entries and returns their number. @stack may be NULL. */
size_t thread_stack_last_branches(const struct thread_stack *stack,
				  const struct auxflow_sample_point *point,
				  struct auxflow_branch *branches, size_t room);

#endif
