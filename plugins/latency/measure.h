/*
 * Adds up the times of calls by function, from the moves of <auxflow/calls.h>. The figures are
 * complete once auxflow_calls_finish() has returned.
 */
#ifndef LATENCY_MEASURE_H
#define LATENCY_MEASURE_H

#include "histogram.h"

#include <auxflow/calls.h>

struct function_times {
	uint64_t calls, total, self;
	/* The thread that ran it last, and that thread's share. */
	uint32_t thread;
	struct share *share;
	bool wanted;
	bool chosen;		     /* by its name; its label is known only at the end */
	struct histogram durations;  /* of the calls that were seen whole */
	struct auxflow_heap slowest; /* if chosen: of struct slow_call, by duration */
};

struct slow_call {
	uint64_t start, end;
	int32_t pid, tid, machine_pid;
	const char *comm, *label;
};

struct measure {
	struct auxflow_calls *calls;
	struct function_times **records; /* by function; NULL for one that had no frame */
	size_t count, capacity;
	struct auxflow_arena arena;

	const char *chosen; /* a function's name or label, or NULL */
	uint64_t most_slowest;
};

int measure_take(void *self, const struct auxflow_move *moves, size_t count,
		 struct auxflow_error *error);
/* Whether the function with this label is one that was asked for. */
bool measure_is_chosen(const struct measure *measure, uint32_t function, const char *label);
void measure_free_thread(void *data);
void measure_free(struct measure *measure);

#endif
