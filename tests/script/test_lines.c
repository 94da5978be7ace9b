/* The lines of traces: against the installed perf, and cached against uncached. */
#include "scenario/scenario.h"
#include "support/support.h"
#include <string.h>

#define MOST_LINES 4000

/* Builds of perf differ in what stands for no line, and in the end of a long brstackinsn line. */
#define MASK_BUILDS                                                                                \
	"sed -E 's/(\\?\\?:0|calls\\[[0-9a-f]+\\])/NO LINE/; s/(\\tinsn:( ..){12})[^\\t]*/\\1/'"

static const char *const user_lines[] = {
	"",
	"--itrace=bep -F pid,tid,time,flags,ip,addr,sym,symoff,synth,dso,event,period --ns",
	"--itrace=b -F+ipc,+misc,+insn,+insnlen -L",
	"--itrace=i300ns -F+ipc",
	"--insn-trace --deltatime",
	"--call-trace --show-switch-events --show-task-events --show-mmap-events -F+misc",
	"--call-ret-trace --reltime -F+ipc",
	"--itrace=i100ig --max-stack 4 --stop-bt main",
	"--itrace=i200il4 -F ip,dso,brstack",
	"--itrace=i200il4 -F ip,dso,brstacksym",
	"--itrace=i200il4 -F ip,brstackoff",
	"--itrace=i500il6 -F ip,brstackinsn,brstackinsnlen --max-blocks 3",
	"--itrace=b --dsos libc.so.6 -C 1",
};

static const char *const source_lines[] = {
	"--call-ret-trace --graph-function is_even,descend",
	"--itrace=b -S fibonacci -F+srcline",
	"--itrace=i7i --dsos calls -F+srcline,+srccode --full-source-path",
	"--itrace=i99ig2 -S interpret -F+srcline",
	"--itrace=i99il3 -S interpret -F ip,brstackinsn,srcline,srccode",
};

static void assert_lines(const char *folder, const char *arguments)
{
	ck_assert_msg(test_assert_same_as_perf(folder, test_format("%s | " MASK_BUILDS, arguments),
					       MOST_LINES) > 0,
		      "%s printed nothing", arguments);
}

START_TEST(threads_print_as_in_perf)
{
	for (size_t i = 0; i < AUXFLOW_COUNT(user_lines); i++)
		assert_lines(test_recording("threads-cyc"), user_lines[i]);
}
END_TEST

START_TEST(functions_and_their_source_print_as_in_perf)
{
	for (size_t i = 0; i < AUXFLOW_COUNT(source_lines); i++)
		assert_lines(test_recording("calls"), source_lines[i]);
}
END_TEST

START_TEST(rare_events_print_as_in_perf)
{
	static const char *const cases[][2] = {
		{ "power", "--itrace=p" },
		{ "ptwrite", "--itrace=w" },
		{ "event-trace", "--itrace=I -F+flags" },
		{ "pebs", "--itrace=o -F+iregs,+brstack,+misc" },
		{ "cycles", "--itrace=G -G" },
		{ "text-poke", "--itrace=e --show-text-poke-events" },
		{ "guest-sideband", "--itrace=i500i -F+machine_pid,+vcpu --show-kernel-path" },
		{ "switch-tracepoint", "--itrace=c --switch-on sched:sched_switch" },
	};

	for (size_t i = 0; i < AUXFLOW_COUNT(cases); i++) {
		const char *folder = test_directory();

		scenario_write(scenario_find(cases[i][0]), folder);
		assert_lines(folder, test_format("$(cat args) %s", cases[i][1]));
	}
}
END_TEST

static const char *read_pipe(const char *program)
{
	return test_format("cat perf.data | AUXFLOW_DIALECT=%s %s script -i - --header "
			   "--itrace=ci1000ig | grep -v '^# captured'",
			   test_perf_dialect(), program);
}

START_TEST(a_pipe_brings_its_events_late)
{
	size_t lines = test_assert_same_output(test_recording("pipe"), read_pipe("$PERF"),
					       read_pipe("$AUXFLOW"), MOST_LINES);

	ck_assert_uint_gt(lines, 100);
}
END_TEST

static void assert_cache_changes_nothing(const char *recording, const char *arguments)
{
	const char *command = test_format("$AUXFLOW script --dialect 6.12 %s", arguments);

	ck_assert_uint_gt(test_assert_same_output(test_recording(recording),
						  test_format("AUXFLOW_REFERENCE=1 %s", command),
						  command, 0),
			  0);
}

START_TEST(the_cache_changes_nothing)
{
	for (size_t i = 0; i < AUXFLOW_COUNT(user_lines); i++)
		assert_cache_changes_nothing("threads-cyc", user_lines[i]);
	for (size_t i = 0; i < AUXFLOW_COUNT(source_lines); i++)
		assert_cache_changes_nothing("calls", source_lines[i]);
	/* The same addresses hold other code in other processes, and after dlclose(). */
	assert_cache_changes_nothing("processes", "--itrace=bi50ig -F+dsoff,+addr");
	assert_cache_changes_nothing("dlopen", "--itrace=b -F+disasm");
}
END_TEST

START_TEST(instructions_are_disassembled_without_another_program)
{
	static const char *const ways[] = { "--insn-trace=disasm", "--insn-trace --xed",
					    "--itrace=i50il4 -F ip,brstackdisasm" };

	for (size_t i = 0; i < AUXFLOW_COUNT(ways); i++) {
		const char *text = test_output(
			test_recording("calls"),
			"PATH= $AUXFLOW script --dialect 6.12 -S fibonacci %s", ways[i]);

		test_assert_contains(text, " fibonacci+0x0");
		test_assert_contains(text, "\tret");
		ck_assert(!strstr(text, "insn:"));
	}
}
END_TEST

START_TEST(the_dialects_differ_in_columns_and_frames)
{
	const char *folder = test_recording("calls");
	const char *command = "$AUXFLOW script --itrace=i99ig1 -S interpret -F tid,ip | head -n2";
	const char *old = test_output(folder, "AUXFLOW_DIALECT=6.1 %s", command);
	const char *new = test_output(folder, "AUXFLOW_DIALECT=6.12 %s", command);

	ck_assert_uint_eq(strcspn(old, "\n") + 2, strcspn(new, "\n"));
	/* An offset in a small file has far fewer digits than its address. */
	test_assert_contains(old, "\t            ");
	ck_assert(!strstr(new, "\t       "));
}
END_TEST

START_TEST(each_event_can_have_its_own_file)
{
	const char *folder = test_directory();
	const char *summary = test_output(
		folder, "cp %s/perf.data . && $AUXFLOW script --itrace=ci1000i --per-event-dump",
		test_recording("calls"));
	const char *calls = test_output(folder, "$AUXFLOW script --itrace=ci1000i | grep branches");

	test_assert_same_text(calls, test_output(folder, "cat perf.data.branches*.dump"));
	test_assert_contains(summary,
			     test_format(".dump (%zu samples) ]\n", test_count(calls, "\n")));
	test_assert_contains(summary, "perf.data.intel_pt_");
}
END_TEST

/* A program that runs so many instructions without a source line between two that have one. */
static const char *record_without_lines(unsigned instructions)
{
	const char *folder = test_directory();
	const char *source = test_format(
		"asm(\".pushsection .text.bare; .globl bare; .type bare, @function; bare: \"\n"
		"    \".rept %u; nop; .endr; ret; .size bare, . - bare; .popsection\");\n"
		"void bare(void);\n"
		"void after(void) {}\n"
		"int main(void) { after(); bare(); after(); }\n",
		instructions - 1);

	test_write_file(test_format("%s/bare.c", folder), source, strlen(source));
	test_output(folder, "cc -g bare.c -o bare && " BUILD_ROOT "/record . ./bare");
	return folder;
}

START_TEST(the_newer_dialect_gives_up_on_an_image_without_source_lines)
{
	const char *job = "$AUXFLOW script --itrace=i1i -F ip,sym,srcline -S after,bare --dialect";

	for (unsigned failures = 123; failures <= 124; failures++) {
		const char *folder = record_without_lines(failures);
		size_t all = test_count(test_output(folder, "%s 6.1", job), "bare.c:4");
		const char *expected = test_output(folder, "AUXFLOW_REFERENCE=1 %s 6.12", job);

		ck_assert_uint_gt(all, 0);
		ck_assert_uint_eq(test_count(expected, "bare.c:4"),
				  failures == 123 ? all : all / 2);
		test_assert_same_text(expected, test_output(folder, "%s 6.12 --jobs 1", job));
		test_assert_same_text(expected, test_output(folder, "%s 6.12 --jobs 3", job));
	}
}
END_TEST

TEST_SUITE("lines", threads_print_as_in_perf, functions_and_their_source_print_as_in_perf,
	   rare_events_print_as_in_perf, a_pipe_brings_its_events_late, the_cache_changes_nothing,
	   instructions_are_disassembled_without_another_program,
	   the_dialects_differ_in_columns_and_frames, each_event_can_have_its_own_file,
	   the_newer_dialect_gives_up_on_an_image_without_source_lines)
