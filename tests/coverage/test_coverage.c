#include "system/system.h"
#include <stdio.h>
#include <stdlib.h>

#define PROGRAMS SOURCE_ROOT "/tests/coverage/programs/"
#define RECORD BUILD_ROOT "/record "
#define COVERAGE AUXFLOW " coverage "
#define MARKS "95 120 91 64 12 70 99"

#define MOST_LINES 200
#define ABSENT (-1)

struct lines {
	long counts[MOST_LINES];
};

/* From lines of the form "DA:number,count". Those of several reports add up. */
static struct lines read_lines(const char *text)
{
	struct lines lines;
	char *comma;

	for (size_t i = 0; i < MOST_LINES; i++)
		lines.counts[i] = ABSENT;
	for (; (text = strstr(text, "\nDA:")); text++) {
		long number = strtol(text + strlen("\nDA:"), &comma, 10);

		ck_assert(number > 0 && number < MOST_LINES);
		lines.counts[number] += (lines.counts[number] == ABSENT) + atol(comma + 1);
	}
	return lines;
}

static char *own_part(const char *folder, const char *arguments, const char *source)
{
	return test_output(folder, COVERAGE "%s | sed -n '/^SF:.*%s$/,/^end_of/p'", arguments,
			   source);
}

/* A new folder with the program, built without instrumentation, and a recording of it. */
static const char *record(const char *source, const char *flags, const char *recorder_options)
{
	const char *folder = test_directory();

	test_output(folder,
		    "gcc -g " PROGRAMS "%s %s -o program && " RECORD "%s . ./program " MARKS,
		    source, flags, recorder_options);
	return folder;
}

static struct lines gcov_lines(const char *source, const char *flags)
{
	/* The lines of each template instance follow those of all together, and are left out. */
	return read_lines(test_output(
		test_directory(),
		"gcc --coverage " PROGRAMS "%s %s -o program && ./program " MARKS " > /dev/null && "
		"gcov -t *.gcda | awk -F: '$2 + 0 && $1 !~ /-/ && !seen[$2]++ "
		"{ printf \"\\nDA:%%d,%%d\", $2, $1 }'",
		source, flags));
}

/* The two differ on whether a brace or a label is code. Returns how many lines both have. */
static size_t compare(const struct lines *theirs, const struct lines *ours, bool exactly,
		      size_t *never_ran)
{
	size_t shared = 0;

	*never_ran = 0;
	for (size_t i = 0; i < MOST_LINES; i++) {
		long expected = theirs->counts[i], actual = ours->counts[i];

		if (expected == ABSENT || actual == ABSENT)
			continue;
		ck_assert_msg(exactly ? expected == actual : !expected == !actual,
			      "line %zu ran %ld times, not %ld", i, expected, actual);
		shared++;
		*never_ran += !expected;
	}
	return shared;
}

START_TEST(agrees_with_gcov)
{
	static const struct {
		const char *flags;
		bool exactly;
		size_t shared, never_ran;
	} builds[] = { { "-O0", true, 26, 5 },
		       { "-O0 -gdwarf-4 -no-pie", true, 26, 5 },
		       { "-O0 -gsplit-dwarf", true, 26, 5 },
		       { "-O2", false, 18, 3 },
		       { "-O2 -flto", false, 18, 3 } };
	struct lines theirs = gcov_lines("grades.c", "");

	for (size_t i = 0; i < AUXFLOW_COUNT(builds); i++) {
		/* Timer interrupts fall in the middle of most lines at some time. */
		char *report =
			own_part(record("grades.c", builds[i].flags, "--tick=200"), "", "grades.c");
		struct lines ours = read_lines(report);
		size_t never_ran;

		ck_assert_uint_ge(compare(&theirs, &ours, builds[i].exactly, &never_ran),
				  builds[i].shared);
		ck_assert_uint_ge(never_ran, builds[i].never_ran);
		test_assert_contains(report, "FN:7,clamp\n");
		test_assert_contains(report, "FNDA:7,clamp\n");
		test_assert_contains(report, "FNDA:0,complain\n");
	}
}

START_TEST(agrees_with_gcov_on_templates_and_exceptions)
{
	/* The whole of libstdc++ would take long to link at run time. */
	const char *libraries = "-lsupc++";
	struct lines theirs = gcov_lines("shapes.cc", libraries);
	char *report = own_part(record("shapes.cc", libraries, ""), "", "shapes.cc");
	struct lines ours = read_lines(report);
	size_t never_ran;

	ck_assert_uint_ge(compare(&theirs, &ours, false, &never_ran), 15);
	ck_assert_uint_ge(never_ran, 4);
	test_assert_contains(report, "\nDA:20,2\n");
	test_assert_contains(report, "FNDA:1,_Z6largerIilET_S0_T0_\n");
	test_assert_contains(report, "FNDA:0,_Z6largerIlcET_S0_T0_\n");
}

START_TEST(genhtml_reads_it_and_finds_the_same_totals)
{
	const char *folder = record("grades.c", "-O0", "");
	char *summary = test_output(folder, COVERAGE "-o grades.info");
	char *report = test_read_file(test_format("%s/grades.info", folder), NULL);

	/* One mark of seven is too high, none is negative, and one case of the switch is never
	 * asked. */
	test_assert_contains(report, "BRDA:9,0,0,0\nBRDA:9,0,1,7\nBRDA:11,0,0,1\nBRDA:11,0,1,6\n");
	test_assert_contains(report, ",0,-\n");
	test_assert_contains(summary, "functions  80.0%  4 of 5\n");

	struct test_outcome html = test_run(
		folder, "genhtml --branch-coverage -o html grades.info | "
			"sed -nE 's/^ +([a-z]+)\\.*: (.*) \\((.* of [0-9]+) .*/\\1 \\2 \\3/p'");

	/* lcov 2 has one warning for every report that lcov 1 can read. */
	ck_assert_msg(!*html.err || (test_count(html.err, "genhtml: ") == 1 &&
				     test_count(html.err, "derive function end lines")),
		      "%s", html.err);
	test_write_file(test_format("%s/summary", folder), summary, strlen(summary));
	test_assert_same_text(test_output(folder, "tr -s ' ' < summary"), html.out);
}

/* Its functions are called through pointers, in a loop, recursively and by tail calls. */
START_TEST(counts_do_not_depend_on_how_the_trace_was_taken)
{
	static const char *const others[] = { "cyc", "long-tnt", "one-psb", "coarse-time" };
	char *expected = own_part(test_recording("calls"), "", "calls.c");

	test_assert_contains(expected, "FNDA:3540,fibonacci\nFNDA:1820,descend\n");
	test_assert_contains(expected, "FNDA:20,interpret\n");
	for (size_t i = 0; i < AUXFLOW_COUNT(others); i++)
		test_assert_same_text(expected, own_part(test_recording(others[i]), "", "calls.c"));
	test_assert_same_output(test_recording("threads-cyc"),
				"AUXFLOW_REFERENCE=1 " COVERAGE "--jobs 1",
				"AUXFLOW_PIECE_SIZE=300 " COVERAGE "--jobs 3", 0);
}

START_TEST(gaps_only_lower_the_counts)
{
	struct lines whole = read_lines(own_part(test_recording("calls"), "", "calls.c"));
	struct lines part = read_lines(own_part(test_recording("overflow"), "--quiet", "calls.c"));
	size_t lower = 0;

	for (size_t i = 0; i < MOST_LINES; i++) {
		ck_assert_int_le(part.counts[i], whole.counts[i]);
		ck_assert_int_ge(part.counts[i], whole.counts[i] / 2 - 1);
		lower += part.counts[i] < whole.counts[i];
	}
	ck_assert_uint_gt(lower, 0);
}

static long calls_of(const char *folder, const char *arguments, const char *function)
{
	return atol(test_output(folder, COVERAGE "%s | sed -n 's/^FNDA:\\(.*\\),%s$/\\1/p'",
				arguments, function));
}

START_TEST(filters_choose_what_is_counted)
{
	const char *folder = test_recording("calls");
	char *middle =
		test_output(folder, AUXFLOW " script --itrace=b --ns -F time | "
					    "awk 'NR == 35000 { printf \"%%s\", $1 }' | tr -d :");
	long before = calls_of(folder, test_format("--time ,%s", middle), "fibonacci");
	long after = calls_of(folder, test_format("--time %s,", middle), "fibonacci");

	ck_assert(before > 1000 && after > 1000);
	/* The steps at that very time belong to both. */
	ck_assert(before + after >= 3540 && before + after < 3540 + 177);
	ck_assert_int_eq(calls_of(folder, "-S descend", "descend"), 1820);
	ck_assert_int_eq(calls_of(folder, "-S descend", "fibonacci"), 0);
	ck_assert_int_eq(calls_of(folder, "--comms calls --dsos calls", "fibonacci"), 3540);
	ck_assert_str_eq(test_output(folder, COVERAGE "--tid 1"), "");
}

START_TEST(processes_and_binaries_of_one_source_add_up)
{
	const char *folder = record("grades.c", "-O0", "");

	test_output(folder, "gcc -g -O1 " PROGRAMS "grades.c -o other && " RECORD
			    ". /bin/sh -c './program 1 2; ./program 3; ./other 4 5 6 7'");
	ck_assert_int_eq(calls_of(folder, "", "clamp"), 7);
	ck_assert_int_eq(calls_of(folder, "", "main"), 3);
}

START_TEST(missing_and_oddly_named_sources)
{
	const char *folder = test_directory();

	test_output(folder,
		    "name=$(printf 'a <b>,\\n\\351.c') && cp " PROGRAMS "grades.c \"$name\" && "
		    "gcc -g \"$name\" -o program && " RECORD ". ./program 1");
	test_assert_contains(test_output(folder, COVERAGE), "/a <b>,_\351.c\nFN:");
	test_output(folder, "rm a*.c");

	struct test_outcome outcome = test_run(folder, COVERAGE);

	ck_assert_str_eq(outcome.out, "");
	test_assert_contains(outcome.err, "1 of 1 source files are not here");
	test_assert_contains(test_output(folder, COVERAGE "--missing-sources"), "FNDA:1,main\n");
}

START_TEST(bad_input_leaves_no_file)
{
	const char *folder = record("grades.c", "-O0", "");

	test_assert_refused(folder, COVERAGE "-o nowhere/x.info", "nowhere/x.info");
	test_assert_refused(folder, COVERAGE "> /dev/full", "No space left");
	test_assert_refused(folder, COVERAGE "--itrace=qe -o x.info", "--itrace=q");
	test_assert_refused(folder, COVERAGE "-i program -o x.info", "program");
	ck_assert_str_eq(test_output(folder, "ls -A | grep -c info || true"), "0\n");
	test_assert_contains(test_run(record("grades.c", "-s", ""), COVERAGE).err,
			     "build it with -g");

	/* Kernel and guest code, with errors of every kind and without line tables. */
	struct test_outcome outcome = test_run(scenario_folder("bad-code"), COVERAGE "$(cat args)");

	ck_assert_int_eq(outcome.status, 0);
	test_assert_contains(outcome.err, "build it with -g");
}

START_TEST(workers_share_the_units_of_a_binary)
{
	const char *folder = test_directory();

	test_output(
		folder,
		"echo 'struct big { long a, b, c, d, e; }; static struct big unused; "
		"static inline int shared(int n) { return n > 2 ? n : -n; }' >shared.h && "
		"for i in 1 2 3 4 5; do printf '#include \"shared.h\"\\nint f%%d(void) { return "
		"shared(%%d); }\\n' $i $i >$i.c; done && echo 'int f1(void), f3(void), f4(void); "
		"int main(void) { return f1() + f3() + f4() != 6; }' >main.c && "
		"gcc -g ?.c main.c -o program && cp program other && dwz -m common program "
		"other && " RECORD ". ./program");
	test_assert_contains(own_part(folder, "--jobs 4", "shared.h"), "FNDA:3,shared\n");
	test_assert_same_output(folder, COVERAGE "--jobs 1", COVERAGE "--jobs 4", 0);
}

/* These name functions, of which some are inlined. */
#define FROM_ENTRIES(options)                                                                      \
	"for report in coverage 'flamegraph --folded'; do " AUXFLOW                                \
	" $report --strict --jobs 2 " options " || exit; done"

/* A program that has only names in common with "program" makes dwz share nothing but strings. */
#define ONLY_NAMES "echo 'int main, work, complain, real_callee;' | gcc -w -g -shared -xc - -o twin"

static const char *record_inlines(const char *flags)
{
	const char *folder = test_directory();

	test_output(folder,
		    "gcc -O2 %s " SOURCE_ROOT "/tests/programs/inlines.c -o program && "
		    "cp program whole && " RECORD "--no-truth . ./program",
		    flags);
	return folder;
}

START_TEST(a_supplement_from_dwz_changes_nothing)
{
	static const char *const forms[] = {
		ONLY_NAMES
		" && dwz -m shared program twin && ! readelf -S shared | grep debug_info",
		"objcopy --compress-debug-sections shared",
		"cp whole program && " ONLY_NAMES " && dwz -5 -m shared program twin",
		"cp whole program && cp whole twin && dwz -5 -m shared program twin",
	};
	const char *folder = record_inlines("-gdwarf-4");
	const char *expected = test_output(folder, FROM_ENTRIES(""));

	test_assert_contains(expected, "_[i]");
	for (size_t i = 0; i < AUXFLOW_COUNT(forms); i++)
		test_assert_same_text(expected,
				      test_output(folder, "%s && " FROM_ENTRIES(""), forms[i]));
	test_output(folder, AUXFLOW " pack -o packed && rm shared");
	test_assert_same_text(expected,
			      test_output(folder, "cd packed && " FROM_ENTRIES("$(cat args)")));
	test_assert_contains(test_run(folder, COVERAGE).err,
			     "/shared: This supplement from dwz is missing");
	test_assert_refused(folder, AUXFLOW " flamegraph --folded --strict", "This supplement");
}

START_TEST(a_missing_part_of_split_dwarf_is_named)
{
	const char *folder = record_inlines("-g -gsplit-dwarf");

	test_output(folder, FROM_ENTRIES("") " && rm *.dwo");
	test_assert_contains(test_run(folder, COVERAGE).err,
			     "inlines.dwo: This .dwo file is missing");
	test_assert_refused(folder, AUXFLOW " flamegraph --folded --strict", "This .dwo file");
}

TEST_SUITE("coverage", agrees_with_gcov, a_supplement_from_dwz_changes_nothing,
	   a_missing_part_of_split_dwarf_is_named, workers_share_the_units_of_a_binary,
	   agrees_with_gcov_on_templates_and_exceptions, genhtml_reads_it_and_finds_the_same_totals,
	   counts_do_not_depend_on_how_the_trace_was_taken, gaps_only_lower_the_counts,
	   filters_choose_what_is_counted, processes_and_binaries_of_one_source_add_up,
	   missing_and_oddly_named_sources, bad_input_leaves_no_file)
