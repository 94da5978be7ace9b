/* Each export is given to its real reader, by the commands that the manual shows. */
#include "profile/profile.h"

#define NUMBERED "$(" SOURCE_ROOT "/tests/support/find-numbered "
/* The manual's commands, with the recorder for perf. */
#define COMMANDS                                                                                   \
	"set -e; auxflow() { $AUXFLOW \"$@\"; }; perf() { " RECORD ". $4 >expected; }; "           \
	"for tool in perf2bolt llvm-bolt llvm-profgen; do "                                        \
	"eval \"$tool() { \\\"\\" NUMBERED "$tool)\\\" \\\"\\$@\\\"; }\"; done; "
#define NO_SEPARATORS " | tr -d ,"

static bool has_tool(const char *name)
{
	if (!test_run(NULL, SOURCE_ROOT "/tests/support/find-numbered %s", name).status)
		return true;
	test_skip(test_format("%s is not installed", name));
	return false;
}

/* Returns both outputs of the sh block in the page's section. */
static char *follow_manual(const char *folder, const char *page, const char *section)
{
	return test_output(folder,
			   COMMANDS "eval \"$(sed -n '/^## %s/,/^```$/p' " SOURCE_ROOT
				    "/Documentation/%s | sed '1,/^```sh/d; $d')\" 2>&1",
			   section, page);
}

static const char *folder_with_source(void)
{
	const char *folder = test_directory();

	test_output(folder, "cp " COUNTED " prog.c");
	return folder;
}

static void assert_works(const char *folder, const char *program)
{
	test_assert_same_output(folder, "./prog", program, 0);
}

START_TEST(callgrind_annotate_and_pprof_show_the_true_total)
{
	static const char *const recordings[] = { "exceptions", "lost", "timeless", "processes" };
	const char *folder = test_recording(recordings[_i]);
	long truth = true_instructions(folder);
	/* The first sum is the file's own, and the second that of its functions. */
	const char *sums = "callgrind_annotate --auto=no --threshold=100 /dev/stdin" NO_SEPARATORS
			   " | awk '/PROGRAM TOTALS/ { all = $1; next } all && $1 + 0 { n += $1 } "
			   "END { print all, n }'";
	const char *expected = test_format("%ld %ld\n", truth, truth);

	ck_assert_str_eq(report_through(folder, "profile --format callgrind", sums), expected);
	ck_assert_str_eq(report_through(folder, "profile --format callgrind --sort line", sums),
			 expected);
	ck_assert_int_eq(report_number(folder, "profile --format pprof",
				       "go tool pprof -top /dev/stdin | "
				       "sed -n 's/^Showing.* of \\([0-9]*\\) total/\\1/p'"),
			 truth);
}

START_TEST(the_readers_show_calls_and_totals)
{
	const char *folder = record_strange_name();

	test_assert_contains(follow_manual(folder, "profile.md", "Exports"), "PROGRAM TOTALS");

	const char *shown =
		test_output(folder, "callgrind_annotate --threshold=100 callgrind.out.prog");
	long total = report_number(folder, "profile --json",
				   FROM_JSON("f[\"ping\"][\"total_instructions\"]"));

	test_assert_contains(shown, "???:=,\"_b [");
	test_assert_contains(shown, "???:_(1) x [");
	ck_assert_int_eq(number_printed(folder,
					"callgrind_annotate --inclusive=yes --threshold=100 "
					"callgrind.out.prog | grep :ping" NO_SEPARATORS),
			 total);
	ck_assert_int_eq(number_printed(folder, "go tool pprof -top -nodefraction=0 prog.pprof | "
						"awk '$NF == \"ping\" { print $4 }'"),
			 total);
	ck_assert_int_eq(number_printed(folder,
					"go tool pprof -top -sample_index=calls prog.pprof | "
					"grep -F '=,\"_b'"),
			 270);
	test_assert_contains(
		test_output(folder, "go tool pprof -top -sample_index=time prog.pprof"),
		"Type: time");
}

START_TEST(bolt_optimizes_a_program)
{
	if (!has_tool("perf2bolt"))
		return;

	const char *folder = folder_with_source();

	test_assert_contains(follow_manual(folder, "optimizing.md", "With BOLT"),
			     "traces mismatching disassembled function contents: 0");
	ck_assert_int_eq(
		number_printed(folder, "awk '$5 ~ /^twice/ && $6 == 0 { print $8 }' prog.fdata"),
		270);
	assert_works(folder, "./prog.bolt");
}

/* Without relocations BOLT leaves out functions with a cold part, of which both have some. */
START_TEST(bolt_follows_exceptions_and_retpolines)
{
	static const char *const builds[] = {
		"g++ " SOURCE_ROOT "/tests/programs/exceptions.cc",
		"gcc -static -mindirect-branch=thunk -mfunction-return=thunk "
		"-fcf-protection=none " COUNTED,
	};

	if (!has_tool("perf2bolt"))
		return;
	test_assert_contains(test_output(test_directory(),
					 COMMANDS
					 "%s -O2 -Wl,--emit-relocs -o prog; " RECORD
					 "--tick=30000 . ./prog; "
					 "auxflow profile --format bolt --dsos prog -o branches; "
					 "perf2bolt -aggregate-only -pa -p branches -o fdata prog",
					 builds[_i]),
			     "traces mismatching disassembled function contents: 0");
}

START_TEST(clang_optimizes_a_program)
{
	if (!has_tool("llvm-profgen"))
		return;

	const char *folder = folder_with_source();

	follow_manual(folder, "optimizing.md", "With clang");
	ck_assert_int_eq(number_printed(folder, "sed -n 's/^twice:.*://p' prog.prof"), 270);
	test_assert_contains(test_output(folder, "clang -O2 -g -fprofile-sample-use=prog.prof -S "
						 "-emit-llvm prog.c -o -"),
			     "branch_weights");
	assert_works(folder, "./prog.optimized");
}

START_TEST(a_library_in_several_processes_adds_up)
{
	if (!has_tool("perf2bolt") || !has_tool("llvm-profgen"))
		return;

	const char *folder = record_library_thrice();

	test_assert_contains(
		test_output(folder, COMMANDS
			    "auxflow profile --format bolt --dsos libcounted.so -o branches; "
			    "auxflow profile --format llvm --dsos libcounted.so -o ranges; "
			    "llvm-profgen --binary libcounted.so --unsymbolized-profile ranges "
			    "--format text --output prof; "
			    "perf2bolt -aggregate-only -pa -p branches -o fdata libcounted.so"),
		"traces mismatching disassembled function contents: 0");
	ck_assert_str_eq(test_output(folder,
				     "sed -n 's/^\\(run\\|twice\\):.*:/\\1 /p' prof | sort; "
				     "awk '$5 == \"run\" && $6 == 0 { print $8 }' fdata"),
			 "run 3\ntwice 810\n3\n");
}

Suite *test_suite(void)
{
	TCase *cases;
	Suite *suite = test_new_suite("readers", &cases);

	tcase_add_loop_test(cases, callgrind_annotate_and_pprof_show_the_true_total, 0, 4);
	tcase_add_test(cases, the_readers_show_calls_and_totals);
	tcase_add_test(cases, bolt_optimizes_a_program);
	tcase_add_loop_test(cases, bolt_follows_exceptions_and_retpolines, 0, 2);
	tcase_add_test(cases, clang_optimizes_a_program);
	tcase_add_test(cases, a_library_in_several_processes_adds_up);
	return suite;
}
