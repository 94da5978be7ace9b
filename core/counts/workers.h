/* The members of the counts, and each worker's share of them. */
#ifndef COUNTS_WORKERS_H
#define COUNTS_WORKERS_H

#include "counts/counter.h"
#include "counts/images.h"

#include <pthread.h>

struct worker {
	struct counter counter;
	uint32_t *summaries; /* by queue: the number of its summary in this batch, from 1; or 0 */
};

struct auxflow_counts {
	struct auxflow_session *session;
	struct counter settings;

	pthread_mutex_t lock;
	struct worker **workers;
	size_t worker_count, worker_capacity;

	struct worker *in_order;    /* for combine */
	struct position *positions; /* by queue */
	bool is_before_shard;	    /* so only the positions are kept up */
	struct counted_images images;
	struct auxflow_counts_totals totals;
};

#endif
