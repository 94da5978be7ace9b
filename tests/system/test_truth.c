/* On undamaged recordings, perf and auxflow each print just the branches that really happened. */
#include "system.h"

/* An MTC period, and the longest that a simulated instruction takes. */
#define CLOCK_NANOSECONDS 1500

enum expectation {
	EXACT,
	/* Nothing ties a switch to its instruction, so some of the scheduler is misattributed. */
	LOOSE_SWITCHES,
	/* Parts are missing, and which task runs is not always known just after one. */
	WITH_GAPS,
};

static const struct {
	const char *name;
	enum expectation expectation;
} cases[] = {
	{ "vmlinux", EXACT },
	{ "kallsyms", EXACT },
	{ "kcore-dir", EXACT },
	{ "text-poke", EXACT },
	{ "pipe", EXACT },
	{ "switch-cpu-wide", EXACT },
	{ "switch-workload", EXACT },
	{ "switch-per-task", LOOSE_SWITCHES },
	{ "switch-tracepoint", EXACT },
	{ "switch-unsynchronised", LOOSE_SWITCHES },
	{ "guest-sideband", LOOSE_SWITCHES },
	{ "guest-sideband-dir", LOOSE_SWITCHES },
	{ "guest-mount", EXACT },
	{ "guest-kallsyms", EXACT },
	{ "guest-vmlinux", EXACT },
	{ "guest-code", EXACT },
	{ "tsx", EXACT },
	{ "ptwrite", EXACT },
	{ "ptwrite-fup", EXACT },
	{ "power", EXACT },
	{ "event-trace", EXACT },
	{ "pebs", EXACT },
	{ "32-bit", EXACT },
	{ "filter", EXACT },
	{ "trace-stop", EXACT },
	{ "per-thread", EXACT },
	{ "per-thread-guest", EXACT },
	{ "cycles", EXACT },
	{ "counters-lost", EXACT },
	{ "snapshot", WITH_GAPS },
	{ "aux-sample", WITH_GAPS },
};

static void assert_true(const char *folder, const char *program, size_t index)
{
	struct score score = score_branches(folder, program, "");
	enum expectation expectation = cases[index].expectation;
	size_t least = expectation == WITH_GAPS ? score.truth / 2 : score.truth;
	size_t most_misplaced = expectation == EXACT ? 0 : score.truth / 10;
	size_t most_mistaken = expectation == WITH_GAPS ? score.truth / 100 : 0;

	ck_assert_msg(
		score.truth > 1000 && score.found >= least && !score.errors &&
			score.invented + score.wrong_user <= most_mistaken && !score.wrong_guest &&
			score.wrong_kernel <= most_misplaced &&
			(expectation != EXACT || score.worst_time < CLOCK_NANOSECONDS),
		"%s on %s: %zu of %zu found, %zu invented, %zu errors, wrong owner for %zu user "
		"and %zu kernel branches, times up to %llu ns off",
		program, cases[index].name, score.found, score.truth, score.invented, score.errors,
		score.wrong_user, score.wrong_kernel, (unsigned long long)score.worst_time);
}

START_TEST(both_programs_print_the_truth)
{
	const char *folder = scenario_folder(cases[_i].name);

	assert_true(folder, PERF, _i);
	assert_true(folder, AUXFLOW, _i);
}

LOOP_SUITE("system truth", both_programs_print_the_truth, AUXFLOW_COUNT(cases))
