/* What perf 7 records, on simulated files, so that it is tested whichever perf is installed. */
#include "fixture.h"
#include "perfdata/format.h"

#include <string.h>

#define KERNEL_FRAME 0xffffffff81000010
#define OTHER_TID 8

static const struct datafile_stamp *stamp_of(int32_t tid, uint64_t time)
{
	struct datafile_stamp *stamp = (struct datafile_stamp *)fixture_trailer(1, time);

	stamp->tid = tid;
	return stamp;
}

static void add_deferred_sample(struct datafile *file, int32_t tid, uint64_t time, uint64_t cookie)
{
	const uint64_t chain[] = { 4, PERF_CONTEXT_KERNEL, KERNEL_FRAME,
				   FORMAT_CONTEXT_USER_DEFERRED, cookie };

	datafile_sample(file, stamp_of(tid, time), KERNEL_FRAME, 0, time, chain, sizeof(chain));
}

static void add_frames(struct datafile *file, uint64_t time, uint64_t cookie, uint64_t count)
{
	const uint64_t body[] = { cookie, count, 0xa1, 0xa2 };

	datafile_record(file, stamp_of(FIXTURE_PID, time), FORMAT_RECORD_CALLCHAIN_DEFERRED, body,
			(2 + count) * sizeof(*body));
}

/* The period of each sample is its time. */
static const char *deferred_recording(void)
{
	struct datafile file = fixture_start(PERF_SAMPLE_CALLCHAIN);
	const uint64_t whole[] = { 2, PERF_CONTEXT_USER, 0xb1 };

	add_deferred_sample(&file, OTHER_TID, 1, 0xc0); /* its frames never come */
	add_deferred_sample(&file, FIXTURE_PID, 2, 0xc1);
	add_deferred_sample(&file, FIXTURE_PID, 3, 0xc1);
	datafile_sample(&file, stamp_of(OTHER_TID, 4), 0xb1, 0, 4, whole, sizeof(whole));
	add_frames(&file, 5, 0xc1, 2);
	add_deferred_sample(&file, FIXTURE_PID, 6, 0xc2); /* its frames were lost */
	add_deferred_sample(&file, FIXTURE_PID, 7, 0xc3);
	add_frames(&file, 8, 0xc3, 1);
	return fixture_save(&file, DATAFILE_FILE);
}

static const char *chains(const char *command)
{
	return test_output(
		NULL, "%s -F period,ip,sym | sed 's/.unknown.//; s/ffffffff81000010/k/' | xargs",
		command);
}

START_TEST(deferred_frames_join_their_samples_in_every_dialect)
{
	static const char *const dialects[] = { "7.3", "6.12", "6.1" };
	const char *path = deferred_recording();

	for (size_t i = 0; i < AUXFLOW_COUNT(dialects); i++)
		ck_assert_str_eq(chains(test_format("$AUXFLOW script -i %s --dialect %s", path,
						    dialects[i])),
				 "4 b1 2 k a1 a2 3 k a1 a2 6 k c2 7 k a1 1 k c0 (cookie)\n");
}
END_TEST

START_TEST(they_can_stay_apart_and_inject_keeps_them_so)
{
	const char *path = deferred_recording();
	const char *apart = "1 k c0 (cookie) 2 k c1 (cookie) 3 k c1 (cookie) 4 b1 "
			    "DEFERRED CALLCHAIN [cookie: c1] a1 a2 6 k c2 (cookie) 7 k c3 (cookie) "
			    "DEFERRED CALLCHAIN [cookie: c3] a1\n";

	ck_assert_str_eq(chains(test_format("$AUXFLOW script -i %s --no-merge-callchains", path)),
			 apart);
	ck_assert_str_eq(
		chains(test_format(
			"$AUXFLOW inject -i %s --itrace | $AUXFLOW script --no-merge-callchains",
			path)),
		apart);
	test_assert_contains(
		test_output(NULL, "$AUXFLOW script -i %s -D --dialect 7.3", path),
		"(PERF_CONTEXT_USER_DEFERRED)\n.....  3: 00000000000000c0\n...... (deferred)\n");
}
END_TEST

START_TEST(more_frames_than_the_record_holds_are_damage)
{
	struct datafile file = fixture_start(PERF_SAMPLE_CALLCHAIN);
	const uint64_t body[] = { 0xc1, UINT64_C(1) << 61 };

	datafile_record(&file, fixture_trailer(1, 1), FORMAT_RECORD_CALLCHAIN_DEFERRED, body,
			sizeof(body));
	test_assert_contains(fixture_summary(fixture_save(&file, DATAFILE_FILE), NULL),
			     "a CALLCHAIN_DEFERRED record is too short");
}
END_TEST

START_TEST(an_inherited_counter_has_a_count_for_each_thread)
{
	static const uint64_t counts[][2] = { { FIXTURE_PID, 100 },
					      { OTHER_TID, 30 },
					      { FIXTURE_PID, 150 } };
	struct perf_event_attr attr = fixture_attr(PERF_SAMPLE_READ);
	struct datafile file = { 0 };

	attr.inherit = true;
	attr.read_format = PERF_FORMAT_ID;
	datafile_add_event(&file, "cpu-clock", &attr, 1, 1);
	for (size_t i = 0; i < AUXFLOW_COUNT(counts); i++)
		datafile_sample(&file, stamp_of((int32_t)counts[i][0], i + 1), 1, 0, 1,
				(uint64_t[]){ counts[i][1], 1 }, 2 * sizeof(uint64_t));
	ck_assert_str_eq(test_output(NULL, "$AUXFLOW script -i %s -F period | xargs",
				     fixture_save(&file, DATAFILE_FILE)),
			 "100 30 50\n");
}
END_TEST

static void add_newer_features(struct datafile *file)
{
	static const uint32_t version_and_first_cpu[] = { 17, 2, 0, 1, 0 };
	struct auxflow_text *domains = &file->features[PERFDATA_CPU_DOMAINS];

	auxflow_text_append(domains, version_and_first_cpu, sizeof(version_and_first_cpu));
	datafile_put_string(domains, "MC");
	datafile_put_string(domains, "3");
	datafile_put_string(domains, "0-1");
	datafile_put32(domains, 1); /* the second CPU has no domains */
	datafile_put32(domains, 0);
	datafile_put32(&file->features[PERFDATA_ELF_MACHINE], 62);
	datafile_put32(&file->features[PERFDATA_ELF_MACHINE], 0);
	datafile_put32(&file->features[PERFDATA_CACHE_LINE_SIZE], 64);
}

START_TEST(the_newer_features_survive_a_pipe)
{
	static const char *const ways[] = { "-i perf.data", "-i - <pipe.data", "-i again.data" };
	struct datafile file = fixture_start(0);
	const char *folder = test_directory();

	add_newer_features(&file);
	datafile_sample(&file, fixture_trailer(1, 1), 1, 0, 1, NULL, 0);
	test_output(folder,
		    "cp %s . && $AUXFLOW inject -i perf.data -o - >pipe.data && "
		    "$AUXFLOW inject -o again.data <pipe.data",
		    fixture_save(&file, DATAFILE_FILE));
	for (size_t i = 0; i < AUXFLOW_COUNT(ways); i++) {
		const char *header = test_output(
			folder, "$AUXFLOW script --dialect 7.3 --header -I %s", ways[i]);

		test_assert_contains(header, "# Domain name      : MC\n# Domain cpu map   : 3\n"
					     "# Domain cpu list  : 0-1\n# cpu\t\t: 1\n# "
					     "nr_domains\t: 0\n# e_machine : 62\n"
					     "#   e_flags : 0\n# cacheline size: 64\n");
		ck_assert(!strstr(test_output(folder, "$AUXFLOW script --header -I %s", ways[i]),
				  "e_machine"));
	}
	ck_assert_uint_eq(
		test_count(test_output(folder,
				       "$AUXFLOW script --dialect 7.3 -D --header -i - <pipe.data"),
			   "# cacheline size: 64\n"),
		1);
	test_assert_contains(test_output(folder, "cat pipe.data | $PERF script -i -"), "cpu-clock");
}
END_TEST

START_TEST(bpf_metadata_is_shown_with_the_bpf_events)
{
	struct {
		char program[16];
		uint64_t count;
		struct bpf_metadata_entry entry;
	} body = { "filter", 1, { "version", "2.1" } };
	struct datafile file = fixture_start(0);

	datafile_user_record(&file, FORMAT_RECORD_BPF_METADATA, &body, sizeof(body));
	ck_assert_str_eq(
		test_output(NULL, "$AUXFLOW script -i %s --show-bpf-events",
			    fixture_save(&file, DATAFILE_FILE)),
		"PERF_RECORD_BPF_METADATA prog filter\n  entry 0:              version = 2.1\n");
}
END_TEST

START_TEST(the_newer_jobs_of_inject_are_handed_to_perf)
{
	const char *inject = "AUXFLOW_PERF=/bin/echo $AUXFLOW inject";

	ck_assert_str_eq(test_output(NULL, "%s --aslr", inject), "inject --aslr\n");
	ck_assert_str_eq(test_output(NULL, "%s --convert-callchain --unwind-style libdw", inject),
			 "inject --convert-callchain --unwind-style libdw\n");
}
END_TEST

TEST_SUITE("newer recordings", deferred_frames_join_their_samples_in_every_dialect,
	   they_can_stay_apart_and_inject_keeps_them_so,
	   more_frames_than_the_record_holds_are_damage,
	   an_inherited_counter_has_a_count_for_each_thread, the_newer_features_survive_a_pipe,
	   bpf_metadata_is_shown_with_the_bpf_events, the_newer_jobs_of_inject_are_handed_to_perf)
