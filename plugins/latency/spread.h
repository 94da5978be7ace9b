/* How durations are spread, in bounded memory. */
#ifndef LATENCY_SPREAD_H
#define LATENCY_SPREAD_H

#include <auxflow/util.h>

/* Each power of two is cut into 32 bins, so a quantile errs by at most one part in 32. */
enum {
	SPREAD_BITS = 5,
	SPREAD_BINS = 1 << SPREAD_BITS,
	SPREAD_ROWS = 64 - SPREAD_BITS + 1,
};

struct bin {
	uint64_t count;
	uint64_t longest; /* stands for the bin, so that a quantile is a time that was measured */
};

/* All zeroes is empty. */
struct spread {
	uint64_t count, least;
	struct bin *rows[SPREAD_ROWS];
};

static inline bool spread_add(struct spread *spread, uint64_t duration, struct auxflow_arena *arena)
{
	unsigned row = 64 - SPREAD_BITS - (unsigned)__builtin_clzll(duration | (SPREAD_BINS - 1));

	if (!spread->rows[row] &&
	    !(spread->rows[row] = auxflow_arena_alloc(arena, SPREAD_BINS * sizeof(struct bin))))
		return false;

	struct bin *bin = &spread->rows[row][(duration >> (row - !!row)) % SPREAD_BINS];

	bin->count++;
	bin->longest = duration > bin->longest ? duration : bin->longest;
	spread->least = !spread->count++ || duration < spread->least ? duration : spread->least;
	return true;
}

/* The duration that at least @percent of all do not pass. */
uint64_t spread_quantile(const struct spread *spread, unsigned percent);

/* Adds the number of those of 0 to [0], and of those from 2^(i-1) to below 2^i to [i]. */
void spread_by_powers(const struct spread *spread, uint64_t counts[65]);

#endif
