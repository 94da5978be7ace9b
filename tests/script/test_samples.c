/* Ordinary samples with seeded values in every field, against the installed perf. */
#include "recorder/datafile.h"
#include "support/support.h"

#define SAMPLES 300
#define PID 4242
#define BASE 0x400000
#define BRANCHES 3
#define REGISTER_MASK 0xff0103

#define COMMON                                                                                     \
	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |            \
	 PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD)

enum {
	MEMORY_ID = 1,
	CALL_STACK_ID,
	BPF_ID,
	FAULT_ID,
};

struct maker {
	struct datafile file;
	struct auxflow_text rest; /* of the sample at hand */
	uint64_t random;
};

static uint64_t below(struct maker *maker, uint64_t limit)
{
	return test_random_below(&maker->random, limit);
}

static uint64_t code_address(struct maker *maker)
{
	return below(maker, 8) ? BASE + 0x1000 + below(maker, 0x500) : below(maker, UINT64_MAX / 2);
}

static void put_callchain(struct maker *maker)
{
	static const uint64_t markers[] = { PERF_CONTEXT_KERNEL, PERF_CONTEXT_KERNEL,
					    PERF_CONTEXT_HV, PERF_CONTEXT_GUEST };
	uint64_t frames = below(maker, 6);

	datafile_put64(&maker->rest, frames + 3);
	datafile_put64(&maker->rest, TEST_PICK(&maker->random, markers));
	datafile_put64(&maker->rest, code_address(maker));
	datafile_put64(&maker->rest, PERF_CONTEXT_USER);
	while (frames--)
		datafile_put64(&maker->rest, code_address(maker));
}

static void put_branch_stack(struct maker *maker)
{
	datafile_put64(&maker->rest, BRANCHES);
	for (int i = 0; i < BRANCHES; i++) {
		datafile_put64(&maker->rest, code_address(maker));
		datafile_put64(&maker->rest, code_address(maker));
		datafile_put64(&maker->rest, below(maker, 1 << 29));
	}
}

static void put_registers(struct maker *maker)
{
	datafile_put64(&maker->rest, PERF_SAMPLE_REGS_ABI_64);
	for (int i = 0; i < __builtin_popcount(REGISTER_MASK); i++)
		datafile_put64(&maker->rest, below(maker, UINT64_MAX));
}

/* Few bits at once, for perf overruns its buffer on a long description. */
static uint64_t data_source(struct maker *maker)
{
	uint64_t value = below(maker, 2) ? 0 : below(maker, 16) << PERF_MEM_LVLNUM_SHIFT;

	for (int i = 0; i < 3; i++)
		value |= UINT64_C(1) << below(maker, PERF_MEM_HOPS_SHIFT);
	return below(maker, 8) ? value
			       : below(maker, 5) << PERF_MEM_HOPS_SHIFT | (value & 0x1e00000000);
}

static void put_memory_access(struct maker *maker)
{
	put_callchain(maker);
	put_branch_stack(maker);
	put_registers(maker);
	datafile_put64(&maker->rest, below(maker, UINT64_MAX)); /* the weights */
	datafile_put64(&maker->rest, data_source(maker));
	put_registers(maker);
	datafile_put64(&maker->rest, below(maker, UINT64_MAX)); /* the physical address */
	datafile_put64(&maker->rest, below(maker, 3));		/* the cgroup */
	datafile_put64(&maker->rest, below(maker, 2) << below(maker, 44));
	datafile_put64(&maker->rest, below(maker, 2) << below(maker, 44));
}

static void put_bpf_output(struct maker *maker)
{
	uint32_t size = 4 + 8 * (uint32_t)below(maker, 3), text = (uint32_t)below(maker, size + 1);
	uint64_t letters = below(maker, 2) ? 26 : 150;

	datafile_put32(&maker->rest, size);
	for (uint32_t i = 0; i < size; i++)
		auxflow_text_repeat(&maker->rest,
				    (char)(i < text ? 'a' + below(maker, letters) : 0), 1);
}

static void add_sample(struct maker *maker, struct datafile_stamp stamp)
{
	stamp.id = MEMORY_ID + below(maker, FAULT_ID);
	stamp.cpu = (int32_t)below(maker, 4);
	maker->rest.length = 0;
	if (stamp.id == MEMORY_ID)
		put_memory_access(maker);
	if (stamp.id == CALL_STACK_ID) {
		put_callchain(maker);
		put_branch_stack(maker);
	}
	if (stamp.id == BPF_ID)
		put_bpf_output(maker);
	datafile_sample(&maker->file, &stamp, code_address(maker), code_address(maker),
			below(maker, 100000), maker->rest.data, maker->rest.length);
}

static void add_event(struct datafile *file, const char *name, uint64_t id,
		      struct perf_event_attr attr)
{
	attr.sample_type |= COMMON;
	attr.sample_id_all = 1;
	attr.sample_period = 1000;
	datafile_add_event(file, name, &attr, id, 1);
}

static void add_events(struct datafile *file, uint64_t call_stack_extras)
{
	uint64_t stacks = PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_BRANCH_STACK;
	struct perf_event_attr memory = {
		.type = PERF_TYPE_RAW,
		.sample_type = stacks | PERF_SAMPLE_ADDR | PERF_SAMPLE_REGS_USER |
			       PERF_SAMPLE_WEIGHT_STRUCT | PERF_SAMPLE_DATA_SRC |
			       PERF_SAMPLE_REGS_INTR | PERF_SAMPLE_PHYS_ADDR | PERF_SAMPLE_CGROUP |
			       PERF_SAMPLE_DATA_PAGE_SIZE | PERF_SAMPLE_CODE_PAGE_SIZE,
		.branch_sample_type = PERF_SAMPLE_BRANCH_ANY,
		.sample_regs_user = REGISTER_MASK,
		.sample_regs_intr = REGISTER_MASK,
	};

	add_event(file, "loads", MEMORY_ID, memory);
	add_event(file, "cycles", CALL_STACK_ID,
		  (struct perf_event_attr){ .sample_type = stacks | call_stack_extras,
					    .branch_sample_type = PERF_SAMPLE_BRANCH_CALL_STACK });
	add_event(file, "faults", FAULT_ID,
		  (struct perf_event_attr){ .type = PERF_TYPE_SOFTWARE,
					    .config = PERF_COUNT_SW_PAGE_FAULTS,
					    .sample_type = PERF_SAMPLE_ADDR });
	add_event(file, "bpf-output", BPF_ID,
		  (struct perf_event_attr){ .type = PERF_TYPE_SOFTWARE,
					    .config = PERF_COUNT_SW_BPF_OUTPUT,
					    .sample_type = PERF_SAMPLE_RAW });
}

static void add_clock(struct datafile *file)
{
	struct auxflow_text *clock = &file->features[DATAFILE_CLOCK_DATA];

	datafile_put32(clock, 1); /* the version */
	datafile_put32(clock, 1); /* CLOCK_MONOTONIC */
	datafile_put64(clock, UINT64_C(1700000000123456789));
	datafile_put64(clock, UINT64_C(20000000000));
}

static const char *make_recording(size_t samples, uint64_t call_stack_extras)
{
	const char *folder = test_directory();
	struct maker maker = { .random = test_seed() };
	struct datafile_stamp stamp = { MEMORY_ID, 1, PID, PID, 0, PERF_RECORD_MISC_USER };
	struct datafile_map map = { PID, PID, BASE, 0x4000, 0, BUILD_ROOT "/programs/calls" };

	datafile_describe_host(&maker.file, 4);
	add_clock(&maker.file);
	add_events(&maker.file, call_stack_extras);
	datafile_comm(&maker.file, &stamp, "worker");
	datafile_mmap2(&maker.file, &stamp, &map);
	for (size_t i = 0; i < samples; i++) {
		stamp.time += below(&maker, 300000000);
		add_sample(&maker, stamp);
	}
	datafile_save(&maker.file, test_format("%s/perf.data", folder), DATAFILE_FILE);
	datafile_save(&maker.file, test_format("%s/pipe.data", folder), DATAFILE_PIPE);
	datafile_free(&maker.file);
	auxflow_text_free(&maker.rest);
	return folder;
}

START_TEST(every_field_prints_as_in_perf)
{
	static const char *const lines[] = {
		"",
		"-G -F+misc,+insn,+insnlen -F sw:+addr",
		"-F raw:+iregs,+uregs,+brstack -F hw:+brstacksym",
		"-F raw:ip,dso,brstackoff -F hw:ip,brstackinsn",
		"-F+tod --ns --deltatime",
		"-F+tod --max-stack 2 -C 1,3",
		"--switch-on loads --switch-off faults",
		"--switch-off faults --show-on-off-events --reltime",
		"--time '3,9.5 20,' --comms worker --pid 4242",
		"-S 401100 --addr-range 300",
	};
	const char *folder = make_recording(SAMPLES, 0);

	for (size_t i = 0; i < AUXFLOW_COUNT(lines); i++)
		ck_assert_msg(test_assert_same_as_perf(folder, lines[i], 0) > 0, "%s", lines[i]);
	test_assert_contains(test_output(folder, "$AUXFLOW script --dialect 6.12 -F raw:cgroup"),
			     " unknown\n");
	ck_assert_str_eq(test_run(folder, "$AUXFLOW script -d").err, "Misordered timestamps: 0\n");
}
END_TEST

START_TEST(the_configuration_can_put_callers_first)
{
	const char *folder = make_recording(SAMPLES, 0);
	const char *settings = "[call-graph]\norder = caller\n";
	const char *prefix =
		test_format("PERF_CONFIG=config AUXFLOW_DIALECT=%s", test_perf_dialect());

	test_write_file(test_format("%s/config", folder), settings, strlen(settings));
	ck_assert_uint_gt(test_assert_same_output(
				  folder, test_format("%s $PERF script -F hw: -F sw:", prefix),
				  test_format("%s $AUXFLOW script -F hw: -F sw:", prefix), 0),
			  0);
}
END_TEST

/* Some releases of perf 6.12 crash on a pipe unless it is named. */
START_TEST(a_pipe_prints_as_in_perf)
{
	size_t lines = test_assert_same_output(
		make_recording(SAMPLES, 0), "cat pipe.data | $PERF script -i -",
		test_format("cat pipe.data | $AUXFLOW script --dialect %s", test_perf_dialect()),
		0);

	ck_assert_uint_gt(lines, SAMPLES);
}
END_TEST

START_TEST(unwinding_and_stitching_are_handed_to_perf)
{
	const char *command = "AUXFLOW_PERF=/bin/echo $AUXFLOW script";
	const char *dwarf = make_recording(0, PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER);

	ck_assert_str_eq(test_output(dwarf, "%s --inline", command), "script --inline\n");
	ck_assert_str_eq(test_output(dwarf, "%s -G", command), "");
	test_assert_contains(test_run(dwarf, "cat pipe.data | %s", command).err, "DWARF unwinding");
	ck_assert_str_eq(test_output(make_recording(0, 0), "%s --stitch-lbr", command),
			 "script --stitch-lbr\n");
}
END_TEST

TEST_SUITE("samples", every_field_prints_as_in_perf, the_configuration_can_put_callers_first,
	   a_pipe_prints_as_in_perf, unwinding_and_stitching_are_handed_to_perf)
