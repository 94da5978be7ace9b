/* A plugin's own events, wherever samples go. */
#include "interface/places.h"

#include <string.h>

#define PROBED "--itrace=e --plugin " PROBE

static const char *first_fields(const char *settings)
{
	return test_output(test_recording("calls"),
			   "$AUXFLOW script -F synth " PROBED
			   ",%s | sed -n '1s/target: 0x[0-9a-f]*/T/p'",
			   settings);
}

START_TEST(script_prints_every_type_of_field)
{
	test_assert_contains(
		first_fields("text=hello"),
		" tiny: 200 negative: -2 mask: 0xf00d T label: \"hello\" blob: 01 00 ff ");
	test_assert_contains(first_fields("'text=a\"\n\\\\<'"), " label: \"a\\\"\\012\\\\<\" ");
	test_assert_contains(
		test_output(test_recording("calls"), "$AUXFLOW script " PROBED ",flaw=short"),
		" tiny: 200 negative: -2 mask: ? target: ? label: ? blob: ? ");
}

static void assert_same(const char *expected, const char *actual)
{
	ck_assert_uint_gt(test_assert_same_output(test_recording("threads"), expected, actual, 0),
			  20);
}

START_TEST(own_samples_are_filtered_skipped_and_given_stacks_like_others)
{
	assert_same("$AUXFLOW script " PROBED " | tail -n +8",
		    "$AUXFLOW script " PROBED " --itrace=s7");
	assert_same("$AUXFLOW script " PROBED " | grep -F ' [001] '",
		    "$AUXFLOW script " PROBED " -C 1");
	assert_same("AUXFLOW_REFERENCE=1 $AUXFLOW script --jobs 1 --itrace=b " PROBED,
		    "AUXFLOW_PIECE_SIZE=512 $AUXFLOW script --jobs 4 --itrace=b " PROBED);
	test_assert_contains(test_output(test_recording("calls"),
					 "$AUXFLOW script -F ip,sym " PROBED
					 " --itrace=g | tr -s ' \\t' ' '"),
			     " main\n ");
}

START_TEST(inject_keeps_the_fields_in_files_pipes_and_copies)
{
	const char *both = PROBED " --plugin " FAR_CALLS, *folder = test_directory();
	const char *expected = test_format("$AUXFLOW script %s", both);

	test_output(test_recording("threads"), "$AUXFLOW inject -i perf.data -o %s/file %s", folder,
		    both);
	assert_same(expected, test_format("$AUXFLOW script -i %s/file", folder));
	assert_same(expected,
		    test_format("$AUXFLOW inject -i perf.data %s | $AUXFLOW script", both));
	assert_same(expected, test_format("$AUXFLOW inject -i %s/file | $AUXFLOW inject -o %s/copy "
					  "&& $AUXFLOW script -i %s/copy",
					  folder, folder, folder));
	assert_same(expected,
		    test_format("$AUXFLOW inject -i %s/file --itrace=e | $AUXFLOW script", folder));
	test_assert_refused(test_recording("threads"),
			    "$AUXFLOW inject -i perf.data --plugin " PROBE, "needs --itrace");
}

/* Both from the plugin and from a recording that it was injected into. */
static void assert_far_calls_seen(const char *arguments)
{
	const char *far = "-i perf.data --itrace=e --plugin " FAR_CALLS;
	const char *expected =
		test_format("$AUXFLOW script %s -F event,synth | awk '{ print $1, $3, $5 }'", far);

	assert_same(expected, test_format("$AUXFLOW script %s %s", far, arguments));
	assert_same(expected,
		    test_format("$AUXFLOW inject %s | $AUXFLOW script %s", far, arguments));
}

START_TEST(a_dlfilter_gets_the_name_and_the_raw_data)
{
	assert_far_calls_seen("--dlfilter " FIXTURES "/print-raw.so");
}

static const char *python_script(const char *body)
{
	const char *path = test_format("%s/script.py", test_directory());
	const char *text = test_format("def process_event(event):\n    %s\n", body);

	test_write_file(path, text, strlen(text));
	return test_format("-s %s", path);
}

START_TEST(python_gets_the_fields_with_their_types)
{
	assert_far_calls_seen(python_script(
		"print('{}: {target:#x} {distance}'.format(event['ev_name'], **event['fields']))"));
	test_assert_contains(test_output(test_recording("calls"), "$AUXFLOW script " PROBED " %s",
					 python_script("print({**event['fields'], 'target': 0})")),
			     "{'tiny': 200, 'negative': -2, 'mask': 61453, 'target': 0, 'label': "
			     "'plain', 'blob': b'\\x01\\x00\\xff'}\n");
}

START_TEST(perf_reads_injected_samples_without_complaint)
{
	const char *folder = test_directory();

	test_output(test_recording("calls"), "$AUXFLOW inject -i perf.data -o %s/perf.data " PROBED,
		    folder);

	struct test_outcome outcome = test_run(folder, "$PERF script -F tid,time,event,ip");

	ck_assert_str_eq(outcome.err, "");
	ck_assert_uint_gt(test_count(outcome.out, " probe: "), 100);
	test_assert_same_as_perf(folder, "-F tid,time,event,ip", 0);
}

START_TEST(damaged_fields_in_a_recording_are_refused)
{
	/* After the record's mark come its id, its count, and the first field's type, offset and
	 * size. */
	static const struct {
		size_t at;
		uint8_t value;
		const char *cause;
	} cases[] = {
		{ 16, 7, "list of fields is cut short" },
		{ 20, 1, "more than 256 fields" },
		{ 36, 3, "must be 1, 2, 4 or 8" },
		{ 40, '\n', "needs a name" },
	};
	const char *folder = test_directory(), *path = test_format("%s/perf.data", folder);
	size_t size;

	test_output(test_recording("calls"), "$AUXFLOW inject -i perf.data -o %s " PROBED, path);

	char *bytes = test_read_file(path, &size), *mark = memmem(bytes, size, "auxflds1", 8);

	ck_assert_ptr_nonnull(mark);
	for (size_t i = 0; i < AUXFLOW_COUNT(cases); i++) {
		char kept = mark[cases[i].at];

		mark[cases[i].at] = (char)cases[i].value;
		test_write_file(path, bytes, size);
		test_assert_contains(
			test_assert_refused(folder, "$AUXFLOW script", cases[i].cause).err,
			"perf.data");
		mark[cases[i].at] = kept;
	}
}

TEST_SUITE("interface/events", script_prints_every_type_of_field,
	   own_samples_are_filtered_skipped_and_given_stacks_like_others,
	   inject_keeps_the_fields_in_files_pipes_and_copies,
	   a_dlfilter_gets_the_name_and_the_raw_data, python_gets_the_fields_with_their_types,
	   perf_reads_injected_samples_without_complaint, damaged_fields_in_a_recording_are_refused)
