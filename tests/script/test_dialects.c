/* How a dialect is chosen, and what that of perf 7.3 prints, whichever perf is installed. */
#include "support/support.h"
#include <string.h>

#define FIRST_BRANCH "script --itrace=b -F tid,event,flags -i %s/perf.data | head -n1"

/* A folder whose "real/perf" runs @body, and whose "link/perf" and "wrapper/perf" are auxflow. */
static const char *machine_with_perf(const char *body)
{
	const char *folder = test_directory();

	test_output(folder,
		    "mkdir real link wrapper && ln -s $AUXFLOW link/perf && "
		    "printf '#!/bin/sh\\n%%s\\n' '%s' >real/perf && "
		    "printf '#!/bin/sh\\nexec $AUXFLOW \"$@\"\\n' >wrapper/perf && "
		    "chmod +x real/perf wrapper/perf",
		    body);
	return folder;
}

/* @program must print as that dialect does, and each prints this line differently. */
static void assert_dialect(const char *folder, const char *program, const char *dialect)
{
	const char *recording = test_recording("calls");
	struct test_outcome outcome = test_run(folder, "%s " FIRST_BRANCH, program, recording);

	ck_assert_str_eq(outcome.out,
			 test_output(folder, "AUXFLOW_DIALECT=%s $AUXFLOW " FIRST_BRANCH, dialect,
				     recording));
	test_assert_contains(outcome.out, *dialect == '7' ? "tr strt jmp" : "tr strt    ");
	ck_assert_str_eq(outcome.err, "");
}

START_TEST(the_installed_dialect_is_the_nearest_to_the_real_perf)
{
	static const char *const cases[][2] = {
		{ "echo perf version 5.15.189", "6.1" },
		{ "echo perf version 6.6.g1234abc", "6.1" },
		{ "echo perf version 6.8.12", "6.12" },
		{ "echo perf version 6.14.0-rc1", "6.12" },
		{ "echo perf version 6.15.3-200.fc42.x86_64", "7.2" },
		{ "echo perf version 7.0", "7.2" },
		{ "echo perf version 10.1", "7.3" },
		{ "echo perf version ", "6.12" },
		{ "echo perf not found for kernel 7.0 >&2; exit 2", "6.12" },
	};

	for (size_t i = 0; i < AUXFLOW_COUNT(cases); i++)
		assert_dialect(machine_with_perf(cases[i][0]),
			       "AUXFLOW_PERF=real/perf AUXFLOW_DIALECT=installed $AUXFLOW",
			       cases[i][1]);
}
END_TEST

START_TEST(it_is_the_default_only_under_the_name_perf)
{
	const char *folder = machine_with_perf("echo perf version 7.3.8");

	assert_dialect(folder, "AUXFLOW_PERF= PATH=link:real perf", "7.3");
	assert_dialect(folder, "AUXFLOW_PERF= PATH=link:wrapper:real perf", "7.3");
	assert_dialect(folder, "AUXFLOW_PERF= PATH=link:real AUXFLOW_DIALECT=6.1 perf", "6.1");
	assert_dialect(folder, "AUXFLOW_PERF= PATH=real $AUXFLOW", "6.12");
	assert_dialect(folder, "AUXFLOW_PERF= PATH=link:wrapper perf", "6.12");
}
END_TEST

START_TEST(asking_perf_costs_no_input_and_no_hand_over)
{
	const char *folder = machine_with_perf(
		"cat >/dev/null; [ $1 = --version ] && echo perf version 7.3 || echo real $*");

	test_assert_contains(
		test_output(folder,
			    "cat %s/perf.data | AUXFLOW_PERF=real/perf $AUXFLOW script "
			    "--dialect installed --itrace=b -F tid,flags | head -n1",
			    test_recording("pipe")),
		"tr strt jmp");
	ck_assert_str_eq(test_output(folder, "AUXFLOW_DIALECT=installed AUXFLOW_PERF= "
					     "PATH=wrapper:real:$PATH perf script -s a.pl"),
			 "real script -s a.pl\n");
}
END_TEST

START_TEST(an_unknown_dialect_lists_the_known_ones)
{
	test_assert_refused(NULL, "$AUXFLOW script --dialect 7",
			    "unknown dialect '7': choose 7.3, 7.2, 6.12, 6.1 or installed");
}
END_TEST

/* Two processes run a program, at two addresses, whose code starts after @padding bytes. */
static const char *record_inlined(unsigned padding)
{
	const char *folder = test_directory();
	const char *source =
		test_format("asm(\".text; .skip %u\");\n"
			    "#define INLINE inline __attribute__((always_inline))\n"
			    "namespace deep { INLINE void inner(int) { asm volatile(\"nop\"); } }\n"
			    "static INLINE void middle() { deep::inner(0); }\n"
			    "extern \"C\" void outer() { middle(); }\n"
			    "extern \"C\" int execl(const char *, const char *, ...);\n"
			    "int main(int n, char **v) { outer(); return n > 1 ? 0 : execl(*v, *v, "
			    "\"\", 0); }\n",
			    padding);

	test_write_file(test_format("%s/nest.cc", folder), source, strlen(source));
	test_output(folder, "mkdir src && mv nest.cc src && cc -g -w -fPIE -pie -fno-exceptions "
			    "src/nest.cc -o nest && " BUILD_ROOT "/record . ./nest");
	return folder;
}

#define CHAINS "--itrace=i1ig2 -S outer -F ip,sym,srcline"
#define WITHOUT_ADDRESSES " | sed -E 's/^\\t *[0-9a-f]+ //'"

START_TEST(call_chains_have_inlined_frames)
{
	const char *folder = record_inlined(0x10000);
	const char *script = "$AUXFLOW script --dialect 7.3";
	const char *nest =
		"\ndeep::inner(int)\n  nest.cc:3 (inlined)\nmiddle\n  nest.cc:4 (inlined)\n"
		"outer\n  nest.cc:5\nmain\n  nest.cc:7\n";

	ck_assert_uint_ge(
		test_count(test_output(folder, "%s " CHAINS WITHOUT_ADDRESSES, script), nest), 2);
	test_assert_contains(test_output(folder, "%s " CHAINS " --full-source-path", script),
			     "  src/nest.cc:4 (inlined)\n");
	test_assert_contains(
		test_output(folder, "%s " CHAINS " --stop-bt middle" WITHOUT_ADDRESSES, script),
		"nest.cc:4 (inlined)\n\n");
	test_assert_contains(
		test_output(folder, "%s " CHAINS " --no-inline" WITHOUT_ADDRESSES, script),
		"\nouter\n  nest.cc:3\nmain\n");
	ck_assert(!strstr(test_output(folder, "$AUXFLOW script --inline " CHAINS), "inlined"));
	test_assert_same_output(
		folder, test_format("AUXFLOW_REFERENCE=1 %s --itrace=i1ig -S outer", script),
		test_format("%s --itrace=i1ig -S outer", script), 0);
	test_assert_same_as_perf(folder, CHAINS, 0);
	test_assert_same_as_perf(folder, "--itrace=i1ig -S outer", 0);
}
END_TEST

START_TEST(a_lambda_from_gcc_has_no_call_site)
{
	const char *folder = test_directory();
	const char *source = "extern \"C\" void outer() {\n"
			     "  []() __attribute__((always_inline)) { asm volatile(\"nop\"); }();\n"
			     "}\nint main() { outer(); }\n";

	test_write_file(test_format("%s/lambda.cc", folder), source, strlen(source));
	test_output(folder,
		    "g++ -g -no-pie lambda.cc -o lambda && " BUILD_ROOT "/record . ./lambda");
	test_assert_contains(
		test_output(folder, "$AUXFLOW script --dialect 7.3 " CHAINS WITHOUT_ADDRESSES),
		"  lambda.cc:2 (inlined)\nouter\n  ??:0\n");
	test_assert_same_as_perf(folder, CHAINS, 0);
}
END_TEST

START_TEST(the_start_of_a_movable_file_has_no_lines)
{
	const char *folder = record_inlined(0);
	const char *text = test_output(folder, "$AUXFLOW script --dialect 7.3 " CHAINS);

	test_assert_contains(text, " outer\n  nest[");
	ck_assert(!strstr(text, "nest.cc"));
	test_assert_contains(
		test_output(machine_with_perf("echo perf version 7.2.12"),
			    "AUXFLOW_PERF=real/perf $AUXFLOW script --dialect installed "
			    "-i %s/perf.data " CHAINS,
			    folder),
		"nest.cc");
	/* Here perf 7.2's addr2line gives the static function "middle" the name of its caller. */
	test_assert_same_as_perf(
		folder, strcmp(test_perf_dialect(), "7.2") ? CHAINS : CHAINS " --no-inline", 0);
}
END_TEST

TEST_SUITE("dialects", the_installed_dialect_is_the_nearest_to_the_real_perf,
	   it_is_the_default_only_under_the_name_perf, asking_perf_costs_no_input_and_no_hand_over,
	   an_unknown_dialect_lists_the_known_ones, call_chains_have_inlined_frames,
	   a_lambda_from_gcc_has_no_call_site, the_start_of_a_movable_file_has_no_lines)
