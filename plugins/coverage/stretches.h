/*
 * The hot loop. A stretch is the straight code from the target of one taken branch to the next
 * taken branch. Each is only counted here; what it consists of is worked out once, later.
 */
#ifndef COVERAGE_STRETCHES_H
#define COVERAGE_STRETCHES_H

#include "binaries.h"

struct stretches {
	const struct auxflow_session *session;
	const struct auxflow_itrace *itrace;
	struct binaries *binaries;

	struct slot *slots;
	size_t slot_count;
	struct sighting *sightings; /* one for each slot in use */
	size_t sighting_count, sighting_capacity;

	struct lane *lanes; /* by queue */
	struct auxflow_table scenes;
	struct auxflow_arena arena;
};

/* @stretches starts as zeroes, and is to be freed in any case. All return 0, or -1 for memory. */
int stretches_init(struct stretches *stretches, const struct auxflow_setup *setup,
		   struct binaries *binaries);
void stretches_free(struct stretches *stretches);

int stretches_count(struct stretches *stretches, const struct auxflow_run *run);
/* Hands all counts over to the binaries, and starts afresh. */
int stretches_drain(struct stretches *stretches);

#endif
