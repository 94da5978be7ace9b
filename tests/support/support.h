/*
 * What the Check suites share. Every helper fails the running test when it cannot do its job, and
 * whatever it returns lasts until that test ends, so tests neither check nor free.
 */
#ifndef TESTS_SUPPORT_H
#define TESTS_SUPPORT_H

#include <auxflow/base.h>
#include <check.h>

/* A program with no main() of its own defines this, directly or through TEST_SUITE. */
Suite *test_suite(void);

/* A suite of one case, with a time limit that only a hang reaches. */
Suite *test_new_suite(const char *name, TCase **only_case);

#define TEST_SUITE(name, ...)                                                                      \
	Suite *test_suite(void)                                                                    \
	{                                                                                          \
		const TTest *tests[] = { __VA_ARGS__ };                                            \
		TCase *only_case;                                                                  \
		Suite *suite = test_new_suite(name, &only_case);                                   \
                                                                                                   \
		for (size_t i = 0; i < AUXFLOW_COUNT(tests); i++)                                  \
			tcase_add_test(only_case, tests[i]);                                       \
		return suite;                                                                      \
	}

/*
 * Says that this machine cannot run a part of the test, which "make check" repeats in its closing
 * lines. With TEST_NO_SKIPS set, it fails the test instead.
 */
void test_skip(const char *reason);

/* Memory and text. */
void *test_alloc(size_t size);
char *test_format(const char *format, ...) AUXFLOW_PRINTF(1, 2);
size_t test_count(const char *text, const char *part);
void test_assert_contains(const char *text, const char *part);
/* Shows the first line that differs. */
void test_assert_same_text(const char *expected, const char *actual);

/* Seeded choices. test_seed() is TEST_SEED from the environment, or a constant. */
uint64_t test_seed(void);
uint64_t test_random_below(uint64_t *state, uint64_t limit);
#define TEST_PICK(state, array) ((array)[test_random_below(state, AUXFLOW_COUNT(array))])

/*
 * Files. The absolute paths of the checkout and the build folder are the macros SOURCE_ROOT and
 * BUILD_ROOT. test_directory() is new and empty; the common main() removes it unless TEST_KEEP is
 * set.
 */
const char *test_directory(void);
void test_write_file(const char *path, const void *data, size_t size);
/* The bytes are followed by a zero. @size may be NULL. */
char *test_read_file(const char *path, size_t *size);
/* The folder of a recording from tests/recorder/recordings.mk: perf.data and truth.txt. */
const char *test_recording(const char *name);
/* The folder of a new recording of tests/programs/planted.c, with some calls slow in this @way. */
const char *test_plant(const char *recorder_options, const char *way);

/*
 * Commands run through bash in @directory (NULL for any) with no standard input, an empty HOME, the
 * C locale and UTC. $AUXFLOW is the built program and $PERF the installed perf, unless the
 * environment names others. What auxflow hands over to perf goes to /bin/false. A pipeline has the
 * status of its last part that failed. Where success is needed, an end by SIGPIPE counts as one.
 */
struct test_outcome {
	char *out, *err;
	size_t out_size;
	int status; /* 128 and up for a signal */
};

struct test_outcome test_run(const char *directory, const char *format, ...) AUXFLOW_PRINTF(2, 3);
/* The standard output of a command that must succeed. */
char *test_output(const char *directory, const char *format, ...) AUXFLOW_PRINTF(2, 3);
/*
 * The manual's @page must quote the file @example. Returns the output of the page's sh blocks, run
 * in @directory beside that file and the recording "calls".
 */
char *test_run_example(const char *directory, const char *page, const char *example);
/* The command must fail without a signal, and name @cause on standard error. */
struct test_outcome test_assert_refused(const char *directory, const char *command,
					const char *cause);

/*
 * Runs both commands side by side. They must print the same first @most_lines lines (0 for all),
 * and at least one. If they end before that, both must succeed. Returns the number of lines
 * compared.
 */
size_t test_assert_same_output(const char *directory, const char *expected_command,
			       const char *actual_command, size_t most_lines);

/* How two commands that print the same have ended. */
enum test_ending {
	TEST_NO_ENDING = 0, /* a crash, or no comparison at all */
	TEST_PRINTED = 1,   /* with success, after at least one line */
	TEST_SILENT = 2,    /* with success and no output */
	TEST_REFUSED = 4,   /* with a failure, and no signal */
};

struct test_agreement {
	enum test_ending ending;
	size_t lines;
};

/* The same comparison, where both may end in any one of the @endings. */
struct test_agreement test_assert_agree(const char *directory, const char *expected_command,
					const char *actual_command, size_t most_lines,
					unsigned endings);

/* Notes how a randomly drawn case ended, or with TEST_NO_ENDING that it was dropped. */
void test_note_draw(enum test_ending ending);
/*
 * For a suite's last test: prints how all its draws ended. It fails if fewer than
 * @least_printed_percent printed something, or if more than a few were dropped.
 */
void test_judge_draws(unsigned least_printed_percent);

/* Runs @command, which must succeed, and returns the value of @key from AUXFLOW_STATS. */
uint64_t test_statistic(const char *directory, const char *command, const char *key);

/* The dialect nearest to the installed perf: "6.1", "6.12" or "7.3". */
const char *test_perf_dialect(void);
/* The same comparison, of "perf script ARGUMENTS" and auxflow in that perf's dialect. */
size_t test_assert_same_as_perf(const char *directory, const char *arguments, size_t most_lines);

#endif
