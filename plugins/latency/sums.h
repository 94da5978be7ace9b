/*
 * Adds up those figures of summaries that need no order, so that the workers can do it. A worker
 * takes the first of a few tables that no other is using, which bounds the memory for any number of
 * jobs.
 */
#ifndef LATENCY_SUMS_H
#define LATENCY_SUMS_H

#include "histogram.h"

#include <pthread.h>

#define SUM_TABLES 8

struct sum {
	uint64_t calls, total, self;
	struct histogram durations; /* of the calls that were seen whole */
};

struct sum_table {
	pthread_mutex_t lock;
	struct sum **by_function; /* NULL for one that it has not met */
	size_t count, capacity;
	struct auxflow_arena arena;
};

struct sums {
	struct sum_table tables[SUM_TABLES];
};

void sums_init(struct sums *sums);
/* Adds the summaries that lie at these @offsets from @base. Any thread. False if out of memory. */
bool sums_add(struct sums *sums, const void *base, const size_t *offsets, size_t count);
void sums_free(struct sums *sums);

#endif
