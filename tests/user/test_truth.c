/* Both perf and auxflow find in each recording what really ran. */
#include "user/recordings.h"
#include <stdlib.h>

/* Threads interleave differently in the truth, so each is compared on its own. */
#define BY_THREAD " | sort -s -k1,1"

static void assert_true_branches(const char *folder, const char *program)
{
	const char *decode = recording_command(folder, program, "--itrace=b -F tid,ip,addr");
	size_t branches = test_assert_same_output(
		folder, "awk '$7 == \"traced\" { print $2, $4, $5 }' truth.txt" BY_THREAD,
		test_format("%s | awk '{ print $1, $2, $4 }'" BY_THREAD, decode), 0);

	ck_assert_uint_gt(branches, 1000);
}

static long number_from(const char *folder, const char *command)
{
	return strtol(test_output(folder, "%s", command), NULL, 10);
}

/* One error for each planted gap, and no other. */
static void assert_true_errors(const char *folder, const char *program)
{
	const char *errors =
		test_output(folder, "%s", recording_command(folder, program, "--itrace=e"));
	long gaps = number_from(folder, "awk '$3 == \"gap\"' truth.txt | wc -l");

	ck_assert_int_eq(test_count(errors, "\n"), gaps);
	ck_assert_int_eq(test_count(errors, "Overflow packet") + test_count(errors, "Lost trace"),
			 gaps);
}

START_TEST(perf_finds_the_truth)
{
	assert_true_branches(recording_folder(_i), "$PERF");
	assert_true_errors(recording_folder(_i), "$PERF");
}

START_TEST(auxflow_finds_the_truth)
{
	assert_true_branches(recording_folder(_i), "$AUXFLOW");
	assert_true_errors(recording_folder(_i), "$AUXFLOW");
}

START_TEST(auxflow_counts_every_instruction)
{
	const char *folder = recording_folder(_i);
	const char *decode = recording_command(folder, "$AUXFLOW", "--itrace=i1i -F tid");
	long traced =
		number_from(folder, "awk '$7 == \"traced\" { n += $6 } END { print n }' truth.txt");

	ck_assert_int_gt(traced, 10000);
	ck_assert_int_eq(number_from(folder, test_format("%s | wc -l", decode)), traced);
}

START_TEST(recordings_hold_what_their_names_say)
{
	static const char *const wanted[][2] = {
		{ "long-tnt", " 02 a3 " },
		{ "cyc", " CYC " },
		{ "overflow", " OVF" },
		{ "threads", "worker-4" },
		{ "processes", "COMM exec: calls" },
		{ "dlopen", "second.so" },
	};

	for (size_t i = 0; i < AUXFLOW_COUNT(wanted); i++)
		test_output(test_recording(wanted[i][0]),
			    "$PERF script --itrace=e -D | grep -q '%s'", wanted[i][1]);
	ck_assert_int_ge(
		number_from(test_recording("threads-cyc"),
			    "$PERF script --itrace=e -D | grep -o ' CBR 0x.*' | sort -u | wc -l"),
		2);
	test_output(test_recording("jumps"), "grep -q sigreturn truth.txt");
}

Suite *test_suite(void)
{
	TCase *cases;
	Suite *suite = test_new_suite("truth", &cases);

	tcase_add_loop_test(cases, perf_finds_the_truth, 0, recording_count());
	tcase_add_loop_test(cases, auxflow_finds_the_truth, 0, recording_count());
	tcase_add_loop_test(cases, auxflow_counts_every_instruction, 0, recording_count());
	tcase_add_test(cases, recordings_hold_what_their_names_say);
	return suite;
}
