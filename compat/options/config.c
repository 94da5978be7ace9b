#include "options/config.h"

#include "options/lines.h"
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define LONGEST_KEY 256

/* A key without a value is true. */
static bool is_true(const char *value)
{
	return !value || !strcasecmp(value, "true") || !strcasecmp(value, "yes") ||
	       !strcasecmp(value, "on") || strtol(value, NULL, 0);
}

static bool environment_says(const char *name)
{
	const char *value = getenv(name);

	return value && is_true(value);
}

static uint32_t read_count(const char *value)
{
	static const char multiples[] = "kmg";
	char *end;
	unsigned long count = strtoul(value, &end, 0);
	const char *multiple = *end ? strchr(multiples, tolower((unsigned char)*end)) : NULL;

	return (uint32_t)(multiple ? count << 10 * (multiple - multiples + 1) : count);
}

static void set(struct perf_config *config, const char *key, const char *value)
{
	if (!strcasecmp(key, "intel-pt.mispred-all"))
		config->mispredict_all = is_true(value);
	else if (!strcasecmp(key, "pager.script"))
		config->no_pager = !is_true(value);
	else if (value && !strcasecmp(key, "intel-pt.max-loops"))
		config->max_loops = read_count(value);
	else if (value && !strcasecmp(key, "call-graph.order"))
		config->callers_first = !strcmp(value, "caller");
	else if (value && !strcasecmp(key, "buildid.dir"))
		snprintf(config->build_id_cache, sizeof(config->build_id_cache), "%s", value);
}

/* Takes the comment, the quotes and the outer spaces off @text, in place. */
static char *clean(char *text)
{
	char *kept = text, *end = text;
	bool quoted = false;

	for (const char *next = text + strspn(text, " \t"); *next; next++) {
		if (!quoted && (*next == '#' || *next == ';'))
			break;
		if (*next == '"') {
			quoted = !quoted;
			continue;
		}
		if (*next == '\\' && next[1])
			next++;
		*kept++ = *next;
		if (quoted || !isspace((unsigned char)*next))
			end = kept;
	}
	*end = '\0';
	return text;
}

struct reading {
	struct perf_config *config;
	char section[LONGEST_KEY];
};

static int read_line(void *argument, char *line, struct auxflow_error *error)
{
	struct reading *reading = argument;
	char *rest = clean(line);
	char key[2 * LONGEST_KEY];

	if (*rest == '[') {
		rest++;
		snprintf(reading->section, LONGEST_KEY, "%s", strsep(&rest, "]"));
	}
	if (!rest)
		return 0;

	const char *name = clean(strsep(&rest, "="));

	snprintf(key, sizeof(key), "%s.%.200s", reading->section, name);
	set(reading->config, key, rest ? rest + strspn(rest, " \t") : NULL);
	return 0;
}

/* As in perf, a file that may not be read is as good as none. */
static int read_file(struct perf_config *config, const char *path, struct auxflow_error *error)
{
	if (access(path, R_OK))
		return 0;
	return lines_read(path, read_line, &(struct reading){ .config = config }, error);
}

int perf_config_read(struct perf_config *config, struct auxflow_error *error)
{
	const char *only = getenv("PERF_CONFIG"), *home = getenv("HOME");
	char path[PATH_MAX];
	struct stat status;

	*config = (struct perf_config){ 0 };
	if (only)
		return read_file(config, only, error);
	if (!environment_says("PERF_CONFIG_NOSYSTEM") &&
	    read_file(config, "/etc/perfconfig", error))
		return -1;
	if (!home || environment_says("PERF_CONFIG_NOGLOBAL"))
		return 0;
	snprintf(path, sizeof(path), "%s/.perfconfig", home);
	if (stat(path, &status))
		return 0;
	if (!status.st_uid || status.st_uid == geteuid())
		return read_file(config, path, error);
	auxflow_warn("%s: another user owns it, so it is not read", path);
	return 0;
}
