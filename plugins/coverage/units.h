/* Gives the counts of a binary's instructions to the lines and functions of its units. */
#ifndef COVERAGE_UNITS_H
#define COVERAGE_UNITS_H

#include "binaries.h"
#include "sources.h"

/* Some of a binary's units, which one thread reads. */
struct unit_share {
	const struct binary *binary;
	size_t part, part_count;
};

/* Sets the binary's number of units, which is 0 if it has only those of missing files. */
int units_count(struct sources *sources, struct binary *binary, struct auxflow_error *error);
/* The binary must have been indexed. */
int units_add(struct sources *sources, const struct unit_share *share, struct auxflow_error *error);

#endif
