/*
 * One thread's frames and segments, which <auxflow/calls.h> explains. Each change adds a move to
 * the tracker. Pointers to frames are not valid after a function that may add one.
 */
#ifndef CALLSTACK_EXACT_STACK_H
#define CALLSTACK_EXACT_STACK_H

#include "callstack/exact/functions.h"
#include "callstack/exact/suspended.h"

#define HOT static inline __attribute__((always_inline))

enum {
	MOVES_HELD = 512
};

enum frame_note {
	FRAME_SET_JUMP = 1 << 0,  /* it called setjmp */
	FRAME_SIGNAL = 1 << 1,	  /* it was started from outside the trace */
	FRAME_SIGRETURN = 1 << 2, /* a signal handler has returned to it */
	FRAME_TAIL = 1 << 3, /* the frame below jumped to it, and has the return address of both */
};

struct frame {
	uint64_t return_address; /* 0 if not known */
	uint64_t stub_return;	 /* of a call that it made and that is still in a stub, or 0 */
	uint64_t start, self;
	uint32_t function;
	uint8_t flags; /* for its moves */
	uint8_t notes;
};

struct segment {
	uint64_t start;
	uint64_t last_seen; /* when the frames below it were */
	uint32_t inferred;
	bool after_gap;
	bool is_doubtful; /* the starts of its coroutine's earlier calls cannot be trusted */
};

/* For times between the clock's ticks. */
struct time_estimate {
	uint64_t tick, since; /* the trace's time, and the instructions since it was first seen */
	uint64_t span, work;  /* nanoseconds and instructions towards the next rate */
	uint64_t rate;
};

struct stack {
	struct auxflow_thread public;
	struct frame *frames; /* frames[0] is the lower marker */
	size_t capacity;
	uint32_t depth;
	uint32_t marker; /* the depth of the upper marker, or 0 */
	uint64_t excess; /* calls that the frame "[too deep]" stands for */
	uint64_t now, last_seen;
	uint64_t resume;      /* where it will go on, if @stopped */
	size_t range;	      /* the --time range of its last step, from 1 */
	uint32_t queue_count; /* of the queues that point to it */
	bool started, stopped, exited;
	struct segment segments[2];
	struct time_estimate estimate;
	struct resumed resumed;
	const struct auxflow_task *task;
	uint64_t key;
	struct stack *next;
};

/* What all stacks share. After a failure moves are dropped, and the stacks stay safe to use. */
struct tracker {
	struct auxflow_calls_options options;
	struct functions functions;
	struct auxflow_calls_totals totals;
	struct auxflow_move *next;
	struct auxflow_move moves[MOVES_HELD];
	struct auxflow_error *error;
	bool failed;
	uint64_t most_ahead; /* how far an estimated time may be past the trace's */
	struct coroutines coroutines;
};

void tracker_deliver(struct tracker *tracker);
void tracker_out_of_memory(struct tracker *tracker);

static inline void tracker_add(struct tracker *tracker, struct auxflow_move move)
{
	*tracker->next++ = move;
	if (__builtin_expect(tracker->next == tracker->moves + MOVES_HELD, 0))
		tracker_deliver(tracker);
}

static inline struct frame *stack_top(struct stack *stack)
{
	return &stack->frames[stack->depth];
}

static inline bool stack_is_at_marker(const struct stack *stack)
{
	return stack->depth == stack->marker;
}

/* The depth of the frame that was called, and that led to the top one by tail calls alone. */
static inline uint32_t stack_called(const struct stack *stack)
{
	uint32_t depth = stack->depth;

	while (stack->frames[depth].notes & FRAME_TAIL)
		depth--;
	return depth;
}

/* There must be room. */
static inline void stack_place(struct tracker *tracker, struct stack *stack, uint32_t function,
			       uint64_t return_address, uint8_t flags)
{
	uint32_t depth = ++stack->depth;

	stack->frames[depth] = (struct frame){ .return_address = return_address,
					       .start = stack->now,
					       .function = function,
					       .flags = flags };
	tracker_add(tracker, (struct auxflow_move){ &stack->public, stack->now, 0, 0, function,
						    (uint16_t)depth, AUXFLOW_MOVE_ENTER, flags });
}

/* The stack must have room. */
HOT void stack_push(struct tracker *tracker, struct stack *stack, uint32_t function,
		    uint64_t return_address, uint8_t flags)
{
	stack_place(tracker, stack, function, return_address,
		    flags | tracker->functions.items[function].flags);
	stack->now += tracker->options.smooth;
}

static inline void stack_leave_at(struct tracker *tracker, struct stack *stack, uint64_t time)
{
	uint32_t depth = stack->depth--;
	const struct frame *frame = &stack->frames[depth];

	tracker_add(tracker, (struct auxflow_move){ &stack->public, time, frame->start, frame->self,
						    frame->function, (uint16_t)depth,
						    AUXFLOW_MOVE_LEAVE, frame->flags });
}

/* Beyond the limit, a call is a partial frame that ends at once. */
void stack_count_call(struct tracker *tracker, struct stack *stack, uint32_t function);
void stack_enter_at_limit(struct tracker *tracker, struct stack *stack, uint32_t function,
			  uint64_t return_address, uint8_t flags);

HOT void stack_enter(struct tracker *tracker, struct stack *stack, uint32_t function,
		     uint64_t return_address, uint8_t flags)
{
	if (stack->excess || stack->depth + 1 >= stack->capacity)
		stack_enter_at_limit(tracker, stack, function, return_address, flags);
	else
		stack_push(tracker, stack, function, return_address, flags);
}

/* @function lies on the top frame, and will return for both. */
void stack_tail_call(struct tracker *tracker, struct stack *stack, uint32_t function,
		     uint8_t flags);
/* The top call is over, with its tail calls, and @function will return in its stead. */
void stack_replace(struct tracker *tracker, struct stack *stack, uint32_t function, uint8_t flags);
/* Makes the frame at @depth the top one. If that is below the upper segment, the segment lay on it.
 */
void stack_unwind(struct tracker *tracker, struct stack *stack, uint32_t depth);
/* The segment has returned from all its frames, into @function. */
void stack_infer(struct tracker *tracker, struct stack *stack, uint32_t function);
/* Begins a segment without a frame. */
void stack_open(struct tracker *tracker, struct stack *stack, bool after_gap);
/* Ends all frames, and the upper segment. */
void stack_leave_all(struct tracker *tracker, struct stack *stack);
/* Ends all frames and segments. */
void stack_close(struct tracker *tracker, struct stack *stack);

/* These return the depth of the highest such frame at or below @depth, or 0. */
uint32_t stack_find_function(const struct stack *stack, uint32_t depth, uint32_t function);
uint32_t stack_find_return(const struct stack *stack, uint32_t depth, uint64_t address);

#endif
