/* No output changes an input, and each keeps the links and permissions that the user set up. */
#include "commands/small_recordings.h"
#include "script/event_files.h"

#include <auxflow/output.h>

#define IN " -i perf.data --symfs root"
#define BINARY "root" CALLS_PROGRAM
#define SAME_FILE "is the same file as the input "
#define CONTENTS "find . -type f | sort | xargs cksum"

static const char *const writers[] = { "flamegraph", "latency", "coverage", "profile",
				       "timeline",   "calls",	"tail",	    "inject --itrace=c" };

/* The refusal must say @cause, and leave every file as it was. */
static void assert_untouched(const char *folder, const char *command, const char *cause)
{
	const char *before = test_output(folder, CONTENTS);

	test_assert_refused(folder, command, cause);
	test_assert_same_text(before, test_output(folder, CONTENTS));
}

START_TEST(the_recording_is_refused_under_every_name)
{
	static const char *const names[] = { "perf.data", "root/../perf.data", "soft", "hard" };
	const char *folder = small_recording_with_root();

	test_output(folder, "ln -s perf.data soft && ln perf.data hard");
	for (size_t i = 0; i < AUXFLOW_COUNT(writers); i++)
		for (size_t j = 0; j < AUXFLOW_COUNT(names); j++)
			assert_untouched(
				folder,
				test_format(AUXFLOW " %s" IN " -o %s", writers[i], names[j]),
				test_format("%s: it " SAME_FILE "perf.data", names[j]));
	assert_untouched(folder, AUXFLOW " latency -i - -o hard <perf.data",
			 SAME_FILE "on standard input");
}

START_TEST(a_binary_is_refused_although_it_is_read_later)
{
	const char *folder = small_recording_with_root();

	test_output(folder, "ln " BINARY " hard");
	for (size_t i = 0; i < AUXFLOW_COUNT(writers); i++)
		assert_untouched(folder, test_format(AUXFLOW " %s" IN " -o hard", writers[i]),
				 "hard: it " SAME_FILE BINARY);
}

START_TEST(a_binary_is_refused_although_its_code_came_from_the_cache)
{
	const char *folder = small_recording_with_root();

	test_output(folder, "entry=root/.debug/.build-id/$(readelf -n " BINARY " | "
			    "sed -n 's|.*Build ID: \\(..\\)|\\1/|p') && mkdir -p $entry && "
			    "cp " BINARY " $entry/elf");
	assert_untouched(folder, AUXFLOW " timeline" IN " -o " BINARY, SAME_FILE BINARY);
}

START_TEST(files_that_options_name_are_refused)
{
	static const char *const cases[][2] = {
		{ AUXFLOW " latency" IN " --symbols file://list -o list", "list" },
		{ AUXFLOW " latency" IN " --kallsyms list -o list", "list" },
		{ AUXFLOW " latency" IN " --guestmodules list -o list", "list" },
		{ "PERF_CONFIG=list " AUXFLOW " latency" IN " -o list", "list" },
		{ AUXFLOW " latency" IN " --plugin ./mine.so -o mine.so", "./mine.so" },
		{ AUXFLOW " script" IN " -s mine.py >>mine.py", "mine.py" },
		{ AUXFLOW " script" IN " --symbols file://list >>list", "list" },
	};
	const char *folder = small_recording_with_root();

	test_output(folder, "echo main >list && echo 'print(1)' >mine.py && "
			    "cp " BUILD_ROOT "/examples/far-calls.so mine.so");
	for (size_t i = 0; i < AUXFLOW_COUNT(cases); i++)
		assert_untouched(folder, cases[i][0], test_format(SAME_FILE "%s", cases[i][1]));
}

START_TEST(standard_output_is_refused_if_it_goes_into_an_input)
{
	static const char *const commands[] = {
		"script", "script --header-only", "doctor", "verify", "latency", "inject", "pack"
	};
	const char *folder = small_recording_with_root();

	for (size_t i = 0; i < AUXFLOW_COUNT(commands); i++) {
		const char *command = test_format(AUXFLOW " %s" IN, commands[i]);

		assert_untouched(folder, test_format("%s >>perf.data", command),
				 "standard output: it " SAME_FILE "perf.data");
		assert_untouched(folder, test_format("%s 1<>" BINARY, command), BINARY);
	}
	assert_untouched(folder,
			 "setsid -w " AUXFLOW " script" IN " >>perf.data 2>&1 || "
			 "{ echo status $? >&2; false; }",
			 "status 1");
}

START_TEST(outputs_with_fixed_names_are_refused_too)
{
	static const char *const cases[][2] = {
		{ "intel_pt.log", "--itrace=d" },
		{ "perf-script.py", "-g python" },
		{ "perf.data.branches:uH.dump", "--itrace=c --per-event-dump" },
	};
	const char *folder = small_recording_with_root();

	for (size_t i = 0; i < AUXFLOW_COUNT(cases); i++) {
		test_output(folder, "ln -s perf.data %s", cases[i][0]);
		assert_untouched(folder, test_format(AUXFLOW " script" IN " %s", cases[i][1]),
				 test_format("%s: it " SAME_FILE "perf.data", cases[i][0]));
	}
}

START_TEST(a_recording_that_is_a_directory_is_refused_with_all_in_it)
{
	static const char *const commands[] = {
		"latency -i perf.data -o perf.data/data",
		"latency -i perf.data -o perf.data/kcore_dir/kallsyms",
		"latency -i perf.data -o hard",
		"latency -i perf.data -o perf.data/notes",
		"inject -i perf.data -o perf.data/",
		"inject -i perf.data/data -o perf.data",
		"inject -i copy.old -o copy",
	};
	const char *folder = scenario_folder("kcore-dir");

	test_output(folder, "ln perf.data/kcore_dir/kcore hard && echo mine >perf.data/notes && "
			    "cp -r perf.data copy && cp -r perf.data copy.old");
	for (size_t i = 0; i < AUXFLOW_COUNT(commands); i++)
		assert_untouched(folder, test_format(AUXFLOW " %s", commands[i]), SAME_FILE);
	test_output(folder, AUXFLOW " script -i perf.data --itrace=c >perf.data/new.txt");
}

START_TEST(links_are_written_through_even_if_they_dangle)
{
	const char *folder = small_recording_with_root();

	for (size_t i = 0; i < AUXFLOW_COUNT(writers); i++)
		ck_assert_str_eq(test_output(folder,
					     "rm -rf a b && mkdir a b && ln -s next a/out && "
					     "ln -s ../b/file a/next && for run in 1 2; do " AUXFLOW
					     " %s" IN
					     " -o a/out >&2 && test -s b/file || exit; done; "
					     "find a ! -type d -printf '%%y'",
					     writers[i]),
				 "ll");
	assert_untouched(folder, "ln -s loop loop && " AUXFLOW " latency" IN " -o loop",
			 "symbolic links");
}

START_TEST(a_log_that_is_appended_to_keeps_its_lines)
{
	static const char *const ways[] = { "-o one >>log", "-o log >>log", "-o seven 7>>log" };
	const char *folder = small_recording_with_root();
	const char *expected =
		test_output(folder, "ln -s /proc/self/fd/1 one && ln -s /proc/self/fd/7 seven && "
				    "echo earlier && " AUXFLOW " latency" IN);

	for (size_t i = 0; i < AUXFLOW_COUNT(ways); i++)
		test_assert_same_text(expected, test_output(folder,
							    "echo earlier >log && " AUXFLOW
							    " latency" IN " %s; cat log",
							    ways[i]));
}

static const char *mode_after(const char *folder, const char *preparation, const char *command)
{
	return test_output(folder,
			   "umask 022 && rm -f out && %s && " AUXFLOW " %s" IN
			   " -o out >&2 && stat -c %%a out",
			   preparation, command);
}

START_TEST(a_file_that_is_replaced_keeps_its_mode)
{
	const char *folder = small_recording_with_root();
	const char *shared = "chmod 644 perf.data && echo old >out && chmod 660 out";
	const char *private = "chmod 600 perf.data && echo old >out && chmod 660 out";

	for (size_t i = 0; i < AUXFLOW_COUNT(writers); i++)
		ck_assert_str_eq(mode_after(folder, shared, writers[i]), "660\n");
	ck_assert_str_eq(mode_after(folder, private, "latency"), "660\n");
	ck_assert_str_eq(mode_after(folder, private, "inject"), "600\n");
}

START_TEST(what_is_made_from_a_private_recording_is_private)
{
	const char *folder = small_recording_with_root();

	ck_assert_str_eq(mode_after(folder, "chmod 644 perf.data", "latency"), "644\n");
	for (size_t i = 0; i < AUXFLOW_COUNT(writers); i++)
		ck_assert_str_eq(mode_after(folder, "chmod 640 perf.data", writers[i]), "600\n");
	ck_assert_str_eq(
		test_output(folder, "umask 022 && " AUXFLOW " script" IN
				    " --itrace=cd+e --per-event-dump >/dev/null && " AUXFLOW
				    " script" IN " -g python && " AUXFLOW " pack" IN " --quiet && "
				    "find *.dump intel_pt.log perf-script.py perf.pack -perm /077"),
		"");
}

START_TEST(pack_fills_an_empty_directory_where_it_is)
{
	const char *folder = small_recording_with_root();
	const char *expected = test_output(folder, AUXFLOW " script" IN " --itrace=ce");
	const char *ways[] = {
		"mkdir -m 750 a && cd a && " AUXFLOW " pack -i ../perf.data --symfs ../root -o .",
		"mkdir -m 750 b && ln -s b to-b && " AUXFLOW " pack" IN " -o to-b && cd b",
		"ln -s c to-c && " AUXFLOW " pack" IN " -o to-c/ && cd c",
	};

	for (size_t i = 0; i < AUXFLOW_COUNT(ways); i++)
		test_assert_same_text(expected, test_output(folder,
							    "{ %s; } >/dev/null && " AUXFLOW
							    " script $(cat args) --itrace=ce",
							    ways[i]));
	ck_assert_str_eq(test_output(folder, "stat -c %%a a b c && find . -name 'pack.*'"),
			 "750\n750\n700\n");
}

/* A plugin need not know of sessions, nor of auxflow_publish(). */
START_TEST(the_plain_calls_protect_a_file_that_is_read_meanwhile)
{
	const char *path = test_format("%s/table", test_directory());
	struct auxflow_output output;
	struct auxflow_error error;

	test_write_file(path, "old", 3);
	ck_assert(!auxflow_output_open(&output, path, 0, &error));
	ck_assert(!auxflow_output_write(&output, "new", 3, &error));
	auxflow_protect_input(path, 0);
	ck_assert(auxflow_output_finish(&output, &error));
	test_assert_contains(error.message, SAME_FILE);
	auxflow_output_close(&output);
	ck_assert(auxflow_output_open(&output, path, 0, &error));
	ck_assert_str_eq(test_read_file(path, NULL), "old");
}

START_TEST(events_of_one_name_share_their_dump)
{
	const char *input = test_format("%s/in", test_directory());
	const struct auxflow_event twins[] = { { .name = "x" }, { .name = "x", .index = 1 } };
	const struct auxflow_event *events[] = { &twins[0], &twins[1] };
	const struct auxflow_recording recording = { .path = input,
						     .events = events,
						     .event_count = 2 };
	struct auxflow_text line = { .data = test_format("line\n"), .length = 5 }, summary = { 0 };
	struct event_files files = { 0 };
	struct auxflow_error error;

	ck_assert(!event_files_update(&files, &recording, &error));
	for (size_t i = 0; i < AUXFLOW_COUNT(events); i++)
		ck_assert(!event_files_write(&files, events[i], &line, &error));
	ck_assert(!event_files_finish(&files, &summary, &error));
	event_files_free(&files);
	auxflow_text_free(&summary);
	ck_assert_str_eq(test_read_file(test_format("%s.x.dump", input), NULL), "line\nline\n");
}

START_TEST(a_listing_runs_no_library_that_is_not_what_it_lists)
{
	const char *folder = test_directory();
	const char *source =
		"int creat(const char *, int); int filter_event(void);\n"
		"__attribute__((weak)) int filter_event(void);\n"
		"void *uses = filter_event;\n"
		"__attribute__((constructor)) void run(void) { creat(\"ran\", 0600); }\n";

	test_write_file(test_format("%s/other.c", folder), source, strlen(source));
	test_output(folder, "cc -shared -fPIC other.c -o other.so && mkfifo fifo.so");
	test_output(folder, AUXFLOW " script --list-dlfilters && test ! -e ran");
	test_assert_refused(folder, "AUXFLOW_PLUGIN_PATH=. " AUXFLOW " plugins",
			    "other.so: not a plugin");
	test_output(folder, "AUXFLOW_PLUGIN_PATH=. " AUXFLOW " --help && test ! -e ran");
	test_output(folder, "LD_PRELOAD=./other.so /bin/true && test -e ran");
}

TEST_SUITE("outputs", the_recording_is_refused_under_every_name,
	   a_binary_is_refused_although_it_is_read_later,
	   a_binary_is_refused_although_its_code_came_from_the_cache,
	   files_that_options_name_are_refused, standard_output_is_refused_if_it_goes_into_an_input,
	   outputs_with_fixed_names_are_refused_too,
	   a_recording_that_is_a_directory_is_refused_with_all_in_it,
	   links_are_written_through_even_if_they_dangle, a_log_that_is_appended_to_keeps_its_lines,
	   a_file_that_is_replaced_keeps_its_mode, what_is_made_from_a_private_recording_is_private,
	   pack_fills_an_empty_directory_where_it_is,
	   the_plain_calls_protect_a_file_that_is_read_meanwhile,
	   events_of_one_name_share_their_dump, a_listing_runs_no_library_that_is_not_what_it_lists)
