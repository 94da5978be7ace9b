/* Hosts and plugins of other releases, and the check that keeps the interface fit for them. */
#include "interface/places.h"

#include <auxflow/perfdata.h>

#define COPY_HEADERS                                                                               \
	"cp -r " SOURCE_ROOT "/core/include/auxflow " SOURCE_ROOT "/compat/include/auxflow ."
#define LIBRARIES BUILD_ROOT "/libauxflow.so.1 " BUILD_ROOT "/libauxflow-perfdata.so.1"
#define INTERFACE(action)                                                                          \
	SOURCE_ROOT "/tests/interface/interface.py " action                                        \
		    " stored --headers . --libraries " LIBRARIES

static void add_member(const char *folder, const char *name, const char *member)
{
	test_output(folder, "sed -i '/^struct auxflow_%s {/,/^};/s/^};/%s };/' auxflow/*.h", name,
		    member);
}

START_TEST(examples_built_with_grown_structs_run_on_this_library)
{
	static const char *const grown[] = { "plugin", "event_spec", "session_options", "sink",
					     "itrace" };
	const char *folder = test_directory(), *recording = test_recording("lost");

	test_output(folder, COPY_HEADERS);
	for (size_t i = 0; i < AUXFLOW_COUNT(grown); i++)
		add_member(folder, grown[i], "void *later[3];");
	test_output(
		folder,
		"for how in 'host.c -o host' 'far-calls.c -shared -fPIC -o far.so'; do " OUTSIDER
		" -I. " SOURCE_ROOT "/Documentation/examples/$how " LIBRARIES
		" -Wl,-rpath," BUILD_ROOT " || exit; done");
	ck_assert_uint_gt(test_assert_same_output(recording, EXAMPLES "/host",
						  test_format("%s/host", folder), 0),
			  100);
	test_assert_same_output(recording, "$AUXFLOW script --plugin " FAR_CALLS,
				test_format("$AUXFLOW script --plugin %s/far.so", folder), 0);
}

static struct auxflow_source *open_calls(void)
{
	struct auxflow_error error;

	return auxflow_perfdata_open(test_format("%s/perf.data", test_recording("calls")), 0,
				     &error);
}

static int fail_silently(void *self, const struct auxflow_event *event, struct auxflow_error *error)
{
	return -1;
}

START_TEST(a_failure_always_has_a_message)
{
	struct auxflow_error error = { "stale" };
	const struct auxflow_sink sink = { .size = sizeof(sink), .add_event = fail_silently };
	const struct auxflow_session_options options = { .size = sizeof(options),
							 .source = open_calls(),
							 .sink = &sink };
	struct auxflow_session *session = auxflow_session_create(&options, &error);

	ck_assert_int_eq(auxflow_session_run(session, &error), -1);
	test_assert_contains(error.message, "without saying why");
	auxflow_session_destroy(session);
	options.source->close(options.source);
}

static const char *refusal_of(const struct auxflow_session_options *options)
{
	struct auxflow_error error;
	struct auxflow_session *session = auxflow_session_create(options, &error);

	auxflow_session_destroy(session);
	return session ? "" : test_format("%s", error.message);
}

START_TEST(a_host_is_read_as_far_as_its_sizes_say)
{
	const char *const missing = "/nowhere.so";
	struct {
		struct auxflow_sink known;
		void *later;
	} sink = { .known.size = sizeof(sink) };
	struct {
		struct auxflow_session_options known;
		void *later;
	} options = { .known = { .size = sizeof(options), .sink = &sink.known } };

	test_assert_contains(refusal_of(&options.known), "needs a source");
	options.known.source = open_calls();
	ck_assert_str_eq(refusal_of(&options.known), "");
	sink.later = &sink;
	test_assert_contains(refusal_of(&options.known), "auxflow_sink sets a member");
	sink.known.size = 0;
	test_assert_contains(refusal_of(&options.known), "auxflow_sink gives 0 as its size");
	sink.known.size = sizeof(sink.known);
	options.later = &sink;
	test_assert_contains(refusal_of(&options.known), "auxflow_session_options sets a member");

	options.known.plugins = &missing;
	options.known.plugin_count = 1;
	options.known.size = sizeof(options.known);
	test_assert_contains(refusal_of(&options.known), missing);
	options.known.size = offsetof(struct auxflow_session_options, plugins);
	ck_assert_str_eq(refusal_of(&options.known), "");
	options.known.source->close(options.known.source);
}

START_TEST(the_reader_writes_no_further_than_an_older_struct)
{
	struct auxflow_itrace itrace = { .size = offsetof(struct auxflow_itrace, skip),
					 .skip = 99 };
	struct auxflow_error error;

	ck_assert_int_eq(auxflow_perfdata_itrace(&itrace, "i5ts3", &error), 0);
	ck_assert(itrace.instructions && itrace.period == 5 && itrace.skip == 99);
	ck_assert_uint_eq(itrace.size, offsetof(struct auxflow_itrace, skip));
	ck_assert_ptr_null(auxflow_perfdata_open("-", 1U << 31, &error));
	test_assert_contains(error.message, "does not know the flags");
}

START_TEST(the_interface_check_tells_growth_from_breakage)
{
	static const char *const breaks[] = {
		"size auxflow_step:",	       "member auxflow_edge.to:",
		"member auxflow_sink.later:",  "constant AUXFLOW_FLAG_CALL:",
		"macro AUXFLOW_MAX_CPUS:",     "function auxflow_advance:",
		"member auxflow_setup.later:",
	};
	const char *folder = test_directory();

	test_output(folder, COPY_HEADERS " && " INTERFACE("write"));
	add_member(folder, "plugin", "void *later;");
	test_output(folder, "sed -i 's/uint64_t reserved\\[8\\]/uint64_t later, reserved[7]/' "
			    "auxflow/record.h");

	struct test_outcome outcome = test_run(folder, INTERFACE("check"));

	ck_assert_int_eq(outcome.status, 1);
	test_assert_contains(outcome.out, "adds: member auxflow_plugin.later");
	test_assert_contains(outcome.out, "adds: member auxflow_recording.later");

	add_member(folder, "step", "int later;");
	test_output(
		folder,
		"sed -i 's/uint64_t from, to;/uint64_t to, from;/; s/_CALL = 1 << 1/_CALL = 1 << "
		"20/; "
		"s/MAX_CPUS 16384/MAX_CPUS 8/; s/session, uint64_t bytes/session, uint32_t bytes/; "
		"s/bool wants_ipc;/bool wants_ipc, later;/' auxflow/*.h");
	outcome = test_run(folder, INTERFACE("check"));
	ck_assert_int_eq(outcome.status, 2);
	for (size_t i = 0; i < AUXFLOW_COUNT(breaks); i++)
		test_assert_contains(outcome.out, test_format("BREAKS: %s", breaks[i]));
}

START_TEST(each_header_stands_alone_in_plain_c11)
{
	test_output(
		test_directory(), COPY_HEADERS
		" && cc -std=c11 -pedantic -Wall -Wextra -Werror -fsyntax-only -I. auxflow/*.h");
}

#define STRICT_CXX "c++ -std=c++17 -pedantic -Wall -Wextra -Werror -I. "

START_TEST(each_header_stands_alone_in_plain_cxx17)
{
	test_output(test_directory(),
		    COPY_HEADERS " && " STRICT_CXX "-fsyntax-only -x c++ auxflow/*.h");
}

/* The plugin takes the address of every public function, and hides all that it is not told to. */
START_TEST(a_plugin_in_cxx_links_with_every_function_and_runs)
{
	const char *folder = test_directory();

	test_output(folder,
		    COPY_HEADERS " && printf '#include <%%s>\\n' auxflow/*.h >uses.cc && "
				 "nm -D --defined-only " LIBRARIES " | grep -v PRIVATE | sed -n "
				 "'s/.* T \\([a-z_0-9]*\\).*/auto *uses_\\1 = \\1;/p' >>uses.cc && "
				 "grep -q uses_auxflow_perfdata_open uses.cc && " STRICT_CXX
				 "-shared -fPIC -fvisibility=hidden uses.cc " SOURCE_ROOT
				 "/tests/interface/fixtures/in-cxx.cc " LIBRARIES
				 " -Wl,--no-undefined,-rpath," BUILD_ROOT " -o in-cxx.so");
	test_assert_contains(
		test_output(test_recording("calls"),
			    "$AUXFLOW script --itrace=e --plugin %s/in-cxx.so -F event,synth",
			    folder),
		"count: 3");
}

TEST_SUITE("interface/interface", examples_built_with_grown_structs_run_on_this_library,
	   a_failure_always_has_a_message, a_host_is_read_as_far_as_its_sizes_say,
	   the_reader_writes_no_further_than_an_older_struct,
	   the_interface_check_tells_growth_from_breakage, each_header_stands_alone_in_plain_c11,
	   each_header_stands_alone_in_plain_cxx17,
	   a_plugin_in_cxx_links_with_every_function_and_runs)
