/* Follows the kept steps of one call after another into a profile. Each thread needs its own. */
#ifndef LATENCY_FOLLOWER_H
#define LATENCY_FOLLOWER_H

#include "profile.h"

/* What all followers have in common. */
struct followed {
	const struct auxflow_calls *calls; /* from follower_calls_create() */
	const struct keeper *keeper;
	const struct auxflow_function *function;
	const char *name;
};

/* From the create op. It numbers the functions of all profiles. */
struct auxflow_calls *follower_calls_create(struct auxflow_setup *setup, bool inlines,
					    struct auxflow_error *error);

struct follower *follower_create(const struct followed *followed, struct auxflow_error *error);
void follower_destroy(struct follower *follower);

/* Makes @call the latest of @profile. Returns 1, 0 if its log lacks it, or -1. */
int follower_follow(struct follower *follower, struct profile *profile,
		    const struct timed_call *call, struct auxflow_error *error);

#endif
