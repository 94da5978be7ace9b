/* What a timeline shows beside its calls, and that it is the same for any jobs. */
#include "reports/reports.h"
#include "system/system.h"

#include <stdlib.h>

#define ALL TIMELINE " --all"
#define SWITCHES                                                                                   \
	"$AUXFLOW script --itrace=e --show-switch-events --ns -F tid,cpu,time | grep SWITCH | "    \
	"tr -d '.:[]' | "

/* Both formats must give the same. */
static const char *events(const char *folder, const char *options, const char *awk)
{
	const char *filter = test_format(ALL " | awk -F'\\t' '%s' | sort", awk);
	const char *text = report_through(folder, test_format("timeline -o - %s", options), filter);

	ck_assert_str_ne(text, "");
	test_assert_same_text(
		text, report_through(folder, test_format("timeline -o - --format json %s", options),
				     filter));
	return text;
}

START_TEST(time_off_the_cpu_lies_between_two_switches)
{
	const char *folder = test_recording(_i ? "lost" : "threads");

	test_assert_same_text(
		test_output(folder, SWITCHES
			    "awk '$1 > 0 && $5 == \"OUT\" { out[$1] = $3; how[$1] = $6 } "
			    "$5 == \"IN\" && out[$1] { print $1, out[$1], $3, "
			    "how[$1] == \"preempt\" ? \"[preempted]\" : \"[asleep]\" }' | sort"),
		events(folder, "--min-duration 1s",
		       "$2 ~ /off CPU$/ { split($2, w, \" \"); print w[2], $3, $4, $5 }"));
}

START_TEST(a_cpu_s_track_says_who_ran)
{
	const char *folder = test_recording(_i ? "lost" : "threads");
	const char *text =
		events(folder, "--min-duration 1s",
		       "$2 ~ /^CPU [0-9]+$/ { split($5, w, \" \"); print $2, w[2], $3, $4, w[1] }");
	char *expected =
		test_output(folder, SWITCHES "awk '$1 > 0 && $5 == \"IN\" { since[$1] = $3 } "
					     "$5 == \"OUT\" && since[$1] "
					     "{ print \"CPU\", $2 + 0, $1, since[$1], $3 }'");

	ck_assert_int_gt(test_count(expected, "\n"), 5);
	for (const char *line; *(line = strsep(&expected, "\n"));)
		test_assert_contains(text, line);
	test_assert_contains(text, " worker-1\n");
	ck_assert_str_eq(events(folder, "--min-duration 1s --comms worker-1",
				"$2 ~ /^CPU [0-9]+$/ && !seen[$5]++ { print substr($5, 1, 8) }"),
			 "worker-1\n");
}

/* The reader fails if two slices of a CPU overlap. */
START_TEST(a_cpu_runs_one_thread_at_a_time_whatever_records_are_missing)
{
	static const char *const names[] = { "switch-cpu-wide", "switch-per-task",
					     "switch-lost-out", "switch-early-in" };

	ck_assert_int_gt(report_number(scenario_folder(names[_i]),
				       "timeline --format json -o - --min-duration 1s",
				       ALL " | grep -c '^slice.CPU'"),
			 3);
}

START_TEST(a_slice_has_its_source_instructions_and_ipc)
{
	const char *folder = report_recording("build-new");
	long line = number_printed(NULL,
				   "grep -n 'void store' " SOURCE_ROOT "/tests/programs/builds.c");
	long instructions = report_number(folder, "flamegraph --folded",
					  "awk '/;store[; ]/ { n += $NF } END { print n }'");
	double cycles = (double)report_number(folder, "flamegraph --folded --weight cycles",
					      "awk '/;main[; ]/ { n += $NF } END { print n }'");
	double from_ipc =
		strtod(events(folder, "-S main", "$5 == \"main\" { print $8 / $9 }"), NULL);

	test_assert_contains(
		events(folder, "-S store",
		       "$5 == \"store\" { n += $8; at = $6 \":\" $7 } END { print at, n }"),
		test_format("tests/programs/builds.c:%ld %ld\n", line + 1, instructions));
	ck_assert_double_eq_tol(from_ipc, cycles, cycles / 500);
	ck_assert_str_eq(events(test_recording("calls"), "-S main", "$5 == \"main\" { print $9 }"),
			 "-\n");
}

START_TEST(inlined_functions_have_slices_unless_turned_off)
{
	const char *folder = test_recording("exceptions");
	const char *called = "$1 == \"slice\" && $10 != \"inlined\" { n[$5]++; all[$5] += $8 } "
			     "END { for (f in n) print f, n[f], all[f] }";
	const char *inlined = "$10 == \"inlined\" && $6 != \"-\" { n++ } END { print (n > 100) }";

	ck_assert_str_eq(events(folder, "--dsos exceptions", inlined), "1\n");
	ck_assert(!strstr(report_through(folder, "timeline -o - --format json --no-inline", "cat"),
			  "\"cat\""));
	test_assert_same_text(
		report_through(folder, "timeline -o - --format json --dsos exceptions --no-inline",
			       test_format(ALL " | awk -F'\\t' '%s' | sort", called)),
		report_through(folder, "timeline -o - --format json --dsos exceptions",
			       test_format(ALL " | awk -F'\\t' '%s' | sort", called)));
}

START_TEST(ptwrite_values_are_marks)
{
	const char *folder = scenario_folder(_i ? "ptwrite" : "ptwrite-fup");

	test_assert_same_text(test_output(folder,
					  "$AUXFLOW script $(cat args) --itrace=w -F synth | "
					  "awk '{ print \"ptwrite\", $4 }' | sort"),
			      events(folder, "--min-duration 1s", "$4 ~ /^ptwrite/ { print $4 }"));
}

START_TEST(frequency_is_a_counter)
{
	const char *folder = test_recording("threads-cyc");

	test_assert_same_text(
		test_output(folder, "$AUXFLOW script --itrace=p -F cpu,synth | tr -d '[]' | "
				    "awk '/cbr:/ && $5 != last[$1] { last[$1] = $5; "
				    "print \"CPU\", $1 + 0, \"frequency\", $5 }' | sort"),
		events(folder, "--min-duration 1s", "$1 == \"counter\" { print $2, $4 }"));
}

START_TEST(the_advised_duration_fits)
{
	const char *folder = test_directory();
	const char *run = test_format("$AUXFLOW timeline -i %s/perf.data --viewer-limit 500",
				      test_recording("cyc"));
	char *said = test_run(folder, "%s", run).err;
	char *advice = strstr(said, "--min-duration ");

	ck_assert_ptr_nonnull(advice);
	test_assert_contains(advice, "wrote timeline.pftrace");
	*strchr(advice, '\n') = '\0';
	ck_assert_str_eq(test_run(folder, "%s %s", run, advice).err,
			 "auxflow: wrote timeline.pftrace\n");

	long slices = number_printed(folder, ALL " < timeline.pftrace | grep -cv ^track");

	ck_assert(slices <= 500 && slices > 50);
	test_assert_contains(test_run(folder, "%s --viewer-limit 1", run).err, "with --time");
}

START_TEST(the_advice_comes_before_the_bytes_of_a_stream)
{
	const char *folder = test_recording("threads-cyc");
	const char *run = test_format(
		"$AUXFLOW timeline --format json --viewer-limit 500 -o - --jobs %d", 1 + 2 * _i);
	const char *both = test_output(folder, "%s 2>&1 | cat", run);

	ck_assert_ptr_nonnull(strstr(both, "--min-duration "));
	ck_assert(strstr(both, "--min-duration ") < strchr(both, '{'));
	test_assert_same_output(folder, run, test_format("TMPDIR=/nonexistent %s", run), 0);
}

START_TEST(the_bytes_do_not_depend_on_the_jobs)
{
	static const char *const options[] = { "", "--min-duration 150ns",
					       "--format json --min-duration 1us" };
	const char *folders[] = { test_recording("threads-cyc"), test_recording("lost"),
				  test_recording("timeless"), report_recording("stacks"),
				  scenario_folder("guest-sideband-dir") };

	for (size_t i = 0; i < AUXFLOW_COUNT(options); i++) {
		const char *run =
			report_command(folders[_i], test_format("timeline -o - %s", options[i]));

		test_output(folders[_i],
			    "cmp <(%s --jobs 1 || echo) <(AUXFLOW_PIECE_SIZE=%d %s --jobs %zu)",
			    run, 300 << i, run, 2 + 2 * i);
	}
}

Suite *test_suite(void)
{
	TCase *cases;
	Suite *suite = test_new_suite("timeline", &cases);

	tcase_add_loop_test(cases, time_off_the_cpu_lies_between_two_switches, 0, 2);
	tcase_add_loop_test(cases, a_cpu_s_track_says_who_ran, 0, 2);
	tcase_add_loop_test(cases, a_cpu_runs_one_thread_at_a_time_whatever_records_are_missing, 0,
			    4);
	tcase_add_test(cases, a_slice_has_its_source_instructions_and_ipc);
	tcase_add_test(cases, inlined_functions_have_slices_unless_turned_off);
	tcase_add_loop_test(cases, ptwrite_values_are_marks, 0, 2);
	tcase_add_test(cases, frequency_is_a_counter);
	tcase_add_test(cases, the_advised_duration_fits);
	tcase_add_loop_test(cases, the_advice_comes_before_the_bytes_of_a_stream, 0, 2);
	tcase_add_loop_test(cases, the_bytes_do_not_depend_on_the_jobs, 0, 5);
	return suite;
}
