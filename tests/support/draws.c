/* What became of a suite's random cases. Each test is a process, so they add up in a file. */
#include "support/support.h"
#include <stdio.h>
#include <stdlib.h>

#define MOST_DROPPED_PERCENT 8
#define DROPPED_BY_CHANCE 2 /* what even a short run may have */

static const char *path(void)
{
	return test_format("%s/draws", getenv("TMPDIR"));
}

void test_note_draw(enum test_ending ending)
{
	FILE *file = fopen(path(), "a");

	ck_assert_ptr_nonnull(file);
	fputc((int)ending, file);
	ck_assert_int_eq(fclose(file), 0);
}

void test_judge_draws(unsigned least_printed_percent)
{
	size_t all, counts[TEST_REFUSED + 1] = { 0 };
	const uint8_t *endings = (const uint8_t *)test_read_file(path(), &all);

	for (size_t i = 0; i < all; i++)
		counts[endings[i]]++;
	printf("Of %zu draws, %zu printed, %zu printed nothing, %zu were refused and %zu "
	       "dropped.\n",
	       all, counts[TEST_PRINTED], counts[TEST_SILENT], counts[TEST_REFUSED],
	       counts[TEST_NO_ENDING]);
	fflush(stdout);
	ck_assert_uint_le(counts[TEST_NO_ENDING],
			  DROPPED_BY_CHANCE + all * MOST_DROPPED_PERCENT / 100);
	ck_assert_uint_ge(counts[TEST_PRINTED], all * least_printed_percent / 100);
}
