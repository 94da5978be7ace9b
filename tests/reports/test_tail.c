/* auxflow tail. */
#include "reports/reports.h"
#include "system/system.h"

#define CRASH SOURCE_ROOT "/tests/programs/crash.c"
#define STACK "sed -n '/Stack/,/^$/p'"

static const char *record_crash(const char *recorder_options, const char *way)
{
	const char *folder = test_directory();

	test_output(folder, BUILD_ROOT "/record --no-truth %s . " BUILD_ROOT "/programs/crash %s",
		    recorder_options, way);
	return folder;
}

static long line_of(const char *code)
{
	return number_printed(NULL, test_format("grep -n -F '%s' " CRASH, code));
}

START_TEST(a_call_through_a_null_pointer_is_shown_with_its_line)
{
	const char *folder = record_crash("", "call");
	char *stack = report_through(folder, "tail", STACK);

	test_assert_contains(stack,
			     test_format("#0  last_words at " CRASH ":%ld\n"
					 "    #1  main at " CRASH ":%ld\n",
					 line_of("nothing();"), line_of("last_words(words")));
	test_assert_contains(
		report_through(folder, "tail", "tail -n 1"),
		test_format("fault or interrupt at crash.c:%ld, in a call through a pointer\n",
			    line_of("nothing();")));
	test_assert_contains(
		report_through(folder, "tail", "cat"),
		test_format(" call last_words at crash.c:%ld\n", line_of("last_words(words")));
	/* The stack comes from the whole trace, however little of it the tree shows. */
	test_assert_same_text(stack, report_through(folder, "tail --branches 1", STACK));
}

/* A processor makes the call, and faults at its target. The code is "call *%rax". */
START_TEST(a_fault_at_address_zero_is_laid_to_the_call)
{
	const char *folder = listing_record(
		&(struct listing){ .model = 0x55,
				   .code = "9090ffd0",
				   .packets =
					   "pge:0 x:cd0000000000000000 x:dd0000000000000000 pgd" },
		1, false);
	char *text = report_through(folder, "tail", "cat");

	test_assert_contains(text, "call or jump to address 0 at ");
}

START_TEST(a_function_that_was_bound_lazily_has_its_callers_line)
{
	char *text = report_through(record_crash("--per-thread --no-tsc", "abort"), "tail", "cat");

	test_assert_contains(text,
			     test_format(" last_words at " CRASH ":%ld\n", line_of("abort();")));
	test_assert_contains(text,
			     test_format(" call abort at crash.c:%ld\n", line_of("abort();")));
	test_assert_contains(text, " system call at ");
}

START_TEST(loops_are_folded)
{
	const char *folder = test_plant("--cyc --tick=1000", "calls");
	char *text =
		report_through(folder, "tail --around handle:40 --branches 9999 --lines 0", "cat");

	/* Interrupts do not break a loop, whose first and last rounds stay. */
	ck_assert_uint_eq(test_count(text, "loop, 399 times from planted.c:"), 1);
	ck_assert_uint_eq(test_count(text, "loop, 299 times from planted.c:"), 1);
	ck_assert_uint_le(test_count(text, "call light"), 5);
	ck_assert_uint_le(
		test_count(report_through(folder, "tail --lines 6", "sed '1,/^  Last/d'"), "\n"),
		20);
}

START_TEST(every_thread_is_shown_and_the_last_one_last)
{
	const char *folder = test_recording("threads");
	const char *headings = "grep -o '[0-9]*, last seen.*' | sed 's/,.* / /'";

	test_assert_same_text(
		report_through(folder, "script --itrace=b --ns -F tid,time",
			       "tr -d : | awk '{ last[$1] = $2 } END { for (tid in last) "
			       "print tid, last[tid] }' | sort -k 2"),
		report_through(folder, "tail", headings));
	ck_assert_uint_eq(test_count(report_through(folder, "tail --tid 4002", "cat"), "last seen"),
			  1);
}

START_TEST(a_kernel_trace_shows_both_sides)
{
	char *text = report_through(scenario_folder("switch-cpu-wide"), "tail", "cat");

	test_assert_contains(text, "branches in user space, oldest first");
	test_assert_contains(text, "branches in the kernel, oldest first");
	test_assert_contains(text, "#0  __switch_to");
}

START_TEST(the_text_is_the_same_for_any_jobs)
{
	const char *folders[] = { test_recording("lost"),	  test_recording("processes"),
				  test_recording("exceptions"),	  test_recording("timeless"),
				  report_recording("goroutines"), scenario_folder("guest-sideband"),
				  scenario_folder("bad-trace"),	  scenario_folder("snapshot") };

	for (size_t i = 0; i < AUXFLOW_COUNT(folders); i++)
		test_assert_same_output(
			folders[i], report_command(folders[i], "tail --branches 20000 --jobs 1"),
			test_format("AUXFLOW_PIECE_SIZE=2000 %s",
				    report_command(folders[i], "tail --branches 20000 --jobs 3")),
			0);
}

START_TEST(an_error_at_the_end_is_said)
{
	const char *folder = listing_record(&(struct listing){ .model = 0x55,
							       .code = "9090ffd0",
							       .packets = "pge:0 tip:7000 pgd" },
					    1, false);

	test_assert_contains(report_through(folder, "tail", "cat"), "Its trace ends in an error");
	ck_assert_ptr_null(
		strstr(report_through(test_recording("overflow"), "tail", "cat"), "in an error"));
	test_assert_refused(test_recording("calls"), "$AUXFLOW tail --branches 0", "from 1 to");
	test_assert_refused(test_recording("calls"), "$AUXFLOW tail --dsos calls",
			    "shows all code");
}

TEST_SUITE("tail", a_call_through_a_null_pointer_is_shown_with_its_line,
	   a_fault_at_address_zero_is_laid_to_the_call,
	   a_function_that_was_bound_lazily_has_its_callers_line, loops_are_folded,
	   every_thread_is_shown_and_the_last_one_last, a_kernel_trace_shows_both_sides,
	   the_text_is_the_same_for_any_jobs, an_error_at_the_end_is_said)
