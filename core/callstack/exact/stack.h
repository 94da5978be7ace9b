/*
 * One thread's frames and segments, which <auxflow/calls.h> explains. Each change adds a move to
 * the tracker. Pointers to frames are not valid after a function that may add one.
 */
#ifndef CALLSTACK_EXACT_STACK_H
#define CALLSTACK_EXACT_STACK_H

#include "callstack/exact/functions/edges.h"
#include "callstack/exact/suspended.h"

#define HOT static inline __attribute__((always_inline))

enum {
	MOVES_HELD = 512,
	/* Room is left for "[too deep]", for a marker and its first frame, and for one more. */
	DEEPEST_CALL = AUXFLOW_MAX_DEPTH - 6,
	MOST_INLINED = AUXFLOW_MAX_INLINED_DEPTH - AUXFLOW_MAX_DEPTH,
};

enum frame_note {
	FRAME_SET_JUMP = 1 << 0,  /* it called setjmp */
	FRAME_SIGNAL = 1 << 1,	  /* it was started from outside the trace */
	FRAME_SIGRETURN = 1 << 2, /* a signal handler has returned to it */
	FRAME_TAIL = 1 << 3, /* the frame below jumped to it, and has the return address of both */
	FRAME_RESOLVER =
		1 << 4, /* the dynamic loader binds a PLT entry, and jumps to its function */
};

struct frame {
	uint64_t return_address; /* 0 if not known */
	uint64_t stub_return;	 /* of a call that it made and that is still in a stub, or 0 */
	uint64_t start, self;
	uint32_t function;
	uint8_t flags; /* for its moves */
	uint8_t notes;
	uint16_t inlined_below; /* the inlined frames from this one on lie on it */
};

/* The rules do not see these. They only add to the depths of moves, and take a share of weight. */
struct inlined_frame {
	const struct scope *scope;
	uint64_t start, self;
	uint8_t flags;
};

/* What some steps add up to. The two counts are kept only if the options ask for details. */
struct tally {
	uint64_t weight, instructions, cycles;
};

/* Where a thread's last step led. */
struct position {
	const struct piece
		*piece; /* NULL if it is not known, or its function has no inlined code */
	uint32_t index; /* of the instruction in @piece */
};

struct segment {
	uint64_t start;
	uint64_t last_seen; /* when the frames below it were */
	uint32_t inferred;
	bool after_gap;
	bool is_doubtful; /* the starts of its coroutine's earlier calls cannot be trusted */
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
	bool started, stopped;
	bool is_exiting; /* its EXIT record has come */
	bool exited;	 /* that was so when exited threads were last sought */
	struct inlined_frame *inlined;
	size_t inlined_capacity;
	uint32_t inlined_count;
	struct position position;
	struct auxflow_move_detail detail; /* for its next move, if the options ask for details */
	struct segment segments[2];
	struct resumed resumed;
	const struct auxflow_task *task;
	uint64_t key;
	struct stack *next;
};

/*
 * What all stacks share that are followed in order; each worker has another for its own. After a
 * failure moves are dropped, and the stacks stay safe to use.
 */
struct tracker {
	struct auxflow_calls_options options;
	struct functions *functions;
	struct info_cache edges;
	const struct auxflow_itrace *itrace;
	struct auxflow_calls_totals totals;
	struct auxflow_move *moves, *next, *end; /* the details lie AUXFLOW_MOST_MOVES further on */
	struct auxflow_error *error;
	bool failed;
	bool is_worker;	     /* it keeps its moves, and fails if they fill its room */
	bool is_duplicate;   /* it has borrowed its edges and functions */
	bool has_taken_name; /* a worker's stack would have, if it had a task */
	bool expects_name; /* a worker has seen the name change, and leaves its taking for later */
	bool skips_jumps;  /* it counts nothing, so a SHORTCUT_SKIP is as if it were no step */
	uint8_t end_flags; /* for the frames that stack_leave_all() finds */
	uint8_t entry_weight;  /* that the nanosecond after an ENTER has */
	uint32_t most_inlined; /* frames; a worker fails if it would have more */
	uint64_t most_ahead;   /* how far an estimated time may be past the trace's */
	uint64_t shortest;     /* calls that take less need no moves */
	uint32_t thread_count;
	/* In a shard: hears what a plugin could see of a thread without a move. */
	void (*note_thread)(void *self, const struct auxflow_thread *thread, bool is_gone);
	struct coroutines coroutines;
};

/* Makes room for @count moves at a time. False if out of memory. */
bool tracker_init(struct tracker *tracker, struct edges *edges, size_t count);
void tracker_free(struct tracker *tracker);
void tracker_deliver(struct tracker *tracker);
void tracker_out_of_memory(struct tracker *tracker);

static inline struct auxflow_move_detail *detail_of(struct auxflow_move *move)
{
	return (struct auxflow_move_detail *)auxflow_move_detail(move);
}

/* @detail may be NULL. */
HOT void tracker_add_detailed(struct tracker *tracker, struct auxflow_move move,
			      const struct auxflow_move_detail *detail)
{
	struct auxflow_move *next = tracker->next;

	*next = move;
	if (__builtin_expect(detail != NULL, false))
		*detail_of(next) = *detail;
	tracker->next = ++next;
	if (__builtin_expect(next == tracker->end, false))
		tracker_deliver(tracker);
}

/* The move must have a thread. */
HOT void tracker_add(struct tracker *tracker, struct auxflow_move move)
{
	const struct stack *stack = (const struct stack *)move.thread;

	tracker_add_detailed(tracker, move, tracker->options.details ? &stack->detail : NULL);
}

static inline struct frame *stack_top(struct stack *stack)
{
	return &stack->frames[stack->depth];
}

/* The depth that moves give the top frame, which may be an inlined one. */
static inline uint16_t stack_height(const struct stack *stack)
{
	return (uint16_t)(stack->depth + stack->inlined_count);
}

/* Whether inlined frames lie on the top real one. */
static inline bool stack_is_in_inlined(const struct stack *stack)
{
	return stack->inlined_count > stack->frames[stack->depth].inlined_below;
}

/* Adds to the top frame, which may be an inlined one. */
static inline void stack_weigh(struct stack *stack, struct tally tally)
{
	if (stack_is_in_inlined(stack))
		stack->inlined[stack->inlined_count - 1].self += tally.weight;
	else
		stack_top(stack)->self += tally.weight;
	stack->detail.instructions += tally.instructions;
	stack->detail.cycles += tally.cycles;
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

/* Whether the edge starts in the function of @top, or in a stub that it runs. */
static inline bool frame_has_start(const struct frame *top, const struct edge_info *info)
{
	return info->from == top->function || (info->traits & FROM_STUB && top->function);
}

/* The code before a stub is what makes the call, but an interrupt comes where it comes. */
static inline void stack_note_branch(struct stack *stack, const struct auxflow_edge *edge,
				     const struct edge_info *info)
{
	if (!(info->traits & FROM_STUB) || !info->skip)
		stack->detail.address = edge->from;
}

static inline void stack_note_target(struct stack *stack, const struct edge_info *info)
{
	stack->position.piece = info->to_piece;
	stack->position.index = info->to_index;
}

/* There must be room. */
HOT void stack_place(struct tracker *tracker, struct stack *stack, uint32_t function,
		     uint64_t return_address, uint8_t flags)
{
	uint32_t depth = ++stack->depth;

	stack->frames[depth] = (struct frame){ .return_address = return_address,
					       .start = stack->now,
					       .function = function,
					       .flags = flags,
					       .inlined_below = (uint16_t)stack->inlined_count };
	tracker_add(tracker,
		    (struct auxflow_move){ &stack->public, stack->now, 0, 0, function,
					   stack_height(stack), AUXFLOW_MOVE_ENTER, flags });
}

/* With smooth times, no call is over as soon as it begins. */
HOT void stack_pass_entry(const struct tracker *tracker, struct stack *stack)
{
	stack->now += tracker->options.smooth;
	stack_top(stack)->self = tracker->entry_weight;
}

/* The stack must have room. */
HOT void stack_push(struct tracker *tracker, struct stack *stack, uint32_t function,
		    uint64_t return_address, uint8_t flags)
{
	stack_place(tracker, stack, function, return_address,
		    flags | functions_get(tracker->functions, function)->flags);
	stack_pass_entry(tracker, stack);
}

/* A stay in inlined code is a whole call only if it has passed the entry. */
static inline uint8_t inlined_flags(uint8_t flags)
{
	return flags | (~flags & AUXFLOW_MOVE_CALLED) * AUXFLOW_MOVE_PARTIAL;
}

/* Ends the inlined frames from number @first on, and adds @flags to their moves. */
void stack_leave_inlined(struct tracker *tracker, struct stack *stack, uint32_t first,
			 uint64_t time, uint8_t flags);

HOT void stack_leave_at(struct tracker *tracker, struct stack *stack, uint64_t time)
{
	const struct frame *frame = stack_top(stack);

	if (__builtin_expect(stack_is_in_inlined(stack), false))
		stack_leave_inlined(tracker, stack, frame->inlined_below, time,
				    frame->flags &
					    (AUXFLOW_MOVE_PARTIAL | AUXFLOW_MOVE_UNFINISHED));

	uint32_t depth = stack_height(stack);

	stack->depth--;
	tracker_add(tracker, (struct auxflow_move){ &stack->public, time, frame->start, frame->self,
						    frame->function, (uint16_t)depth,
						    AUXFLOW_MOVE_LEAVE, frame->flags });
}

/* Makes room for so many frames and inlined frames. False if out of memory. */
bool stack_reserve(struct tracker *tracker, struct stack *stack, size_t frames, size_t inlined);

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
