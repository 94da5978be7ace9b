/* The stacks of goroutines and other coroutines while they do not run. */
#ifndef CALLSTACK_EXACT_COROUTINES_H
#define CALLSTACK_EXACT_COROUTINES_H

#include <auxflow/calls.h>

struct mover;
struct stack;

/* A frame of a suspended stack. */
struct saved_frame {
	uint64_t address; /* where it goes on; after a tail call, where its caller does */
	uint32_t function;
	bool has_jumped; /* it made a tail call, and ends when the frame above it does */
	bool has_set_jump;
};

/* Suspended stacks form a tree for each process, whose root is above their innermost frames. */
struct suspended {
	struct saved_frame frame;
	struct suspended *callee, *callers, *sibling;
	uint32_t level; /* its distance from the root */
	uint64_t count; /* of the stacks that have this frame now */
	/* For the outermost frame of a stack. */
	uint64_t ends, since; /* how many stacks end here now, and since when any does */
	uint64_t *starts;     /* of its calls by level, or 0 where that is not known */
};

struct coroutines {
	struct auxflow_arena arena;
	struct auxflow_table roots;
	uint32_t generation; /* changes when all is forgotten */
	/* The stack that is being saved, by level. */
	struct saved_frame frames[AUXFLOW_MAX_DEPTH + 1];
	uint64_t starts[AUXFLOW_MAX_DEPTH + 1];
};

/* What a thread knows of the coroutine that it runs. */
struct resumed {
	struct suspended *place;  /* the lowest frame of its piece, or NULL */
	struct suspended *left;	  /* the stack that the thread left for this one */
	struct suspended *parked; /* the last one that it left for Go's scheduler */
	uint64_t *ends;		  /* when the frames above @place ended, by level */
	size_t capacity;
	uint32_t generation;
};

void coroutines_free(struct coroutines *coroutines);

/* Saves the frames up to @depth, ends all frames, and begins a piece without one. */
void coroutine_suspend(struct mover *mover, struct stack *stack, uint32_t depth);
/* The same for all frames, and then goes on at @address with a stack that was suspended there. */
void coroutine_switch(struct mover *mover, struct stack *stack, uint64_t address, uint32_t function,
		      bool is_entry);
/* Whether any stack of the process was suspended at @address. */
bool coroutine_waits_at(struct mover *mover, struct stack *stack, uint64_t address);

/* Whether the piece's lowest frame may have been called from before @address. */
bool coroutine_returns_to(struct mover *mover, struct stack *stack, uint64_t address);
/* As stack_infer(), and learns from @address which coroutine it is. */
void coroutine_return(struct mover *mover, struct stack *stack, uint64_t address,
		      uint32_t function);
/* If an exception or a longjmp to @address lands in a frame below the piece, goes there. */
bool coroutine_unwind(struct mover *mover, struct stack *stack, uint64_t address, uint32_t function,
		      bool is_longjmp);
/* The piece has returned from the coroutine's outermost known frame. */
void coroutine_finish(struct mover *mover, struct stack *stack);
/* Ends all frames and pieces, and puts them on the callers that the coroutine had. */
void coroutine_close(struct mover *mover, struct stack *stack);

#endif
