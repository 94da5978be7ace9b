/* Checkpoints and parts as stored files. user/test_parallel compares shards in random modes. */
#include "interface/places.h"
#include "support/support.h"
#include <string.h>

#define SCRIPT "$AUXFLOW script $(cat args) --call-trace"
#define GRAPH "flamegraph $(cat args) --folded"

/* A kernel and some programs, with "checkpoints" and "1.part" to "3.part". */
static const char *sharded_folder(void)
{
	const char *folder = test_directory();

	test_output(folder,
		    "%s/tests/make-scenario switch-cpu-wide . psb=256 && " SCRIPT
		    " --write-checkpoints checkpoints --shards 3 && "
		    "for k in 1 2 3; do $AUXFLOW " GRAPH " --shard $k/3 -o $k.part || exit; done",
		    BUILD_ROOT);
	return folder;
}

static void assert_refused(const char *folder, const char *command, const char *cause)
{
	ck_assert_str_eq(test_assert_refused(folder, command, cause).out, "");
}

/* Both kinds of file are refused for the same cause. */
static void assert_both_refused(const char *folder, const char *options, const char *cause)
{
	assert_refused(folder,
		       test_format(SCRIPT " %s --checkpoints checkpoints --shard 3/3", options),
		       test_format("checkpoints: %s", cause));
	assert_refused(folder, test_format("$AUXFLOW merge " GRAPH " %s [123].part", options),
		       test_format(".part: %s", cause));
}

/* The comparisons elsewhere would also pass if the checkpoint were ignored. */
START_TEST(a_shard_decodes_only_its_own_part)
{
	const char *folder = test_directory();
	const char *command = test_format("AUXFLOW_REFERENCE=1 $AUXFLOW %s -i %s/perf.data",
					  _i ? "flamegraph --folded" : "script --call-trace",
					  test_recording("threads-cyc"));
	uint64_t whole = test_statistic(folder, command, "reference_actions");

	ck_assert_str_eq(test_output(folder, "%s --write-checkpoints c --shards 8", command), "");

	uint64_t last =
		test_statistic(folder, test_format("%s --checkpoints c --shard 8/8 > out", command),
			       "reference_actions");

	ck_assert_uint_gt(last, whole / 32);
	ck_assert_uint_lt(last, whole / 4);
}

START_TEST(more_shards_than_places_to_cut_at)
{
	const char *folder = test_directory();

	test_output(folder,
		    "%s/tests/make-scenario tsx . psb=4096 && " SCRIPT
		    " --write-checkpoints c --shards 12",
		    BUILD_ROOT);
	test_assert_same_output(
		folder, SCRIPT,
		"for k in $(seq 12); do " SCRIPT " --checkpoints c --shard $k/12 || exit; done", 0);
	test_output(folder,
		    "$AUXFLOW " GRAPH
		    " --write-checkpoints g --shards 12 && for k in $(seq 12 -1 1); do "
		    "$AUXFLOW " GRAPH " --checkpoints g --shard $k/12 || exit; done > parts");
	test_assert_same_output(folder, "$AUXFLOW " GRAPH, "$AUXFLOW merge " GRAPH " parts", 0);
}

START_TEST(the_files_may_move)
{
	const char *folder = sharded_folder();
	const char *moved = "-i moved/perf.data --symfs moved -k vmlinux --jobs 3";

	test_output(folder, SCRIPT " --shard 3/3 > third && $AUXFLOW " GRAPH " > graph && "
				   "mkdir moved && mv perf.data usr lib moved && cp vmlinux moved");
	test_assert_same_output(
		folder, "cat third",
		test_format("$AUXFLOW script %s --call-trace --checkpoints checkpoints --shard 3/3",
			    moved),
		0);
	test_assert_same_output(
		folder, "cat graph",
		test_format("$AUXFLOW merge flamegraph 3.part 1.part 2.part --folded %s", moved),
		0);
}

START_TEST(another_recording_is_refused)
{
	const char *folder = sharded_folder();
	size_t size;
	char *data = test_read_file(test_format("%s/perf.data", folder), &size);
	char *psb = memmem(data, size, "\x02\x82\x02\x82", 4);

	ck_assert_ptr_nonnull(psb);
	psb[200] ^= 2;
	test_write_file(test_format("%s/other.data", folder), data, size);
	assert_both_refused(folder, "-i other.data",
			    "it was made from another recording than other.data");
}

START_TEST(other_options_are_refused)
{
	const char *folder = sharded_folder();

	assert_both_refused(folder, "--cpu 0", "it was made with other options");
	assert_both_refused(folder, "--dialect 6.1", "it was made with other options");
	assert_refused(folder, "$AUXFLOW merge latency $(cat args) [123].part",
		       "'flamegraph --folded");
	assert_refused(folder, SCRIPT " --checkpoints checkpoints --shard 2/4",
		       "checkpoints: it was made for 3 shards, and not for 4");
}

START_TEST(other_binaries_are_refused)
{
	const char *folder = sharded_folder();

	test_output(folder, "mv usr/lib/libc.so.6 libc");
	assert_both_refused(folder, "",
			    "it was made with a file that is missing here: /usr/lib/libc.so.6");
	test_output(folder, "cp usr/bin/tool usr/lib/libc.so.6");
	assert_both_refused(folder, "", "it was made with");
}

/* A stripped file has the same build id, but other functions and names of other widths. */
START_TEST(other_symbols_are_refused)
{
	const char *folder = test_directory();

	test_output(folder,
		    "cp %1$s/programs/calls . && %1$s/record --psb-period=512 . $PWD/calls 30 && "
		    "$AUXFLOW script --call-trace --write-checkpoints c --shards 2 && strip calls",
		    BUILD_ROOT);
	assert_refused(folder, "$AUXFLOW script --call-trace --checkpoints c --shard 2/2",
		       "c: it was made with other symbols for");
}

START_TEST(cut_and_damaged_files_are_refused)
{
	const char *folder = sharded_folder();
	const char *path = test_format("%s/%s", folder, _i ? "2.part" : "checkpoints");
	const char *command = _i ? "$AUXFLOW merge " GRAPH " [123].part"
				 : SCRIPT " --checkpoints checkpoints --shard 2/3";
	const char *name = _i ? "2.part: it " : "checkpoints: it ";
	uint64_t random = test_seed();
	size_t size;
	char *data = test_read_file(path, &size);

	for (int i = 0; i < 8; i++) {
		size_t at = i ? test_random_below(&random, size) : size - 1;

		test_write_file(path, data, at);
		assert_refused(folder, command, test_format("%sis cut short", name));
		data[at] ^= 16;
		test_write_file(path, data, size);
		assert_refused(folder, command, name);
		data[at] ^= 16;
	}
	data[8]++;
	test_write_file(path, data, size);
	assert_refused(folder, command, test_format("%shas format 2", name));
}

START_TEST(a_merge_needs_each_shard_once)
{
	static const char *const cases[][2] = {
		{ "1.part 3.part", "shard 2 of 3 is missing" },
		{ "1.part 2.part", "shard 3 of 3 is missing" },
		{ "3.part", "shard 1 of 3 is missing, and 1 more" },
		{ "[123].part again", "shard 2 of 3 is given twice: in 2.part and in again" },
		{ "1.part half", "1.part is one of 3 shards, but half is one of 2" },
		{ "checkpoints", "checkpoints: it is not a shard's part" },
		{ "nothing", "nothing: No such file" },
		{ "usr", "usr: it is not a regular file" },
		{ "", "name the parts" },
		{ "[123].part -o 1.part", "1.part" },
	};
	const char *folder = sharded_folder();

	test_output(folder, "cp 2.part again && $AUXFLOW " GRAPH " --shard 2/2 > half");
	for (size_t i = 0; i < AUXFLOW_COUNT(cases); i++)
		assert_refused(folder,
			       test_format("$AUXFLOW merge " GRAPH " -o out %s", cases[i][0]),
			       cases[i][1]);
	test_output(folder, "test ! -e out && $AUXFLOW merge " GRAPH " [123].part");
}

START_TEST(what_cannot_be_stored_is_named)
{
	static const char *const cases[][2] = {
		{ SCRIPT " --plugin " FIXTURES "/counter.so", "cannot hold the state of counter" },
		{ SCRIPT " --dlfilter any.so", "cannot hold the state of a dlfilter" },
		{ "$AUXFLOW script -i bts/perf.data", "cannot hold the state of intel-bts" },
		{ "$AUXFLOW latency $(cat args) --function main --explain",
		  "latency cannot run in shards" },
		{ "$AUXFLOW verify $(cat args)", "verify cannot run in shards" },
		{ "cat " BUILD_ROOT "/recordings/pipe/perf.data | $AUXFLOW script -i -",
		  "need a recording in a file" },
		{ SCRIPT " --shard 1/2", "is a run of its own" },
	};
	const char *folder = test_directory();

	test_output(
		folder,
		"mkdir bts && %1$s/tests/make-scenario bts bts && %1$s/tests/make-scenario tsx .",
		BUILD_ROOT);
	for (size_t i = 0; i < AUXFLOW_COUNT(cases); i++)
		assert_refused(folder,
			       test_format("%s --write-checkpoints c --shards 2", cases[i][0]),
			       cases[i][1]);
	assert_refused(folder, "$AUXFLOW verify $(cat args) --shard 1/2 -v > part",
		       "verify cannot run in shards");
	assert_refused(folder, SCRIPT " --write-checkpoints perf.data --shards 2", "perf.data");
	assert_refused(folder, SCRIPT " --write-checkpoints c", "go together");
	assert_refused(folder, SCRIPT " --checkpoints c", "needs --shard");
	test_output(folder, "test ! -e c && " SCRIPT " > /dev/null");
}

/* make-format-1 wrote the archive. If this fails, raise ARCHIVE_FORMAT or keep reading the old one.
 */
START_TEST(files_of_format_1_open)
{
	const char *folder = test_directory();

	test_output(folder, "tar xf " SOURCE_ROOT "/tests/shards/format-1.tar.xz");
	test_assert_same_output(folder, SCRIPT " --shard 2/2",
				SCRIPT " --checkpoints script.checkpoints --shard 2/2", 0);
	test_assert_same_output(folder, "$AUXFLOW " GRAPH, "$AUXFLOW merge " GRAPH " 1.part 2.part",
				0);
	test_assert_same_output(folder, "$AUXFLOW " GRAPH,
				"$AUXFLOW " GRAPH
				" --checkpoints graph.checkpoints --shard 2/2 -o 2.part && "
				"$AUXFLOW merge " GRAPH " 1.part 2.part",
				0);
}

Suite *test_suite(void)
{
	TCase *cases;
	Suite *suite = test_new_suite("checkpoints", &cases);

	tcase_add_loop_test(cases, a_shard_decodes_only_its_own_part, 0, 2);
	tcase_add_test(cases, more_shards_than_places_to_cut_at);
	tcase_add_test(cases, the_files_may_move);
	tcase_add_test(cases, another_recording_is_refused);
	tcase_add_test(cases, other_options_are_refused);
	tcase_add_test(cases, other_binaries_are_refused);
	tcase_add_test(cases, other_symbols_are_refused);
	tcase_add_loop_test(cases, cut_and_damaged_files_are_refused, 0, 2);
	tcase_add_test(cases, a_merge_needs_each_shard_once);
	tcase_add_test(cases, what_cannot_be_stored_is_named);
	tcase_add_test(cases, files_of_format_1_open);
	return suite;
}
