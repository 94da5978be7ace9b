/*
 * Makes one count for each line, branch and function of a source file, and leaves them sorted by
 * line. Call it once, after all binaries have been added.
 */
#ifndef COVERAGE_MERGE_H
#define COVERAGE_MERGE_H

#include "sources.h"

/* Leaves each list in the order of its lines. Returns 0, or -1 if out of memory. */
int merge_counts(struct source *source);

#endif
