/* Finds the branch at which the latest call of a profile turned away from the typical ones. */
#ifndef LATENCY_TURNING_H
#define LATENCY_TURNING_H

#include "profile.h"

struct turning {
	const struct auxflow_map *map; /* NULL if no branch explains it */
	uint64_t offset;
	bool is_loop;
	/* How often it went the way of the extra work; for a loop, how often it was reached. */
	struct amount count;
};

/* These explain why @path was entered more often, and why it ran more instructions of its own. */
struct turning turning_to_calls(const struct path *path, uint64_t *visits);
struct turning turning_to_work(const struct path *path, uint64_t *visits);

#endif
