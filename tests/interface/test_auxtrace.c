/* What a decoder of another format gets from <auxflow/auxtrace.h>, shown by ordered-decoder.c. */
#include "interface/places.h"

#include <stdio.h>
#include <string.h>

#define RECORD "python3 " SOURCE_ROOT "/Documentation/examples/toy-record.py "
#define SCRIPT "$AUXFLOW script --plugin " EXAMPLES "/ordered-decoder.so --ns "
#define BRANCHES SCRIPT "--itrace=be -F comm,tid,cpu,time,flags,ip,addr "
#define SIZES "--cpus 3 --slices 12 --entries 600"

enum {
	CPUS = 3,
	ENTRIES = CPUS * 12 * 600,
	FIRST_TID = 4242,
	SLICE = 1000
};

static const char *recording(void)
{
	const char *folder = test_directory();

	test_output(folder, RECORD SIZES " -o perf.data");
	return folder;
}

/* The recorder gives each thread addresses of its own, and moves it to another CPU each slice. */
static void assert_true_to_the_schedule(char *text)
{
	unsigned long count = 0, earlier = 0, name, tid, cpu, time, ip;

	for (char *line; (line = strsep(&text, "\n")) && *line; count++) {
		/* NOLINTNEXTLINE(cert-err34-c) */
		ck_assert_int_eq(
			sscanf(line, " toy%lu %lu [%lu] 0.%lu: %lx", &name, &tid, &cpu, &time, &ip),
			5);

		unsigned long thread = 1 + (cpu + time / SLICE - 1) % (CPUS + 1);

		ck_assert_msg(time >= earlier && name == thread && tid == FIRST_TID + thread &&
				      ip >> 16 == thread,
			      "%s", line);
		earlier = time;
	}
	ck_assert_uint_eq(count, ENTRIES);
}

START_TEST(steps_come_in_order_of_time_and_with_their_threads)
{
	assert_true_to_the_schedule(
		test_output(recording(), SCRIPT "--itrace=b -F comm,tid,cpu,time,ip"));
	assert_true_to_the_schedule(
		test_output(NULL, RECORD SIZES " | " SCRIPT "--itrace=b -F comm,tid,cpu,time,ip"));
}

START_TEST(errors_and_lost_data_have_their_place_and_thread)
{
	struct test_outcome outcome = test_run(NULL, RECORD "--cpus 2 | " BRANCHES "| tr -s ' '");

	ck_assert_int_eq(outcome.status, 0);
	test_assert_contains(outcome.out, " toy2 4244 [000] 0.000002431: return 20108 => 20005\n"
					  " instruction trace error type 1 time 0.000002431 cpu 0 "
					  "pid 4244 tid 4244 ip 0 code 1: Toy entry cut short\n"
					  " toy3 4245 [001] 0.000002989: ");
	test_assert_contains(
		outcome.out,
		" time 0.000003999 cpu 0 pid 4245 tid 4245 ip 0 code 2: Lost trace data\n");
	test_assert_contains(outcome.err, "2 trace errors");
}

START_TEST(chunks_decoded_ahead_give_the_same_bytes)
{
	static const char *const settings[] = { "AUXFLOW_JOBS=1 AUXFLOW_PIECE_SIZE=1000",
						"AUXFLOW_JOBS=2 AUXFLOW_PIECE_SIZE=32",
						"AUXFLOW_JOBS=3 AUXFLOW_PIECE_SIZE=30000",
						"AUXFLOW_JOBS=4" };
	static const char *const arguments[] = { "", "--show-switch-events -F +callindent",
						 "--itrace=ce -C 0,2",
						 "--time 0.0000045,0.0000093" };
	const char *folder = recording();

	for (size_t i = 0; i < AUXFLOW_COUNT(settings); i++) {
		const char *ahead = test_format("%s " BRANCHES, settings[i]);

		ck_assert_uint_gt(test_statistic(folder, ahead, "pieces_used"), 5);
		for (size_t j = 0; j < AUXFLOW_COUNT(arguments); j++)
			test_assert_same_output(
				folder,
				test_format("AUXFLOW_REFERENCE=1 " BRANCHES "%s", arguments[j]),
				test_format("%s %s", ahead, arguments[j]), 0);
	}
}

START_TEST(shards_add_up_to_the_whole)
{
	const char *folder = recording();

	for (int jobs = 1; jobs <= 3; jobs += 2)
		test_assert_same_output(folder, BRANCHES,
					test_format("for i in 1 2 3 4; do " BRANCHES
						    "--jobs %d --shard $i/4 || exit; done",
						    jobs),
					0);
	ck_assert_uint_gt(test_count(test_output(folder, BRANCHES "--shard 2/4"), "\n"),
			  ENTRIES / 8);
	ck_assert_uint_lt(test_count(test_output(folder, BRANCHES "--shard 2/4"), "\n"),
			  ENTRIES / 2);
}

/* Builds the example with these changes, and returns a command that decodes with it. */
static const char *changed_decoder(const char *folder, const char *sed_script)
{
	test_output(folder,
		    "sed '%s' " SOURCE_ROOT "/Documentation/examples/ordered-decoder.c | " OUTSIDER
		    " -I" SOURCE_ROOT "/core/include -shared -fPIC -x c - -o changed.so",
		    sed_script);
	return "$AUXFLOW script --plugin ./changed.so --itrace=be -F tid,ip,addr";
}

#define WITH_STATE "s/.decode = decode,/& .state_size = 8,/; "

START_TEST(a_chunk_is_used_only_if_it_begins_in_the_true_state)
{
	/* A chunk soon knows the time of the entry before, but never the number of entries. */
	static const char *const cases[][2] = {
		{ WITH_STATE "s/.to = entry.to/.to = *(uint64_t *)state/; "
			     "s/auxflow_decoding_add_step.*/& *(uint64_t *)state = entry.time;/",
		  "pieces_used" },
		{ WITH_STATE "s/.to = entry.to/.to = ++*(uint64_t *)state/", "pieces_wasted" },
	};
	const char *folder = recording();

	for (size_t i = 0; i < AUXFLOW_COUNT(cases); i++) {
		const char *script = changed_decoder(folder, cases[i][0]);
		const char *ahead =
			test_format("AUXFLOW_JOBS=3 AUXFLOW_PIECE_SIZE=2000 %s", script);

		ck_assert_uint_gt(test_statistic(folder, ahead, cases[i][1]), 20);
		test_assert_same_output(folder, test_format("AUXFLOW_REFERENCE=1 %s", script),
					ahead, 0);
	}
}

START_TEST(a_decoder_that_breaks_the_rules_is_stopped)
{
	const char *folder = recording();
	const char *script = changed_decoder(folder, "s/auxflow_decoding_add_step.*/& &/");

	test_assert_contains(test_run(folder, "ulimit -c 0; %s", script).err,
			     "one step after each read");
	script = changed_decoder(
		folder, "s/.decode = decode,/& .state_ops = \\&(struct auxflow_state_ops){ 0 },/");
	test_assert_refused(folder, script, "only some of the state ops");
}

TEST_SUITE("interface/auxtrace", steps_come_in_order_of_time_and_with_their_threads,
	   errors_and_lost_data_have_their_place_and_thread,
	   chunks_decoded_ahead_give_the_same_bytes, shards_add_up_to_the_whole,
	   a_chunk_is_used_only_if_it_begins_in_the_true_state,
	   a_decoder_that_breaks_the_rules_is_stopped)
