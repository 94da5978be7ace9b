/* What the suites on Python scripts share. */
#ifndef TESTS_PYTHON_SCRIPTS_H
#define TESTS_PYTHON_SCRIPTS_H

#include "system/system.h"

#define SCRIPTS SOURCE_ROOT "/tests/python/scripts"
#define CALLBACKS SCRIPTS "/callbacks.py"
#define PERF_SCRIPTS "\"$($PERF --exec-path)\"/scripts/python"

/* The path of a new file with this text. */
static inline char *script_of(const char *text)
{
	char *path = test_format("%s/script.py", test_directory());

	test_write_file(path, text, strlen(text));
	return path;
}

/* Python is left to buffer its output, whatever the caller's environment says. */
static inline struct test_outcome run_script(const char *options, const char *text)
{
	return test_run(test_recording("calls"),
			"unset PYTHONUNBUFFERED; " AUXFLOW " script --quiet %s -s %s", options,
			script_of(text));
}

static inline char *script_output(const char *options, const char *text)
{
	struct test_outcome outcome = run_script(options, text);

	ck_assert_msg(!outcome.status, "status %d: %s", outcome.status, outcome.err);
	return outcome.out;
}

#endif
