/* Binary search in an array of structs that is sorted by one of their members. */
#ifndef UTIL_SEARCH_H
#define UTIL_SEARCH_H

#include <stddef.h>
#include <stdint.h>

static inline size_t count_keys_up_to(const void *items, size_t count, size_t size, size_t key_at,
				      uint64_t key)
{
	size_t low = 0, high = count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (*(const uint64_t *)((const char *)items + middle * size + key_at) <= key)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* How many of the items have a @member of at most @key. That member must be a uint64_t. */
#define COUNT_UP_TO(items, count, member, key)                                                     \
	count_keys_up_to(items, count, sizeof(*(items)), offsetof(__typeof__(*(items)), member),   \
			 key)

#endif
