/* Bad files, bad options and bad outputs end in one clear line and a status. */
#include "support/support.h"
#include <string.h>

#define BRANCHES "$AUXFLOW script --itrace=be -F tid,ip,addr"

/* A folder with the named recording as "whole". */
static const char *folder_with(const char *recording)
{
	const char *folder = test_directory();

	test_output(folder, "cp %s/perf.data whole", test_recording(recording));
	return folder;
}

static struct test_outcome assert_one_line(const char *folder, const char *command,
					   const char *cause)
{
	struct test_outcome outcome = test_assert_refused(folder, command, cause);

	ck_assert_msg(test_count(outcome.err, "\n") == 1, "%s said:\n%.2000s", command,
		      outcome.err);
	return outcome;
}

START_TEST(unusable_files_are_named)
{
	static const char *const files[][2] = {
		{ "true", "No such file" },
		{ ": > bad.data", "empty" },
		{ "seq 1000 > bad.data", "not a perf" },
		{ "cp /bin/sh bad.data", "not a perf" },
		{ "head -c 40 whole > bad.data", "" },
		{ "head -c 200 whole > bad.data", "" },
		{ "mkdir bad.data", "" },
	};

	for (size_t i = 0; i < AUXFLOW_COUNT(files); i++) {
		const char *command = test_format("%s && $AUXFLOW script -i bad.data", files[i][0]);
		struct test_outcome outcome =
			assert_one_line(folder_with("calls"), command, "bad.data");

		test_assert_contains(outcome.err, files[i][1]);
		ck_assert_str_eq(outcome.out, "");
	}
	assert_one_line(NULL, "$AUXFLOW script", "perf.data");
}

/* With several CPUs, a cut can also take trace from the start: a buffer may be written late. */
static const char *folder_with_one_cpu(const char *options)
{
	const char *folder = test_directory();

	test_output(folder,
		    BUILD_ROOT "/record --cpus=1 --aux-size=8192 %s . " BUILD_ROOT
			       "/programs/calls 20 && mv perf.data whole",
		    options);
	return folder;
}

/* What comes out before a cut is the start of what the whole file gives. */
static void assert_start_survives(const char *folder, const char *whole, const char *cut)
{
	const char *all = test_output(folder, "%s", whole);
	struct test_outcome outcome = test_assert_refused(folder, cut, "auxflow");
	size_t checked = outcome.out_size / 2;

	ck_assert_uint_gt(outcome.out_size, strlen(all) / 10);
	ck_assert_uint_lt(outcome.out_size, strlen(all));
	test_assert_same_text(test_format("%.*s", (int)checked, all),
			      test_format("%.*s", (int)checked, outcome.out));
}

START_TEST(a_cut_file_prints_what_it_can)
{
	const char *folder = folder_with_one_cpu("");

	test_output(folder, "head -c $(($(wc -c < whole) / 2)) whole > cut.data");
	assert_start_survives(folder, BRANCHES " -i whole", BRANCHES " -i cut.data");
	assert_one_line(folder, BRANCHES " --quiet -i cut.data", "cut.data");
}

START_TEST(a_cut_pipe_prints_what_it_can)
{
	assert_start_survives(folder_with_one_cpu("--pipe"), "cat whole | " BRANCHES " -i -",
			      "head -c $(($(wc -c < whole) * 3 / 4 + 1)) whole | " BRANCHES
			      " -i -");
}

START_TEST(damage_in_the_trace_is_a_line_of_output)
{
	const char *folder = folder_with("calls");
	size_t size;
	char *data = test_read_file(test_format("%s/whole", folder), &size);
	char *psb_end = memmem(data + size / 2, size / 2, "\x02\x82\x02\x82\x19", 5);

	ck_assert_ptr_nonnull(psb_end);
	memcpy(psb_end + 4, "\x02\xff\x02\xff", 4);
	test_write_file(test_format("%s/perf.data", folder), data, size);
	test_assert_contains(test_output(folder, "$AUXFLOW script --itrace=e"),
			     "instruction trace error");
	test_assert_same_as_perf(folder, "--itrace=be", 0);
}

START_TEST(nonsense_is_refused)
{
	static const char *const refused[][2] = {
		{ "--no-such-option", "no-such-option" },
		{ "-F ip,nosuchfield", "nosuchfield" },
		{ "-F+nosuchfield", "nosuchfield" },
		{ "--itrace=k", "itrace" },
		{ "--dialect 5.0", "5.0" },
		{ "--jobs 0", "jobs" },
		{ "--jobs=-1", "jobs" },
		{ "--jobs many", "jobs" },
		{ "--shard 0/2", "shard" },
		{ "--shard 3/2", "shard" },
		{ "--shard 1/0", "shard" },
		{ "--shard 1", "shard" },
	};
	const char *folder = test_recording("calls");

	for (size_t i = 0; i < AUXFLOW_COUNT(refused); i++) {
		const char *command = test_format("$AUXFLOW script %s", refused[i][0]);

		ck_assert_str_eq(test_assert_refused(folder, command, refused[i][1]).out, "");
	}
	test_assert_refused(folder, "AUXFLOW_JOBS=many $AUXFLOW script", "AUXFLOW_JOBS");
	test_assert_refused(folder, "AUXFLOW_DIALECT=5.0 $AUXFLOW script", "5.0");
}

START_TEST(a_failed_write_is_an_error)
{
	const char *folder = folder_with("overflow");

	test_output(folder, "ln -s /dev/full full");
	assert_one_line(folder, BRANCHES " --quiet -i whole > full", "No space left");
	/* So little that only the last flush can fail. */
	test_assert_refused(folder, "$AUXFLOW script -i whole --itrace=e > full", "No space left");
}

/*
 * The input never ends, so a program that waited for the whole trace before its first line, or went
 * on after its reader left, would hang here.
 */
START_TEST(the_first_line_comes_early_and_a_closed_pipe_ends_the_run)
{
	static const char *const preludes[] = { "", "trap '' PIPE;" };
	const char *folder = test_directory();

	test_output(folder, "%s/record --pipe --no-truth --aux-size=8192 . %s/programs/calls 300",
		    BUILD_ROOT, BUILD_ROOT);
	for (size_t i = 0; i < AUXFLOW_COUNT(preludes); i++) {
		const char *line = test_output(
			folder,
			"rm -f ended; { cat perf.data; until [ -e ended ]; do sleep 0.1; done; } |"
			"{ %s timeout 60 $AUXFLOW script -i - --insn-trace; echo $? > ended; } | "
			"head -n 1",
			preludes[i]);

		test_assert_contains(line, "calls");
		test_output(folder, "grep -Ex '0|1|141' ended || { cat ended >&2; false; }");
	}
}

TEST_SUITE("bad input", unusable_files_are_named, a_cut_file_prints_what_it_can,
	   a_cut_pipe_prints_what_it_can, damage_in_the_trace_is_a_line_of_output,
	   nonsense_is_refused, a_failed_write_is_an_error,
	   the_first_line_comes_early_and_a_closed_pipe_ends_the_run)
