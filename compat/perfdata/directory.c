#include "perfdata/directory.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

struct walk {
	int open_flags;
	member_visitor *visit;
	void *argument;
};

static bool matches(const char *name, const char *pattern)
{
	return fnmatch(pattern, name, 0) == 0;
}

static bool is_perfs(const char *name)
{
	return strcmp(name, "data") == 0 || matches(name, "data.*") || strcmp(name, "kcore") == 0 ||
	       strcmp(name, "kallsyms") == 0 || strcmp(name, "modules") == 0 ||
	       matches(name, KERNEL_FOLDER "*");
}

static int walk_folder(const struct walk *walk, const char *path, bool is_top)
{
	_Alignas(struct dirent64) char entries[4096];
	int folder = open(path, walk->open_flags), result = 0;

	if (folder < 0)
		return 0;
	/* opendir() can run out of memory, and a member that is missed would go unprotected. */
	for (ssize_t size; !result && (size = getdents64(folder, entries, sizeof(entries))) > 0;) {
		for (ssize_t at = 0; !result && at < size;) {
			const struct dirent64 *entry = (const void *)(entries + at);
			char member[PATH_MAX];

			at += entry->d_reclen;
			if (snprintf(member, PATH_MAX, "%s/%s", path, entry->d_name) >= PATH_MAX)
				continue;
			if (is_top && matches(entry->d_name, KERNEL_FOLDER "*"))
				result = walk_folder(walk, member, false);
			if (!result)
				result = walk->visit(walk->argument, member,
						     is_perfs(entry->d_name));
		}
	}
	close(folder);
	return result;
}

int directory_visit(const char *recording, bool follows_links, member_visitor *visit,
		    void *argument)
{
	int flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC | (follows_links ? 0 : O_NOFOLLOW);

	return walk_folder(&(struct walk){ flags, visit, argument }, recording, true);
}
