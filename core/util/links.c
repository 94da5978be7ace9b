#include "util/links.h"

#include <auxflow/output.h>
#include <errno.h>
#include <limits.h>
#include <private/host.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* As many as the kernel follows. */
#define MOST_LINKS 40

static size_t folder_length(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? (size_t)(slash + 1 - path) : 0;
}

static bool names_descriptor(const char *link)
{
	char folder[PATH_MAX], found[PATH_MAX], own[PATH_MAX];

	snprintf(folder, PATH_MAX, "%.*s.", (int)folder_length(link), link);
	return realpath(folder, found) &&
	       ((realpath("/proc/self/fd", own) && strcmp(found, own) == 0) ||
		(realpath("/proc/thread-self/fd", own) && strcmp(found, own) == 0));
}

/* Puts @text in @path from @start on. A final slash would hide that the last part is a link. */
static bool put_end(char path[PATH_MAX], size_t start, const char *text, size_t length)
{
	while (length > 1 && text[length - 1] == '/')
		length--;
	errno = ENAMETOOLONG;
	if (start + length >= PATH_MAX)
		return false;
	memcpy(path + start, text, length);
	path[start + length] = '\0';
	return true;
}

/* Returns 0 at a name that is no link, 1 at one that stands for a descriptor, or -1 with errno. */
static int follow(const char *path, char target[PATH_MAX])
{
	char text[PATH_MAX];

	if (!put_end(target, 0, path, strlen(path)))
		return -1;
	for (int i = 0; i <= MOST_LINKS; i++) {
		ssize_t length = readlink(target, text, sizeof(text));

		if (length <= 0)
			return 0;
		if (names_descriptor(target))
			return 1;
		if (!put_end(target, *text == '/' ? 0 : folder_length(target), text,
			     (size_t)length))
			return -1;
	}
	errno = ELOOP;
	return -1;
}

int auxflow_output_target(const char *path, char *target, size_t size, struct auxflow_error *error)
{
	char found[PATH_MAX];

	if (follow(path, found) >= 0) {
		errno = ENAMETOOLONG;
		if ((size_t)snprintf(target, size, "%s", found) < size)
			return 0;
	}
	return auxflow_output_fail(path, "create it", error);
}

int links_descriptor(const char *path)
{
	char target[PATH_MAX];

	return follow(path, target) > 0 ? (int)strtol(target + folder_length(target), NULL, 10)
					: -1;
}
