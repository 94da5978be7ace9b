/*
 * Processes that see other files than we do. The containers are real and alive; the recordings are
 * written here, with one sample in each process.
 */
#include "machine/fixture.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#define START 0x400000
#define CODE_OFFSET 0x1000
#define DEAD_PID FIXTURE_PID

enum ids {
	NO_IDS_IN_FILES,
	ONE_ID_NOT_RECORDED, /* as when programs differ only in their names */
	NO_IDS_RECORDED,
	IDS_IN_HEADER,
	IDS_IN_MAPS,
};

/* Each of the folders "app", "one" and "two" has a program, and a container mounts one on "app". */
struct world {
	const char *folder, *path;
	enum ids ids;
	struct datafile file;
	uint64_t time;
};

static const char *const folders[] = { "app", "one", "two" };
#define HOST "in_app:90 "
#define ONE "in_one:91 "
#define TWO "in_two:92 "

/* Returns NULL, after skipping the test, where no namespace can be made. */
static struct world *new_world(enum ids ids)
{
	const struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
			       PERF_SAMPLE_IDENTIFIER,
		.sample_id_all = 1,
	};
	struct world *world = test_alloc(sizeof(*world));

	if (test_run(NULL, "unshare -Urmpf mount -t tmpfs none /tmp").status) {
		test_skip("this user may not make namespaces");
		return NULL;
	}
	*world = (struct world){ .folder = test_directory(), .ids = ids };
	world->path = test_format("%s/app/program", world->folder);
	for (size_t i = 0; i < AUXFLOW_COUNT(folders); i++)
		test_output(world->folder,
			    "f=%s; mkdir $f && echo \".type in_$f,@function; in_$f: .byte 0x9%zu; "
			    ".size in_$f,1\" | cc -x assembler -shared -nostdlib -o $f/program - "
			    "-Wl,-z,separate-code,--build-id=%s",
			    folders[i], i,
			    ids == NO_IDS_IN_FILES
				    ? "none"
				    : test_format("0x0%zu%038d",
						  ids == ONE_ID_NOT_RECORDED ? 0 : i + 1, 1));
	datafile_describe_host(&world->file, 1);
	datafile_add_event(&world->file, "cpu-clock", &attr, 1, 1);
	return world;
}

/* Runs @setup in new namespaces, where the process has pid 1. It ends with the test. */
static int32_t start_container(const struct world *world, const char *setup)
{
	const char *marker = test_format("%s/ready", test_directory());
	pid_t starter = fork();

	if (!starter) {
		if (!prctl(PR_SET_PDEATHSIG, SIGKILL) && !chdir(world->folder) &&
		    freopen("log", "a", stderr))
			execlp("unshare", "unshare", "-Urmp", "--kill-child", "sh", "-c",
			       test_format("exec 3>%s; %s; read pid rest </proc/self/stat; "
					   "echo $pid >&3; exec sleep 600",
					   marker, setup),
			       NULL);
		_exit(EXIT_FAILURE);
	}
	return (int32_t)strtol(test_output(NULL,
					   "for try in $(seq 1000); do [ -s %s ] && exec cat %s; "
					   "sleep 0.01; done; cat %s/log >&2; false",
					   marker, marker, world->folder),
			       NULL, 10);
}

static int32_t start_with(const struct world *world, size_t which)
{
	return start_container(world, test_format("mount --bind %s app", folders[which]));
}

static void end_container(int32_t pid)
{
	ck_assert_int_eq(kill(pid, SIGKILL), 0);
	test_output(NULL, "while [ -e /proc/%d/root ]; do sleep 0.01; done", pid);
}

static const struct datafile_stamp *stamp(struct world *world, int32_t pid, uint16_t misc)
{
	struct datafile_stamp *next = test_alloc(sizeof(*next));

	*next = (struct datafile_stamp){ 1, ++world->time, pid, pid, 0, FIXTURE_USER | misc };
	return next;
}

/* The process @pid runs the program of one of the folders, under the path that all share. */
static void run(struct world *world, int32_t pid, size_t which)
{
	const uint8_t id[20] = { (uint8_t)(which + 1), [19] = 1 };
	struct stat status;
	struct auxflow_text body = { 0 };

	ck_assert_int_eq(stat(test_format("%s/%s/program", world->folder, folders[which]), &status),
			 0);

	uint64_t words[] = { (uint64_t)pid << 32 | (uint32_t)pid,
			     START,
			     4096,
			     CODE_OFFSET,
			     (uint64_t)minor(status.st_dev) << 32 | major(status.st_dev),
			     status.st_ino,
			     0,
			     (uint64_t)MAP_PRIVATE << 32 | PROT_READ | PROT_EXEC };

	if (world->ids == IDS_IN_MAPS) {
		words[4] = sizeof(id);
		memcpy((uint8_t *)&words[4] + 4, id, sizeof(id));
	} else if (world->ids == IDS_IN_HEADER) {
		datafile_build_id(&world->file, -1, FIXTURE_USER, world->path, id, sizeof(id));
	}
	auxflow_text_append(&body, words, sizeof(words));
	datafile_put_name(&body, world->path);
	datafile_record(
		&world->file,
		stamp(world, pid, world->ids == IDS_IN_MAPS ? PERF_RECORD_MISC_MMAP_BUILD_ID : 0),
		PERF_RECORD_MMAP2, body.data, body.length);
	auxflow_text_free(&body);
	datafile_sample(&world->file, stamp(world, pid, 0), START, 0, 1, NULL, 0);
}

static void save(struct world *world)
{
	datafile_save(&world->file, test_format("%s/perf.data", world->folder), DATAFILE_FILE);
	datafile_free(&world->file);
}

/* Each sample's function and the first byte of its code. */
static const char *samples(const struct world *world, const char *command)
{
	return test_output(world->folder,
			   "%s -F ip,sym,insn | awk '{ printf \"%%s:%%s \", $2, $4 }'", command);
}

static const char *decoded(const struct world *world)
{
	return samples(world, "$AUXFLOW script");
}

static void pack(const struct world *world)
{
	test_output(world->folder, "$AUXFLOW pack -o packed");
}

/* The originals are gone by then. A pack of that pack must say the same. */
static void assert_packed(const struct world *world, const char *expected)
{
	test_output(world->folder, "rm -r app one two && cd packed && "
				   "$AUXFLOW pack $(cat args) -o ../again");
	ck_assert_str_eq(samples(world, "cd packed && $AUXFLOW script $(cat args)"), expected);
	ck_assert_str_eq(samples(world, "cd again && $AUXFLOW script $(cat args)"), expected);
}

START_TEST(each_process_gets_its_own_file_and_pack_keeps_them_apart)
{
	for (enum ids ids = NO_IDS_IN_FILES; ids <= IDS_IN_MAPS; ids++) {
		struct world *world = new_world(ids);

		if (!world)
			return;

		int32_t one = start_with(world, 1), two = start_with(world, 2);

		run(world, one, 1);
		run(world, DEAD_PID, 0);
		run(world, two, 2);
		/* A child that has ended is found through its parent. */
		datafile_fork(&world->file, stamp(world, one, 0), DEAD_PID + 1, DEAD_PID + 1);
		run(world, DEAD_PID + 1, 1);
		save(world);
		ck_assert_str_eq(decoded(world), ONE HOST TWO ONE);
		ck_assert_str_eq(test_output(world->folder, "$AUXFLOW doctor --json | "
							    "grep -c '\"name\": \".*/program\"'"),
				 "3\n");
		pack(world);
		end_container(one);
		end_container(two);
		assert_packed(world, ONE HOST TWO ONE);
	}
}

START_TEST(perf_finds_the_same_files_live_and_in_the_pack)
{
	struct world *world = new_world(NO_IDS_RECORDED);

	if (!world)
		return;

	int32_t pid = start_with(world, 1);

	run(world, pid, 1);
	save(world);
	ck_assert_str_eq(decoded(world), ONE);
	/* perf enters the namespace, which takes root. */
	if (!geteuid())
		ck_assert_str_eq(samples(world, "$PERF script"), ONE);
	pack(world);
	end_container(pid);
	assert_packed(world, ONE);
	ck_assert_str_eq(samples(world, "cd packed && $PERF script $(cat args)"), ONE);
}

START_TEST(a_file_that_was_replaced_gives_no_code)
{
	for (enum ids ids = NO_IDS_RECORDED; ids <= IDS_IN_MAPS; ids++) {
		struct world *world = new_world(ids);

		if (!world)
			return;
		run(world, start_with(world, 1), 1);
		run(world, DEAD_PID, 0);
		save(world);
		test_output(world->folder, "cp two/program one/new && mv one/new one/program");

		const char *live = decoded(world);

		ck_assert_str_eq(strchr(live, ':'), ": " HOST);
		pack(world);
		assert_packed(world, live);
	}
}

START_TEST(a_process_that_is_younger_than_the_recording_is_another_one)
{
	struct world *world = new_world(NO_IDS_RECORDED);

	if (!world)
		return;
	run(world, start_with(world, 1), 1);
	save(world);
	ck_assert_str_eq(decoded(world), ONE);
	test_output(world->folder, "touch -d '1 minute ago' perf.data");
	ck_assert_str_eq(decoded(world), HOST);
}

START_TEST(a_symfs_is_not_overruled)
{
	struct world *world = new_world(NO_IDS_RECORDED);

	if (!world)
		return;
	run(world, start_with(world, 1), 1);
	save(world);
	test_output(world->folder, "install -D two/program root%s", world->path);
	ck_assert_str_eq(samples(world, "$AUXFLOW script --symfs=root"), TWO);
}

static void run_jit(struct world *world, int32_t pid)
{
	datafile_mmap2(&world->file, stamp(world, pid, 0),
		       &(struct datafile_map){ pid, pid, START, 4096, 0, "//anon" });
	datafile_sample(&world->file, stamp(world, pid, 0), START, 0, 1, NULL, 0);
}

START_TEST(jit_maps_follow_the_pid_inside_and_no_link)
{
	static const char expected[] = "first: second: [unknown]: ";
	struct world *world = new_world(NO_IDS_RECORDED);
	int32_t pids[3];

	if (!world)
		return;
	test_output(world->folder, "echo '400000 10 secret' >secret");

	const char *const setups[] = { "echo '400000 10 first' >", "echo '400000 10 second' >",
				       test_format("ln -s %s/secret ", world->folder) };

	for (size_t i = 0; i < AUXFLOW_COUNT(pids); i++) {
		pids[i] = start_container(
			world,
			test_format("mount -t tmpfs none /tmp; %s/tmp/perf-1.map", setups[i]));
		run_jit(world, pids[i]);
	}
	save(world);
	ck_assert_str_eq(decoded(world), expected);
	if (!geteuid())
		test_assert_same_as_perf(world->folder,
					 test_format("-F ip,sym,dso --pid=%d,%d", pids[0], pids[1]),
					 0);
	pack(world);
	for (size_t i = 0; i < AUXFLOW_COUNT(pids); i++)
		end_container(pids[i]);
	assert_packed(world, expected);
}

START_TEST(a_damaged_list_of_maps_is_refused)
{
	static const char script[] = "cd packed && $AUXFLOW script $(cat args)";
	struct world *world = new_world(NO_IDS_IN_FILES);

	if (!world)
		return;
	run(world, start_with(world, 1), 1);
	run(world, DEAD_PID, 0);
	save(world);
	pack(world);
	test_output(world->folder, "sed -i 's/$/\\r/' packed/.debug/containers/maps");
	ck_assert_str_eq(samples(world, script), ONE HOST);
	test_output(world->folder, "echo '7 8 xyz /path' >>packed/.debug/containers/maps");
	test_assert_refused(world->folder, script, "maps: it is damaged at \"7 8 xyz /path\"");
	test_output(world->folder, "sed -i '1s/1/2/' packed/.debug/containers/maps");
	test_assert_refused(world->folder, script, "maps: its first line is not");
}

TEST_SUITE("containers", each_process_gets_its_own_file_and_pack_keeps_them_apart,
	   perf_finds_the_same_files_live_and_in_the_pack, a_file_that_was_replaced_gives_no_code,
	   a_process_that_is_younger_than_the_recording_is_another_one, a_symfs_is_not_overruled,
	   jit_maps_follow_the_pid_inside_and_no_link, a_damaged_list_of_maps_is_refused)
