/* When a plugin's ops are called, and what it has seen by then. */
#include "interface/places.h"

#include <stdlib.h>
#include <string.h>

#define COUNTER FIXTURES "/counter.so"
#define SHARDS 3

static const char *const speeds[] = { "--jobs 1", "--jobs 2", "--jobs 5" };

/* What the plugin says on the recording with lost data, which has records, switches and errors. */
static const char *heard(const char *settings, const char *arguments)
{
	struct test_outcome outcome =
		test_run(test_recording("lost"),
			 "AUXFLOW_PIECE_SIZE=500 $AUXFLOW script --quiet --plugin " COUNTER "%s %s",
			 settings, arguments);

	ck_assert_msg(!outcome.status, "%.2000s", outcome.err);
	return outcome.err;
}

static unsigned long total_in(const char *text)
{
	ck_assert_uint_eq(test_count(text, "flush after "), 1);
	return strtoul(strstr(text, "flush after ") + strlen("flush after "), NULL, 10);
}

static size_t calls_printed(const char *arguments)
{
	return test_count(test_output(test_recording("lost"),
				      "$AUXFLOW script --itrace=b -F flags,ip %s", arguments),
			  "call ");
}

START_TEST(a_synthesizer_hears_of_things_after_the_flow_before_them)
{
	const char *in_order = heard("", "--itrace=e --jobs 1");

	test_assert_contains(in_order, "record after");
	test_assert_contains(in_order, "switch after");
	test_assert_contains(in_order, "error after");
	ck_assert_uint_eq(total_in(in_order), calls_printed(""));
	for (size_t i = 0; i < AUXFLOW_COUNT(speeds); i++)
		test_assert_same_text(
			in_order, heard(",any-worker", test_format("--itrace=e %s", speeds[i])));
}

START_TEST(each_shard_ends_in_a_flush_after_all_the_flow_so_far)
{
	size_t calls = 0;

	for (int shard = 1; shard <= SHARDS; shard++) {
		const char *part = test_format("--shard %d/%d", shard, SHARDS);
		const char *in_order = heard("", test_format("--itrace=b %s", part));

		calls += calls_printed(part);
		ck_assert_uint_eq(total_in(in_order), calls);
		for (size_t i = 0; i < AUXFLOW_COUNT(speeds); i++)
			test_assert_same_text(
				in_order, heard(",any-worker",
						test_format("--itrace=b %s %s", part, speeds[i])));
	}
}

START_TEST(a_flush_that_fails_in_a_shard_fails_the_run)
{
	test_assert_refused(test_recording("lost"),
			    "$AUXFLOW script --shard 1/3 --plugin " PROBE ",fail=flush",
			    "flush was told to fail");
}

START_TEST(a_synthesizer_hears_of_errors_that_are_not_printed)
{
	const char *folder = test_recording("lost");
	size_t errors = test_count(test_output(folder, "$AUXFLOW script --itrace=e"), "\n");

	ck_assert_uint_gt(errors, 0);
	ck_assert_uint_eq(test_count(heard("", "--itrace=c"), "error after"), errors);
	test_assert_same_output(folder, "$AUXFLOW script --itrace=c",
				"$AUXFLOW script --itrace=c --plugin " COUNTER, 0);
}

START_TEST(a_decoder_that_stays_out_leaves_the_trace_to_the_built_in_one)
{
	test_assert_same_output(test_recording("calls"), "$AUXFLOW script --itrace=c",
				"COUNTER_DECODES=1 $AUXFLOW script --itrace=c --plugin " COUNTER,
				0);
}

TEST_SUITE("interface/order", a_synthesizer_hears_of_things_after_the_flow_before_them,
	   each_shard_ends_in_a_flush_after_all_the_flow_so_far,
	   a_flush_that_fails_in_a_shard_fails_the_run,
	   a_synthesizer_hears_of_errors_that_are_not_printed,
	   a_decoder_that_stays_out_leaves_the_trace_to_the_built_in_one)
