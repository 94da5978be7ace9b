#include "options/real_perf.h"

#include <auxflow/util.h>
#include <fcntl.h>
#include <inttypes.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define VERSION_PREFIX "perf version "
#define ATTEMPT_SIZE 40

/* Every build of this program holds these bytes, so they also give away a copy of it. */
static const char own_mark[] = "AUXFLOW_PERF";

/* Describes the last attempt to run perf, for a wrapper script may lead back here. */
static const char loop_guard[] = "AUXFLOW_HANDED_OVER";

static bool is_auxflow(const char *path, size_t size)
{
	int descriptor = open(path, O_RDONLY | O_CLOEXEC);

	if (descriptor < 0)
		return false;

	void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0);

	close(descriptor);
	if (bytes == MAP_FAILED)
		return false;

	bool marked = memmem(bytes, size, own_mark, sizeof(own_mark));

	munmap(bytes, size);
	return marked;
}

static void describe_attempt(char text[ATTEMPT_SIZE], pid_t pid, const char *path,
			     char *const *words)
{
	uint64_t hash = auxflow_hash_bytes(0, path, strlen(path));

	for (; *words; words++)
		hash = auxflow_hash_bytes(hash, *words, strlen(*words));
	snprintf(text, ATTEMPT_SIZE, "%d:%" PRIx64, (int)pid, hash);
}

void real_perf_guard(const char *path, char *const *words)
{
	char attempt[ATTEMPT_SIZE];

	describe_attempt(attempt, getpid(), path, words);
	setenv(loop_guard, attempt, 1);
}

/* Whether we are running because this process, or its parent, made just this attempt. */
static bool led_back_here(const char *path, char *const *words)
{
	const char *guard = getenv(loop_guard);
	char own[ATTEMPT_SIZE], parents[ATTEMPT_SIZE];

	describe_attempt(own, getpid(), path, words);
	describe_attempt(parents, getppid(), path, words);
	return guard && (!strcmp(guard, own) || !strcmp(guard, parents));
}

static bool is_real_perf(const char *path, char *const *words)
{
	struct stat status;

	return !stat(path, &status) && S_ISREG(status.st_mode) && !access(path, X_OK) &&
	       !is_auxflow(path, (size_t)status.st_size) && !led_back_here(path, words);
}

static bool search_path(const char *name, char *const *words, char path[PATH_MAX])
{
	for (const char *folder = getenv("PATH"); folder;) {
		int length = (int)strcspn(folder, ":");

		snprintf(path, PATH_MAX, "%.*s/%s", length ? length : 1, length ? folder : ".",
			 name);
		if (is_real_perf(path, words))
			return true;
		folder = folder[length] ? folder + length + 1 : NULL;
	}
	return false;
}

int real_perf_find(char *const *words, char path[PATH_MAX], struct auxflow_error *error)
{
	const char *chosen = getenv(own_mark);

	if (!chosen || !*chosen) {
		if (search_path("perf", words, path))
			return 0;
		return auxflow_fail(error, "there is no perf in PATH; install it or set %s",
				    own_mark);
	}
	snprintf(path, PATH_MAX, "%s", chosen);
	if (strchr(chosen, '/') ? is_real_perf(path, words) : search_path(chosen, words, path))
		return 0;
	return auxflow_fail(error, "%s=%s is no program, or is auxflow itself", own_mark, chosen);
}

bool real_perf_was_sought(void)
{
	return getenv(loop_guard);
}

/* Our standard input may hold the recording, and Ubuntu's wrapper complains on standard error. */
static pid_t spawn_into(int output, char *const *arguments)
{
	posix_spawn_file_actions_t actions;
	pid_t child;

	if (posix_spawn_file_actions_init(&actions))
		return -1;
	if (posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO) ||
	    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0) ||
	    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0) ||
	    posix_spawn(&child, arguments[0], &actions, NULL, arguments, environ))
		child = -1;
	posix_spawn_file_actions_destroy(&actions);
	return child;
}

/* The guard that we were started with must survive, for a hand-over may follow. */
static pid_t spawn_guarded(int output, char *const *arguments)
{
	const char *guard = getenv(loop_guard);
	char inherited[ATTEMPT_SIZE];

	snprintf(inherited, sizeof(inherited), "%s", guard ? guard : "");
	real_perf_guard(arguments[0], arguments + 1);

	pid_t child = spawn_into(output, arguments);

	if (*inherited)
		setenv(loop_guard, inherited, 1);
	else
		unsetenv(loop_guard);
	return child;
}

bool real_perf_version(char line[PERF_VERSION_SIZE])
{
	struct auxflow_error ignored;
	char path[PATH_MAX], option[] = "--version";
	char *arguments[] = { path, option, NULL };

	if (real_perf_find(arguments + 1, path, &ignored))
		return false;

	int output = memfd_create("version", MFD_CLOEXEC);
	int status = 0;
	pid_t child = output < 0 ? -1 : spawn_guarded(output, arguments);

	memset(line, 0, PERF_VERSION_SIZE);
	/* If SIGCHLD is ignored, this waits all the same, but gives no status. */
	if (child > 0)
		waitpid(child, &status, 0);
	if (child > 0 && !status && pread(output, line, PERF_VERSION_SIZE - 1, 0) > 0)
		line[strcspn(line, "\n")] = '\0';
	if (output >= 0)
		close(output);
	return *line && strncmp(line, "auxflow ", strlen("auxflow "));
}

bool real_perf_release(struct perf_release *release)
{
	char line[PERF_VERSION_SIZE], *end;

	if (!real_perf_version(line) || strncmp(line, VERSION_PREFIX, strlen(VERSION_PREFIX)))
		return false;
	release->major = strtoul(line + strlen(VERSION_PREFIX), &end, 10);
	release->minor = *end == '.' ? strtoul(end + 1, NULL, 10) : 0;
	return release->major;
}
