/* --last and --around. */
#include "reports/reports.h"
#include "system/system.h"

#include <stdlib.h>

#define SLOWEST FROM_JSON("all[\"slowest\"][0][\"time\"], end=\"\"")

static void assert_suffix(const char *folder, const char *arguments, const char *duration)
{
	char *whole = report_through(folder, test_format("script %s", arguments), "cat");
	char *end = report_through(
		folder, test_format("script %s --last %s --jobs 3", arguments, duration), "cat");
	size_t skipped = strlen(whole) - strlen(end);

	ck_assert_msg(*end && strlen(end) < strlen(whole), "%s: %zu of %zu bytes", arguments,
		      strlen(end), strlen(whole));
	ck_assert_int_eq(whole[skipped - 1], '\n');
	test_assert_same_text(whole + skipped, end);
}

START_TEST(last_prints_a_suffix_with_all_that_depends_on_earlier_lines)
{
	static const char *const lines[] = { "--call-ret-trace", "--itrace=bep -F+ipc",
					     "--itrace=i97igl --deltatime", "--itrace=c --reltime",
					     "--itrace=c --show-switch-events --show-task-events" };

	for (size_t i = 0; i < AUXFLOW_COUNT(lines); i++)
		assert_suffix(test_recording("threads-cyc"), lines[i], "30us");
	assert_suffix(test_recording("calls"), "--itrace=i20i -F+srccode --dsos calls", "20us");
	assert_suffix(test_recording("lost"), "--itrace=ce", "40us");
	assert_suffix(scenario_folder("switch-cpu-wide"), "--call-trace", "5us");
	assert_suffix(scenario_folder("per-thread"), "--itrace=b", "5us");
	test_assert_same_output(test_recording("pipe"), "$AUXFLOW script -i perf.data",
				"$AUXFLOW script -i perf.data --last 1s", 0);
}

static double seconds_of(const char *folder, const char *arguments, const char *filter)
{
	return strtod(report_through(folder,
				     test_format("script --itrace=b --ns -F time %s", arguments),
				     filter),
		      NULL);
}

START_TEST(last_counts_from_the_last_step_of_the_chosen_threads)
{
	const char *folder = test_recording("threads-cyc");
	/* Which thread is the first to end varies with the recording. */
	const char *tid =
		report_through(folder, "script --itrace=b -F tid",
			       "awk '{ last[$1] = NR } END { for (t in last) if (!best || last[t] "
			       "< last[best]) best = t; printf \"--tid %s\", best }'");
	double end = seconds_of(folder, tid, "sort -n | tail -n 1");
	double first = seconds_of(folder, test_format("%s --last 1us", tid), "head -n 1");
	const char *range = test_format("%s --time %.9f,", tid, end - 1e-6);

	ck_assert_double_lt(end, seconds_of(folder, "", "tail -n 1") - 2e-6);
	ck_assert_double_eq(first, seconds_of(folder, range, "head -n 1"));
	test_assert_same_output(folder, test_format("$AUXFLOW flamegraph --folded %s", range),
				test_format("$AUXFLOW flamegraph --folded %s --last 1us", tid), 0);
	test_assert_same_output(folder, "$AUXFLOW script --itrace=c",
				"$AUXFLOW script --itrace=c --last 1000000s", 0);
}

START_TEST(around_stands_for_the_times_of_the_slowest_call)
{
	const char *folder = test_recording("threads-cyc");
	char *time = report_through(folder, "latency --function count_digits --json", SLOWEST);
	static const char *const commands[] = { "script --call-trace", "flamegraph --folded",
						"latency", "tail" };

	for (size_t i = 0; i < AUXFLOW_COUNT(commands); i++)
		test_assert_same_output(folder,
					test_format("$AUXFLOW %s --time %s", commands[i], time),
					test_format("$AUXFLOW %s --around count_digits --jobs %zu",
						    commands[i], i + 1),
					0);
	test_assert_same_output(
		folder,
		test_format("$AUXFLOW script --itrace=c --ns -F tid,time,addr --time %s", time),
		"$AUXFLOW inject -i perf.data --itrace=c --around count_digits | "
		"$AUXFLOW script -i - --ns -F tid,time,addr",
		0);
	test_assert_contains(
		test_run(folder, "$AUXFLOW script --around 'count_digits (threads)'").err,
		test_format("at --time %s\n", time));
}

START_TEST(around_counts_calls_by_their_start)
{
	const char *folder = test_recording("threads-cyc");
	const char *starts = "latency --function count_digits --slowest 1000 --json";

	for (unsigned number = 1; number <= 240; number += 239 / 2) {
		char *time = report_through(
			folder, starts,
			test_format(FROM_JSON("sorted(s[\"time\"] for s in all[\"slowest\"])[%u]"),
				    number - 1));

		test_assert_contains(test_run(folder,
					      "$AUXFLOW script --itrace=e --around count_digits:%u",
					      number)
					     .err,
				     time);
	}
}

START_TEST(what_cannot_be_found_is_said)
{
	const char *folder = test_recording("threads");

	test_assert_refused(folder, "$AUXFLOW script --last 5", "not a duration with a unit");
	test_assert_refused(folder, "$AUXFLOW script --around count_digit", "are 'count_digits'");
	test_assert_refused(folder, "$AUXFLOW script --around main:2", "only 1 call of 'main'");
	test_assert_refused(folder, "$AUXFLOW script --around main:0", "counted from 1");
	test_assert_refused(folder, "$AUXFLOW script --around a::1", "no function named 'a::1'");
	test_assert_refused(folder, "$AUXFLOW latency --around main --last 1us", "not both");
	test_assert_refused(folder, "$AUXFLOW script --shard 1/2 --last 1us", "not both");
	test_assert_refused(test_recording("timeless"), "$AUXFLOW script --last 1us",
			    "with a time");
	test_assert_refused(test_recording("timeless"), "$AUXFLOW script --around main", "a clock");
	test_assert_refused(test_recording("pipe"), "$AUXFLOW script -i - --last 1us < perf.data",
			    "reads the recording twice");
}

TEST_SUITE("windows", last_prints_a_suffix_with_all_that_depends_on_earlier_lines,
	   last_counts_from_the_last_step_of_the_chosen_threads,
	   around_stands_for_the_times_of_the_slowest_call, around_counts_calls_by_their_start,
	   what_cannot_be_found_is_said)
