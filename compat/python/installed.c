#include "python/installed.h"

#include "python/paths.h"
#include <auxflow/util.h>
#include <ctype.h>
#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define SUFFIX "-report"
#define USAGE_WIDTH 36

/* What a shell script says of itself in comments. */
struct description {
	char arguments[256], summary[256];
};

static void put_literal(struct auxflow_text *pattern, const char *text)
{
	for (; *text; text++)
		auxflow_text_printf(pattern, strchr("*?[\\", *text) ? "\\%c" : "%c", *text);
}

/* In the order of their folders' entries, as perf meets them. @name is NULL for all. */
static int find_reports(const char *name, glob_t *found, struct auxflow_error *error)
{
	struct auxflow_text pattern = { 0 };
	char folder[PATH_MAX];

	*found = (glob_t){ 0 };
	if (!python_exec_path(folder))
		return 0;
	setenv("PERF_EXEC_PATH", folder, 1);
	put_literal(&pattern, folder);
	auxflow_text_string(&pattern, name ? "/scripts/*/bin/" : "/scripts/*/bin/?*");
	put_literal(&pattern, name ? name : "");
	auxflow_text_append(&pattern, SUFFIX, sizeof(SUFFIX));

	bool failed =
		pattern.failed || glob(pattern.data, GLOB_NOSORT, NULL, found) == GLOB_NOSPACE;

	auxflow_text_free(&pattern);
	return failed ? auxflow_out_of_memory(error) : 0;
}

static const char *after_spaces(const char *text)
{
	while (isspace((unsigned char)*text))
		text++;
	return text;
}

static void take_value(const char *comment, const char *key, char *value, size_t size)
{
	if (strncmp(comment, key, strlen(key)) != 0)
		return;
	comment = after_spaces(comment + strlen(key));
	snprintf(value, size, "%.*s", (int)strcspn(comment, "\n"), comment);
}

static void describe(const char *path, struct description *description)
{
	FILE *file = fopen(path, "re");
	char line[BUFSIZ];

	if (!file)
		return;
	while (fgets(line, sizeof(line), file)) {
		const char *text = after_spaces(line);

		if (*text != '#')
			continue;
		text = after_spaces(text + 1);
		take_value(text, "args:", description->arguments, sizeof(description->arguments));
		take_value(text, "description:", description->summary,
			   sizeof(description->summary));
	}
	fclose(file);
}

/* Scripts of one name in several languages share a line. */
static void list_report(const glob_t *found, size_t index)
{
	const char *name = basename(found->gl_pathv[index]);
	struct description description = { 0 };

	for (size_t i = 0; i < found->gl_pathc; i++) {
		if (strcasecmp(name, basename(found->gl_pathv[i])) != 0)
			continue;
		if (i < index)
			return;
		describe(found->gl_pathv[i], &description);
	}

	int length = (int)(strlen(name) - strlen(SUFFIX));
	int width = length < USAGE_WIDTH ? USAGE_WIDTH - length - 1 : 0;

	printf("  %.*s %-*s %s\n", length, name, width, description.arguments, description.summary);
}

int installed_scripts_list(struct auxflow_error *error)
{
	glob_t found;

	if (find_reports(NULL, &found, error))
		return -1;
	puts("List of available trace scripts:");
	for (size_t i = 0; i < found.gl_pathc; i++)
		list_report(&found, i);
	globfree(&found);
	return 0;
}

bool asks_for_report(char *const *words)
{
	return words[0] && words[1] && strlen(words[0]) >= strlen("rep") &&
	       !strncmp(words[0], "report", strlen(words[0]));
}

/* Becomes a shell that runs @command, with @name as $0, this program as $1, and then @words. */
static int run_shell(char *command, char *name, char *const *words, struct auxflow_error *error)
{
	char shell[] = "/bin/sh", option[] = "-c", self[PATH_MAX];
	char *start[] = { shell, option, command, name, self };
	size_t count = 0;

	while (words[count])
		count++;

	char **arguments = calloc(AUXFLOW_COUNT(start) + count + 1, sizeof(*arguments));

	if (arguments && realpath("/proc/self/exe", self)) {
		memcpy(arguments, start, sizeof(start));
		memcpy(arguments + AUXFLOW_COUNT(start), words, count * sizeof(*words));
		execv(shell, arguments);
	}
	auxflow_fail(error, "cannot run %s: %s", name, strerror(errno));
	free(arguments);
	return -1;
}

int installed_scripts_report(char *const *words, const struct dialect *dialect,
			     struct auxflow_error *error)
{
	/* The shell script calls "perf script", which must not decode a trace for us. */
	char command[] = "auxflow=$1; shift; perf() { \"$auxflow\" \"$@\"; }; . \"$0\"";
	glob_t found;

	if (find_reports(words[1], &found, error))
		return -1;
	setenv("AUXFLOW_DIALECT", dialect->name, 1);
	if (found.gl_pathc)
		run_shell(command, found.gl_pathv[0], words + 2, error);
	else
		auxflow_fail(error, "no script named '%s' is installed; -l lists them", words[1]);
	globfree(&found);
	return -1;
}

bool asks_for_live_trace(char *const *words)
{
	if (!words[0] || asks_for_report(words) || !strncmp(words[0], "record", strlen(words[0])))
		return false;
	while (*++words)
		if (strstr(*words, "intel_pt") || strstr(*words, "intel_bts"))
			return true;
	return false;
}

int installed_scripts_trace_live(char *const *words, const struct dialect *dialect,
				 struct auxflow_error *error)
{
	char command[] = "auxflow=$1; shift; \"$auxflow\" script record \"$0\" -q -o - \"$@\" | "
			 "\"$auxflow\" script report \"$0\" -i -";

	setenv("AUXFLOW_DIALECT", dialect->name, 1);
	return run_shell(command, words[0], words + 1, error);
}
