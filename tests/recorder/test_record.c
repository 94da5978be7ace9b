/* The recorder as a command. tests/user/test_truth.c checks its recordings against perf. */
#include "support/support.h"

#define RECORD BUILD_ROOT "/record"
#define PROGRAM BUILD_ROOT "/programs/static-calls"

/* The C library picks its routines by the CPU's features, so only the program's own are alike. */
#define OWN_BRANCHES                                                                               \
	"$PERF script --itrace=b -F flags,ip,sym,symoff -i %s/perf.data | "                        \
	"grep -E ' (fibonacci|descend|is_even|is_odd|interpret)[+]' | grep -v ' tr '"

START_TEST(qemu_and_the_real_cpu_agree)
{
	const char *folder = test_directory();

	test_output(folder,
		    RECORD " emulated " PROGRAM " && " RECORD " --single-step native " PROGRAM);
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

START_TEST(mistakes_are_refused)
{
	test_assert_refused(NULL, RECORD " --cycles . " PROGRAM, "--cycles");
	test_assert_refused(NULL, RECORD " --no-tsc . " PROGRAM, "usage");
	test_assert_refused(NULL, RECORD " . /no/such/program", "/no/such/program");
	test_assert_refused(NULL, RECORD " . /bin/false", "/bin/false failed");
}

TEST_SUITE("record", qemu_and_the_real_cpu_agree, a_repeated_run_has_that_many_times_the_calls,
	   mistakes_are_refused)
