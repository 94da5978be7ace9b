#include "spread.h"

uint64_t spread_quantile(const struct spread *spread, unsigned percent)
{
	uint64_t rank = spread->count / 100 * percent + (spread->count % 100 * percent + 99) / 100;
	uint64_t seen = 0;

	for (size_t row = 0; row < SPREAD_ROWS; row++)
		for (size_t i = 0; spread->rows[row] && i < SPREAD_BINS; i++)
			if ((seen += spread->rows[row][i].count) >= rank)
				return spread->rows[row][i].longest;
	return 0;
}

void spread_by_powers(const struct spread *spread, uint64_t counts[65])
{
	for (size_t row = 0; row < SPREAD_ROWS; row++)
		for (size_t i = 0; spread->rows[row] && i < SPREAD_BINS; i++) {
			const struct bin *bin = &spread->rows[row][i];

			counts[bin->longest ? 64 - __builtin_clzll(bin->longest) : 0] += bin->count;
		}
}
