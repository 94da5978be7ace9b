/* These stand in for the usual MIN and MAX macros, and evaluate their arguments once. */
#ifndef UTIL_NUMBERS_H
#define UTIL_NUMBERS_H

#include <stdint.h>

static inline uint64_t lesser(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

static inline uint64_t greater(uint64_t a, uint64_t b)
{
	return a > b ? a : b;
}

#endif
