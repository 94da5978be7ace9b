/* "auxflow calls", as a reader of CSV sees it. */
#include "reports/reports.h"

/* Prints a Python expression, in which "rows" has each row as a dictionary. */
#define FROM_CSV(expression)                                                                       \
	"python3 -c 'import csv, sys; "                                                            \
	"rows = [{k: int(v) if v.isdigit() else v for k, v in row.items()} "                       \
	"for row in csv.DictReader(sys.stdin, strict=True)]; "                                     \
	"of = lambda name: [r for r in rows if r[\"function\"] == name]; print(" expression ")'"

START_TEST(each_call_has_a_row)
{
	const char *folder = report_recording("build-new");

	ck_assert_str_eq(
		report_through(folder, "calls",
			       FROM_CSV("*sorted({(r[\"caller\"], r[\"image\"], r[\"partial\"], "
					"r[\"depth\"] - of(\"main\")[0][\"depth\"]) "
					"for r in of(\"checksum\")}), len(of(\"checksum\"))")),
		"('load', 'build-new', 0, 2) ('store', 'build-new', 0, 2) 200\n");
	ck_assert_int_eq(report_number(folder, "calls",
				       FROM_CSV("sum(r[\"instructions\"] for r in of(\"store\"))")),
			 report_number(folder, "flamegraph --folded",
				       "awk '/;store[; ]/ { n += $NF } END { print n }'"));
}

START_TEST(times_are_those_of_latency)
{
	const char *folder = test_recording("cyc");

	ck_assert_str_eq(
		report_through(folder, "calls",
			       FROM_CSV("len(of(\"fibonacci\")), "
					"max(r[\"duration_ns\"] for r in of(\"fibonacci\")), "
					"sum(r[\"self_ns\"] for r in of(\"fibonacci\"))")),
		report_through(folder, "latency --json",
			       FROM_JSON("*(f[\"fibonacci\"][k] for k in "
					 "(\"calls\", \"max_ns\", \"self_ns\"))")));
	ck_assert_str_eq(report_through(folder, "calls -S main", "tail -n 1 | cut -d, -f2"),
			 test_output(folder,
				     "$AUXFLOW script --itrace=c --ns -F time,ip,addr,sym | "
				     "awk '$NF == \"main\" { print $1 }' | tr -d .:"));
}

START_TEST(filters_only_leave_out_rows)
{
	const char *folder = test_recording("threads-cyc");
	long tid = report_number(folder, "calls -S work", "sed -n 2p");

	test_assert_same_output(
		folder, "$AUXFLOW calls --jobs 1 | awk -F, 'NR == 1 || $3 >= 300'",
		"AUXFLOW_PIECE_SIZE=512 $AUXFLOW calls --jobs 3 --min-duration 300ns", 0);
	test_assert_same_output(folder, "$AUXFLOW calls --jobs 1", "$AUXFLOW calls --jobs 2", 0);
	ck_assert_int_gt(
		test_assert_same_output(
			folder,
			test_format("$AUXFLOW calls | awk -F, 'NR == 1 || $1 == %ld && $7 == "
				    "\"count_digits\"'",
				    tid),
			test_format("$AUXFLOW calls --tid %ld -S count_digits", tid), 0),
		10);
}

START_TEST(names_stay_text)
{
	ck_assert_str_eq(report_through(report_recording("build-old"), "calls",
					FROM_CSV("len(of(chr(39) + \"=1+1,\\\"a\\\"\\nb\"))")),
			 "100\n");
	test_assert_contains(report_through(report_recording("names"), "calls -S main",
					    FROM_CSV("rows[0][\"comm\"]")),
			     "a<b>&\"c';");
}

START_TEST(a_trace_without_a_clock_has_no_times)
{
	const char *folder = test_recording("timeless");

	test_assert_contains(report_through(folder, "calls -S main", "cat"), ",,,,");
	test_assert_refused(folder, "$AUXFLOW calls --min-duration 1us", "has no times");
}

TEST_SUITE("calls", each_call_has_a_row, times_are_those_of_latency, filters_only_leave_out_rows,
	   names_stay_text, a_trace_without_a_clock_has_no_times)
