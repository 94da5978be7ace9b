/* The reports' call stacks against what really ran, read through folded stacks. */
#include "reports/reports.h"
#include "system/system.h"
#include "user/recordings.h"

#define FOLDED "flamegraph --folded"
#define SUM "awk '{ n += $NF } END { print n + 0 }'"
/* Each program has a main(), and each kernel a schedule(). */
#define NAMES "sed 's/ ([^;]*)//g' | "
#define DEEPEST "awk -F';' 'NF > n { n = NF } END { print n }'"
#define COUNTED "awk '{ n[$1] += NF > 1 ? $2 : 1 } END { for (s in n) print s, n[s] }' | sort"
/* The stacks of mark() from main() or the coroutine on, without the C library's way to a signal
 * handler. */
#define MARKS                                                                                      \
	"grep ';mark ' | sed -E 's/^[^;]*;//; s/.*;main;/main;/; s/;mark / /; "                    \
	"s/;(raise|gsignal)(;[^;]*(kill|libc)[^;]*)*//g' | " COUNTED

START_TEST(instructions_add_up_to_the_truth)
{
	const char *folder = recording_folder(_i);
	long traced = number_printed(
		folder, "awk '$7 == \"traced\" { n += $6 } END { print n }' truth.txt");

	ck_assert_int_gt(traced, 10000);
	ck_assert_int_eq(report_number(folder, FOLDED, SUM), traced);
	/* The deepest true stack is that of descend(90). */
	ck_assert_int_lt(report_number(folder, FOLDED, DEEPEST), 110);
}

START_TEST(stacks_are_those_that_the_program_had)
{
	static const char *const names[] = { "stacks", "retpolines" };

	for (size_t i = 0; i < AUXFLOW_COUNT(names); i++) {
		const char *folder = report_recording(names[i]);
		const char *truth = test_output(folder, "(%s) < stacks.txt", COUNTED);

		test_assert_contains(truth, ";handler;walk;guard");
		test_assert_contains(truth, "coroutine;walk;walk");
		test_assert_same_text(truth, report_through(folder, FOLDED " --no-inline", MARKS));
	}
	ck_assert_int_eq(
		report_number(report_recording("retpolines"), FOLDED, "grep thunk | wc -l"), 0);
}

START_TEST(a_stripped_program_has_the_same_stacks)
{
	/* Its function is told by its address, and then by the depths that it ran at. */
	const char *depths = "awk -F';' '{ split($NF, last, \" \"); n[NF] += last[2] } "
			     "END { for (d in n) print d, n[d] }' | sort -n";
	long mark = number_printed(NULL, "printf %d 0x$(nm " BUILD_ROOT
					 "/programs/stacks | awk '$3 == \"mark\" { print $1 }')");
	const char *named = report_through(report_recording("stacks"), FOLDED " --no-inline",
					   test_format("grep ';mark ' | %s", depths));

	ck_assert_int_gt(test_count(named, "\n"), 5);
	test_assert_same_text(
		named, report_through(report_recording("stripped"), FOLDED " --no-inline",
				      test_format("grep 'stripped+%#lx ' | %s", mark, depths)));
}

START_TEST(own_weights_are_those_of_instruction_samples)
{
	const char *folder = test_recording("calls");
	const char *ours =
		"grep -E '^(fibonacci|descend|is_even|is_odd|interpret|compare)( |$)' | " COUNTED;
	const char *expected = test_output(
		folder, "$AUXFLOW script --itrace=i1i -F ip,sym | awk '{ print $2 }' | %s", ours);

	ck_assert_int_eq(test_count(expected, "\n"), 6);
	test_assert_same_text(
		expected, report_through(folder, FOLDED, test_format("sed 's/.*;//' | %s", ours)));
}

START_TEST(stacks_outlast_overflows)
{
	const char *folder = test_recording("overflow");
	const char *jobs = "grep -E ';(fibonacci|descend|interpret) ' ";
	long all = report_number(folder, FOLDED, test_format("%s | " SUM, jobs));
	long placed = report_number(
		folder, FOLDED,
		test_format("%s | grep -E ';main(;fibonacci|;descend|;interpret)+ ' | " SUM, jobs));

	ck_assert_int_gt(placed, all / 10 * 9);
	test_assert_contains(test_run(folder, "$AUXFLOW " FOLDED).err, "gaps in the trace");
	/* Gaps amid recursion, exceptions and coroutines. The true stacks stay below 45 frames. */
	ck_assert_int_lt(report_number(report_recording("overflow"), FOLDED, DEEPEST), 60);
}

START_TEST(callers_from_before_the_trace_are_inferred)
{
	const char *folder = test_recording("cyc");
	const char *start = test_output(
		folder, "$AUXFLOW script --itrace=r --ns -F time,ip,sym | "
			"awk '$3 == \"descend\" && ++n == 50 { printf \"%%s\", $1 }' | tr -d :");
	const char *arguments = test_format(FOLDED " --time %s,", start);

	ck_assert_int_gt(report_number(folder, arguments, "grep ';descend ' | wc -l"), 80);
	ck_assert_int_eq(report_number(folder, arguments,
				       "grep ';descend ' | grep -v ';main;descend' | wc -l"),
			 0);
}

START_TEST(threads_and_programs_are_kept_apart)
{
	const char *folder = test_recording("threads");
	const char *tid = test_output(
		folder, "awk '$3 == \"start\" { t = $2 } END { printf \"%%s\", t }' truth.txt");
	const char *one = test_format(FOLDED " --tid %s", tid);

	ck_assert_int_eq(
		report_number(folder, one, SUM),
		number_printed(
			folder,
			test_format("awk '$2 == %s { n += $6 } END { print n }' truth.txt", tid)));
	ck_assert_int_eq(report_number(folder, one, "cut -d';' -f1 | uniq | wc -l"), 1);
	folder = test_recording("processes");
	ck_assert_int_gt(report_number(folder, FOLDED,
				       NAMES "grep '^calls;.*_start;.*;main;fibonacci' | wc -l"),
			 0);
	ck_assert_int_eq(report_number(folder, FOLDED, "grep '^processes;.*fibonacci' | wc -l"), 0);
}

START_TEST(threads_that_have_exited_still_count)
{
	const char *folder = report_recording("crowd");

	ck_assert_int_eq(report_number(folder, FOLDED, SUM),
			 number_printed(folder, "awk '{ n += $6 } END { print n }' truth.txt"));
	ck_assert_int_eq(
		report_number(folder, "latency --function visit", "awk 'NR == 2 { print $1 }'"),
		600);
	ck_assert_int_eq(
		report_number(folder, "timeline --format json -o -", "grep -c '\"E\".*\"visit\"'"),
		600);
}

START_TEST(deep_recursion_is_cut_and_survived)
{
	const char *folder = report_recording("names");
	const char *last = "awk -F';' '{ print NF, $NF }' | sort -n | tail -n 1";
	struct test_outcome outcome = test_run(folder, "$AUXFLOW " FOLDED " | %s", last);

	test_assert_contains(outcome.out, "[too deep]");
	test_assert_contains(outcome.err, "stacks are cut");
	ck_assert_int_le(report_number(folder, FOLDED, last), 4096);
	ck_assert_int_eq(report_number(folder, FOLDED, "grep ';main;</title>' | wc -l"), 1);
}

START_TEST(speed_settings_do_not_change_the_stacks)
{
	const char *folder = report_recording(_i ? "overflow" : "stacks");
	const char *expected =
		test_output(folder, "AUXFLOW_REFERENCE=1 $AUXFLOW " FOLDED " --jobs 1");

	test_assert_same_text(expected, test_output(folder, "$AUXFLOW " FOLDED " --jobs 1"));
	test_assert_same_text(
		expected,
		test_output(folder, "AUXFLOW_PIECE_SIZE=2048 $AUXFLOW " FOLDED " --jobs 3"));
}

/* Beside "script", a report gets the CPUs in perf's exact order. */
START_TEST(a_rough_order_of_cpus_does_not_change_the_stacks)
{
	const char *const folders[] = { test_recording("threads-cyc"), test_recording("many-cpus"),
					scenario_folder("guest-sideband"),
					scenario_folder("switch-workload") };
	const char *folder = folders[_i];
	const char *exact = script_command(folder, AUXFLOW,
					   "--itrace=e --plugin flamegraph,folded,weight=time");

	ck_assert_uint_gt(test_assert_same_output(
				  folder, exact,
				  report_command(folder, "flamegraph --folded --weight time"), 0),
			  20);
}

START_TEST(speed_settings_do_not_change_a_timeline)
{
	const char *job = "$AUXFLOW timeline --format json -o -";
	const char *folder = test_recording("threads-cyc");
	const char *expected = test_output(folder, "AUXFLOW_REFERENCE=1 %s", job);

	test_assert_same_text(expected, test_output(folder, "%s --jobs 1", job));
	test_assert_same_text(expected,
			      test_output(folder, "AUXFLOW_PIECE_SIZE=2048 %s --jobs 3", job));
}

static const struct {
	const char *name, *pattern;
	bool whole; /* nothing is missing from its trace */
} systems[] = {
	{ "vmlinux", "^tool;main;tool_step.*;asm_sysvec", true },
	{ "switch-workload", "main;.*;__schedule;finish_task_switch", true },
	{ "switch-unsynchronised", "main;.*;__schedule", true },
	{ "guest-sideband-dir", "^.guest [0-9]*.;.*;main;.*entry_SYSCALL_64", true },
	{ "guest-code", "^.guest.;", true },
	{ "per-thread-guest", "^.guest", true },
	{ "tsx", ";main;", true },
	{ "filter", ";", true },
	{ "snapshot", ";main;", false },
};

START_TEST(stacks_go_into_kernels_and_guests)
{
	const char *folder = scenario_folder(systems[_i].name);
	struct test_outcome outcome = test_run(folder, "%s", report_command(folder, FOLDED));

	ck_assert_int_gt(report_number(folder, FOLDED,
				       test_format(NAMES "grep '%s' | wc -l", systems[_i].pattern)),
			 0);
	ck_assert_int_eq(
		report_number(folder, FOLDED, SUM),
		number_printed(folder, script_command(folder, AUXFLOW,
						      "--itrace=i1i -F event | grep -c instr")));
	ck_assert_int_lt(report_number(folder, FOLDED, DEEPEST), 24);
	ck_assert_int_eq(test_count(outcome.err, "picked up again"), !systems[_i].whole);
}

START_TEST(bts_has_stacks_and_counts)
{
	const char *folder = scenario_folder("bts");
	long branches =
		number_printed(folder, script_command(folder, AUXFLOW, "--itrace=b | wc -l"));

	ck_assert_int_gt(report_number(folder, FOLDED, "grep ';main[; ]' | " SUM), branches);
	ck_assert_int_lt(report_number(folder, FOLDED, DEEPEST), 24);
}

Suite *test_suite(void)
{
	TCase *cases;
	Suite *suite = test_new_suite("stacks", &cases);

	tcase_add_loop_test(cases, instructions_add_up_to_the_truth, 0, recording_count());
	tcase_add_test(cases, stacks_are_those_that_the_program_had);
	tcase_add_test(cases, a_stripped_program_has_the_same_stacks);
	tcase_add_test(cases, own_weights_are_those_of_instruction_samples);
	tcase_add_test(cases, stacks_outlast_overflows);
	tcase_add_test(cases, callers_from_before_the_trace_are_inferred);
	tcase_add_test(cases, threads_and_programs_are_kept_apart);
	tcase_add_test(cases, threads_that_have_exited_still_count);
	tcase_add_test(cases, deep_recursion_is_cut_and_survived);
	tcase_add_loop_test(cases, speed_settings_do_not_change_the_stacks, 0, 2);
	tcase_add_loop_test(cases, a_rough_order_of_cpus_does_not_change_the_stacks, 0, 4);
	tcase_add_test(cases, speed_settings_do_not_change_a_timeline);
	tcase_add_loop_test(cases, stacks_go_into_kernels_and_guests, 0, AUXFLOW_COUNT(systems));
	tcase_add_test(cases, bts_has_stacks_and_counts);
	return suite;
}
