/* Runs auxflow and perf, and compares what they print. */
#include "support/support.h"
#include <fcntl.h>
#include <regex.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define USAGE_STATUS 129 /* perf's, for a wrong option */

/* A running command. Its standard error goes to a file, so that it can never block. */
struct child {
	pid_t pid;
	FILE *out;
	const char *error_path;
	char *line;
	size_t line_capacity;
	ssize_t line_length;
};

static bool redirect(int descriptor, const char *path, int flags)
{
	int opened = open(path, flags | O_CLOEXEC, 0600);

	return opened >= 0 && dup2(opened, descriptor) >= 0;
}

static void set_environment(const char *home)
{
	setenv("AUXFLOW", BUILD_ROOT "/auxflow", 0);
	setenv("PERF", "perf", 0);
	setenv("AUXFLOW_PERF", "/bin/false", 1);
	setenv("HOME", home, 1);
	setenv("LC_ALL", "C", 1);
	setenv("TZ", "UTC", 1);
	unsetenv("AUXFLOW_DIALECT");
}

/* With no @output_path, standard output is a pipe that child.out reads. */
static struct child start(const char *directory, const char *command, const char *output_path)
{
	const char *home = test_directory();
	struct child child = { .error_path = test_format("%s.err", home) };
	int ends[2];

	ck_assert_int_eq(pipe2(ends, O_CLOEXEC), 0);
	child.pid = fork();
	if (!child.pid) {
		set_environment(home);
		signal(SIGPIPE, SIG_DFL);
		if (redirect(STDIN_FILENO, "/dev/null", O_RDONLY) &&
		    redirect(STDERR_FILENO, child.error_path, O_WRONLY | O_CREAT) &&
		    (output_path ? redirect(STDOUT_FILENO, output_path, O_WRONLY | O_CREAT)
				 : dup2(ends[1], STDOUT_FILENO) >= 0) &&
		    !chdir(directory ? directory : home))
			execl("/bin/bash", "bash", "-o", "pipefail", "-c", command, NULL);
		perror(directory);
		_exit(127);
	}
	ck_assert_int_gt(child.pid, 0);
	close(ends[1]);
	child.out = fdopen(ends[0], "r");
	ck_assert_ptr_nonnull(child.out);
	return child;
}

/* Neither a signal nor the shell's own failure. perf also exits with negated error numbers. */
static bool is_orderly(int status)
{
	return status < 126 || status == USAGE_STATUS || status > 128 + SIGRTMAX;
}

/* A later part of a pipeline, such as head, may end an earlier one by SIGPIPE. */
static bool is_success(int status)
{
	return !status || status == 128 + SIGPIPE;
}

static int finish(struct child *child)
{
	int status;

	fclose(child->out);
	free(child->line);
	ck_assert_int_eq(waitpid(child->pid, &status, 0), child->pid);
	return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

/* A pipeline or a closed pipe can hide the status with which a sanitizer ends the program. */
static char *read_errors(const struct child *child, const char *command)
{
	char *errors = test_read_file(child->error_path, NULL);

	ck_assert_msg(!strstr(errors, "Sanitizer:") && !strstr(errors, ": runtime error: "),
		      "%s\n%.3000s", command, errors);
	return errors;
}

AUXFLOW_PRINTF(1, 0) static const char *format_command(const char *format, va_list arguments)
{
	char *text;

	ck_assert_int_ge(vasprintf(&text, format, arguments), 0);

	const char *command = test_format("%s", text);

	free(text);
	return command;
}

struct test_outcome test_run(const char *directory, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	const char *command = format_command(format, arguments);
	va_end(arguments);

	const char *output_path = test_format("%s/out", test_directory());
	struct child child = start(directory, command, output_path);
	struct test_outcome result = { .status = finish(&child) };

	result.err = read_errors(&child, command);
	result.out = test_read_file(output_path, &result.out_size);
	unlink(output_path);
	return result;
}

char *test_output(const char *directory, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	const char *command = format_command(format, arguments);
	va_end(arguments);

	struct test_outcome result = test_run(directory, "%s", command);

	ck_assert_msg(is_success(result.status), "status %d from: %s\n%.2000s", result.status,
		      command, result.err);
	return result.out;
}

struct test_outcome test_assert_refused(const char *directory, const char *command,
					const char *cause)
{
	struct test_outcome result = test_run(directory, "%s", command);

	ck_assert_msg(result.status > 0 && is_orderly(result.status) && strstr(result.err, cause),
		      "expected a refusal naming \"%s\", got status %d from: %s\n%.2000s", cause,
		      result.status, command, result.err);
	return result;
}

static void read_line(struct child *child)
{
	child->line_length = getline(&child->line, &child->line_capacity, child->out);
}

static const char *shown_line(const struct child *child)
{
	return child->line_length < 0 ? "(the end)\n" : test_format("%.900s", child->line);
}

static const char *without_marks(const char *line)
{
	regex_t marks;
	regmatch_t found;

	ck_assert(!regcomp(&marks, " +(VMEXIT|(vmexit +)?\\([xDt]*\\)) *", REG_EXTENDED));
	if (!regexec(&marks, line, 1, &found, 0))
		line = test_format("%.*s () %s", (int)found.rm_so, line, line + found.rm_eo);
	regfree(&marks);
	return line;
}

/* perf 7 loses the letters of "(xDt)" after the flags, and with them the name of a VM exit. */
static bool are_same_lines(const struct child *expected, const struct child *actual)
{
	if (expected->line_length < 0 || actual->line_length < 0)
		return false;
	if (expected->line_length == actual->line_length &&
	    !memcmp(expected->line, actual->line, expected->line_length))
		return true;
	return strstr(expected->line, "  ()") &&
	       !strcmp(without_marks(expected->line), without_marks(actual->line));
}

/* Returns NULL, or a description of the first difference. */
static const char *compare_lines(struct child *expected, struct child *actual, size_t most_lines,
				 size_t *lines)
{
	for (*lines = 0; !most_lines || *lines < most_lines; ++*lines) {
		read_line(expected);
		read_line(actual);
		if (expected->line_length < 0 && actual->line_length < 0)
			break;
		if (!are_same_lines(expected, actual))
			return test_format("line %zu\n  expected: %s  actual:   %s", *lines + 1,
					   shown_line(expected), shown_line(actual));
	}
	return NULL;
}

static enum test_ending ending_of(int status, size_t lines)
{
	if (is_success(status))
		return lines ? TEST_PRINTED : TEST_SILENT;
	return is_orderly(status) ? TEST_REFUSED : TEST_NO_ENDING;
}

struct test_agreement test_assert_agree(const char *directory, const char *expected_command,
					const char *actual_command, size_t most_lines,
					unsigned endings)
{
	struct child expected = start(directory, expected_command, NULL);
	struct child actual = start(directory, actual_command, NULL);
	size_t lines;
	const char *difference = compare_lines(&expected, &actual, most_lines, &lines);
	int expected_status = finish(&expected), actual_status = finish(&actual);
	const char *errors = read_errors(&actual, actual_command);
	bool is_cut = most_lines && lines == most_lines;
	enum test_ending ending = is_cut ? TEST_PRINTED : ending_of(actual_status, lines);

	read_errors(&expected, expected_command);
	if (!difference && !is_cut && ending != ending_of(expected_status, lines))
		difference = test_format("status %d, not %d\n", actual_status, expected_status);
	if (!difference && !(ending & endings))
		difference = test_format("both end unexpectedly, with status %d after %zu lines\n",
					 actual_status, lines);
	ck_assert_msg(!difference, "in %s\n  expected from: %s\n  actual from:   %s\n%s%.800s",
		      directory ? directory : ".", expected_command, actual_command, difference,
		      errors);
	return (struct test_agreement){ ending, lines };
}

size_t test_assert_same_output(const char *directory, const char *expected_command,
			       const char *actual_command, size_t most_lines)
{
	return test_assert_agree(directory, expected_command, actual_command, most_lines,
				 TEST_PRINTED)
		.lines;
}

uint64_t test_statistic(const char *directory, const char *command, const char *key)
{
	const char *errors =
		test_output(directory, "export AUXFLOW_STATS=1; { %s; } 2>&1 >/dev/null", command);
	const char *label = test_format(" %s=", key);

	test_assert_contains(errors, label);
	return strtoull(strstr(errors, label) + strlen(label), NULL, 10);
}

const char *test_perf_dialect(void)
{
	return test_output(NULL, "%s/tests/support/perf-dialect", SOURCE_ROOT);
}

size_t test_assert_same_as_perf(const char *directory, const char *arguments, size_t most_lines)
{
	return test_assert_same_output(directory, test_format("$PERF script %s", arguments),
				       test_format("AUXFLOW_DIALECT=%s $AUXFLOW script %s",
						   test_perf_dialect(), arguments),
				       most_lines);
}

char *test_run_example(const char *directory, const char *page, const char *example)
{
	const char *path = test_format(SOURCE_ROOT "/Documentation/%s", page);

	test_assert_contains(test_read_file(path, NULL), test_read_file(example, NULL));
	test_output(directory, "cp %s %s/perf.data .", example, test_recording("calls"));
	return test_output(directory,
			   "auxflow() { $AUXFLOW \"$@\"; }; "
			   "eval \"$(sed -n '/^```sh/,/^```/{/```/!p}' %s)\"",
			   path);
}
