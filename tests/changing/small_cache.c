/* In the tests' own copy of the library, the code cache is often full, and says so. */
#include "code/cache.h"
#include <stdio.h>

#define PERIOD 3

bool code_cache_is_large(const struct code_cache *cache)
{
	static atomic_uint questions;

	if (++questions % PERIOD)
		return false;
	fputs("the code cache is full\n", stderr);
	return true;
}
