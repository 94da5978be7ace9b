/* Each event that the simulated computer had is reported, with its payload or its reason. */
#include "system.h"

static void assert_one_line_each(const char *folder, const char *kind, const char *printed,
				 const char *mark)
{
	size_t count = count_in_truth(folder, kind);

	ck_assert_msg(count, "the scenario has no %s", kind);
	ck_assert_msg(test_count(printed, mark) == count, "%zu times \"%s\" for %zu of %s",
		      test_count(printed, mark), mark, count, kind);
}

/* The last column of the truth's lines of this kind, as awk has them in $9, sorted. */
static const char *true_values(const char *folder, const char *kind)
{
	return test_output(folder, "awk '$7 == \"%s\" { print $9 }' truth.txt | sort", kind);
}

START_TEST(transactions_begin_commit_and_abort)
{
	const char *folder = scenario_folder("tsx");
	const char *printed = decode(folder, "--itrace=x -F+flags");

	assert_one_line_each(folder, "abort", printed, "tx abrt");
	ck_assert_uint_eq(test_count(printed, " transactions"),
			  count_in_truth(folder, "+xbegin") + count_in_truth(folder, "+xend") +
				  count_in_truth(folder, "abort"));
}

START_TEST(real_and_emulated_ptwrites_have_their_payloads)
{
	static const char *const names[] = { "ptwrite", "ptwrite-fup" };

	for (size_t i = 0; i < AUXFLOW_COUNT(names); i++) {
		const char *folder = scenario_folder(names[i]);
		const char *payloads = decode(
			folder, "--itrace=w | sed 's/.*payload: 0x\\([0-9a-f]*\\).*/\\1/' | sort");

		ck_assert_uint_gt(test_count(payloads, "\n"), 10);
		test_assert_same_text(true_values(folder, "+ptwrite"), payloads);
	}
}

START_TEST(each_sleep_has_four_power_events)
{
	static const char *const events[] = { " mwait:", " pwre:", " exstop:", " pwrx:" };
	const char *folder = scenario_folder("power");
	const char *printed = decode(folder, "--itrace=p");

	for (size_t i = 0; i < AUXFLOW_COUNT(events); i++)
		assert_one_line_each(folder, "+mwait", printed, events[i]);
}

START_TEST(event_trace_has_interrupts_and_vm_exits)
{
	const char *folder = scenario_folder("guest-sideband-dir");
	const char *printed = decode(folder, "--itrace=I");

	assert_one_line_each(folder, "+interrupt", printed, "cfe: INTR");
	assert_one_line_each(folder, "iret", printed, "cfe: IRET");
	ck_assert_uint_eq(2 * test_count(printed, "cfe: VMEXIT"), count_in_truth(folder, "vmexit"));
	test_assert_contains(printed, "IFLAG: 1->0");
}

START_TEST(a_pebs_record_gives_a_sample_for_each_counter)
{
	const char *folder = scenario_folder("pebs");

	assert_one_line_each(folder, "+pebs", decode(folder, "--itrace=o -F event"), ":p:");
}

START_TEST(counter_values_become_periods)
{
	static const char *const names[] = { "counters", "counters-lost" };

	for (size_t i = 0; i < AUXFLOW_COUNT(names); i++) {
		const char *folder = scenario_folder(names[i]);

		ck_assert_uint_gt(count_in_truth(folder, "+counter"), 10);
		test_assert_same_text(
			true_values(folder, "+counter"),
			decode(folder, "--itrace=e -F period | xargs printf '%x\\n' | sort"));
	}
}

START_TEST(overflows_and_lost_data_are_reported_once_each)
{
	const char *folder = scenario_folder("bad-trace");
	const char *printed = decode(folder, "--itrace=e");

	assert_one_line_each(folder, "+fault:truncated", printed, "code 8: Lost trace data");
	assert_one_line_each(folder, "+fault:overflow-end", printed, "code 7: Overflow packet");
	test_assert_contains(printed, "code 3: Bad packet");
	test_assert_contains(printed, "code 6: Trace doesn't match instruction");
}

START_TEST(stored_errors_are_read_in_all_layouts)
{
	const char *printed = decode(scenario_folder("stored-errors"), "--itrace=e");

	test_assert_contains(printed, "type 1 time 0 cpu 0 pid ");
	test_assert_contains(printed, "code 5: Stored in layout 0\n");
	test_assert_contains(printed, "code 6: Stored in layout 1\n");
	test_assert_contains(printed, " machine_pid 4321 vcpu 3 cpu 1 pid ");
	test_assert_contains(printed, "code 7: Stored in layout 2\n");
}

START_TEST(the_log_says_why_code_could_not_be_read)
{
	static const struct {
		const char *scenario, *reason, *detail;
	} cases[] = {
		{ "no-guest-machine", "no guest machine", "" },
		{ "no-guest-thread", "no guest thread", "" },
		{ "no-thread", "no thread", "" },
		{ "bad-code", "no map", "" },
		{ "bad-code", "no file", "/usr/lib/libmissing.so" },
		{ "bad-code", "failed read", "/usr/lib/libshort.so" },
	};

	for (size_t i = 0; i < AUXFLOW_COUNT(cases); i++) {
		const char *log = decode(scenario_folder(cases[i].scenario),
					 test_format("--itrace=ed+o | grep '%s'", cases[i].reason));

		test_assert_contains(log, cases[i].detail);
	}
	ck_assert_str_eq(
		decode(scenario_folder("vmlinux"),
		       "--itrace=ed+o | grep -cE 'no (guest|thread|map|file)|failed read' || :"),
		"0\n");
}

START_TEST(the_log_goes_to_a_file_and_can_be_limited_to_errors)
{
	const char *folder = scenario_folder("bad-code");
	const char *path = test_format("%s/intel_pt.log", folder);
	const char *printed = decode(folder, "--itrace=e");
	size_t whole, around_errors;

	test_assert_same_text(printed, decode(folder, "--itrace=ed"));
	test_assert_contains(test_read_file(path, &whole), "no map");
	decode(folder, "--itrace=ed+e");
	test_assert_contains(test_read_file(path, &around_errors), "no map");
	ck_assert_uint_lt(around_errors, whole);
}

TEST_SUITE("system events", transactions_begin_commit_and_abort,
	   real_and_emulated_ptwrites_have_their_payloads, each_sleep_has_four_power_events,
	   event_trace_has_interrupts_and_vm_exits, a_pebs_record_gives_a_sample_for_each_counter,
	   counter_values_become_periods, overflows_and_lost_data_are_reported_once_each,
	   stored_errors_are_read_in_all_layouts, the_log_says_why_code_could_not_be_read,
	   the_log_goes_to_a_file_and_can_be_limited_to_errors)
