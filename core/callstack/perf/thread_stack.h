/*
 * One thread's calls and last branches, kept as perf's thread stack keeps them: a return that
 * matches no call changes nothing, and a gap in the trace forgets all.
 */
#ifndef CALLSTACK_PERF_THREAD_STACK_H
#define CALLSTACK_PERF_THREAD_STACK_H

#include <auxflow/flow.h>
#include <auxflow/util.h>

/* So many frames are searched before the index is asked. */
#define NEAR_FRAMES 32

struct frame {
	uint64_t return_address;
	bool ended_trace; /* the call left the traced code */
	bool is_indexed;  /* and so are all below it */
};

struct thread_stack {
	struct frame *frames;
	size_t depth, capacity;
	struct auxflow_table index; /* the addresses of indexed frames, and some of former ones */
	uint64_t trace_nr;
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

bool thread_stack_follow_rare(struct thread_stack *stack, const struct auxflow_edge *edge);

/* False if out of memory or too deep. Calls and returns alternate too irregularly to branch on. */
static inline bool thread_stack_follow(struct thread_stack *stack, const struct auxflow_edge *edge)
{
	const uint32_t rare = AUXFLOW_FLAG_TRACE_BEGIN | AUXFLOW_FLAG_TRACE_END;
	uint64_t next = edge->from + edge->length, to = edge->to;
	size_t depth = stack->depth;

	if (__builtin_expect(!depth || depth == stack->capacity || edge->flags & rare || !to ||
				     !edge->from || to == next,
			     false))
		return thread_stack_follow_rare(stack, edge);

	struct frame *above = &stack->frames[depth];
	size_t calls = !!(edge->flags & AUXFLOW_FLAG_CALL);
	size_t returns = !!(edge->flags & AUXFLOW_FLAG_RETURN) > calls;

	if (__builtin_expect((above[-1].return_address ^ to) & -returns, false))
		return thread_stack_follow_rare(stack, edge);
	*above = (struct frame){ .return_address = next };
	stack->depth = depth + calls - returns;
	return true;
}

/* Where a sample was taken. A late one was recorded some way after its address. */
struct sample_point {
	uint64_t ip, kernel_start;
	bool late;
};

/* These fill in at most @room entries and return their number. @stack may be NULL. */
size_t thread_stack_callchain(const struct thread_stack *stack, const struct sample_point *point,
			      uint64_t *entries, size_t room);
size_t thread_stack_last_branches(const struct thread_stack *stack,
				  const struct sample_point *point, struct auxflow_branch *branches,
				  size_t room);

#endif
