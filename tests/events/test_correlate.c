/* VM time correlation: the result must be the trace that a guest without an offset would leave. */
#include "events/builder.h"

#define VMCS_PAYLOAD 0x1234
#define OFFSET 0xffffab0012345678
#define CORRELATE "$AUXFLOW inject -i perf.data --force --vm-time-correlation"

struct story {
	uint64_t offset;
	bool snapshots, damaged;
};

static void run(struct builder *builder)
{
	for (int i = 0; i < 20; i++) {
		tracer_run(&builder->tracer, 700);
		tracer_conditional(&builder->tracer, true);
	}
}

static void cross(struct builder *builder, bool into_guest, uint64_t offset)
{
	builder->tracer.context.non_root = into_guest;
	builder->tracer.context.tsc_offset = into_guest ? offset : 0;
	tracer_pip(&builder->tracer);
	tracer_far(&builder->tracer, CODE_START);
	run(builder);
}

static void begin(struct builder *builder, bool snapshots)
{
	builder_open(builder, DATAFILE_PT_PMU, 0);
	builder_start_pt(builder, &(struct datafile_pt_info){ .snapshot = snapshots });
	builder->tracer.context.has_pip = true;
	builder->tracer.context.vmcs = VMCS_PAYLOAD << 12;
}

static void guest_sleeps_and_samples(struct builder *builder, uint64_t offset)
{
	tracer_sleep_until(&builder->tracer, tracer_tsc(&builder->tracer) + 5000);
	tracer_timestamp(&builder->tracer);
	builder_pebs_block(builder, 4);
	builder_pebs_item(builder, 2, tracer_tsc(&builder->tracer) + offset);
	BUILDER_BYTES(builder, "\x02\x33");
	run(builder);
}

static const char *record(struct story story)
{
	struct builder builder;

	begin(&builder, story.snapshots);
	tracer_psb(&builder.tracer, 0);
	tracer_enable(&builder.tracer, CODE_START);
	for (int round = 0; round < 3; round++) {
		tracer_psb(&builder.tracer, CODE_START);
		run(&builder);
		cross(&builder, true, story.offset);
		if (story.damaged && round == 1)
			BUILDER_BYTES(&builder, "\x02\xff");
		tracer_psb(&builder.tracer, CODE_START);
		guest_sleeps_and_samples(&builder, story.offset);
		tracer_overflow(&builder.tracer, CODE_START);
		tracer_disable(&builder.tracer, 0);
		tracer_psb(&builder.tracer, 0); /* with no PIP to tell the side */
		tracer_enable(&builder.tracer, CODE_START);
		cross(&builder, false, 0);
		builder_cut(&builder, 0);
	}
	return builder_save(&builder, DATAFILE_FILE);
}

static void assert_corrected(struct story story, const char *option, const char *report)
{
	const char *folder = record(story);
	struct test_outcome outcome = test_run(folder, CORRELATE "%s", option);
	const char *dump = "$AUXFLOW script -D | grep -E ' (TSC|BIP) 0x'";

	ck_assert_msg(outcome.status == 0, "%s", outcome.err);
	ck_assert_str_eq(outcome.err, report);
	story.offset = 0;
	test_assert_same_text(test_output(record(story), "%s", dump),
			      test_output(folder, "%s", dump));
}

START_TEST(finds_the_offset)
{
	assert_corrected((struct story){ .offset = OFFSET }, "",
			 "VMCS: 0x1234  TSC Offset 0xffffab0012345678\n");
}

START_TEST(takes_the_offset)
{
	assert_corrected((struct story){ .offset = OFFSET }, "=0xffffab0012345678", "");
	assert_corrected((struct story){ .offset = OFFSET },
			 "='5:7 0xffffab0012345678 : 8, 0x1234 9'", "");
}

/* perf stops at damage, and blanks snapshots. */
START_TEST(loses_nothing_to_damage_or_snapshots)
{
	const char *option = "=0xffffab0012345678:0x1234";

	assert_corrected((struct story){ .offset = OFFSET, .damaged = true }, option, "");
	assert_corrected((struct story){ .offset = OFFSET, .snapshots = true }, option, "");
}

START_TEST(a_dry_run_changes_nothing)
{
	const char *text =
		test_output(record((struct story){ .offset = OFFSET }),
			    "cp perf.data old && " CORRELATE "=dry-run 2>&1 && cmp old perf.data");

	test_assert_contains(text, "TSC Offset 0xffffab0012345678");
}

START_TEST(a_second_run_changes_nothing)
{
	static const char *const options[] = { "", "=0xffffab0012345678", "=5:0x1234" };

	for (size_t first = 0; first < AUXFLOW_COUNT(options); first++) {
		const char *folder = record((struct story){ .offset = OFFSET });

		test_output(folder, "chmod 640 perf.data && " CORRELATE "%s && cp perf.data once",
			    options[first]);
		for (size_t second = 0; second < AUXFLOW_COUNT(options); second++)
			test_assert_refused(folder, test_format(CORRELATE "%s", options[second]),
					    "corrected already");
		ck_assert_str_eq(test_output(folder, "cmp once perf.data && stat -c %%a perf.data"),
				 "640\n");
		test_assert_contains(test_output(folder, "$PERF script -D"), " TSC 0x");
		test_output(folder, "$AUXFLOW inject -i once -o perf.data");
		test_assert_refused(folder, CORRELATE, "corrected already");
	}
}

/* This is what perf's own correlation leaves. */
START_TEST(guests_with_the_hosts_time_are_left_alone)
{
	const char *text = test_output(record((struct story){ 0 }),
				       "cp perf.data old && " CORRELATE
				       "=0xffffab0012345678 2>&1 && cmp old perf.data");

	test_assert_contains(text, "have the host's time already");
}

START_TEST(an_interrupted_run_counts_for_nothing)
{
	const char *folder = record((struct story){ .offset = OFFSET });

	test_output(folder, "cp perf.data raw");
	ck_assert_int_ne(test_run(folder, "ulimit -f 1; " CORRELATE).status, 0);
	test_output(folder, "cmp raw perf.data && " CORRELATE " && ! cmp raw perf.data");
}

START_TEST(doubts_are_reported)
{
	struct builder builder;

	begin(&builder, false);
	builder.tracer.context.non_root = true;
	builder.tracer.context.tsc_offset = OFFSET;
	tracer_enable(&builder.tracer, CODE_START);
	tracer_psb(&builder.tracer, CODE_START);
	guest_sleeps_and_samples(&builder, OFFSET);
	BUILDER_BYTES(&builder, "\x19\x01\0\0\0\0\0\0");
	run(&builder);
	ck_assert_str_eq(
		test_output(builder_save(&builder, DATAFILE_FILE), CORRELATE "=dry-run 2>&1"),
		"ERROR: First TSC, unknown TSC Offset\n"
		"ERROR: Unknown TSC Offset for VMCS 0x1234\n"
		"ERROR: TSC without TMA\n"
		"Timestamp out of range\n");
}

START_TEST(bad_input_is_refused)
{
	const char *folder = record((struct story){ 0 });
	struct builder builder;

	test_assert_refused(folder, CORRELATE "=soon", "no TSC offset at 'soon'");
	test_assert_refused(folder, CORRELATE "=5:6,0", "no VMCS at ',0'");
	builder_open(&builder, DATAFILE_PT_PMU, 0);
	test_assert_refused(builder_save(&builder, DATAFILE_FILE), CORRELATE,
			    "needs an Intel PT trace");
	builder_open(&builder, DATAFILE_PT_PMU, 0);
	builder.file.events[0].attr.config &= ~TRACER_CONFIG_MTC;
	builder_start_pt(&builder, &(struct datafile_pt_info){ 0 });
	test_assert_refused(builder_save(&builder, DATAFILE_FILE), CORRELATE, "MTC packets");
}

TEST_SUITE("correlate", finds_the_offset, takes_the_offset, loses_nothing_to_damage_or_snapshots,
	   a_dry_run_changes_nothing, a_second_run_changes_nothing,
	   guests_with_the_hosts_time_are_left_alone, an_interrupted_run_counts_for_nothing,
	   doubts_are_reported, bad_input_is_refused)
