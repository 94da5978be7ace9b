/* How often functions were entered, and whether lcov 2 would take the report. */
#include "support/support.h"
#include <stdlib.h>

#define PROGRAMS SOURCE_ROOT "/tests/coverage/programs/"
#define RECORD BUILD_ROOT "/record --tick=200 . ./program "
#define MARKS "95 120 91 64 12 70 99"
#define MOST_LINES 8000

struct line {
	bool is_listed, ran;
	bool has_branch, branch_ran;
	bool starts_function, function_ran;
};

static void read_record(struct line *lines, const char *section, const char *record)
{
	char *rest;
	long number = strtol(record + strcspn(record, ":") + 1, &rest, 10);
	int length = (int)strcspn(rest, "\n");

	if (strncmp(record, "DA:", 3) != 0 && strncmp(record, "BRDA:", 5) != 0 &&
	    strncmp(record, "FN:", 3) != 0)
		return;
	ck_assert(number > 0 && number < MOST_LINES);

	struct line *line = &lines[number];

	if (*record == 'D') {
		line->is_listed = true;
		line->ran = rest[1] != '0';
	} else if (*record == 'B') {
		line->has_branch = true;
		line->branch_ran |=
			strtol((char *)memrchr(rest, ',', (size_t)length) + 1, NULL, 10) > 0;
	} else {
		/* A name stands once in FN and once in FNDA. lcov 1 would end it at a comma. */
		ck_assert_uint_eq(test_count(section, test_format("%.*s\n", length, rest)), 2);
		ck_assert(!memchr(rest + 1, ',', (size_t)length - 1));
		line->starts_function = true;
		line->function_ran |= !strstr(section, test_format("FNDA:0%.*s\n", length, rest));
	}
}

/* The rules of lcov 2.3. Functions of one line are one to it, which lasts until the next. */
static void assert_consistent_file(const char *section)
{
	struct line *lines =
		memset(test_alloc(MOST_LINES * sizeof(*lines)), 0, MOST_LINES * sizeof(*lines));
	bool some_line_ran = false;

	for (const char *record = section; *record; record = strchr(record, '\n') + 1)
		read_record(lines, section, record);
	for (int i = MOST_LINES - 1; i; i--) {
		const struct line *line = &lines[i];

		some_line_ran |= line->ran;
		if (line->has_branch)
			ck_assert_msg(line->is_listed && line->ran == line->branch_ran,
				      "line %d and its branches disagree in %.200s", i, section);
		if (!line->starts_function)
			continue;
		ck_assert_msg(line->is_listed && line->function_ran == some_line_ran,
			      "the function at %d and its lines disagree in %.200s", i, section);
		some_line_ran = false;
	}
}

static char *consistent_report(const char *folder, const char *arguments)
{
	char *report = test_output(folder, "$AUXFLOW coverage %s", arguments);

	test_assert_contains(report, "\nFN:");
	for (const char *at = report, *end; (end = strstr(at, "end_of_record\n")); at = end + 1)
		assert_consistent_file(test_format("%.*s", (int)(end - at), at));
	return report;
}

static const char *record(const char *compiler, const char *source)
{
	const char *folder = test_directory();

	test_output(folder, "%s -g " PROGRAMS "%s -o program && " RECORD MARKS, compiler, source);
	return folder;
}

START_TEST(entries_are_those_of_gcov_however_the_code_is_laid_out)
{
	/* Without markers in its line tables, clang's unrolled copies cannot be told apart. */
	static const char *const compilers[] = {
		"gcc -O0",
		"gcc -O1",
		"gcc -O2",
		"gcc -O2 -funroll-loops",
		"gcc -O2 -flto",
		"clang -O0",
		"clang -O2 -fno-unroll-loops",
	};
	char *expected = test_output(
		test_directory(),
		"gcc --coverage " PROGRAMS "entries.c -o program && ./program " MARKS
		" > /dev/null && "
		"gcov -bt *.gcda | awk '/^function/ { print \"FNDA:\" $4 \",\" $2 }' | sort");

	test_assert_contains(expected, "FNDA:14,drain\n");
	for (size_t i = 0; i < AUXFLOW_COUNT(compilers); i++) {
		const char *folder = record(compilers[i], "entries.c");
		char *report = consistent_report(folder, "");

		test_assert_same_text(
			expected,
			test_output(folder, "$AUXFLOW coverage | sed -n "
					    "'/^SF:.*entries.c/,/^end_of/p' | grep FNDA | sort"));
		/* The head of drain() and its first call, and the body of its two copies. */
		test_assert_contains(report, "\nDA:7,14\n");
		test_assert_contains(report, "\nDA:10,1012\n");
		if (!strncmp(compilers[i], "gcc", 3))
			test_assert_contains(report, "\nDA:99,7\n");
		if (!strcmp(compilers[i], "gcc -O2"))
			test_output(folder, "nm program | grep -q retry.cold && nm program | grep "
					    "-q report.part");
	}
}

START_TEST(lambdas_and_overloads_are_functions_of_their_own)
{
	static const char *const compilers[] = { "gcc -O0", "gcc -O2", "gcc -O2 -flto" };

	for (size_t i = 0; i < AUXFLOW_COUNT(compilers); i++) {
		char *report = consistent_report(record(compilers[i], "lambdas.cc"), "");

		test_assert_contains(report, "FNDA:7,store@6\nFNDA:32,store@11\nFNDA:4,repeat<");
		test_assert_contains(report, "FNDA:1,main\nFNDA:0,report\nFNDA:7,operator()@30.21\n"
					     "FNDA:0,operator()@31.21\nFNDA:32,operator()@38.23\n");
		/* Whether it ran or not, so that the reports of two runs can be merged. */
		test_assert_contains(report, "FN:22,report\nFN:22,operator()@30.21\n");
	}

	char *report = consistent_report(record("clang -O2 -fno-unroll-loops", "lambdas.cc"), "");

	test_assert_contains(report, "FNDA:7,_ZL5storei\nFNDA:32,_ZL5storel\n");
	test_assert_contains(report, "FN:22,_ZZ4mainEN7Failure6reportEi\n");
}

START_TEST(parts_of_a_run_give_consistent_reports)
{
	const char *folder = record("gcc -O0", "entries.c");
	/* The times of two calls of serve(). */
	char *times = test_output(folder, "$AUXFLOW script --itrace=c --ns -F time,addr,sym | "
					  "awk '$NF == \"serve\" { print $1 }' | tr -d : | sed -n "
					  "'2p;4p' | paste -sd, | tr -d '\\n'");

	consistent_report(test_recording("overflow"), "--quiet");
	consistent_report(test_recording("exceptions"), "");
	/* The way into main() lies before this time, but its code runs. */
	test_assert_contains(consistent_report(folder, test_format("--time %s", times)),
			     "FNDA:1,main\n");
}

/* The jump of line 5 is never reached, and line 3 runs without being in a function. */
START_TEST(what_lcov_2_would_refuse_is_moved_or_named)
{
	static const char source[] = "#include <cstdlib>\n"
				     "int unused() { return 1; }\n"
				     "int seed = rand();\n"
				     "int leave() { exit(0); }\n"
				     "int main() { return leave() ? 2 : rand(); }\n"
				     "int last() { return 0; }\n";
	const char *folder = test_directory();

	test_write_file(test_format("%s/odd.cc", folder), source, strlen(source));
	test_output(folder, "gcc -g odd.cc -o program && " RECORD);
	test_assert_contains(consistent_report(folder, ""), "FNDA:0,_Z6unusedv\n");
	test_assert_contains(test_run(folder, "$AUXFLOW coverage").err, "would refuse them: 1\n");
}

TEST_SUITE("entries", entries_are_those_of_gcov_however_the_code_is_laid_out,
	   lambdas_and_overloads_are_functions_of_their_own, parts_of_a_run_give_consistent_reports,
	   what_lcov_2_would_refuse_is_moved_or_named)
