/*
 * Gives the counts of a binary's instructions to the lines and functions of its compilation units.
 * The counts must be complete and sorted.
 */
#ifndef COVERAGE_UNITS_H
#define COVERAGE_UNITS_H

#include "binaries.h"
#include "sources.h"

/* Whether the image has no line tables, or only those of missing files. -1 if out of memory. */
int units_are_lacking(struct sources *sources, const struct auxflow_map *map, bool *lacking);
int units_add(struct sources *sources, const struct binary *binary, struct auxflow_error *error);

#endif
