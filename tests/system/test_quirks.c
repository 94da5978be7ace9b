/* Oddities of perf that only some command lines show, each compared with the installed perf. */
#include "system.h"
#include <private/image.h>

START_TEST(the_idle_task_has_branches_only_if_calls_are_kept)
{
	const char *folder = scenario_folder("switch-cpu-wide");
	const char *without = decode(folder, "--itrace=i50il4 -F comm,brstack --comms swapper");
	const char *with = decode(folder, "--itrace=i50il4g -F comm,brstack --comms swapper");

	test_assert_contains(without, "swapper");
	ck_assert_uint_eq(test_count(without, "0x"), 0);
	test_assert_contains(with, "0x");
	assert_like_perf(folder, "--itrace=i50il4 -F comm,brstack");
}

START_TEST(a_later_itrace_resets_the_period_in_the_older_dialect)
{
	const char *folder = scenario_folder("vmlinux");

	ck_assert_uint_gt(
		test_count(decode(folder, "--dialect 6.12 --itrace=i10i --itrace=e"), "\n"), 1000);
	test_assert_same_text(decode(folder, "--dialect 6.1 --itrace=i100use"),
			      decode(folder, "--dialect 6.1 --itrace=i10i --itrace=e"));
	assert_like_perf(folder, "--itrace=i10i --call-trace");
}

START_TEST(the_calls_of_a_guest_without_a_machine_move_the_stack)
{
	ck_assert_uint_gt(assert_like_perf(scenario_folder("no-guest-thread"), "--call-ret-trace"),
			  100);
}

START_TEST(without_time_a_guest_has_perfs_ids)
{
	for (uint32_t seed = 1; seed <= 3; seed++)
		ck_assert_uint_gt(
			assert_like_perf(seeded_folder("guest-sideband", seed), "--itrace=Zbe"),
			100);
}

/* With these seeds a snapshot begins just after the branch, and just before it. */
START_TEST(a_snapshot_may_begin_between_a_switch_and_its_records)
{
	ck_assert_uint_gt(assert_like_perf(seeded_folder("snapshot", 1), "--itrace=be --ns"), 100);
	ck_assert_uint_gt(assert_like_perf(seeded_folder("snapshot", 16), "--itrace=be --ns"), 100);
}

START_TEST(a_switch_before_a_time_range_sets_the_estimated_time)
{
	const char *folder = seeded_folder("cycles", 1);

	ck_assert_uint_gt(assert_like_perf(folder, "--ns --time 2164.855434857,"), 100);
}

START_TEST(a_sample_at_a_threads_first_branch_sees_its_stack_from_another_cpu)
{
	ck_assert_uint_gt(assert_like_perf(scenario_folder("switch-overflow"), "--itrace=i2ig3"),
			  100);
}

START_TEST(without_time_a_sample_with_no_new_trace_takes_its_turn)
{
	ck_assert_uint_gt(assert_like_perf(seeded_folder("aux-sample", 2), "--itrace=Zb"), 100);
}

START_TEST(before_the_first_trace_an_added_call_chain_is_the_kernels)
{
	ck_assert_uint_gt(assert_like_perf(seeded_folder("aux-sample", 1), "--itrace=G"), 100);
}

START_TEST(a_skipped_frequency_comes_at_the_next_hop)
{
	ck_assert_uint_gt(assert_like_perf(scenario_folder("vmlinux"), "--itrace=qcps20 --ns"), 10);
}

START_TEST(the_dump_prints_a_stored_error_twice)
{
	const char *folder = scenario_folder("stored-errors");

	test_assert_contains(decode(folder, "-D"), "AUXTRACE_ERROR instruction trace error");
	assert_like_perf(folder, "-D");
}

START_TEST(a_file_without_a_line_comes_from_the_debug_files_symbols)
{
	const char *arguments = "--itrace=c -F ip,srcline";

	ck_assert_uint_eq(test_assert_same_as_perf(test_recording("calls"), arguments, 20), 20);
}

START_TEST(an_error_between_time_ranges_has_the_last_guests_ids)
{
	const char *folder = seeded_folder("guest-sideband", 1);
	const char *arguments = "--itrace=be --ns --time ',510.965773334 510.965793533,'";

	test_assert_contains(decode(folder, arguments), "cpu 0 pid -1 tid -1 ip 0x5505037015f0");
	assert_like_perf(folder, arguments);
}

START_TEST(the_older_dialect_does_not_know_the_apx_prefix)
{
	const char *folder = seeded_folder("bad-code", 1);
	const char *arguments = "--itrace=Zi1ie -F ip,insn";

	test_assert_contains(decode(folder, test_format("--dialect 6.1 %s", arguments)),
			     "401d80 insn: d5 00\n");
	test_assert_contains(decode(folder, test_format("--dialect 6.12 %s", arguments)),
			     "401d80 insn: d5 00 00 00");
	assert_like_perf(folder, arguments);
}

static unsigned length_of(const char *code, bool is_64_bit, uint32_t quirks)
{
	struct auxflow_x86_instruction instruction;
	uint8_t bytes[64] = { 0 };

	memcpy(bytes, code, strlen(code) + 1);
	return auxflow_x86_decode_with_quirks(bytes, sizeof(bytes), is_64_bit, quirks, &instruction)
		       ? instruction.length
		       : 0;
}

START_TEST(the_newest_dialect_gives_forbidden_opcodes_no_operands)
{
	static const struct {
		const char *code;
		unsigned before, strict, strict_32_bit;
	} cases[] = {
		{ "\x9a", 7, 1, 7 },
		{ "\xea", 7, 1, 7 },
		{ "\x82\xc0", 3, 1, 3 },
		{ "\x66\xd4", 3, 2, 3 },
		{ "\x8f\xc0", 2, 2, 2 },	     /* POP */
		{ "\x8f\xe8\x78\xc0\xc1", 2, 6, 6 }, /* VPROTB */
		{ "\x8f\xf0", 2, 0, 0 },
	};

	for (size_t i = 0; i < AUXFLOW_COUNT(cases); i++) {
		const uint32_t strict = AUXFLOW_IMAGE_QUIRK_STRICT_OPCODES;

		ck_assert_uint_eq(length_of(cases[i].code, true, 0), cases[i].before);
		ck_assert_uint_eq(length_of(cases[i].code, true, strict), cases[i].strict);
		ck_assert_uint_eq(length_of(cases[i].code, false, strict), cases[i].strict_32_bit);
	}
}

START_TEST(the_first_walk_in_a_guest_renames_its_idle_task)
{
	const char *folder = seeded_folder("guest-kallsyms", 1);

	ck_assert_uint_eq(test_count(decode(folder, "--itrace=Zbe"), "[guest/0]"), 1);
	assert_like_perf(folder, "--itrace=Zbe");
}

START_TEST(a_branch_in_a_file_that_has_not_run_yet_is_an_offset)
{
	const char *folder = seeded_folder("guest-sideband", 1);
	const char *arguments = "--itrace=i100il4 -F ip,brstackoff";

	test_assert_contains(decode(folder, arguments), " 0x14e0");
	assert_like_perf(folder, arguments);
}

TEST_SUITE("perf's quirks", the_idle_task_has_branches_only_if_calls_are_kept,
	   a_later_itrace_resets_the_period_in_the_older_dialect,
	   the_calls_of_a_guest_without_a_machine_move_the_stack,
	   without_time_a_guest_has_perfs_ids,
	   a_snapshot_may_begin_between_a_switch_and_its_records,
	   a_switch_before_a_time_range_sets_the_estimated_time,
	   a_sample_at_a_threads_first_branch_sees_its_stack_from_another_cpu,
	   without_time_a_sample_with_no_new_trace_takes_its_turn,
	   before_the_first_trace_an_added_call_chain_is_the_kernels,
	   a_skipped_frequency_comes_at_the_next_hop, the_dump_prints_a_stored_error_twice,
	   a_file_without_a_line_comes_from_the_debug_files_symbols,
	   an_error_between_time_ranges_has_the_last_guests_ids,
	   the_older_dialect_does_not_know_the_apx_prefix,
	   the_newest_dialect_gives_forbidden_opcodes_no_operands,
	   the_first_walk_in_a_guest_renames_its_idle_task,
	   a_branch_in_a_file_that_has_not_run_yet_is_an_offset)
