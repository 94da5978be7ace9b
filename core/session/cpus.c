#include "session/cpus.h"

#include <auxflow/base.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Reads up to two numbers. A word such as "max" reads as 0. */
static void read_numbers(const char *folder, const char *name, long long numbers[2])
{
	char path[PATH_MAX], line[64], *rest;
	FILE *file = NULL;

	numbers[0] = numbers[1] = 0;
	if (snprintf(path, sizeof(path), "%s/%s", folder, name) < (int)sizeof(path))
		file = fopen(path, "re");
	if (!file)
		return;
	if (fgets(line, sizeof(line), file)) {
		numbers[0] = strtoll(line, &rest, 10);
		numbers[1] = strtoll(rest, NULL, 10);
	}
	fclose(file);
}

static unsigned quota_of(const char *folder)
{
	long long quota[2], period[2];

	read_numbers(folder, "cpu.max", quota);
	if (quota[0] <= 0) {
		read_numbers(folder, "cpu.cfs_quota_us", quota);
		read_numbers(folder, "cpu.cfs_period_us", period);
		quota[1] = period[0];
	}
	if (quota[0] <= 0 || quota[1] <= 0 || quota[0] / quota[1] >= AUXFLOW_MAX_CPUS)
		return 0;
	return (unsigned)((quota[0] - 1) / quota[1] + 1);
}

static unsigned tighter(unsigned a, unsigned b)
{
	return !a || (b && b < a) ? b : a;
}

/* A line reads "number:controllers:path". Version 2 has no controllers there, and one mount. */
static unsigned quota_of_line(char *line, const char *root)
{
	char *controllers = strchr(line, ':');
	char *group = controllers ? strchr(++controllers, ':') : NULL;
	char folder[PATH_MAX];
	unsigned least = 0;

	if (!group)
		return 0;
	*group++ = '\0';
	group[strcspn(group, "\n")] = '\0';
	if (*controllers && !strstr(controllers, "cpu"))
		return 0;
	for (char *cut = group + strlen(group); cut; cut = strrchr(group, '/')) {
		*cut = '\0';
		if (snprintf(folder, sizeof(folder), "%s/%s%s", root, controllers, group) <
		    (int)sizeof(folder))
			least = tighter(least, quota_of(folder));
	}
	return least;
}

unsigned cpus_in_quota(const char *membership, const char *root)
{
	FILE *file = fopen(membership, "re");
	char line[PATH_MAX];
	unsigned least = 0;

	if (!file)
		return 0;
	while (fgets(line, sizeof(line), file))
		least = tighter(least, quota_of_line(line, root));
	fclose(file);
	return least;
}

unsigned cpus_available(void)
{
	cpu_set_t sets[AUXFLOW_MAX_CPUS / CPU_SETSIZE];

	if (sched_getaffinity(0, sizeof(sets), sets))
		return 1;
	return tighter((unsigned)CPU_COUNT_S(sizeof(sets), sets),
		       cpus_in_quota("/proc/self/cgroup", "/sys/fs/cgroup"));
}
