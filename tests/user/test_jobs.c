/* How many threads run, and that they keep pace with the reader and stop when told. */
#include "session/cpus.h"
#include "support/support.h"
#include "user/recordings.h"

#include <auxflow/perfdata.h>
#include <private/host.h>
#include <sched.h>
#include <stdatomic.h>
#include <unistd.h>

static unsigned quota_after(const char *commands)
{
	const char *root = test_directory();

	test_output(root, "%s", commands);
	return cpus_in_quota(test_format("%s/membership", root), root);
}

START_TEST(the_tightest_quota_among_ancestors_counts)
{
	const char *tree =
		"mkdir -p a/b/c; echo 0::/a/b/c > membership; echo max 100000 > a/b/c/cpu.max";

	ck_assert_uint_eq(quota_after(tree), 0);
	ck_assert_uint_eq(quota_after(test_format("%s; echo 250000 100000 > a/cpu.max; "
						  "echo 800000 100000 > a/b/cpu.max",
						  tree)),
			  3);
}

START_TEST(a_quota_of_cgroup_version_1_counts)
{
	ck_assert_uint_eq(
		quota_after("mkdir -p cpu,cpuacct/job; cd cpu,cpuacct; "
			    "printf '5:memory:/job\\n4:cpu,cpuacct:/job\\n' > ../membership; "
			    "echo -1 > cpu.cfs_quota_us; echo 50000 > job/cpu.cfs_quota_us; "
			    "echo 100000 | tee cpu.cfs_period_us job/cpu.cfs_period_us"),
		1);
}

START_TEST(affinity_sets_the_default)
{
	const char *command =
		recording_command(test_recording("calls"),
				  "env -u AUXFLOW_JOBS AUXFLOW_STATS=1 $AUXFLOW", "--itrace=e");
	cpu_set_t one = { 0 };

	CPU_SET(sched_getcpu(), &one);
	ck_assert(!sched_setaffinity(0, sizeof(one), &one));
	test_assert_contains(test_run(test_recording("calls"), "%s", command).err, " threads=1 ");
}

START_TEST(threads_that_cannot_start_are_done_without)
{
	const char *folder = test_recording("threads-cyc"), *shim = test_directory();
	const char *preload =
		test_format("ASAN_OPTIONS=verify_asan_link_order=0 LD_PRELOAD=%s/refuse.so", shim);
	const char *crippled = test_format("%s AUXFLOW_JOBS=8 $AUXFLOW", preload);

	test_output(shim, "echo 'int pthread_create(void) { return 11; }' | cc -shared -fPIC -x c "
			  "- -o refuse.so");
	ck_assert(test_assert_same_output(
		folder, recording_command(folder, "AUXFLOW_JOBS=1 $AUXFLOW", "--itrace=be"),
		recording_command(folder, crippled, "--itrace=be"), 0));
}

START_TEST(an_interrupt_ends_the_run)
{
	const char *folder = test_directory();

	/* The reader stays, so only the signal can end the run. */
	ck_assert_str_eq(
		test_output(folder,
			    "mkfifo out; env --default-signal=INT $AUXFLOW script -i %s/perf.data "
			    "--insn-trace > out & exec 3< out; read -r line <&3; kill -INT $!; "
			    "wait $!; echo $?",
			    test_recording("threads")),
		"130\n");
}

/* Each batch is one sample, and one byte of output. */
struct backlog {
	atomic_size_t rendered;
	size_t written, longest;
};

static int send_batch(void *self, struct auxflow_session *session,
		      const struct auxflow_record *record, bool applied,
		      struct auxflow_error *error)
{
	ck_assert(!auxflow_session_post_text(session, ".", 1));
	return auxflow_session_send(session, error);
}

static int render(void *self, void **worker, const struct auxflow_samples *samples,
		  struct auxflow_text *out, struct auxflow_error *error)
{
	((struct backlog *)self)->rendered += samples->count;
	auxflow_text_repeat(out, '.', samples->count);
	return 0;
}

static int write_slowly(void *self, const char *bytes, size_t size, struct auxflow_error *error)
{
	struct backlog *backlog = self;

	usleep(500);
	if (backlog->rendered - backlog->written > backlog->longest)
		backlog->longest = backlog->rendered - backlog->written;
	backlog->written += size;
	return 0;
}

START_TEST(a_slow_reader_holds_the_workers_back)
{
	struct backlog backlog = { 0 };
	const struct auxflow_sink sink = { .size = sizeof(sink),
					   .self = &backlog,
					   .record = send_batch,
					   .render = render,
					   .write = write_slowly };
	struct auxflow_session_options options = { .size = sizeof(options),
						   .sink = &sink,
						   .jobs = 3 };
	struct auxflow_error error;

	options.source = auxflow_perfdata_open(
		test_format("%s/perf.data", test_recording("threads")), 0, &error);
	ck_assert_msg(options.source, "%s", error.message);

	struct auxflow_session *session = auxflow_session_create(&options, &error);

	ck_assert_msg(session && !auxflow_session_run(session, &error), "%s", error.message);
	auxflow_session_destroy(session);
	options.source->close(options.source);
	ck_assert_uint_gt(backlog.written, 50);
	ck_assert_uint_le(backlog.longest, 2 * options.jobs + 1);
}

TEST_SUITE("jobs", the_tightest_quota_among_ancestors_counts, a_quota_of_cgroup_version_1_counts,
	   affinity_sets_the_default, threads_that_cannot_start_are_done_without,
	   an_interrupt_ends_the_run, a_slow_reader_holds_the_workers_back)
