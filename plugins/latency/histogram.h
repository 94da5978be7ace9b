/* Keeps the distribution of durations in bounded memory, which belongs to the caller's arena. */
#ifndef LATENCY_HISTOGRAM_H
#define LATENCY_HISTOGRAM_H

#include <auxflow/util.h>

/* Each power of two is cut into 32 bins, so a quantile errs by at most one part in 32. */
enum {
	HISTOGRAM_BITS = 5,
	HISTOGRAM_BINS = 1 << HISTOGRAM_BITS,
	HISTOGRAM_ROWS = 64 - HISTOGRAM_BITS + 1,
};

struct bin {
	uint64_t count;
	uint64_t longest; /* stands for the bin, so that a quantile is a time that was measured */
};

/* All zeroes is empty. */
struct histogram {
	uint64_t count, least;
	struct bin *rows[HISTOGRAM_ROWS];
};

static inline bool histogram_add(struct histogram *durations, uint64_t duration,
				 struct auxflow_arena *arena)
{
	unsigned row =
		64 - HISTOGRAM_BITS - (unsigned)__builtin_clzll(duration | (HISTOGRAM_BINS - 1));

	if (!durations->rows[row] && !(durations->rows[row] = auxflow_arena_alloc(
					       arena, HISTOGRAM_BINS * sizeof(struct bin))))
		return false;

	struct bin *bin = &durations->rows[row][(duration >> (row - !!row)) % HISTOGRAM_BINS];

	bin->count++;
	bin->longest = duration > bin->longest ? duration : bin->longest;
	durations->least =
		!durations->count++ || duration < durations->least ? duration : durations->least;
	return true;
}

/* The duration that at least @percent of all do not pass. */
uint64_t histogram_quantile(const struct histogram *durations, unsigned percent);

/* Adds the number of those of 0 to [0], and of those from 2^(i-1) to below 2^i to [i]. */
void histogram_by_powers(const struct histogram *durations, uint64_t counts[65]);

#endif
