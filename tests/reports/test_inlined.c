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

/* The stacks then skip the inlined frames and the jumps of all other functions. */
START_TEST(a_function_has_the_same_figures_when_it_is_asked_for)
{
	static const char *const names[] = { "work", "handle", "mix", "real_callee" };
	const char *folder = report_recording("inlines");
	const char *row = test_format(FROM_JSON("f[\"%s\"]"), names[_i]);
	const char *one = test_format("latency --json --function %s", names[_i]);
	const char *among_all = report_through(folder, "latency --json", row);

	test_assert_contains(among_all, "'self_ns': ");
	test_assert_same_text(among_all, report_through(folder, one, row));
	test_assert_same_text(among_all,
			      report_through(folder, test_format("%s --explain", one), row));
}

/* A short one that lies within straight code makes no move at all. */
START_TEST(leaving_out_short_ones_changes_no_other)
{
	const char *folder = report_recording("stacks");
	/* Of two functions with one name, whichever gets a slice first goes without its image. */
	const char *slices = TIMELINE " --all | awk -F '\\t' '$1 == \"slice\" && $4 - $3 >= 20' | "
				      "sed 's/ ([^()\\t]*)\\t/\\t/' | sort";
	const char *all = report_through(folder, "timeline --format json -o -", slices);

	ck_assert_int_gt(test_count(all, "\tinlined\n"), 100);
	test_assert_same_text(
		all,
		report_through(folder, "timeline --format json -o - --min-duration 20ns", slices));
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
	tcase_add_loop_test(cases, a_function_has_the_same_figures_when_it_is_asked_for, 0, 4);
	tcase_add_test(cases, leaving_out_short_ones_changes_no_other);
	return suite;
}
