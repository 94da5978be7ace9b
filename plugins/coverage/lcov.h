/* Merges the marks of a source file, and writes them in the format that geninfo(1) describes. */
#ifndef COVERAGE_LCOV_H
#define COVERAGE_LCOV_H

#include "sources.h"

struct score {
	size_t found, hit;
};

/* Uses up the marks, and adds to @totals, which has one score for each kind. */
void lcov_write(struct auxflow_text *out, struct source *source, struct score *totals);

#endif
