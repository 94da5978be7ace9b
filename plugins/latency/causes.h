/* Sets a slow call against the typical ones, and adds what made it slow to a list of causes. */
#ifndef LATENCY_CAUSES_H
#define LATENCY_CAUSES_H

#include "turning.h"

/* A cause is an activity that there was more of, or else this. */
#define CAUSE_SLOWER ACTIVITIES

struct cause {
	unsigned kind;
	const struct path *origin; /* with the kind and the turning, it tells causes apart */
	struct turning turning;
	double extra; /* nanoseconds, summed over the slow calls */
	size_t calls; /* that it was found in */

	/* These, and the turning's counts, are from the call in which it took longest. */
	double most;
	const struct path *path;
	struct amount instructions;
	struct stand_in stand_in;
};

/* What counts as a difference, in nanoseconds. */
struct yardstick {
	double typical;
	double least; /* the clock cannot show less */
	double noise; /* ordinary calls differ by so much without doing anything else */
};

/* All zeroes is empty. */
struct causes {
	struct cause *items;
	size_t count, capacity;
	struct cause *parts; /* of the latest call */
	size_t part_count, part_capacity;
	uint64_t visits;
};

/* Whether a call is slow enough to have a cause. */
bool is_slow(const struct yardstick *yardstick, double duration);

/* For the latest call of @profile, which took @duration. Returns false if out of memory. */
bool causes_add(struct causes *causes, struct profile *profile, const struct yardstick *yardstick,
		double duration);
void causes_free(struct causes *causes);

#endif
