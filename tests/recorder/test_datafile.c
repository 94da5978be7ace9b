/* The installed perf reads each form of file, and finds in it the branches that were put there. */
#include "recorder/datafile.h"
#include "recorder/tracer.h"
#include "support/support.h"

#define CODE 0x400000
#define ROUNDS 100

/* 0: call 9; 5: jnz 0; 7: syscall; 9: ret */
static const uint8_t code[] = { 0xe8, 4, 0, 0, 0, 0x75, 0xf9, 0x0f, 0x05, 0xc3 };

static void trace_loop(struct tracer *tracer)
{
	tracer_psb(tracer, 0);
	tracer_enable(tracer, CODE);
	for (int round = 1; round <= ROUNDS; round++) {
		tracer_call(tracer, CODE + 5);
		tracer_run(tracer, 50);
		tracer_return(tracer, CODE + 5);
		if (tracer_psb_due(tracer))
			tracer_psb(tracer, CODE + 5);
		tracer_conditional(tracer, round < ROUNDS);
	}
	tracer_disable(tracer, 0);
}

static const char *record_loop(enum datafile_form form)
{
	const char *folder = test_directory(), *code_path = test_format("%s/code", folder);
	struct tracer_options options = { .tsc = true, .mtc = true, .cyc = true, .psb_period = 64 };
	struct perf_event_attr attr = {
		.type = DATAFILE_PT_PMU,
		.config = tracer_config(&options),
		.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
			       PERF_SAMPLE_IDENTIFIER,
		.sample_id_all = 1,
		.exclude_kernel = 1,
	};
	struct datafile_stamp stamp = { 1, 1, 42, 42, 0, PERF_RECORD_MISC_USER };
	struct datafile file = { 0 };
	struct tracer tracer;

	test_write_file(code_path, code, sizeof(code));
	tracer_init(&tracer, &options, TRACER_FIRST_TSC);
	trace_loop(&tracer);
	datafile_describe_host(&file, 1);
	datafile_add_event(&file, "intel_pt//u", &attr, 1, 1);
	datafile_time_conversion(&file);
	datafile_pt_info(&file, &(struct datafile_pt_info){ 0 });
	datafile_comm(&file, &stamp, "loop");
	datafile_mmap2(&file, &stamp, &(struct datafile_map){ 42, 42, CODE, 4096, 0, code_path });
	datafile_aux(&file,
		     &(struct auxflow_aux_data){ (uint8_t *)tracer.bytes.data, tracer.bytes.length,
						 0, tracer_tsc(&tracer), .cpu = -1, .tid = 42 });
	datafile_save(&file, test_format("%s/perf.data", folder), form);
	datafile_free(&file);
	tracer_free(&tracer);
	return folder;
}

static void assert_loop(enum datafile_form form, const char *command)
{
	const char *text =
		test_output(record_loop(form), "%s --itrace=be -F comm,flags,ip,addr", command);

	ck_assert_uint_eq(test_count(text, "error"), 0);
	ck_assert_uint_eq(test_count(text, " call "), ROUNDS);
	ck_assert_uint_eq(test_count(text, " return "), ROUNDS);
	ck_assert_uint_eq(test_count(text, " jcc "), ROUNDS - 1);
	ck_assert_uint_eq(test_count(text, " loop "), test_count(text, "\n"));
}

START_TEST(perf_reads_a_file)
{
	assert_loop(DATAFILE_FILE, "$PERF script");
}

START_TEST(perf_reads_a_pipe)
{
	assert_loop(DATAFILE_PIPE, "cat perf.data | $PERF script -i -");
}

START_TEST(perf_reads_a_directory)
{
	assert_loop(DATAFILE_DIRECTORY, "mkdir perf.data/kcore_dir && $PERF script");
}

TEST_SUITE("datafile", perf_reads_a_file, perf_reads_a_pipe, perf_reads_a_directory)
