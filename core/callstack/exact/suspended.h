/*
 * The stacks of goroutines and other coroutines while they do not run. A pointer to a suspended
 * frame is valid for as long as the generation stays the same.
 */
#ifndef CALLSTACK_EXACT_SUSPENDED_H
#define CALLSTACK_EXACT_SUSPENDED_H

#include <auxflow/calls.h>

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
	struct suspended *next_in_list; /* see struct coroutines */
	uint32_t level;			/* its distance from the root */
	uint64_t count;			/* of the stacks that have this frame now */
	/* For the outermost frame of a stack. */
	uint64_t ends, since; /* how many stacks end here now, and since when any does */
	uint64_t *starts;     /* of its calls by level, or 0 where that is not known */
};

struct coroutines {
	struct auxflow_arena arena;
	uint64_t bytes; /* in it, counted so that a shard reaches the limit where the whole run does
			 */
	struct auxflow_table roots;
	struct auxflow_table lists; /* of frames, by a hash of their callee and address */
	uint32_t generation;	    /* changes when all is forgotten */
	/* The stack that is being saved, by level. */
	struct saved_frame frames[AUXFLOW_MAX_DEPTH + 1];
	uint64_t starts[AUXFLOW_MAX_DEPTH + 1];
};

/* What a thread knows of the coroutine that it runs. */
struct resumed {
	struct suspended *place;  /* the lowest frame of its segment, or NULL */
	struct suspended *left;	  /* the stack that the thread left for this one */
	struct suspended *parked; /* the last one that it left for Go's scheduler */
	uint64_t *ends;		  /* when the frames above @place ended, by level */
	size_t capacity;
	uint32_t generation;
};

#endif
