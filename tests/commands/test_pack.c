/* auxflow pack. Each result is decoded after the originals have been removed. */
#include "small_recordings.h"

#define PACK AUXFLOW " pack "
#define FILES "find . -type f | sort"

/* Returns the packed directory, which auxflow and perf both decode as they did @folder. */
static const char *assert_packs(const char *folder, const char *packing, const char *arguments)
{
	const char *packed = test_format("%s/out", test_directory());
	const char *ours = test_format(AUXFLOW " script $(cat args) %s", arguments);
	const char *perfs = test_format(PERF " script $(cat args) %s", arguments);
	const char *expected[] = { test_output(folder, "%s", ours),
				   test_output(folder, "%s", perfs) };

	ck_assert_uint_gt(test_count(expected[0], "\n"), 2);
	test_output(folder, PACK "$(cat args) %s -o %s && find . -mindepth 1 -delete", packing,
		    packed);
	test_assert_same_text(expected[0], test_output(packed, "%s", ours));
	test_assert_same_text(expected[1], test_output(packed, "%s", perfs));
	return packed;
}

START_TEST(kernels_modules_and_guests_decode_as_before)
{
	static const char *const names[] = {
		"vmlinux",
		"kallsyms",
		"kcore-dir",
		"guest-sideband",
		"guest-sideband-dir",
		"guest-mount",
		"guest-kallsyms",
		"guest-vmlinux",
		"guest-code",
		"no-guest-thread",
		"bad-code",
		"bts",
		"filter",
		"cycles",
	};

	for (size_t i = 0; i < AUXFLOW_COUNT(names); i++)
		assert_packs(scenario_folder(names[i]), "", "--itrace=cre -F +addr");
}

START_TEST(symfs_alone_finds_the_hosts_kernel)
{
	static const char *const names[] = { "vmlinux", "kallsyms" };

	for (size_t i = 0; i < AUXFLOW_COUNT(names); i++) {
		const char *folder = scenario_folder(names[i]);

		test_output(folder, PACK "$(cat args) -o out");
		test_assert_same_output(folder, PERF " script $(cat args) --itrace=be",
					PERF " script -i out/perf.data --symfs out --itrace=be", 0);
		test_assert_same_output(folder, AUXFLOW " script $(cat args)",
					AUXFLOW " script -i out/perf.data --symfs out", 0);
	}
}

START_TEST(a_kcore_and_a_vmlinux_come_along_together)
{
	static const char *const names[] = { "kcore-dir", "kallsyms" };

	for (size_t i = 0; i < AUXFLOW_COUNT(names); i++) {
		const char *folder = scenario_folder(names[i]);

		test_output(folder, "echo ' --vmlinux=vmlinux.debug' >> args");
		test_output(assert_packs(folder, "", "--itrace=cre"),
			    "test -f vmlinux && test -f perf.data/kcore_dir/kcore");
	}
}

START_TEST(a_live_kcore_is_cut_down_to_its_code)
{
	const char *folder = scenario_folder("kallsyms");

	test_output(folder, "truncate -s 5G proc/kcore");
	test_output(assert_packs(folder, "", "--itrace=be"),
		    "test $(stat -c %%s perf.data/kcore_dir/kcore) -lt 1000000");
}

START_TEST(only_what_ran_is_taken_with_its_debug_file)
{
	const char *folder = small_recording_with_root();

	test_output(folder,
		    "echo --symfs=root > args && p=root%s && cp $p root/unused && "
		    "objcopy --only-keep-debug $p $p.dbg && "
		    "objcopy --strip-all --add-gnu-debuglink=$p.dbg $p",
		    CALLS_PROGRAM);

	const char *lines = AUXFLOW " script $(cat args) --itrace=i5000i -F ip,sym,srcline";
	const char *expected = test_output(folder, "%s", lines);
	const char *packed = assert_packs(folder, "", "--itrace=i5000i");
	const char *files = test_output(packed, FILES " | grep -v debug/lines/");

	test_assert_contains(expected, "calls.c:");
	test_assert_same_text(expected, test_output(packed, "%s", lines));
	test_assert_contains(files, "./usr/lib/debug" CALLS_PROGRAM ".debug\n");
	/* Besides that one: args, perf.data, the program, the C library and the dynamic linker. */
	ck_assert_uint_eq(test_count(files, "\n"), 6);
}

START_TEST(a_mapped_file_that_never_ran_stays_behind)
{
	const char *folder = small_recording_mapping("/other");

	test_output(folder, "cp code other");
	ck_assert_str_eq(test_output(assert_packs(folder, "--any-file", "--itrace=be"), FILES),
			 "./args\n./other\n./perf.data\n");
}

START_TEST(a_vdso_goes_into_the_build_id_cache)
{
	const char *folder =
		small_recording_with_build_id("[vdso]", (const uint8_t[20]){ 0xab, 0xcd });
	const char *entry = test_format(".debug/.build-id/ab/cd%036d", 0);

	test_output(folder, "mkdir -p %s", entry);
	wrap_small_code(folder, test_format("abcd%036d", 0), test_format("%s/vdso", entry));

	const char *packed = assert_packs(folder, "--any-file", "--itrace=be");

	ck_assert_str_eq(test_output(packed, FILES),
			 test_format("./%s/vdso\n./args\n./perf.data\n", entry));
}

/* A recording of the running kernel, with a sample at every seventh byte of a nameless vDSO. */
static const char *sample_own_vdso(void)
{
	const struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					      .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID };
	const struct datafile_stamp stamp = { 1, 1, 42, 42, 0, PERF_RECORD_MISC_USER };
	const char *folder = test_directory();
	struct datafile file = { 0 };

	datafile_put_string(&file.features[DATAFILE_OS_RELEASE],
			    test_output(NULL, "uname -r | tr -d '\\n'"));
	datafile_add_event(&file, "cpu-clock", &attr, 1, 1);
	datafile_mmap2(&file, &stamp,
		       &(struct datafile_map){ 42, 42, LOW_CODE, 8192, 0, "[vdso]" });
	for (uint64_t offset = 0; offset < 4096; offset += 7)
		datafile_sample(&file, &stamp, LOW_CODE + offset, 0, 1, NULL, 0);
	datafile_save(&file, test_format("%s/perf.data", folder), DATAFILE_FILE);
	datafile_free(&file);
	return folder;
}

START_TEST(a_vdso_without_a_build_id_is_kept_and_can_be_packed_again)
{
	const char *folder = sample_own_vdso(), *fields = "-F ip,sym,dso,insn";
	const char *expected = test_output(folder, AUXFLOW " script %s", fields);

	if (!strstr(expected, " insn: ")) {
		test_skip("this process has no x86-64 vDSO");
		return;
	}
	test_assert_contains(expected, " __vdso_");
	test_output(folder, PACK "-o first && cd first && " PACK "$(cat args) -o ../second");
	test_assert_same_text(
		expected,
		test_output(folder, "cd second && " AUXFLOW " script $(cat args) %s", fields));
	ck_assert(!strstr(test_output(folder,
				      "cd second && rm .debug/vdso && " AUXFLOW
				      " script $(cat args) %s",
				      fields),
			  "__vdso_"));
}

START_TEST(a_jit_map_comes_along)
{
	const char *folder = small_recording_mapping("//anon");

	test_output(folder,
		    "mkdir -p .debug/jit && echo '400000 5 jitted' > .debug/jit/perf-42.map "
		    "&& " PACK "$(cat args) -o out && rm -r .debug");
	test_assert_contains(
		test_output(folder, "cd out && " AUXFLOW " script $(cat args) --itrace=b"),
		"jitted");
}

START_TEST(no_recorded_path_leads_outside)
{
	static const char *const paths[] = { "/../code", "../code", "/./../code",
					     "/in/../../code" };

	for (size_t i = 0; i < AUXFLOW_COUNT(paths); i++) {
		const char *folder = small_recording_mapping(paths[i]);
		struct test_outcome outcome =
			test_run(folder, "mkdir -p root/in far && " PACK
					 "--symfs root --any-file -o far/out");

		ck_assert_int_eq(outcome.status, 0);
		test_assert_contains(outcome.err, "its path has no place");
		ck_assert_str_eq(test_output(folder, "cd far && " FILES),
				 "./out/args\n./out/perf.data\n");
	}
}

START_TEST(no_recorded_path_replaces_the_recording)
{
	const char *folder = small_recording_mapping("/perf.data");

	test_output(folder, "mkdir root && cp code root/perf.data && " PACK
			    "--symfs root --any-file -o out && cmp perf.data out/perf.data");
}

START_TEST(a_file_that_is_no_program_is_not_given_away)
{
	const char *folder = small_recording_mapping("/code");

	test_assert_contains(test_run(folder, PACK "$(cat args) -o out").err, "no ELF file");
	ck_assert_str_eq(test_output(folder, "ls out"), "args\nperf.data\n");
	test_assert_refused(folder, PACK "$(cat args) -o strict --strict", "cannot be packed");
}

START_TEST(a_link_in_place_of_modules_is_not_followed)
{
	const char *folder = scenario_folder("kallsyms");

	test_output(folder, "mv proc/modules private && ln -s ../private proc/modules");
	test_assert_contains(test_run(folder, PACK "$(cat args) -o out").err, "no plain file");
	ck_assert_str_eq(test_output(folder, "ls out/perf.data/kcore_dir"), "kallsyms\nkcore\n");
}

START_TEST(a_failure_leaves_nothing)
{
	const char *folder = small_recording_with_root();
	const char *before = test_output(folder, "head -c 20000 perf.data > cut && mkdir full && "
						 "touch full/mine && find . | sort");

	test_assert_refused(folder, "ulimit -f 1000 && " PACK "-o out", "File too large");
	test_assert_refused(folder, PACK "-o out -i cut", "cut");
	test_assert_refused(folder, PACK "-o out --symfs full --strict", "--strict");
	test_assert_refused(folder, PACK "-o full", "it exists");
	test_assert_refused(folder, PACK "-o no/where", "no/where");
	test_assert_same_text(before, test_output(folder, "find . | sort"));
}

/* The signal is sent while it is blocked, so that it is pending when the first file is written. */
START_TEST(an_interrupt_leaves_nothing)
{
	const char *folder = small_recording_mapping("/code");
	struct test_outcome outcome = test_assert_refused(
		folder,
		"python3 -c 'import os, signal, sys; "
		"signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM]); "
		"os.kill(os.getpid(), signal.SIGTERM); os.execv(sys.argv[1], sys.argv[1:])' " PACK
		"$(cat args) -o out",
		"Interrupted");

	ck_assert_str_eq(outcome.out, "");
	ck_assert_str_eq(test_output(folder, "ls"), "args\ncode\nperf.data\n");
}

START_TEST(a_pipe_is_packed_whole)
{
	const char *folder = scenario_folder("pipe");

	test_output(folder, "mkdir out && cat perf.data | " PACK "$(cat args) -o out/ && "
			    "cmp perf.data out/perf.data && test ! -e out.input");
	test_assert_same_output(folder, AUXFLOW " script $(cat args)",
				"cd out && " AUXFLOW " script $(cat args)", 0);
}

TEST_SUITE("pack", kernels_modules_and_guests_decode_as_before, symfs_alone_finds_the_hosts_kernel,
	   a_kcore_and_a_vmlinux_come_along_together, a_live_kcore_is_cut_down_to_its_code,
	   only_what_ran_is_taken_with_its_debug_file, a_mapped_file_that_never_ran_stays_behind,
	   a_vdso_goes_into_the_build_id_cache,
	   a_vdso_without_a_build_id_is_kept_and_can_be_packed_again, a_jit_map_comes_along,
	   no_recorded_path_leads_outside, no_recorded_path_replaces_the_recording,
	   a_file_that_is_no_program_is_not_given_away, a_link_in_place_of_modules_is_not_followed,
	   a_failure_leaves_nothing, an_interrupt_leaves_nothing, a_pipe_is_packed_whole)
