/* "auxflow diff", on two builds of tests/programs/builds.c and on runs that are the same. */
#include "../../plugins/diff/names.h"
#include "reports/reports.h"
#include "system/system.h"

#define OLD BUILD_ROOT "/report-recordings/build-old"
#define NEW BUILD_ROOT "/report-recordings/build-new"
#define DIFF "$AUXFLOW diff " OLD "/perf.data " NEW "/perf.data"
#define BOTH(name, key)                                                                            \
	"f[\"" name "\"][\"old\"][\"" key "\"], f[\"" name "\"][\"new\"][\"" key "\"]"
#define SAME "No change in calls or instructions"

static const char *from_json(const char *filter)
{
	return test_output(NULL, DIFF " --json | %s", filter);
}

static long true_instructions(const char *folder)
{
	return number_printed(folder, "awk '{ n += $6 } END { print n }' truth.txt");
}

START_TEST(it_finds_what_was_planted)
{
	ck_assert_str_eq(
		from_json(FROM_JSON(
			"all[\"functions\"][0][\"name\"], " BOTH("checksum", "calls") ", " BOTH(
				"copy", "calls") ", " BOTH("compress", "calls"))),
		"checksum 100 200 100 0 0 100\n");
	ck_assert_str_eq(from_json(FROM_JSON("*all[\"paths\"][0][\"path\"][-3:]")),
			 "main store checksum\n");
	ck_assert_str_eq(from_json(FROM_JSON("*(sum(e[side][\"instructions\"] for e in f.values()) "
					     "for side in (\"old\", \"new\"))")),
			 test_format("%ld %ld\n", true_instructions(OLD), true_instructions(NEW)));
	ck_assert_str_eq(from_json(FROM_JSON("1.5 < f[\"checksum\"][\"new\"][\"self_ns\"] / "
					     "f[\"checksum\"][\"old\"][\"self_ns\"] < 2.5")),
			 "True\n");
	ck_assert_str_eq(from_json(FROM_JSON("*(e[\"old\"][\"calls\"] - e[\"new\"][\"calls\"] "
					     "for e in (f[\"load\"], f[\"=1+1,\\\"a\\\"\\nb\"]))")),
			 "0 0\n");
	/* Offsets in two builds have nothing to do with each other. */
	ck_assert_str_eq(from_json(FROM_JSON("*sorted(n for n in f if \"build-\" in n)")),
			 "[unnamed in build-new] [unnamed in build-old]\n");
}

START_TEST(the_tables_and_the_graph_show_it_too)
{
	const char *folder = test_directory();
	const char *text = test_output(folder, DIFF " --svg d.svg | tr -s ' '");
	const char *titles = test_output(
		folder, "python3 -c 'import xml.etree.ElementTree as x\n"
			"for g in x.parse(\"d.svg\").find(\"*[@id=\\\"frames\\\"]\"): "
			"print(g[1].get(\"fill\"), g[0].text)' | sed -E 's/\\b[1-9][0-9]* /N /g'");

	test_assert_contains(text, " +100.00% +100 ");
	test_assert_contains(strstr(text, "New functions"), " compress\n");
	test_assert_contains(strstr(text, "Vanished functions"), " copy\n");
	test_assert_contains(text, "main > store > checksum\n");
	test_assert_contains(titles, "#ff6464 checksum (0 to N instructions, new)");
	test_assert_contains(titles, "#64b2ff copy (N to 0 instructions, gone)");
	test_assert_contains(titles, "#e4e4e4 checksum (N to N instructions, no change)");
	test_assert_contains(test_output(NULL, DIFF " --top 1"), " more; --top 0 shows all");
	ck_assert_str_eq(test_output(NULL, DIFF " --top 2 --json | grep '^.\"path'| tr -d ',]}'"),
			 test_output(NULL, DIFF " --top 0 --json | grep '^.\"path' | "
						"sed -n 1,2p | tr -d ',]}'"));
}

START_TEST(fail_over_judges_the_growth)
{
	double growth =
		100.0 * (double)true_instructions(NEW) / (double)true_instructions(OLD) - 100;

	test_output(NULL, DIFF " --fail-over %.4f%%", growth + 0.0002);
	test_assert_contains(
		test_assert_refused(NULL, test_format(DIFF " --fail-over %.4f%%", growth - 0.0002),
				    "instructions grew")
			.out,
		"checksum");
	test_output(NULL, "$AUXFLOW diff --fail-over 0 " NEW " " OLD);
	test_output(NULL, "$AUXFLOW diff " NEW " --fail-over 0%% " NEW);
	test_assert_refused(NULL, DIFF " --fail-over 2% --comms absent", "cannot be ruled out");
}

START_TEST(other_packets_are_no_change)
{
	static const char *const others[] = { "cyc", "coarse-time", "long-tnt", "one-psb" };

	test_assert_contains(test_output(NULL, "$AUXFLOW diff --fail-over 0%% %s %s",
					 test_recording("calls"), test_recording(others[_i])),
			     SAME);
}

START_TEST(errors_on_one_side_are_said)
{
	const char *whole = test_recording("cyc"), *damaged = test_recording("overflow");
	struct test_outcome outcome = test_run(NULL, "$AUXFLOW diff %s %s", damaged, whole);

	ck_assert_int_eq(outcome.status, 0);
	test_assert_contains(outcome.out, "overflow/perf.data (its counts are too low");
	test_assert_contains(outcome.err, "the old counts are too low");
	ck_assert(!strstr(outcome.err, "the new counts"));
	outcome = test_assert_refused(
		NULL, test_format("$AUXFLOW diff %s %s --json --fail-over 50%%", whole, damaged),
		"the new trace has errors");
	test_assert_contains(
		outcome.out,
		test_format("\"trace_errors\":%ld,",
			    number_printed(damaged, "$AUXFLOW script --itrace=e | wc -l")));
}

START_TEST(each_pack_brings_its_own_files)
{
	const char *folder = test_directory();

	test_output(folder,
		    "for side in old new; do cp " BUILD_ROOT "/programs/build-$side program; "
		    "mkdir run; " BUILD_ROOT "/record run $PWD/program; "
		    "$AUXFLOW pack -i run/perf.data -o $side; rm -r run program; done; "
		    "printf '\\357\\273\\277--symfs\\r\\n\\r\\n .\\r\\n' > old/args");
	/* The C library's unnamed stubs run more or less often with the environment. */
	ck_assert_str_eq(test_output(folder, "$AUXFLOW diff old/ new --json --strict | %s",
				     FROM_JSON(BOTH("checksum", "calls") ", min(" BOTH(
					     "[unnamed in program]", "calls") ") > 0")),
			 "100 200 True\n");
	test_assert_refused(folder, "echo --plugin=./x.so >> new/args; $AUXFLOW diff old new",
			    "new/args: it has '--plugin'");
	test_assert_refused(folder, "echo --symfs > new/args; $AUXFLOW diff old new",
			    "new/args: its last option needs a value");
}

START_TEST(kernels_and_guests_compare_alike_on_any_jobs)
{
	const char *command = test_format("$AUXFLOW diff %s %s --json --top 0 --weight time",
					  scenario_folder("guest-sideband"),
					  scenario_folder("guest-sideband-dir"));

	test_assert_same_output(NULL, test_format("%s --jobs 1", command),
				test_format("AUXFLOW_PIECE_SIZE=512 %s --jobs 3", command), 0);
	test_assert_contains(test_output(scenario_folder("guest-sideband-dir"),
					 "$AUXFLOW diff --strict perf.data . $(cat args)"),
			     SAME);
}

START_TEST(wrong_command_lines_are_refused)
{
	static const char *const cases[][2] = {
		{ "$AUXFLOW diff " OLD, "name two recordings" },
		{ DIFF " third", "name two recordings" },
		{ DIFF " -i perf.data", "without -i" },
		{ "$AUXFLOW diff - -", "only one recording" },
		{ "$AUXFLOW diff " OLD " absent", "absent: " },
		{ DIFF " --fail-over 2x", "'2x' is not a percentage" },
		{ DIFF " --fail-over -1%", "not a percentage" },
		{ DIFF " -o d.svg", "--svg d.svg" },
		{ DIFF " --svg -", "give -o another file" },
		{ "cp " OLD "/perf.data old; $AUXFLOW diff old " NEW " -o old", "old: " },
		{ "head -c 3000 " OLD "/perf.data > cut; $AUXFLOW diff cut " NEW, "cut: " },
		{ "$AUXFLOW diff --weight time " OLD " " BUILD_ROOT "/recordings/timeless",
		  "has no times" },
	};
	const char *folder = test_directory();

	for (size_t i = 0; i < AUXFLOW_COUNT(cases); i++)
		ck_assert_str_eq(test_assert_refused(folder, cases[i][0], cases[i][1]).out, "");
	test_output(folder, "cmp old " OLD "/perf.data");
}

START_TEST(recordings_of_samples_go_to_perf)
{
	const char *folder = test_directory();

	test_output(folder,
		    "$AUXFLOW inject -i " OLD "/perf.data --itrace=i1000i --strip -o a; "
		    "cp a perf.data.old; printf '#!/bin/sh\\necho \"$*\"' > perf; chmod +x perf");
	ck_assert_str_eq(test_output(folder, "AUXFLOW_PERF=./perf $AUXFLOW diff -c ratio a a"),
			 "diff -c ratio a a\n");
	ck_assert_str_eq(test_output(folder, "AUXFLOW_PERF=./perf $AUXFLOW diff"), "diff\n");
	test_assert_contains(test_output(folder, "$AUXFLOW diff --help"), "OLD NEW");
	test_assert_refused(folder, "$AUXFLOW diff a " NEW, "a: it holds no trace");
	test_assert_contains(
		test_output(test_recording("pipe"), "$AUXFLOW diff perf.data - < perf.data"), SAME);
}

START_TEST(a_compiler_s_copies_have_their_function_s_name)
{
	static const char *const cases[][2] = {
		{ "f.constprop.0.isra.12", "f" },
		{ "f.llvm.1234567890123456789", "f" },
		{ "f.part.3.lto_priv.0", "f.part" },
		{ "a::b(int) [clone .isra.0] [clone .part.1]", "a::b(int) [clone .part]" },
		{ "main.israel", "main.israel" },
		{ "libc.so.6+0x3be80", "libc.so.6+0x3be80" },
	};

	for (size_t i = 0; i < AUXFLOW_COUNT(cases); i++) {
		struct auxflow_text name = { 0 };

		name_across_builds(&name, cases[i][0]);
		ck_assert_str_eq(name.data, cases[i][1]);
		auxflow_text_free(&name);
	}
}

Suite *test_suite(void)
{
	TCase *cases;
	Suite *suite = test_new_suite("diff", &cases);

	tcase_add_test(cases, it_finds_what_was_planted);
	tcase_add_test(cases, the_tables_and_the_graph_show_it_too);
	tcase_add_test(cases, fail_over_judges_the_growth);
	tcase_add_loop_test(cases, other_packets_are_no_change, 0, 4);
	tcase_add_test(cases, errors_on_one_side_are_said);
	tcase_add_test(cases, each_pack_brings_its_own_files);
	tcase_add_test(cases, kernels_and_guests_compare_alike_on_any_jobs);
	tcase_add_test(cases, wrong_command_lines_are_refused);
	tcase_add_test(cases, recordings_of_samples_go_to_perf);
	tcase_add_test(cases, a_compiler_s_copies_have_their_function_s_name);
	return suite;
}
