/*
 * Snapshots of one ring buffer can repeat records. Loops make long runs of equal records, on which
 * trying each offset would take quadratic time, so this is a Knuth-Morris-Pratt search.
 */
#include "bts.h"

#include <stdlib.h>

/* The length of the match after one more record, given that @matched records matched before it. */
static size_t extend(const struct auxflow_aux_data *pattern, const size_t *fallbacks,
		     size_t matched, const uint8_t *record)
{
	for (;; matched = fallbacks[matched]) {
		if (matched < pattern->size / BTS_RECORD_SIZE &&
		    !memcmp(pattern->bytes + matched * BTS_RECORD_SIZE, record, BTS_RECORD_SIZE))
			return matched + 1;
		if (!matched)
			return 0;
	}
}

int bts_find_overlap(void *walker, const struct auxflow_aux_data *earlier,
		     const struct auxflow_aux_data *next, struct auxflow_overlap *overlap)
{
	size_t count = next->size / BTS_RECORD_SIZE, matched = 0;
	/* For each start of @next, the longest shorter start that also ends it. */
	size_t *fallbacks = calloc(count + 1, sizeof(*fallbacks));

	if (!fallbacks)
		return -1;
	for (size_t i = 1; i < count; i++)
		fallbacks[i + 1] =
			extend(next, fallbacks, fallbacks[i], next->bytes + i * BTS_RECORD_SIZE);
	for (size_t i = 0; i < earlier->size / BTS_RECORD_SIZE; i++)
		matched = extend(next, fallbacks, matched, earlier->bytes + i * BTS_RECORD_SIZE);
	free(fallbacks);
	*overlap = (struct auxflow_overlap){ .repeated = matched * BTS_RECORD_SIZE };
	return 0;
}
