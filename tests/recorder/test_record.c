/* The recorder as a command. tests/user/test_truth.c checks its recordings against perf. */
#include "recorder/capture.h"
#include "support/support.h"
#include <string.h>

#define RECORD BUILD_ROOT "/record"
#define PROGRAM BUILD_ROOT "/programs/static-calls"

/* The C library picks its routines by the CPU's features, so only the program's own are alike. */
#define OWN_BRANCHES                                                                               \
	"$PERF script --itrace=b -F flags,ip,sym,symoff -i %s/perf.data | "                        \
	"grep -E ' (fibonacci|descend|is_even|is_odd|interpret)[+]' | grep -v ' tr '"

START_TEST(qemu_and_the_real_cpu_agree)
{
	const char *folder = test_directory();

	if (test_run(NULL, QEMU_HAS_PLUGINS).status) {
		test_skip("qemu cannot load plugins, so it is not compared with the real CPU");
		return;
	}
	test_output(folder, RECORD " emulated " PROGRAM " && " RECORD " --native native " PROGRAM);
	ck_assert_uint_gt(test_assert_same_output(folder, test_format(OWN_BRANCHES, "native"),
						  test_format(OWN_BRANCHES, "emulated"), 0),
			  1000);
}

START_TEST(a_repeated_run_has_that_many_times_the_calls)
{
	const char *folder = test_directory();
	const char *count_calls = "$PERF script --itrace=ce -F flags,ip";

	test_output(folder, RECORD " . " PROGRAM);

	size_t calls = test_count(test_output(folder, "%s", count_calls), " call ");

	test_output(folder, RECORD " --repeat=3 . " PROGRAM);

	const char *repeated = test_output(folder, "%s", count_calls);

	ck_assert_uint_gt(calls, 100);
	ck_assert_uint_eq(test_count(repeated, " call "), 3 * calls);
	ck_assert_uint_eq(test_count(repeated, "error"), 0);
}

/* Where the program and the dynamic linker lie, by perf's reading of a new recording. */
static const char *addresses(const char *options)
{
	return test_output(NULL,
			   RECORD
			   " %s . " BUILD_ROOT "/programs/calls 1 >log && "
			   "$PERF script --itrace=e --show-mmap-events | "
			   "sed -nE 's/.*\\[(0x[0-9a-f]+)\\(.*\\/(calls$|ld-).*/\\2 \\1/p' | sort",
			   options);
}

START_TEST(the_seed_decides_where_programs_are_loaded)
{
	const char *first = addresses("--seed=1"), *second = addresses("--seed=2");
	size_t line = strcspn(first, "\n");

	ck_assert_msg(!strncmp(first, "calls 0x55", 10) && !strncmp(first + line, "\nld- 0x7f", 9),
		      "%s", first);
	ck_assert_str_eq(addresses("--seed=1"), first);
	ck_assert(strncmp(first, second, line) != 0);
	ck_assert_str_ne(first + line, second + line);
}

START_TEST(a_program_that_crashes_is_recorded_up_to_there)
{
	static const char *const watchers[] = { "", "--native" };
	static const char *const ways[] = { "store", "call", "trap", "abort", "kill" };

	for (size_t i = 0; i < AUXFLOW_COUNT(watchers) * AUXFLOW_COUNT(ways); i++) {
		const char *folder = test_directory();
		struct test_outcome outcome =
			test_run(folder, RECORD " %s . " BUILD_ROOT "/programs/static-crash %s",
				 watchers[i / AUXFLOW_COUNT(ways)], ways[i % AUXFLOW_COUNT(ways)]);

		ck_assert_msg(!outcome.status, "%s", outcome.err);
		test_assert_contains(outcome.err, "was ended by a signal");
		ck_assert_str_eq(test_output(folder, "ls | grep -v '^code-'"),
				 "output.txt\nperf.data\ntruth.txt\n");
		test_assert_same_output(
			folder, "awk '{ print $4, $5 }' truth.txt",
			"$PERF script --itrace=be -F ip,addr | awk '{ print $1, $3 }'", 0);
		test_assert_same_as_perf(folder, "--itrace=be", 0);
		test_assert_contains(
			test_output(folder, "$AUXFLOW script --itrace=c -F ip,addr,sym"),
			" last_words\n");
	}
}

START_TEST(mistakes_are_refused)
{
	test_assert_refused(NULL, RECORD " --cycles . " PROGRAM, "--cycles");
	test_assert_refused(NULL, RECORD " --no-tsc . " PROGRAM, "usage");
	test_assert_refused(NULL, RECORD " . /no/such/program", "/no/such/program");
	test_assert_refused(NULL, RECORD " . /bin/false", "/bin/false failed");
}

TEST_SUITE("record", qemu_and_the_real_cpu_agree, a_repeated_run_has_that_many_times_the_calls,
	   the_seed_decides_where_programs_are_loaded,
	   a_program_that_crashes_is_recorded_up_to_there, mistakes_are_refused)
