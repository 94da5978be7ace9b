/* auxflow verify. */
#include "small_recordings.h"
#include <stdlib.h>

#define VERIFY AUXFLOW " verify "
#define INCONCLUSIVE 3

static char *assert_status(const char *folder, const char *arguments, int status)
{
	struct test_outcome outcome = test_run(folder, VERIFY "%s", arguments);

	ck_assert_msg(outcome.status == status, "%s%s", outcome.out, outcome.err);
	return outcome.out;
}

START_TEST(it_agrees_on_every_branch_of_real_programs)
{
	static const char *const names[] = { "coarse-time", "no-return-compression",
					     "long-tnt",    "timeless",
					     "threads-cyc", "retpolines",
					     "exceptions",  "processes",
					     "dlopen",	    "overflow",
					     "jumps" };

	for (size_t i = 0; i < AUXFLOW_COUNT(names); i++) {
		const char *folder = test_recording(names[i]);
		/* A conditional branch to the next instruction would not be counted. */
		size_t branches = strtoul(
			test_output(folder, AUXFLOW " script --itrace=b -F tid | wc -l"), NULL, 10);

		test_assert_contains(assert_status(folder, "", 0),
				     test_format("The decoders agree on %zu branches", branches));
	}
}

START_TEST(lost_data_is_no_disagreement)
{
	test_assert_contains(assert_status(test_recording("lost"), "", 0),
			     "Places where data was lost");
}

START_TEST(it_agrees_on_kernels_guests_and_snapshots)
{
	static const char *const names[] = { "kallsyms",    "text-poke",       "guest-sideband",
					     "guest-mount", "guest-code",      "tsx",
					     "ptwrite",	    "power",	       "32-bit",
					     "filter",	    "trace-stop",      "snapshot",
					     "aux-sample",  "switch-cpu-wide", "vmlinux",
					     "pebs",	    "event-trace" };

	for (size_t i = 0; i < AUXFLOW_COUNT(names); i++)
		test_assert_contains(assert_status(scenario_folder(names[i]), "$(cat args)", 0),
				     "\nChecked: 100.0% of the ");
}

/*
 * auxflow, like perf, takes the mode from the file, and libipt takes it from the trace. In 64-bit
 * mode the bytes at 3 are one jump, and in 32-bit mode a DEC and then a jump.
 */
START_TEST(a_planted_disagreement_is_found_where_it_is)
{
	/* 0: nop; 1: jnz 0; 3: rex.w jmp 7; 6: nop; 7: int $0x80 */
	static const char code[] = "\x90\x75\xfd\x48\xeb\x01\x90\xcd\x80";
	struct handmade made;

	handmade_begin(&made, &TRACER_DEFAULTS, 0, code, sizeof(code));
	made.tracer.context.is_32_bit = true;
	tracer_mode_exec(&made.tracer);
	tracer_enable(&made.tracer, LOW_CODE);
	for (int round = 5; round >= 0; round--)
		tracer_conditional(&made.tracer, round);
	tracer_disable(&made.tracer, 0);

	const char *report = assert_status(handmade_end(&made), "$(cat args)", 1);

	test_assert_contains(report, "The flows part after 6 branches, near offset 0x");
	test_assert_contains(report, "auxflow: 0x400003 [unknown] (/code) => 0x400007");
	test_assert_contains(report, "libipt:  0x400004 [unknown] (/code) => 0x400007");
}

/* An inner call returns elsewhere, after @turns of a loop, and the outer one as it should. */
static const char *record_stray_return(bool is_32_bit, unsigned turns)
{
	/* 0: call b; 5: rex.w jmp 9; 8: nop; 9: int $0x80; b: call 11; 10: nop; 11: jnz 11; ret;
	 * ret */
	static const char code[] = "\xe8\x06\0\0\0\x48\xeb\x01\x90\xcd\x80"
				   "\xe8\x01\0\0\0\x90\x75\xfe\xc3\xc3";
	struct handmade made;

	handmade_begin(&made, &TRACER_DEFAULTS, 0, code, sizeof(code));
	made.tracer.context.is_32_bit = is_32_bit;
	tracer_mode_exec(&made.tracer);
	tracer_enable(&made.tracer, LOW_CODE);
	tracer_call(&made.tracer, LOW_CODE + 0x5);
	tracer_call(&made.tracer, LOW_CODE + 0x10);
	for (unsigned turn = 0; turn <= turns; turn++)
		tracer_conditional(&made.tracer, turn < turns);
	tracer_return(&made.tracer, LOW_CODE + 0x14);
	tracer_return(&made.tracer, LOW_CODE + 0x5);
	tracer_disable(&made.tracer, 0);
	return handmade_end(&made);
}

START_TEST(the_check_goes_on_after_a_return_that_goes_elsewhere)
{
	test_assert_contains(assert_status(record_stray_return(false, 2), "$(cat args)", 0),
			     "Checked: 100.0% of the 9 branches");

	const char *report = assert_status(record_stray_return(true, 2), "$(cat args)", 1);

	test_assert_contains(report, "The flows part after 7 branches");
	test_assert_contains(report, "libipt:  0x400006 [unknown] (/code) => 0x400009");
}

START_TEST(a_stray_return_beyond_the_lookahead_is_inconclusive)
{
	const char *report =
		assert_status(record_stray_return(false, 300000), "$(cat args)", INCONCLUSIVE);

	test_assert_contains(report, "Checked: 99.9% of the 300007 branches");
	test_assert_contains(report, "libipt's stack cannot follow (try noretcomp): 1\n");
}

START_TEST(an_instruction_that_libipt_misreads_is_no_disagreement)
{
	/* A move into r16, whose 8-byte operand holds the bytes of a jump; then int $0x80. */
	static const char code[] = "\xd5\x18\xb8\x90\x90\x90\x90\xeb\x01\x90\x90\xcd\x80";
	struct handmade made;

	handmade_begin(&made, &TRACER_DEFAULTS, 0, code, sizeof(code));
	tracer_mode_exec(&made.tracer);
	tracer_enable(&made.tracer, LOW_CODE);
	tracer_disable(&made.tracer, 0);

	bool knows_apx = LIBIPT_VERSION >= 0x202;

	test_assert_contains(
		assert_status(handmade_end(&made), "$(cat args)", knows_apx ? 0 : INCONCLUSIVE),
		knows_apx ? "agree on 2 branches" : "APX instructions that libipt misreads: 1\n");
}

/* The recording claims noretcomp, which only auxflow believes. */
START_TEST(an_error_that_only_auxflow_sees_is_a_disagreement_with_its_symbol)
{
	const char *folder = test_directory();
	size_t size;
	char *bytes = test_read_file(test_format("%s/perf.data", test_recording("calls")), &size);
	uint64_t attrs_offset, config;

	memcpy(&attrs_offset, bytes + 24, sizeof(attrs_offset));

	char *at = bytes + attrs_offset + offsetof(struct perf_event_attr, config);

	memcpy(&config, at, sizeof(config));
	config |= TRACER_CONFIG_NO_RETURN_COMPRESSION;
	memcpy(at, &config, sizeof(config));
	test_write_file(test_format("%s/perf.data", folder), bytes, size);

	const char *report = assert_status(folder, "", 1);
	const char *lead = "auxflow: \"Trace doesn't match instruction\" at 0x";

	test_assert_contains(report, lead);

	/* Which return that is depends on where the PSBs fall, and so on the program's path. */
	const char *place = strstr(report, lead) + strlen(lead);
	const char *sources = test_output(test_recording("calls"),
					  "$AUXFLOW script --itrace=r -F ip,sym,symoff,dso");

	test_assert_contains(sources, test_format(" %.*s", (int)strcspn(place, "\n"), place));
	ck_assert_uint_eq(test_count(report, "The flows part"), 1);
}

START_TEST(errata_follow_the_recorded_processor)
{
	test_assert_contains(assert_status(small_recording_mapping("/code"), "$(cat args)", 0),
			     "with workarounds for BDM70 SKD007");
}

START_TEST(gaps_are_counted)
{
	const char *report =
		assert_status(scenario_folder("bad-trace"), "$(cat args)", INCONCLUSIVE);

	test_assert_contains(report, "The decoders agree");
	test_assert_contains(report, "  Overflows: ");
	test_assert_contains(report, "  Places where data was lost: ");
	test_assert_contains(report, "  Damaged places");
}

START_TEST(what_cannot_be_checked_is_not_called_agreement)
{
	static const char *const cases[][2] = {
		{ "bad-code", "Places without code" },
		{ "no-guest-thread", "Places without code" },
	};

	for (size_t i = 0; i < AUXFLOW_COUNT(cases); i++) {
		const char *report =
			assert_status(scenario_folder(cases[i][0]), "$(cat args)", INCONCLUSIVE);

		test_assert_contains(report, "Not all could be checked");
		test_assert_contains(report, cases[i][1]);
	}
	assert_status(test_recording("calls"), "--symfs nowhere", INCONCLUSIVE);
}

START_TEST(what_it_cannot_read_is_refused)
{
	const char *folder = scenario_folder("pipe");

	test_assert_refused(scenario_folder("bts"), VERIFY "$(cat args)", "only Intel PT");
	test_assert_refused(test_recording("calls"), VERIFY "--time 10%/2", "--time");
	test_assert_refused(folder, VERIFY "$(cat args)", "auxflow inject");
	test_output(folder, AUXFLOW " inject -i perf.data -o file");
	test_assert_contains(test_run(folder, VERIFY "$(cat args) -i file").out, "decoders agree");
}

START_TEST(a_build_without_it_says_why)
{
	const char *folder = test_directory();

	test_output(folder, "cp -R " BUILD_ROOT "/{auxflow,libauxflow.so.*,plugins} . && "
			    "rm plugins/verify.so");
	test_assert_refused(folder, "./auxflow verify", "needs libipt");
}

TEST_SUITE("verify", it_agrees_on_every_branch_of_real_programs, lost_data_is_no_disagreement,
	   it_agrees_on_kernels_guests_and_snapshots, a_planted_disagreement_is_found_where_it_is,
	   an_error_that_only_auxflow_sees_is_a_disagreement_with_its_symbol,
	   the_check_goes_on_after_a_return_that_goes_elsewhere,
	   a_stray_return_beyond_the_lookahead_is_inconclusive,
	   an_instruction_that_libipt_misreads_is_no_disagreement,
	   errata_follow_the_recorded_processor, gaps_are_counted,
	   what_cannot_be_checked_is_not_called_agreement, what_it_cannot_read_is_refused,
	   a_build_without_it_says_why)
