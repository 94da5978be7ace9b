/*
 * Each fault, at each moment of a run, must end in the usual output or else in a message and a
 * status, with no signal and no output file. A sanitizer adds leaks to that. Unless TEST_SWEEP is
 * "all", only some moments are tried, and TEST_SEED picks others.
 */
#include "system/system.h"
#include <fts.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/user.h>
#include <unistd.h>

#define SOME_MOMENTS 8
#define INJECTOR                                                                                   \
	"ASAN_OPTIONS=$ASAN_OPTIONS:verify_asan_link_order=0 LD_PRELOAD=" BUILD_ROOT               \
	"/tests/faults/injector.so"
/* Code of less than 64 KiB is copied, not mapped. */
#define LARGE_IMAGE_FUNCTIONS 2000

/* Output files go to the folder "out". */
static const struct job {
	const char *scenario, *command;
} jobs[] = {
	{ "vmlinux", "script --itrace=be -F+flags,+addr,+ipc" },
	{ "pipe", "script -i - --call-trace --show-mmap-events --header < perf.data" },
	{ "guest-sideband", "script --itrace=i50igle -F+brstacksym --jobs=3" },
	{ "text-poke", "script --insn-trace -C 1" },
	{ "pebs", "script -D" },
	{ "bts", "script --itrace=be" },
	{ "cycles", "inject --itrace=i20ileL -i perf.data -o out/perf.data" },
	{ "kcore-dir", "inject --itrace=be -i perf.data -o out/perf.data" },
	{ "bad-code", "doctor" },
	{ "vmlinux", "pack -o out/pack" },
	{ "vmlinux", "flamegraph -o out/graph.svg" },
	{ "switch-cpu-wide", "timeline -o out/timeline.json" },
	{ "vmlinux", "calls -o out/calls.csv" },
	{ "vmlinux", "diff perf.data . --json --svg out/diff.svg" },
	/* Last, to be spared failing allocations, which libtraceevent does not check. */
	{ "switch-tracepoint", "script --itrace=ce" },
};

struct result {
	struct test_outcome outcome;
	size_t file_count, file_bytes;
	uint64_t files_hash;
};

struct sweep {
	const char *folder, *command;
	struct result usual;
	size_t requests, refusals;
};

/* Sums up the output files, and removes them. */
static void take_files(const char *folder, struct result *result)
{
	char *roots[] = { test_format("%s/out", folder), NULL };
	FTS *walk = fts_open(roots, FTS_PHYSICAL | FTS_NOCHDIR, NULL);

	ck_assert_ptr_nonnull(walk);
	for (FTSENT *entry; (entry = fts_read(walk));) {
		size_t size = 0;
		const char *bytes =
			entry->fts_info == FTS_F ? test_read_file(entry->fts_path, &size) : "";

		if (entry->fts_info == FTS_D || !entry->fts_level)
			continue;
		result->file_count++;
		result->file_bytes = size > result->file_bytes ? size : result->file_bytes;
		result->files_hash += auxflow_hash_bytes(0, bytes, size);
		ck_assert_int_eq(remove(entry->fts_path), 0);
	}
	fts_close(walk);
}

static struct result run(const struct sweep *sweep, const char *command)
{
	struct result result = { test_run(sweep->folder, "%s", command), 0, 0, 0 };

	take_files(sweep->folder, &result);
	return result;
}

static const char *injected(const struct sweep *sweep, const char *fault, size_t moment)
{
	return test_format("FAULT=%s FAULT_AT=%zu " INJECTOR " %s", fault, moment, sweep->command);
}

static struct sweep begin(const struct job *job, uint32_t functions)
{
	struct scenario scenario = *scenario_find(job->scenario);
	struct sweep sweep = { .folder = test_directory() };

	scenario.branches = 400;
	scenario.functions = functions;
	scenario.psb_period = 128;
	scenario.slice = 2000;
	scenario_write(&scenario, sweep.folder);
	ck_assert_int_eq(mkdir(test_format("%s/out", sweep.folder), 0700), 0);
	sweep.command =
		test_format("AUXFLOW_JOBS=1 AUXFLOW_PIECE_SIZE=200 $AUXFLOW %s %s", job->command,
			    test_output(sweep.folder, "%s", "tr -d '\\n' < args"));
	sweep.usual = run(&sweep, injected(&sweep, "count", 0));

	const char *count = strstr(sweep.usual.outcome.err, "requests: ");

	ck_assert_msg(!sweep.usual.outcome.status && count, "%s", sweep.usual.outcome.err);
	ck_assert(sweep.usual.outcome.out_size || sweep.usual.file_bytes);
	sweep.requests = strtoul(count + strlen("requests: "), NULL, 10);
	return sweep;
}

static size_t sweep_step(size_t moments)
{
	const char *extent = getenv("TEST_SWEEP");

	return extent && !strcmp(extent, "all") ? 1 : moments / SOME_MOMENTS + 1;
}

#define EACH_MOMENT(moment, count)                                                                 \
	for (size_t moment = auxflow_hash(test_seed(), _i) % sweep_step(count);                    \
	     (moment) < (count); (moment) += sweep_step(count))

static bool is_usual(const struct sweep *sweep, const struct result *result)
{
	const struct test_outcome *usual = &sweep->usual.outcome;

	return result->files_hash == sweep->usual.files_hash &&
	       result->outcome.out_size == usual->out_size &&
	       !memcmp(result->outcome.out, usual->out, usual->out_size);
}

/* A refusal must name @cause. Returns whether the run said that it succeeded, but was unusual. */
static bool attempt(struct sweep *sweep, const char *command, const char *cause)
{
	struct result result = run(sweep, command);
	const struct test_outcome *outcome = &result.outcome;

	if (!outcome->status)
		return !is_usual(sweep, &result);
	ck_assert_msg(outcome->status < 126, "in %s, %s: status %d", sweep->folder, command,
		      outcome->status);
	/* When the dynamic loader runs out of memory, it does not say so. */
	ck_assert_msg(strstr(outcome->err, cause) || strstr(outcome->err, ".so: cannot load it"),
		      "in %s, %s: \"%s\" is not in: %.1000s", sweep->folder, command, cause,
		      outcome->err);
	ck_assert_msg(!result.file_count, "in %s, %s left a file", sweep->folder, command);
	sweep->refusals++;
	return false;
}

static void assert_no_silent_loss(struct sweep *sweep, const char *command, const char *cause)
{
	ck_assert_msg(!attempt(sweep, command, cause), "in %s, %s succeeded with other output",
		      sweep->folder, command);
}

START_TEST(any_allocation_may_fail)
{
	struct sweep sweep = begin(&jobs[_i], 4);

	EACH_MOMENT(moment, sweep.requests)
	{
		assert_no_silent_loss(&sweep, injected(&sweep, "once", moment), "memory");
		assert_no_silent_loss(&sweep, injected(&sweep, "onwards", moment), "memory");
	}
	ck_assert_uint_gt(sweep.refusals, 0);
}

static const char *data_path(const struct sweep *sweep)
{
	const char *inner = test_format("%s/perf.data/data", sweep->folder);

	return access(inner, F_OK) ? test_format("%s/perf.data", sweep->folder) : inner;
}

/* A pipe that ends between two records is whole, for all that a reader can tell. */
START_TEST(a_recording_may_be_cut_anywhere)
{
	struct sweep sweep = begin(&jobs[_i], 4);
	const char *path = data_path(&sweep);
	bool is_pipe = scenario_find(jobs[_i].scenario)->traits & TRAIT(PIPE);
	size_t size;
	const char *whole = test_read_file(path, &size);

	EACH_MOMENT(length, size)
	{
		const char *command = test_format("CUT=%zu %s", length, sweep.command);

		test_write_file(path, whole, length);
		if (is_pipe)
			attempt(&sweep, command, "standard input");
		else
			assert_no_silent_loss(&sweep, command, "perf.data");
	}
	ck_assert_uint_gt(sweep.refusals, 0);
}

/* The limit on the size of files would also cut the message, so that goes through a pipe. */
START_TEST(the_disk_may_fill_anywhere)
{
	struct sweep sweep = begin(&jobs[_i], 4);
	size_t size =
		sweep.usual.file_bytes ? sweep.usual.file_bytes : sweep.usual.outcome.out_size;

	EACH_MOMENT(step, size / 64)
	{
		const char *command = test_format("text=$(FAULT=full FAULT_SIZE=%zu " INJECTOR
						  " %s 2>&1 >stdout); "
						  "status=$?; echo \"$text\" >&2; exit $status",
						  step * 64 + step % 64, sweep.command);
		size_t before = sweep.refusals;

		attempt(&sweep, command, "too large");
		ck_assert_msg(sweep.refusals > before, "in %s, %s succeeded", sweep.folder,
			      command);
	}
}

static void shrink_at_each_moment(struct sweep *sweep, const char *path, int _i, bool is_image)
{
	size_t size;
	const char *whole = test_read_file(path, &size);
	uint64_t random = test_seed() << 16;

	EACH_MOMENT(moment, sweep->requests)
	{
		const char *command = test_format("FAULT_FILE=%s FAULT_SIZE=%zu %s", path,
						  (size_t)test_random_below(&random, size),
						  injected(sweep, "shrink", moment));

		/* An image that is short when it is opened gives trace errors, and no failure. */
		if (is_image)
			attempt(sweep, command, basename(path));
		else
			assert_no_silent_loss(sweep, command, "perf.data");
		test_write_file(path, whole, size);
	}
}

START_TEST(the_recording_may_shrink_at_any_moment)
{
	struct sweep sweep = begin(&jobs[_i], 4);

	shrink_at_each_moment(&sweep, data_path(&sweep), _i, false);
	ck_assert_uint_gt(sweep.refusals, 0);
}

/* The rest of that page then reads as zeroes, and no signal tells of it. */
static size_t inside_last_page(size_t size)
{
	return (size - 1) / PAGE_SIZE * PAGE_SIZE + 1;
}

/* The last trace is decoded, and the header is copied, after the last record has been read. */
START_TEST(the_recording_may_shrink_late_and_without_a_signal)
{
	struct sweep sweep = begin(&jobs[_i], 4);
	const char *path = data_path(&sweep);
	size_t size;
	const char *whole = test_read_file(path, &size);

	for (size_t back = 1; back < sweep.requests; back += back / 4 + 1) {
		const char *command =
			test_format("FAULT_FILE=%s FAULT_SIZE=%zu %s", path, inside_last_page(size),
				    injected(&sweep, "shrink", sweep.requests - back));

		assert_no_silent_loss(&sweep, command, "perf.data");
		test_write_file(path, whole, size);
	}
	ck_assert_uint_gt(sweep.refusals, 0);
}

START_TEST(a_recording_that_shrank_is_not_replaced_by_a_copy_with_zeroes)
{
	struct sweep sweep = { .folder = scenario_folder("guest-raw"),
			       .command = "$AUXFLOW inject -i perf.data -f --vm-time-correlation" };
	const char *path = data_path(&sweep);
	size_t size, left;
	const char *whole = test_read_file(path, &size);

	ck_assert_int_eq(test_run(sweep.folder, "%s", sweep.command).status, 0);

	const char *corrected = test_read_file(path, &left);

	for (size_t moment = 0, is_cut = true; is_cut; moment++) {
		test_write_file(path, whole, size);

		struct test_outcome outcome =
			test_run(sweep.folder, "FAULT_FILE=%s FAULT_SIZE=%zu %s", path,
				 inside_last_page(size), injected(&sweep, "shrink", moment));
		const char *bytes = test_read_file(path, &left);

		ck_assert_msg(!memcmp(bytes, outcome.status ? whole : corrected, left),
			      "moment %zu: status %d", moment, outcome.status);
		sweep.refusals += outcome.status != 0;
		is_cut = left < size;
	}
	ck_assert_uint_gt(sweep.refusals, 0);
}

START_TEST(an_image_may_shrink_at_any_moment)
{
	struct sweep sweep = begin(&jobs[0], LARGE_IMAGE_FUNCTIONS);
	const char *path = _i ? "usr/lib/libc.so.6" : "vmlinux";

	shrink_at_each_moment(&sweep, test_format("%s/%s", sweep.folder, path), _i, true);
	ck_assert_uint_gt(sweep.refusals, 0);
}

START_TEST(a_failed_run_leaves_no_file_for_an_event)
{
	const char *folder = scenario_folder("cycles");

	test_assert_refused(folder, "ulimit -f 8; $AUXFLOW script $(cat args) --per-event-dump",
			    ".dump: File too large");
	ck_assert_ptr_null(strstr(test_output(folder, "ls"), "dump"));
}

Suite *test_suite(void)
{
	TCase *only_case;
	Suite *suite = test_new_suite("sweeps", &only_case);

	if (sweep_step(SIZE_MAX) == 1)
		tcase_set_timeout(only_case, 3600);
	tcase_add_loop_test(only_case, any_allocation_may_fail, 0, AUXFLOW_COUNT(jobs) - 1);
	tcase_add_loop_test(only_case, a_recording_may_be_cut_anywhere, 0, 2);
	tcase_add_loop_test(only_case, the_disk_may_fill_anywhere, 0, AUXFLOW_COUNT(jobs));
	tcase_add_loop_test(only_case, the_recording_may_shrink_at_any_moment, 2,
			    AUXFLOW_COUNT(jobs));
	tcase_add_loop_test(only_case, the_recording_may_shrink_late_and_without_a_signal, 2,
			    AUXFLOW_COUNT(jobs));
	tcase_add_test(only_case, a_recording_that_shrank_is_not_replaced_by_a_copy_with_zeroes);
	tcase_add_loop_test(only_case, an_image_may_shrink_at_any_moment, 0, 2);
	tcase_add_test(only_case, a_failed_run_leaves_no_file_for_an_event);
	return suite;
}
