/*
 * Decoded code and its names are shared among processes and workers. However maps and kernel text
 * change, the output stays that of the reference walk, which shares nothing, and that of perf.
 * TEST_SEED picks other cases, and TEST_CASES more of them.
 */
#include "changing/changing.h"
#include "user/speeds.h"

#define DEFAULT_CASES 33
/* A loop of direct branches is noticed only late if each round has an instruction sample. */
#define MOST_LINES 200000
#define ALL_CHANGES ((1U << CHANGE_COUNT) - 1)
#define KERNEL_CHANGES (CHANGE(POKE) | CHANGE(KSYMBOL))
#define NAMED_BRANCHES "script --itrace=be -F+addr,+sym,+symoff,+dso"
#define SMALL_CACHE                                                                                \
	"LD_LIBRARY_PATH=" BUILD_ROOT "/tests/small-cache AUXFLOW_PLUGIN_PATH=" BUILD_ROOT         \
	"/plugins "

static const char *const scripts[] = {
	"script --itrace=be --ns -F+addr,+flags,+pid,+ipc,+dsoff --show-mmap-events",
	"script --itrace=be -F ip,addr,insn,insnlen --show-text-poke-events",
	"script --itrace=cre -F+addr,+callindent,+symoff",
	"script --call-trace",
	"script --call-ret-trace -F+ipc",
	"script --insn-trace",
	("script --itrace=be -F+addr,+symoff --dlfilter " BUILD_ROOT "/tests/crossings.so"),
	"script --itrace=i1ibe --ns -F+addr,+symoff,+insn",
	"script --itrace=i37ige -F+symoff",
	"script --itrace=i1usge --ns",
	"script --itrace=i200il8e -F+brstacksym",
	"script --itrace=be -F+addr --dsos a.so,program,[kernel.kallsyms]",
};

static const char *const reports[] = {
	"flamegraph --folded -o -",
	"latency",
	"profile --json",
	"profile --format callgrind --sort line",
	"timeline --format json -o -",
	"flamegraph --weight time -o -",
};

/* Every kind of change has its turn, alone or with others. */
static struct changing_settings draw_settings(uint64_t *random, int test_case)
{
	static const uint32_t periods[] = { 20, 150, 150, 1500 }, slices[] = { 30, 400, 3000 };
	static const uint32_t psb_periods[] = { 100, 400, 2000 };
	struct changing_settings settings = { .changes = 1U << test_case % CHANGE_COUNT,
					      .branches = 12000 };

	if (test_random_below(random, 3))
		settings.changes |= test_random_below(random, ALL_CHANGES);
	settings.seed = test_random_below(random, INT32_MAX);
	settings.cpus = 1 + test_random_below(random, 3);
	settings.processes = settings.cpus * (1 + test_random_below(random, 8));
	settings.functions = 16 << test_random_below(random, 2);
	settings.slice = TEST_PICK(random, slices);
	settings.period = TEST_PICK(random, periods);
	settings.psb_period = TEST_PICK(random, psb_periods);
	settings.kernel = settings.changes & KERNEL_CHANGES || !test_random_below(random, 3);
	settings.guest = settings.kernel && !test_random_below(random, 3);
	settings.cyc = test_random_below(random, 2);
	settings.falls_through = test_random_below(random, 2);
	settings.races = test_random_below(random, 2);
	return settings;
}

static const char *record(const struct changing_settings *settings)
{
	const char *folder = test_directory();

	changing_write(settings, folder);
	return folder;
}

static const char *command(const char *program, const char *job)
{
	return test_format("%s %s $(cat args)", program, job);
}

static void assert_like_reference(const char *folder, const char *program, const char *job)
{
	test_assert_same_output(folder, command(REFERENCE, job), command(program, job), MOST_LINES);
}

START_TEST(output_is_that_of_the_reference_walk)
{
	uint64_t random = random_state(_i, 0);
	struct changing_settings settings = draw_settings(&random, _i);
	const char *folder = record(&settings);
	const char *jobs[] = { NAMED_BRANCHES, TEST_PICK(&random, scripts),
			       reports[_i % AUXFLOW_COUNT(reports)] };

	for (size_t i = 0; i < AUXFLOW_COUNT(jobs); i++)
		assert_like_reference(folder, random_program(&random), jobs[i]);
}

START_TEST(output_is_that_of_perf)
{
	uint64_t random = random_state(_i, 1);
	struct changing_settings settings = draw_settings(&random, _i);
	const char *job = _i % 2 ? NAMED_BRANCHES : "script --itrace=cre -F+addr,+symoff,+dso";
	const char *program =
		test_format("AUXFLOW_DIALECT=%s %s", test_perf_dialect(), random_program(&random));

	/* perf may show a block that it cached where the same file was followed by other code. */
	settings.falls_through = false;
	test_assert_same_output(record(&settings), command("$PERF", job), command(program, job), 0);
}

START_TEST(a_new_code_cache_takes_over_from_a_full_one)
{
	uint64_t random = random_state(_i, 2);
	struct changing_settings settings = draw_settings(&random, _i);

	settings.changes |= CHANGE(EXEC);
	settings.period = settings.slice = 200;

	const char *folder = record(&settings);
	const char *jobs[] = { NAMED_BRANCHES, TEST_PICK(&random, scripts),
			       reports[_i % AUXFLOW_COUNT(reports)] };
	const char *program = test_format(SMALL_CACHE "%s", random_program(&random));

	for (size_t i = 0; i < AUXFLOW_COUNT(jobs); i++)
		assert_like_reference(folder, program, jobs[i]);
	test_assert_contains(test_output(folder, "%s 2>&1 >/dev/null", command(program, jobs[0])),
			     "the code cache is full");
}

static struct changing_settings calm_settings(enum change change)
{
	return (struct changing_settings){ .changes = 1U << change,
					   .seed = test_seed(),
					   .branches = 60000,
					   .cpus = 2,
					   .processes = 8,
					   .functions = 16,
					   .slice = 3000,
					   .period = 3000,
					   .psb_period = 300,
					   .kernel = true };
}

/* The comparisons would also pass if a change made every setting fall back on the reference walk.
 */
START_TEST(the_fast_path_and_chunks_are_used_despite_each_change)
{
	struct changing_settings settings = calm_settings(_i);
	const char *folder = record(&settings);
	const char *alone = command("AUXFLOW_JOBS=1 $AUXFLOW", NAMED_BRANCHES);
	const char *ahead =
		command("AUXFLOW_JOBS=3 AUXFLOW_PIECE_SIZE=300 $AUXFLOW", NAMED_BRANCHES);

	ck_assert_uint_lt(
		test_statistic(folder, alone, "reference_actions"),
		test_statistic(folder, command(REFERENCE, NAMED_BRANCHES), "reference_actions") /
			5);
	ck_assert_uint_ge(test_statistic(folder, ahead, "pieces_used"), 10);
}

/* They would pass too if the changed code never ran, or if the trace did not fit the code. */
START_TEST(each_change_shows_in_the_output)
{
	static const struct {
		const char *pattern; /* whose different matches are counted */
		int least;
		bool has_errors;
	} signs[CHANGE_COUNT] = {
		[CHANGE_EXEC] = { "[0-9a-f]+ file2_function0\\+0x0 ", 30 },
		[CHANGE_FORK] = { "program +[0-9]+ ", 30 },
		[CHANGE_OVERLAP] = { "[0-9a-f]+ file2_function[0-9]+\\+0x0 ", 8 * 16 + 1 },
		[CHANGE_TWICE] = { "[0-9a-f]+ file[345]_function0\\+0x0 ", 30 },
		[CHANGE_REPLACE] = { "[0-9a-f]+ file[345]_function0\\+0x0 ", 12 },
		[CHANGE_SAME_PATH] = { "file[67]_function0\\+0x0 \\(/lib/rebuilt", 2 },
		[CHANGE_LATE] = { "Failed to get instruction", 1, true },
		[CHANGE_JIT] = { "jitted-[0-9]+", 30 },
		[CHANGE_POKE] = { "\\(\\[kernel.kallsyms\\]\\) =>.*simfs", 1 },
		[CHANGE_KSYMBOL] = { "ffffffff[0-9a-f]+ file([89]|[0-9]{2})_function0\\+0x0", 8 },
		[CHANGE_LOOP] = { "ip 0x[5f][0-9a-f]* code 10: Never-ending loop", 10, true },
	};
	struct changing_settings settings = calm_settings(_i);

	settings.period = 300;
	settings.slice = 500;

	const char *folder = record(&settings);

	test_output(folder, "%s > lines", command("$AUXFLOW", NAMED_BRANCHES));
	test_output(folder, "test $(grep -Eo '%s' lines | sort -u | wc -l) -ge %d",
		    signs[_i].pattern, signs[_i].least);
	ck_assert_int_eq(!test_run(folder, "grep -q 'trace error' lines").status,
			 signs[_i].has_errors);
}

Suite *test_suite(void)
{
	int count = wanted_cases(DEFAULT_CASES);
	TCase *cases;
	Suite *suite = test_new_suite("changing code", &cases);

	tcase_add_loop_test(cases, output_is_that_of_the_reference_walk, 0, count);
	tcase_add_loop_test(cases, output_is_that_of_perf, 0, count / 3);
	tcase_add_loop_test(cases, a_new_code_cache_takes_over_from_a_full_one, 0, count / 4);
	tcase_add_loop_test(cases, the_fast_path_and_chunks_are_used_despite_each_change, 0,
			    CHANGE_COUNT);
	tcase_add_loop_test(cases, each_change_shows_in_the_output, 0, CHANGE_COUNT);
	return suite;
}
