/*
 * Follows the kept steps of one call after another, and adds up where each spent its time: by call
 * path, and within a path by the stretches of code between two taken branches. It holds the figures
 * of the latest call beside the means of those that were declared typical.
 */
#ifndef LATENCY_PROFILE_H
#define LATENCY_PROFILE_H

#include "absences.h"

/* What time was spent on. */
enum activity {
	ACTIVITY_CODE,
	ACTIVITY_SYSCALL,
	ACTIVITY_ASLEEP,
	ACTIVITY_UNTRACED,
	/* The rest can strike anywhere, so the place does not explain them. */
	ACTIVITY_PAGE_FAULT,
	ACTIVITY_INTERRUPT,
	ACTIVITY_PREEMPTED,
	ACTIVITIES
};

struct amount {
	double now, typical;
};

/* A place from which a path was entered. Here and below, places are offsets in an image. */
struct call_site {
	struct call_site *next;
	uint64_t offset;
	struct amount calls;
};

/* Instructions that ran in a row, up to a taken branch or an interrupt. */
struct stretch {
	struct stretch *next;
	uint64_t start, branch, end;
	uint64_t sequel; /* where the function goes on, after any call */
	const struct auxflow_map *map;
	uint32_t flags;
	bool chooses; /* the branch is conditional or indirect */
	uint64_t visit;
	struct amount count;
	/* To find it without a search: how it last ran, and the two that last came after it. */
	const struct path *host;
	uint64_t began, from, to;
	struct stretch *followers[2];
	struct path *callee;
};

struct path {
	struct path *parent, *child, *sibling;
	struct path *host; /* itself, unless its function is inlined */
	uint32_t function; /* 0 for a pause in the trace of the parent's */
	enum activity activity;
	struct amount time, instructions, calls; /* the first two without its callees' */
	struct call_site *sites;
	struct stretch *stretches; /* only in a host */
	/* For causes.c: sums over the path and those that continue it. */
	struct amount all_time, all_instructions;
};

struct profile {
	struct auxflow_calls *calls; /* numbers the functions of paths */
	const struct keeper *keeper;
	struct path **paths; /* each after its parent; the first is the chosen function */
	size_t path_count, path_capacity;
	struct stand_in stand_ins[ACTIVITIES];
	uint64_t steps; /* within all the calls so far */

	struct auxflow_table children, stretches;
	struct auxflow_arena arena;
	struct follower *follower;
};

/* From the create op. @profile starts as zeroes, and is to be freed in any case. */
int profile_init(struct profile *profile, struct auxflow_setup *setup, const struct keeper *keeper,
		 bool inlines, struct auxflow_error *error);
void profile_free(struct profile *profile);

/* Makes @call, which is one of @function, the latest. Returns 1, 0 if its log lacks it, or -1. */
int profile_call(struct profile *profile, const struct timed_call *call,
		 const struct auxflow_function *function, const char *name,
		 struct auxflow_error *error);
/* Makes the latest call the @count-th of the typical ones. */
void profile_add_typical(struct profile *profile, size_t count);

static inline double amount_extra(struct amount amount)
{
	return amount.now - amount.typical;
}

static inline void amount_add(struct amount *sum, struct amount more)
{
	sum->now += more.now;
	sum->typical += more.typical;
}

#endif
