/*
 * Steps that calls share. A section holds some of one thread's steps in one batch. It is ordered
 * while the batch is combined, written on a worker afterwards, and read only in the flush op. All
 * but sections_write() is for the thread that combines.
 */
#ifndef LATENCY_SECTIONS_H
#define LATENCY_SECTIONS_H

#include "../common/step_log.h"

#include <stdatomic.h>

struct section {
	struct auxflow_text log;
	struct sections *all;
	struct section *next; /* of its batch */
	struct section *next_unwanted;
	uint64_t thread;
	struct auxflow_time_range times;
	uint64_t steps, last_time;
	size_t references;
	atomic_bool is_written;
};

/* All zeroes is empty. */
struct sections {
	struct section *ordered;  /* in this batch so far */
	struct section *unwanted; /* to be freed once no worker writes them */
	uint64_t steps;		  /* of those that are still wanted */
};

/* All zeroes is empty. It has a reference to each. */
struct section_list {
	struct section **items;
	size_t count, capacity;
	uint64_t steps;
};

/* These three return false if out of memory. */

/*
 * Adds a new section with the steps of @thread in @flow within @times, and one more on each side:
 * an inlined call begins and ends between two steps.
 */
bool section_list_order(struct section_list *list, struct sections *all,
			const struct auxflow_flow *flow, uint64_t thread,
			struct auxflow_time_range times);
bool section_list_add(struct section_list *list, struct section *section);
/* Takes what sections_end_batch() returned for @flow. Any thread. */
bool sections_write(struct section *ordered, const struct auxflow_flow *flow);

void section_list_drop_first(struct section_list *list, size_t count);
void section_list_free(struct section_list *list);

struct section *sections_end_batch(struct sections *all);
/* After all lists have been freed. */
void sections_free(struct sections *all);

#endif
