/* Threads, their maps, and the snapshots taken of them. */
#include "machine/fixture.h"
#include "machine/machines.h"

#include <inttypes.h>
#include <malloc.h>
#include <private/image.h>
#include <private/machines.h>
#include <pthread.h>

#define PID FIXTURE_PID
#define PAGE 4096

static void map_page(struct fixture *fixture, int32_t pid, uint64_t page, uint64_t pages,
		     const char *path)
{
	fixture_map(fixture, FIXTURE_USER,
		    (struct datafile_map){ pid, pid, page * PAGE, pages * PAGE, 0, path });
}

static const struct auxflow_task *task_of(struct fixture *fixture, int32_t pid, int32_t tid)
{
	return fixture_context(fixture, FIXTURE_USER, pid, tid).task;
}

static const char *image_at(const struct auxflow_task *task, uint64_t page)
{
	const struct auxflow_map *map = auxflow_space_find(task->space, page * PAGE);

	return map ? auxflow_image_name(map->image) : "none";
}

START_TEST(a_map_splits_the_one_below_and_old_snapshots_stay)
{
	struct fixture *fixture = fixture_open(NULL, (struct auxflow_image_options){ 0 });

	map_page(fixture, PID, 10, 10, "/old");

	const struct auxflow_task *before = task_of(fixture, PID, PID);

	map_page(fixture, PID, 12, 2, "/new");

	const struct auxflow_task *after = task_of(fixture, PID, PID);
	const struct auxflow_map *above = auxflow_space_find(after->space, 14 * PAGE);

	ck_assert_str_eq(image_at(before, 12), "/old");
	ck_assert_str_eq(image_at(after, 11), "/old");
	ck_assert_str_eq(image_at(after, 13), "/new");
	ck_assert_str_eq(image_at(after, 20), "none");
	ck_assert_uint_eq(auxflow_map_offset(above, 15 * PAGE), 5 * PAGE);
	ck_assert_uint_eq(auxflow_map_address(above, 5 * PAGE), 15 * PAGE);
	ck_assert_uint_ne(auxflow_space_id(before->space), auxflow_space_id(after->space));
	ck_assert_uint_eq(before->thread, after->thread);
	fixture_close(fixture);
}

START_TEST(threads_share_maps_and_children_copy_them)
{
	struct fixture *fixture = fixture_open(NULL, (struct auxflow_image_options){ 0 });

	datafile_comm(&fixture->file, fixture_stamp(fixture, FIXTURE_USER, PID, PID), "parent");
	map_page(fixture, PID, 1, 1, "/early");
	datafile_fork(&fixture->file, fixture_stamp(fixture, FIXTURE_USER, PID, PID), PID, PID + 1);
	datafile_fork(&fixture->file, fixture_stamp(fixture, FIXTURE_USER, PID, PID), PID + 2,
		      PID + 2);
	datafile_fork(&fixture->file,
		      fixture_stamp(fixture, FIXTURE_USER | PERF_RECORD_MISC_FORK_EXEC, PID, PID),
		      PID + 3, PID + 3);
	ck_assert_uint_eq(auxflow_space_id(task_of(fixture, PID + 2, PID + 2)->space),
			  auxflow_space_id(task_of(fixture, PID, PID)->space));
	map_page(fixture, PID, 2, 1, "/late");
	ck_assert_str_eq(fixture_sample_of(fixture, FIXTURE_USER, PID, PID + 1, 2 * PAGE),
			 "parent [unknown] (/late)");
	ck_assert_str_eq(image_at(task_of(fixture, PID + 2, PID + 2), 1), "/early");
	ck_assert_str_eq(image_at(task_of(fixture, PID + 2, PID + 2), 2), "none");
	ck_assert_str_eq(image_at(task_of(fixture, PID + 3, PID + 3), 1), "none");
	fixture_close(fixture);
}

START_TEST(a_thread_joins_its_process_when_its_pid_is_learnt)
{
	struct fixture *fixture = fixture_open(NULL, (struct auxflow_image_options){ 0 });

	map_page(fixture, PID, 1, 1, "/code");
	ck_assert_str_eq(image_at(task_of(fixture, -1, PID + 1), 1), "none");
	ck_assert_str_eq(image_at(task_of(fixture, PID, PID + 1), 1), "/code");
	ck_assert_int_eq(task_of(fixture, -1, PID + 1)->pid, PID);
	ck_assert_str_eq(task_of(fixture, 0, 0)->comm, "swapper");
	fixture_close(fixture);
}

static bool outlives_exit(uint32_t quirks)
{
	struct fixture *fixture =
		fixture_open(NULL, (struct auxflow_image_options){ .quirks = quirks });

	map_page(fixture, PID, 1, 1, "/code");
	datafile_exit(&fixture->file, fixture_stamp(fixture, FIXTURE_USER, PID, PID), 1);
	task_of(fixture, 0, 0);

	bool is_known = auxflow_machine_find_task(auxflow_machines_host(fixture->machines), PID);

	fixture_close(fixture);
	return is_known;
}

START_TEST(only_old_perf_keeps_exited_threads)
{
	ck_assert(!outlives_exit(0));
	ck_assert(outlives_exit(AUXFLOW_IMAGE_QUIRK_KEEP_EXITED_THREADS));
}

static void random_record(struct fixture *fixture, uint64_t *random)
{
	static const char *const paths[] = { "/a", "/b", "/c", "//anon", "[heap]", "/dev/zero" };
	int32_t pid = PID + (int32_t)test_random_below(random, 4);
	int32_t tid = pid + 10 * (int32_t)test_random_below(random, 3);
	int32_t other = PID + (int32_t)test_random_below(random, 4);
	const struct datafile_stamp *stamp = fixture_stamp(fixture, FIXTURE_USER, pid, tid);
	uint64_t choice = test_random_below(random, 40), page = test_random_below(random, 50) + 1;

	if (choice == 0)
		datafile_exit(&fixture->file, stamp, 1);
	else if (choice == 1 && other != pid)
		datafile_fork(&fixture->file, stamp, other, other);
	else if (choice == 2 && tid == pid)
		datafile_fork(&fixture->file, stamp, pid, pid + 10);
	else if (choice < 5)
		datafile_comm(&fixture->file, stamp, test_format("name%" PRIu64, page));
	else if (choice < 20)
		map_page(fixture, pid, page, test_random_below(random, 9) + 1,
			 TEST_PICK(random, paths));
	else
		fixture_sample_of(fixture, FIXTURE_USER, pid, tid, page * PAGE);
}

START_TEST(random_lives_of_threads_are_as_in_perf)
{
	struct fixture *fixture = fixture_open(
		NULL, (struct auxflow_image_options){ .quirks = fixture_perf_quirks() });
	uint64_t random = test_seed();

	for (int i = 0; i < 5000; i++)
		random_record(fixture, &random);
	fixture_finish_like_perf(fixture, "");
}

START_TEST(space_ids_depend_on_content_alone)
{
	struct fixture *fixture = fixture_open(NULL, (struct auxflow_image_options){ 0 });

	map_page(fixture, PID, 5, 1, "/replaced");
	for (uint64_t page = 1; page <= 20; page++) {
		map_page(fixture, PID, page, 1, "/code");
		map_page(fixture, PID + 1, 21 - page, 1, "/code");
	}

	const struct auxflow_space *space = task_of(fixture, PID, PID)->space;
	struct auxflow_machines *first = fixture->machines;

	ck_assert_uint_eq(auxflow_space_id(space),
			  auxflow_space_id(task_of(fixture, PID + 1, PID + 1)->space));
	fixture->machines = machines_create(fixture->images, &(struct auxflow_error){ 0 });
	fixture->applied = 0;
	machines_destroy(first);

	const struct auxflow_space *again = task_of(fixture, PID, PID)->space;

	ck_assert_uint_eq(auxflow_space_id(space), auxflow_space_id(again));
	ck_assert_ptr_eq(auxflow_space_find(space, PAGE)->image,
			 auxflow_space_find(again, PAGE)->image);
	fixture_close(fixture);
}

START_TEST(switches_reuse_snapshots)
{
	struct fixture *fixture = fixture_open(NULL, (struct auxflow_image_options){ 0 });
	struct auxflow_machine *host = auxflow_machines_host(fixture->machines);
	const struct auxflow_task *first[2];
	struct auxflow_error error;

	for (int round = 0; round < 6; round++) {
		uint64_t version = machines_version(fixture->machines);

		ck_assert_int_eq(machine_set_current(host, round % 2 * 70, PID, PID, &error), 0);
		ck_assert_uint_ne(machines_version(fixture->machines), version);
		if (round < 2)
			first[round] = auxflow_machine_find_task(host, PID);
		ck_assert_ptr_eq(auxflow_machine_task(host, PID, PID), first[round % 2]);
		ck_assert_int_eq(first[round % 2]->cpu, round % 2 * 70);
	}
	ck_assert_int_eq(machine_current_tid(host, 70), PID);
	ck_assert_int_eq(machine_current_tid(host, 3), -1);
	ck_assert_int_eq(machine_current_tid(host, 9999), -1);
	ck_assert_int_eq(machine_set_current(host, AUXFLOW_MAX_CPUS, 1, 1, &error), -1);
	test_assert_contains(error.message, "CPU 16384");
	fixture_close(fixture);
}

static void *read_snapshot(void *task)
{
	for (int round = 0; round < 100; round++)
		for (uint64_t page = 1; page <= 100; page++)
			if (strcmp(image_at(task, page), "/first") != 0)
				return NULL;
	return task;
}

START_TEST(many_maps_cost_little_and_do_not_disturb_readers)
{
	struct fixture *fixture = fixture_open(NULL, (struct auxflow_image_options){ 0 });
	const uint64_t count = 20000;
	pthread_t reader;
	void *result;

	for (uint64_t page = 1; page <= 100; page++)
		map_page(fixture, PID, page, 1, "/first");
	ck_assert_int_eq(
		pthread_create(&reader, NULL, read_snapshot, (void *)task_of(fixture, PID, PID)),
		0);

	size_t used = mallinfo2().uordblks + mallinfo2().hblkhd;

	for (uint64_t page = 1; page <= count; page++) {
		map_page(fixture, PID, page, 1, "/second");
		task_of(fixture, PID, PID);
	}
	ck_assert_uint_le(mallinfo2().uordblks + mallinfo2().hblkhd - used, count * 1500);
	pthread_join(reader, &result);
	ck_assert_ptr_nonnull(result);
	fixture_close(fixture);
}

START_TEST(cut_and_random_records_are_harmless)
{
	static const uint32_t types[] = { PERF_RECORD_MMAP,	   PERF_RECORD_MMAP2,
					  PERF_RECORD_COMM,	   PERF_RECORD_FORK,
					  PERF_RECORD_EXIT,	   PERF_RECORD_KSYMBOL,
					  PERF_RECORD_TEXT_POKE,   PERF_RECORD_NAMESPACES,
					  AUXFLOW_RECORD_BUILD_ID, AUXFLOW_RECORD_ID_INDEX };
	static const uint8_t values[] = { 0, 0, 0, 0, 1, 2, 0xff, 0xff, '/', '[', '.' };
	struct fixture *fixture =
		fixture_open(NULL, (struct auxflow_image_options){ .symfs = "." });
	uint64_t random = test_seed();
	struct auxflow_error error;

	for (int i = 0; i < 5000; i++) {
		size_t size = 8 + test_random_below(&random, 120);
		uint8_t *bytes = test_alloc(size);
		struct auxflow_record record = { TEST_PICK(&random, types),
						 test_random_below(&random, 1 << 16), size,
						 .bytes = bytes };

		for (size_t at = 0; at < size; at++)
			bytes[at] = TEST_PICK(&random, values);
		ck_assert_int_eq(machines_apply(fixture->machines, &record, &error), 0);
		if (i % 100 == 0)
			fixture_locate(fixture, FIXTURE_KERNEL, UINT64_MAX - 1);
	}
	fixture_close(fixture);
}

TEST_SUITE("threads", a_map_splits_the_one_below_and_old_snapshots_stay,
	   threads_share_maps_and_children_copy_them,
	   a_thread_joins_its_process_when_its_pid_is_learnt, only_old_perf_keeps_exited_threads,
	   random_lives_of_threads_are_as_in_perf, space_ids_depend_on_content_alone,
	   switches_reuse_snapshots, many_maps_cost_little_and_do_not_disturb_readers,
	   cut_and_random_records_are_harmless)
