#include "command/handover.h"

#include "options/real_perf.h"
#include <auxflow/util.h>
#include <errno.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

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
	if (!real_perf_find(no_words, path, &ignored) && realpath(path, perf) &&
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

	if (real_perf_find(words, path, &error)) {
		fprintf(stderr, "auxflow: %s needs the real perf: %s\n", job ? job : words[0],
			error.message);
		return EXIT_NO_PERF;
	}
	if (job)
		fprintf(stderr, "auxflow: %s is not trace decoding, so %s does it\n", job, path);

	char **arguments = perf_arguments(path, words, job);

	if (arguments) {
		real_perf_guard(path, arguments + 1);
		execv(path, arguments);
	}
	fprintf(stderr, "auxflow: cannot run %s: %s\n", path, strerror(errno));
	free(arguments);
	return EXIT_NO_PERF;
}
