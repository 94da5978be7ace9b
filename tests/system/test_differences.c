/* Where auxflow differs from perf on purpose: see Documentation/differences.md. */
#include "system.h"

START_TEST(a_vm_exit_has_a_name)
{
	const char *folder = scenario_folder("guest-mount");
	const char *printed = decode(folder, "--itrace=c -F ip,flags");

	ck_assert_uint_gt(count_in_truth(folder, "vmexit"), 0);
	ck_assert_uint_ge(test_count(printed, "vmexit"), count_in_truth(folder, "vmexit"));
	ck_assert_uint_ge(test_count(printed, "vmentry"), count_in_truth(folder, "vmentry"));
	ck_assert_uint_eq(test_count(printed, "bcyh "), 0);
}

static void assert_survives(const char *name, const char *fault)
{
	const char *folder = scenario_folder(name);
	struct score score = score_branches(folder, AUXFLOW, "");

	ck_assert_uint_eq(count_in_truth(folder, fault), 1);
	ck_assert_uint_ge(score.found, score.truth * 95 / 100);
	ck_assert_uint_le(score.wrong_user, score.truth / 20);
}

START_TEST(trace_after_a_lost_switch_record_is_decoded)
{
	assert_survives("switch-lost-out", "+fault:lost-out");
}

START_TEST(trace_after_an_early_switch_record_is_decoded)
{
	assert_survives("switch-early-in", "+fault:early-in");
}

START_TEST(a_guest_without_sideband_does_not_borrow_anothers_ids)
{
	const char *folder = scenario_folder("guest-forgotten");
	const char *known = test_output(folder, "ls guestmount | tr -d '\\n'");
	struct score score = score_branches(folder, AUXFLOW, "");
	const char *errors = decode(folder, "--itrace=e");

	ck_assert_uint_gt(score.in_guest, 0);
	ck_assert_uint_eq(score.wrong_guest, 0);
	ck_assert_uint_gt(score.errors, 0);
	ck_assert_uint_eq(test_count(errors, test_format("pid %s ", known)), 0);
	ck_assert_uint_eq(test_count(errors, "pid -1 ") + test_count(errors, "pid 0 "), 0);
}

START_TEST(the_last_record_of_a_bts_buffer_is_decoded)
{
	const char *folder = scenario_folder("bts");
	struct score score = score_branches(folder, AUXFLOW, "");

	ck_assert_uint_eq(score.found, score.truth);
	ck_assert_uint_eq(score.invented + score.errors + score.wrong_user, 0);
}

START_TEST(bts_is_otherwise_printed_as_perf_does)
{
	const char *folder = scenario_folder("bts");
	const char *arguments = "--itrace=be -F+flags";

	test_output(folder, "%s > perf.txt", script_command(folder, PERF, arguments));
	test_output(folder, "export AUXFLOW_DIALECT=%s; %s > auxflow.txt", test_perf_dialect(),
		    script_command(folder, AUXFLOW, arguments));
	ck_assert_str_eq(test_output(folder, "test -s perf.txt && "
					     "sed -n '/^</p' <(diff perf.txt auxflow.txt)"),
			 "");
}

/* The last IP before the PSB has high bits set, which the FUP's 32 bits must not inherit. */
START_TEST(a_compressed_fup_in_psb_is_expanded_against_zero)
{
	/* 0: call *%rax; 2: jnz 0; 4: syscall; 6: ret */
	static const char code[] = "\xff\xd0\x75\xfc\x0f\x05\xc3";
	struct handmade made;
	struct tracer *tracer = &made.tracer;

	handmade_begin(&made, &TRACER_DEFAULTS, 0, code, sizeof(code));
	tracer_enable(tracer, LOW_CODE);
	tracer_call(tracer, LOW_CODE + 2);
	tracer_indirect(tracer, HIGH_CODE + 6);
	tracer_return(tracer, LOW_CODE + 2);
	tracer_packet(tracer, (struct pt_packet){ .type = ppt_psb });
	tracer->last_ip = 0;
	tracer_ip(tracer, ppt_fup, LOW_CODE + 2);
	tracer_packet(tracer, (struct pt_packet){ .type = ppt_psbend });
	tracer_conditional(tracer, false);
	tracer_disable(tracer, 0);
	ck_assert_str_eq(decode(handmade_end(&made), EDGES),
			 " 0 => 400000 400000 => 7f1234560006 7f1234560006 => 400002 400004 => 0 ");
}

START_TEST(a_block_ends_as_the_map_that_it_runs_into_says)
{
	/* 0: nop; 1: jmp 5; 3: jmp 9; 5: jmp *%rax; 7: syscall */
	static const char code[] = "\x90\xeb\x02\xeb\x04\xff\xe0\x0f\x05";
	struct handmade made;

	handmade_begin(&made, &TRACER_DEFAULTS, 0, code, sizeof(code));
	handmade_map(&made, HIGH_CODE + 1, 2, 3);
	tracer_enable(&made.tracer, LOW_CODE);
	tracer_indirect(&made.tracer, HIGH_CODE);
	tracer_disable(&made.tracer, 0);
	ck_assert_str_eq(decode(handmade_end(&made), EDGES),
			 " 0 => 400000 400001 => 400005 400005 => 7f1234560000"
			 " 7f1234560001 => 7f1234560007 7f1234560007 => 0 ");
}

START_TEST(a_trig_packet_is_passed_over)
{
	/* 0: jnz 0; 2: syscall */
	static const char code[] = "\x75\xfe\x0f\x05";
	static const uint8_t trig[] = { 0xd9, 0x00, 0x01 };
	struct handmade made;

	handmade_begin(&made, &TRACER_DEFAULTS, 0, code, sizeof(code));
	tracer_enable(&made.tracer, LOW_CODE);
	tracer_raw(&made.tracer, trig, sizeof(trig));
	tracer_conditional(&made.tracer, true);
	tracer_conditional(&made.tracer, false);
	tracer_disable(&made.tracer, 0);
	ck_assert_str_eq(decode(handmade_end(&made), EDGES),
			 " 0 => 400000 400000 => 400000 400002 => 0 ");
}

START_TEST(a_vmlinux_does_not_displace_the_recorded_kcore)
{
	const char *folder = scenario_folder("kcore-dir");
	struct score score = score_branches(folder, AUXFLOW, "--vmlinux=vmlinux.debug");

	ck_assert_uint_eq(score.found, score.truth);
	ck_assert_uint_eq(score.errors, 0);
}

START_TEST(a_pipe_can_be_filtered_by_cpu)
{
	const char *folder = scenario_folder("pipe");

	test_assert_same_text(decode(folder, "--itrace=b -F cpu,ip | grep '^.001'"),
			      decode(folder, "--itrace=b -F cpu,ip -C 1"));
}

START_TEST(pebs_samples_can_be_filtered_by_cpu)
{
	const char *folder = scenario_folder("pebs");
	const char *expected = decode(folder, "--itrace=o -F cpu,ip | grep '^.001'");

	test_assert_same_text(expected, decode(folder, "--itrace=o -F cpu,ip -C 1"));
}

START_TEST(a_list_may_come_from_any_editor)
{
	const char *folder = scenario_folder("vmlinux");
	const char *expected = decode(folder, "-S main,__schedule,__switch_to");

	test_assert_contains(expected, "main");
	test_output(folder,
		    "printf '\\357\\273\\277main\\r\\n\\r\\n__schedule \\r__switch_to' > list");
	test_assert_same_text(expected, decode(folder, "-S file://list"));
}

START_TEST(a_list_that_cannot_be_read_is_a_failure)
{
	const char *folder = scenario_folder("vmlinux");

	test_assert_refused(folder, AUXFLOW " script --tid 7,7", "--tid");
	test_assert_refused(folder, AUXFLOW " script --dsos file://absent", "absent");
}

START_TEST(a_pipe_mode_file_can_be_given_by_name)
{
	const char *folder = scenario_folder("pipe");
	const char *piped = decode(folder, "--itrace=be");

	ck_assert_uint_eq(test_count(piped, "\n"), score_branches(folder, AUXFLOW, "").truth);
	test_assert_same_text(
		piped, test_output(folder, AUXFLOW " script -i perf.data $(cat args) --itrace=be"));
}

START_TEST(source_lines_do_not_need_the_binary)
{
	const char *folder = scenario_folder("cycles");

	test_output(folder, "rm -r usr vmlinux");
	ck_assert_uint_eq(test_count(test_output(folder, AUXFLOW " script --symfs=. --no-itrace"
								 " -F event,ip,dso,srcline"),
				     "cycles:"),
			  count_in_truth(folder, "+cycles"));
}

START_TEST(disassembly_needs_no_other_program)
{
	const char *folder = scenario_folder("vmlinux");
	const char *printed = test_output(
		folder, "%s",
		script_command(folder, "PATH=/nonexistent " AUXFLOW, "--insn-trace --xed"));

	test_assert_contains(printed, "sysret");
	test_assert_contains(printed, "%rsp, %rbp");
}

START_TEST(trace_after_a_switch_that_a_skip_has_made_late_is_decoded)
{
	const char *folder = seeded_folder("vmlinux", 2);
	const char *end = "--itrace=b -F cpu,ip,addr | grep -F '[001]' | tail -n20";
	const char *whole = decode(folder, end);

	ck_assert_uint_eq(test_count(whole, "\n"), 20);
	test_assert_same_text(
		whole,
		decode(folder, test_format("--time ',960.217640639 960.217663702,' %s", end)));
}

/* The range starts with the last call into the first trampoline, long after that was made. */
START_TEST(a_trampoline_made_before_a_range_is_known_in_it)
{
	const char *folder = scenario_folder("text-poke");
	const char *start = decode(folder, "--itrace=b --ns -F time,ip,sym --show-text-poke-events"
					   " | sed -n '/flags 0x1/,$!s/: .* ftrace_trampoline$//p'"
					   " | tail -n1 | tr -d ' \\n'");
	const char *printed = decode(folder, test_format("--itrace=be --time %s,", start));

	test_assert_contains(printed, "ftrace_trampoline");
	ck_assert_uint_eq(test_count(printed, "trace error"), 0);
}

START_TEST(both_kinds_of_branch_stack_cost_a_call_trace_no_sample)
{
	const char *folder = scenario_folder("guest-kallsyms");
	const char *expected = decode(folder, "--call-ret-trace");

	test_assert_contains(expected, "vmentry");
	test_assert_same_text(expected, decode(folder, "--itrace=lL --call-ret-trace"));
}

START_TEST(records_after_a_pipes_undecoded_trace_are_read)
{
	const char *folder = scenario_folder("pipe");
	const char *shown = "--show-task-events --show-switch-events | grep PERF_RECORD_";
	const char *expected = decode(folder, test_format("--itrace=e %s", shown));

	test_assert_contains(expected, "PERF_RECORD_SWITCH");
	test_assert_same_text(expected, decode(folder, test_format("--no-itrace %s", shown)));
}

TEST_SUITE("differences from perf", a_vm_exit_has_a_name,
	   records_after_a_pipes_undecoded_trace_are_read,
	   trace_after_a_lost_switch_record_is_decoded,
	   trace_after_an_early_switch_record_is_decoded,
	   a_guest_without_sideband_does_not_borrow_anothers_ids,
	   the_last_record_of_a_bts_buffer_is_decoded, bts_is_otherwise_printed_as_perf_does,
	   a_compressed_fup_in_psb_is_expanded_against_zero, a_trig_packet_is_passed_over,
	   a_block_ends_as_the_map_that_it_runs_into_says,
	   a_vmlinux_does_not_displace_the_recorded_kcore, a_pipe_can_be_filtered_by_cpu,
	   pebs_samples_can_be_filtered_by_cpu, a_list_may_come_from_any_editor,
	   a_list_that_cannot_be_read_is_a_failure, a_pipe_mode_file_can_be_given_by_name,
	   source_lines_do_not_need_the_binary, disassembly_needs_no_other_program,
	   trace_after_a_switch_that_a_skip_has_made_late_is_decoded,
	   a_trampoline_made_before_a_range_is_known_in_it,
	   both_kinds_of_branch_stack_cost_a_call_trace_no_sample)
