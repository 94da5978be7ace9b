/*
 * Where calls spent their time: by call path, and within a path by the stretches of code between
 * two taken branches. It holds the figures of the latest call beside the means of those that were
 * declared typical.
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
	struct call_site *site;
	uint64_t called_at;
};

struct path {
	struct path *parent, *child, *sibling;
	struct path *host; /* itself, unless its function is inlined */
	uint32_t function; /* 0 for a pause in the trace of the parent's */
	enum activity activity;
	struct amount time, instructions, calls; /* the first two without its callees' */
	struct call_site *sites;
	struct stretch *stretches; /* only in a host */
	struct path *copy;	   /* for profile_copy_latest() */
	/* For causes.c: sums over the path and those that continue it. */
	struct amount all_time, all_instructions;
};

/* It starts as zeroes, but for @calls. */
struct profile {
	const struct auxflow_calls *calls; /* numbers the functions of paths */
	struct path **paths; /* each after its parent; the first is the chosen function */
	size_t path_count, path_capacity;
	struct stand_in stand_ins[ACTIVITIES];
	uint64_t steps; /* within all the calls that were followed into it */

	struct auxflow_table children, stretches;
	struct auxflow_arena arena;
};

void profile_free(struct profile *profile);

/* These three add what they do not find, and return NULL if out of memory. */
struct path *profile_path(struct profile *profile, struct path *parent, uint32_t function,
			  enum activity activity);
struct call_site *profile_site(struct profile *profile, struct path *path, uint64_t offset);
struct stretch *profile_stretch(struct profile *profile, struct path *host,
				const struct stretch *like);

void profile_forget_latest(struct profile *profile);
/* Makes the latest call of @other that of @profile too. Returns false if out of memory. */
bool profile_copy_latest(struct profile *profile, struct profile *other);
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
