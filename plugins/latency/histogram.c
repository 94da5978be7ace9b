#include "histogram.h"

void histogram_merge(struct histogram *durations, const struct histogram *more)
{
	if (more->count && (!durations->count || more->least < durations->least))
		durations->least = more->least;
	durations->count += more->count;
	for (size_t row = 0; row < HISTOGRAM_ROWS; row++) {
		struct bin *bins = durations->rows[row], *others = more->rows[row];

		if (!bins)
			durations->rows[row] = others;
		for (size_t i = 0; bins && others && i < HISTOGRAM_BINS; i++) {
			bins[i].count += others[i].count;
			if (others[i].longest > bins[i].longest)
				bins[i].longest = others[i].longest;
		}
	}
}

uint64_t histogram_quantile(const struct histogram *durations, unsigned per_mille)
{
	uint64_t rank = durations->count / 1000 * per_mille +
			(durations->count % 1000 * per_mille + 999) / 1000;
	uint64_t seen = 0;

	for (size_t row = 0; row < HISTOGRAM_ROWS; row++)
		for (size_t i = 0; durations->rows[row] && i < HISTOGRAM_BINS; i++)
			if ((seen += durations->rows[row][i].count) >= rank)
				return durations->rows[row][i].longest;
	return 0;
}

void histogram_by_powers(const struct histogram *durations, uint64_t counts[65])
{
	for (size_t row = 0; row < HISTOGRAM_ROWS; row++)
		for (size_t i = 0; durations->rows[row] && i < HISTOGRAM_BINS; i++) {
			const struct bin *bin = &durations->rows[row][i];

			counts[bin->longest ? 64 - __builtin_clzll(bin->longest) : 0] += bin->count;
		}
}
