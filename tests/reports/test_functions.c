/* What counts as one call, one function and one stack. */
#include "reports/reports.h"
#include "system/system.h"

#define FOLDED "flamegraph --folded"
#define STACKS_OF(pattern)                                                                         \
	"grep -E ';(" pattern ") ' | sed -E 's/^[^;]*;(.*;main;)?//; s/ [0-9]+$//'"
#define SLICES_OF(pattern)                                                                         \
	TIMELINE " | grep ^slice | cut -d' ' -f4- | grep '" pattern "' | sort | uniq -c"
#define DEEPEST_SLICE                                                                              \
	TIMELINE " | awk '/^slice/ { print $2, 1; print $3, -1 }' | sort -k1,1n -k2,2n | "         \
		 "awk '(n += $2) > most { most = n } END { print most }'"

static const char *tails(int with_retpolines)
{
	return report_recording(with_retpolines ? "tails-retpolines" : "tails");
}

START_TEST(a_tail_call_lies_on_its_caller)
{
	test_assert_same_text("handle;relay;grind\nping;pong;handle;relay;grind\n",
			      report_through(tails(_i), FOLDED, STACKS_OF("grind")));
	test_assert_same_text("ping\nping;pong\nping;pong;ping\nping;pong;pong\n",
			      report_through(tails(_i), FOLDED, STACKS_OF("p[io]ng")));
	/* Neither the PLT nor the resolver is between them. */
	test_assert_same_text("dispatch;sort;qsort\n",
			      report_through(tails(_i), FOLDED,
					     STACKS_OF("compare") " | cut -d';' -f1-3 | uniq"));
}

START_TEST(a_call_lasts_until_its_caller_goes_on)
{
	test_assert_same_text(
		"4 4 5001 1 True\n",
		report_through(tails(_i), "latency --json",
			       FROM_JSON("*(f[n][k] for n in (\"handle\", \"ping\") "
					 "for k in (\"calls\", \"whole_calls\")), "
					 "f[\"ping\"][\"min_ns\"] >= f[\"handle\"][\"min_ns\"] >= "
					 "f[\"grind\"][\"min_ns\"] > 1000")));
	test_assert_same_text("      4 handle\n",
			      report_through(tails(_i), "timeline -o - --min-duration 1us",
					     SLICES_OF("^handle")));
}

START_TEST(padding_and_marks_of_sections_are_no_functions)
{
	test_assert_contains(test_output(tails(0), "$AUXFLOW script --itrace=c -F ip,addr,sym"),
			     " __lock_text_start\n");
	test_assert_same_text("enter_padding;locked\nenter_padding;padded\n",
			      report_through(tails(0), FOLDED, STACKS_OF("enter_padding;[^;]*")));
	ck_assert_str_eq(report_through(tails(0), "latency --json",
					FROM_JSON("f[\"padded\"][\"whole_calls\"]")),
			 "1\n");
}

START_TEST(kallsyms_has_marks_and_twins_too)
{
	const char *folder = scenario_folder("no-tsc");

	test_output(folder, "sed -i -E 's/^(.*) . __schedule$/&\\n\\1 T __sched_text_start/; "
			    "s/ (do_nanosleep|entry_SYSCALL_64)$/ twin/' $(find . -name kallsyms)");
	test_assert_contains(report_through(folder, "script --itrace=c -F ip,sym", "cat"),
			     " __sched_text_start\n");

	const char *rows = report_through(folder, "latency --top 0", "cat");

	ck_assert_int_eq(test_count(rows, " __schedule ("), 1);
	ck_assert_int_eq(test_count(rows, " twin ([kernel.kallsyms], 0xffffffff"), 2);
}

#define LIBRARY(folder) BUILD_ROOT "/programs/" folder "/libtwin.so"

START_TEST(functions_of_one_name_are_told_apart)
{
	const char *folder = report_recording("twins");
	/* Only the first copy has debug information. */
	const char *labels = "step (" LIBRARY("four") ")\nstep (" LIBRARY(
		"five") ")\n"
			"step (twins, three.c)\nstep (twins, twin.c)\n";
	const char *sorted = test_output(folder, "printf '%s' | sort", labels);
	const char *steps = "grep -o 'step ([^)]*)' | sort -u";

	test_assert_same_text(sorted, report_through(folder, FOLDED, steps));
	test_assert_same_text(sorted, report_through(folder, "latency --top 0", steps));
	test_assert_contains(report_through(folder, "flamegraph -o - -S step", "cat"),
			     "<title>step (twins, three.c) (");
	test_assert_same_text("2\n3\n4\n5\n",
			      report_through(folder, "timeline -o -",
					     SLICES_OF("^step") " | awk '{ print $1 }' | sort"));
	ck_assert_str_eq(
		report_through(folder, "latency --json --function step",
			       FROM_JSON("*f, sorted(e[\"calls\"] for e in all[\"functions\"]), "
					 "sum(b[\"calls\"] for b in all[\"histogram\"])")),
		"step [2, 3, 4, 5] 14\n");
	ck_assert_str_eq(
		report_through(folder, "latency --json --function 'step (twins, three.c)'",
			       FROM_JSON("len(all[\"functions\"]), "
					 "*(c[\"label\"][-8:] for c in all[\"slowest\"])")),
		"1 three.c) three.c) three.c)\n");
	/* The call from each cold part lies on its own function. */
	ck_assert_int_eq(report_number(folder, FOLDED,
				       "grep -cE ';run \\(([^)]*)\\);step \\(\\1\\);shop[^;]*\\1'"),
			 4);
}

START_TEST(rust_names_are_demangled_in_reports_alone)
{
	const char *folder = report_recording("twins");
	const char *mangled = "_RNvNtCs1GtwyVVVJ4z_4shop6basket5total";

	test_assert_contains(report_through(folder, FOLDED, "cat"), ";shop::basket::total (");
	test_assert_contains(report_through(folder, "script --itrace=c -F ip,addr,sym", "cat"),
			     mangled);
	test_assert_contains(
		report_through(folder, test_format("latency --function %s", mangled), "cat"),
		"shop::basket::total (");
}

START_TEST(each_coroutine_has_its_own_stack)
{
	const char *folder = report_recording("goroutines");

	test_assert_same_text("baker;bake;mark_baker\nclimber;climb;mark_climber\n"
			      "eater;eat;mark_eater\nleft;lean;mark_left\nright;reach;mark_right\n"
			      "spinner;whirl;mark_spinner\n",
			      report_through(folder, FOLDED, STACKS_OF("mark_[a-z]*")));
	test_assert_same_text("runtime.mcall;runtime.schedule\nruntime.schedule\n",
			      report_through(folder, FOLDED, STACKS_OF("runtime.schedule")));
	ck_assert_int_eq(report_number(folder, FOLDED, "grep -c ';climb;\\(descend;\\)*descend '"),
			 5);
	ck_assert_int_eq(report_number(folder, FOLDED, "grep -F '[gap]' | wc -l"), 0);
	ck_assert_int_eq(report_number(folder, "timeline -o -", TIMELINE " | grep -c mark_eater"),
			 11);
}

START_TEST(a_call_is_timed_across_a_suspension)
{
	/* Each goroutine has 12 turns, and ends in the middle of its last wait. */
	ck_assert_str_eq(
		report_through(
			report_recording("goroutines"), "latency --json",
			FROM_JSON("f[\"receive\"][\"calls\"], f[\"receive\"][\"whole_calls\"], "
				  "f[\"main\"][\"whole_calls\"], "
				  "f[\"receive\"][\"min_ns\"] > f[\"spin\"][\"self_ns\"] / 99, "
				  "f[\"baker\"][\"total_ns\"] >= f[\"bake\"][\"total_ns\"] > 0")),
		"24 22 1 True True\n");
}

START_TEST(a_trace_that_begins_in_a_signal_handler_has_no_gap)
{
	const char *folder = report_recording("stacks");
	const char *start =
		test_output(folder, "$AUXFLOW script --itrace=c --ns -F time,ip,sym | awk "
				    "'$3 == \"handler\" && !n++ { printf \"%%s\", $1 }' | tr -d :");
	struct test_outcome outcome = test_run(folder, "$AUXFLOW " FOLDED " --time %s,", start);

	test_assert_contains(outcome.out, ";handler;walk");
	ck_assert_int_eq(test_count(outcome.out, "[gap]") + test_count(outcome.err, "gap"), 0);
}

START_TEST(a_timeline_is_no_deeper_than_perfetto_takes)
{
	const char *folder = report_recording("names");
	const char *deep = test_output(
		folder, "$AUXFLOW script --itrace=r --ns -F time,ip,sym | awk "
			"'$3 == \"descend\" && ++n == 9000 { printf \"%%s\", $1 }' | tr -d :");
	const char *timeline = test_format("timeline -o - --format %s", _i ? "json" : "perfetto");

	ck_assert_int_eq(report_number(folder, timeline, DEEPEST_SLICE), 448);
	test_assert_same_text("      1 [too deep]\n",
			      report_through(folder, timeline, SLICES_OF("too deep")));
	/* From here on it only returns, so all its callers are inferred. */
	ck_assert_int_eq(
		report_number(folder, test_format("%s --time %s,", timeline, deep), DEEPEST_SLICE),
		510);
}

START_TEST(calls_beyond_the_deepest_frame_are_counted)
{
	ck_assert_str_eq(report_through(report_recording("names"), "latency --json",
					FROM_JSON("f[\"descend\"][\"calls\"]")),
			 "10001\n");
}

Suite *test_suite(void)
{
	TCase *cases;
	Suite *suite = test_new_suite("functions", &cases);

	tcase_add_loop_test(cases, a_tail_call_lies_on_its_caller, 0, 2);
	tcase_add_loop_test(cases, a_call_lasts_until_its_caller_goes_on, 0, 2);
	tcase_add_test(cases, padding_and_marks_of_sections_are_no_functions);
	tcase_add_test(cases, kallsyms_has_marks_and_twins_too);
	tcase_add_test(cases, functions_of_one_name_are_told_apart);
	tcase_add_test(cases, rust_names_are_demangled_in_reports_alone);
	tcase_add_test(cases, each_coroutine_has_its_own_stack);
	tcase_add_test(cases, a_call_is_timed_across_a_suspension);
	tcase_add_test(cases, a_trace_that_begins_in_a_signal_handler_has_no_gap);
	tcase_add_loop_test(cases, a_timeline_is_no_deeper_than_perfetto_takes, 0, 2);
	tcase_add_test(cases, calls_beyond_the_deepest_frame_are_counted);
	return suite;
}
