/* The samples that pt-events and pt-marks make, against what was written and against perf. */
#include "events/rig.h"

#define FIELDS "-F event,flags,ip,addr,synth"

static void loop(struct rig *rig, int rounds)
{
	for (int round = 1; round <= rounds; round++) {
		tracer_run(&rig->tracer, 300);
		tracer_conditional(&rig->tracer, true);
	}
}

static void sleep_and_wake(struct rig *rig)
{
	RIG_BYTES(rig, "\x02\xc2\x21\0\0\0\x01\0\0\0"); /* MWAIT */
	RIG_BYTES(rig, "\x02\x22\x80\x21");		/* PWRE */
	RIG_BYTES(rig, "\x02\xe2");			/* EXSTOP */
	tracer_ip(&rig->tracer, ppt_fup, RIG_START + 3);
	tracer_sleep_until(&rig->tracer, tracer_tsc(&rig->tracer) + 100000);
	tracer_timestamp(&rig->tracer);
	tracer_frequency(&rig->tracer, 30);
	RIG_BYTES(rig, "\x02\xa2\x65\x01\0\0\0"); /* PWRX */
}

static void mark_transaction(struct rig *rig, bool inside, uint64_t ip)
{
	rig->tracer.context.in_transaction = inside;
	tracer_raw(&rig->tracer, (uint8_t[]){ 0x99, 0x20 | inside }, 2);
	tracer_ip(&rig->tracer, ppt_fup, ip);
}

static void fault(struct rig *rig)
{
	RIG_BYTES(rig, "\x02\x53\x00\xef\xbe\xad\xde\0\0\0\0"); /* EVD: the faulting address */
	RIG_BYTES(rig, "\x02\x13\x01\x0e");			/* CFE: interrupt 14 */
	tracer_interrupt(&rig->tracer, RIG_START + 5, RIG_START + 8);
}

/* Writes a value, turns interrupts off with CLI, and on again with a branch. */
static void leave_loop(struct rig *rig)
{
	struct tracer *tracer = &rig->tracer;

	tracer_conditional(tracer, false);
	RIG_BYTES(rig, "\x02\x92\x78\x56\x34\x12");
	tracer_ip(tracer, ppt_fup, RIG_PTWRITE);
	tracer->context.interrupt_flag = false;
	tracer_mode_exec(tracer);
	tracer_ip(tracer, ppt_fup, RIG_CLI);
	tracer->context.interrupt_flag = true;
	tracer_mode_exec(tracer);
	tracer_far(tracer, RIG_START);
}

static const char *record(bool with_rare_events)
{
	uint64_t config = TRACER_CONFIG_POWER | TRACER_CONFIG_EVENT_TRACE | TRACER_CONFIG_PTWRITE;
	struct rig rig;

	rig_open(&rig, DATAFILE_PT_PMU, with_rare_events ? config : 0);
	rig_start_pt(&rig, &(struct datafile_pt_info){ .has_event_trace = with_rare_events });
	rig.tracer.context.interrupt_flag = with_rare_events;
	tracer_psb(&rig.tracer, 0);
	RIG_BYTES(&rig, "\x02\x32\x01\0\0\0\0\0\0\x80"); /* a PTWRITE while tracing is off */
	tracer_enable(&rig.tracer, RIG_START);
	loop(&rig, 10);
	if (with_rare_events) {
		sleep_and_wake(&rig);
		loop(&rig, 2);
		fault(&rig);
		leave_loop(&rig);
	}
	mark_transaction(&rig, true, RIG_START + 2);
	loop(&rig, 2);
	mark_transaction(&rig, false, RIG_START + 4);
	tracer_psb(&rig.tracer, RIG_START + 6);
	loop(&rig, 2);
	tracer_interrupt(&rig.tracer, RIG_START + 1, 0);
	return rig_save(&rig, DATAFILE_FILE);
}

static const char *print(const char *folder, const char *letters)
{
	const char *text = test_output(folder, "$AUXFLOW script --itrace=%s " FIELDS, letters);

	ck_assert_uint_eq(test_count(text, "error"), 0);
	return text;
}

START_TEST(power)
{
	const char *text = print(record(true), "pe");

	test_assert_contains(text, "hints: 0x21 extensions: 0x1");
	test_assert_contains(text, "hw: 1 cstate: 2 sub-cstate: 1");
	test_assert_contains(text, "deepest cstate: 5 last cstate: 6 wake reason: 0x1");
	test_assert_contains(text, "cbr: 30 freq: 3000 MHz (125%)");
	ck_assert_uint_eq(test_count(text, "exstop:"), 1);
	ck_assert_uint_eq(test_count(text, "psb offs"), 2);
	ck_assert_uint_eq(test_count(text, "freq:"), 2); /* the second PSB+ repeats the ratio */
}

START_TEST(marks)
{
	const char *text = print(record(true), "xwe");

	test_assert_contains(text, "IP: 1 payload: 0x12345678");
	test_assert_contains(text, "IP: 0 payload: 0x8000000000000001");
	ck_assert_uint_eq(test_count(text, "transactions:"), 2);
}

START_TEST(interrupts)
{
	const char *text = print(record(true), "Ie");

	test_assert_contains(text, "cfe: INTR IP: 1 vector: 14 PFA: 0xdeadbeef");
	test_assert_contains(text, "IFLAG: 1->0 non branch");
	test_assert_contains(text, "IFLAG: 0->1 via branch");
}

START_TEST(only_events_that_the_trace_can_hold)
{
	const char *folder = record(false);

	ck_assert_str_eq(print(folder, "Ie"), "");
	test_assert_same_as_perf(folder, "--itrace=pxwIe", 0);
}

START_TEST(order_and_flags_are_perfs)
{
	const char *folder = record(true);

	ck_assert_uint_gt(test_assert_same_as_perf(folder, "--itrace=i1ibxwpIe " FIELDS, 0), 200);
	test_assert_same_as_perf(folder, "--itrace=xwpIgl4 -F+brstack --ns", 0);
}

START_TEST(quirk_skipping_defers_cbr)
{
	const char *folder = record(true);

	for (int skip = 1; skip < 32; skip += 3)
		test_assert_same_as_perf(folder, test_format("--itrace=bxwpIs%d " FIELDS, skip), 0);
	test_assert_same_as_perf(folder, "--itrace=ps6 " FIELDS, 0);
	test_assert_contains(print(folder, "bps10"), "cbr: 24");
}

TEST_SUITE("packets", power, marks, interrupts, only_events_that_the_trace_can_hold,
	   order_and_flags_are_perfs, quirk_skipping_defers_cbr)
