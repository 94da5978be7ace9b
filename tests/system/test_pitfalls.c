/* Packet sequences and files that other decoders have got wrong. */
#include "system.h"
#include <stdlib.h>

/* 0: nop; 1: jnz 0; 3: syscall */
static const char loop[] = "\x90\x75\xfd\x0f\x05";

static struct tracer *begin_loop(struct handmade *made, struct tracer_options options,
				 uint64_t config)
{
	handmade_begin(made, &options, config, loop, sizeof(loop));
	tracer_enable(&made->tracer, LOW_CODE);
	return &made->tracer;
}

static void leave_loop(struct tracer *tracer)
{
	tracer_conditional(tracer, false);
	tracer_disable(tracer, 0);
}

/* Returns the true time of the branch that ends this round. */
static uint64_t run_round(struct tracer *tracer, uint64_t cycles)
{
	tracer_run(tracer, cycles);
	tracer_conditional(tracer, true);
	tracer_flush(tracer);
	return tracer_nanoseconds(tracer_tsc(tracer));
}

static void assert_times(const char *folder, const uint64_t *times, size_t count, uint64_t slack)
{
	char *printed =
		decode(folder, "--itrace=be --ns -F time,flags | grep jcc | tr -dc '0-9\\n'");

	ck_assert_uint_eq(test_count(printed, "\n"), count);
	for (size_t i = 0; i < count; i++) {
		uint64_t time = strtoull(printed, &printed, 10);

		ck_assert_uint_le(time, times[i] + 1);
		ck_assert_uint_ge(time, times[i] - slack);
	}
}

START_TEST(cycles_after_a_lone_cbr_have_the_new_frequency)
{
	struct handmade made;
	struct tracer *tracer = begin_loop(
		&made, (struct tracer_options){ .tsc = true, .cyc = true, .psb_period = 4096 }, 0);
	uint64_t times[4];

	for (size_t i = 0; i < AUXFLOW_COUNT(times); i++) {
		if (i == 2)
			tracer_frequency(tracer, TRACER_NOMINAL_RATIO / 2);
		times[i] = run_round(tracer, 2400);
	}
	leave_loop(tracer);
	assert_times(handmade_end(&made), times, AUXFLOW_COUNT(times), 2);
}

/* The MTC's eight bits then reach above the sixteen that TMA gives. */
START_TEST(a_long_mtc_period_makes_no_jump_in_time)
{
	for (unsigned int period = 9; period <= 15; period += 3) {
		struct tracer_options options = TRACER_DEFAULTS;
		uint64_t ticks = (uint64_t)TRACER_TSC_PER_CTC << period, times[300];
		struct handmade made;

		options.mtc_period = period;
		begin_loop(&made, options, 0);
		for (size_t i = 0; i < AUXFLOW_COUNT(times); i++) {
			times[i] = run_round(&made.tracer, ticks + 7);
			if (i % 37 == 0)
				tracer_psb(&made.tracer, LOW_CODE);
		}
		leave_loop(&made.tracer);
		assert_times(handmade_end(&made), times, AUXFLOW_COUNT(times), ticks / 2);
	}
}

START_TEST(decoding_resumes_at_the_fup_after_an_overflow)
{
	struct handmade made;
	struct tracer *tracer = begin_loop(&made, TRACER_DEFAULTS, 0);
	const char *printed;

	run_round(tracer, 10);
	tracer_overflow(tracer, HIGH_CODE + 1);
	run_round(tracer, 10);
	leave_loop(tracer);
	printed = decode(handmade_end(&made), EDGES);
	ck_assert_uint_eq(test_count(printed, "error"), 1);
	test_assert_contains(printed, "Overflow packet 0 => 7f1234560001 "
				      "7f1234560001 => 7f1234560000 7f1234560003 => 0 ");
}

START_TEST(events_from_before_an_overflow_come_first)
{
	struct handmade made;
	struct tracer *tracer = begin_loop(&made, TRACER_DEFAULTS, TRACER_CONFIG_POWER);

	leave_loop(tracer);
	tracer_packet(tracer, (struct pt_packet){ .type = ppt_exstop });
	tracer_packet(tracer, (struct pt_packet){ .type = ppt_pwrx, .payload.pwrx.interrupt = 1 });
	tracer_overflow(tracer, 0);
	tracer_enable(tracer, LOW_CODE);
	leave_loop(tracer);
	ck_assert_str_eq(decode(handmade_end(&made),
				"--itrace=bpe | grep -oE 'branches|exstop|pwrx|Overflow' | xargs"),
			 "branches branches exstop pwrx Overflow branches branches\n");
}

/* Leading pads move the PSB, so that the buffer needs no padding of its own after the cut. */
START_TEST(a_buffer_may_end_inside_a_psb)
{
	for (size_t kept = 1; kept < 36; kept += 2) {
		struct handmade made;
		struct tracer *tracer = begin_loop(&made, TRACER_DEFAULTS, 0);
		size_t size;

		run_round(tracer, 10);
		while ((size = tracer->bytes.length + kept) % 8)
			tracer_raw(tracer, "", 1);
		tracer_psb(tracer, LOW_CODE);
		test_assert_contains(decode(handmade_save(&made, size, 0), EDGES),
				     "0 => 400000 400001 => 400000");
	}
}

START_TEST(decoding_goes_on_after_an_unknown_cfe_type)
{
	struct handmade made;
	struct tracer *tracer = begin_loop(&made, TRACER_DEFAULTS, TRACER_CONFIG_EVENT_TRACE);
	const char *printed;

	tracer_raw(tracer, "\x02\x13\x9f\x00", 4);
	tracer_ip(tracer, ppt_fup, LOW_CODE + 1);
	run_round(tracer, 10);
	leave_loop(tracer);
	printed = decode(handmade_end(&made), "--itrace=bIe -F+flags");
	ck_assert_uint_eq(test_count(printed, "cfe:"), 1);
	ck_assert_uint_eq(test_count(printed, "jcc"), 1);
	ck_assert_uint_eq(test_count(printed, "error"), 0);
}

START_TEST(a_kcore_directory_without_tsc_has_samples)
{
	const char *folder = scenario_folder("no-tsc");
	const char *printed = decode(folder, "--itrace=be -F+flags");

	ck_assert_uint_eq(test_count(printed, " jcc "), count_in_truth(folder, "jcc"));
	test_assert_contains(printed, "__switch_to");
}

START_TEST(a_short_auxtrace_info_is_refused)
{
	const uint64_t words[10] = { 1, DATAFILE_PT_PMU, TRACER_TIME_SHIFT,
				     TRACER_TIME_MULTIPLIER };
	const struct perf_event_attr attr = { .type = DATAFILE_PT_PMU,
					      .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID };
	const char *folder = test_directory();
	struct datafile file = { 0 };

	datafile_add_event(&file, "intel_pt//", &attr, 1, 1);
	datafile_user_record(&file, AUXFLOW_RECORD_AUXTRACE_INFO, words, sizeof(words));
	datafile_save(&file, test_format("%s/perf.data", folder), DATAFILE_FILE);
	datafile_free(&file);
	test_assert_refused(folder, AUXFLOW " script", "AUXTRACE_INFO");
}

START_TEST(a_queue_index_of_all_ones_is_refused)
{
	struct handmade made;

	leave_loop(begin_loop(&made, TRACER_DEFAULTS, 0));
	test_assert_refused(handmade_save(&made, made.tracer.bytes.length, UINT32_MAX),
			    AUXFLOW " script", "perf.data");
}

static size_t longest_branch_stack(const char *folder, const char *arguments)
{
	const char *longest =
		decode(folder, test_format("%s -F brstack | awk '{ print NF }' | sort -n | tail -1",
					   arguments));

	return strtoul(longest, NULL, 10);
}

START_TEST(a_branch_stack_is_no_longer_than_asked_for)
{
	const char *folder = scenario_folder("cycles");

	ck_assert_uint_eq(longest_branch_stack(folder, "--itrace=i5000il3"), 3);
	ck_assert_uint_eq(longest_branch_stack(folder, "--itrace=L5"), 5);
}

START_TEST(injected_branch_stacks_read_back)
{
	const char *folder = scenario_folder("cycles");
	const char *fields = "-F hw:event,ip,brstack | grep cycles";

	test_output(folder,
		    AUXFLOW " inject -i perf.data -o stacks.data --vmlinux=vmlinux --itrace=L4");
	test_assert_contains(test_output(folder, PERF " evlist -v -i stacks.data | grep ^cycles"),
			     "BRANCH_STACK");
	ck_assert_uint_eq(
		test_count(decode(folder, test_format("-i stacks.data %s", fields)), "\n"),
		count_in_truth(folder, "+cycles"));
	assert_like_perf(folder, test_format("-i stacks.data %s", fields));
}

START_TEST(a_long_run_is_the_same_wherever_it_is_entered)
{
	enum {
		LENGTH = 4000
	};
	char *code = test_alloc(LENGTH + 2);
	struct handmade made;

	memset(code, 0x90, LENGTH);
	code[LENGTH] = 0x0f; /* syscall */
	code[LENGTH + 1] = 0x05;
	handmade_begin(&made, &TRACER_DEFAULTS, 0, code, LENGTH + 2);
	for (uint64_t step = 1; step < LENGTH; step *= 7) {
		tracer_enable(&made.tracer, LOW_CODE);
		for (uint64_t at = LOW_CODE + step; at < LOW_CODE + LENGTH; at += step)
			tracer_interrupt(&made.tracer, at, at);
		tracer_disable(&made.tracer, 0);
	}

	const char *folder = handmade_end(&made);

	ck_assert_uint_gt(assert_like_perf(folder, "--itrace=i3ibe -F ip,addr"), LENGTH);
	assert_same_at_any_speed(folder, "--itrace=i1ibe -F ip,addr");
}

TEST_SUITE("pitfalls", a_long_run_is_the_same_wherever_it_is_entered,
	   cycles_after_a_lone_cbr_have_the_new_frequency, a_long_mtc_period_makes_no_jump_in_time,
	   decoding_resumes_at_the_fup_after_an_overflow, events_from_before_an_overflow_come_first,
	   a_buffer_may_end_inside_a_psb, decoding_goes_on_after_an_unknown_cfe_type,
	   a_kcore_directory_without_tsc_has_samples, a_short_auxtrace_info_is_refused,
	   a_queue_index_of_all_ones_is_refused, a_branch_stack_is_no_longer_than_asked_for,
	   injected_branch_stacks_read_back)
