/*
 * Snapshots of one ring buffer can repeat records. Loops make long runs of equal records, on which
 * trying each offset would take quadratic time, so this is a Knuth-Morris-Pratt search.
 */
#include "bts.h"

#include <stdlib.h>

/* The length of the match after one more record, given that @matched records matched before it. */
static size_t extend(const struct bts_records *pattern, const size_t *borders, size_t matched,
		     const uint8_t *record)
{
	for (;; matched = borders[matched]) {
		if (matched < pattern->count &&
		    !memcmp(pattern->bytes + matched * BTS_RECORD_SIZE, record, BTS_RECORD_SIZE))
			return matched + 1;
		if (!matched)
			return 0;
	}
}

int bts_drop_overlap(struct bts_records older, struct bts_records *newer)
{
	/* For each start of @newer, the longest shorter start that also ends it. */
	size_t *borders = calloc(newer->count + 1, sizeof(*borders));
	size_t matched = 0;

	if (!borders)
		return -1;
	for (size_t i = 1; i < newer->count; i++)
		borders[i + 1] =
			extend(newer, borders, borders[i], newer->bytes + i * BTS_RECORD_SIZE);
	for (size_t i = 0; i < older.count; i++)
		matched = extend(newer, borders, matched, older.bytes + i * BTS_RECORD_SIZE);
	free(borders);
	newer->bytes += matched * BTS_RECORD_SIZE;
	newer->count -= matched;
	return 0;
}
