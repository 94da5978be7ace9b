/* auxflow doctor. */
#include "small_recordings.h"

#define DOCTOR AUXFLOW " doctor "
#define IN_FOLDER DOCTOR "$(cat args) "

START_TEST(it_says_how_the_recording_was_made)
{
	const char *folder = test_recording("threads-cyc");
	const char *text = test_output(folder, DOCTOR);

	test_assert_contains(text, "  CYC packets         yes\n");
	test_assert_contains(text, "  Kernel traced       no\n");
	test_assert_contains(text, "The whole trace decodes without errors.");
	test_assert_same_text(test_output(folder,
					  AUXFLOW " script --itrace=b -F tid | awk '{ seen[$1]++ } "
						  "END { for (tid in seen) n++; print n, NR }'"),
			      ask_json(folder, DOCTOR "--json",
				       "len(j[\"threads\"]), j[\"recording\"][\"branches\"]"));
	ck_assert_str_eq(ask_json(folder, DOCTOR "--json",
				  "j[\"recording\"][\"cpuid\"][:12], j[\"errors\"], "
				  "j[\"recording\"][\"duration_ns\"] > 0"),
			 "GenuineIntel [] True\n");
}

START_TEST(with_an_empty_symfs_it_names_every_mapped_file)
{
	const char *folder = test_recording("dlopen"), *empty = test_directory();
	const char *mapped = test_output(folder, AUXFLOW " script --no-itrace --show-mmap-events | "
							 "sed -n 's/.*: r-xp \\//\\//p' | sort -u");
	const char *command = test_format(DOCTOR "--symfs %s ", empty);

	ck_assert_uint_ge(test_count(mapped, "\n"), 5);
	test_assert_same_text(mapped, test_output(folder,
						  "%s | awk '$1 == \"missing\" && $2 ~ /^\\// "
						  "{ print $2 }'",
						  command));
	test_assert_same_text(mapped,
			      ask_json(folder, test_format("%s --json", command),
				       "\"\\n\".join(i[\"name\"] for i in j[\"images\"] if "
				       "i[\"state\"] == \"missing\" and i[\"name\"][0] == \"/\")"));
	test_assert_refused(folder, test_format("%s --strict", command), "--strict");
}

START_TEST(it_tells_stale_from_found)
{
	const char *folder = small_recording_with_root();

	test_output(folder, "cp %s/programs/jumps root%s", BUILD_ROOT, CALLS_PROGRAM);

	const char *text = test_output(folder, DOCTOR "--symfs root -v");

	test_assert_contains(text, "  stale    " CALLS_PROGRAM " (build id ");
	ck_assert_uint_eq(test_count(text, "  stale    "), 1);
	ck_assert_uint_eq(test_count(text, "  found    /"), 2);
	ck_assert_str_eq(ask_json(folder, DOCTOR "--symfs root --json",
				  "[(i[\"code\"], len({i[\"build_id\"], i[\"found_build_id\"]} - "
				  "{None})) for i in j[\"images\"] if i[\"state\"] == \"stale\"]"),
			 "[(None, 2)]\n");
}

START_TEST(it_says_which_files_are_stripped)
{
	const char *folder = small_recording_with_root();
	const char *question =
		"[i[\"stripped\"] for i in j[\"images\"] if i[\"name\"] == \"" CALLS_PROGRAM "\"]";

	test_output(folder, "strip root%s", CALLS_PROGRAM);
	ck_assert_str_eq(ask_json(folder, DOCTOR "--symfs root --json", question), "[True]\n");
	test_assert_contains(test_output(folder, DOCTOR
					 "--symfs root --strict | sed -n '/^Stripped/,/Remedy/p'"),
			     CALLS_PROGRAM);
	test_output(folder, "install -D %s root/usr/lib/debug%s.debug", CALLS_PROGRAM,
		    CALLS_PROGRAM);
	ck_assert_str_eq(ask_json(folder, DOCTOR "--symfs root --json", question), "[False]\n");
}

START_TEST(it_counts_gaps_and_advises_on_them)
{
	const char *command = DOCTOR "--json";
	const char *question = "*[(e[\"cause\"], e[\"count\"]) for e in j[\"errors\"]], "
			       "*[a[\"option\"] for a in j[\"advice\"]]";
	const char *overflow = test_recording("overflow"), *lost = test_recording("lost");
	size_t gaps = test_count(test_output(overflow, AUXFLOW " script --itrace=e"), "Overflow");
	const char *answer = ask_json(overflow, command, question);

	test_assert_contains(answer, test_format("('overflow', %zu)", gaps));
	test_assert_contains(answer, "cyc=0");
	ck_assert_uint_eq(test_count(answer, "-m,"), 0);
	answer = ask_json(lost, command, question);
	test_assert_contains(answer, "('lost-data', ");
	test_assert_contains(answer, "-m,64M");
	test_assert_contains(ask_json(test_recording("timeless"), command, question), "/tsc/");
}

START_TEST(it_knows_kernels_and_guests)
{
	const char *with_vmlinux = test_output(scenario_folder("guest-sideband"), IN_FOLDER);
	const char *with_kcore = test_output(scenario_folder("kcore-dir"), IN_FOLDER);

	test_assert_contains(with_vmlinux, "  Guests              2\n");
	test_assert_contains(with_vmlinux, " in guest ");
	test_assert_contains(with_vmlinux, "\n  --kcore\n");
	test_assert_contains(with_kcore, "  Guests              0\n");
	ck_assert_uint_eq(test_count(with_kcore, "\n  --kcore\n"), 0);
	test_assert_contains(test_output(scenario_folder("bts"), IN_FOLDER), "intel-bts");
}

START_TEST(it_says_when_there_is_no_trace)
{
	const char *folder = scenario_folder("vmlinux");

	test_output(folder,
		    AUXFLOW " inject $(cat args) -i perf.data -o plain --itrace=i100i --strip");

	const char *text = test_output(folder, IN_FOLDER "-i plain");

	test_assert_contains(text, "has no AUX data");
	test_assert_contains(text, "-e intel_pt//u");
	ck_assert_str_eq(ask_json(folder, IN_FOLDER "-i plain --json",
				  "j[\"recording\"][\"trace\"], j[\"recording\"][\"samples\"] > 0"),
			 "none True\n");
}

START_TEST(it_reads_a_pipe_and_as_much_as_there_is_of_a_cut_file)
{
	const char *folder = test_directory();

	test_assert_contains(test_output(test_recording("pipe"), "cat perf.data | " DOCTOR),
			     "decodes without errors");
	test_output(folder, "head -c 20000 %s/perf.data > perf.data", test_recording("calls"));

	struct test_outcome outcome = test_assert_refused(folder, DOCTOR, "perf.data");

	test_assert_contains(outcome.out, "could not be read to its end");
	test_assert_contains(outcome.out, "intel-pt");
	test_assert_refused(folder, DOCTOR "-i absent", "absent");
	test_assert_refused(folder, DOCTOR "--itrace=b", "no --itrace");
	test_assert_refused(folder, DOCTOR "perf.data", "-i");
}

START_TEST(any_name_stays_a_json_string)
{
	ck_assert_str_eq(ask_json(small_recording_mapping("/\"a\\\n\xff"), IN_FOLDER "--json",
				  "ascii(j[\"errors\"][0][\"image\"])"),
			 "'/\"a\\\\\\n\\ufffd'\n");
}

TEST_SUITE("doctor", it_says_how_the_recording_was_made,
	   with_an_empty_symfs_it_names_every_mapped_file, it_tells_stale_from_found,
	   it_says_which_files_are_stripped, it_counts_gaps_and_advises_on_them,
	   it_knows_kernels_and_guests, it_says_when_there_is_no_trace,
	   it_reads_a_pipe_and_as_much_as_there_is_of_a_cut_file, any_name_stays_a_json_string)
