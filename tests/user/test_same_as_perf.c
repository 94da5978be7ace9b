/* auxflow prints the same bytes as the installed perf for the command lines that people use most.
 */
#include "user/recordings.h"
#include <string.h>

#define HEAD_LINES 30000
#define SHARE 3

/* Compared whole, on every recording. */
static const char *const main_arguments[] = {
	"--ns --itrace=bep -F pid,tid,time,flags,ip,addr,sym,symoff,synth,dso,event,period",
	"--itrace=be -F tid,flags,ip,addr,sym,symoff",
};

/* perf is slow, so each recording gets the start of one in SHARE. The seed decides which. */
static const char *const other_arguments[] = {
	"",
	"--itrace=e",
	"--itrace=be",
	"--itrace=cr --ns -F-event,-period,+addr,-comm,+flags",
	"--ns --itrace=be -F-event,-period,+tid,+cpu,+time,+addr,-comm,+flags,-dso",
	"--itrace=i0ns --ns -F time,pid,comm,sym,symoff,insn,ip",
	"--insn-trace",
	"--call-trace",
	"--call-ret-trace",
	"--itrace=be -F+ipc",
	"--itrace=i5usg",
	"--itrace=i1000ige",
	"--itrace=i500t --ns -F+ipc",
	"--itrace=i1usg8e --ns",
	"--itrace=cr -F+callindent",
};

static bool is_timeless(const char *folder)
{
	return !strcmp(strrchr(folder, '/'), "/timeless");
}

static size_t compare(const char *folder, const char *arguments, size_t most_lines,
		      unsigned endings)
{
	const char *auxflow = test_format("AUXFLOW_DIALECT=%s $AUXFLOW", test_perf_dialect());

	/* Its addr2line takes a function for an inlined one if it knows it by another alias. */
	if (!strcmp(test_perf_dialect(), "7.2"))
		arguments = test_format("%s --no-inline", arguments);
	return test_assert_agree(folder, recording_command(folder, "$PERF", arguments),
				 recording_command(folder, auxflow, arguments), most_lines, endings)
		.lines;
}

START_TEST(every_branch)
{
	const char *folder = recording_folder(_i);
	/* perf refuses the time of a recording that has none, and in a pipe the address of a CBR.
	 */
	bool lacks_field = is_timeless(folder) || recording_is_pipe(folder);

	if (lacks_field)
		compare(folder, main_arguments[0], 0, TEST_REFUSED);
	ck_assert_uint_gt(compare(folder, main_arguments[lacks_field], 0, TEST_PRINTED), 1000);
}

static unsigned endings_for(const char *folder, const char *arguments)
{
	if (!strcmp(arguments, "--itrace=e"))
		return TEST_PRINTED | TEST_SILENT;
	return is_timeless(folder) && strstr(arguments, "time") ? TEST_REFUSED : TEST_PRINTED;
}

START_TEST(common_command_lines)
{
	const char *folder = recording_folder(_i);

	for (size_t i = (test_seed() + _i) % SHARE; i < AUXFLOW_COUNT(other_arguments); i += SHARE)
		compare(folder, other_arguments[i], HEAD_LINES,
			endings_for(folder, other_arguments[i]));
}

Suite *test_suite(void)
{
	TCase *cases;
	Suite *suite = test_new_suite("same as perf", &cases);

	tcase_add_loop_test(cases, every_branch, 0, recording_count());
	tcase_add_loop_test(cases, common_command_lines, 0, recording_count());
	return suite;
}
