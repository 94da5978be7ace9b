/* Inlined functions have frames in the reports. */
#include "reports/reports.h"

#include <string.h>

#define TOTAL "awk '{ sum += $NF } END { printf \"%.0f\", sum }'"
/* Takes the inlined frames out of folded stacks, and adds up those that are then the same. */
#define WITHOUT_INLINED                                                                            \
	"awk '{ weight = $NF; sub(/ [0-9]+$/, \"\"); gsub(/;[^;]*_\\[i\\]/, \"\"); "               \
	"sums[$0] += weight } END { for (stack in sums) print stack, sums[stack] }' | sort"

START_TEST(each_instruction_is_where_addr2line_has_it)
{
	const char *folder = report_recording("inlines");
	const char *truth =
		report_through(folder, "script --itrace=i1i -F ip",
			       "python3 " SOURCE_ROOT "/tests/reports/inlined_truth.py " BUILD_ROOT
			       "/programs/inlines");

	test_assert_contains(truth, "work;handle_[i];digest_[i];mix_[i] ");
	test_assert_contains(truth, "work;handle_[i];mix_[i] ");
	test_assert_same_text(truth,
			      report_through(folder, "flamegraph --folded",
					     "grep -oE 'work(;[a-z]+_\\[i\\])* [0-9]+$' | sort"));
}

START_TEST(a_real_callee_lies_on_the_inlined_frame_that_called_it)
{
	const char *folder = report_recording("inlines");

	test_assert_contains(report_through(folder, "flamegraph --folded", "cat"),
			     ";main;work;handle_[i];real_callee ");
	test_assert_contains(report_through(folder, "flamegraph --folded --no-inline", "cat"),
			     ";main;work;real_callee ");
}

START_TEST(they_only_divide_the_weight_of_real_frames)
{
	static const char *const names[] = { "inlines", "stacks", "overflow", "retpolines" };
	static const char *const weights[] = { "time", "cycles", "instructions", "instructions" };
	const char *folder = report_recording(names[_i]);
	const char *with = test_format("flamegraph --folded --weight %s", weights[_i]);
	const char *without = test_format("%s --no-inline", with);

	ck_assert_int_gt(report_number(folder, with, "grep -c '_\\[i\\]'"), 0);
	ck_assert_int_eq(report_number(folder, with, TOTAL), report_number(folder, without, TOTAL));
	/* Times and cycles are known only at steps, of which there are more with inlined frames. */
	if (!strcmp(weights[_i], "instructions"))
		test_assert_same_text(report_through(folder, without, "sort"),
				      report_through(folder, with, WITHOUT_INLINED));
}

START_TEST(the_fast_path_makes_the_same_jumps_steps)
{
	static const char *const reports[] = { "flamegraph --folded",
					       "flamegraph --folded --weight cycles", "latency" };

	test_assert_same_output(report_recording("stacks"),
				test_format("AUXFLOW_REFERENCE=1 $AUXFLOW %s", reports[_i]),
				test_format("$AUXFLOW %s", reports[_i]), 0);
}

/* One call of "handle" in 300 spends nearly all of the program's time in its real callee. */
START_TEST(their_calls_are_counted_and_timed)
{
	ck_assert_str_eq(
		report_through(
			report_recording("inlines"), "latency --json",
			FROM_JSON("f[\"handle\"][\"calls\"], "
				  "f[\"handle\"][\"max_ns\"] >= f[\"real_callee\"][\"max_ns\"]")),
		"300 True\n");
}

Suite *test_suite(void)
{
	TCase *cases;
	Suite *suite = test_new_suite("inlined", &cases);

	tcase_add_test(cases, each_instruction_is_where_addr2line_has_it);
	tcase_add_test(cases, a_real_callee_lies_on_the_inlined_frame_that_called_it);
	tcase_add_loop_test(cases, they_only_divide_the_weight_of_real_frames, 0, 4);
	tcase_add_loop_test(cases, the_fast_path_makes_the_same_jumps_steps, 0, 3);
	tcase_add_test(cases, their_calls_are_counted_and_timed);
	return suite;
}
