/* Files from debuginfod. Every server here is started by its test, and listens on loopback. */
#include "commands/small_recordings.h"
#include "machine/small_kernel.h"

#include <netinet/in.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#define SCRIPT AUXFLOW " script --itrace=cre -F +addr "
#define FROM_SERVER SCRIPT "--symfs=empty "
#define WARNING "warning: debuginfod: "

/* The cache is new, and stays for the commands that follow. */
static void use_port(const char *folder, const char *port)
{
	setenv("DEBUGINFOD_URLS", test_format("http://127.0.0.1:%s", port), 1);
	setenv("DEBUGINFOD_CACHE_PATH", test_format("%s/cache", folder), 1);
	setenv("no_proxy", "127.0.0.1", 1);
	test_output(folder, "mkdir -p empty");
}

/* Returns true in a child that ends with the test. */
static bool fork_server(const char *folder)
{
	pid_t child = fork();

	ck_assert_int_ge(child, 0);
	if (!child && (prctl(PR_SET_PDEATHSIG, SIGKILL) || chdir(folder)))
		_exit(EXIT_FAILURE);
	return !child;
}

/* Serves what is below @files, and returns once it has looked at them all. */
static void start_debuginfod(const char *folder, const char *files)
{
	const char *work = test_directory();

	unsetenv("DEBUGINFOD_URLS");
	if (fork_server(work)) {
		setenv("LD_PRELOAD", BUILD_ROOT "/tests/files/loopback.so", 1);
		setenv("HOME", work, 1);
		if (freopen("log", "w", stderr) && freopen("/dev/null", "w", stdout))
			execlp("debuginfod", "debuginfod", "-F", "-c1", "-d",
			       ":memory:", test_format("%s/%s", folder, files), NULL);
		_exit(EXIT_FAILURE);
	}
	use_port(folder,
		 test_output(work, "for try in $(seq 600); do [ -s port ] && exec cat port; "
				   "sleep 0.05; done; cat log >&2; false"));
	test_output(folder,
		    "count=$(find %s -type f | wc -l); for try in $(seq 600); do "
		    "exec 3<>/dev/tcp/127.0.0.1/$(cat %s/port) && "
		    "printf 'GET /metrics HTTP/1.0\\r\\n\\r\\n' >&3 && metrics=$(cat <&3) && "
		    "grep -qx \"thread_work_total{role=.scan.} $count\" <<<$metrics && "
		    "grep -qx 'thread_busy{role=.scan.} 0' <<<$metrics && exit; "
		    "sleep 0.05; done; cat %s/log >&2; false",
		    files, work, work);
}

/* Until it listens, connections are refused. */
static int take_port(const char *folder)
{
	struct sockaddr_in address = { AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	socklen_t size = sizeof(address);
	int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

	ck_assert_int_eq(bind(listener, (struct sockaddr *)&address, size), 0);
	ck_assert_int_eq(getsockname(listener, (struct sockaddr *)&address, &size), 0);
	use_port(folder, test_format("%d", ntohs(address.sin_port)));
	return listener;
}

/* Each request is a line in "requests". Then the shell runs @answer, whose output is sent. */
static void start_stand_in(const char *folder, const char *answer)
{
	int listener = take_port(folder);
	const char *command = test_format("sed -n '1p;/^\\r$/q' >>requests; %s", answer);

	ck_assert_int_eq(listen(listener, 8), 0);
	test_output(folder, ": >requests");
	if (!fork_server(folder))
		return;
	for (int peer; (peer = accept(listener, NULL, NULL)) >= 0; close(peer)) {
		if (fork())
			continue;
		dup2(peer, STDIN_FILENO);
		dup2(peer, STDOUT_FILENO);
		execl("/bin/sh", "sh", "-c", command, NULL);
		_exit(EXIT_FAILURE);
	}
	_exit(EXIT_FAILURE);
}

#define NOT_FOUND "printf 'HTTP/1.0 404 Not Found\\r\\n\\r\\n'"
#define SILENCE "cat >/dev/null"
#define SEND(file)                                                                                 \
	"printf 'HTTP/1.0 200 OK\\r\\nContent-Length: %d\\r\\n\\r\\n' $(wc -c <" file "); "        \
	"cat " file

static size_t count_requests(const char *folder)
{
	return test_count(test_output(folder, "cat requests"), "GET ");
}

START_TEST(an_empty_symfs_decodes_as_the_files_do)
{
	const char *folder = small_recording_with_root();
	const char *expected = test_output(folder, SCRIPT "--symfs=root");

	start_debuginfod(folder, "root");
	test_assert_contains(expected, "main+0x");
	test_assert_same_text(expected, test_output(folder, FROM_SERVER "--strict --jobs=4"));
	test_output(folder, AUXFLOW " pack --symfs=empty --strict -o packed");
	unsetenv("DEBUGINFOD_URLS");
	test_assert_same_text(expected, test_output(folder, "cd packed && " SCRIPT "$(cat args)"));
	test_assert_refused(folder, FROM_SERVER "--strict", "A file is missing");
}

START_TEST(names_lines_and_inlined_frames_come_from_its_debug_files)
{
	static const char lines[] = AUXFLOW " script --itrace=i7ig -F ip,sym,srcline --inline "
					    "--dsos=calls --strict --symfs=";
	const char *folder = small_recording_with_root();
	const char *expected = test_output(folder, "%sroot", lines);

	test_assert_contains(expected, "calls.c:");
	test_output(folder, "mkdir served && objcopy --only-keep-debug root" CALLS_PROGRAM
			    " served/first && cp served/first second && "
			    "dwz -m served/shared -M /nowhere/shared served/first second && "
			    "cp -r root stripped && strip stripped" CALLS_PROGRAM
			    " && objcopy -R '.debug*' root" CALLS_PROGRAM);
	start_debuginfod(folder, "served");
	test_assert_same_text(expected, test_output(folder, "%sstripped", lines));
	test_assert_same_text(expected, test_output(folder, "%sroot", lines));
	ck_assert_str_eq(test_output(folder, "find cache -name debuginfo -size +0 | wc -l"), "2\n");
}

START_TEST(a_stale_file_is_replaced_by_the_recorded_build)
{
	const char *folder = small_recording_with_root();
	const char *expected = test_output(folder, SCRIPT "--symfs=root");

	test_output(folder, "mkdir served && mv root" CALLS_PROGRAM " served && "
			    "cp " BUILD_ROOT "/programs/threads root" CALLS_PROGRAM);
	start_debuginfod(folder, "served");
	test_assert_same_text(expected, test_output(folder, SCRIPT "--symfs=root --strict"));
}

static const char *name_kernel_address(const char *served, bool excludes_kernel)
{
	struct perf_event_attr attr = { .exclude_kernel = excludes_kernel };
	const struct auxflow_event event = { .attr = &attr }, *events[] = { &event };
	struct fixture *fixture = open_kernel((struct auxflow_image_options){ 0 }, "rm vmlinux");

	fixture->recording.events = events;
	fixture->recording.event_count = 1;
	fixture_identify(fixture, FIXTURE_KERNEL, "[kernel.kallsyms]", served);
	map_kernel(fixture, FIXTURE_KERNEL, -1, "[kernel.kallsyms]_text");

	const char *answer =
		test_format("%s %s", fixture_sample(fixture, FIXTURE_KERNEL, TEXT + 65),
			    fixture_code(fixture, FIXTURE_KERNEL, TEXT + 128, 2));

	fixture_close(fixture);
	return answer;
}

START_TEST(a_kernel_is_downloaded_only_if_it_was_recorded)
{
	struct fixture *built = open_kernel((struct auxflow_image_options){ 0 }, "true");
	const char *folder = built->folder, *vmlinux = test_format("%s/vmlinux", folder);

	fixture_close(built);
	start_stand_in(folder, SEND("vmlinux"));
	test_assert_contains(name_kernel_address(vmlinux, true), "[unknown]");
	ck_assert_uint_eq(count_requests(folder), 0);
	test_assert_contains(name_kernel_address(vmlinux, false), "helper+0x1");
	test_assert_contains(name_kernel_address(vmlinux, false), " 9292");
	ck_assert_uint_eq(count_requests(folder), 1);
}

START_TEST(a_short_build_id_is_asked_for_without_its_padding)
{
	const uint8_t id[20] = { 1, 2, 3, 4, 5, 6, 7, 8 };
	const char *folder = small_recording_with_build_id("/gone", id);

	wrap_small_code(folder, "0102030405060708", "served");
	start_stand_in(folder, SEND("served"));
	test_output(folder, FROM_SERVER "--strict");
	test_assert_contains(test_output(folder, "cat requests"),
			     "/buildid/0102030405060708/executable");
}

/* The run goes on as without a server. Returns its standard error, which has one warning. */
static const char *assert_one_warning(const char *folder, const char *cause)
{
	struct test_outcome run = test_run(folder, "DEBUGINFOD_TIMEOUT=1 " FROM_SERVER "--jobs=4");

	ck_assert_int_eq(run.status, 0);
	test_assert_same_text(test_output(folder, "DEBUGINFOD_URLS= " FROM_SERVER), run.out);
	ck_assert_msg(test_count(run.err, WARNING) == 1, "%s", run.err);
	test_assert_contains(run.err, cause);
	return run.err;
}

START_TEST(a_server_that_is_down_or_slow_costs_one_timeout_and_one_message)
{
	const char *folder = small_recording_with_root();

	take_port(folder);
	test_assert_contains(assert_one_warning(folder, "Connection refused"),
			     "sought at $DEBUGINFOD_URLS/buildid/");
	start_stand_in(folder, SILENCE);
	assert_one_warning(folder, "too slow");
	ck_assert_uint_eq(count_requests(folder), 1);
	start_stand_in(folder, "sleep 0.5; " NOT_FOUND);
	assert_one_warning(folder, "too slow");
	ck_assert_uint_le(count_requests(folder), 2);
}

/* The first answer leaves one second of five, and the second request is watched for four. */
START_TEST(a_request_waits_only_for_what_is_left_of_the_timeout)
{
	const char *folder = small_recording_with_root();

	start_stand_in(folder, "if mkdir first 2>/dev/null; then sleep 4; " NOT_FOUND "; else "
			       "timeout 4 " SILENCE " || echo waited >>requests; fi");

	struct test_outcome run = test_run(folder, "DEBUGINFOD_TIMEOUT=5 " FROM_SERVER);

	ck_assert_uint_eq(test_count(run.err, WARNING "the server is too slow"), 1);
	ck_assert_uint_le(count_requests(folder), 2);
	ck_assert_uint_eq(test_count(test_output(folder, "cat requests"), "waited"), 0);
}

START_TEST(a_slow_server_of_wrong_files_is_given_up_too)
{
	const char *folder = small_recording_with_root();

	test_output(folder, "echo '<html>' >page");
	start_stand_in(folder, "sleep 0.5; " SEND("page"));
	assert_one_warning(folder, WARNING);
	ck_assert_uint_le(count_requests(folder), 2);
}

START_TEST(earlier_downloads_are_used_after_the_server_has_been_given_up)
{
	const char *folder = small_recording_with_root();
	const char *expected = test_output(folder, SCRIPT "--symfs=root");

	/* The dynamic linker runs first, and asking for its debug file takes the timeout. */
	start_debuginfod(folder, "root");
	test_output(folder, FROM_SERVER "&& find cache -name debuginfo -size 0 -delete");
	start_stand_in(folder, SILENCE);
	test_assert_same_text(expected,
			      test_output(folder, "DEBUGINFOD_TIMEOUT=1 " FROM_SERVER "--strict"));
	ck_assert_uint_eq(count_requests(folder), 1);
}

START_TEST(a_wrong_answer_is_neither_used_nor_kept)
{
	const char *folder = small_recording_with_root();

	test_output(folder, "cp " BUILD_ROOT "/programs/threads other && echo '<html>' >page");
	start_stand_in(folder, SEND("other"));
	assert_one_warning(folder, "it has build id");
	start_stand_in(folder, SEND("page"));
	assert_one_warning(folder, "it has no build id");
	ck_assert_str_eq(test_output(folder, "find cache -mindepth 2 -type f"), "");

	test_output(folder, "objcopy --only-keep-debug root" CALLS_PROGRAM " debug && "
			    "rm root" CALLS_PROGRAM);
	start_stand_in(folder, SEND("debug"));
	test_assert_refused(folder, SCRIPT "--symfs=root --strict", "A file is missing");
}

START_TEST(the_library_is_loaded_only_when_a_file_is_missing_and_a_server_named)
{
	static const char loads[] =
		"LD_DEBUG=files " AUXFLOW " script --itrace=e --symfs=%s 2>&1 | "
		"{ grep -c 'file=lib\\(debuginfod\\|curl\\)' || true; }";
	const char *folder = small_recording_with_root();

	take_port(folder);
	ck_assert_str_ne(test_output(folder, loads, "empty"), "0\n");
	ck_assert_str_eq(test_output(folder, loads, "root"), "0\n");
	unsetenv("DEBUGINFOD_URLS");
	ck_assert_str_eq(test_output(folder, loads, "empty"), "0\n");
}

static const char *on_a_terminal(const char *folder, const char *command)
{
	return test_output(folder,
			   "rm -rf cache; python3 -c 'import pty, sys; pty.spawn(sys.argv[1:])' "
			   "sh -c '%s'",
			   command);
}

START_TEST(progress_shows_on_a_terminal_and_nowhere_else)
{
	const uint8_t id[20] = { 1, [19] = 2 };
	const char *folder = small_recording_with_build_id("/gone", id);
	static const char shown[] = "auxflow: debuginfod: gone, 0% of 0.0 MB\r";

	wrap_small_code(folder, "0100000000000000000000000000000000000002", "served");
	start_stand_in(folder, SEND("served") " | { dd bs=1 count=8 status=none; sleep 0.2; "
					      "dd bs=1 count=8 status=none; sleep 0.2; cat; }");

	const char *screen = on_a_terminal(folder, FROM_SERVER ">out");

	test_assert_contains(screen, shown);
	ck_assert_str_eq(strrchr(screen, '\r'), "\r\033[K");
	test_assert_contains(on_a_terminal(folder, "PAGER=wc " FROM_SERVER), shown);
	ck_assert_str_eq(on_a_terminal(folder, FROM_SERVER ">out 2>&1"), "");
	ck_assert_str_eq(test_output(folder, "rm -r cache; " FROM_SERVER "2>&1 >out"), "");
}

TEST_SUITE("debuginfod", an_empty_symfs_decodes_as_the_files_do,
	   names_lines_and_inlined_frames_come_from_its_debug_files,
	   a_stale_file_is_replaced_by_the_recorded_build,
	   a_kernel_is_downloaded_only_if_it_was_recorded,
	   a_short_build_id_is_asked_for_without_its_padding,
	   a_server_that_is_down_or_slow_costs_one_timeout_and_one_message,
	   a_request_waits_only_for_what_is_left_of_the_timeout,
	   a_slow_server_of_wrong_files_is_given_up_too,
	   earlier_downloads_are_used_after_the_server_has_been_given_up,
	   a_wrong_answer_is_neither_used_nor_kept,
	   the_library_is_loaded_only_when_a_file_is_missing_and_a_server_named,
	   progress_shows_on_a_terminal_and_nowhere_else)
