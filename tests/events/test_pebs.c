/* PEBS records inside a trace. */
#include "events/builder.h"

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

static void add_event(struct builder *builder, const char *name, uint64_t id, uint64_t config)
{
	struct perf_event_attr attr = builder->attr;

	attr.type = PERF_TYPE_RAW;
	attr.config = config;
	attr.aux_output = 1;
	attr.sample_period = 1000 + id;
	attr.sample_type |= PERF_SAMPLE_ADDR | PERF_SAMPLE_PERIOD | PERF_SAMPLE_REGS_INTR |
			    PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_WEIGHT_STRUCT |
			    PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_TRANSACTION;
	attr.sample_regs_intr = 0x3 | 1 << 8 | 1 << 16 | 3ULL << 32; /* ax, bx, ip, r8, xmm0 */
	datafile_add_event(&builder->file, name, &attr, id, 1);
}

static void assign_counter(struct builder *builder, uint64_t id, uint64_t counter)
{
	struct datafile_stamp stamp = builder->stamp;

	stamp.id = id;
	datafile_record(&builder->file, &stamp, PERF_RECORD_AUX_OUTPUT_HW_ID, &counter,
			sizeof(counter));
}

/* Loads are on counter 0 and stores on @store_counter. Tracing is on afterwards. */
static void begin(struct builder *builder, const char *cpuid, uint64_t store_counter)
{
	static const struct datafile_id ids[] = {
		{ BUILDER_ID, 0, -1, BUILDER_TID, 0, 0 },
		{ LOADS, 0, -1, BUILDER_TID, 0, 0 },
		{ STORES, 0, -1, BUILDER_TID, 0, 0 },
	};

	builder_open(builder, DATAFILE_PT_PMU, 0);
	builder->file.features[DATAFILE_CPUID].length = 0;
	datafile_put_string(&builder->file.features[DATAFILE_CPUID], cpuid);
	add_event(builder, "loads", LOADS, 0x5d0);
	add_event(builder, "stores", STORES, 0x6d0);
	datafile_id_index(&builder->file, ids, AUXFLOW_COUNT(ids));
	builder_start_pt(builder, &(struct datafile_pt_info){ 0 });
	assign_counter(builder, LOADS, 0);
	assign_counter(builder, STORES, store_counter);
	tracer_psb(&builder->tracer, 0);
	tracer_enable(&builder->tracer, CODE_START);
}

static void start_record(struct builder *builder, uint64_t counters)
{
	tracer_run(&builder->tracer, 500);
	tracer_conditional(&builder->tracer, true);
	builder_pebs_block(builder, BASIC);
	builder_pebs_item(builder, 0, CODE_START + 7);
	builder_pebs_item(builder, 1, counters);
	builder_pebs_item(builder, 2, tracer_tsc(&builder->tracer));
}

static void end_record(struct builder *builder)
{
	BUILDER_BYTES(builder, "\x02\x33");
}

static void add_all_blocks(struct builder *builder)
{
	builder_pebs_block(builder, REGISTERS);
	for (uint8_t item = 0; item < 18; item++)
		builder_pebs_item(builder, item, 0xa00 + item);
	builder_pebs_block(builder, XMM);
	builder_pebs_item(builder, 0, 0x1111);
	builder_pebs_item(builder, 1, 0x2222);
	builder_pebs_block(builder, LBR);
	builder_pebs_item(builder, 0, CODE_LOOP);
	builder_pebs_item(builder, 1, CODE_START);
	builder_pebs_item(builder, 2, 1ULL << 63 | 17);
	builder_pebs_item(builder, 3, CODE_CALL); /* an entry that lacks its other two items */
	builder_pebs_block(builder, MEMORY);
	builder_pebs_item(builder, 0, 0x7ffc1000);
	builder_pebs_item(builder, 2, 33ULL << 32 | 44);
	builder_pebs_item(builder, 3, 2ULL << 32 | 55);
}

static const char *record_mixture(void)
{
	static const uint64_t counters[] = { 1, 4, 5, 0, 2 };
	struct builder builder;

	begin(&builder, "GenuineIntel,6,150,1", 2);
	for (size_t i = 0; i < AUXFLOW_COUNT(counters); i++) {
		start_record(&builder, counters[i]);
		if (i == 0)
			add_all_blocks(&builder);
		end_record(&builder);
	}
	tracer_interrupt(&builder.tracer, CODE_START + 1, 0);
	return builder_save(&builder, DATAFILE_FILE);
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
	struct builder builder;

	begin(&builder, cpuid, 1);
	for (uint64_t info = 0; info < 256; info++) {
		start_record(&builder, 1);
		builder_pebs_block(&builder, MEMORY);
		builder_pebs_item(&builder, 1, info);
		end_record(&builder);
	}
	tracer_interrupt(&builder.tracer, CODE_START + 1, 0);
	return builder_save(&builder, DATAFILE_FILE);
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
	struct builder builder;

	begin(&builder, "GenuineIntel,6,150,1", 64);
	test_assert_refused(builder_save(&builder, DATAFILE_FILE), "$AUXFLOW script --itrace=o",
			    "AUX_OUTPUT_HW_ID");
}

TEST_SUITE("pebs", counters_choose_events, blocks_become_values, data_sources,
	   an_impossible_counter_is_refused)
