/*
 * Follows a thread from one goroutine or other coroutine to the next. Failures to allocate are
 * noted in the tracker.
 */
#ifndef CALLSTACK_EXACT_COROUTINES_H
#define CALLSTACK_EXACT_COROUTINES_H

#include "callstack/exact/stack.h"

void coroutines_free(struct coroutines *coroutines);

/* What the thread knows, without what has been forgotten since. */
struct resumed *coroutine_resumed(const struct tracker *tracker, struct stack *stack);
/* These two find or make a frame. NULL if out of memory. */
struct suspended *coroutines_root(struct tracker *tracker, const struct stack *stack);
struct suspended *coroutines_add_caller(struct coroutines *coroutines, struct suspended *callee,
					const struct saved_frame *frame);

/* Saves the frames up to @depth, ends all frames, and begins a segment without one. */
void coroutine_suspend(struct tracker *tracker, struct stack *stack, uint32_t depth);
/* The same for all frames, and then goes on at @address with a stack that was suspended there. */
void coroutine_switch(struct tracker *tracker, struct stack *stack, uint64_t address,
		      uint32_t function, bool is_entry);
/* Whether any stack of the process was suspended at @address. */
bool coroutine_waits_at(struct tracker *tracker, struct stack *stack, uint64_t address);

/* Whether the segment's lowest frame may have been called from before @address. */
bool coroutine_returns_to(struct tracker *tracker, struct stack *stack, uint64_t address);
/* As stack_infer(), and learns from @address which coroutine it is. */
void coroutine_return(struct tracker *tracker, struct stack *stack, uint64_t address,
		      uint32_t function);
/* If an exception or a longjmp to @address lands in a frame below the segment, goes there. */
bool coroutine_unwind(struct tracker *tracker, struct stack *stack, uint64_t address,
		      uint32_t function, bool is_longjmp);
/* The segment has returned from the coroutine's outermost known frame. */
void coroutine_finish(struct tracker *tracker, struct stack *stack);
/* Ends all frames and segments, and puts them on the callers that the coroutine had. */
void coroutine_close(struct tracker *tracker, struct stack *stack);

#endif
