/*
 * Makes the merged counts of a source file acceptable to lcov.
 *
 * lcov 2 stops at a report that seems to contradict itself. It takes a function to last until the
 * next one starts, since the record that would say otherwise is not understood by lcov 1.
 */
#ifndef COVERAGE_CONSISTENCY_H
#define COVERAGE_CONSISTENCY_H

#include "sources.h"

struct left_out {
	size_t functions, jumps;
};

/* Takes merged counts. It moves or drops functions and drops jumps, but changes no count. */
void make_consistent(struct source *source, struct left_out *left_out);

#endif
