/*
 * Works out how often a copy of a function was entered. The binary must have been indexed.
 */
#ifndef COVERAGE_ENTRIES_H
#define COVERAGE_ENTRIES_H

#include "binaries.h"
#include <auxflow/source.h>

/* At one of its starts. The turns of a loop that begins there do not count. */
uint64_t entries_at(const struct binary *binary, const struct auxflow_source_function *function,
		    uint64_t start);
/* In all. Returns 0, or -1 if out of memory. */
int entries_count(const struct binary *binary, const struct auxflow_source_function *function,
		  uint64_t *count);
bool any_code_ran(const struct binary *binary, const struct auxflow_source_function *function);

#endif
