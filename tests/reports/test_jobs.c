/* No report on the exact stacks depends on the number of jobs, or on where chunks end. */
#include "changing/changing.h"
#include "reports/reports.h"

#include <inttypes.h>

#define DRAWS 24

static const char *draw_recording(uint64_t *state)
{
	static const char *const own[] = { "stacks",	       "retpolines", "overflow",
					   "tails-retpolines", "goroutines", "crowd",
					   "inlines",	       "stripped" };
	static const char *const common[] = {
		"threads-cyc", "many-cpus", "lost",	"jumps",
		"exceptions",  "processes", "timeless", "coarse-time"
	};

	return test_random_below(state, 2) ? report_recording(TEST_PICK(state, own))
					   : test_recording(TEST_PICK(state, common));
}

START_TEST(a_drawn_report_is_the_same_on_any_jobs)
{
	static const char *const reports[] = {
		"flamegraph --folded",
		"flamegraph --folded --no-inline",
		"flamegraph --folded --dsos libc.so.6,stacks,threads",
		"flamegraph --reverse -o -",
		"latency --json",
		"timeline --format json --min-duration 300ns -o -",
		"calls --min-duration 100ns",
	};
	uint64_t state = test_seed() + (uint64_t)_i * 0x9e3779b97f4a7c15;
	const char *folder = draw_recording(&state);
	const char *command = report_command(folder, TEST_PICK(&state, reports));
	uint64_t jobs = 2 + test_random_below(&state, 6),
		 size = 64 + test_random_below(&state, 8192);

	test_assert_agree(folder, test_format("export AUXFLOW_JOBS=1; %s", command),
			  test_format("export AUXFLOW_JOBS=%" PRIu64 " AUXFLOW_PIECE_SIZE=%" PRIu64
				      "; %s",
				      jobs, size, command),
			  0, TEST_PRINTED | TEST_SILENT);
}

/* So many exit that most are ended while the trace goes on, which shows in the order of slices. */
START_TEST(threads_end_at_the_same_places)
{
	static const char *const reports[] = { "timeline --format json -o -",
					       "flamegraph --folded" };
	const char *folder = test_directory();

	changing_write(&(struct changing_settings){ .changes = CHANGE(EXEC),
						    .seed = (uint32_t)test_seed(),
						    .branches = 100000,
						    .cpus = 2,
						    .processes = 8,
						    .functions = 16,
						    .slice = 50,
						    .period = 50,
						    .psb_period = 400,
						    .kernel = true },
		       folder);
	ck_assert_int_gt(
		report_number(folder, "script --no-itrace --show-task-events", "grep -c EXIT"),
		800);
	for (size_t i = 0; i < AUXFLOW_COUNT(reports); i++)
		test_assert_same_output(
			folder,
			test_format("AUXFLOW_JOBS=1 %s", report_command(folder, reports[i])),
			test_format("AUXFLOW_JOBS=5 AUXFLOW_PIECE_SIZE=500 %s",
				    report_command(folder, reports[i])),
			0);
}

/* The filters go by the real function, so of an inlined one only the calls in that are counted. */
START_TEST(an_inlined_function_counts_only_in_the_chosen_caller)
{
	static const char *const settings[] = { "AUXFLOW_JOBS=1",
						"AUXFLOW_JOBS=2 AUXFLOW_PIECE_SIZE=300",
						"AUXFLOW_JOBS=7 AUXFLOW_PIECE_SIZE=64" };
	const char *folder = test_directory();

	test_output(folder, "echo 'volatile int v; static inline __attribute__((always_inline)) "
			    "void both(void) { v++; } "
			    "__attribute__((noipa)) void one(void) { v--; both(); v--; } "
			    "__attribute__((noipa)) void two(void) { v--; both(); v--; } "
			    "int main(void) { for (int i = 0; i < 900; i++) { one(); if (i %% 3) "
			    "two(); } }' >p.c && "
			    "gcc -O1 -g -static p.c && " BUILD_ROOT
			    "/record --no-truth --cyc --psb-period=256 . ./a.out");
	for (size_t i = 0; i < AUXFLOW_COUNT(settings); i++)
		ck_assert_str_eq(test_output(folder,
					     "for caller in one two; do %s $AUXFLOW latency --json "
					     "--symbols $caller,both | " FROM_JSON(
						     "f[\"both\"][\"calls\"]") "; done",
					     settings[i]),
				 "900\n600\n");
}

START_TEST(workers_follow_nearly_all_steps)
{
	const char *folder = test_recording("threads");
	uint64_t in_order = test_statistic(
		folder, "AUXFLOW_JOBS=2 $AUXFLOW flamegraph -o /dev/null", "steps_in_order");

	ck_assert_uint_gt(in_order, 0);
	ck_assert_int_lt((long)in_order * 10,
			 report_number(folder, "script --itrace=cr -F ip", "wc -l"));
}

Suite *test_suite(void)
{
	TCase *cases;
	Suite *suite = test_new_suite("jobs", &cases);

	tcase_add_loop_test(cases, a_drawn_report_is_the_same_on_any_jobs, 0, DRAWS);
	tcase_add_test(cases, threads_end_at_the_same_places);
	tcase_add_test(cases, an_inlined_function_counts_only_in_the_chosen_caller);
	tcase_add_test(cases, workers_follow_nearly_all_steps);
	return suite;
}
