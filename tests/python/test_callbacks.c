/* What scripts are given, mostly beside what perf gives them. */
#include "commands/small_recordings.h"
#include "interface/places.h"
#include "python/scripts.h"
#include <stdlib.h>

#define EXAMPLE SOURCE_ROOT "/Documentation/examples/python/count-symbols.py"

START_TEST(the_manuals_example_counts_every_branch)
{
	const char *folder = test_directory();
	char *out = test_run_example(folder, "python.md", EXAMPLE);
	char *lines = test_output(folder, AUXFLOW " script --itrace=b -F ip | wc -l");

	ck_assert_int_eq(strtol(out, NULL, 10), strtol(lines, NULL, 10));
	ck_assert_uint_eq(test_count(out, "\n"), 1 + 5);
	test_assert_contains(out, " fibonacci\n");
}

START_TEST(every_argument_is_perfs)
{
	static const char *const cases[][2] = {
		{ "guest-sideband", "--itrace=bi1usgl2e --show-kernel-path --max-stack 3" },
		{ "kcore-dir", "--itrace=i3ig" }, /* modules' symbols from kallsyms */
		{ "power", "--itrace=pe" },
		{ "pebs", "--itrace=oe" },
		{ "cycles", "--itrace=Ge --reltime" },
		{ "counters", "--itrace=ce -C 1" },
		{ "switch-tracepoint", "--no-itrace" },
		{ "stored-errors", "--itrace=e" }, /* records too short to name a guest */
		{ "pipe", "--itrace=ce" },
	};

	for (size_t i = 0; i < AUXFLOW_COUNT(cases); i++)
		ck_assert_uint_gt(
			assert_like_perf(scenario_folder(cases[i][0]),
					 test_format("%s -s " CALLBACKS " 11", cases[i][1])),
			4);
}

START_TEST(a_file_at_two_addresses_is_told_of_as_by_perf)
{
	/* perf leaves parts of the first two uninitialised, and 6.12.117 adds the others. */
	const char *script = script_of("def process_event(event):\n"
				       "    del event['attr'], event['sample']['values']\n"
				       "    event.pop('iregs', 0), event.pop('uregs', 0)\n"
				       "    print(event)\n");
	char *arguments = test_format("--itrace=be -s %s", script);

	ck_assert_uint_gt(assert_like_perf(small_recording_at_two_addresses(), arguments), 200);
}

START_TEST(a_vm_exit_keeps_its_letters)
{
	const char *script = script_of("def process_event(event):\n"
				       "    print(repr(event['sample'].get('flags_disp')))\n");
	char *out = decode(scenario_folder("guest-mount"), test_format("--itrace=c -s %s", script));

	test_assert_contains(out, "\n'bcyh'\n");
	test_assert_contains(out, "\n'vmentry              '\n");
}

START_TEST(guests_reach_all_three_callbacks_and_lost_counts_are_given)
{
	struct scenario scenario = *scenario_find("guest-stray");
	const char *folder = test_directory();

	scenario.traits |= TRAIT(COUNTERS_LOST);
	scenario_write(&scenario, folder);

	char *out = decode(folder, "--itrace=be -s " SCRIPTS "/guests.py > told && cat told");
	char *truth = test_output(
		folder, "awk '$5 + 0 > 0 && $7 !~ /^[+]/ {print $5, $6}' truth.txt | sort -u");

	ck_assert_uint_ge(test_count(truth, "\n"), 3);
	ck_assert_str_eq(test_output(folder, "sed -n 's/^sample //p' told | sort"), truth);
	ck_assert_str_eq(test_output(folder, "sed -n 's/^switch //p' told | sort"), truth);
	ck_assert_str_eq(test_output(folder, "sed -En 's/^(error|sample) //p' told | sort -u"),
			 truth);
	test_assert_contains(out, "error ");
	ck_assert_int_gt(strtol(strstr(out, "lost ") + strlen("lost "), NULL, 10), 0);
}

/* One sample with the user's registers, between two throttling records. */
static const char *odd_recording(const char *comm)
{
	const struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
			       PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_REGS_USER,
		.sample_regs_user = 1,
		.sample_id_all = 1,
	};
	const uint64_t throttling[] = { 5, 1, 7 }, registers[] = { PERF_SAMPLE_REGS_ABI_64, 9 };
	const struct datafile_stamp stamp = { 1, 5, 42, 43, 0, PERF_RECORD_MISC_USER };
	const char *folder = test_directory();
	struct datafile file = { 0 };

	datafile_describe_host(&file, 1);
	datafile_add_event(&file, "cpu-clock", &attr, 1, 1);
	datafile_comm(&file, &stamp, comm);
	datafile_record(&file, &stamp, PERF_RECORD_THROTTLE, throttling, sizeof(throttling));
	datafile_sample(&file, &stamp, LOW_CODE, 0, 1, registers, sizeof(registers));
	datafile_record(&file, &stamp, PERF_RECORD_UNTHROTTLE, throttling, sizeof(throttling));
	datafile_save(&file, test_format("%s/perf.data", folder), DATAFILE_FILE);
	datafile_free(&file);
	return folder;
}

START_TEST(throttling_and_cut_registers_are_as_in_perf)
{
	const char *folder = odd_recording("plain");
	char *out = test_output(folder, AUXFLOW " script -s " CALLBACKS);

	test_assert_contains(out, "\nthrottle (5, 1, 7, -1, 42, 43)\n{");
	test_assert_contains(out, "'uregs': ''} None\nunthrottle (5, 1, 7, -1, 42, 43)\n");
	ck_assert_uint_eq(test_assert_same_as_perf(folder, "-s " CALLBACKS, 0), 5);
}

START_TEST(names_that_are_not_utf8_arrive_escaped)
{
	const char *script =
		script_of("def process_event(event):\n"
			  "    print(event['comm'], len(event['sample']['values'][0]))\n");

	ck_assert_str_eq(test_output(odd_recording("caf\xe9 \xc3\xa9"),
				     "PYTHONIOENCODING=utf-8:strict " AUXFLOW " script -s %s",
				     script),
			 "caf\\xe9 \xc3\xa9 2\n");
}

START_TEST(tracepoints_have_their_own_handlers)
{
	const char *script = script_of("def sched__sched_switch(name, context, *values):\n"
				       "    print(name, values)\n"
				       "def trace_unhandled(*_):\n"
				       "    raise AssertionError\n");

	ck_assert_uint_gt(assert_like_perf(scenario_folder("switch-tracepoint"),
					   test_format("--no-itrace -s %s", script)),
			  4);
}

START_TEST(source_lines_are_perfs)
{
	const char *script = script_of("from perf_trace_context import *\n"
				       "def process_event(event):\n"
				       "    print(perf_sample_srcline(perf_script_context),\n"
				       "          perf_sample_srccode(perf_script_context))\n");
	char *arguments = test_format("--itrace=i900i -S fibonacci,compare -s %s", script);

	test_assert_contains(test_output(test_recording("calls"), AUXFLOW " script %s", arguments),
			     "return ");
	ck_assert_uint_gt(test_assert_same_as_perf(test_recording("calls"), arguments, 0), 10);
}

START_TEST(the_itrace_letters_are_set_once_unless_the_user_has)
{
	const char *script = "from perf_trace_context import *\n"
			     "def ask(letters):\n"
			     "    print(perf_set_itrace_options(perf_script_context, letters))\n"
			     "def trace_begin():\n"
			     "    ask('?'), ask('i1000i'), ask('b')\n"
			     "names = set()\n"
			     "def process_event(event):\n"
			     "    names.add(event['ev_name'].split(':')[0])\n"
			     "def trace_end():\n"
			     "    print(*names, perf_sample_insn(perf_script_context))\n";

	ck_assert_str_eq(script_output("", script), "-1\n0\n1\ninstructions None\n");
	ck_assert_str_eq(script_output("--itrace=c", script), "1\n1\n1\nbranches None\n");
}

START_TEST(a_script_may_keep_and_change_what_it_gets)
{
	const char *script = script_of("import zlib\n"
				       "kept, total = [], 0\n"
				       "def process_event(event):\n"
				       "    global total\n"
				       "    total = zlib.crc32(repr(event).encode(), total)\n"
				       "    for holder in event['sample'], event:\n"
				       "        for value in holder.values():\n"
				       "            if isinstance(value, list):\n"
				       "                value.append(0)\n"
				       "        holder.clear()\n"
				       "    kept.append(event)\n"
				       "def trace_end():\n"
				       "    print(total, len(kept) > 5000, any(kept))\n");
	char *command = test_format(AUXFLOW " script --itrace=ci50i -s %s", script);
	char *out = test_output(test_recording("threads-cyc"), "%s", command);

	test_assert_contains(out, " True False\n");
	ck_assert_str_eq(
		out, test_output(test_recording("threads-cyc"), "AUXFLOW_REFERENCE=1 %s", command));
}

/* One object lost for each sample would be a ratio of 1. */
START_TEST(objects_do_not_pile_up)
{
	const char *script =
		"import sys\n"
		"count = 0\n"
		"def process_event(event):\n"
		"    global count, blocks\n"
		"    count += 1\n"
		"    if count == 1:\n"
		"        blocks = sys.getallocatedblocks()\n"
		"def trace_end():\n"
		"    print(count > 5000, (sys.getallocatedblocks() - blocks) / count < .2)\n";

	ck_assert_str_eq(script_output("--itrace=i0ns -S fibonacci", script), "True True\n");
	ck_assert_str_eq(script_output("--itrace=i20igl4", script), "True True\n");
}

START_TEST(a_plugins_fields_arrive_by_name)
{
	const char *script = "def process_event(event):\n"
			     "    if event['ev_name'] == 'far-call':\n"
			     "        fields, ip = event['fields'], event['sample']['ip']\n"
			     "        assert fields['target'] - ip == fields['distance']\n"
			     "        print(list(fields), fields['distance'] < 0)\n"
			     "    else:\n"
			     "        assert 'fields' not in event\n";
	char *out = script_output("--itrace=cp --plugin " FAR_CALLS, script);

	test_assert_contains(out, "['target', 'distance'] True\n");
	test_assert_contains(out, "['target', 'distance'] False\n");
}

START_TEST(a_dlfilter_chooses_the_scripts_samples)
{
	const char *folder = test_directory();

	test_output(folder, "cc -shared -fPIC -o filter.so " SOURCE_ROOT
			    "/Documentation/examples/dlfilters/crossings.c");
	ck_assert_uint_gt(test_assert_same_as_perf(
				  test_recording("jumps"),
				  test_format("--header --dlfilter %s/filter.so -s " EXAMPLE
					      " | grep -v '^# cmdline\\|^# missing features'",
					      folder),
				  0),
			  11);
}

TEST_SUITE("python callbacks", the_manuals_example_counts_every_branch, every_argument_is_perfs,
	   a_file_at_two_addresses_is_told_of_as_by_perf,
	   guests_reach_all_three_callbacks_and_lost_counts_are_given, a_vm_exit_keeps_its_letters,
	   throttling_and_cut_registers_are_as_in_perf, names_that_are_not_utf8_arrive_escaped,
	   tracepoints_have_their_own_handlers, source_lines_are_perfs,
	   the_itrace_letters_are_set_once_unless_the_user_has,
	   a_script_may_keep_and_change_what_it_gets, objects_do_not_pile_up,
	   a_plugins_fields_arrive_by_name, a_dlfilter_chooses_the_scripts_samples)
