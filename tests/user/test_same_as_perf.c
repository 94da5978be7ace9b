/* auxflow prints the same bytes as the installed perf for the command lines that people use most.
 */
#include "user/recordings.h"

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
	"--itrace=i100usg",
	"--itrace=i1000ige",
	"--itrace=i500t --ns -F+ipc",
	"--itrace=i1usg8e --ns",
	"--itrace=cr -F+callindent",
};

static size_t compare(const char *folder, const char *arguments, size_t most_lines)
{
	const char *auxflow = test_format("AUXFLOW_DIALECT=%s $AUXFLOW", test_perf_dialect());

	return test_assert_same_output(folder, recording_command(folder, "$PERF", arguments),
				       recording_command(folder, auxflow, arguments), most_lines);
}

START_TEST(every_branch)
{
	const char *folder = recording_folder(_i);
	size_t lines = compare(folder, main_arguments[0], 0);

	/* perf refuses to print the time of a recording that has none. */
	if (!lines)
		lines = compare(folder, main_arguments[1], 0);
	ck_assert_uint_gt(lines, 1000);
}

START_TEST(common_command_lines)
{
	size_t lines = 0;

	for (size_t i = (test_seed() + _i) % SHARE; i < AUXFLOW_COUNT(other_arguments); i += SHARE)
		lines += compare(recording_folder(_i), other_arguments[i], HEAD_LINES);
	ck_assert_uint_gt(lines, 0);
}

Suite *test_suite(void)
{
	TCase *cases;
	Suite *suite = test_new_suite("same as perf", &cases);

	tcase_add_loop_test(cases, every_branch, 0, recording_count());
	tcase_add_loop_test(cases, common_command_lines, 0, recording_count());
	return suite;
}
