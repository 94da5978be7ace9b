/* The samples that pt-events and pt-marks make, against what was written and against perf. */
#include "events/builder.h"

#define FIELDS "-F event,flags,ip,addr,synth"

static void loop(struct builder *builder, int rounds)
{
	for (int round = 1; round <= rounds; round++) {
		tracer_run(&builder->tracer, 300);
		tracer_conditional(&builder->tracer, true);
	}
}

static void sleep_and_wake(struct builder *builder)
{
	BUILDER_BYTES(builder, "\x02\xc2\x21\0\0\0\x01\0\0\0"); /* MWAIT */
	BUILDER_BYTES(builder, "\x02\x22\x80\x21");		/* PWRE */
	BUILDER_BYTES(builder, "\x02\xe2");			/* EXSTOP */
	tracer_ip(&builder->tracer, ppt_fup, CODE_START + 3);
	tracer_sleep_until(&builder->tracer, tracer_tsc(&builder->tracer) + 100000);
	tracer_timestamp(&builder->tracer);
	tracer_frequency(&builder->tracer, 30);
	BUILDER_BYTES(builder, "\x02\xa2\x65\x01\0\0\0"); /* PWRX */
}

static void mark_transaction(struct builder *builder, bool inside, uint64_t ip)
{
	builder->tracer.context.in_transaction = inside;
	tracer_raw(&builder->tracer, (uint8_t[]){ 0x99, 0x20 | inside }, 2);
	tracer_ip(&builder->tracer, ppt_fup, ip);
}

static void fault(struct builder *builder)
{
	BUILDER_BYTES(builder,
		      "\x02\x53\x00\xef\xbe\xad\xde\0\0\0\0"); /* EVD: the faulting address */
	BUILDER_BYTES(builder, "\x02\x13\x01\x0e");	       /* CFE: interrupt 14 */
	tracer_interrupt(&builder->tracer, CODE_START + 5, CODE_START + 8);
}

/* Writes a value, turns interrupts off with CLI, and on again with a branch. */
static void leave_loop(struct builder *builder)
{
	struct tracer *tracer = &builder->tracer;

	tracer_conditional(tracer, false);
	BUILDER_BYTES(builder, "\x02\x92\x78\x56\x34\x12");
	tracer_ip(tracer, ppt_fup, CODE_PTWRITE);
	tracer->context.interrupt_flag = false;
	tracer_mode_exec(tracer);
	tracer_ip(tracer, ppt_fup, CODE_CLI);
	tracer->context.interrupt_flag = true;
	tracer_mode_exec(tracer);
	tracer_far(tracer, CODE_START);
}

static const char *record(bool with_rare_events)
{
	uint64_t config = TRACER_CONFIG_POWER | TRACER_CONFIG_EVENT_TRACE | TRACER_CONFIG_PTWRITE;
	struct builder builder;

	builder_open(&builder, DATAFILE_PT_PMU, with_rare_events ? config : 0);
	builder_start_pt(&builder,
			 &(struct datafile_pt_info){ .has_event_trace = with_rare_events });
	builder.tracer.context.interrupt_flag = with_rare_events;
	tracer_psb(&builder.tracer, 0);
	BUILDER_BYTES(&builder,
		      "\x02\x32\x01\0\0\0\0\0\0\x80"); /* a PTWRITE while tracing is off */
	tracer_enable(&builder.tracer, CODE_START);
	loop(&builder, 10);
	if (with_rare_events) {
		sleep_and_wake(&builder);
		loop(&builder, 2);
		fault(&builder);
		leave_loop(&builder);
	}
	mark_transaction(&builder, true, CODE_START + 2);
	loop(&builder, 2);
	mark_transaction(&builder, false, CODE_START + 4);
	tracer_psb(&builder.tracer, CODE_START + 6);
	loop(&builder, 2);
	tracer_interrupt(&builder.tracer, CODE_START + 1, 0);
	return builder_save(&builder, DATAFILE_FILE);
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
