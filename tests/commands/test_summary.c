/* The closing summary, --quiet and --strict. */
#include "small_recordings.h"
#include <stdlib.h>

static char *summary_of(const char *folder, const char *arguments)
{
	struct test_outcome outcome =
		test_run(folder, "%s", script_command(folder, AUXFLOW, arguments));

	ck_assert_int_eq(outcome.status, 0);
	return outcome.err;
}

START_TEST(a_sound_trace_has_no_summary_and_passes_strictly)
{
	ck_assert_str_eq(summary_of(scenario_folder("vmlinux"), "--strict"), "");
}

START_TEST(a_missing_file_is_named_with_its_build_id_and_places)
{
	const char *folder = small_recording_with_root();
	char *id = test_output(folder, "readelf -n %s | sed -n 's/.*Build ID: //p' | tr -d '\\n'",
			       CALLS_PROGRAM);

	test_output(folder, "rm root%s && echo --symfs=root > args", CALLS_PROGRAM);

	const char *summary = summary_of(folder, "--itrace=b");

	test_assert_contains(summary, test_format("%s (build id %s): ", CALLS_PROGRAM, id));
	test_assert_contains(summary, "sought at root" CALLS_PROGRAM "\n");
	test_assert_contains(
		summary, test_format("sought at root/.debug/.build-id/%.2s/%s/elf", id, id + 2));
	test_assert_contains(summary, "%) skipped\n");
	test_assert_contains(summary, "Remedy: run \"auxflow pack\"");
	/* Returns in the C library fail after these errors, but its file is not sought in vain. */
	ck_assert_uint_eq(test_count(summary, "libc.so.6\n"), 0);
}

START_TEST(a_file_from_another_build_is_named_with_both_ids)
{
	const char *folder = small_recording_with_root();

	test_output(folder, "cp %s/programs/jumps root%s && echo --symfs=root > args", BUILD_ROOT,
		    CALLS_PROGRAM);

	const char *summary = summary_of(folder, "--itrace=e");

	test_assert_contains(summary, "from another build");
	test_assert_contains(summary, "found root" CALLS_PROGRAM ", which has build id ");
}

START_TEST(every_command_takes_a_stale_file_for_a_missing_one)
{
	static const char *const commands[] = { "script --itrace=be",
						"script --itrace=qi -F ip,sym",
						"flamegraph --folded", "coverage",
						"inject -i perf.data --itrace=b -o -" };
	const char *without = small_recording_with_root(), *stale = small_recording_with_root();

	test_output(without, "rm root%s", CALLS_PROGRAM);
	test_output(stale, "cp %s/programs/jumps root%s", BUILD_ROOT, CALLS_PROGRAM);
	for (size_t i = 0; i < AUXFLOW_COUNT(commands); i++) {
		const char *command = test_format(AUXFLOW " %s --symfs root", commands[i]);

		test_assert_same_text(test_output(without, "%s | cksum", command),
				      test_output(stale, "%s | cksum", command));
		ck_assert_uint_eq(
			test_count(test_assert_refused(stale, test_format("%s --strict", command),
						       "A file is stale")
					   .err,
				   ", which has build id "),
			1);
	}
	test_assert_contains(test_run(stale, AUXFLOW " pack --symfs root").err,
			     "not packed: it is stale");
	test_output(stale, "test -e perf.pack/args && test ! -e perf.pack%s", CALLS_PROGRAM);
}

START_TEST(a_stale_debug_file_is_named_and_fails_strictly)
{
	const char *folder = small_recording_with_root();

	test_output(folder,
		    "strip root%s && install -D %s/programs/jumps root/usr/lib/debug%s.debug",
		    CALLS_PROGRAM, BUILD_ROOT, CALLS_PROGRAM);

	const char *summary =
		test_assert_refused(folder, AUXFLOW " script --itrace=c --symfs root --strict",
				    "A debug file is stale")
			.err;

	test_assert_contains(summary, "no trace errors");
	test_assert_contains(summary, "calls.debug, which has build id ");
}

START_TEST(advice_fits_the_kind_of_memory)
{
	static const char *const cases[][2] = {
		{ "/memfd:code (deleted)", "JIT compiler" },
		{ "/dev/shm/code (deleted)", "JIT compiler" },
		{ "/dev/zero (deleted)", "JIT compiler" },
		{ "/SYSV00000000 (deleted)", "JIT compiler" },
		{ "/anon_hugepage (deleted)", "JIT compiler" },
		{ "[anon:code]", "JIT compiler" },
		{ "[uprobes]", "a page that the kernel supplies" },
		{ "/library (deleted)", "A file is missing" },
		{ "/", "Not a regular file" },
	};

	for (size_t i = 0; i < AUXFLOW_COUNT(cases); i++) {
		const char *summary = summary_of(small_recording_mapping(cases[i][0]), "");

		test_assert_contains(summary, cases[i][1]);
		ck_assert_uint_eq(test_count(summary, "Remedy"), 1);
	}
}

START_TEST(kernel_code_without_a_map_is_no_lost_record)
{
	struct handmade made;

	handmade_begin(&made, &TRACER_DEFAULTS, 0, "", 1);
	for (int i = 0; i < 2; i++) {
		tracer_enable(&made.tracer, i ? 0xffffffffc0000000 : 0x1000);
		tracer_conditional(&made.tracer, true);
		tracer_disable(&made.tracer, 0);
	}

	const char *folder = handmade_end(&made), *summary = summary_of(folder, "");

	test_assert_contains(summary, "mapped at an address\n    1 time, as at 0x1000");
	test_assert_contains(summary,
			     "A kernel's code is missing\n    1 time, as at 0xffffffffc0000000");
}

START_TEST(it_is_short_however_many_files_are_missing)
{
	const struct datafile_stamp stamp = { 1, 2, 42, 42, 0, PERF_RECORD_MISC_USER };
	struct handmade made;

	handmade_begin(&made, &TRACER_DEFAULTS, 0, "", 1);
	for (uint64_t i = 1; i <= 100; i++) {
		datafile_mmap2(&made.file, &stamp,
			       &(struct datafile_map){ 42, 42, i << 32, 4096, 0,
						       test_format("/absent%d", (int)i) });
		for (int visit = 0; visit < 2; visit++) {
			tracer_enable(&made.tracer, (visit ? 99 : i) << 32);
			tracer_conditional(&made.tracer, true);
			tracer_disable(&made.tracer, 0);
		}
	}

	const char *folder = handmade_end(&made), *summary = summary_of(folder, "");

	test_assert_contains(summary, "A file is missing\n    /absent99: ");
	test_assert_contains(summary, "and 92 more files with ");
	ck_assert_uint_lt(test_count(summary, "\n"), 30);
	ck_assert_uint_eq(test_count(summary_of(folder, "-v"), "\n    /absent"), 100);
	ck_assert_uint_eq(
		test_count(test_output(folder, AUXFLOW " doctor $(cat args)"), "\n    /absent"),
		100);
}

START_TEST(each_cause_has_its_own_words)
{
	static const char *const cases[][2] = {
		{ "bad-code", "A file is missing" },
		{ "bad-code", "A file ends before the code" },
		{ "bad-code", "memory that no file holds" },
		{ "bad-code", "Nothing is known to be mapped" },
		{ "bad-trace", "bytes that are no packet" },
		{ "bad-trace", "faster than it could store" },
		{ "bad-trace", "The AUX buffer was full" },
		{ "no-thread", "which thread was running" },
		{ "no-guest-machine", "A guest ran whose code is unknown" },
		{ "stored-errors", "from an earlier decoding" },
	};

	for (size_t i = 0; i < AUXFLOW_COUNT(cases); i++)
		test_assert_contains(summary_of(scenario_folder(cases[i][0]), "--itrace=e"),
				     cases[i][1]);
	test_assert_contains(summary_of(scenario_folder("bts"), "--symfs=nowhere"),
			     "A file is missing");
}

START_TEST(the_count_is_that_of_the_error_lines)
{
	const char *folder = scenario_folder("bad-trace");
	size_t lines = test_count(decode(folder, "--itrace=e"), "\n");

	ck_assert_uint_gt(lines, 2);
	test_assert_contains(summary_of(folder, "--itrace=b"),
			     test_format("auxflow: %zu trace errors", lines));
}

/* After the first, whose TNT packet met the missing file, the search passes all but the last. */
START_TEST(skipped_bytes_reach_to_the_next_whole_address)
{
	struct handmade made;

	handmade_begin(&made, &(struct tracer_options){ .tsc = true, .psb_period = 4096 }, 0, "",
		       1);
	tracer_enable(&made.tracer, LOW_CODE);
	for (int packet = 0; packet < 101; packet++) {
		tracer_conditional(&made.tracer, true);
		tracer_flush(&made.tracer);
	}
	tracer_indirect(&made.tracer, HIGH_CODE);
	test_assert_contains(summary_of(handmade_end(&made), "--symfs=nowhere"),
			     "/code: 1 time, as at 0x400000, 100 bytes skipped");
}

START_TEST(it_is_the_same_for_any_jobs_and_adds_up_over_shards)
{
	const char *folder = scenario_folder("bad-code");
	const char *expected = summary_of(folder, "--jobs 1");
	size_t sum = 0;

	setenv("AUXFLOW_PIECE_SIZE", "64", 1);
	test_assert_same_text(expected, summary_of(folder, "--jobs 3"));
	for (int shard = 1; shard <= 3; shard++)
		sum += strtoul(summary_of(folder, test_format("--shard %d/3", shard)) + 9, NULL,
			       10);
	test_assert_contains(expected, test_format("auxflow: %zu trace errors", sum));
}

START_TEST(quiet_and_strict_leave_the_output_alone)
{
	const char *folder = scenario_folder("bad-trace");
	const char *expected = decode(folder, "");
	struct test_outcome quiet = test_run(folder, AUXFLOW " script $(cat args) --quiet");
	struct test_outcome strict = test_run(folder, AUXFLOW " script $(cat args) --strict");

	ck_assert_int_eq(quiet.status, 0);
	ck_assert_str_eq(quiet.err, "");
	test_assert_same_text(expected, quiet.out);
	ck_assert_int_eq(strict.status, 1);
	test_assert_contains(strict.err, "Remedy");
	test_assert_same_text(expected, strict.out);
}

START_TEST(errors_that_itrace_excuses_do_not_count)
{
	const char *folder = test_recording("overflow");

	test_assert_refused(folder, AUXFLOW " script --itrace=e --strict", "--strict");
	ck_assert_str_eq(test_output(folder, AUXFLOW " script --itrace=e-o --strict 2>&1"), "");
}

START_TEST(inject_and_plugin_commands_have_it_too)
{
	const char *folder = scenario_folder("bad-trace");

	test_assert_refused(folder,
			    AUXFLOW " inject $(cat args) -i perf.data -o new --itrace=b --strict",
			    "Remedy");
	test_output(folder, "test ! -e new");
	test_assert_refused(folder, AUXFLOW " verify $(cat args) --strict", "Remedy");
}

START_TEST(abbreviations_keep_the_meaning_that_they_have_in_perf)
{
	const char *folder = scenario_folder("bad-trace");

	test_assert_refused(folder, AUXFLOW " inject -i perf.data -o new --stri", "--strip needs");
	test_assert_refused(folder, AUXFLOW " script $(cat args) --stri", "--strict");
	ck_assert_str_eq(summary_of(folder, "--q"), "");
}

START_TEST(perf_is_not_handed_these_options)
{
	ck_assert_str_eq(test_output(NULL, "AUXFLOW_PERF=/bin/echo " AUXFLOW
					   " inject --quiet --jit --strict --stri"),
			 "inject --jit --stri\n");
}

START_TEST(a_name_cannot_steer_the_terminal)
{
	const char *summary = summary_of(small_recording_mapping("/a\033[2J\nb"), "");

	test_assert_contains(summary, "/a_[2J_b: ");
	ck_assert_uint_eq(test_count(summary, "\033"), 0);
}

TEST_SUITE("summary", a_sound_trace_has_no_summary_and_passes_strictly,
	   a_missing_file_is_named_with_its_build_id_and_places,
	   a_file_from_another_build_is_named_with_both_ids,
	   every_command_takes_a_stale_file_for_a_missing_one,
	   a_stale_debug_file_is_named_and_fails_strictly, advice_fits_the_kind_of_memory,
	   kernel_code_without_a_map_is_no_lost_record, it_is_short_however_many_files_are_missing,
	   each_cause_has_its_own_words, the_count_is_that_of_the_error_lines,
	   skipped_bytes_reach_to_the_next_whole_address,
	   it_is_the_same_for_any_jobs_and_adds_up_over_shards,
	   quiet_and_strict_leave_the_output_alone, errors_that_itrace_excuses_do_not_count,
	   inject_and_plugin_commands_have_it_too,
	   abbreviations_keep_the_meaning_that_they_have_in_perf, perf_is_not_handed_these_options,
	   a_name_cannot_steer_the_terminal)
