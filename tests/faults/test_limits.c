/* The limits of Documentation/limits.md, and paths in a recording that lead to no plain file. */
#include "callstack/perf/thread_stack.h"
#include "system/system.h"
#include <stdlib.h>

static const struct perf_event_attr plain_attr = {
	.type = PERF_TYPE_SOFTWARE,
	.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID,
};

static const char *save(struct datafile *file, enum datafile_form form)
{
	const char *folder = test_directory();

	datafile_save(file, test_format("%s/perf.data", folder), form);
	datafile_free(file);
	return folder;
}

START_TEST(too_many_events_are_refused)
{
	struct datafile file = { 0 };

	for (uint64_t id = 1; id <= AUXFLOW_MAX_EVENTS + 1; id++)
		datafile_add_event(&file, "cpu-clock", &plain_attr, id, 1);
	test_assert_refused(save(&file, DATAFILE_FILE), AUXFLOW " script",
			    "more than 65536 events");
}

static const char *trace_of(uint32_t queue, int32_t cpu)
{
	struct handmade made;

	handmade_begin(&made, &TRACER_DEFAULTS, 0, "\x90", 1);
	datafile_aux(&made.file,
		     &(struct auxflow_aux_data){ .bytes = (const uint8_t *)made.tracer.bytes.data,
						 .size = made.tracer.bytes.length,
						 .queue = queue,
						 .cpu = cpu,
						 .tid = -1 });
	return handmade_end(&made);
}

START_TEST(the_last_cpu_and_queue_are_read_and_the_next_refused)
{
	decode(trace_of(AUXFLOW_MAX_QUEUES - 1, AUXFLOW_MAX_CPUS - 1), "--itrace=be");
	test_assert_refused(trace_of(AUXFLOW_MAX_QUEUES, 0), AUXFLOW " script", "65536");
	test_assert_refused(trace_of(1, AUXFLOW_MAX_CPUS), AUXFLOW " script", "16384");
}

/* Each bit of the trace stands for sixteen calls, none of which returns. */
START_TEST(calls_that_nest_too_deep_are_refused)
{
	enum {
		CALLS = 16,
		CALL_SIZE = 6,
		LOOP_SIZE = CALLS * CALL_SIZE + 2
	};
	char code[LOOP_SIZE];
	struct handmade made;

	for (size_t i = 0; i < CALLS; i++)
		memcpy(code + i * CALL_SIZE, "\xe8\x01\x00\x00\x00\x90", CALL_SIZE);
	code[LOOP_SIZE - 2] = 0x75;
	code[LOOP_SIZE - 1] = -LOOP_SIZE;
	handmade_begin(&made, &(struct tracer_options){ .long_tnt = true }, 0, code, sizeof(code));
	tracer_enable(&made.tracer, LOW_CODE);
	for (size_t i = 0; i <= AUXFLOW_MAX_CALL_DEPTH / CALLS; i++)
		tracer_conditional(&made.tracer, true);
	test_assert_refused(handmade_end(&made), AUXFLOW " script --symfs=. --itrace=i10000000ig",
			    "deeper than the limit of 16777216");
}

/* The fast path's table of indirect jumps then has to grow several times. */
START_TEST(jumps_to_ever_new_targets_decode_as_in_the_reference_walk)
{
	enum {
		SITES = 2048,
		JUMPS = 40000
	};
	uint64_t random = test_seed() << 32;
	char code[2 * SITES];
	struct handmade made;

	for (size_t i = 0; i < SITES; i++)
		memcpy(code + 2 * i, "\xff\xe0", 2); /* jmp *%rax */
	handmade_begin(&made, &TRACER_DEFAULTS, 0, code, sizeof(code));
	tracer_enable(&made.tracer, LOW_CODE);
	for (size_t i = 0; i < JUMPS; i++)
		tracer_indirect(&made.tracer, LOW_CODE + 2 * test_random_below(&random, SITES));

	const char *command = AUXFLOW " script --symfs=. --itrace=be -F ip,addr";

	ck_assert_uint_gt(test_assert_same_output(handmade_end(&made),
						  test_format("AUXFLOW_REFERENCE=1 %s", command),
						  command, 0),
			  JUMPS);
}

static void follow(struct thread_stack *stack, uint32_t flags, uint64_t from, uint64_t to)
{
	struct auxflow_edge edge = { .from = from, .to = to, .flags = flags };

	if (!thread_stack_follow(stack, &edge))
		abort();
}

START_TEST(a_return_finds_the_newest_frame_at_any_depth)
{
	struct thread_stack *stack = thread_stack_create(0, 0);
	uint64_t random = test_seed() << 32, *frames = test_alloc(50000 * sizeof(*frames));
	size_t depth = 0, far_returns = 0;

	for (int i = 0; i < 50000; i++) {
		uint64_t address = 2 + test_random_below(&random, 600);
		size_t match = depth;

		if (test_random_below(&random, 8)) {
			follow(stack, AUXFLOW_FLAG_CALL, frames[depth++] = address, 1);
			continue;
		}
		follow(stack, AUXFLOW_FLAG_RETURN, 1, address);
		while (match && frames[match - 1] != address)
			match--;
		far_returns += match && depth - match > NEAR_FRAMES;
		depth = match ? match - 1 : depth;
		ck_assert_uint_eq(stack->frames.depth, depth);
	}
	ck_assert_uint_gt(far_returns, 100);
	thread_stack_destroy(stack);
}

/* With a search of the whole stack for each return, this would outlast the limit on hangs. */
START_TEST(returns_that_match_no_call_are_quick)
{
	const size_t count = 1 << 21;
	struct thread_stack *stack = thread_stack_create(0, 0);

	for (size_t i = 0; i < count; i++) {
		follow(stack, AUXFLOW_FLAG_CALL, 2, 1);
		follow(stack, AUXFLOW_FLAG_RETURN, 1, 3);
	}
	ck_assert_uint_eq(stack->frames.depth, count);
	thread_stack_destroy(stack);
}

/* Nothing writes to the FIFOs, so to open or read one would be to wait for ever. */
START_TEST(a_fifo_in_place_of_any_file_is_passed_over)
{
	static const char *const names[] = { "vmlinux", "guest-sideband-dir", "guest-mount" };
	static const char *const commands[] = { "script --itrace=i500ie -F+srcline,+insn",
						"inject --itrace=be -i perf.data -o copy",
						"doctor" };

	for (size_t i = 0; i < AUXFLOW_COUNT(names); i++) {
		const char *folder = scenario_folder(names[i]);

		test_output(folder, "%s",
			    "for file in $(find . -type f ! -name args ! -name '*data'); do "
			    "rm $file && mkfifo $file || exit; done");
		for (size_t j = 0; j < AUXFLOW_COUNT(commands); j++)
			test_output(folder, AUXFLOW " %s $(cat args)", commands[j]);
		test_assert_contains(decode(folder, "--itrace=e"), "Failed to get instruction");
	}
}

START_TEST(a_tracepoint_format_that_cannot_be_printed_gives_its_fields)
{
	static const char *const formats[] = { "\"%d\", REC->prev_pid / 0",
					       "\"%s\", __print_hex(REC->prev_comm, 99999999)" };
	const char *folder = scenario_folder("switch-tracepoint");
	const char *path = test_format("%s/perf.data", folder);
	size_t size, lines = test_count(decode(folder, "--no-itrace"), "==> next_comm=");
	char *data = test_read_file(path, &size), *format = memmem(data, size, "\"prev_comm=", 11);

	ck_assert(format && lines);
	for (size_t i = 0; i < AUXFLOW_COUNT(formats); i++) {
		memset(format, ' ', strcspn(format, "\n"));
		memcpy(format, formats[i], strlen(formats[i]));
		test_write_file(path, data, size);
		ck_assert_uint_eq(test_count(decode(folder, "--no-itrace"), "PARSE] prev_comm="),
				  lines);
	}
}

/* The loader lists each object that it opens. */
START_TEST(no_file_that_a_recording_names_is_loaded_as_code)
{
	struct test_outcome outcome =
		test_run(test_recording("dlopen"), "LD_DEBUG=files " AUXFLOW " script --itrace=ce");

	test_assert_contains(outcome.out, "first.so");
	test_assert_contains(outcome.err, "intel-pt.so");
	ck_assert_ptr_null(strstr(outcome.err, "first.so"));
}

TEST_SUITE("limits", too_many_events_are_refused,
	   the_last_cpu_and_queue_are_read_and_the_next_refused,
	   calls_that_nest_too_deep_are_refused,
	   jumps_to_ever_new_targets_decode_as_in_the_reference_walk,
	   a_return_finds_the_newest_frame_at_any_depth, returns_that_match_no_call_are_quick,
	   a_fifo_in_place_of_any_file_is_passed_over,
	   a_tracepoint_format_that_cannot_be_printed_gives_its_fields,
	   no_file_that_a_recording_names_is_loaded_as_code)
