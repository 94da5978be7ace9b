/*
 * The return addresses on one of perf's thread stacks. Samples take their call chains from one, and
 * the database export pairs calls with returns on one. Each is used by one thread at a time.
 */
#ifndef PRIVATE_FRAMES_H
#define PRIVATE_FRAMES_H

#include <auxflow/util.h>
#include <private/export.h>

/* So many frames are searched before the index is asked. */
#define NEAR_FRAMES 32

struct auxflow_frame {
	uint64_t return_address;
	bool ended_trace; /* the call left the traced code */
	bool is_indexed;  /* and so are all below it; a new frame is not */
	uint32_t order;	  /* of its step, for as long as that step's batch lasts */
};

/* All zeroes is empty. The owner pushes and pops frames, and finds room with auxflow_grow(). */
struct auxflow_frames {
	struct auxflow_frame *items;
	size_t depth, capacity;
	struct auxflow_table index; /* the addresses of indexed frames, and some of former ones */
};

/* Where a sample was taken. A late one was recorded some way after its address. */
struct auxflow_sample_point {
	uint64_t ip, kernel_start;
	bool late;
};

/* Returns the depth, from 1, of the topmost frame that returns to @address, or 0 if none does. */
AUXFLOW_PRIVATE size_t auxflow_frames_find(struct auxflow_frames *frames, uint64_t address);

/* Fills in at most @room entries and returns their number. @frames may be NULL. */
AUXFLOW_PRIVATE size_t auxflow_frames_callchain(const struct auxflow_frames *frames,
						const struct auxflow_sample_point *point,
						uint64_t *entries, size_t room);

AUXFLOW_PRIVATE void auxflow_frames_free(struct auxflow_frames *frames);

#endif
