/* Recordings that the installed perf really makes, of software events. */
#include "fixture.h"

#include <string.h>

/* perf puts its own folder first in the PATH of what it runs. */
#define WORK "/bin/sh -c '/bin/ls -R /usr/include >/dev/null'"
#define RECORD "$PERF record --no-buildid-cache --no-bpf-event"
#define SHOW "--show-task-events --show-mmap-events -F comm,pid,tid,time,period,event,ip,dso"

/* Many containers forbid perf to open events, and tracepoints need privileges. */
static bool can_record(const char *event)
{
	struct test_outcome outcome = test_run(NULL, RECORD " -e %s -- /bin/true", event);
	const char *cause = outcome.err + strspn(outcome.err, "\n");

	if (outcome.status)
		test_skip(test_format("perf cannot record %s: %.*s", event,
				      (int)strcspn(cause, "\n"), cause));
	return !outcome.status;
}

static const char *record(const char *options)
{
	const char *folder = test_directory();

	test_output(folder, RECORD " %s -- " WORK, options);
	return folder;
}

START_TEST(files_and_directories_print_as_in_perf)
{
	static const char *const ways[] = {
		"-e page-faults:u -c 5",
		"-e page-faults:u -c 1 -z",
		"-e page-faults:u -c 5 --threads",
		"-e '{page-faults,task-clock}:Su' -c 5 --buildid-mmap",
	};

	if (!can_record("page-faults:u"))
		return;
	for (size_t i = 0; i < AUXFLOW_COUNT(ways); i++) {
		const char *folder = record(ways[i]);

		ck_assert_uint_gt(test_assert_same_as_perf(folder, SHOW, 0), 10);
		test_output(folder, "$AUXFLOW inject -i perf.data -o copy.data");
		test_assert_same_output(folder, "$PERF script " SHOW " | sort",
					"$PERF script -i copy.data " SHOW " | sort", 0);
	}
}

START_TEST(a_pipe_prints_as_in_perf_and_can_be_named)
{
	if (!can_record("page-faults:u"))
		return;

	const char *folder = record("-e page-faults:u -c 5 -o - >perf.data");

	ck_assert_uint_gt(test_assert_same_output(
				  folder, "cat perf.data | $PERF script -i - " SHOW,
				  test_format("$AUXFLOW script --dialect %s -i perf.data " SHOW,
					      test_perf_dialect()),
				  0),
			  10);
}

START_TEST(tracepoints_print_as_in_perf)
{
	if (!can_record("sched:sched_process_exec"))
		return;

	const char *folder = record("-e sched:sched_process_exec -e sched:sched_process_exit");

	ck_assert_uint_gt(test_assert_same_as_perf(folder, "", 0), 1);
	test_assert_contains(test_output(folder, "$AUXFLOW inject -i perf.data | $AUXFLOW script"),
			     "sched:sched_process_exec: filename=");
}

#define CHAINS "-F comm,tid,time,period,ip,sym,dso"

/* Only perf 7 has this way, and only a kernel from 6.19 on. Older perf gets the usual one. */
START_TEST(call_chains_print_as_in_perf_also_when_deferred)
{
	bool defers = *test_perf_dialect() == '7';
	const char *event = defers ? "cpu-clock --call-graph fp,defer" : "cpu-clock -g";

	if (!can_record(event))
		return;

	const char *folder = record(test_format("-e %s -F 2000", event));

	ck_assert_uint_gt(test_assert_same_as_perf(folder, CHAINS, 0), 10);
	if (defers)
		test_assert_same_as_perf(folder, CHAINS " --no-merge-callchains", 0);
	test_assert_same_output(
		folder, "$PERF script " CHAINS " | sort",
		"$AUXFLOW inject -i perf.data -o - | $PERF script -i - " CHAINS " | sort", 0);
}

TEST_SUITE("real recordings", files_and_directories_print_as_in_perf,
	   a_pipe_prints_as_in_perf_and_can_be_named,
	   call_chains_print_as_in_perf_also_when_deferred, tracepoints_print_as_in_perf)
