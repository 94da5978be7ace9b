/* Finding plugins, their options, their failures, and the subcommands that they add. */
#include "interface/places.h"

#include <string.h>

static void assert_refused(const char *request, const char *cause)
{
	struct test_outcome outcome =
		test_assert_refused(test_recording("lost"),
				    test_format("$AUXFLOW script --plugin '%s'", request), cause);

	test_assert_contains(outcome.err,
			     test_format("%.*s: ", (int)strcspn(request, ","), request));
	ck_assert_int_eq(outcome.status, 1);
}

START_TEST(what_is_no_plugin_is_refused_with_its_path)
{
	const char *folder = test_directory();

	test_output(folder, "echo text > text.so && mkfifo fifo.so");
	assert_refused(FIXTURES "/no-entry.so", "no auxflow_plugin_entry()");
	assert_refused(test_format("%s/text.so", folder), "cannot load it");
	assert_refused(test_format("%s/fifo.so", folder), "no regular file");
	assert_refused(test_format("%s/missing.so", folder), "No such file");
}

START_TEST(a_wrong_descriptor_is_refused_with_its_path)
{
	static const char *const cases[][2] = {
		{ "newer", "needs plugin interface version 3, and this is 2" },
		{ "outdated", "built for plugin interface version 1; rebuild it" },
		{ "unversioned", "interface version 0" },
		{ "refusing", "version 2" },
		{ "sizeless", "gives 0 as its size" },
		{ "nameless", "has no name" },
		{ "optionless", "option number 1 is badly declared" },
	};

	for (size_t i = 0; i < AUXFLOW_COUNT(cases); i++) {
		const char *command = test_format(
			"PROBE_DESCRIPTOR=%s $AUXFLOW script --plugin " PROBE, cases[i][0]);

		test_assert_contains(
			test_assert_refused(test_recording("calls"), command, cases[i][1]).err,
			PROBE ": ");
	}
}

START_TEST(a_plugin_for_another_soname_is_refused_before_that_library_runs)
{
	const char *folder = test_directory();
	const char *plugin = test_format("%s/old.so", folder);

	test_output(folder,
		    "echo '__attribute__((constructor)) void start(void) { __builtin_trap(); }' | "
		    "cc -shared -fPIC -x c - -Wl,-soname,libauxflow.so.0 -o libauxflow.so.0 && "
		    "echo 'void auxflow_plugin_entry(void) {}' | cc -shared -fPIC -x c - -x none "
		    "-Wl,--no-as-needed,-rpath,$PWD libauxflow.so.0 -o old.so");
	assert_refused(plugin, "it was built for libauxflow.so.0; rebuild it");
	test_assert_refused(folder, "AUXFLOW_PLUGIN_PATH=. $AUXFLOW plugins", "rebuild it");
	test_output(folder, "rm libauxflow.so.0");
	assert_refused(plugin, "it was built for libauxflow.so.0; rebuild it");
}

START_TEST(an_older_descriptor_lacks_only_the_later_members)
{
	const char *listed = test_output(NULL, "PROBE_DESCRIPTOR=older $AUXFLOW plugins " PROBE);

	test_assert_contains(listed, "kind: synthesizer\n");
	ck_assert_uint_gt(test_assert_same_output(
				  test_recording("calls"), "$AUXFLOW script --plugin " PROBE,
				  "PROBE_DESCRIPTOR=older $AUXFLOW script --plugin " PROBE, 0),
			  100);
}

START_TEST(nothing_is_loaded_from_the_current_directory_unasked)
{
	const char *folder = test_directory();
	const char *script =
		test_format("$AUXFLOW script -i %s/perf.data", test_recording("calls"));

	test_output(folder, "cp " PROBE " . && cp " FIXTURES "/no-entry.so branches.so");
	test_output(folder, "AUXFLOW_PLUGIN_PATH=: %s", script);
	test_assert_refused(folder, test_format("%s --plugin probe.so", script), "no plugin named");
	test_assert_refused(folder, test_format("AUXFLOW_PLUGIN_PATH=: %s --plugin probe", script),
			    "no plugin named");
	ck_assert(!strstr(test_output(folder, "AUXFLOW_PLUGIN_PATH=: $AUXFLOW plugins"), "probe"));

	test_assert_contains(test_output(folder, "%s --plugin ./probe.so", script), " probe: ");
	test_assert_refused(folder, test_format("AUXFLOW_PLUGIN_PATH=. %s", script),
			    "./branches.so: not a plugin");
}

START_TEST(options_are_checked_and_converted)
{
	static const char *const cases[][2] = {
		{ "", "text=plain given=0 number=0 span=0\n" },
		{ ",text=a\\,b=c,number=0x10,span=1.5us",
		  "text=a,b=c given=1 number=16 span=1500\n" },
		{ ",number=1,number=010,span=2s,text=",
		  "text= given=1 number=10 span=2000000000\n" },
	};

	for (size_t i = 0; i < AUXFLOW_COUNT(cases); i++)
		ck_assert_str_eq(test_output(test_recording("calls"),
					     "$AUXFLOW script --itrace=e --tid 1 --plugin '" PROBE
					     ",show%s'",
					     cases[i][0]),
				 cases[i][1]);
	assert_refused(PROBE ",colour=red", "colour: unknown option; the plugin has fail, silent,");
	assert_refused(FAR_CALLS ",colour", "has none");
	assert_refused(PROBE ",number", "needs a value");
	assert_refused(PROBE ",number=-1", "number: '-1' is not a number");
	assert_refused(PROBE ",number=18446744073709551616", "not a number");
	assert_refused(PROBE ",span=5", "not a duration");
	assert_refused(PROBE ",span=18446744074s", "not a duration");
	assert_refused(PROBE ",show=perhaps", "yes or no");
	assert_refused(PROBE ",fail=now", "not one of never|create");
}

START_TEST(a_failing_op_stops_the_run_and_leaves_no_file)
{
	static const char *const ops[] = { "create",	     "process_event", "context_switch",
					   "auxtrace_error", "synthesize",    "flush" };
	const char *folder = test_directory();

	for (size_t i = 0; i < AUXFLOW_COUNT(ops); i++) {
		const char *cause = test_format("%s was told to fail", ops[i]);

		assert_refused(test_format(PROBE ",fail=%s", ops[i]), cause);
		assert_refused(test_format(PROBE ",fail=%s,silent", ops[i]), "without saying why");
		test_assert_refused(folder,
				    test_format("$AUXFLOW inject -i %s/perf.data -o out --itrace=e "
						"--jobs 4 --plugin " PROBE ",fail=%s",
						test_recording("lost"), ops[i]),
				    cause);
		ck_assert_str_eq(test_output(folder, "ls -A"), "");
	}
}

START_TEST(a_decoder_is_named_only_for_its_own_failures)
{
	static const char *const ops[] = { "queue_data", "process_event", "context_switch",
					   "flush" };
	const char *toy = "python3 " SOURCE_ROOT "/Documentation/examples/toy-record.py | "
			  "$AUXFLOW script --plugin " EXAMPLES "/toy-decoder.so";

	for (size_t i = 0; i < AUXFLOW_COUNT(ops); i++)
		test_assert_refused(
			test_recording("lost"),
			test_format("PROBE_DESCRIPTOR=decoder $AUXFLOW script --plugin " PROBE
				    ",fail=%s",
				    ops[i]),
			test_format(PROBE ": %s was told to fail", ops[i]));
	test_assert_refused(NULL, test_format("%s --plugin " PROBE ",fail=auxtrace_error", toy),
			    "auxflow: " PROBE ": auxtrace_error was told");
	test_assert_refused(NULL, test_format("%s --plugin " PROBE ",fail=synthesize", toy),
			    "auxflow: " PROBE ": synthesize was told");
}

START_TEST(a_badly_declared_event_is_refused)
{
	assert_refused(PROBE ",flaw=unnamed", "needs a name");
	assert_refused(PROBE ",flaw=hardware", "needs the type AUXFLOW_TYPE_OWN");
	assert_refused(PROBE ",flaw=twice", "field 'tiny' is declared twice");
	assert_refused(PROBE ",flaw=name", "field 2 needs a name");
	assert_refused(PROBE ",flaw=size", "must be 1, 2, 4 or 8");
	assert_refused(PROBE ",flaw=offset", "lies beyond");
	assert_refused(PROBE ",flaw=late", "only a synthesizer's create()");
}

START_TEST(the_list_has_ops_and_options_and_goes_on_after_a_bad_file)
{
	struct test_outcome outcome = test_run(NULL, WITH_PLUGINS "$AUXFLOW plugins");

	test_assert_contains(outcome.out, "far-calls: samples the calls that go 4 KiB or further\n"
					  "  kind: synthesizer\n  file: " FAR_CALLS
					  "\n  ops: create synthesize\n");
	test_assert_contains(outcome.out, "  option: top=N  ");
	test_assert_contains(outcome.out, "kind: decoder of AUX type 1\n");
	test_assert_contains(outcome.err, FIXTURES "/no-entry.so: not a plugin");
	ck_assert_int_eq(outcome.status, 1);
	ck_assert_uint_eq(test_count(test_output(NULL, "AUXFLOW_PLUGIN_PATH=" EXAMPLES ":" EXAMPLES
						       " $AUXFLOW plugins --names"),
				     "far-calls"),
			  1);
}

START_TEST(a_subcommand_has_options_help_and_an_exit_status)
{
	const char *folder = test_recording("calls");

	ck_assert_str_eq(
		test_output(folder, WITH_PLUGINS "$AUXFLOW probe --show -n3 --text=a,b --span 1ms"),
		"text=a,b given=1 number=3 span=1000000\n");
	ck_assert_str_eq(test_output(folder, WITH_PLUGINS "$AUXFLOW probe --show --no-show"), "");
	test_assert_contains(test_output(NULL, WITH_PLUGINS "$AUXFLOW --help"),
			     "  probe      shows what");
	test_assert_contains(test_output(NULL, WITH_PLUGINS "$AUXFLOW probe --help"),
			     "print the settings");
	ck_assert_int_eq(test_run(folder, WITH_PLUGINS "$AUXFLOW probe --status 3").status, 3);
	ck_assert_int_eq(test_run(folder, WITH_PLUGINS "$AUXFLOW probe --status 256").status, 125);
	ck_assert_int_eq(
		test_run(folder, WITH_PLUGINS "$AUXFLOW probe --status 3 --fail flush").status, 1);
	ck_assert_int_eq(
		test_assert_refused(folder, WITH_PLUGINS "$AUXFLOW probe --colour", "colour")
			.status,
		2);
	test_assert_refused(folder, WITH_PLUGINS "$AUXFLOW probe perf.data",
			    "name the recording with -i");
	test_assert_refused(folder,
			    WITH_PLUGINS "$AUXFLOW inject -i perf.data --itrace=e | $AUXFLOW probe",
			    "holds no trace");
	test_assert_refused(folder, WITH_PLUGINS "$AUXFLOW no-entry", "not a plugin");
}

static const char *completions(const char *words)
{
	return test_output(NULL,
			   WITH_PLUGINS "bash -c '. " SOURCE_ROOT
					"/compat/cli/completion.bash; COMP_WORDS=(auxflow %s); "
					"COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _auxflow "
					"\"$AUXFLOW\"; echo \"${COMPREPLY[*]}\"'",
			   words);
}

START_TEST(completion_knows_plugins_and_their_subcommands)
{
	ck_assert_str_eq(completions("hot"), "hot-calls\n");
	ck_assert_str_eq(completions("hot-calls --to"), "--top\n");
	ck_assert_str_eq(completions("script --plugin far"), "far-calls\n");
	ck_assert_str_eq(completions("plugins toy"), "toy-decoder\n");
}

TEST_SUITE("interface/loading", what_is_no_plugin_is_refused_with_its_path,
	   a_wrong_descriptor_is_refused_with_its_path,
	   a_plugin_for_another_soname_is_refused_before_that_library_runs,
	   an_older_descriptor_lacks_only_the_later_members,
	   nothing_is_loaded_from_the_current_directory_unasked, options_are_checked_and_converted,
	   a_failing_op_stops_the_run_and_leaves_no_file,
	   a_decoder_is_named_only_for_its_own_failures, a_badly_declared_event_is_refused,
	   the_list_has_ops_and_options_and_goes_on_after_a_bad_file,
	   a_subcommand_has_options_help_and_an_exit_status,
	   completion_knows_plugins_and_their_subcommands)
