/*
 * What a worker makes of some complete calls, for measure.c to add up. The bytes are a struct
 * summary_head, and then so many of each of the three structs below, in that order. The parts
 * that shards write hold them too.
 */
#ifndef LATENCY_SUMMARY_H
#define LATENCY_SUMMARY_H

#include <auxflow/search.h>

struct summary_head {
	uint32_t functions, bins, chosen, padding;
};

struct summed_function {
	uint32_t function;
	uint16_t calls; /* AUXFLOW_MOST_MOVES is less than twice what this holds */
	uint16_t padding;
	uint64_t total, self;
};

/* Calls whose durations fall in one bin of the histogram. */
struct summed_bin {
	uint32_t function, count;
	uint64_t least, longest;
};

/* Each call of a function that may be the one in --function. */
struct chosen_call {
	uint64_t start, end;
	uint32_t function, flags;
};

static inline const struct summed_function *summary_functions(const struct summary_head *head)
{
	return (const struct summed_function *)(head + 1);
}

static inline const struct summed_bin *summary_bins(const struct summary_head *head)
{
	return (const struct summed_bin *)(summary_functions(head) + head->functions);
}

static inline const struct chosen_call *summary_chosen(const struct summary_head *head)
{
	return (const struct chosen_call *)(summary_bins(head) + head->bins);
}

/* For the options of <auxflow/calls.h>, but @wanted is the name in --function, or NULL. With a
 * name, other functions are left out. */
int summary_make(const struct auxflow_calls *calls, const char *wanted, void **worker,
		 const struct auxflow_move *moves, size_t count, struct auxflow_text *out,
		 struct auxflow_error *error);
void summary_renumber(void *self, void *summary, size_t size, const uint32_t *numbers);
void summary_free_worker(void *self, void *worker);

#endif
