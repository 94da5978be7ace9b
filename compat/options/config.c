#include "options/config.h"

#include <auxflow/output.h>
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

static void read_line(struct perf_config *config, char *line, char section[LONGEST_KEY])
{
	char *rest = clean(line);
	char key[2 * LONGEST_KEY];

	if (*rest == '[') {
		rest++;
		snprintf(section, LONGEST_KEY, "%s", strsep(&rest, "]"));
	}
	if (!rest)
		return;

	const char *name = clean(strsep(&rest, "="));

	snprintf(key, sizeof(key), "%s.%.200s", section, name);
	set(config, key, rest ? rest + strspn(rest, " \t") : NULL);
}

static void read_file(struct perf_config *config, const char *path)
{
	FILE *file = fopen(path, "re");
	char section[LONGEST_KEY] = "";
	char *line = NULL;
	size_t capacity = 0;

	if (!file)
		return;
	auxflow_input_note(path, 0);
	while (getline(&line, &capacity, file) > 0)
		read_line(config, line, section);
	free(line);
	fclose(file);
}

void perf_config_read(struct perf_config *config)
{
	const char *only = getenv("PERF_CONFIG"), *home = getenv("HOME");
	char path[PATH_MAX];
	struct stat status;

	*config = (struct perf_config){ 0 };
	if (only) {
		read_file(config, only);
		return;
	}
	if (!environment_says("PERF_CONFIG_NOSYSTEM"))
		read_file(config, "/etc/perfconfig");
	if (!home || environment_says("PERF_CONFIG_NOGLOBAL"))
		return;
	snprintf(path, sizeof(path), "%s/.perfconfig", home);
	if (!stat(path, &status) && (!status.st_uid || status.st_uid == geteuid()))
		read_file(config, path);
}
