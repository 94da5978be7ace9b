/* report and annotate, for which auxflow makes the samples and the real perf shows them. */
#include "small_recordings.h"

#include <stdlib.h>
#include <sys/stat.h>

#define WITHOUT_TIP " | grep -v '^# (\\(Tip\\|Cannot load tips\\)'"
#define SAMPLED "report --stdio --itrace=i10us"

/* Returns the start of a command in which a script with this @body stands in for perf. */
static const char *with_perf(const char *body)
{
	const char *path = test_format("%s/perf", test_directory());
	const char *text = test_format(
		"#!/bin/bash\n[ \"$1\" != --version ] || exec \"$PERF\" --version\n%s\n", body);

	test_write_file(path, text, strlen(text));
	ck_assert_int_eq(chmod(path, 0755), 0);
	return test_format("AUXFLOW_PERF=%s " AUXFLOW " ", path);
}

/* The stand-in fails unless the last input that it is given has no trace. */
static void assert_shows_like_perf(const char *folder, const char *command, const char *options)
{
	const char *fast =
		with_perf("for word; do [ \"$last\" != --input ] || input=$word; last=$word; done\n"
			  "header=$(\"$PERF\" report -i \"${input:?}\" --header-only) &&\n"
			  "[[ $header != *'contains AUX area'* ]] && exec \"$PERF\" \"$@\"");
	const char *rest =
		test_format("%s $(cat args 2>/dev/null) %s" WITHOUT_TIP, command, options);

	ck_assert_uint_gt(test_assert_same_output(folder, test_format(PERF " %s", rest),
						  test_format("%s%s", fast, rest), 0),
			  12);
}

START_TEST(report_prints_what_perf_does)
{
	static const char *const cases[][2] = {
		{ "calls", "--itrace=i1usg" },
		{ "processes", "--itrace=i1ns -n --sort comm,pid,dso" },
		{ "threads", "--itr=i1usg4 -g caller --no-children -C 1 -s sym,cpu" },
		{ "lost", "work --itrace=i300ile -qn" },
		{ "timeless", "--itrace=i100i -- collatz" },
	};

	for (size_t i = 0; i < AUXFLOW_COUNT(cases); i++)
		assert_shows_like_perf(test_recording(cases[i][0]), "report --stdio", cases[i][1]);
}

START_TEST(a_range_of_time_skips_the_same_trace)
{
	const char *folder = test_recording("calls");
	const char *middle = test_output(folder, AUXFLOW " script --itrace=i1us --ns -F time | "
							 "sed -n '70s/[ :]//gp' | tr -d '\\n'");

	assert_shows_like_perf(folder, "report --stdio",
			       test_format("--itrace=i777ig -n --time %s,", middle));
}

/* The times that script chooses, as it says them. */
static const char *times_around(const char *folder, const char *options)
{
	return test_output(folder,
			   AUXFLOW
			   " script --itrace=e %s 2>&1 | sed -n 's/.*--time //p' | tr -d '\\n'",
			   options);
}

static void assert_same_as_times(const char *folder, const char *command, const char *window,
				 const char *times)
{
	const char *with_times = test_format(PERF " %s --time '%s'" WITHOUT_TIP, command, times);
	const char *ours =
		test_format("AUXFLOW_PERF=$PERF " AUXFLOW " %s %s" WITHOUT_TIP, command, window);

	ck_assert_uint_gt(test_assert_same_output(folder, with_times, ours, 0), 12);
}

START_TEST(around_gives_perf_the_times_of_a_call)
{
	const char *folder = test_recording("threads-cyc");
	const char *thread =
		test_output(folder, AUXFLOW " script --itrace=b -S count_digits -F tid,ip,sym | "
					    "awk 'END { printf \"--tid %%s\", $1 }'");
	const char *window = test_format("--around=count_digits:2 %s", thread);

	assert_same_as_times(folder, "report --stdio -n --itrace=i5i", "--around count_digits",
			     times_around(folder, "--around count_digits"));
	/* perf makes these samples itself. */
	assert_same_as_times(folder, test_format("report --stdio -n --itrace=b %s", thread), window,
			     times_around(folder, window));
}

START_TEST(last_narrows_the_times_that_were_given)
{
	const char *folder = test_recording("calls"), *echoing = with_perf("echo \"${!#}\"");
	const char *times = times_around(folder, "--around fibonacci");
	const char *end =
		test_output(folder, AUXFLOW " script --itrace=b --ns -F time | tail -n 1");
	double start = strtod(test_output(folder, "%sreport --last 20us", echoing), NULL);

	ck_assert_double_eq_tol(strtod(end, NULL) - start, 20e-6, 0.5e-9);
	ck_assert_str_eq(test_output(folder, "%sreport --last=1s --time %s", echoing, times),
			 test_format("%s\n", times));
	ck_assert_str_eq(test_output(folder, "%sreport -- --last", echoing), "--last\n");
}

START_TEST(a_window_is_read_as_any_other_option)
{
	static const char *const cases[][2] = {
		{ "--sort --last", "report --sort --last" },
		{ "--last 1us --help", "report --help" },
		{ "--la -n", "report --la -n" }, /* perf's --latency */
		{ "--around main --no-around -n -- --last", "report -n -- --last" },
	};
	const char *folder = test_recording("calls"), *echoing = with_perf("echo -n \"$@\"");

	for (size_t i = 0; i < AUXFLOW_COUNT(cases); i++)
		ck_assert_str_eq(test_output(folder, "%sreport %s", echoing, cases[i][0]),
				 cases[i][1]);
	ck_assert_str_eq(
		test_output(folder, "%sreport -n --aro fibonacci", echoing),
		test_format("report -n --time %s", times_around(folder, "--around fibonacci")));
}

START_TEST(annotate_gets_only_the_samples_of_a_window)
{
	const char *folder = test_recording("calls");
	const char *listing = with_perf("exec \"$PERF\" script -i \"${!#}\" --ns -F time,ip");
	const char *times = times_around(folder, "--around fibonacci:3");
	const char *all = test_output(folder, "%sannotate --itrace=i10i", listing);
	const char *some =
		test_output(folder, "%sannotate --itrace=i10i --around fibonacci:3", listing);

	ck_assert_uint_gt(test_count(some, "\n"), 0);
	ck_assert_uint_lt(test_count(some, "\n"), test_count(all, "\n"));
	test_assert_same_text(
		test_output(folder, PERF " script --itrace=i10i --time %s --ns -F time,ip", times),
		some);
}

START_TEST(a_window_that_cannot_be_kept_is_refused)
{
	static const char *const cases[][2] = {
		{ "annotate --last 1us", "only where auxflow makes the samples" },
		{ "report --last soon", "soon" },
		{ "report --last", "--last" },
		{ "report --around absent", "absent" },
		{ "report --last 1us --novel", "--novel" },
	};
	const char *folder = test_recording("calls"), *agreeing = with_perf("true");

	for (size_t i = 0; i < AUXFLOW_COUNT(cases); i++)
		test_assert_refused(folder, test_format("%s%s", agreeing, cases[i][0]),
				    cases[i][1]);
	test_assert_refused(
		folder, test_format("TMPDIR=/absent %sannotate --itrace=i1us --last 1us", agreeing),
		"/absent/auxflow-samples");
}

START_TEST(kernels_and_groups_are_shown_as_by_perf)
{
	static const char *const cases[][2] = {
		{ "kcore-dir", "--itrace=i100ig" },
		{ "aux-sample", "--itrace=i100i" },
		{ "cycles", "--itrace=G" },
	};

	for (size_t i = 0; i < AUXFLOW_COUNT(cases); i++)
		assert_shows_like_perf(scenario_folder(cases[i][0]), "report --stdio", cases[i][1]);
}

/* perf's own decoder skips the last one of each buffer. */
START_TEST(every_branch_of_bts_is_shown)
{
	test_assert_same_output(
		scenario_folder("bts"), AUXFLOW " script $(cat args) --itrace=b -F ip | wc -l",
		"AUXFLOW_PERF=$PERF " AUXFLOW " report $(cat args) --stdio --itrace=b | "
		"sed -n 's/^# Event count (approx.): //p'",
		0);
}

START_TEST(annotate_prints_what_perf_does)
{
	assert_shows_like_perf(test_recording("calls"), "annotate --stdio",
			       "--itrace=i10i -s fibonacci");
}

START_TEST(all_else_goes_to_perf_unchanged)
{
	static const char *const lines[] = {
		"report --stdio",
		"report --no-itrace",
		"report --itrace=b",
		"report --itrace=i1usd",
		"report --itrace=i1xs",
		"report --itrace=i1us --header",
		"report --itrace=i1us -nD",
		"report --itrace=i1us --novel",
		"report --itrace=i1us -h",
		"report --sort --itrace=i1us",
		"report --itrace=i1us -i -",
		"report --itrace=i1us -i absent",
		"report --itrace=i1us -i samples.data",
		"--no-pager annotate --itrace=i1us --time 1,2",
	};
	const char *folder = test_directory(), *echoing = with_perf("echo \"$*\"");

	test_output(folder,
		    "cp %s/perf.data . && " AUXFLOW
		    " inject -i perf.data --itrace=i -o samples.data",
		    test_recording("calls"));
	for (size_t i = 0; i < AUXFLOW_COUNT(lines); i++)
		ck_assert_str_eq(test_output(folder, "%s%s 2>&1", echoing, lines[i]),
				 test_format("%s\n", lines[i]));
	ck_assert_str_eq(
		test_output(scenario_folder("guest-sideband-dir"), "%s" SAMPLED " 2>&1", echoing),
		SAMPLED "\n");
	test_assert_contains(test_output(folder, "%s" SAMPLED, echoing), " --input /proc/self/fd/");
}

START_TEST(perf_gets_the_recording_if_the_samples_find_no_room)
{
	const char *folder = test_recording("calls"), *echoing = with_perf("echo \"$*\"; exit 7");
	struct test_outcome outcome = test_run(folder, "ulimit -f 8; %s" SAMPLED, echoing);

	ck_assert_int_eq(outcome.status, 7);
	ck_assert_str_eq(outcome.out, SAMPLED "\n");
	test_assert_contains(outcome.err, "File too large; perf gets the recording as it is");
	test_assert_contains(test_run(folder, "TMPDIR=/absent %s" SAMPLED, echoing).err,
			     "/absent/auxflow-samples");
}

START_TEST(the_file_is_private_and_has_no_name)
{
	const char *temporary = test_directory();
	const char *killed =
		with_perf("stat -L -c '%a %h' \"${!#}\"; readlink \"${!#}\"; kill -9 $$");
	struct test_outcome outcome = test_run(test_recording("calls"),
					       "umask 0; TMPDIR=%s %s" SAMPLED, temporary, killed);

	test_assert_contains(outcome.out, test_format("600 0\n%s/", temporary));
	ck_assert_int_eq(outcome.status, 128 + 9);
	ck_assert_str_eq(test_output(temporary, "ls -A"), "");
}

START_TEST(annotate_gets_the_kcore_through_links_that_do_not_outlast_it)
{
	const char *folder = scenario_folder("kcore-dir"), *temporary = test_directory();
	const char *killed = with_perf("stat -c %a \"${!#}\"; \"$PERF\" script -i \"${!#}\" "
				       "--symfs=. -F ip,sym; kill -9 $$");
	struct test_outcome outcome = test_run(
		folder, "TMPDIR=%s %sannotate $(cat args) --itrace=i100i", temporary, killed);

	test_assert_same_text(
		test_format("700\n%s", test_output(folder, PERF
						   " script $(cat args) --itrace=i100i -F ip,sym")),
		outcome.out);
	test_output(temporary,
		    "for try in $(seq 1000); do [ -z \"$(ls -A)\" ] && exit; sleep 0.01; "
		    "done; false");
	test_output(folder, "test -s perf.data/kcore_dir/kcore");
}

TEST_SUITE("viewer", report_prints_what_perf_does, a_range_of_time_skips_the_same_trace,
	   around_gives_perf_the_times_of_a_call, last_narrows_the_times_that_were_given,
	   a_window_is_read_as_any_other_option, annotate_gets_only_the_samples_of_a_window,
	   a_window_that_cannot_be_kept_is_refused, kernels_and_groups_are_shown_as_by_perf,
	   every_branch_of_bts_is_shown, annotate_prints_what_perf_does,
	   all_else_goes_to_perf_unchanged, perf_gets_the_recording_if_the_samples_find_no_room,
	   the_file_is_private_and_has_no_name,
	   annotate_gets_the_kcore_through_links_that_do_not_outlast_it)
