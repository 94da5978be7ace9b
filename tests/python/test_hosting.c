/* Finding, starting and ending scripts, and what goes wrong with them. */
#include "python/scripts.h"
#include <signal.h>

#define HELPERS "/scripts/python/Perf-Trace-Util/lib/Perf/Trace"
#define END "def trace_end():\n    print('end')\n"
#define PRINT_EACH "def process_event(event):\n    print(event)\n"

static const char *folder_with_recording(void)
{
	const char *folder = test_directory();

	test_output(folder, "cp %s/perf.data .", test_recording("calls"));
	return folder;
}

START_TEST(a_script_is_named_in_any_of_perfs_ways)
{
	static const char *const ways[] = { "-s own.py a -b", "own.py a -b",
					    "-s Python:own.py a -b", "--script=own.py -- a -b" };
	const char *folder = folder_with_recording();

	test_output(folder, "echo 'word = 7' > beside.py; "
			    "echo 'import sys, beside; print(sys.argv, beside.word)' > own.py");
	for (size_t i = 0; i < AUXFLOW_COUNT(ways); i++)
		ck_assert_str_eq(test_output(folder, AUXFLOW " script --no-itrace %s", ways[i]),
				 "['own.py', 'a', '-b'] 7\n");
}

START_TEST(perfs_installed_scripts_are_listed_and_run)
{
	const char *folder = scenario_folder("ptwrite");

	ck_assert_uint_gt(test_assert_same_output(folder, PERF " script -l",
						  "AUXFLOW_PERF=$PERF " AUXFLOW " script -l", 0),
			  10);
	ck_assert_uint_gt(assert_like_perf(folder, "intel-pt-events.py"), 1000);
	ck_assert_uint_gt(assert_like_perf(folder, "--itrace=i100ig stackcollapse.py"), 10);
	test_assert_contains(
		test_output(folder, "PERF_EXEC_PATH=$($PERF --exec-path) PATH=/nowhere " AUXFLOW
				    " script report intel-pt-events --symfs=."),
		" ptwrite ");
	test_assert_refused(folder, AUXFLOW " script report nothing", "'nothing'");
}

START_TEST(live_mode_leaves_only_the_recording_to_perf)
{
	const char *folder = test_directory();

	test_output(folder,
		    "printf '#!/bin/sh\\necho \"$*\" >> calls; cat %s/perf.data\\n' > recorder; "
		    "chmod +x recorder",
		    test_recording("pipe"));
	test_assert_contains(
		test_output(folder,
			    "PERF_EXEC_PATH=$($PERF --exec-path) AUXFLOW_PERF=./recorder " AUXFLOW
			    " script intel-pt-events -e intel_pt//u true"),
		"return");
	ck_assert_str_eq(test_output(folder, "cat calls"),
			 "script record intel-pt-events -q -o - -e intel_pt//u true\n");
}

START_TEST(a_generated_script_runs_without_perfs_modules)
{
	const char *folder = scenario_folder("switch-tracepoint");
	char *lines = decode(folder, "--no-itrace -F event");

	test_output(folder, AUXFLOW " script -g python");

	char *out = test_output(folder, "PERF_EXEC_PATH=/nowhere %s",
				script_command(folder, AUXFLOW, "--itrace=c perf-script.py"));

	ck_assert_uint_gt(test_count(lines, "sched_switch"), 0);
	ck_assert_uint_eq(test_count(out, ", next_pid="), test_count(lines, "sched_switch"));
	test_assert_contains(out, "\nbranches");
	test_assert_refused(folder, AUXFLOW " script -g ruby", "'ruby'");
}

START_TEST(our_helper_modules_answer_as_perfs)
{
	const char *const python =
		"PYTHONPATH=%s" HELPERS " /usr/bin/python3 -B " SCRIPTS "/helpers.py";

	ck_assert_uint_gt(test_assert_same_output(NULL, test_format(python, "$($PERF --exec-path)"),
						  test_format(python, BUILD_ROOT "/python"), 0),
			  150);
}

START_TEST(the_rest_works_without_python)
{
	const char *folder = folder_with_recording();

	ck_assert_ptr_null(strstr(test_output(NULL, "ldd " AUXFLOW), "libpython"));
	test_output(folder,
		    "cp -a " AUXFLOW " " BUILD_ROOT "/libauxflow* " BUILD_ROOT "/plugins .");
	test_assert_contains(test_output(folder, "./auxflow script"), "fibonacci");
	test_assert_refused(folder, test_format("./auxflow script -s %s", script_of(END)),
			    "built without Python");
	test_output(folder, "mkdir python; echo damaged > python/embed.so");
	test_assert_refused(folder, test_format("./auxflow script -s %s", script_of(END)),
			    "python/embed.so");
}

START_TEST(a_script_that_cannot_start_is_named)
{
	const char *folder = folder_with_recording();

	test_output(folder, "mkdir folder.py; touch plain; echo 'def (' > broken.py");
	test_assert_refused(folder, AUXFLOW " script -s missing.py", "missing.py: cannot read");
	test_assert_refused(folder, AUXFLOW " script -s folder.py", "Is a directory");
	test_assert_refused(folder, AUXFLOW " script -s plain", "plain: a script's name ends in");
	test_assert_refused(folder, AUXFLOW " script -s broken.py", "\"broken.py\", line 1");
	test_assert_refused(folder, AUXFLOW " script --shard 1/2 broken.py", "--shard");
	test_assert_refused(folder, "PYTHONHOME=/nowhere " AUXFLOW " script broken.py",
			    "cannot start Python");
}

START_TEST(an_exception_follows_what_was_printed)
{
	static const char *const callbacks[] = { "trace_begin", "process_event", "context_switch",
						 "trace_end" };

	for (size_t i = 0; i < AUXFLOW_COUNT(callbacks); i++) {
		struct test_outcome outcome = run_script(
			"2>&1", test_format(END "def %s(*_):\n    print('before')\n    1 / 0\n",
					    callbacks[i]));

		ck_assert_int_eq(outcome.status, 1);
		ck_assert_ptr_eq(strstr(outcome.out, "before\nTraceback"), outcome.out);
		test_assert_contains(outcome.out, test_format("line 5, in %s\n", callbacks[i]));
		ck_assert_str_eq(strstr(outcome.out, "ZeroDivisionError"),
				 "ZeroDivisionError: division by zero\n");
	}
}

START_TEST(a_script_may_exit)
{
	struct test_outcome outcome = run_script(
		"", "import sys\ndef process_event(_):\n    print('one')\n    sys.exit(7)\n" END);

	ck_assert_int_eq(outcome.status, 7);
	ck_assert_str_eq(outcome.out, "one\n");
	ck_assert_str_eq(outcome.err, "");
}

START_TEST(an_interrupt_still_ends_the_script)
{
	ck_assert_str_eq(script_output("", "import signal\n"
					   "def process_event(_):\n"
					   "    signal.raise_signal(signal.SIGINT)\n"
					   "    print('one')\n" END),
			 "one\nend\n");
}

START_TEST(a_cut_recording_still_ends_the_script)
{
	const char *folder = test_directory();

	test_output(folder, "head -c -9 %s/perf.data > cut.data", test_recording("pipe"));
	ck_assert_str_eq(test_assert_refused(
				 folder,
				 test_format(AUXFLOW " script -i cut.data -s %s", script_of(END)),
				 "cut.data")
				 .out,
			 "end\n");
}

START_TEST(lost_output_is_no_success)
{
	struct test_outcome full = run_script(">/dev/full", END);
	struct test_outcome closed = test_run(
		test_recording("calls"), "{ " AUXFLOW " script -s %s; echo $? >&2; } | head -n 1",
		script_of(PRINT_EACH));

	ck_assert_int_eq(full.status, 1);
	test_assert_contains(full.err, "No space left");
	ck_assert_str_eq(closed.err, test_format("%d\n", 128 + SIGPIPE));
}

TEST_SUITE("python hosting", a_script_is_named_in_any_of_perfs_ways,
	   live_mode_leaves_only_the_recording_to_perf, perfs_installed_scripts_are_listed_and_run,
	   a_generated_script_runs_without_perfs_modules, our_helper_modules_answer_as_perfs,
	   the_rest_works_without_python, a_script_that_cannot_start_is_named,
	   an_exception_follows_what_was_printed, a_script_may_exit,
	   an_interrupt_still_ends_the_script, a_cut_recording_still_ends_the_script,
	   lost_output_is_no_success)
