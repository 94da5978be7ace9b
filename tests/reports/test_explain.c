/* latency --explain, on recordings of tests/programs/planted.c and on generated kernels. */
#include "reports/reports.h"
#include "system/system.h"

#include <stdlib.h>

#define SOURCE SOURCE_ROOT "/tests/programs/planted.c"
#define EXPLAIN "latency --function handle --explain"
/* Without timer interrupts, nothing but the simulated cache misses disturbs a call. */
#define QUIET "--cyc --tick=1000000000"
#define CAUSES(expression) FROM_JSON("*[" expression " for c in all[\"causes\"]], sep=\"\\n\"")
#define VERDICT FROM_JSON("all[\"comparison\"][\"verdict\"], len(all[\"causes\"])")

static long line_of(const char *comment)
{
	return number_printed(NULL, test_format("grep -n -F '/* %s */' " SOURCE, comment));
}

/* For each cause: its kind, its path, and its branch's line. */
static char *causes_of(const char *folder)
{
	return report_through(folder, EXPLAIN " --json",
			      CAUSES("(c[\"kind\"], \">\".join(c[\"path\"]), c[\"branch\"] and "
				     "(c[\"branch\"][\"line\"], c[\"branch\"][\"loop\"]))"));
}

START_TEST(a_planted_cause_is_the_only_one_and_has_its_line)
{
	static const struct {
		const char *way, *kind, *path, *comment;
		bool is_loop;
	} cases[] = {
		{ "callee", "path", "handle>look_up>rare_callee", "the rare branch", false },
		{ "loop", "path", "handle>scan", "the loop", true },
		{ "detour", "path", "handle>look_up>inlined_check>inlined_detour", "the detour",
		  false },
		{ "pointer", "path", "handle>first_half", "the pointer", false },
		{ "syscall", "syscall", "handle>__getppid", "the question", false },
	};

	for (size_t i = 0; i < AUXFLOW_COUNT(cases); i++)
		test_assert_same_text(test_format("('%s', '%s', (%ld, %s))\n", cases[i].kind,
						  cases[i].path, line_of(cases[i].comment),
						  cases[i].is_loop ? "True" : "False"),
				      causes_of(test_plant(QUIET, cases[i].way)));
}

START_TEST(an_inlined_function_can_be_explained_or_left_out)
{
	const char *folder = test_plant(QUIET, "detour");
	const char *filter = CAUSES("(c[\"path\"], c[\"calls\"], c[\"branch\"][\"line\"])");
	long line = line_of("the detour");

	test_assert_same_text(test_format("(['inlined_check', 'inlined_detour'], 10, %ld)\n", line),
			      report_through(folder,
					     "latency --function inlined_check --explain --json",
					     filter));
	test_assert_same_text(test_format("(['handle', 'look_up'], 10, %ld)\n", line),
			      report_through(folder, EXPLAIN " --no-inline --json", filter));
	test_assert_contains(
		test_run(folder, "$AUXFLOW script --itrace=e --around inlined_check").err,
		report_through(folder, "latency --function inlined_check --json",
			       FROM_JSON("all[\"slowest\"][0][\"time\"]")));
}

START_TEST(a_loop_and_what_it_calls_are_one_cause)
{
	char *causes = causes_of(test_plant(QUIET, "calls"));

	ck_assert_uint_eq(test_count(causes, "\n"), 1);
	test_assert_contains(causes, "('path', 'handle>visit_all");
	test_assert_contains(causes, test_format("(%ld, True)", line_of("the loop of calls")));
}

START_TEST(the_extra_time_is_the_mean_for_a_slow_call)
{
	const char *folder = test_plant(QUIET, "mixed");

	test_assert_same_text("('rare_callee', 8)\n('scan', 2)\n",
			      report_through(folder, EXPLAIN " --json",
					     CAUSES("(c[\"path\"][-1], c[\"calls\"])")));
	/* The causes account for all but the noise. */
	ck_assert_int_le(
		labs(report_number(
			     folder, EXPLAIN " --json",
			     FROM_JSON("100 * sum(c[\"extra_ns\"] for c in all[\"causes\"]) // "
				       "(sum(s[\"duration_ns\"] for s in all[\"slowest\"]) // 10 "
				       "- f[\"handle\"][\"median_ns\"])")) -
		     100),
		12);

	char *text = report_through(folder, EXPLAIN, "cat");

	test_assert_contains(text, "in handle > look_up > rare_callee\n");
	test_assert_contains(text, test_format("the branch at planted.c:%ld went this way 1 time, "
					       "against 0 in a typical call\n",
					       line_of("the rare branch")));
	test_assert_contains(text,
			     test_format("the loop at planted.c:%ld ran 1000 times, against 1",
					 line_of("the loop")));
}

static void assert_first_cause(const char *folder, const char *start)
{
	char *causes = causes_of(folder);

	ck_assert_msg(!strncmp(causes, start, strlen(start)), "%s is not first in %s", start,
		      causes);
	ck_assert_ptr_null(strstr(causes, "'path'"));
}

START_TEST(time_outside_the_program_is_named)
{
	const char *folder = test_plant("--cyc --cpus=1 --tick=40000", "rival");

	assert_first_cause(folder, "('preempted', 'handle");
	test_assert_contains(report_through(folder, EXPLAIN, "cat"), "while hog (tid 4001) ran");
	assert_first_cause(test_plant("--cyc --per-thread --tick=40000", "nothing"),
			   "('interrupt', 'handle");

	folder = test_plant(QUIET, "sleep");
	assert_first_cause(folder, "('asleep', 'handle>");
	test_assert_contains(causes_of(folder), test_format("(%ld, False)", line_of("the nap")));
}

START_TEST(a_lower_frequency_slows_the_same_instructions)
{
	const char *folder = test_plant("--cyc --per-thread --throttle=4 --tick=40000", "nothing");
	char *causes = report_through(folder, EXPLAIN " --slowest 100 --json",
				      CAUSES("(c[\"kind\"], c[\"path\"][-1])"));

	/* The ticks that are needed for this are a true cause too, and may be the larger. */
	test_assert_contains(causes, "('slower', 'always_heavy')");
	ck_assert_ptr_null(strstr(causes, "'path'"));
}

START_TEST(no_cause_is_invented)
{
	const char *folder = test_plant(QUIET, "nothing");

	test_assert_same_text("no_cause 0\n", report_through(folder, EXPLAIN " --json", VERDICT));
	test_assert_contains(report_through(folder, EXPLAIN, "cat"), "No cause stands out");
	test_assert_same_text(
		"too_few_calls 0\n",
		report_through(folder, "latency --function main --explain --json", VERDICT));
	test_assert_contains(report_through(folder, "latency --function main --explain", "cat"),
			     "too seldom to compare: 1 call was");

	folder = test_plant("--mtc-period=9 --tick=1000000000", "callee");
	test_assert_same_text("coarse_clock 0\n",
			      report_through(folder, EXPLAIN " --json", VERDICT));
	test_assert_contains(report_through(folder, EXPLAIN, "cat"), "too coarse to tell");
	test_assert_same_text("no_clock 0\n",
			      report_through(test_recording("timeless"),
					     "latency --function count_digits --explain --json",
					     VERDICT));
}

START_TEST(a_call_with_a_gap_is_counted_and_not_explained)
{
	const char *folder = test_plant(QUIET " --overflow=20000", "nothing");

	test_assert_same_text("no_cause 0\n", report_through(folder, EXPLAIN " --json", VERDICT));
	test_assert_contains(report_through(folder, EXPLAIN, "cat"),
			     "calls cannot be explained, because of a gap in the trace");
}

START_TEST(a_kernel_trace_leads_into_the_kernel)
{
	const char *folder = scenario_folder("switch-cpu-wide");
	char *found = test_output(folder,
				  "for name in $(%s | " FROM_JSON(
					  "*[e[\"name\"] for e in all[\"functions\"] if "
					  "e[\"whole_calls\"] > 9 and \"kernel\" not in "
					  "e[\"image\"]][:8]") "); do %s --function $name "
							       "| " CAUSES("(c[\"kind\"], "
									   "c[\"path\"][-1], "
									   "c[\"ran_instead\"] is "
									   "not None)") "; done",
				  report_command(folder, "latency --json --sort max"),
				  report_command(folder, "latency --explain --json"));

	test_assert_contains(found, "('preempted', 'asm_sysvec_apic_timer_interrupt', True)");
	test_assert_contains(found, "('interrupt', 'asm_sysvec_apic_timer_interrupt', False)");
}

/* For the longest of the programs' functions: each one's first cause, and if it lies in a fault. */
static char *first_causes(const char *name, uint64_t toggled_traits, uint32_t slice)
{
	struct scenario scenario = *scenario_find(name);
	const char *folder = test_directory();

	scenario.traits ^= toggled_traits;
	scenario.branches = 100000;
	scenario.functions = 12;
	scenario.slice = slice;
	scenario_write(&scenario, folder);
	return test_output(
		folder,
		"for name in $(%s | jq -r '[.functions[] | select(.whole_calls > 20 and .max_ns < "
		"1000 and "
		"(.image | test(\"kernel\") | not)).name][:4][]'); do %s --function $name; done | "
		"jq -r '.causes[:1][] | \"\\(.kind) \\(any(.path[]; . == "
		"\"asm_exc_page_fault\"))\"'",
		report_command(folder, "latency --json"),
		report_command(folder, "latency --explain --json"));
}

START_TEST(page_faults_are_told_from_interrupts)
{
	char *causes = first_causes("power", 0, 0);

	test_assert_contains(causes, "page_fault true");
	ck_assert_uint_eq(test_count(causes, "page_fault"), test_count(causes, " true"));
}

/* With such a long time slice, hardly any call is interrupted. */
START_TEST(code_outside_an_address_filter_is_untraced)
{
	test_assert_contains(first_causes("filter", TRAIT(CYC), 4000000), "untraced false");

	char *unfiltered = first_causes("filter", TRAIT(CYC) | TRAIT(FILTER), 4000000);

	test_assert_contains(unfiltered, "path false");
	ck_assert_uint_eq(test_count(unfiltered, "untraced"), 0);
}

START_TEST(the_answer_is_the_same_for_any_jobs_and_from_a_pipe)
{
	const char *folder = test_plant("--cyc --cpus=2 --tick=40000 --pipe", "rival");
	const char *one = "$AUXFLOW " EXPLAIN " --json --jobs 1 -i - < perf.data";

	test_assert_same_output(folder, one,
				"cat perf.data | $AUXFLOW " EXPLAIN " --json --jobs 3 -i -", 0);
	folder = test_plant("--cyc --tick=40000 --repeat=3", "mixed");
	test_assert_same_output(folder, "$AUXFLOW " EXPLAIN " --json --jobs 1",
				"AUXFLOW_PIECE_SIZE=3000 $AUXFLOW " EXPLAIN " --json --jobs 7", 0);
}

START_TEST(a_call_longer_than_a_batch_is_followed_whole)
{
	const char *folder = test_plant("--cyc --cpus=3 --tick=40000", "long");

	for (unsigned jobs = 1; jobs <= 3; jobs += 2)
		test_assert_contains(
			report_through(folder, test_format(EXPLAIN " --slowest 2 --jobs %u", jobs),
				       "cat"),
			"ran 150000 times, against 1");
}

START_TEST(mistakes_are_refused_with_near_names)
{
	const char *folder = test_recording("threads");

	test_assert_refused(folder, "$AUXFLOW latency --explain", "--explain needs --function");
	test_assert_refused(folder, "$AUXFLOW latency --function work --explain --slowest 0",
			    "--slowest from 1 to 1000");
	test_assert_refused(folder, "$AUXFLOW latency --function count_digtis",
			    "similar names are 'count_digits'");
	test_assert_refused(folder, "$AUXFLOW latency --function Collatz",
			    "similar names are 'collatz_length'");
	ck_assert_ptr_null(
		strstr(test_assert_refused(folder, "$AUXFLOW latency --function qqqqqqqq",
					   "no function named 'qqqqqqqq'")
			       .err,
		       "similar"));
}

START_TEST(the_percentiles_are_times_of_calls)
{
	test_assert_same_text(
		"True True\n",
		report_through(
			test_recording("threads-cyc"),
			"latency --function next_number --slowest 1000 --json",
			FROM_JSON(
				"*[(lambda exact: exact <= f[\"next_number\"][key] <= exact * 33 / "
				"32)(all[\"slowest\"][f[\"next_number\"][\"whole_calls\"] // "
				"part][\"duration_ns\"]) for key, part in ((\"p99_ns\", 100), "
				"(\"p999_ns\", 1000))]")));
}

TEST_SUITE("explain", a_planted_cause_is_the_only_one_and_has_its_line,
	   an_inlined_function_can_be_explained_or_left_out, a_loop_and_what_it_calls_are_one_cause,
	   the_extra_time_is_the_mean_for_a_slow_call, time_outside_the_program_is_named,
	   a_lower_frequency_slows_the_same_instructions, no_cause_is_invented,
	   a_call_with_a_gap_is_counted_and_not_explained, a_kernel_trace_leads_into_the_kernel,
	   page_faults_are_told_from_interrupts, code_outside_an_address_filter_is_untraced,
	   the_answer_is_the_same_for_any_jobs_and_from_a_pipe,
	   a_call_longer_than_a_batch_is_followed_whole, mistakes_are_refused_with_near_names,
	   the_percentiles_are_times_of_calls)
