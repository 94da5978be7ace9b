/* The command line, without a recording. */
#include "options/dialect.h"
#include "options/lists.h"
#include "options/time_ranges.h"
#include "script/options.h"
#include "support/support.h"
#include <stdlib.h>

#define MOST_WORDS 16

static int parse_into(struct script_options *options, const char *line, struct auxflow_error *error)
{
	char **words = test_alloc(MOST_WORDS * sizeof(*words));
	char *rest = test_format("script %s", line);
	int count = 0;

	while (rest && *rest)
		words[count++] = strsep(&rest, " ");
	words[count] = NULL;
	unsetenv("AUXFLOW_DIALECT");
	unsetenv("AUXFLOW_JOBS");
	return script_options_parse(options, count, words, error);
}

static struct script_options *parse(const char *line)
{
	struct script_options *options = test_alloc(sizeof(*options));
	struct auxflow_error error;

	ck_assert_msg(parse_into(options, line, &error) == 1, "%s: %s", line, error.message);
	return options;
}

static struct auxflow_itrace itrace(const char *line)
{
	return parse(line)->common.itrace.values;
}

static uint64_t fields(const char *line, unsigned type)
{
	return parse(line)->print.fields.types[type].shown;
}

START_TEST(options_are_spelled_in_all_of_perfs_ways)
{
	ck_assert_str_eq(parse("-C0")->print.filter.cpus, "0");
	ck_assert_str_eq(parse("-C 1")->print.filter.cpus, "1");
	ck_assert_str_eq(parse("--cpu=2")->print.filter.cpus, "2");
	ck_assert_str_eq(parse("--cp 3")->print.filter.cpus, "3");
	ck_assert_str_eq(parse("-fGC4")->print.filter.cpus, "4");
	ck_assert_ptr_null(parse("-C0 --no-cpu")->print.filter.cpus);
	ck_assert(parse("--show-sw")->show.switches);
	ck_assert(parse("--no-demangle")->common.images.no_demangle);
	ck_assert(!parse("--header")->header_only);
	ck_assert(!parse("--ns --no-ns")->print.nanoseconds);
	ck_assert_int_eq(parse("--max-stack 3 --no-max-st")->print.max_stack, 0);
	ck_assert_str_eq(parse("--itrace a.py --ns")->extensions.operands[0], "--ns");
	ck_assert_str_eq(parse("-s a.py -- --ns")->extensions.operands[0], "--ns");
}
END_TEST

START_TEST(a_refusal_names_the_option_and_the_likely_one)
{
	static const char *const cases[][2] = {
		{ "--itarce=b", "did you mean --itrace?" },
		{ "--no-demangel", "did you mean --no-demangle?" },
		{ "--frobnicate", "unknown option --frobnicate" },
		{ "--n", "unknown option --n" },
		{ "-Q", "unknown option -Q" },
		{ "-fields ip", "did you mean --fields?" },
		{ "--show", "could be --show-" },
		{ "--ns=1", "--ns takes no value" },
		{ "--no-cpu=1", "--no-cpu takes no value" },
		{ "--no-fields", "no option --no-fields" },
		{ "-i", "--input needs a value" },
		{ "--max-stack -1", "--max-stack: '-1'" },
		{ "--max-blocks 3x", "--max-blocks: '3x'" },
		{ "-F ip,symof", "did you mean 'symoff'?" },
		{ "-F nosuchfield", "unknown field 'nosuchfield'" },
		{ "-F ip,+sym", "all fields of a list" },
		{ "--fields=", "empty" },
		{ "-F hard:ip", "unknown event type 'hard'" },
		{ "-F hw:trace", "no field 'trace'" },
		{ "--itrace=k", "--itrace: unknown letter 'k'" },
		{ "--itrace=i10s", "unit" },
		{ "--itrace=g0", "from 1 to 1024" },
		{ "--itrace=l1025", "from 1 to 1024" },
		{ "--itrace=bs", "must follow 's'" },
		{ "--itrace=e-", "must follow '-'" },
		{ "--insn-trace=xed", "raw or disasm" },
		{ "--reltime --deltatime", "not both" },
		{ "--shard 1/2 --per-event-dump", "not both" },
		{ "--jobs 0", "--jobs: '0'" },
		{ "--jobs many", "--jobs: 'many'" },
		{ "--shard 0/4", "--shard: '0/4'" },
		{ "--shard 5/4", "--shard: '5/4'" },
		{ "--shard 2", "--shard: '2'" },
		{ "--dialect 5.0", "unknown dialect" },
		{ "-F+dsoff --dialect 6.1", "no field 'dsoff'" },
		{ "--itrace=y --dialect 6.1", "no letter 'y'" },
		{ "--vmlinux /no/such/file", "--vmlinux: /no/such/file" },
	};

	for (size_t i = 0; i < AUXFLOW_COUNT(cases); i++) {
		struct script_options options;
		struct auxflow_error error;

		ck_assert_msg(parse_into(&options, cases[i][0], &error) == OPTIONS_FAILED, "%s",
			      cases[i][0]);
		test_assert_contains(error.message, cases[i][1]);
		script_options_free(&options);
	}
}
END_TEST

START_TEST(itrace_has_periods_sizes_and_flags)
{
	ck_assert_uint_eq(itrace("--itrace=i").period, 100000);
	ck_assert_uint_eq(itrace("--itrace=i3ms").period, 3000000);
	ck_assert_uint_eq(itrace("--itrace=y,3,us").period, 3000);
	ck_assert_int_eq(itrace("--itrace=i7").period_unit, AUXFLOW_PERIOD_NANOSECONDS);
	ck_assert_int_eq(itrace("--itrace=i7t").period_unit, AUXFLOW_PERIOD_TICKS);
	ck_assert_int_eq(itrace("--itrace=i7iy").period_unit, AUXFLOW_PERIOD_INSTRUCTIONS);
	ck_assert_uint_eq(itrace("--itrace=i0nss100").skip, 100);
	ck_assert_uint_eq(itrace("--itrace=G").callchain_size, 16);
	ck_assert_uint_eq(itrace("--itrace=L9").last_branches_size, 9);
	ck_assert_uint_eq(itrace("--itrace=qbq").quick, 2);
	ck_assert_uint_eq(itrace("--itrace=e-o-l").error_minus,
			  AUXFLOW_LETTER('o') | AUXFLOW_LETTER('l'));
	ck_assert_uint_eq(itrace("--itrace=d+a-b").log_plus, AUXFLOW_LETTER('a'));
	ck_assert_uint_eq(parse("--itrace=ig500")->print.max_stack, 500);
}
END_TEST

START_TEST(itrace_options_add_up)
{
	ck_assert(itrace("").calls && itrace("").errors && !itrace("").instructions);
	ck_assert(itrace("--itrace").calls);
	ck_assert(!itrace("--itrace=A").branches);
	ck_assert(itrace("--itrace=A --call-trace").approximate_ipc);
	ck_assert_uint_eq(itrace("--itrace=i10i --insn-trace").period, 0);
	ck_assert_uint_eq(itrace("--insn-trace --itrace=i10i").period, 10);
	ck_assert(parse("--no-itrace --itrace=b")->common.itrace.disabled);
}
END_TEST

START_TEST(fields_are_kept_for_each_type)
{
	uint64_t usual = fields("", PERF_TYPE_HARDWARE);

	ck_assert_uint_eq(fields("-Fip,,sym", PERF_TYPE_RAW), FIELD(IP) | FIELD(SYM));
	ck_assert_uint_eq(fields("-F+addr,-comm", PERF_TYPE_HARDWARE),
			  (usual | FIELD(ADDR)) & ~FIELD(COMM));
	ck_assert_uint_eq(fields("-Fsw:ip", PERF_TYPE_HARDWARE), usual);
	ck_assert_uint_eq(fields("-Fsw:", PERF_TYPE_SOFTWARE), 0);
	ck_assert_uint_eq(fields("-Fip,trace", PERF_TYPE_HARDWARE), FIELD(IP));
	/* The dash in its name keeps the defaults. */
	ck_assert_uint_eq(fields("-Fbpf-output", PERF_TYPE_HARDWARE), usual);
	ck_assert(!(fields("--dialect=6.1", PERF_TYPE_RAW) & FIELD(RETIRE_LAT)));
	ck_assert(parse("-F+flags -Fip")->print.fields.flags);
	ck_assert(!parse("-F+flags")->print.fields.types[PERF_TYPE_HARDWARE].changed);
}
END_TEST

/* As "start-end start-end", or the error. */
static const char *ranges(const char *text, bool relative)
{
	struct time_ranges parsed = { 0 };
	struct auxflow_error error;
	const char *result = "";

	if (time_ranges_parse(&parsed, text, (struct auxflow_time_range){ 1000, 2000 }, relative,
			      &error))
		result = "refused";
	else
		for (size_t i = 0; i < parsed.count; i++)
			result = test_format("%s%s%lu-%lu", result, i ? " " : "",
					     parsed.items[i].start, parsed.items[i].end);
	time_ranges_free(&parsed);
	return result;
}

START_TEST(time_takes_lists_open_ends_and_percentages)
{
	static const char *const cases[][2] = {
		{ "1.5,2", "1500000000-2000000000" },
		{ ",0.000000007", "0-7" },
		{ "3,", "3000000000-0" },
		{ "0.000000001,0.000000002 0.000000005,", "1-2 5-0" },
		{ "10%", "1000-1099" },
		{ "10%/2,10%/10", "1100-1199 1900-2000" },
		{ "0%-10%,30%-40%", "1000-1099 1300-1399" },
		{ "1", "refused" },
		{ "2,1", "refused" },
		{ "1,2,3", "refused" },
		{ "1,3 2,4", "refused" },
		{ "0.0000000001,", "refused" },
		{ "10%/11", "refused" },
		{ "10%,20%", "refused" },
		{ "10%-", "refused" },
	};

	for (size_t i = 0; i < AUXFLOW_COUNT(cases); i++)
		ck_assert_str_eq(ranges(cases[i][0], false), cases[i][1]);
	ck_assert_str_eq(ranges("0.000000005,0.000000009", true), "1005-1009");
}
END_TEST

START_TEST(a_time_keeps_its_verdict_for_as_long_as_promised)
{
	struct auxflow_time_range items[] = { { 5, 9 }, { 10, 10 }, { 20, 0 } };
	struct time_ranges list = { items, AUXFLOW_COUNT(items), 0 };

	for (uint64_t time = 0; time < 30; time++)
		for (uint64_t later = time;
		     later < 30 && later <= time_ranges_same_until(&list, time); later++)
			ck_assert(time_ranges_contain(&list, later) ==
				  time_ranges_contain(&list, time));
	ck_assert_uint_eq(time_ranges_same_until(&list, 11), 19);
}
END_TEST

START_TEST(lists_hold_names_files_and_addresses)
{
	const char *path = test_format("%s/names", test_directory());
	struct name_list names = { 0 };
	struct number_set numbers = { 0 };
	struct auxflow_error error;

	test_write_file(path, "one\ntwo\n", 8);
	ck_assert(!name_list_parse(&names, test_format("zeta,file://%s,add,0x10", path), &error));
	ck_assert(!number_set_take_addresses(&numbers, &names, &error));
	ck_assert(name_list_has(&names, "two") && name_list_has(&names, "zeta"));
	/* As in perf, a symbol whose name is a hexadecimal number cannot be asked for. */
	ck_assert(!name_list_has(&names, "add") && number_set_has(&numbers, 0xadd, 0));
	ck_assert(number_set_has(&numbers, 0x13, 4) && !number_set_has(&numbers, 0x14, 4));
	ck_assert(name_list_parse(&names, "file:///no/such/file", &error));
	ck_assert(number_set_parse(&numbers, "1,x", &error));
	ck_assert(number_set_parse(&numbers, "7,7", &error));
	name_list_free(&names);
	number_set_free(&numbers);
}
END_TEST

START_TEST(cpu_lists_hold_ranges)
{
	static const char *const wrong[] = { "", "a", "1-", "3-2", "1;2", "8", "1,0-2" };
	struct auxflow_error error;
	bool *cpus = cpu_list_parse("0,2-4", 8, &error);

	ck_assert(cpus[0] && !cpus[1] && cpus[2] && cpus[4] && !cpus[5]);
	free(cpus);
	for (size_t i = 0; i < AUXFLOW_COUNT(wrong); i++)
		ck_assert_msg(!cpu_list_parse(wrong[i], 8, &error), "%s", wrong[i]);
}
END_TEST

START_TEST(perfs_configuration_is_read)
{
	static const char text[] = "# comment\n[Intel-PT]\n\tmispred-all\n\tmax-loops = 2k ; more\n"
				   "[buildid] dir = \"/a #b\"\n[pager]\nscript = off\n"
				   "[call-graph]\norder=caller\n[other]\ndir = /c\n";
	const char *home = test_directory();
	struct perf_config config;
	struct auxflow_error error;

	test_write_file(test_format("%s/.perfconfig", home), text, strlen(text));
	unsetenv("PERF_CONFIG");
	setenv("PERF_CONFIG_NOSYSTEM", "1", 1);
	setenv("HOME", home, 1);
	ck_assert(!perf_config_read(&config, &error));
	ck_assert(config.mispredict_all && config.no_pager && config.callers_first);
	ck_assert_uint_eq(config.max_loops, 2048);
	ck_assert_str_eq(config.build_id_cache, "/a #b");
	setenv("PERF_CONFIG", "/dev/null", 1);
	ck_assert(!perf_config_read(&config, &error));
	ck_assert(!config.mispredict_all);
}
END_TEST

TEST_SUITE("options", options_are_spelled_in_all_of_perfs_ways,
	   a_refusal_names_the_option_and_the_likely_one, itrace_has_periods_sizes_and_flags,
	   itrace_options_add_up, fields_are_kept_for_each_type,
	   time_takes_lists_open_ends_and_percentages,
	   a_time_keeps_its_verdict_for_as_long_as_promised, lists_hold_names_files_and_addresses,
	   cpu_lists_hold_ranges, perfs_configuration_is_read)
