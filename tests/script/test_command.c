/* The command as a whole: its help, its way to the real perf, its output and its failures. */
#include "command/terminal.h"
#include "script/print/fields.h"
#include "support/support.h"
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static void write_program(const char *folder, const char *name, const char *body)
{
	const char *path = test_format("%s/%s", folder, name);
	const char *text = test_format("#!/bin/sh\n%s\n", body);

	test_write_file(path, text, strlen(text));
	ck_assert(!chmod(path, 0755));
}

/* A folder with a "perf" that prints its arguments. */
static const char *mock_perf(void)
{
	const char *folder = test_directory();

	write_program(folder, "perf", "echo \"mock $*\"; [ \"$1\" = --version ] || exit 7");
	return folder;
}

START_TEST(other_commands_go_to_perf_unchanged)
{
	struct test_outcome outcome =
		test_run(mock_perf(), "AUXFLOW_PERF=./perf $AUXFLOW --no-pager record --jobs 2 ls");

	ck_assert_str_eq(outcome.out, "mock --no-pager record --jobs 2 ls\n");
	ck_assert_str_eq(outcome.err, "");
	ck_assert_int_eq(outcome.status, 7);
}
END_TEST

START_TEST(perf_is_never_auxflow_under_another_name)
{
	const char *folder = mock_perf();

	test_output(folder, "mkdir link copy wrapper && ln -s $AUXFLOW link/perf && "
			    "cp $AUXFLOW copy/perf");
	write_program(folder, "wrapper/perf", "exec $AUXFLOW \"$@\"");
	ck_assert_str_eq(test_run(folder, "AUXFLOW_PERF= PATH=link:copy:wrapper:. perf top").out,
			 "mock top\n");
	test_assert_contains(test_run(folder, "AUXFLOW_PERF=link/perf $AUXFLOW top").err,
			     "auxflow itself");

	struct test_outcome outcome = test_run(folder, "AUXFLOW_PERF= PATH=link $AUXFLOW top");

	test_assert_contains(outcome.err, "no perf in PATH");
	ck_assert_int_eq(outcome.status, 127);
}
END_TEST

START_TEST(the_version_starts_with_perfs_when_standing_in_for_it)
{
	const char *folder = mock_perf();
	const char *own = "auxflow version " AUXFLOW_VERSION "\n";
	const char *both = test_format("mock --version\n%s", own);

	test_output(folder, "mkdir link && ln -s $AUXFLOW link/perf");
	ck_assert_str_eq(test_output(folder, "AUXFLOW_PERF= $AUXFLOW --version"), own);
	ck_assert_str_eq(test_output(folder, "AUXFLOW_PERF=./perf $AUXFLOW version"), both);
	ck_assert_str_eq(test_output(folder, "AUXFLOW_PERF= PATH=link:. perf --version"), both);
}
END_TEST

START_TEST(a_perl_script_is_handed_over_with_a_notice)
{
	struct test_outcome outcome = test_run(
		mock_perf(),
		"AUXFLOW_PERF=./perf $AUXFLOW script --jobs 2 --dialect=6.1 -s a.pl -- --jobs");

	ck_assert_str_eq(outcome.out, "mock script -s a.pl -- --jobs\n");
	test_assert_contains(outcome.err, "Perl");
	ck_assert_uint_eq(test_count(outcome.err, "\n"), 1);
}
END_TEST

START_TEST(perf_is_not_run_on_a_trace)
{
	struct test_outcome outcome =
		test_run(test_recording("calls"),
			 "AUXFLOW_PERF=%s/perf $AUXFLOW script --itrace=c -F+metric", mock_perf());

	ck_assert_int_eq(outcome.status, 0);
	test_assert_contains(outcome.out, "fibonacci");
	test_assert_contains(outcome.err, "metrics");
}
END_TEST

START_TEST(the_manual_and_the_completion_know_every_option_and_field)
{
	const char *manual = test_read_file(SOURCE_ROOT "/Documentation/script.md", NULL);
	const char *help = test_output(NULL, "$AUXFLOW script --help");
	char *options = test_output(NULL, "$AUXFLOW script --list-opts");
	const char *complete =
		"bash -c '. " SOURCE_ROOT "/compat/cli/completion.bash; COMP_CWORD=3; "
		"COMP_WORDS=(auxflow script $0 $1); _auxflow $AUXFLOW; "
		"echo \"${COMPREPLY[@]} \"'";
	const char *offered = test_output(NULL, "%s -F ip,+", complete);

	for (const char *option; *(option = strsep(&options, " ")) == '-';) {
		test_assert_contains(manual, test_format("`%s", option));
		test_assert_contains(help, option);
	}
	for (enum field field = 0; field < FIELD_COUNT; field++) {
		test_assert_contains(manual, test_format("`%s`", field_name(field)));
		test_assert_contains(offered, test_format("ip,+%s ", field_name(field)));
	}
	ck_assert_str_eq(test_output(NULL, "%s --ns --call-r", complete), "--call-ret-trace \n");
	test_assert_contains(test_output(NULL, "$AUXFLOW --help"), "inject");
}
END_TEST

START_TEST(bad_input_gets_one_line)
{
	static const char *const cases[][2] = {
		{ "$AUXFLOW script -i missing", "missing: No such file" },
		{ "$AUXFLOW script -i truth.txt", "truth.txt: " },
		{ "$AUXFLOW script --itrace=b >/dev/full", "standard output: No space" },
		{ "$AUXFLOW script --help >/dev/full", "standard output: No space" },
		{ "$AUXFLOW script -C 999", "no CPU 999" },
		{ "$AUXFLOW script --time 5", "--time: '5'" },
		{ "$AUXFLOW script --tid me", "--tid: 'me'" },
		{ "$AUXFLOW script --switch-on nothing", "no event 'nothing'" },
		{ "$AUXFLOW script -F ip,symoff", "needs field 'sym'" },
		{ "$AUXFLOW script -F+uregs", "'uregs'" },
		{ "$AUXFLOW script -F+tod", "'tod'" },
		{ "$AUXFLOW script -F trace:", "no 'trace' events" },
		{ "$AUXFLOW script --show-round-events", "--no-itrace" },
		{ "AUXFLOW_JOBS=-1 $AUXFLOW script", "AUXFLOW_JOBS: '-1'" },
	};

	for (size_t i = 0; i < AUXFLOW_COUNT(cases); i++) {
		struct test_outcome outcome =
			test_assert_refused(test_recording("calls"), cases[i][0], cases[i][1]);

		ck_assert_uint_eq(test_count(outcome.err, "\n"), 1);
	}
}
END_TEST

START_TEST(a_closed_pipe_ends_the_run)
{
	const char *folder = test_recording("calls");

	signal(SIGPIPE, SIG_DFL);
	ck_assert_str_eq(
		test_run(folder, "{ $AUXFLOW script --insn-trace; echo $? >&2; } | head -n1").err,
		"141\n");
	test_assert_contains(
		test_run(folder, "trap '' PIPE; $AUXFLOW script --insn-trace | head -n1").err,
		"standard output: Broken pipe");
}
END_TEST

static const char *on_a_terminal(const char *command)
{
	return test_output(test_recording("calls"), "script -qec \"%s\" /dev/null", command);
}

START_TEST(a_terminal_gets_a_pager)
{
	const char *pager = "PERF_PAGER='sed s/^/paged/'";

	test_assert_contains(on_a_terminal(test_format("%s $AUXFLOW script --header-only", pager)),
			     "paged# ========");
	ck_assert(!strstr(
		on_a_terminal(test_format("%s $AUXFLOW --no-pager script --header-only", pager)),
		"paged"));
	/* Leaving the pager ends the run. */
	ck_assert_uint_eq(
		test_count(
			on_a_terminal("PERF_PAGER='head -n2' $AUXFLOW script --insn-trace; true"),
			"insn:"),
		2);
}
END_TEST

START_TEST(progress_gives_the_share_the_rate_and_the_time_left)
{
	const char *path = test_format("%s/progress", test_directory());
	struct terminal terminal = { 0 };
	int saved = dup(STDERR_FILENO);

	ck_assert(freopen(path, "w", stderr));
	terminal_open(&terminal, false);
	terminal.started = terminal.last_shown = terminal.started - 1000;
	terminal_show_progress(&terminal, 2000000000, 2500000000);
	terminal.last_shown = terminal.started;
	terminal_show_progress(&terminal, 3000000000, 0);
	terminal_settle(&terminal);
	fflush(stderr);
	dup2(saved, STDERR_FILENO);

	const char *text = test_read_file(path, NULL);

	test_assert_contains(text, "80% decoded, 2.0 MB/s, 4:1");
	test_assert_contains(text, "3000 MB decoded, 3.0 MB/s\r\r\033[K");
}
END_TEST

TEST_SUITE("command", other_commands_go_to_perf_unchanged, perf_is_never_auxflow_under_another_name,
	   the_version_starts_with_perfs_when_standing_in_for_it,
	   a_perl_script_is_handed_over_with_a_notice, perf_is_not_run_on_a_trace,
	   the_manual_and_the_completion_know_every_option_and_field, bad_input_gets_one_line,
	   a_closed_pipe_ends_the_run, a_terminal_gets_a_pager,
	   progress_gives_the_share_the_rate_and_the_time_left)
