/* The examples of the manual, which make has built against an installed copy. */
#include "interface/places.h"

#include <stdlib.h>

#define SOURCES SOURCE_ROOT "/Documentation/examples"
#define TUTORIAL SOURCE_ROOT "/Documentation/plugin-tutorial.md"
#define BLOCKS(kind) "awk '/^```/ { inside = /`" kind "$/; next } inside'"
#define DECODER_BLOCKS(kind) "sed '1,/^## A decoder/d' " TUTORIAL " | " BLOCKS(kind)

START_TEST(far_calls_finds_the_true_ones_in_under_60_lines)
{
	const char *truth =
		"python3 -c 'for line in open(\"truth.txt\"):\n"
		"    kind, start, end = (line.split() + [\"\"] * 5)[2:5]\n"
		"    distance = int(end, 16) - int(start, 16) if kind == \"call\" else 0\n"
		"    if abs(distance) >= 4096: print(hex(int(end, 16)), distance)'";

	ck_assert_uint_gt(
		test_assert_same_output(test_recording("calls"), truth,
					"$AUXFLOW script --itrace=e -F synth --plugin " FAR_CALLS
					" | awk '{ print $2, $4 }'",
					0),
		50);
	ck_assert_uint_lt(test_count(test_read_file(SOURCES "/far-calls.c", NULL), "\n"), 60);
}

START_TEST(the_tutorial_quotes_far_calls_as_it_is)
{
	const char *quoted =
		"sed '/^## State on all cores/,$d' " TUTORIAL " | " BLOCKS("c") " | grep .";

	ck_assert_uint_gt(
		test_assert_same_output(NULL, "sed 1d " SOURCES "/far-calls.c | grep .", quoted, 0),
		30);
}

START_TEST(the_tutorial_quotes_nth_calls_as_it_is)
{
	ck_assert_uint_gt(test_assert_same_output(
				  NULL,
				  "sed -n '/^static int "
				  "\\(summarize\\|combine\\|synthesize\\)(/,/^}/p' " SOURCES
				  "/nth-calls.c",
				  "sed '1,/^## State on all cores/d; /^## A decoder/,$d' " TUTORIAL
				  " | " BLOCKS("c"),
				  0),
			  30);
}

START_TEST(nth_calls_samples_the_same_calls_with_any_number_of_jobs)
{
	const char *every = "$AUXFLOW script --itrace=e --ns -F cpu,time --jobs 1 --plugin " PROBE
			    " | awk 'NR % 1000 == 0 { print $1, $2 }'";

	for (int jobs = 1; jobs <= 7; jobs += 3)
		ck_assert_uint_gt(
			test_assert_same_output(
				test_recording("threads-cyc"), every,
				test_format(WITH_PLUGINS
					    "$AUXFLOW script --itrace=e --ns -F cpu,time --jobs %d "
					    "--plugin nth-calls | awk '{ print $1, $2 }'",
					    jobs),
				0),
			5);
}

START_TEST(the_tutorial_shows_the_ordered_decoder_and_its_output_as_they_are)
{
	const char *folder = test_directory();
	const char *shown = test_output(NULL, DECODER_BLOCKS("text"));

	ck_assert_uint_gt(test_assert_same_output(
				  NULL,
				  "for name in decode create find_sync_point; do sed -n \"/^static "
				  "[a-z]* $name(/,/^}/p\" " SOURCES "/ordered-decoder.c; done",
				  DECODER_BLOCKS("c"), 0),
			  30);
	test_output(folder, "cp " SOURCES "/toy-record.py " EXAMPLES "/ordered-decoder.so .");
	ck_assert_uint_gt(test_count(shown, "\n"), 3);
	test_assert_contains(
		test_output(
			folder,
			DECODER_BLOCKS("sh") " | sed '/^cc /d; s/^auxflow/$AUXFLOW/' | bash -e"),
		shown);
}

START_TEST(hot_calls_follows_the_filters_of_script)
{
	static const char *const filters[] = { "", "-C 1", "--time $time,", "--dsos libc.so.6",
					       "--tid $tid" };
	const char *choose =
		"set -- $($AUXFLOW script -F tid,time | sed -n '9000s/://p'); tid=$1 time=$2; ";
	long all = 0;

	for (size_t i = 0; i < AUXFLOW_COUNT(filters); i++) {
		const char *expected =
			test_output(test_recording("threads"),
				    "%s$AUXFLOW script --itrace=e --plugin " PROBE " %s | wc -l",
				    choose, filters[i]);
		const char *actual = test_output(
			test_recording("threads"),
			WITH_PLUGINS
			"%s$AUXFLOW hot-calls -n 9999 %s | awk '{ n += $1 } END { print n }'",
			choose, filters[i]);
		long count = strtol(actual, NULL, 10);

		ck_assert_str_eq(actual, expected);
		ck_assert_int_ne(count, all);
		all = i ? all : count;
	}
}

START_TEST(a_subcommand_gives_the_same_answer_as_a_plugin_of_script)
{
	ck_assert_uint_eq(
		test_assert_same_output(
			test_recording("threads"),
			WITH_PLUGINS "$AUXFLOW hot-calls --dsos libc.so.6 --top 3",
			WITH_PLUGINS
			"$AUXFLOW script --itrace=e --dsos libc.so.6 --plugin hot-calls,top=3",
			0),
		3);
}

START_TEST(the_toy_decoder_feeds_every_synthesizer)
{
	const char *folder = test_directory();

	test_output(folder, "python3 " SOURCES "/toy-record.py > perf.data");

	const char *text =
		test_output(folder, WITH_PLUGINS "$AUXFLOW script --plugin toy-decoder --itrace=be "
						 "--ns -F comm,time,flags,ip,addr | tr -s ' '");

	test_assert_contains(text, " toy 0.000001000: call 1000 => 2000\n"
				   " toy 0.000002000: call 2010 => 8000\n"
				   " toy 0.000003000: return 8008 => 2015\n"
				   " toy 0.000004000: return 2020 => 1005\n"
				   " instruction trace error");
	test_assert_contains(text, "Toy entry cut short\n");
	test_assert_contains(
		test_output(
			folder, WITH_PLUGINS
			"cat perf.data | $AUXFLOW script --plugin toy-decoder --plugin far-calls"),
		"far-call:  target: 0x8000 distance: 24560 ");
	ck_assert_str_eq(
		test_output(folder, WITH_PLUGINS "$AUXFLOW hot-calls --plugin toy-decoder"),
		"2 [unknown]\n");
	test_assert_refused(folder, WITH_PLUGINS "$AUXFLOW hot-calls",
			    "perf.data: no plugin decodes its AUX data");
}

START_TEST(the_host_gets_samples_errors_and_switches_in_order)
{
	const char *folder = test_recording("lost");
	const char *text = test_output(folder, EXAMPLES "/host");
	const char *script =
		"$AUXFLOW script --itrace=ce --show-switch-events -F tid,ip,addr | awk '"
		"/SWITCH/ { print \"switch\", $1, tolower($3); next } "
		"/trace error/ { print \"error\"; next } { print \"sample\", $1, $2, $4 }'";

	ck_assert_uint_gt(test_count(text, "\nerror "), 0);
	ck_assert_uint_gt(test_count(text, "\nswitch "), 0);
	test_assert_contains(text, " main\n");
	test_assert_same_output(folder, script,
				EXAMPLES "/host | cut -d ' ' -f 1-4 | sed 's/^error.*/error/'", 0);
	test_assert_refused(folder, EXAMPLES "/host truth.txt", "truth.txt: not a perf.data file");
}

TEST_SUITE("interface/examples", far_calls_finds_the_true_ones_in_under_60_lines,
	   the_tutorial_quotes_far_calls_as_it_is, the_tutorial_quotes_nth_calls_as_it_is,
	   nth_calls_samples_the_same_calls_with_any_number_of_jobs,
	   the_tutorial_shows_the_ordered_decoder_and_its_output_as_they_are,
	   hot_calls_follows_the_filters_of_script,
	   a_subcommand_gives_the_same_answer_as_a_plugin_of_script,
	   the_toy_decoder_feeds_every_synthesizer,
	   the_host_gets_samples_errors_and_switches_in_order)
