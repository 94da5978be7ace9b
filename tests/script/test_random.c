/*
 * Seeded combinations of itrace letters, periods, fields and filters, against the installed perf.
 * TEST_COMBINATIONS sets how many are drawn, and TEST_SEED which.
 */
#include "scenario/scenario.h"
#include "support/support.h"
#include <regex.h>
#include <stdlib.h>
#include <string.h>

#define USUAL_COMBINATIONS 40
#define COMBINATIONS_PER_TEST 10
#define MOST_LINES 3000

static const char *const recordings[] = {
	"calls", "cyc",	  "coarse-time", "overflow",   "timeless",  "per-thread", "threads",
	"lost",	 "jumps", "threads-cyc", "exceptions", "processes", "dlopen",
};
static const char *const kernel_scenarios[] = {
	"switch-cpu-wide", "switch-tracepoint", "kcore-dir", "text-poke", "tsx", "ptwrite",
	"power",	   "event-trace",	"cycles",    "bad-trace",
};

static const char *const letters[] = {
	"b", "b",  "c", "r",  "e", "e", "p", "x",  "w", "I",   "g",   "g3",
	"l", "l5", "G", "L4", "A", "Z", "q", "qq", "T", "s20", "e-o",
};
static const char *const periods[] = {
	"", "0ns", "1i", "7i", "100i", "3001i", "1t", "500t", "90ns", "1us", "20us",
};
static const char *const fields[] = {
	"comm",	  "pid",  "tid",	"time",	      "cpu",	     "event", "period",
	"ip",	  "addr", "sym",	"symoff",     "dso",	     "dsoff", "flags",
	"insn",	  "ipc",  "insnlen",	"callindent", "synth",	     "misc",  "brstack",
	"weight", "vcpu", "brstacksym", "brstackoff", "brstackinsn", "iregs", "data_src",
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
	"--show-kernel-path",
};

/* A recording, and values that occur in it. */
struct subject {
	const char *folder, *arguments;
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
	unsigned first = 1 + (unsigned)test_random_below(random, 500);
	const char *lines =
		test_output(subject->folder,
			    "$AUXFLOW script %s --itrace=b --ns -F+pid,-symoff,-period | "
			    "grep -v unknown | sed -n '%up;%u{p;q}'",
			    subject->arguments, first, first + 500);
	const char *second = lines + strcspn(lines, "\n");

	subject->comm = extract(lines, "^ *([^ ]+)", "none");
	subject->pid = extract(lines, "([0-9]+)/[0-9]", "1");
	subject->tid = extract(lines, "[0-9]/([0-9]+)", "1");
	subject->cpu = extract(lines, "\\[00([0-9])]", "0");
	subject->start = extract(lines, "([0-9]+\\.[0-9]+):", "1");
	subject->end = extract(second, "([0-9]+\\.[0-9]+):", "99999");
	subject->symbol = extract(lines, " ([^ ]+) \\(", "main");
	subject->image = extract(lines, "([^/(]+)\\)$", "libc.so.6");
}

static struct subject draw_subject(uint64_t *random)
{
	struct subject subject = { .arguments = "" };

	if (chance(random, 60)) {
		subject.folder = test_recording(TEST_PICK(random, recordings));
	} else {
		subject.folder = test_directory();
		subject.arguments = "$(cat args)";
		scenario_write(scenario_find(TEST_PICK(random, kernel_scenarios)), subject.folder);
	}
	find_values(&subject, random);
	return subject;
}

static const char *draw_itrace(uint64_t *random)
{
	const char *text = "--itrace=";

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
	const char *text = chance(random, 10) ? "-Fhw:" : "-F";

	for (uint64_t count = 1 + test_random_below(random, relative ? 4 : 9); count; count--) {
		const char *sign = chance(random, 70) ? "+" : "-";

		text = test_format("%s%s%s,", text, relative ? sign : "",
				   TEST_PICK(random, fields));
	}
	return text;
}

static const char *draw_filter(uint64_t *random, const struct subject *subject)
{
	const char *filters[] = {
		test_format("--time %s,%s", subject->start, subject->end),
		test_format("--time %s,", subject->end),
		test_format("--time ,%s", subject->end),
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
	const char *text = test_format("%s %s", subject->arguments, draw_itrace(random));

	while (chance(random, 50))
		text = test_format("%s %s", text, TEST_PICK(random, options));
	if (chance(random, 80))
		text = test_format("%s %s", text, draw_fields(random));
	while (chance(random, 35))
		text = test_format("%s %s", text, draw_filter(random, subject));
	return text;
}

/* perf is no reference where it crashes. */
static bool perf_crashes(const char *folder, const char *arguments)
{
	const char *status =
		test_run(folder,
			 "{ $PERF script %s 2>/dev/null; echo $? >&2; } | head -n%d >/dev/null",
			 arguments, MOST_LINES)
			.err;

	return strstr(status, "134") || strstr(status, "136") || strstr(status, "139");
}

START_TEST(random_command_lines_print_as_in_perf)
{
	uint64_t random = test_seed() + (uint64_t)_i * 1000003;
	size_t lines = 0;

	for (int i = 0; i < COMBINATIONS_PER_TEST; i++) {
		struct subject subject = draw_subject(&random);
		const char *arguments = draw_arguments(&random, &subject);

		if (!perf_crashes(subject.folder, arguments))
			lines += test_assert_same_as_perf(subject.folder, arguments, MOST_LINES);
	}
	ck_assert_uint_gt(lines, 0);
}
END_TEST

Suite *test_suite(void)
{
	const char *wanted = getenv("TEST_COMBINATIONS");
	long count = wanted ? strtol(wanted, NULL, 10) : USUAL_COMBINATIONS;
	TCase *only_case;
	Suite *suite = test_new_suite("random", &only_case);

	tcase_add_loop_test(only_case, random_command_lines_print_as_in_perf, 0,
			    (int)((count + COMBINATIONS_PER_TEST - 1) / COMBINATIONS_PER_TEST));
	return suite;
}
