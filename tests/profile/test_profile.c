/* The profile's counts are those of the source and of the recorder, in every format. */
#include "profile/profile.h"
#include "system/system.h"
#include "user/recordings.h"
#include <stdlib.h>

#define PYTHON(code) "python3 -c 'import json, sys; all = json.load(sys.stdin); " code "'"
/* The sum of the CSV column that is this far from the last. */
#define COLUMN_SUM(back) "awk -F, 'NR > 1 { n += $(NF - " #back ") } END { print n }'"
#define ANNOTATED(expression)                                                                      \
	PYTHON("code = all[\"functions\"][0][\"code\"]; print(" expression ")")

START_TEST(instructions_add_up_to_the_truth)
{
	const char *folder = recording_folder(_i);
	long truth = true_instructions(folder);

	ck_assert_int_eq(report_number(folder, "profile --csv", COLUMN_SUM(5)), truth);
	ck_assert_int_eq(report_number(folder, "profile --csv --sort line", COLUMN_SUM(2)), truth);
}

START_TEST(images_and_threads_add_up)
{
	const char *folder = test_recording("threads");

	ck_assert_int_eq(report_number(folder, "profile --csv --sort image", COLUMN_SUM(5)),
			 true_instructions(folder));
	test_assert_same_text(test_output(folder,
					  "awk '$7 == \"traced\" { n[$2] += $6 } "
					  "END { for (t in n) print t, n[t] }' truth.txt | sort"),
			      report_through(folder, "profile --csv --sort thread",
					     "awk -F, 'NR > 1 { print $3, $5 }' | sort"));
}

START_TEST(calls_and_totals_follow_the_source)
{
	const char *folder = record_counted("-O2", "--cyc");

	ck_assert_str_eq(
		report_through(folder, "profile --json",
			       FROM_JSON("[f[n][\"calls\"] for n in (\"grid\", \"twice\", "
					 "\"thrice\", \"ping\", \"pong\")], "
					 "f[\"twice\"][\"instructions\"], f[\"grid\"][\"image\"]")),
		"[3, 270, 90, 10, 9] 540 prog\n");
	/* Recursion counts once, and the heaviest function is the first. */
	ck_assert_str_eq(
		report_through(
			folder, "profile --json",
			FROM_JSON(
				"[f[\"ping\"][\"total_\" + k] == f[\"ping\"][k] + "
				"f[\"pong\"][k] > 0 for k in (\"instructions\", \"cycles\", "
				"\"time_ns\")], (own := [e[\"instructions\"] for e in "
				"all[\"functions\"]]) == sorted(own)[::-1], all[\"lost_share\"]")),
		"[True, True, True] True 0\n");
	ck_assert_str_eq(
		report_through(
			folder, "profile --json --function grid",
			FROM_JSON(
				"[(e[\"name\"], e[\"calls\"], e[\"total_instructions\"]) "
				"for e in f[\"grid\"][\"callees\"]], [(e[\"name\"], e[\"calls\"]) "
				"for e in f[\"grid\"][\"callers\"]]")),
		"[('twice', 270, 540), ('thrice', 90, 180)] [('run', 3)]\n");
	ck_assert_str_eq(report_through(folder, "profile --function ping --csv",
					"awk -F, '{ print $1, $4, $NF }'"),
			 "name calls role\nping 10 function\nrun 1 caller\npong 9 caller\n"
			 "pong 9 callee\n");
	ck_assert_str_eq(report_through(folder, "profile --dsos prog --weight calls --top 2",
					"awk '/%/ { print $4, $NF }'"),
			 "270 twice\n90 thrice\n");
	ck_assert_str_eq(report_through(folder, "profile --dsos prog --total --top 3",
					"awk '/%/ { print $7 }'"),
			 "_start\nmain\nrun\n");
}

START_TEST(lines_follow_the_source)
{
	const char *folder = record_counted("-O0", "--cyc");
	long line = number_printed(folder, "grep -n 'factors.column' " COUNTED);

	ck_assert_int_eq(report_number(folder, "profile --csv --sort line --dsos prog",
				       test_format("awk -F, '$2 == %ld { print $4 }'", line)),
			 360);
	test_assert_same_text(
		report_through(folder, "profile --json --symbols grid",
			       FROM_JSON("f[\"grid\"][\"instructions\"], \"" COUNTED "\"")),
		report_through(
			folder, "profile --json --symbols grid --sort file",
			PYTHON("e, = all[\"files\"]; print(e[\"instructions\"], e[\"name\"])")));
	ck_assert_int_eq(report_number(folder, "profile --csv --sort file", COLUMN_SUM(1)),
			 report_number(folder, "profile --csv", COLUMN_SUM(4)));
}

START_TEST(annotation_has_loops_branches_and_targets)
{
	static const char *const builds[] = { "-O0", "-O1 -no-pie" };
	const char *folder = record_counted(builds[_i], "--cyc");
	const char *annotate = "profile --annotate grid --json";

	ck_assert_str_eq(
		report_through(folder, annotate,
			       ANNOTATED("sorted((l[\"depth\"], l[\"runs\"], l[\"iterations\"]) "
					 "for i in code if (l := i[\"loop\"]))")),
		"[(1, 3, 18), (2, 18, 360)]\n");
	ck_assert_str_eq(
		report_through(folder, annotate,
			       ANNOTATED("[(t[\"name\"], t[\"count\"]) for i in code "
					 "for t in i[\"targets\"]], [min(i[\"taken\"], 360 - "
					 "i[\"taken\"]) for i in code if i[\"taken\"] and "
					 "\"% 5\" in i[\"source\"]], sum(i[\"cycles\"] for i in "
					 "code) > 1000")),
		"[('twice', 270), ('thrice', 90)] [72] True\n");
	test_assert_same_text(
		test_output(folder, "objdump --disassemble=grid --no-show-raw-insn prog | "
				    "sed -n 's/^ *\\([0-9a-f]*\\):\t.*/0x\\1/p'"),
		report_through(folder, annotate,
			       ANNOTATED("*(i[\"address\"] for i in code), sep=\"\\n\"")));

	const char *table = test_output(folder, AUXFLOW " profile --annotate grid");

	test_assert_contains(table, "360 iterations in 18 runs, 20.0 each");
	test_assert_contains(table, "75.0% (270) to twice");
	test_assert_contains(table, " if (column % 5 == 0) ");
}

START_TEST(a_function_without_a_symbol_is_annotated_by_its_listed_name)
{
	const char *folder = record_counted("-O2 -s", "");
	char *row = report_through(folder, "profile --dsos prog --csv",
				   "awk -F, 'NR == 2 { printf \"%s %s\", $1, $5 }'");
	char *count = strchr(row, ' ');

	*count++ = 0;
	test_assert_contains(row, "prog+0x");
	ck_assert_int_eq(report_number(folder, test_format("profile --json --annotate %s", row),
				       ANNOTATED("sum(i[\"count\"] for i in code)")),
			 atol(count));
}

START_TEST(processes_at_different_addresses_add_up)
{
	const char *folder = record_library_thrice();
	const char *address = test_output(folder, "nm libcounted.so | awk '$3 == \"twice\" "
						  "{ sub(/^0*/, \"\", $1); printf \"%%s\", $1 }'");

	ck_assert_int_eq(number_printed(folder,
					AUXFLOW " script --itrace=b -F ip,sym --symbols twice"
						" | sort -u | wc -l"),
			 3);
	ck_assert_int_eq(
		report_number(folder, "profile --json", FROM_JSON("f[\"twice\"][\"calls\"]")), 810);
	ck_assert_int_eq(report_number(folder, "profile --annotate twice --json",
				       ANNOTATED("code[0][\"count\"]")),
			 810);
	ck_assert_int_eq(report_number(folder, "profile --format bolt --dsos libcounted.so",
				       test_format("awk '$1 == \"B\" && $3 == \"%s\" { print $4 }'",
						   address)),
			 810);
}

START_TEST(lost_trace_comes_with_its_share)
{
	static const char *const recordings[] = { "overflow", "lost" };
	const char *words = _i ? "the counts lack at most about" : "the counts lack about";
	const char *folder = test_recording(recordings[_i]);
	double truth = atof(test_output(folder, "awk '{ all += $6 } $7 == \"lost\" { n += $6 } "
						"END { print n / all }' truth.txt"));
	double share = atof(
		report_through(folder, "profile --json", PYTHON("print(all[\"lost_share\"])")));

	/* The short gaps of lost data begin and end in the kernel, whose time counts with them. */
	ck_assert_msg(share > truth * (_i ? 1 : 0.7) && share < truth * (_i ? 8 : 1.5),
		      "%g is not near %g", share, truth);
	test_assert_contains(test_output(folder, AUXFLOW " profile"), words);

	double filtered = atof(report_through(folder, "profile --json --symbols main",
					      PYTHON("print(all[\"lost_share\"])")));

	ck_assert_double_eq(filtered, share);
	test_assert_contains(test_output(folder, AUXFLOW " profile --format callgrind"),
			     "desc: Lost: ");
	test_assert_contains(
		test_run(folder, AUXFLOW " profile --format llvm --dsos libc.so.6").err, words);
}

START_TEST(lost_data_of_other_cpus_does_not_hide_the_share)
{
	for (int cpu = 0; cpu < 3; cpu++)
		ck_assert_str_eq(report_through(test_recording("lost"),
						test_format("profile --json --cpu %d", cpu),
						PYTHON("print(all[\"lost_share\"] is None)")),
				 "False\n");
}

START_TEST(a_missing_library_comes_with_its_share)
{
	const char *folder = record_library_thrice();

	test_output(folder, "rm libcounted.so");
	ck_assert_str_eq(
		report_through(folder, "profile --json",
			       PYTHON("print(all[\"errors\"] > 0, 0 < all[\"lost_share\"] < 1)")),
		"True True\n");
}

START_TEST(strange_names_stay_text)
{
	const char *folder = record_strange_name();

	ck_assert_int_eq(
		report_number(folder, "profile --json", FROM_JSON("f[\"=,\\\"\\nb\"][\"calls\"]")),
		270);
	ck_assert_str_eq(report_through(folder, "profile --csv --dsos prog",
					"python3 -c 'import csv, sys; print([r[\"name\"] for r in "
					"csv.DictReader(sys.stdin) if r[\"calls\"] == \"270\"])'"),
			 "['\\'=,\"\\nb']\n");
	test_assert_contains(test_output(folder, AUXFLOW " profile --dsos prog"), " =,\"_b\n");
	test_assert_contains(test_output(folder, AUXFLOW " profile --annotate grid"), " =,\"_b\n");

	const char *callgrind = test_output(folder, AUXFLOW " profile --format callgrind");

	test_assert_contains(callgrind, "\nfn==,\"_b\n");
	test_assert_contains(callgrind, "\nfn=_(1) x\n");
}

START_TEST(bad_options_name_their_cause)
{
	static const char *const cases[][2] = {
		{ "--format bolt", "give --dsos one of: " },
		{ "--format llvm --dsos calls,libc.so.6", "several ran" },
		{ "--format bolt --dsos absent", "libc.so.6" },
		{ "--annotate absent", "no function named 'absent'" },
		{ "--function absent", "no function named 'absent'" },
		{ "--annotate main --csv", "does not go with --format csv" },
		{ "--annotate main --top 3", "--top does not go with --annotate" },
		{ "--format pprof --sort line", "--sort line does not go with --format pprof" },
		{ "--sort line --total", "--total does not go with --sort line" },
		{ "--json --csv", "only one of" },
		{ "--weight cycles", "no cycles" },
		{ "--itrace=q --sort line", "--itrace=q" },
	};
	const char *file = test_format("%s/out", test_directory());

	for (size_t i = 0; i < AUXFLOW_COUNT(cases); i++)
		test_assert_refused(test_recording("calls"),
				    test_format(AUXFLOW " profile -o %s %s", file, cases[i][0]),
				    cases[i][1]);
	test_output(NULL, "test ! -e %s", file);
	test_assert_refused(scenario_folder("kcore-dir"),
			    AUXFLOW " profile $(cat args) --format llvm --dsos '[kernel.kallsyms]'",
			    "needs an ELF file");
}

START_TEST(no_output_depends_on_the_jobs)
{
	static const char *const outputs[] = {
		"profile --json",	  "profile --format callgrind --sort line",
		"profile --format pprof", "profile --format bolt --dsos threads",
		"profile --sort thread",  "coverage --system-libraries --missing-sources",
	};
	const char *folder = test_recording(_i % 2 ? "lost" : "threads-cyc");
	const char *command = test_format(AUXFLOW " %s | cksum", outputs[_i]);

	test_assert_same_output(folder, test_format("AUXFLOW_JOBS=1 %s", command),
				test_format("AUXFLOW_JOBS=5 AUXFLOW_PIECE_SIZE=4096 %s", command),
				0);
}

Suite *test_suite(void)
{
	TCase *cases;
	Suite *suite = test_new_suite("profile", &cases);

	tcase_add_loop_test(cases, instructions_add_up_to_the_truth, 0, (int)recording_count());
	tcase_add_test(cases, images_and_threads_add_up);
	tcase_add_test(cases, calls_and_totals_follow_the_source);
	tcase_add_test(cases, lines_follow_the_source);
	tcase_add_loop_test(cases, annotation_has_loops_branches_and_targets, 0, 2);
	tcase_add_test(cases, a_function_without_a_symbol_is_annotated_by_its_listed_name);
	tcase_add_test(cases, processes_at_different_addresses_add_up);
	tcase_add_loop_test(cases, lost_trace_comes_with_its_share, 0, 2);
	tcase_add_test(cases, lost_data_of_other_cpus_does_not_hide_the_share);
	tcase_add_test(cases, a_missing_library_comes_with_its_share);
	tcase_add_test(cases, strange_names_stay_text);
	tcase_add_test(cases, bad_options_name_their_cause);
	tcase_add_loop_test(cases, no_output_depends_on_the_jobs, 0, 6);
	return suite;
}
