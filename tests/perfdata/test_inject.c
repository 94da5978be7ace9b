/* inject: the installed perf must print the same from its output as from its own. */
#include "fixture.h"
#include "options/parser.h"
#include "scenario/scenario.h"

#include <stdlib.h>

#define PRINT "$PERF script --ns --show-task-events --show-mmap-events --show-switch-events"

static const char *with_recording(const char *name)
{
	const char *folder = test_directory();

	test_output(folder, "cp %s/perf.data .", test_recording(name));
	return folder;
}

static const char *with_scenario(const char *name)
{
	const char *folder = test_directory();

	scenario_write(scenario_find(name), folder);
	return folder;
}

static void compare_files(const char *folder, const char *options, const char *fields)
{
	test_output(folder, "$PERF inject -i perf.data -o theirs.data %s", options);
	test_output(folder, "$AUXFLOW inject --dialect %s -i perf.data -o ours.data %s",
		    test_perf_dialect(), options);
	ck_assert_uint_gt(
		test_assert_same_output(folder, test_format(PRINT " -i theirs.data %s", fields),
					test_format(PRINT " -i ours.data %s", fields), 20000),
		10);
}

START_TEST(samples_are_those_of_perf)
{
	compare_files(with_recording("threads"), "--itrace=i1usle --strip", "-F+brstack");
	compare_files(with_recording("overflow"), "--itrace=cri2000igep", "");
	compare_files(with_recording("timeless"), "--itrace=i500i", "");
}

/* perf's own inject loses the trace of a true pipe, so the file is the measure here. */
START_TEST(pipes_work_at_both_ends)
{
	const char *folder = with_recording("threads");
	const char *ours =
		test_format("$AUXFLOW inject --dialect %s --itrace=i1000i", test_perf_dialect());

	test_output(folder, "$PERF inject -i perf.data -o theirs.data --itrace=i1000i");
	test_output(folder, "$AUXFLOW inject -i perf.data | %s -o ours.data", ours);
	ck_assert_uint_gt(
		test_assert_same_output(folder, PRINT " -i theirs.data", PRINT " -i ours.data", 0),
		500);
	test_assert_same_output(folder, PRINT " -i theirs.data",
				test_format("%s -i perf.data | " PRINT " -i -", ours), 0);
}

START_TEST(a_plain_copy_keeps_the_trace)
{
	const char *folder = with_recording("threads");

	test_output(folder, "$AUXFLOW inject -i perf.data | $AUXFLOW inject -o copy.data");
	ck_assert_uint_gt(test_assert_same_output(folder, PRINT " --itrace=ce",
						  PRINT " --itrace=ce -i copy.data", 0),
			  100);
	test_assert_contains(test_output(folder, "$PERF script --header-only -i copy.data"),
			     "contains AUX area data");
}

START_TEST(samples_lose_the_trace_that_they_held)
{
	const char *folder = with_scenario("aux-sample");

	test_output(folder, "$AUXFLOW inject $(cat args) -i perf.data -o ours.data --itrace=b");

	const char *dump = test_output(folder, "$PERF script -D -i ours.data");

	test_assert_contains(dump, "branches");
	ck_assert_uint_eq(test_count(dump, "02 82 02 82 02 82"), 0);
}

START_TEST(output_appears_whole_or_not_at_all)
{
	const char *folder = with_recording("threads");

	test_output(folder, "head -c 20000 perf.data >cut.data; echo before >out.data; mkdir mine");
	test_assert_refused(folder, "$AUXFLOW inject -i cut.data -o out.data --itrace=b",
			    "cut short");
	test_assert_refused(
		folder,
		"trap '' XFSZ; ulimit -f 40; $AUXFLOW inject -i perf.data -o out.data --itrace=b",
		"out.data: cannot write it");
	test_assert_refused(folder, "$AUXFLOW inject -i perf.data -o mine", "not a recording");
	test_assert_refused(folder, "$AUXFLOW inject -i perf.data -o no/out.data", "cannot create");
	test_assert_refused(folder, "$AUXFLOW inject -i perf.data >/dev/full", "No space left");
	ck_assert_str_eq(test_output(folder, "cat out.data; ls -A"),
			 "before\ncut.data\nmine\nout.data\nperf.data\n");
	ck_assert_str_eq(
		test_output(folder, "$AUXFLOW inject -i perf.data -o out.data; cat out.data.old"),
		"before\n");
}

START_TEST(kernel_files_go_with_the_recording)
{
	const char *folder = with_scenario("kcore-dir");

	test_assert_contains(test_run(folder, "$AUXFLOW inject -i perf.data >/dev/null").err,
			     "perf.data/kcore_dir: a pipe cannot carry it");
	for (int run = 0; run < 3; run++)
		test_output(folder, "$AUXFLOW inject -i perf.data -o out.data");
	test_output(folder,
		    "diff -r perf.data/kcore_dir out.data/kcore_dir && test -f out.data.old/data");
	test_output(
		folder,
		"$AUXFLOW inject -i perf.data -o out.data --itrace=c --strip && test -f out.data");
}

START_TEST(a_failed_correlation_leaves_the_recording_as_it_was)
{
	const char *folder = with_recording("timeless");

	test_assert_refused(folder, "$AUXFLOW inject -i perf.data -f --vm-time-correlation",
			    "perf.data");
	ck_assert_str_eq(test_output(folder, "cmp perf.data %s/perf.data && ls -A",
				     test_recording("timeless")),
			 "perf.data\n");
}

START_TEST(senseless_commands_are_refused)
{
	static const char *const cases[][2] = {
		{ "--strip", "--strip needs --itrace" },
		{ "extra", "no argument such as 'extra'" },
		{ "--guest-data=guest.data", "PATH,PID" },
		{ "--guest-data=guest.data,5,0,0", "PATH,PID" },
		{ "--guest-data=a,5 --guest-data=b,6", "one guest" },
		{ "--guest-data=guest.data,5", "guest.data: No such file" },
		{ "--guest-data=perf.data,5", "no threads named" },
		{ "--guest-data=perf.data,5 --itrace", "a run of their own" },
		{ "--vm-time-correlation", "needs --force" },
		{ "--vm-time-correlation -f -o out.data", "takes no -o" },
		{ "--vm-time-correlation -f -i -", "name it with -i" },
	};
	const char *folder = with_recording("calls");

	for (size_t i = 0; i < AUXFLOW_COUNT(cases); i++) {
		struct test_outcome outcome =
			test_run(folder, "$AUXFLOW inject -i perf.data %s", cases[i][0]);

		ck_assert(outcome.status == EXIT_FAILURE || outcome.status == EXIT_USAGE);
		test_assert_contains(outcome.err, cases[i][1]);
	}
}

START_TEST(other_jobs_go_to_perf)
{
	struct test_outcome outcome =
		test_run(NULL, "AUXFLOW_PERF=/bin/echo $AUXFLOW inject --jit -i a -o b");

	ck_assert_str_eq(outcome.out, "inject --jit -i a -o b\n");
	test_assert_contains(outcome.err, "jitdump");
}

TEST_SUITE("inject", samples_are_those_of_perf, pipes_work_at_both_ends,
	   a_plain_copy_keeps_the_trace, samples_lose_the_trace_that_they_held,
	   output_appears_whole_or_not_at_all, kernel_files_go_with_the_recording,
	   a_failed_correlation_leaves_the_recording_as_it_was, senseless_commands_are_refused,
	   other_jobs_go_to_perf)
