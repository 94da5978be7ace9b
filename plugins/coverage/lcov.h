/*
 * Writes the counts of a source file in the format that geninfo(1) describes. They must have been
 * merged and made consistent.
 */
#ifndef COVERAGE_LCOV_H
#define COVERAGE_LCOV_H

#include "sources.h"

struct score {
	size_t found, hit;
};

struct scores {
	struct score functions, branches, lines;
};

void lcov_write(struct auxflow_text *out, const struct source *source, struct scores *scores);
void scores_add(struct scores *totals, const struct scores *more);

#endif
