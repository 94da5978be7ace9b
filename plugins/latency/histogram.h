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

/* Numbers the bins in ascending order. */
static inline unsigned histogram_bin(uint64_t duration)
{
	unsigned row =
		64 - HISTOGRAM_BITS - (unsigned)__builtin_clzll(duration | (HISTOGRAM_BINS - 1));

	return row * HISTOGRAM_BINS + (unsigned)(duration >> (row - !!row)) % HISTOGRAM_BINS;
}

/* Adds @count durations of one bin, which range from @least to @longest. */
static inline bool histogram_add(struct histogram *durations, uint64_t least, uint64_t longest,
				 uint64_t count, struct auxflow_arena *arena)
{
	unsigned index = histogram_bin(longest);
	struct bin **row = &durations->rows[index / HISTOGRAM_BINS];

	if (!*row && !(*row = auxflow_arena_alloc(arena, HISTOGRAM_BINS * sizeof(struct bin))))
		return false;

	struct bin *bin = &(*row)[index % HISTOGRAM_BINS];

	bin->count += count;
	bin->longest = longest > bin->longest ? longest : bin->longest;
	durations->least = !durations->count || least < durations->least ? least : durations->least;
	durations->count += count;
	return true;
}

/* It takes over the memory of @more, which must last as long and is of no further use. */
void histogram_merge(struct histogram *durations, const struct histogram *more);

/* The duration that at least @per_mille of a thousand do not pass. */
uint64_t histogram_quantile(const struct histogram *durations, unsigned per_mille);

/* Adds the number of those of 0 to [0], and of those from 2^(i-1) to below 2^i to [i]. */
void histogram_by_powers(const struct histogram *durations, uint64_t counts[65]);

#endif
