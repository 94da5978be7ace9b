/* -D, --header and --show-*-events, against the installed perf. */
#include "fixture.h"
#include "perfdata/write/encode.h"

#include <libgen.h>
#include <linux/bpf.h>
#include <stdlib.h>

#define WORDS(...) (const uint64_t[]){ __VA_ARGS__ }, sizeof((const uint64_t[]){ __VA_ARGS__ })
#define THREAD ((uint64_t)FIXTURE_PID << 32 | FIXTURE_PID)

static const char *save(struct datafile *file, enum datafile_form form)
{
	return dirname(test_format("%s", fixture_save(file, form)));
}

static bool perf_has_libbpf(void)
{
	return test_count(test_output(NULL, "$PERF version --build-options | tr -d ' '"),
			  "\nbpf:[on]");
}

static void add_bpf_event(struct datafile *file)
{
	datafile_record(file, fixture_trailer(1, 17), PERF_RECORD_BPF_EVENT, WORDS(0x500000002, 0));
}

static void add_kernel_records(struct datafile *file)
{
	struct datafile_map map = { FIXTURE_PID, FIXTURE_PID, 0x400000, 0x1000, 0, "/missing" };
	struct datafile_stamp with_id = *fixture_trailer(1, 4), out = *fixture_trailer(1, 5);

	with_id.misc |= PERF_RECORD_MISC_MMAP_BUILD_ID;
	out.misc |= PERF_RECORD_MISC_SWITCH_OUT | PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
	datafile_comm(file, fixture_trailer(1, 1), "name");
	datafile_mmap(file, fixture_trailer(1, 2), &map);
	datafile_mmap2(file, fixture_trailer(1, 3), &map);
	datafile_record(file, &with_id, PERF_RECORD_MMAP2,
			WORDS(THREAD, 0x5000, 0x1000, 0, 0xabcdef0100000014, 2, 3, 7, '/'));
	datafile_switch(file, &out, 8, 9);
	datafile_record(file, fixture_trailer(1, 6), PERF_RECORD_SWITCH, NULL, 0);
	datafile_fork(file, fixture_trailer(1, 7), 8, 8);
	datafile_itrace_start(file, fixture_trailer(1, 8));
	datafile_aux_written(file, fixture_trailer(1, 9), 16, 32, 7);
	datafile_record(file, fixture_trailer(1, 10), PERF_RECORD_LOST, WORDS(1, 12));
	datafile_record(file, fixture_trailer(1, 11), PERF_RECORD_LOST_SAMPLES, WORDS(3));
	datafile_record(file, fixture_trailer(1, 12), PERF_RECORD_THROTTLE, WORDS(12, 1, 1));
	datafile_record(file, fixture_trailer(1, 13), PERF_RECORD_READ, WORDS(THREAD, 55));
	datafile_record(file, fixture_trailer(1, 14), PERF_RECORD_NAMESPACES,
			WORDS(THREAD, 7, 3, 1, 3, 2, 3, 3, 3, 4, 3, 5, 3, 6, 3, 7));
	datafile_record(file, fixture_trailer(1, 15), PERF_RECORD_CGROUP, WORDS(21, '/'));
	datafile_record(file, fixture_trailer(1, 16), PERF_RECORD_KSYMBOL,
			WORDS(0xffffffffc0000000, 0x200000040, 'k'));
	if (perf_has_libbpf())
		add_bpf_event(file);
	datafile_record(file, fixture_trailer(1, 18), PERF_RECORD_TEXT_POKE,
			WORDS(0xffffffffc0000008, 0x9090909000120002, 5, 6));
	datafile_record(file, fixture_trailer(1, 19), PERF_RECORD_AUX_OUTPUT_HW_ID, WORDS(2));
	datafile_exit(file, fixture_trailer(1, 20), 1);
}

static void add_user_records(struct datafile *file)
{
	datafile_time_conversion(file);
	datafile_id_index(file, &(struct datafile_id){ .id = 2, .queue = 1, .cpu = 1, .tid = -1 },
			  1);
	datafile_user_record(file, AUXFLOW_RECORD_EVENT_UPDATE, WORDS(EVENT_UPDATE_UNIT, 1, 's'));
	datafile_user_record(file, AUXFLOW_RECORD_EVENT_UPDATE, WORDS(EVENT_UPDATE_NAME, 1, 'n'));
	datafile_user_record(file, AUXFLOW_RECORD_EVENT_UPDATE,
			     WORDS(EVENT_UPDATE_SCALE, 1, 0x3fe0000000000000));
	/* CPUs as a list, as a mask and as a range. */
	datafile_user_record(file, AUXFLOW_RECORD_EVENT_UPDATE,
			     WORDS(EVENT_UPDATE_CPUS, 1, 0x0001000000030000, 5));
	datafile_user_record(file, AUXFLOW_RECORD_EVENT_UPDATE,
			     WORDS(EVENT_UPDATE_CPUS, 1, 0x00ed000400010001, 0));
	datafile_user_record(file, AUXFLOW_RECORD_CPU_MAP, WORDS(0x0003000100000002));
	datafile_user_record(file, AUXFLOW_RECORD_THREAD_MAP, WORDS(2, 7, 'a', 0, 8, 'b', 0));
	datafile_user_record(file, AUXFLOW_RECORD_FINISHED_INIT, NULL, 0);
	datafile_finish_round(file);
}

START_TEST(every_record_prints_as_in_perf)
{
	struct datafile file = fixture_start(0);

	add_user_records(&file);
	add_kernel_records(&file);

	const char *folder = save(&file, DATAFILE_FILE);
	const char *shown =
		"--show-task-events --show-mmap-events --show-switch-events --show-lost-events "
		"--show-namespace-events --show-cgroup-events --show-text-poke-events";

	ck_assert_uint_gt(test_assert_same_as_perf(folder, "--symfs=. -D", 0), 200);
	ck_assert_uint_gt(test_assert_same_as_perf(folder, test_format("--symfs=. %s", shown), 0),
			  15);
	test_assert_same_as_perf(folder, test_format("--symfs=. -D %s --show-round-events", shown),
				 0);
	test_assert_same_as_perf(folder, "--symfs=. --dump-unsorted-raw-trace", 0);
}

static struct perf_event_attr random_attr(uint64_t *seed)
{
	const uint64_t optional =
		PERF_SAMPLE_ADDR | PERF_SAMPLE_READ | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_ID |
		PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_RAW | PERF_SAMPLE_BRANCH_STACK |
		PERF_SAMPLE_REGS_USER | PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_TRANSACTION |
		PERF_SAMPLE_REGS_INTR | PERF_SAMPLE_PHYS_ADDR | PERF_SAMPLE_CGROUP |
		PERF_SAMPLE_DATA_PAGE_SIZE | PERF_SAMPLE_CODE_PAGE_SIZE | PERF_SAMPLE_AUX;
	static const uint64_t weights[] = { 0, PERF_SAMPLE_WEIGHT, PERF_SAMPLE_WEIGHT_STRUCT };
	static const uint64_t stacks[] = { PERF_SAMPLE_BRANCH_ANY, PERF_SAMPLE_BRANCH_HW_INDEX,
					   PERF_SAMPLE_BRANCH_CALL_STACK };
	struct perf_event_attr attr = fixture_attr((test_random_below(seed, 1 << 25) & optional) |
						   TEST_PICK(seed, weights));

	/* With both, perf would unwind the stack. */
	if (!(attr.sample_type & PERF_SAMPLE_REGS_USER))
		attr.sample_type |= PERF_SAMPLE_STACK_USER;
	if (attr.sample_type & PERF_SAMPLE_BRANCH_STACK)
		attr.branch_sample_type = TEST_PICK(seed, stacks);
	attr.read_format = PERF_FORMAT_ID | test_random_below(seed, 32);
	attr.sample_regs_user = 0x105;
	attr.sample_regs_intr = UINT64_C(3) << 34 | 0x800000;
	return attr;
}

/* perf's dump also judges the encoder here, since a misplaced field would shift all after it. */
START_TEST(every_sample_field_prints_as_in_perf)
{
	static const uint64_t chain[] = { PERF_CONTEXT_USER, 0x401000, 0x402000 };
	static const struct auxflow_branch branches[] = { { 1, 2, 0x2400151 },
							  { 3, 4, 0x4f0000e } };
	uint64_t seed = test_seed();
	struct datafile file = { 0 };

	datafile_describe_host(&file, 1);
	for (uint64_t id = 1; id <= 40; id++) {
		struct perf_event_attr attr = random_attr(&seed);
		struct auxflow_values values = {
			.id = id,
			.time = id,
			.pid = 7,
			.tid = 7,
			.misc = PERF_RECORD_MISC_USER,
			.ip = 0x401000,
			.period = 9,
			.weight = 30,
			.instruction_latency = 4,
			.retire_latency = 5,
			.data_source = 0x42,
			.transaction = 6,
			.physical_address = 0x7000,
			.data_page_size = 2 << 20,
			.time_enabled = 11,
			.time_running = 10,
			.counters = &(struct auxflow_counter){ id, 70, 1 },
			.counter_count = 1,
			.callchain = chain,
			.callchain_length = 3,
			.branches = branches,
			.branch_count = 2,
			.user_registers = { 2, 0x105, chain },
			.interrupt_registers = { 1, 0x800003, chain },
			.raw = (const uint8_t *)"raw",
			.raw_size = 3,
			.user_stack = (const uint8_t *)"stack",
			.user_stack_size = 5,
		};

		datafile_add_event(&file, "cpu-clock", &attr, id, 1);
		ck_assert(encode_sample(&file.records, &(struct sample_layout){ .attr = &attr },
					&values));
	}

	const char *folder = save(&file, DATAFILE_FILE);

	ck_assert_uint_gt(test_assert_same_as_perf(folder, "--symfs=. -D -F tid,period", 0), 800);
	ck_assert_uint_eq(
		test_count(test_output(folder, "$PERF script -D -F tid"), "0x401000 period: 9 "),
		40);
}

START_TEST(every_packet_prints_as_in_perf)
{
	static const uint8_t starts[] = { 0x02, 0x02, 0x02, 0x99, 0x19, 0x59, 0x00, 0x63, 0x43,
					  0x73, 0xa3, 0xc2, 0x22, 0xa2, 0x13, 0x53, 0x12, 0x33 };
	uint64_t seed = test_seed();
	uint8_t *trace = test_alloc(40000);
	struct perf_event_attr attr = fixture_attr(0);
	struct datafile file = { 0 };

	for (size_t i = 0; i < 40000; i++) {
		trace[i] = test_random_below(&seed, 2) ? TEST_PICK(&seed, starts)
						       : (uint8_t)test_random_below(&seed, 256);
		/* TRIG is newer than both dialects. */
		trace[i] -= trace[i] == 0xd9;
	}
	attr.type = DATAFILE_PT_PMU;
	datafile_add_event(&file, "intel_pt//", &attr, 1, 1);
	datafile_pt_info(&file,
			 &(struct datafile_pt_info){ .filter = "filter 0x10 / 0x20 @ /bin/sh",
						     .has_event_trace = true });
	fixture_trace(&file, 0, trace, 40000);

	const char *folder = save(&file, DATAFILE_FILE);

	ck_assert_uint_gt(test_assert_same_as_perf(folder, "-D", 0), 10000);
	ck_assert_uint_lt(test_assert_same_as_perf(folder, "-D --no-itrace", 0), 100);
}

START_TEST(bts_records_print_as_in_perf)
{
	struct perf_event_attr attr = fixture_attr(0);
	struct datafile file = { 0 };

	attr.type = DATAFILE_BTS_PMU;
	datafile_add_event(&file, "intel_bts//", &attr, 1, 1);
	datafile_user_record(&file, AUXFLOW_RECORD_AUXTRACE_INFO,
			     WORDS(2, DATAFILE_BTS_PMU, 31, 1000, 5, 1, 0));
	fixture_trace(&file, 0, WORDS(0x401000, 0x402000, 0x10, 0x402008, 0x401005, 0, 1));
	ck_assert_uint_gt(test_assert_same_as_perf(save(&file, DATAFILE_FILE), "-D", 0), 20);
}

/* perf finds the end of CPU_TOPOLOGY by assuming its own padding. */
static void put_string(struct auxflow_text *out, const char *string)
{
	encode_u32(out, 64);
	encode_string(out, string, 64);
}

/* Each word of @items is "w" and a 32-bit number, "q" and a 64-bit one, or else a string. */
static void set_feature(struct datafile *file, unsigned feature, const char *items)
{
	char *rest = test_format("%s", items);

	for (const char *item; (item = strsep(&rest, " "));)
		if (*item == 'w')
			datafile_put32(&file->features[feature], strtoul(item + 1, NULL, 0));
		else if (*item == 'q')
			datafile_put64(&file->features[feature], strtoull(item + 1, NULL, 0));
		else
			put_string(&file->features[feature], item);
}

/* Two functions, named by the second of two types. */
static void add_bpf_program(struct datafile *file)
{
	struct bpf_prog_info info = { .id = 5,
				      .btf_id = 9,
				      .nr_jited_ksyms = 2,
				      .nr_prog_tags = 2,
				      .nr_jited_func_lens = 2,
				      .prog_tags = 16,
				      .jited_func_lens = 32,
				      .func_info = 40,
				      .func_info_rec_size = 8,
				      .nr_func_info = 2 };

	set_feature(file, PERFDATA_BPF_PROGRAMS, test_format("w1 w%zu w56 q0x138", sizeof(info)));
	auxflow_text_append(&file->features[PERFDATA_BPF_PROGRAMS], &info, sizeof(info));
	set_feature(file, PERFDATA_BPF_PROGRAMS,
		    "q0x1000 q0x2000 q0x1234 q0x5678 w10 w20 w0 w2 w0 w2");
	set_feature(file, PERFDATA_BPF_TYPES,
		    "w1 w9 w56 w0x1eb9f w24 w0 w24 w24 w8 w0 w0x0d000000 w0 w1 w0x0c000000 w1 "
		    "q0x6e69616d00");
}

static const char *described(enum datafile_form form)
{
	struct datafile file = fixture_start(0);
	struct perf_event_attr cache = fixture_attr(PERF_SAMPLE_BRANCH_STACK);

	cache.type = PERF_TYPE_HW_CACHE;
	cache.config = 0x10102;
	cache.precise_ip = 2;
	cache.branch_sample_type = PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_USER;
	datafile_add_event(&file, "LLC-store-misses", &cache, 3, 2);
	datafile_comm(&file, fixture_trailer(1, 1), "name");
	set_feature(&file, PERFDATA_CPU_TOPOLOGY, "w1 0-1 w2 0 1 w0 w0 w1 w0 w1 0-1 w0 w0");
	set_feature(&file, PERFDATA_NUMA_TOPOLOGY, "w1 w0 q4096 q1024 0-1");
	set_feature(&file, PERFDATA_GROUPS, "w1 pair w0 w2");
	set_feature(&file, PERFDATA_CACHES, "w1 w1 w1 w64 w64 w8 Data 32K 0");
	set_feature(&file, PERFDATA_SAMPLE_TIME, "q1000000500 q2500000000");
	set_feature(&file, PERFDATA_MEMORY_TOPOLOGY, "q1 q0x8000000 q1 q0 q70 q70 q0xff0d q3");
	set_feature(&file, PERFDATA_CLOCK_RESOLUTION, "q1");
	set_feature(&file, PERFDATA_COMPRESSION, "w0 w1 w3 w8 w528384");
	set_feature(&file, PERFDATA_CPU_CAPABILITIES, "w2 branches 32 max_precise 3");
	set_feature(&file, PERFDATA_CLOCK_DATA, "w1 w1 q1700000000123456789 q5000000001");
	set_feature(&file, PERFDATA_HYBRID_TOPOLOGY, "w2 cpu_core 0 cpu_atom 1");
	set_feature(&file, PERFDATA_PMU_CAPABILITIES, "w2 w1 branches 32 cpu_core w0 cpu_atom");
	add_bpf_program(&file);
	return save(&file, form);
}

START_TEST(every_header_feature_prints_as_in_perf)
{
	const char *folder = described(DATAFILE_FILE);
	/* Which of these a perf prints depends on whether it was built with libbpf. */
	const char *filter = "grep -v 'missing features\\|bpf_prog\\|btf info'";

	for (int full = 0; full < 2; full++)
		ck_assert_uint_gt(
			test_assert_same_output(
				folder,
				test_format("$PERF script --header-only %s | %s", full ? "-I" : "",
					    filter),
				test_format("$AUXFLOW script --dialect %s --header-only %s | %s",
					    test_perf_dialect(), full ? "-I" : "", filter),
				0),
			30);
	test_assert_contains(test_output(folder, "$AUXFLOW script --header-only --dialect 6.1"),
			     "# \tsub_prog 1: bpf_prog_7856000000000000_main addr 0x2000 size "
			     "20\n# btf info of id 9\n");
	test_assert_contains(test_output(folder, "$AUXFLOW script --header-only --dialect 6.12"),
			     "config = 0x10102 (PERF_COUNT_HW_CACHE_RESULT_MISS | "
			     "PERF_COUNT_HW_CACHE_OP_WRITE | PERF_COUNT_HW_CACHE_LL)");
}

/* A perf that was built without libbpf prints "(null)" for these two, and nothing of the rest. */
START_TEST(bpf_is_shown_as_by_a_distributions_perf)
{
	struct datafile file = fixture_start(0);

	add_bpf_event(&file);
	test_assert_contains(test_output(save(&file, DATAFILE_FILE), "$AUXFLOW script -D"),
			     "PERF_RECORD_BPF_EVENT type 2, flags 0, id 5\n");
	test_assert_contains(test_output(described(DATAFILE_FILE), "$AUXFLOW script --header-only"),
			     "# btf info of id 9\n");
	test_assert_contains(test_output(test_recording("calls"),
					 "$AUXFLOW script --header-only --dialect 6.12"),
			     " DIR_FORMAT BPF_PROG_INFO BPF_BTF COMPRESSED ");
}

START_TEST(the_header_of_a_pipe_prints_as_it_passes)
{
	const char *text =
		test_output(described(DATAFILE_PIPE), "cat perf.data | $AUXFLOW script --header");

	test_assert_contains(text, "# feat offset    : 0\n# ========\n#\n# hostname : ");
	test_assert_contains(text, "# group: pair{cpu-clock,LLC-store-misses}\n");
}

TEST_SUITE("dumps", every_record_prints_as_in_perf, every_sample_field_prints_as_in_perf,
	   every_packet_prints_as_in_perf, bts_records_print_as_in_perf,
	   every_header_feature_prints_as_in_perf, bpf_is_shown_as_by_a_distributions_perf,
	   the_header_of_a_pipe_prints_as_it_passes)
