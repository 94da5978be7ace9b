/* Filters are built against perf's own header, and mostly run under both hosts. */
#include "commands/small_recordings.h"

#define FILTERS SOURCE_ROOT "/tests/dlfilter/filters"
#define EXAMPLE SOURCE_ROOT "/Documentation/examples/dlfilters/crossings.c"
#define BRANCHES "--itrace=be -F ip,addr "

/* Returns the path of NAME.so in a new folder. */
static char *build(const char *name, const char *source)
{
	const char *folder = test_directory();

	test_output(folder, "%s -shared -fPIC %s -o %s.so", strstr(source, ".cc") ? "g++" : "cc",
		    source, name);
	return test_format("%s/%s.so", folder, name);
}

static char *filter(const char *name)
{
	return build(name, test_format(FILTERS "/%s.c", name));
}

static char *trick(const char *library, const char *name, int sample)
{
	return test_format(BRANCHES "--dlfilter %s --dlarg %s --dlarg %d", library, name, sample);
}

static struct test_outcome run_on_calls(const char *arguments)
{
	return test_run(test_recording("calls"), AUXFLOW " script %s", arguments);
}

static char *first_branches(int count)
{
	return test_output(test_recording("calls"), AUXFLOW " script " BRANCHES "| head -n %d",
			   count);
}

START_TEST(the_manuals_example_runs)
{
	const char *folder = test_directory();
	char *out = test_run_example(folder, "dlfilters.md", EXAMPLE);

	test_assert_contains(out, " branches stayed in their function\n");
	test_assert_contains(out, " sort_numbers\n");
	ck_assert(test_assert_same_as_perf(folder, "--itrace=be --dlfilter crossings.so", 0));
}

START_TEST(every_value_and_answer_is_perfs)
{
	static const char *const cases[][2] = {
		{ "guest-sideband", "--itrace=ci1usgl2e --show-switch-events --show-kernel-path" },
		{ "text-poke", "--itrace=ce" },
		{ "32-bit", "--itrace=ce" },
		{ "power", "--itrace=pe" },
		{ "ptwrite", "--itrace=we" },
		{ "pebs", "--itrace=oe" },
		{ "cycles", "--itrace=Ge" },
		{ "switch-tracepoint", "--no-itrace" },
		{ "pipe", "--itrace=ce" },
	};
	const char *probe = filter("probe");

	for (size_t i = 0; i < AUXFLOW_COUNT(cases); i++) {
		char *arguments = test_format("%s --dlfilter %s", cases[i][1], probe);

		ck_assert_uint_gt(assert_like_perf(scenario_folder(cases[i][0]), arguments), 20);
	}
}

START_TEST(a_file_at_two_addresses_is_told_of_as_by_perf)
{
	static const char *const filters[] = { "", "--symbols second", "--symbols 0x400003" };
	const char *folder = small_recording_at_two_addresses(), *probe = filter("probe");

	for (size_t i = 0; i < AUXFLOW_COUNT(filters); i++) {
		char *arguments = test_format("--itrace=be %s --dlfilter %s", filters[i], probe);

		test_assert_contains(decode(folder, arguments), " second+0 ");
		ck_assert_uint_gt(assert_like_perf(folder, arguments), 200);
	}
}

START_TEST(the_hooks_surround_the_other_filters)
{
	static const char *const filters[] = { "-S fibonacci,compare", "--dsos calls -F+ipc",
					       "--comms nobody --header",
					       "--call-trace --graph-function sort_numbers" };
	const char *probe = filter("probe");

	for (size_t i = 0; i < AUXFLOW_COUNT(filters); i++) {
		char *arguments = test_format(
			"--itrace=ce %s --dlfilter %s --dlarg 'a b' --dlarg '' | "
			"sed '/^# missing features/s/(null) (null)/BPF_PROG_INFO BPF_BTF/'",
			filters[i], probe);

		ck_assert_uint_gt(test_assert_same_as_perf(test_recording("cyc"), arguments, 60000),
				  1000);
	}
}

START_TEST(source_lines_have_full_paths)
{
	char *out = test_output(test_recording("calls"),
				AUXFLOW " script --itrace=c --dlfilter %s --dlarg srcline | "
					"grep -m 1 'calls.c:'",
				filter("probe"));

	test_assert_contains(out, "/tests/programs/calls.c:");
}

START_TEST(decode_errors_keep_their_places)
{
	const char *folder = scenario_folder("bad-code");
	char *arguments = test_format("--itrace=ce --dlfilter %s", filter("probe"));

	ck_assert_uint_gt(test_count(decode(folder, arguments), "instruction trace error"), 3);
	assert_like_perf(folder, arguments);
}

START_TEST(speed_settings_and_shards_change_nothing)
{
	const char *folder = test_recording("threads-cyc");
	char *job = test_format(AUXFLOW " script --itrace=ce --dlfilter %s", filter("probe"));
	char *plain = test_format("AUXFLOW_REFERENCE=1 %s --jobs 1", job);

	test_assert_same_output(folder, plain,
				test_format("AUXFLOW_PIECE_SIZE=300 %s --jobs 3", job), 0);
	test_assert_same_output(folder, plain,
				test_format("for k in 1 2 3; do %s --shard $k/3; done", job), 0);
}

START_TEST(what_a_filter_prints_lands_as_under_perf)
{
	const char *folder = test_recording("calls"), *tricks = filter("tricks");
	const char *streams = build("streams", FILTERS "/streams.cc");

	ck_assert_uint_gt(test_assert_same_as_perf(folder, trick(tricks, "flood", 3000), 0), 50000);
	ck_assert(test_assert_same_as_perf(folder, trick(tricks, "flush", 3000), 0));
	ck_assert(test_assert_same_as_perf(folder, test_format(BRANCHES "--dlfilter %s", streams),
					   0));
}

START_TEST(object_code_is_cut_at_the_end_of_its_map)
{
	test_assert_contains(run_on_calls(trick(filter("tricks"), "map-end", 100)).out,
			     "read 5, right\n");
}

START_TEST(the_callers_size_is_honoured)
{
	test_assert_contains(run_on_calls(trick(filter("tricks"), "sizes", 100)).out,
			     "wrote 16 of 16\nwrote 80 of 80\nwrote 88 of 144\n");
}

START_TEST(names_last_until_the_filter_stops)
{
	char *out = test_output(test_recording("calls"), "MALLOC_PERTURB_=1 " AUXFLOW " script %s",
				trick(filter("tricks"), "keep-name", 100));

	test_assert_contains(strstr(out, "\nstop /"), "ld-linux");
}

START_TEST(a_filter_that_exits_loses_no_line)
{
	struct test_outcome outcome =
		run_on_calls(test_format("--jobs 3 %s", trick(filter("tricks"), "exit", 30000)));

	ck_assert_int_eq(outcome.status, 7);
	ck_assert_str_eq(outcome.err, "");
	test_assert_same_text(test_format("%sexit\n", first_branches(29999)), outcome.out);
}

START_TEST(errors_end_the_run_after_the_earlier_lines)
{
	static const struct {
		const char *trick, *cause, *last_words;
		int lines;
	} cases[] = {
		{ "fail-start", "start() returned -2: No such file", "stop \n", 0 },
		{ "fail-early", "filter_event_early() returned -1\n", "stop \n", 19999 },
		{ "fail", "filter_event() returned -22: Invalid", "fail\nstop \n", 19999 },
	};
	const char *tricks = filter("tricks"), *folder = test_recording("calls");

	for (size_t i = 0; i < AUXFLOW_COUNT(cases); i++) {
		char *command =
			test_format(AUXFLOW " script %s", trick(tricks, cases[i].trick, 20000));
		char *cause = test_format("%s: %s", tricks, cases[i].cause);

		test_assert_same_text(
			test_format("%s%s", first_branches(cases[i].lines), cases[i].last_words),
			test_assert_refused(folder, command, cause).out);
	}
	test_assert_refused(folder,
			    test_format(AUXFLOW " script %s", trick(tricks, "fail-stop", 0)),
			    "stop() returned -5");
	/* No later batch is left to report this one. */
	test_assert_refused(
		folder, test_format(AUXFLOW " script %s --itrace=i1ms", trick(tricks, "fail", 1)),
		"filter_event() returned -22");
}

START_TEST(a_filter_that_will_not_load_is_named)
{
	static const char *const cases[][2] = {
		{ "missing.so", "dlfilter missing.so: cannot open" },
		{ "text.c", "dlfilter ./text.c: " },
		{ "unbound.so", "dlfilter ./unbound.so: undefined symbol: nowhere" },
		{ "''", "the name is empty" },
	};
	const char *folder = test_directory();
	char *script = test_format(AUXFLOW " script -i %s/perf.data", test_recording("calls"));

	test_output(folder, "echo 'int nowhere(); int start() { return nowhere(); }' > text.c && "
			    "cc -shared -fPIC text.c -o unbound.so && "
			    "cc -shared -x c /dev/null -o empty.so");
	for (size_t i = 0; i < AUXFLOW_COUNT(cases); i++)
		test_assert_refused(folder, test_format("%s --dlfilter %s", script, cases[i][0]),
				    cases[i][1]);
	test_assert_contains(test_run(folder, "%s --itrace=e --dlfilter empty.so", script).err,
			     "neither filter_event()");
	test_assert_refused(
		folder,
		test_format("%s --itrace=e --dlfilter %s > /dev/full", script, filter("probe")),
		"standard output");
}

START_TEST(filters_are_sought_and_listed_as_by_perf)
{
	const char *folder = test_directory();
	char *script = test_format("PERF_EXEC_PATH=%s/core LD_LIBRARY_PATH=lib " AUXFLOW
				   " script -i %s/perf.data --itrace=e --dlfilter x.so",
				   folder, test_recording("calls"));

	test_output(
		folder,
		"mkdir -p core/dlfilters lib && echo junk > junk.so && cp %s probe.so && "
		"for d in . core/dlfilters lib; do echo \"int puts(const char *); "
		"int filter_event() { return 0; } int start() { return !puts(\\\"$d\\\"); }\" | "
		"cc -shared -fPIC -x c - -o $d/x.so; done",
		filter("probe"));
	ck_assert_uint_eq(
		test_assert_same_output(
			folder, "PERF_EXEC_PATH=$PWD/core " PERF " script --list-dlfilters",
			"PERF_EXEC_PATH=$PWD/core " AUXFLOW " script --list-dlfilters", 0),
		4);
	test_assert_contains(
		test_output(folder, AUXFLOW " script -v --list-dlfilters"),
		test_format("Print everything\n%39sA first line,\n%39sand a second.\n", "", ""));
	ck_assert_str_eq(test_output(folder, "%s", script), ".\n");
	ck_assert_str_eq(test_output(folder, "rm x.so && %s", script), "core/dlfilters\n");
	ck_assert_str_eq(test_output(folder, "rm -r core && %s", script), "lib\n");
}

START_TEST(a_plugins_event_reaches_the_filter)
{
	char *plugin = build("far-calls", "-I" SOURCE_ROOT "/core/include " SOURCE_ROOT
					  "/Documentation/examples/far-calls.c");
	char *job = test_format("--itrace=e --plugin %s", plugin);
	char *out = run_on_calls(test_format("%s --dlfilter %s", job, filter("probe"))).out;
	size_t samples = test_count(run_on_calls(job).out, "far-call:");

	ck_assert_uint_gt(samples, 100);
	ck_assert_uint_eq(test_count(out, "far-call size="), samples);
	ck_assert_uint_eq(test_count(out, "raw[16]="), samples);
}

START_TEST(a_script_gets_what_the_filter_keeps)
{
	const char *script = test_format("%s/ips.py", test_directory());
	const char *text = "def trace_begin(): print('begin', flush=True)\n"
			   "def process_event(p): print('script', p['sample']['ip'])\n"
			   "def trace_end(): print('end')\n";
	char *arguments = test_format("--itrace=ce --dlfilter %s -s %s", filter("probe"), script);

	test_write_file(script, text, strlen(text));
	ck_assert_uint_gt(test_assert_same_as_perf(test_recording("overflow"), arguments, 0),
			  10000);
}

TEST_SUITE("dlfilter", the_manuals_example_runs, every_value_and_answer_is_perfs,
	   a_file_at_two_addresses_is_told_of_as_by_perf, source_lines_have_full_paths,
	   the_hooks_surround_the_other_filters, decode_errors_keep_their_places,
	   speed_settings_and_shards_change_nothing, what_a_filter_prints_lands_as_under_perf,
	   object_code_is_cut_at_the_end_of_its_map, the_callers_size_is_honoured,
	   names_last_until_the_filter_stops, a_filter_that_exits_loses_no_line,
	   errors_end_the_run_after_the_earlier_lines, a_filter_that_will_not_load_is_named,
	   filters_are_sought_and_listed_as_by_perf, a_script_gets_what_the_filter_keeps,
	   a_plugins_event_reaches_the_filter)
