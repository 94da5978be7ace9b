/*
 * Speed settings never change the bytes: any number of jobs, size of chunk and set of shards prints
 * what the reference walk does. TEST_SEED picks other cases, and TEST_CASES more of them.
 */
#include "user/recordings.h"
#include "user/speeds.h"
#include <string.h>
#include <unistd.h>

#define DEFAULT_CASES 40
#define LEAST_PRINTED_PERCENT 50
#define PSB "\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82"
#define PSB_SIZE 16

static const char *const modes[] = {
	"--itrace=e",
	"--itrace=be --ns",
	"--itrace=bep --ns -F+flags,+addr,+pid,+ipc",
	"--itrace=cre -F+callindent,+ipc",
	"--itrace=bes1000",
	"--itrace=i1ie --ns -F+ipc,-sym,-symoff,-dso",
	"--itrace=i7ie --ns",
	"--itrace=i1000ige",
	"--itrace=i300te --ns -F+ipc",
	"--itrace=i1usge --ns",
	"--itrace=i10usbe --ns",
	"--itrace=i500il8e -F+brstack",
	"--itrace=y1000ie",
	"--itrace=qbe",
	"--itrace=qqie --ns",
	"--itrace=be --deltatime --ns",
	"--itrace=ce --show-switch-events --show-task-events --show-mmap-events",
	"--itrace=A --call-trace -F+ipc",
	"--call-ret-trace",
	"--itrace=i200nsgl16e -F+brstack",
	"--itrace=i40ibe -F+callindent,+ipc --deltatime",
	"--itrace=i2usy2usAe --ns -F+ipc",
	"--itrace=i3ibes400000 -F+ipc,+period",
	"--call-trace --graph-function main,worker",
	"--itrace=be -F+srcline",
};

static const char *const reports[] = {
	"flamegraph",
	"flamegraph --folded",
	"flamegraph --folded --weight time",
	"flamegraph --folded --weight cycles",
	"timeline",
	"timeline --format json --min-duration 100ns",
	"calls",
	"latency --json",
	"latency --function main",
	"profile --json",
	"profile --sort line",
	"coverage --system-libraries --missing-sources",
};

static const char *const scenarios[] = {
	"switch-cpu-wide",
	"switch-workload",
	"switch-tracepoint",
	"switch-overflow",
	"switch-lost-out",
	"guest-sideband",
	"guest-mount",
	"text-poke",
	"tsx",
	"ptwrite",
	"power",
	"event-trace",
	"filter",
	"snapshot",
	"aux-sample",
	"bad-code",
	"bad-trace",
	"no-tsc",
	"bts",
	"cycles",
};

/* Only a recording that lacks a field may be refused. */
static bool is_fair_refusal(const char *message)
{
	return strstr(message, "attribute") || strstr(message, "not recorded");
}

/* Shards agree on where they meet even if their other settings differ, checkpoints among them. */
static const char *sharded_command(uint64_t *random, const char *folder, const char *arguments)
{
	unsigned shards = 2 + test_random_below(random, 4);
	const char *file = test_format("%s/checkpoints", test_directory());
	const char *writing =
		test_format("%s --write-checkpoints %s --shards %u", arguments, file, shards);
	const char *command = "true";
	struct test_outcome written =
		test_run(folder, "%s", recording_command(folder, random_program(random), writing));

	ck_assert_msg(!written.status || is_fair_refusal(written.err) ||
			      strstr(written.err, "the state of intel-bts"),
		      "in %s, %s:\n%.2000s", folder, writing, written.err);
	for (unsigned shard = 1; shard <= shards; shard++) {
		const char *part = test_format("%s --shard %u/%u", arguments, shard, shards);

		if (!written.status && test_random_below(random, 4))
			part = test_format("%s --checkpoints %s", part, file);
		command = test_format("%s && %s", command,
				      recording_command(folder, random_program(random), part));
	}
	return command;
}

/* Sometimes adds a span of time that really occurs, or a CPU. */
static const char *random_filter(uint64_t *random, const char *folder)
{
	if (test_random_below(random, 3))
		return "";

	unsigned first = 1 + test_random_below(random, 50);
	const char *times = recording_command(folder, REFERENCE, "--itrace=c --ns -F time");
	/* A recording without times is refused, and gives no span. */
	const char *span =
		test_run(folder,
			 "%s | tr -d ' :' | sort -nu | awk '{ t[NR] = $1 } END { if (NR > 50) "
			 "printf \"--time %%s,%%s\", t[int(NR * %u / 100) + 1], t[int(NR * %u / "
			 "100) + 1] }'",
			 times, first, first + 5 + (unsigned)test_random_below(random, 40))
			.out;

	return *span && !test_random_below(random, 4) ? "-C 1" : span;
}

/* Returns the number of lines in the reference. */
static size_t compare_settings(uint64_t *random, const char *folder, const char *arguments)
{
	const char *saved = test_format("%s/reference", test_directory());
	const char *reference = recording_command(folder, REFERENCE, arguments);
	struct test_outcome outcome = test_run(folder, "%s > %s", reference, saved);
	const char *expected = test_format("cat %s; exit %d", saved, outcome.status);
	const char *whole = recording_command(folder, random_program(random), arguments);

	ck_assert_msg(!outcome.status || is_fair_refusal(outcome.err), "in %s, %s:\n%.2000s",
		      folder, reference, outcome.err);

	unsigned endings = outcome.status ? TEST_REFUSED : TEST_PRINTED | TEST_SILENT;
	struct test_agreement agreement = test_assert_agree(folder, expected, whole, 0, endings);

	if (!recording_is_pipe(folder))
		test_assert_agree(folder, expected, sharded_command(random, folder, arguments), 0,
				  endings);
	test_output(NULL, "rm %s", saved);
	test_note_draw(agreement.ending);
	return agreement.lines;
}

static void compare_random_mode(uint64_t *random, const char *folder)
{
	const char *mode = TEST_PICK(random, modes);

	compare_settings(random, folder, test_format("%s %s", mode, random_filter(random, folder)));
}

static const char *random_recording(uint64_t *random)
{
	return recording_folder(test_random_below(random, recording_count()));
}

START_TEST(recorded_programs)
{
	uint64_t random = random_state(_i, 0);

	compare_random_mode(&random, random_recording(&random));
}

START_TEST(kernels_and_guests)
{
	uint64_t random = random_state(_i, 1);
	const char *folder = test_directory();

	test_output(folder, "%s/tests/make-scenario %s .", BUILD_ROOT,
		    scenarios[_i % AUXFLOW_COUNT(scenarios)]);
	compare_random_mode(&random, folder);
}

static const char *sharded_report(uint64_t *random, const char *report, bool has_checkpoints)
{
	unsigned shards = 2 + test_random_below(random, 4);
	const char *files = test_directory(), *command = "true";

	if (has_checkpoints)
		command = test_format("%s %s --write-checkpoints %s/checkpoints --shards %u",
				      random_program(random), report, files, shards);
	for (unsigned shard = 1; shard <= shards; shard++) {
		command = test_format("%s && %s %s --shard %u/%u -o %s/%u.part", command,
				      random_program(random), report, shard, shards, files, shard);
		if (has_checkpoints && test_random_below(random, 4))
			command = test_format("%s --checkpoints %s/checkpoints", command, files);
	}
	return test_format("%s && %s merge %s -o - %s/*.part", command, random_program(random),
			   report, files);
}

static void compare_random_report(uint64_t *random, const char *folder, bool has_checkpoints)
{
	bool has_arguments = !access(test_format("%s/args", folder), R_OK);
	const char *report =
		test_format("%s %s %s", TEST_PICK(random, reports),
			    has_arguments ? "$(cat args)" : "", random_filter(random, folder));
	struct test_outcome expected = test_run(folder, REFERENCE " %s -o - | cksum", report);

	if (expected.status) {
		ck_assert_msg(strstr(expected.err, "no times") || is_fair_refusal(expected.err),
			      "in %s, %s:\n%.2000s", folder, report, expected.err);
		test_note_draw(TEST_REFUSED);
		return;
	}
	expected.out = test_format("echo %s", expected.out);
	test_assert_same_output(folder, expected.out,
				test_format("%s %s -o - | cksum", random_program(random), report),
				0);
	if (!recording_is_pipe(folder))
		test_assert_same_output(
			folder, expected.out,
			test_format("%s | cksum", sharded_report(random, report, has_checkpoints)),
			0);
	test_note_draw(strstr(expected.out, " 0\n") ? TEST_SILENT : TEST_PRINTED);
}

/* A third each are of plain programs, of those with hard stacks, and of kernels and guests. */
START_TEST(reports_and_their_parts)
{
	static const char *const hard[] = { "stacks", "goroutines", "stripped", "overflow",
					    "crowd" };
	uint64_t random = random_state(_i, 4);
	const char *scenario = _i % 3 ? "" : TEST_PICK(&random, scenarios);
	const char *folder = random_recording(&random);

	if (_i % 3 == 1)
		folder = test_format(BUILD_ROOT "/report-recordings/%s",
				     hard[_i / 3 % AUXFLOW_COUNT(hard)]);
	if (*scenario)
		test_output(folder = test_directory(), "%s/tests/make-scenario %s .", BUILD_ROOT,
			    scenario);
	compare_random_report(&random, folder, strcmp(scenario, "bts") != 0);
}

/*
 * Slow calls are followed on any worker, in groups whose size depends on the jobs. The arguments of
 * both functions make some calls slow, however the threads ran while they were recorded.
 */
START_TEST(explanations)
{
	uint64_t random = random_state(_i, 5);
	const char *folder =
		_i % 2 ? test_plant("--cyc --cpus=2 --psb-period=512 --tick=40000", "mixed")
		       : test_recording("threads-cyc");
	const char *report = test_format("latency --function %s --explain --slowest 60 --json",
					 _i % 2 ? "handle" : "collatz_length");
	const char *expected = test_output(folder, REFERENCE " %s", report);

	test_assert_contains(expected, "\"explained\"");
	test_assert_same_text(expected,
			      test_output(folder, "%s %s", random_program(&random), report));
	test_assert_same_text(expected, test_output(folder, "$AUXFLOW %s --jobs 7", report));
}

static void damage_psb(uint64_t *random, uint8_t *psb)
{
	static const struct {
		int offset;
		size_t size;
		const char *bytes;
	} damages[] = {
		{ -2, 2, "\x02\xff" },	     /* a bad packet just before */
		{ -1, 1, "\xcd" },	     /* a TIP whose address swallows half the PSB */
		{ -1, 1, "\x02" },	     /* half an opcode */
		{ -2, 2, "\x02\xf3" },	     /* an overflow just before */
		{ -2, 2, "\x02\x82" },	     /* the PSB seems to start early */
		{ -3, 3, "\xfe\xfe\xfe" },   /* branches that never happened */
		{ 8, 1, "\x00" },	     /* no PSB after all */
		{ PSB_SIZE, 2, "\x02\xff" }, /* a bad packet inside PSB+ */
		{ PSB_SIZE, 2, "\x02\x23" }, /* PSB+ with nothing in it */
		{ PSB_SIZE, 2, "\x02\xf3" }, /* an overflow inside PSB+ */
		{ PSB_SIZE + 3, 1, "\x00" }, /* time jumps */
	};
	size_t chosen = test_random_below(random, AUXFLOW_COUNT(damages));

	memcpy(psb + damages[chosen].offset, damages[chosen].bytes, damages[chosen].size);
}

START_TEST(damage_at_psbs)
{
	static const char *const recordings[] = { "calls",    "cyc",	  "threads-cyc",
						  "timeless", "long-tnt", "overflow" };
	uint64_t random = random_state(_i, 2);
	const char *source = test_recording(TEST_PICK(&random, recordings));
	const char *folder = test_directory();
	size_t size, damaged = 0;
	uint8_t *data = (uint8_t *)test_read_file(test_format("%s/perf.data", source), &size);

	for (uint8_t *psb = data; (psb = memmem(psb, data + size - psb, PSB, PSB_SIZE));
	     psb += PSB_SIZE) {
		/* The bytes before a buffer's first PSB are the end of its record's header. */
		if (memcmp(psb - 4, "\0\0\0", 4) != 0 &&
		    (!damaged || !test_random_below(&random, 3))) {
			damage_psb(&random, psb);
			damaged++;
		}
	}
	ck_assert_uint_gt(damaged, 0);
	test_write_file(test_format("%s/perf.data", folder), data, size);
	compare_random_mode(&random, folder);
}

START_TEST(megabytes_without_a_psb)
{
	uint64_t random = random_state(_i, 3);
	const char *folder = test_directory();

	test_output(folder,
		    "%s/record --no-truth --per-thread --cyc --no-return-compression "
		    "--psb-period=3000000 "
		    ". %s/programs/calls 900",
		    BUILD_ROOT, BUILD_ROOT);
	test_output(folder, "test $(wc -c < perf.data) -gt 3500000");
	ck_assert_uint_gt(compare_settings(&random, folder, "--itrace=i10000ige --ns -F+ipc"),
			  1000);
}

/* With CYC packets, time often rises at instructions that are not taken branches. */
START_TEST(instructions_before_a_shard_keep_their_turns)
{
	const char *folder = test_recording(_i ? "threads-cyc" : "cyc");
	const char *arguments = "--insn-trace -F cpu,ip --jobs 1";
	const char *shard =
		recording_command(folder, "$AUXFLOW", test_format("%s --shard $k/24", arguments));

	ck_assert(test_assert_same_output(
		folder, recording_command(folder, "$AUXFLOW", arguments),
		test_format("for k in $(seq 24); do %s || exit; done", shard), 0));
}

/* What ran before a chunk belongs to its first sample, even if the shard begins before that. */
START_TEST(a_period_that_spans_the_start_of_a_shard_keeps_its_count)
{
	const char *command =
		"AUXFLOW_PIECE_SIZE=3000 $AUXFLOW script --itrace=i10usb --jobs 1 -F event,period";

	test_assert_same_output(
		test_recording("threads"), test_format("%s | grep instr", command),
		test_format("for k in $(seq 16); do %s --shard $k/16 || exit; done | grep instr",
			    command),
		0);
}

START_TEST(gnu_parallel_keeps_shards_in_order)
{
	const char *folder = test_recording("threads");
	size_t lines = test_assert_same_output(
		folder, "$AUXFLOW script --itrace=be",
		"seq 4 | parallel -k $AUXFLOW script -i perf.data --itrace=be --shard {}/4", 0);

	for (int shard = 1; shard <= 4; shard++) {
		const char *part = test_output(
			folder, "AUXFLOW_PIECE_SIZE=1 $AUXFLOW script --itrace=be --shard %d/4",
			shard);

		ck_assert_uint_gt(test_count(part, "\n"), lines / 16);
	}
}

static uint64_t statistic(const char *name, const char *program, const char *arguments,
			  const char *key)
{
	const char *folder = test_recording(name);

	return test_statistic(folder, recording_command(folder, program, arguments), key);
}

/* The comparisons above would also pass if every setting fell back on the reference walk. */
START_TEST(the_fast_path_does_most_of_the_work)
{
	static const char *const recordings[] = { "calls", "cyc", "long-tnt", "threads",
						  "timeless" };
	static const char *const uses[] = { "--itrace=e",    "--itrace=be",  "--itrace=be -F+ipc",
					    "--call-trace",  "--insn-trace", "--itrace=i1000i",
					    "--itrace=i10us" };

	for (size_t i = 0; i < AUXFLOW_COUNT(uses); i++) {
		const char *name = recordings[(i + test_seed()) % AUXFLOW_COUNT(recordings)];
		uint64_t slow = statistic(name, REFERENCE, uses[i], "reference_actions");
		uint64_t fast =
			statistic(name, "AUXFLOW_JOBS=1 $AUXFLOW", uses[i], "reference_actions");

		ck_assert_msg(fast < slow / 5,
			      "%s %s: the reference walk acts %ju times, and %ju alone", name,
			      uses[i], (uintmax_t)fast, (uintmax_t)slow);
	}
}

START_TEST(branches_are_printed_without_samples)
{
	ck_assert_uint_gt(statistic("calls", "$AUXFLOW", "--itrace=be", "short_cut_steps"), 50000);
	ck_assert_uint_eq(statistic("calls", REFERENCE, "--itrace=be", "short_cut_steps"), 0);
}

START_TEST(chunks_that_workers_decode_are_used)
{
	static const char *const recordings[] = { "calls", "cyc", "threads-cyc", "timeless" };
	static const char *const uses[] = { "--itrace=e", "--itrace=be", "--call-trace",
					    "--itrace=i1000i", "--itrace=be -F+ipc" };
	const char *program = "AUXFLOW_JOBS=3 AUXFLOW_PIECE_SIZE=300 $AUXFLOW";

	for (size_t i = 0; i < AUXFLOW_COUNT(recordings) * AUXFLOW_COUNT(uses); i++) {
		const char *name = recordings[i / AUXFLOW_COUNT(uses)],
			   *use = uses[i % AUXFLOW_COUNT(uses)];
		uint64_t used = statistic(name, program, use, "pieces_used");

		ck_assert_msg(used >= 4 && used > statistic(name, program, use, "pieces_wasted"),
			      "%s %s: %ju chunks were used", name, use, (uintmax_t)used);
	}
	ck_assert_uint_eq(statistic("calls", REFERENCE, "--itrace=be", "pieces_used"), 0);
}

/* With CYC packets on up to four CPUs, workers play most turns, and ties must still fall alike. */
START_TEST(windows_of_the_merge_keep_perfs_order)
{
	const char *folder = test_directory();
	const char *program = "AUXFLOW_JOBS=3 AUXFLOW_PIECE_SIZE=4000 $AUXFLOW";

	test_output(folder,
		    "%s/record --no-truth --cyc --cpus=%d --psb-period=4096 . %s/programs/threads "
		    "%d 150",
		    BUILD_ROOT, 2 + _i, BUILD_ROOT, 4);
	for (int calls = 0; calls < 2; calls++) {
		const char *arguments = calls ? "--call-ret-trace" : "--itrace=be -F cpu,ip";
		const char *command = recording_command(folder, program, arguments);

		ck_assert_uint_gt(test_statistic(folder, command, "windows"), 10);
		test_assert_same_output(
			folder, recording_command(folder, "AUXFLOW_JOBS=1 $AUXFLOW", arguments),
			command, 0);
	}
}

/* The marks of a queue that adds no step to a window must last until the window has been played. */
START_TEST(a_window_keeps_the_marks_of_a_queue_without_steps)
{
	const char *folder = test_directory(), *arguments = "--itrace=c -F tid,ip";
	const char *command = recording_command(
		folder, "AUXFLOW_JOBS=3 AUXFLOW_PIECE_SIZE=4000 $AUXFLOW", arguments);

	test_output(folder,
		    "%s/record --no-truth --cyc --cpus=2 --psb-period=4096 . %s/programs/spinner",
		    BUILD_ROOT, BUILD_ROOT);
	ck_assert_uint_gt(test_statistic(folder, command, "windows"), 10);
	test_assert_same_output(folder, recording_command(folder, REFERENCE, arguments), command,
				0);
}

START_TEST(most_calls_and_returns_cancel_out_on_the_workers)
{
	const char *program = "AUXFLOW_JOBS=3 $AUXFLOW";
	size_t steps = test_count(
		test_output(test_recording("calls"), "$AUXFLOW script --itrace=cr -F ip"), "\n");
	uint64_t left = statistic("calls", program, "--call-trace", "steps_in_order");

	ck_assert_uint_gt(left, 0);
	ck_assert_uint_lt(left, steps / 4);
}

START_TEST(most_draws_compare_something)
{
	test_judge_draws(LEAST_PRINTED_PERCENT);
}

Suite *test_suite(void)
{
	int count = wanted_cases(DEFAULT_CASES);
	TCase *cases;
	Suite *suite = test_new_suite("parallel", &cases);

	tcase_add_loop_test(cases, recorded_programs, 0, count);
	tcase_add_loop_test(cases, damage_at_psbs, 0, count);
	tcase_add_loop_test(cases, kernels_and_guests, 0, count / 2);
	tcase_add_loop_test(cases, reports_and_their_parts, 0, count * 3 / 4);
	tcase_add_loop_test(cases, explanations, 0, 4);
	tcase_add_test(cases, megabytes_without_a_psb);
	tcase_add_loop_test(cases, instructions_before_a_shard_keep_their_turns, 0, 2);
	tcase_add_test(cases, a_period_that_spans_the_start_of_a_shard_keeps_its_count);
	tcase_add_test(cases, gnu_parallel_keeps_shards_in_order);
	tcase_add_test(cases, the_fast_path_does_most_of_the_work);
	tcase_add_test(cases, branches_are_printed_without_samples);
	tcase_add_test(cases, chunks_that_workers_decode_are_used);
	tcase_add_loop_test(cases, windows_of_the_merge_keep_perfs_order, 0, 3);
	tcase_add_test(cases, a_window_keeps_the_marks_of_a_queue_without_steps);
	tcase_add_test(cases, most_calls_and_returns_cancel_out_on_the_workers);
	tcase_add_test(cases, most_draws_compare_something);
	return suite;
}
