/*
 * Seeded combinations of itrace letters, periods, fields and filters, against the installed perf,
 * on user, kernel and guest recordings and at random speed settings. TEST_COMBINATIONS sets how
 * many are drawn, and TEST_SEED which.
 */
#include "system/system.h"
#include <auxflow/util.h>
#include <regex.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define USUAL_COMBINATIONS 80
#define COMBINATIONS_PER_RECORDING 8
#define MOST_LINES 2000
#define LEAST_PRINTED_PERCENT 33

static const char *const recordings[] = {
	"calls", "cyc",	  "coarse-time", "overflow",   "timeless",  "per-thread", "threads",
	"lost",	 "jumps", "threads-cyc", "exceptions", "processes", "dlopen",	  "retpolines",
};
/* Left out are those where auxflow differs on purpose, and pipes, where perf refuses much. */
static const char *const kernel_scenarios[] = {
	"vmlinux",
	"kallsyms",
	"kcore-dir",
	"text-poke",
	"switch-cpu-wide",
	"switch-workload",
	"switch-tracepoint",
	"switch-per-task",
	"switch-overflow",
	"tsx",
	"ptwrite",
	"power",
	"event-trace",
	"pebs",
	"32-bit",
	"filter",
	"trace-stop",
	"snapshot",
	"aux-sample",
	"per-thread",
	"cycles",
	"counters-lost",
	"no-tsc",
	"bad-code",
	"bad-trace",
	"no-thread",
	"stored-errors",
};
static const char *const guest_scenarios[] = {
	"guest-sideband",   "guest-sideband-dir", "guest-mount",
	"guest-kallsyms",   "guest-vmlinux",	  "guest-code",
	"per-thread-guest", "no-guest-machine",	  "no-guest-thread",
};

static const char *const letters[] = {
	"b",  "b", "b",	 "c", "r",  "e", "e", "p",  "x", "w",	"o",   "I",   "g",
	"g3", "l", "l5", "G", "L4", "A", "q", "qq", "T", "s20", "e-o", "e-l", "g200",
};
static const char *const periods[] = {
	"", "0ns", "1i", "7i", "100i", "3001i", "1t", "500t", "90ns", "1us", "20us", "1ms",
};
static const char *const fields[] = {
	"comm",	  "pid",   "tid",      "time",	     "cpu",	    "event",
	"period", "ip",	   "addr",     "sym",	     "symoff",	    "dso",
	"dsoff",  "flags", "insn",     "ipc",	     "insnlen",	    "callindent",
	"synth",  "misc",  "brstack",  "brstacksym", "brstackoff",  "brstackinsn",
	"weight", "iregs", "data_src", "vcpu",	     "machine_pid", "brstackinsnlen",
};
static const char *const options[] = {
	"--ns",
	"--ns",
	"--reltime",
	"--deltatime",
	"--insn-trace",
	"--call-trace",
	"--call-ret-trace",
	"-L",
	"-G",
	"--max-stack 2",
	"--max-blocks 2",
	"--no-demangle",
	"--show-task-events",
	"--show-mmap-events",
	"--show-switch-events",
	"--show-lost-events",
	"--show-text-poke-events",
	"--show-kernel-path",
};
static const char *const speeds[] = {
	"AUXFLOW_JOBS=1",
	"AUXFLOW_JOBS=2",
	"AUXFLOW_JOBS=3 AUXFLOW_PIECE_SIZE=300",
};

/* A recording, and values that occur in it. */
struct subject {
	const char *folder, *arguments;
	bool is_system, has_trampolines;
	const char *comm, *pid, *tid, *cpu, *start, *end, *symbol, *image;
};

static bool chance(uint64_t *random, unsigned percent)
{
	return test_random_below(random, 100) < percent;
}

/* What the first group of @pattern matches, or @otherwise, as in a recording without times. */
static const char *extract(const char *text, const char *pattern, const char *otherwise)
{
	regmatch_t matches[2];
	regex_t expression;

	ck_assert(!regcomp(&expression, pattern, REG_EXTENDED | REG_NEWLINE));

	bool found = !regexec(&expression, text, AUXFLOW_COUNT(matches), matches, 0);

	regfree(&expression);
	if (!found)
		return otherwise;
	return test_format("%.*s", (int)(matches[1].rm_eo - matches[1].rm_so),
			   text + matches[1].rm_so);
}

static void find_values(struct subject *subject, uint64_t *random)
{
	unsigned first = 1 + (unsigned)test_random_below(random, 1500);
	const char *lines =
		test_output(subject->folder,
			    "$AUXFLOW script %s --itrace=b --ns -F+pid,-symoff,-period | "
			    "grep -v unknown | sed -n '%up;%u{p;q}'",
			    subject->arguments, first, first + 500);
	const char *second = lines + strcspn(lines, "\n");

	subject->comm = extract(lines, "^ *([^ ]+)", "none");
	subject->pid = extract(lines, " ([0-9]+)/[0-9]", "1");
	subject->tid = extract(lines, " [0-9]+/([0-9]+)", "1");
	subject->cpu = extract(lines, "\\[00([0-9])]", "0");
	subject->start = extract(lines, "([0-9]+\\.[0-9]+):", "1");
	subject->end = extract(second, "([0-9]+\\.[0-9]+):", "99999");
	subject->symbol = extract(lines, " ([^ ]+) \\(", "main");
	subject->image = extract(lines, "([^/(]+)\\)$", "libc.so.6");
}

/* Damage can make a switch record early. perf then waits at the switch and drops the CPU's rest. */
static bool perf_stops_at_a_switch(const char *folder)
{
	return *test_run(folder, PERF
			 " script $(cat args) --itrace=b -F cpu,addr,sym | "
			 "awk '{ last[$1] = $NF } END { for (cpu in last) print last[cpu] }' | "
			 "grep -x __switch_to")
			.out;
}

static const char *write_scenario(struct scenario *scenario)
{
	for (;; scenario->seed++) {
		const char *folder = test_directory();

		scenario_write(scenario, folder);
		if (strcmp(scenario->name, "bad-trace") != 0 || !perf_stops_at_a_switch(folder))
			return folder;
		test_note_draw(TEST_NO_ENDING);
	}
}

/* The kinds take turns, so that even a short run has each. */
static struct subject draw_subject(uint64_t *random, int turn)
{
	struct subject subject = { .arguments = "" };

	if (turn % 4 == 0) {
		subject.folder = test_recording(TEST_PICK(random, recordings));
	} else {
		struct scenario scenario =
			*scenario_find(turn % 4 == 1 ? TEST_PICK(random, guest_scenarios)
						     : TEST_PICK(random, kernel_scenarios));

		scenario.seed = 1 + (uint32_t)test_random_below(random, 1000000);
		scenario.vary = chance(random, 50);
		subject.folder = write_scenario(&scenario);
		subject.arguments = "$(cat args)";
		subject.is_system = true;
		subject.has_trampolines = !strcmp(scenario.name, "text-poke");
	}
	find_values(&subject, random);
	return subject;
}

static const char *draw_itrace(uint64_t *random)
{
	const char *text = chance(random, 12) ? "--itrace=Z," : "--itrace=";

	if (chance(random, 60))
		text = test_format("%s%s%s,", text, chance(random, 85) ? "i" : "y",
				   TEST_PICK(random, periods));
	for (uint64_t count = 1 + test_random_below(random, 4); count; count--)
		text = test_format("%s%s,", text, TEST_PICK(random, letters));
	return text;
}

static const char *draw_fields(uint64_t *random)
{
	bool relative = chance(random, 70);
	const char *text = !chance(random, 10) ? "-F" : chance(random, 60) ? "-Fhw:" : "-Fsynth:";

	for (uint64_t count = 1 + test_random_below(random, relative ? 4 : 9); count; count--) {
		const char *sign = chance(random, 70) ? "+" : "-";

		text = test_format("%s%s%s,", text, relative ? sign : "",
				   TEST_PICK(random, fields));
	}
	return relative || chance(random, 40) ? text : test_format("%sip,sym", text);
}

static const char *draw_filter(uint64_t *random, const struct subject *subject)
{
	const char *filters[] = {
		test_format("--time %s,%s", subject->start, subject->end),
		test_format("--time %s,", subject->end),
		test_format("--time ,%s", subject->end),
		test_format("--time ',%s %s,'", subject->start, subject->end),
		test_format("-C %s", subject->cpu),
		test_format("--comms '%s'", subject->comm),
		test_format("--pid %s", subject->pid),
		test_format("--tid %s", subject->tid),
		test_format("--dsos '%s'", subject->image),
		test_format("-S '%s'", subject->symbol),
		test_format("--graph-function '%s'", subject->symbol),
		test_format("--stop-bt '%s'", subject->symbol),
	};

	return TEST_PICK(random, filters);
}

static const char *draw_arguments(uint64_t *random, const struct subject *subject)
{
	const char *text = chance(random, 92) ? draw_itrace(random) : "";

	while (chance(random, 50))
		text = chance(random, 70) ? test_format("%s %s", text, TEST_PICK(random, options))
					  : test_format("%s %s", TEST_PICK(random, options), text);
	for (unsigned percent = 80; chance(random, percent); percent = 15)
		text = test_format("%s %s", text, draw_fields(random));
	while (chance(random, 35))
		text = test_format("%s %s", text, draw_filter(random, subject));
	return test_format("%s %s", subject->arguments, text);
}

/* The last few branches of each CPU. */
static const char *perfs_ending(const struct subject *subject, const char *filter)
{
	return test_run(subject->folder,
			PERF " script %s --itrace=b -F cpu,ip,addr %s | "
			     "awk '{ last[$1] = substr($0 last[$1], 1, 999) } "
			     "END { for (cpu in last) print last[cpu] }' | sort",
			subject->arguments, filter)
		.out;
}

/*
 * After skipping to a second range, perf can meet a switch later than its records. It then loses
 * trace, which shows by its own evidence: a range without an end stops before the recording does.
 */
static bool perf_loses_trace(const struct subject *subject, const char *arguments)
{
	const char *ranges = extract(arguments, "(--time '[^']*')", NULL);

	return subject->is_system && ranges &&
	       strcmp(perfs_ending(subject, ranges), perfs_ending(subject, "")) != 0;
}

static bool perf_has_errors(const struct subject *subject, const char *filter)
{
	return *test_run(subject->folder, PERF " script %s --itrace=e %s", subject->arguments,
			 filter)
			.out;
}

/* A range can make perf forget a trampoline. It then reports errors that it otherwise does not. */
static bool perf_forgets_code(const struct subject *subject, const char *arguments)
{
	const char *range = extract(arguments, ".*(--time ('[^']*'|[^ ]*))", NULL);
	const char *cpu = extract(arguments, "(-C [0-9])", "");

	return subject->has_trampolines && range &&
	       perf_has_errors(subject, test_format("%s %s", range, cpu)) &&
	       !perf_has_errors(subject, "");
}

/* perf 6.1 can overrun its own memory, lose samples over that, and abort only at the end. */
static bool perf_crashes_later(const struct subject *subject, const char *arguments,
			       const char *messages)
{
	return strstr(messages, "failed to deliver event") &&
	       test_run(subject->folder, PERF " script %s >/dev/null", arguments).status ==
		       128 + SIGABRT;
}

/* The first lines, and then one for a failure that came before their end. */
static const char *start_of_output(const char *program, const char *arguments)
{
	return test_format("{ %s script %s || echo status $?; } | head -n%d | " MASK_VM_EXITS
			   " | sed -E 's/^status ([12]?[0-9]|129|2[2-5][0-9])$/refused/'",
			   program, arguments, MOST_LINES);
}

static enum test_ending compare(const struct subject *subject, const char *arguments,
				const char *auxflow)
{
	if (perf_loses_trace(subject, arguments) || perf_forgets_code(subject, arguments))
		return TEST_NO_ENDING;

	const char *expected = test_format("%s/expected", test_directory());
	struct test_outcome perf = test_run(subject->folder, "%s | tee %s",
					    start_of_output(PERF, arguments), expected);

	/* perf is no reference where it crashes, or cannot filter PEBS samples by CPU. */
	if (strstr(perf.out, "status 13") || strstr(perf.err, "Bad AUX output hardware ID") ||
	    perf_crashes_later(subject, arguments, perf.err))
		return TEST_NO_ENDING;
	test_assert_agree(subject->folder, test_format("cat %s", expected),
			  start_of_output(auxflow, arguments), 0, TEST_PRINTED | TEST_SILENT);
	if (!strcmp(perf.out, "refused\n"))
		return TEST_REFUSED;
	return *perf.out ? TEST_PRINTED : TEST_SILENT;
}

START_TEST(random_command_lines_print_as_in_perf)
{
	uint64_t random = auxflow_hash(auxflow_hash(0, test_seed()), (uint64_t)_i);
	struct subject subject = draw_subject(&random, _i);
	const char *dialect = test_perf_dialect();

	for (int i = 0; i < COMBINATIONS_PER_RECORDING; i++) {
		const char *auxflow = test_format("AUXFLOW_DIALECT=%s %s " AUXFLOW, dialect,
						  TEST_PICK(&random, speeds));

		test_note_draw(compare(&subject, draw_arguments(&random, &subject), auxflow));
	}
}

START_TEST(most_draws_compare_something)
{
	test_judge_draws(LEAST_PRINTED_PERCENT);
}

static int count_recordings(void)
{
	const char *wanted = getenv("TEST_COMBINATIONS");
	long count = wanted ? strtol(wanted, NULL, 10) : USUAL_COMBINATIONS;

	return (int)((count + COMBINATIONS_PER_RECORDING - 1) / COMBINATIONS_PER_RECORDING);
}

Suite *test_suite(void)
{
	TCase *cases;
	Suite *suite = test_new_suite("random", &cases);

	tcase_add_loop_test(cases, random_command_lines_print_as_in_perf, 0, count_recordings());
	tcase_add_test(cases, most_draws_compare_something);
	return suite;
}
