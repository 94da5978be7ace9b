/* The database export, row for row beside perf's. */
#include "python/scripts.h"
#include <stdlib.h>

#define TABLES " -s " SCRIPTS "/tables.py"
#define DUMP_DATABASE                                                                              \
	"/usr/bin/python3 -c 'import sqlite3, sys; "                                               \
	"print(*sqlite3.connect(sys.argv[1]).iterdump(), sep=\"\\n\")'"

START_TEST(whole_systems_give_perfs_rows)
{
	static const char *const cases[][2] = {
		{ "guest-sideband", "--itrace=bep" },
		{ "no-guest-machine", "--itrace=b" }, /* gaps that only hidden samples show */
		{ "bad-trace", "--itrace=bi100ig" },  /* chains from the exported stacks */
		{ "power", "--itrace=pi100ig" },
		{ "pipe", "--itrace=b" }, /* threads that are gone */
	};

	for (size_t i = 0; i < AUXFLOW_COUNT(cases); i++)
		ck_assert_uint_gt(assert_like_perf(scenario_folder(cases[i][0]),
						   test_format("%s" TABLES, cases[i][1])),
				  300);
}

/* The C library has functions without symbols, for which the export makes some up. */
START_TEST(programs_give_perfs_rows)
{
	static const char *const recordings[] = { "retpolines", "jumps", "processes" };

	for (size_t i = 0; i < AUXFLOW_COUNT(recordings); i++)
		ck_assert_uint_gt(test_assert_same_as_perf(test_recording(recordings[i]),
							   "--itrace=b" TABLES, 0),
				  10000);
}

/* Their calls are closed in the order of perf's table of threads. */
START_TEST(many_threads_end_in_perfs_order)
{
	const char *folder = test_directory();

	test_output(folder, BUILD_ROOT "/record --no-truth --cpus=1 . " BUILD_ROOT
				       "/programs/threads 40 1");
	ck_assert_uint_gt(test_assert_same_as_perf(folder,
						   "--itrace=cr" TABLES " | grep '^call_return' | "
						   "tail -n 300",
						   0),
			  299);
}

/* perf's script knows only PySide2, which Debian testing no longer has. */
static void stand_in_for_pyside2(void)
{
	if (test_run(NULL, "/usr/bin/python3 -c 'import PySide2.QtSql'").status)
		setenv("PYTHONPATH", SCRIPTS "/pyside6", 1);
	setenv("PYTHONDONTWRITEBYTECODE", "1", 1);
}

START_TEST(perfs_sqlite_script_writes_the_same_database)
{
	stand_in_for_pyside2();

	const char *folder = scenario_folder("guest-mount");
	const char *const command =
		"%s script $(cat args) --itrace=bep -s " PERF_SCRIPTS
		"/export-to-sqlite.py %s all calls callchains >&2 && " DUMP_DATABASE " %s";
	char *auxflow = test_format("AUXFLOW_DIALECT=%s " AUXFLOW, test_perf_dialect());
	char *ours = test_output(folder, command, auxflow, "ours.db", "ours.db");

	test_assert_contains(ours, "INSERT INTO \"calls\"");
	test_assert_contains(ours, "'vm entry'");
	test_assert_same_text(test_output(folder, command, PERF, "perf.db", "perf.db"), ours);
}

START_TEST(an_exception_in_a_row_ends_the_export)
{
	struct test_outcome outcome =
		run_script("--itrace=cr", "perf_db_export_mode = perf_db_export_calls = True\n"
					  "def call_return_table(*row):\n"
					  "    print('row')\n"
					  "    raise OSError('no room')\n");

	ck_assert_int_eq(outcome.status, 1);
	ck_assert_str_eq(outcome.out, "row\n");
	test_assert_contains(outcome.err, "OSError: no room\n");
}

TEST_SUITE("python export", whole_systems_give_perfs_rows, programs_give_perfs_rows,
	   many_threads_end_in_perfs_order, perfs_sqlite_script_writes_the_same_database,
	   an_exception_in_a_row_ends_the_export)
