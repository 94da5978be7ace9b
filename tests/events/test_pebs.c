/* PEBS records inside a trace. */
#include "events/rig.h"

enum {
	LOADS = 10,
	STORES = 11
}; /* ids */
enum {
	REGISTERS = 1,
	BASIC = 4,
	MEMORY = 5,
	LBR = 8,
	XMM = 16
}; /* block types */

static void add_event(struct rig *rig, const char *name, uint64_t id, uint64_t config)
{
	struct perf_event_attr attr = rig->attr;

	attr.type = PERF_TYPE_RAW;
	attr.config = config;
	attr.aux_output = 1;
	attr.sample_period = 1000 + id;
	attr.sample_type |= PERF_SAMPLE_ADDR | PERF_SAMPLE_PERIOD | PERF_SAMPLE_REGS_INTR |
			    PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_WEIGHT_STRUCT |
			    PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_TRANSACTION;
	attr.sample_regs_intr = 0x3 | 1 << 8 | 1 << 16 | 3ULL << 32; /* ax, bx, ip, r8, xmm0 */
	datafile_add_event(&rig->file, name, &attr, id, 1);
}

static void assign_counter(struct rig *rig, uint64_t id, uint64_t counter)
{
	struct datafile_stamp stamp = rig->stamp;

	stamp.id = id;
	datafile_record(&rig->file, &stamp, PERF_RECORD_AUX_OUTPUT_HW_ID, &counter,
			sizeof(counter));
}

/* Loads are on counter 0 and stores on @store_counter. Tracing is on afterwards. */
static void begin(struct rig *rig, const char *cpuid, uint64_t store_counter)
{
	static const struct datafile_id ids[] = {
		{ RIG_ID, 0, -1, RIG_TID, 0, 0 },
		{ LOADS, 0, -1, RIG_TID, 0, 0 },
		{ STORES, 0, -1, RIG_TID, 0, 0 },
	};

	rig_open(rig, DATAFILE_PT_PMU, 0);
	rig->file.features[DATAFILE_CPUID].length = 0;
	datafile_put_string(&rig->file.features[DATAFILE_CPUID], cpuid);
	add_event(rig, "loads", LOADS, 0x5d0);
	add_event(rig, "stores", STORES, 0x6d0);
	datafile_id_index(&rig->file, ids, AUXFLOW_COUNT(ids));
	rig_start_pt(rig, &(struct datafile_pt_info){ 0 });
	assign_counter(rig, LOADS, 0);
	assign_counter(rig, STORES, store_counter);
	tracer_psb(&rig->tracer, 0);
	tracer_enable(&rig->tracer, RIG_START);
}

static void start_record(struct rig *rig, uint64_t counters)
{
	tracer_run(&rig->tracer, 500);
	tracer_conditional(&rig->tracer, true);
	rig_pebs_block(rig, BASIC);
	rig_pebs_item(rig, 0, RIG_START + 7);
	rig_pebs_item(rig, 1, counters);
	rig_pebs_item(rig, 2, tracer_tsc(&rig->tracer));
}

static void end_record(struct rig *rig)
{
	RIG_BYTES(rig, "\x02\x33");
}

static void add_all_blocks(struct rig *rig)
{
	rig_pebs_block(rig, REGISTERS);
	for (uint8_t item = 0; item < 18; item++)
		rig_pebs_item(rig, item, 0xa00 + item);
	rig_pebs_block(rig, XMM);
	rig_pebs_item(rig, 0, 0x1111);
	rig_pebs_item(rig, 1, 0x2222);
	rig_pebs_block(rig, LBR);
	rig_pebs_item(rig, 0, RIG_LOOP);
	rig_pebs_item(rig, 1, RIG_START);
	rig_pebs_item(rig, 2, 1ULL << 63 | 17);
	rig_pebs_item(rig, 3, RIG_CALL); /* an entry that lacks its other two items */
	rig_pebs_block(rig, MEMORY);
	rig_pebs_item(rig, 0, 0x7ffc1000);
	rig_pebs_item(rig, 2, 33ULL << 32 | 44);
	rig_pebs_item(rig, 3, 2ULL << 32 | 55);
}

static const char *record_mixture(void)
{
	static const uint64_t counters[] = { 1, 4, 5, 0, 2 };
	struct rig rig;

	begin(&rig, "GenuineIntel,6,150,1", 2);
	for (size_t i = 0; i < AUXFLOW_COUNT(counters); i++) {
		start_record(&rig, counters[i]);
		if (i == 0)
			add_all_blocks(&rig);
		end_record(&rig);
	}
	tracer_interrupt(&rig.tracer, RIG_START + 1, 0);
	return rig_save(&rig, DATAFILE_FILE);
}

START_TEST(counters_choose_events)
{
	struct test_outcome run =
		test_run(record_mixture(), "$AUXFLOW script --itrace=oe -F event");

	/* The last two records name no counter and an unknown one. */
	ck_assert_uint_eq(test_count(run.out, "loads"), 4);
	ck_assert_uint_eq(test_count(run.out, "stores"), 2);
	ck_assert_uint_eq(test_count(run.err, "do not say whose"), 1);
}

START_TEST(blocks_become_values)
{
	const char *folder = record_mixture();
	const char *fields = "-F raw:event,time,period,ip,addr,iregs,brstack,weight,ins_lat --ns";
	const char *text = test_output(folder, "$AUXFLOW script --itrace=o %s", fields);

	test_assert_contains(text, "AX:0xa02    BX:0xa05    IP:0xa01    R8:0xa0a");
	test_assert_contains(text, " 0x400010/0x400000/M/-/-/17");
	test_assert_contains(text, "7ffc1000              33              44");
	test_assert_same_as_perf(folder, test_format("--itrace=oe %s", fields), 0);
	test_assert_same_as_perf(folder, test_format("--itrace=ol4s1 %s", fields), 0);
}

static const char *record_sources(const char *cpuid)
{
	struct rig rig;

	begin(&rig, cpuid, 1);
	for (uint64_t info = 0; info < 256; info++) {
		start_record(&rig, 1);
		rig_pebs_block(&rig, MEMORY);
		rig_pebs_item(&rig, 1, info);
		end_record(&rig);
	}
	tracer_interrupt(&rig.tracer, RIG_START + 1, 0);
	return rig_save(&rig, DATAFILE_FILE);
}

START_TEST(data_sources)
{
	static const struct {
		const char *cpuid;
		size_t forwarded, locked;
	} cores[] = {
		{ "GenuineIntel,6,190,0", 16, 128 },
		{ "GenuineIntel,6,175,0", 32, 128 },
		{ "GenuineIntel,6,150,1", 0, 0 },
	};
	const char *arguments = "--itrace=o -F raw:data_src";

	for (size_t i = 0; i < AUXFLOW_COUNT(cores); i++) {
		const char *folder = record_sources(cores[i].cpuid);
		const char *text = test_output(folder, "$AUXFLOW script %s", arguments);

		ck_assert_uint_eq(test_count(text, "SNP Fwd"), cores[i].forwarded);
		ck_assert_uint_eq(test_count(text, "LCK Yes"), cores[i].locked);
		ck_assert_uint_eq(test_assert_same_as_perf(folder, arguments, 0), 256);
	}
}

START_TEST(an_impossible_counter_is_refused)
{
	struct rig rig;

	begin(&rig, "GenuineIntel,6,150,1", 64);
	test_assert_refused(rig_save(&rig, DATAFILE_FILE), "$AUXFLOW script --itrace=o",
			    "AUX_OUTPUT_HW_ID");
}

TEST_SUITE("pebs", counters_choose_events, blocks_become_values, data_sources,
	   an_impossible_counter_is_refused)
