/* VM time correlation: the result must be the trace that a guest without an offset would leave. */
#include "events/rig.h"

#define VMCS_PAYLOAD 0x1234
#define OFFSET 0xffffab0012345678
#define CORRELATE "$AUXFLOW inject -i perf.data --force --vm-time-correlation"

struct story {
	uint64_t offset;
	bool snapshots, damaged;
};

static void run(struct rig *rig)
{
	for (int i = 0; i < 20; i++) {
		tracer_run(&rig->tracer, 700);
		tracer_conditional(&rig->tracer, true);
	}
}

static void cross(struct rig *rig, bool into_guest, uint64_t offset)
{
	rig->tracer.context.non_root = into_guest;
	rig->tracer.context.tsc_offset = into_guest ? offset : 0;
	tracer_pip(&rig->tracer);
	tracer_far(&rig->tracer, RIG_START);
	run(rig);
}

static void begin(struct rig *rig, bool snapshots)
{
	rig_open(rig, DATAFILE_PT_PMU, 0);
	rig_start_pt(rig, &(struct datafile_pt_info){ .snapshot = snapshots });
	rig->tracer.context.has_pip = true;
	rig->tracer.context.vmcs = VMCS_PAYLOAD << 12;
}

static void guest_sleeps_and_samples(struct rig *rig, uint64_t offset)
{
	tracer_sleep_until(&rig->tracer, tracer_tsc(&rig->tracer) + 5000);
	tracer_timestamp(&rig->tracer);
	rig_pebs_block(rig, 4);
	rig_pebs_item(rig, 2, tracer_tsc(&rig->tracer) + offset);
	RIG_BYTES(rig, "\x02\x33");
	run(rig);
}

static const char *record(struct story story)
{
	struct rig rig;

	begin(&rig, story.snapshots);
	tracer_psb(&rig.tracer, 0);
	tracer_enable(&rig.tracer, RIG_START);
	for (int round = 0; round < 3; round++) {
		tracer_psb(&rig.tracer, RIG_START);
		run(&rig);
		cross(&rig, true, story.offset);
		if (story.damaged && round == 1)
			RIG_BYTES(&rig, "\x02\xff");
		tracer_psb(&rig.tracer, RIG_START);
		guest_sleeps_and_samples(&rig, story.offset);
		tracer_overflow(&rig.tracer, RIG_START);
		tracer_disable(&rig.tracer, 0);
		tracer_psb(&rig.tracer, 0); /* with no PIP to tell the side */
		tracer_enable(&rig.tracer, RIG_START);
		cross(&rig, false, 0);
		rig_cut(&rig, 0);
	}
	return rig_save(&rig, DATAFILE_FILE);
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
	struct rig rig;

	begin(&rig, false);
	rig.tracer.context.non_root = true;
	rig.tracer.context.tsc_offset = OFFSET;
	tracer_enable(&rig.tracer, RIG_START);
	tracer_psb(&rig.tracer, RIG_START);
	guest_sleeps_and_samples(&rig, OFFSET);
	RIG_BYTES(&rig, "\x19\x01\0\0\0\0\0\0");
	run(&rig);
	ck_assert_str_eq(test_output(rig_save(&rig, DATAFILE_FILE), CORRELATE "=dry-run 2>&1"),
			 "ERROR: First TSC, unknown TSC Offset\n"
			 "ERROR: Unknown TSC Offset for VMCS 0x1234\n"
			 "ERROR: TSC without TMA\n"
			 "Timestamp out of range\n");
}

START_TEST(bad_input_is_refused)
{
	const char *folder = record((struct story){ 0 });
	struct rig rig;

	test_assert_refused(folder, CORRELATE "=soon", "no TSC offset at 'soon'");
	test_assert_refused(folder, CORRELATE "=5:6,0", "no VMCS at ',0'");
	rig_open(&rig, DATAFILE_PT_PMU, 0);
	test_assert_refused(rig_save(&rig, DATAFILE_FILE), CORRELATE, "needs an Intel PT trace");
	rig_open(&rig, DATAFILE_PT_PMU, 0);
	rig.file.events[0].attr.config &= ~TRACER_CONFIG_MTC;
	rig_start_pt(&rig, &(struct datafile_pt_info){ 0 });
	test_assert_refused(rig_save(&rig, DATAFILE_FILE), CORRELATE, "MTC packets");
}

TEST_SUITE("correlate", finds_the_offset, takes_the_offset, loses_nothing_to_damage_or_snapshots,
	   a_dry_run_changes_nothing, a_second_run_changes_nothing,
	   guests_with_the_hosts_time_are_left_alone, an_interrupted_run_counts_for_nothing,
	   doubts_are_reported, bad_input_is_refused)
