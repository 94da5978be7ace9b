/* A short run of what "make fuzz" and "make mutate" do at length. */
#include "support/support.h"
#include <string.h>

#define FUZZ_SOURCES SOURCE_ROOT "/tests/fuzz"
#define DRIVER BUILD_ROOT "/tests/fuzz-driver"

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define MEMORY_OPTION "--no-memory-cap"
#else
#define MEMORY_OPTION ""
#endif

static const char *const targets[] = { "recording", "compressed", "trace", "lists", "options" };

/* The driver names each input before it runs it. */
static void replay(const char *folder, const char *target, const char *inputs)
{
	struct test_outcome outcome = test_run(folder, DRIVER " replay %s %s", target, inputs);

	ck_assert_msg(!outcome.status, "status %d after:\n%s", outcome.status,
		      outcome.err + strlen(outcome.err) - strnlen(outcome.err, 1000));
	ck_assert_uint_gt(test_count(outcome.err, "\n"), 0);
}

START_TEST(the_seeds_pass)
{
	const char *folder = test_directory();

	test_output(folder, DRIVER " seeds %s %s", targets[_i], folder);
	replay(folder, targets[_i], test_format("%s/seed-*", folder));
}

/* Each is named for its target and for the fault that it once showed. */
START_TEST(inputs_that_once_failed_pass)
{
	char *names = test_output(FUZZ_SOURCES "/regressions", "%s", "ls | cut -d- -f1 | uniq");

	ck_assert_str_ne(names, "");
	for (const char *target; (target = strsep(&names, "\n")) && *target;)
		replay(NULL, target, test_format(FUZZ_SOURCES "/regressions/%s-*", target));
}

static struct test_outcome mutate(const char *program, unsigned count)
{
	const char *folder = test_directory();

	test_output(folder, DRIVER " originals %s", folder);
	return test_run(folder,
			"python3 " FUZZ_SOURCES "/mutate.py " MEMORY_OPTION " --count=%u %s *",
			count, program);
}

START_TEST(mutated_recordings_are_read_or_refused)
{
	struct test_outcome outcome = mutate("$AUXFLOW", 100);

	ck_assert_msg(!outcome.status, "%.1500s%.1500s", outcome.out, outcome.err);
	test_assert_contains(outcome.out, " read\n");
	test_assert_contains(outcome.out, " refused with a message\n");
}

START_TEST(the_mutation_runner_notices_a_silent_refusal)
{
	struct test_outcome outcome = mutate("/bin/false", 1);

	ck_assert_int_eq(outcome.status, 1);
	test_assert_contains(outcome.out, "a refusal without a message");
}

Suite *test_suite(void)
{
	TCase *only_case;
	Suite *suite = test_new_suite("damage", &only_case);

	tcase_add_loop_test(only_case, the_seeds_pass, 0, AUXFLOW_COUNT(targets));
	tcase_add_test(only_case, inputs_that_once_failed_pass);
	tcase_add_test(only_case, mutated_recordings_are_read_or_refused);
	tcase_add_test(only_case, the_mutation_runner_notices_a_silent_refusal);
	return suite;
}
