#include "command/handover.h"

#include <auxflow/util.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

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

static void guard_against_loop(const char *path, char *const *words)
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

static int find_perf(char *const *words, char path[PATH_MAX], struct auxflow_error *error)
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

static bool has_exec_path(const char *prefix, char path[PATH_MAX])
{
	static const char *const folders[] = { "libexec/perf-core", "lib/perf-core" };

	for (size_t i = 0; i < AUXFLOW_COUNT(folders); i++)
		if (snprintf(path, PATH_MAX, "%s/%s", prefix, folders[i]) < PATH_MAX &&
		    !access(path, X_OK))
			return true;
	return false;
}

bool perf_exec_path(char path[PATH_MAX])
{
	const char *chosen = getenv("PERF_EXEC_PATH");
	char *no_words[] = { NULL }, perf[PATH_MAX];
	struct auxflow_error ignored;

	if (chosen && *chosen)
		return snprintf(path, PATH_MAX, "%s", chosen) < PATH_MAX;
	if (!find_perf(no_words, path, &ignored) && realpath(path, perf) &&
	    has_exec_path(dirname(dirname(perf)), path))
		return true;
	return has_exec_path("/usr/local", path) || has_exec_path("/usr", path);
}

/* How many words, from this one on, make up an option that perf does not know. */
static size_t own_option_length(char *const *words)
{
	static const char *const names[] = { "--dialect", "--jobs" };
	size_t length = strcspn(words[0], "=");

	for (size_t i = 0; i < AUXFLOW_COUNT(names); i++)
		if (length >= strlen("--di") && !strncmp(words[0], names[i], length))
			return words[0][length] || !words[1] ? 1 : 2;
	/* Any shorter, and it would be inject's --strip. */
	return (length >= strlen("--q") && !strncmp(words[0], "--quiet", length)) ||
	       (length >= strlen("--stric") && !strncmp(words[0], "--strict", length));
}

static char **perf_arguments(char *path, char *const *words, bool strip)
{
	size_t count = 0;

	while (words[count])
		count++;

	char **arguments = calloc(count + 2, sizeof(*arguments));

	if (!arguments)
		return NULL;
	arguments[0] = path;
	for (char **next = arguments + 1; *words;) {
		size_t skipped = strip ? own_option_length(words) : 0;

		strip = strip && strcmp(*words, "--");
		if (!skipped)
			*next++ = *words;
		words += skipped ? skipped : 1;
	}
	return arguments;
}

int handover(char *const *words, const char *job)
{
	struct auxflow_error error;
	char path[PATH_MAX];

	if (find_perf(words, path, &error)) {
		fprintf(stderr, "auxflow: %s needs the real perf: %s\n", job ? job : words[0],
			error.message);
		return EXIT_NO_PERF;
	}
	if (job)
		fprintf(stderr, "auxflow: %s is not trace decoding, so %s does it\n", job, path);

	char **arguments = perf_arguments(path, words, job);

	if (arguments) {
		guard_against_loop(path, arguments + 1);
		execv(path, arguments);
	}
	fprintf(stderr, "auxflow: cannot run %s: %s\n", path, strerror(errno));
	free(arguments);
	return EXIT_NO_PERF;
}

bool handover_print_version(void)
{
	struct auxflow_error error;
	char path[PATH_MAX], option[] = "--version";
	char *arguments[] = { path, option, NULL };
	pid_t child;
	int status;

	if (find_perf(arguments + 1, path, &error))
		return false;
	guard_against_loop(path, arguments + 1);
	fflush(stdout);
	return !posix_spawn(&child, path, NULL, NULL, arguments, environ) &&
	       waitpid(child, &status, 0) == child && !status;
}
