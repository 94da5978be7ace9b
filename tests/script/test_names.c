/* Names that the user gives: in files from any editor, and those that match nothing. */
#include "support/support.h"

#define WARNING "auxflow: warning: "

static const char *warnings(const char *arguments)
{
	return test_output(test_recording("calls"), "$AUXFLOW %s 2>&1 >/dev/null", arguments);
}

START_TEST(only_the_names_that_match_nothing_are_named)
{
	static const char *const cases[][2] = {
		{ "--call-trace --graph-function sort_numbers,nosuch,compare",
		  "--graph-function: 'nosuch'" },
		{ "--itrace=b --symbols main,nosuch,main", "--symbols: 'nosuch'" },
		{ "--itrace=b --symbols main,add", "--symbols: 'add' is read as an address, and" },
		{ "--itrace=b --dsos calls,nosuch," BUILD_ROOT "/programs/calls",
		  "--dsos: 'nosuch'" },
		{ "--itrace=b --comms nosuch,calls", "--comms: 'nosuch'" },
		{ "--itrace=b --pid 7", "--pid: 7" },
		{ "--itrace=b --tid 7", "--tid: 7" },
		{ "--itrace=i100ig --stop-bt main,nosuch", "--stop-bt: 'nosuch'" },
	};

	for (size_t i = 0; i < AUXFLOW_COUNT(cases); i++)
		for (int jobs = 1; jobs <= 3; jobs += 2)
			ck_assert_str_eq(
				warnings(test_format("script --jobs %d %s", jobs, cases[i][0])),
				test_format(WARNING "%s matched nothing\n", cases[i][1]));
}

START_TEST(scripts_filters_and_reports_name_them_too)
{
	const char *filter = test_format("%s/filter.so", test_directory());
	const char *commands[] = {
		test_format(
			"script --itrace=c -s %s/Documentation/examples/python/count-symbols.py",
			SOURCE_ROOT),
		test_format("script --itrace=c --dlfilter %s", filter),
		"flamegraph -o -",
		"timeline -o -",
		"latency",
		"coverage",
		"profile",
	};

	test_output(NULL, "echo 'int filter_event() { return 0; }' | cc -shared -fPIC -x c - -o %s",
		    filter);
	for (size_t i = 0; i < AUXFLOW_COUNT(commands); i++) {
		const char *said = warnings(test_format("%s --symbols main,nosuch", commands[i]));

		test_assert_contains(said, WARNING "--symbols: 'nosuch' matched nothing\n");
		ck_assert_uint_eq(test_count(said, "matched nothing"), 1);
	}
}

START_TEST(a_long_list_gets_a_short_answer)
{
	const char *said = warnings("script --itrace=c --symbols $(seq -s, -f no%g 25)");

	ck_assert_uint_eq(test_count(said, "\n"), 11);
	test_assert_contains(said, "--symbols: 15 more matched nothing\n");
}

static const char *with_config(const char *folder, const char *text)
{
	test_write_file(test_format("%s/config", folder), text, strlen(text));
	return test_output(folder,
			   "PERF_CONFIG=config $AUXFLOW script -i %s/perf.data --itrace=i5000ig",
			   test_recording("calls"));
}

START_TEST(a_configuration_may_come_from_any_editor)
{
	const char *folder = test_directory();
	const char *expected = with_config(folder, "[call-graph]\norder = caller\n");

	ck_assert(strcmp(expected, with_config(folder, "")));
	test_assert_same_text(expected,
			      with_config(folder, "\xef\xbb\xbf[call-graph]\r\n\r\nOrder=caller"));
	test_assert_same_text(expected, with_config(folder, "[call-graph] \rorder = caller \r"));
}

START_TEST(text_that_cannot_be_read_as_it_was_meant_is_refused)
{
	static const char *const cases[][2] = {
		{ "PERF_CONFIG=wide $AUXFLOW script", "wide: it has null bytes, as UTF-16 has" },
		{ "$AUXFLOW script --symbols file://wide", "wide: it has null bytes" },
		{ "$AUXFLOW script --symbols file://.", "Is a directory" },
		{ "$AUXFLOW script $(printf '\\357\\273\\277--symfs .')", "byte order mark" },
		{ "$AUXFLOW latency $(printf -- '--symfs .\\r')",
		  "'.' ends with a carriage return" },
	};
	const char *folder = test_directory();

	test_output(folder, "cp %s/perf.data . && echo main | iconv -t UTF-16 >wide",
		    test_recording("calls"));
	for (size_t i = 0; i < AUXFLOW_COUNT(cases); i++)
		test_assert_refused(folder, cases[i][0], cases[i][1]);
}

TEST_SUITE("names", only_the_names_that_match_nothing_are_named,
	   scripts_filters_and_reports_name_them_too, a_long_list_gets_a_short_answer,
	   a_configuration_may_come_from_any_editor,
	   text_that_cannot_be_read_as_it_was_meant_is_refused)
