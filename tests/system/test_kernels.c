/* Host and guest kernels: bad descriptions of them, guests' clocks, and what plugins are told. */
#include "system.h"

#define BRANCHES "--itrace=be"

/* The run succeeds, and names @cause once on standard error. */
static const char *assert_one_warning(const char *folder, const char *arguments, const char *cause)
{
	struct test_outcome run =
		test_run(folder, "%s", script_command(folder, AUXFLOW, arguments));

	ck_assert_int_eq(run.status, 0);
	ck_assert_msg(test_count(run.err, cause) == 1, "expected \"%s\" once in:\n%s", cause,
		      run.err);
	return run.out;
}

START_TEST(a_vmlinux_of_another_build_is_named_and_not_used)
{
	const char *folder = scenario_folder("vmlinux");
	const char *arguments = BRANCHES " --vmlinux=other-kernel";

	test_output(folder, "cp %s/vmlinux other-kernel", scenario_folder("tsx"));
	test_assert_same_text(decode(folder, BRANCHES),
			      assert_one_warning(folder, arguments, "other-kernel is stale"));
	test_output(folder, "rm vmlinux");
	ck_assert_uint_eq(test_count(assert_one_warning(folder, arguments,
							"other-kernel, which has build id"),
				     "entry_SYSCALL_64"),
			  0);
}

START_TEST(a_missing_guest_directory_is_named_once)
{
	assert_one_warning(scenario_folder("no-guest-thread"), BRANCHES, "guestmount/");
}

START_TEST(line_ends_and_blank_lines_do_not_matter)
{
	const char *folder = scenario_folder("kallsyms");
	const char *clean = decode(folder, BRANCHES);

	test_assert_contains(clean, "simfs_");
	test_output(folder, "sed -i 's/$/\\r\\n\\r/' proc/kallsyms proc/modules");
	test_assert_same_text(clean, decode(folder, BRANCHES));
}

START_TEST(hidden_addresses_are_blamed_on_kptr_restrict)
{
	const char *folder = scenario_folder("kallsyms");

	test_output(folder, "sed -i 's/^[0-9a-f]*/0000000000000000/' proc/kallsyms");
	assert_one_warning(folder, BRANCHES, "kptr_restrict");
}

START_TEST(correlation_finds_each_guests_offset)
{
	const char *folder = scenario_folder("guest-raw");
	const char *before = test_output(folder, "cksum perf.data/data");
	const char *found = test_output(
		folder, AUXFLOW " inject -i perf.data --force --vm-time-correlation=dry-run 2>&1");
	char *vmcs_list =
		test_output(folder, "grep -oE '[:,]0x[0-9a-f]{6}\\b' inject.sh | cut -c2-");

	ck_assert_uint_eq(test_count(vmcs_list, "\n"), 4);
	for (char *vmcs; *(vmcs = strsep(&vmcs_list, "\n"));)
		test_assert_contains(found, vmcs);
	ck_assert_str_eq(before, test_output(folder, "cksum perf.data/data"));
}

static void assert_injected_truth(const char *folder, const char *program)
{
	struct score score = score_branches(folder, program, "-i injected.data");

	ck_assert_uint_eq(score.found, score.truth);
	ck_assert_uint_eq(score.invented + score.errors + score.wrong_user + score.wrong_guest, 0);
	ck_assert_uint_gt(score.in_guest, score.truth / 10);
}

/* perf 6.12 crashes in both steps. */
START_TEST(injection_makes_raw_guests_readable_by_both_programs)
{
	const char *folder = scenario_folder("guest-raw");

	ck_assert_uint_gt(score_branches(folder, AUXFLOW, "").errors, 0);
	test_output(folder, "PERF=$AUXFLOW AUXFLOW_PERF=/bin/false sh inject.sh");
	assert_injected_truth(folder, AUXFLOW);
	assert_injected_truth(folder, PERF);
	assert_like_perf(folder, "-i injected.data " BRANCHES " -F+machine_pid,+vcpu,+pid,+addr");
}

static void assert_observed(const char *folder, const char *kinds, const char *printed_lines)
{
	const char *observed = test_output(
		folder, "awk '$1 ~ /^(%s)$/ && $2 > 0 { print $2, $3, $4, $5, $6 }' observed.txt",
		kinds);

	ck_assert_uint_gt(test_count(observed, "\n"), 3);
	test_assert_same_text(test_output(folder, "%s | tr -c '0-9\\n-' ' ' | awk '%s'",
					  script_command(folder, PERF, printed_lines),
					  "{ print $1 + 0, $2 + 0, $3 + 0, $4 + 0, $5 + 0 }"),
			      observed);
}

START_TEST(plugins_are_told_the_guest_of_a_switch_or_an_error)
{
	const char *folder = scenario_folder("guest-stray");

	decode(folder, "--itrace=e --plugin " BUILD_ROOT "/tests/system/observer.so");
	assert_observed(folder, "error", "--itrace=e | grep -o 'machine_pid.*'");
	assert_observed(folder, "in|out",
			"--itrace=e --show-switch-events -F machine_pid,vcpu,cpu,pid,tid"
			" | awk '/^VM/ { sub(/ *PERF.*/, \"\"); $0 = $1 $2 $4 $3; print }'");
}

TEST_SUITE("system kernels", a_vmlinux_of_another_build_is_named_and_not_used,
	   a_missing_guest_directory_is_named_once, line_ends_and_blank_lines_do_not_matter,
	   hidden_addresses_are_blamed_on_kptr_restrict, correlation_finds_each_guests_offset,
	   injection_makes_raw_guests_readable_by_both_programs,
	   plugins_are_told_the_guest_of_a_switch_or_an_error)
