/* flamegraph, timeline and latency, as the programs that read their output see them. */
#include "recorder/tracer.h"
#include "reports/reports.h"
#include "system/system.h"

#include <stdlib.h>
#include <string.h>

#define SUM "awk '{ n += $NF } END { print n + 0 }'"
#define AS_JSON "timeline --format json -o -"
#define SVG_TITLES                                                                                 \
	"python3 -c 'import sys, xml.etree.ElementTree as x\n"                                     \
	"for t in x.parse(sys.stdin.buffer).findall(\".//{*}title\"): print(ascii(t.text))'"

static long true_calls(const char *folder, const char *function)
{
	return number_printed(
		folder,
		test_format("to=$($AUXFLOW script --itrace=c -F ip,addr,sym | "
			    "awk '$NF == \"%s\" { print $(NF - 1); exit }'); "
			    "awk -v to=$to '$3 == \"call\" && $5 \"\" == to' truth.txt | wc -l",
			    function));
}

START_TEST(the_svg_has_the_weights_of_the_folded_stacks)
{
	const char *folder = test_recording("calls");
	const char *titles = report_through(folder, "flamegraph -o -", SVG_TITLES);
	long all = report_number(folder, "flamegraph --folded", SUM);
	long in_main = report_number(folder, "flamegraph --folded", "grep ';main[; ]' | " SUM);

	test_assert_contains(titles, test_format("'all (%ld instructions, 100.00%%)'", all));
	test_assert_contains(titles, test_format("'main (%ld instructions", in_main));
}

START_TEST(cycles_and_time_are_weights_too)
{
	const char *folder = test_recording("cyc");
	long cycles = number_printed(
		folder,
		"$AUXFLOW script --itrace=b -F ipc | awk -F'[/)]' '{ n += $2 } END { print n }'");
	long span = number_printed(
		folder, "$AUXFLOW script --itrace=b --ns -F time | "
			"awk 'NR == 1 { a = $1 + 0 } END { printf \"%d\", ($1 - a) * 1e9 }'");
	long weight = report_number(folder, "flamegraph --folded --weight cycles", SUM);

	ck_assert_int_gt(cycles, 10000);
	ck_assert_int_le(labs(weight - cycles), cycles / 100);
	weight = report_number(folder, "flamegraph --folded --weight time", SUM);
	ck_assert(weight <= span && weight > span / 10);
	test_assert_refused(test_recording("timeless"),
			    "$AUXFLOW flamegraph --folded --weight time", "no times");
}

START_TEST(symbol_filters_choose_functions)
{
	const char *folder = test_recording("cyc");

	ck_assert_int_eq(report_number(folder, "flamegraph --folded -S descend", SUM),
			 report_number(folder, "flamegraph --folded", "grep ';descend ' | " SUM));
	ck_assert_str_eq(report_through(folder, "latency --json -S descend", FROM_JSON("*f")),
			 "descend\n");
	ck_assert_str_eq(report_through(folder, "timeline -o - -S descend",
					TIMELINE " | awk '/^slice/ { print $4 }' | uniq"),
			 "descend\n");
}

START_TEST(names_stay_text)
{
	const char *folder = report_recording("names");
	const char *text = report_through(folder, "flamegraph -o - -S main", SVG_TITLES);

	test_assert_contains(text, "'a<b>&\"c\\';\\ufffd\\ufffd (");
	text = report_through(folder, "flamegraph --folded", "grep title");
	test_assert_contains(text, "a<b>&\"c'__\xef\xbf\xbd;");
	test_assert_contains(text, ";main;</title>&\"'__\xef\xbf\xbd\\x 2\n");
	text = report_through(folder, "latency --json", FROM_JSON("ascii(list(f))"));
	test_assert_contains(text, "'</title>&\"\\';\\n\\ufffd\\\\x'");
	text = report_through(folder, "latency --top 0", "cat");
	test_assert_contains(text, "</title>&\"';_\xef\xbf\xbd\\x (strange-names)\n");
	text = report_through(folder, AS_JSON, TIMELINE);
	test_assert_contains(text, "</title>&\"';\n\xef\xbf\xbd\\x\n");
	text = report_through(folder, "timeline -o -", TIMELINE);
	test_assert_contains(text, "</title>&\"';_\xef\xbf\xbd\\x\n");
	test_assert_contains(text, "track a<b>&\"c';_");
}

static const char *timeline_folder(int index)
{
	static const char *const scenarios_used[] = { "guest-sideband", "switch-workload",
						      "bad-trace", "trace-stop" };

	if (index < 4)
		return scenario_folder(scenarios_used[index]);
	return index == 4 ? report_recording("overflow") : test_recording("timeless");
}

/* An end in JSON names its function, so the reader also finds any slice that nests wrongly.
 */
START_TEST(both_timelines_have_the_same_slices)
{
	const char *folder = timeline_folder(_i), *shortest = _i < 4 ? "" : " --min-duration 200ns";
	const char *expected =
		report_through(folder, test_format(AS_JSON "%s", shortest), TIMELINE " | sort");

	ck_assert_int_gt(test_count(expected, "slice "), 50);
	test_assert_same_text(expected,
			      report_through(folder, test_format("timeline -o -%s", shortest),
					     TIMELINE " | sort"));
}

START_TEST(a_timeline_has_each_call_switch_and_error)
{
	const char *folder = test_recording("cyc");
	const char *text = report_through(folder, AS_JSON, TIMELINE);
	long count = report_number(folder, AS_JSON,
				   TIMELINE " | awk '/^slice/ && $3 - $2 >= 1000' | wc -l");

	ck_assert_int_eq(test_count(text, " fibonacci\n"), true_calls(folder, "fibonacci"));
	ck_assert_int_gt(count, 10);
	ck_assert_int_eq(report_number(folder, "timeline -o - --min-duration 1us",
				       TIMELINE " | grep -c ^slice"),
			 count);

	folder = test_recording("lost");
	text = report_through(folder, AS_JSON " --min-duration 1s", TIMELINE);
	ck_assert_int_eq(test_count(text, "error: Lost trace data"),
			 number_printed(folder, "$AUXFLOW script --itrace=e | wc -l"));
	ck_assert_int_eq(
		test_count(text, " on CPU "),
		number_printed(folder,
			       "$AUXFLOW script --itrace=e --show-switch-events | grep -c SWITCH"));
	ck_assert_int_eq(test_count(text, "track "), 5);
	test_assert_contains(text, "end of a gap");
	test_assert_contains(report_through(scenario_folder("guest-sideband"), AS_JSON, "cat"),
			     "\"name\":\"guest ");
}

START_TEST(json_times_are_exact_as_doubles_after_a_long_uptime)
{
	const char *folder = test_directory(), *early = test_recording("per-thread");
	size_t size;
	char *data = test_read_file(test_format("%s/perf.data", early), &size);
	const char *timeline = AS_JSON " -S count_digits";
	const char *slices =
		TIMELINE " | awk '/^slice/ { printf \"%.0f %.0f\\n\", $2 % 1e14, $3 - $2 }'";

	/* The same recording 347 days later. The recorder's machine has been up for 2.7 days. */
	for (uint64_t word, at = 0; at + sizeof(word) <= size; at += sizeof(word)) {
		memcpy(&word, data + at, sizeof(word));
		if (word == TRACER_TIME_ZERO || word / 1000000000 == 234555)
			word += UINT64_C(30000000) * 1000000000;
		memcpy(data + at, &word, sizeof(word));
	}
	test_write_file(test_format("%s/perf.data", folder), data, size);

	const char *expected = report_through(early, timeline, slices);

	ck_assert_int_gt(test_count(expected, "\n"), 100);
	test_assert_same_text(expected, report_through(folder, timeline, slices));
	test_assert_contains(report_through(folder, timeline, "tail -n 1"), "seconds\":30100000}");
	test_assert_contains(report_through(early, timeline, "tail -n 1"), "seconds\":0}");
}

/* The durations of a function's calls by "auxflow script", from the shortest on. */
#define DURATIONS                                                                                  \
	"$AUXFLOW script --itrace=cr --ns -F time,flags,ip,addr,sym | tr -d .: | awk '"            \
	"$2 == \"call\" && $NF == \"fibonacci\" { start[++depth] = $1 } "                          \
	"$2 == \"return\" && $4 == \"fibonacci\" { print $1 - start[depth--], depth }' | sort -n"

START_TEST(latency_agrees_with_the_times_of_calls_and_returns)
{
	const char *folder = test_recording("cyc");
	const char *expected = test_output(
		folder, "%s",
		DURATIONS " | awk '{ d[NR] = $1; total += $2 ? 0 : $1 } "
			  "END { print NR, total, total, d[1], d[int((NR + 1) / 2)], d[NR] }'");
	long p99 = number_printed(
		folder,
		DURATIONS " | awk '{ d[NR] = $1 } END { print d[int((NR * 99 + 99) / 100)] }'");
	long ours =
		report_number(folder, "latency --json", FROM_JSON("f[\"fibonacci\"][\"p99_ns\"]"));

	ck_assert_int_eq(strtol(expected, NULL, 10), true_calls(folder, "fibonacci"));
	test_assert_same_text(
		expected,
		report_through(folder, "latency --json",
			       FROM_JSON("*(f[\"fibonacci\"][k] for k in \"calls total_ns self_ns "
					 "min_ns median_ns max_ns\".split())")));
	ck_assert(ours >= p99 && ours <= p99 + p99 / 32);
}

START_TEST(the_slowest_call_can_be_pasted)
{
	const char *folder = test_recording("cyc"),
		   *chosen = "latency --function sort_numbers --slowest 3";
	const char *pasted =
		report_through(folder, chosen, "grep -o -e '--time.*' | head -n 1 | tr -d '\\n'");
	const char *calls =
		test_output(folder, "$AUXFLOW script --itrace=c -F ip,addr,sym %s", pasted);

	ck_assert_int_eq(test_count(calls, " sort_numbers\n"), 1);
	ck_assert_str_eq(report_through(folder, test_format("%s --json", chosen),
					FROM_JSON("sum(b[\"calls\"] for b in all[\"histogram\"]), "
						  "len(all[\"slowest\"]), "
						  "all[\"slowest\"][0][\"duration_ns\"] == "
						  "f[\"sort_numbers\"][\"max_ns\"]")),
			 "20 3 True\n");
	test_assert_refused(folder, "$AUXFLOW latency --function absent",
			    "no function named 'absent'");
}

START_TEST(latency_says_when_the_clock_is_too_coarse)
{
	const char *coarse =
		FROM_JSON("f[\"fibonacci\"][\"coarse\"][:2], f[\"main\"][\"coarse\"][-1:]");

	test_assert_contains(report_through(test_recording("calls"), "latency", "cat"),
			     "too coarse");
	test_assert_contains(report_through(test_recording("calls"), "latency --json", coarse),
			     "['min_ns', 'median_ns']");
	ck_assert(
		!test_count(report_through(test_recording("cyc"), "latency --function main", "cat"),
			    "too coarse"));
	test_assert_contains(report_through(test_recording("timeless"), "latency", "cat"),
			     "no clock");
	ck_assert_str_eq(
		report_through(test_recording("timeless"), "latency --json",
			       FROM_JSON("f[\"main\"][\"calls\"], f[\"main\"][\"total_ns\"]")),
		"1 None\n");
}

START_TEST(files_appear_whole_or_not_at_all)
{
	static const char *const commands[] = { "flamegraph", "timeline", "latency --top 0" };
	const char *folder = test_directory();
	const char *run =
		test_format("$AUXFLOW %s -i %s/perf.data", commands[_i], test_recording("calls"));

	test_assert_refused(folder, test_format("%s -o missing/out", run),
			    "missing/out: cannot create it");
	test_assert_refused(folder, test_format("%s -o /dev/full", run), "No space left");
	test_assert_refused(folder, test_format("%s --itrace=q -o out", run), "skips branches");
	test_assert_refused(
		folder, test_format("echo old > out; ulimit -f 1; trap '' XFSZ; %s -o out", run),
		"out: cannot write it");
	ck_assert_str_eq(test_output(folder, "ls; cat out"), "out\nold\n");
	ck_assert_str_eq(test_output(folder,
				     "ln -s out link; %s -o link; %s -o - | cmp - out; ls -F", run,
				     run),
			 "link@\nout\n");
}

START_TEST(the_extension_chooses_the_format)
{
	const char *folder = test_directory(), *input = test_recording("calls");

	ck_assert_str_eq(test_output(folder,
				     "for c in flamegraph timeline 'timeline -o a.json'; do "
				     "$AUXFLOW $c -i %s/perf.data; done; "
				     "for f in *; do echo $f $(head -c 1 $f); done",
				     input),
			 "a.json {\nflamegraph.svg <\ntimeline.pftrace\n");
}

Suite *test_suite(void)
{
	TCase *cases;
	Suite *suite = test_new_suite("formats", &cases);

	tcase_add_test(cases, the_svg_has_the_weights_of_the_folded_stacks);
	tcase_add_test(cases, cycles_and_time_are_weights_too);
	tcase_add_test(cases, symbol_filters_choose_functions);
	tcase_add_test(cases, names_stay_text);
	tcase_add_loop_test(cases, both_timelines_have_the_same_slices, 0, 6);
	tcase_add_test(cases, a_timeline_has_each_call_switch_and_error);
	tcase_add_test(cases, json_times_are_exact_as_doubles_after_a_long_uptime);
	tcase_add_test(cases, latency_agrees_with_the_times_of_calls_and_returns);
	tcase_add_test(cases, the_slowest_call_can_be_pasted);
	tcase_add_test(cases, latency_says_when_the_clock_is_too_coarse);
	tcase_add_loop_test(cases, files_appear_whole_or_not_at_all, 0, 3);
	tcase_add_test(cases, the_extension_chooses_the_format);
	return suite;
}
