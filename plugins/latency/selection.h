/*
 * Keeps a few of a function's calls, such as the slowest. Which ones does not depend on the order
 * in which they are offered.
 */
#ifndef LATENCY_SELECTION_H
#define LATENCY_SELECTION_H

#include "sections.h"

enum call_steps {
	STEPS_NOT_ASKED_FOR,
	STEPS_KEPT,
	STEPS_TOO_MANY,
	STEPS_SCATTERED, /* its coroutine was suspended */
};

struct timed_call {
	uint64_t merit; /* the calls with the most are kept */
	uint64_t start, end;
	uint64_t thread; /* see thread_key() */
	int32_t pid, tid, machine_pid;
	enum call_steps steps;
	const char *comm, *label;
	struct section_list sections; /* for --explain */
};

/* All zeroes is empty. */
struct selection {
	struct timed_call *items;
	size_t count, capacity;
	size_t sorted;	/* so many are from before the last trim */
	uint64_t floor; /* no call of less merit can get in */
};

static inline uint64_t call_duration(const struct timed_call *call)
{
	return call->end - call->start;
}

/* For qsort(). Of calls with the same merit, the earliest comes first. */
int most_merit_first(const void *left, const void *right);

/* The selection may hold more than @most until it is trimmed. Returns false if out of memory. */
bool selection_add(struct selection *selection, const struct timed_call *call, size_t most);
/* Sorts it, and drops all but the first @most. */
void selection_trim(struct selection *selection, size_t most);
void selection_free(struct selection *selection);

#endif
