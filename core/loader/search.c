/* The folders in which plugins are sought by name. */
#include "loader/loader.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <private/host.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define SUFFIX ".so"

/* Ours lie beside the library: in plugins/ in the build tree, in auxflow/ once installed. */
static const char *const own_folders[] = { "auxflow", "plugins" };

struct folders {
	const char *list;
	bool past_own;
	char path[PATH_MAX];
};

static struct folders all_folders(void)
{
	const char *list = secure_getenv("AUXFLOW_PLUGIN_PATH");

	return (struct folders){ .list = list ? list : "" };
}

static bool find_own_folder(char path[PATH_MAX])
{
	Dl_info library;
	const char *slash = dladdr(own_folders, &library) ? strrchr(library.dli_fname, '/') : NULL;

	/* In the build tree, "auxflow" is the program. */
	for (size_t i = 0; slash && i < AUXFLOW_COUNT(own_folders); i++) {
		int length = snprintf(path, PATH_MAX, "%.*s/%s/", (int)(slash - library.dli_fname),
				      library.dli_fname, own_folders[i]);

		if (length < PATH_MAX && !access(path, F_OK)) {
			path[length - 1] = '\0';
			return true;
		}
	}
	return false;
}

/* An empty entry is skipped, where PATH would take it for the current directory. */
static bool next_folder(struct folders *folders)
{
	while (*(folders->list += strspn(folders->list, ":"))) {
		const char *entry = folders->list;
		size_t length = strcspn(entry, ":");

		folders->list += length;
		if (snprintf(folders->path, PATH_MAX, "%.*s", (int)length, entry) < PATH_MAX)
			return true;
	}
	if (folders->past_own)
		return false;
	folders->past_own = true;
	return find_own_folder(folders->path);
}

static bool is_in(const char *folder, const char *name, char path[PATH_MAX])
{
	return snprintf(path, PATH_MAX, "%s/%s" SUFFIX, folder, name) < PATH_MAX &&
	       !access(path, F_OK);
}

bool plugin_path_find(const char *name, char path[PATH_MAX])
{
	for (struct folders folders = all_folders(); next_folder(&folders);)
		if (is_in(folders.path, name, path))
			return true;
	return false;
}

bool auxflow_module_exists(const char *name)
{
	char path[PATH_MAX];

	return *name && !strchr(name, '/') && plugin_path_find(name, path);
}

static int has_suffix(const struct dirent *entry)
{
	const char *dot = strrchr(entry->d_name, '.');

	return dot && dot != entry->d_name && !strcmp(dot, SUFFIX);
}

static bool is_hidden_by_earlier(const char *name, size_t earlier)
{
	char path[PATH_MAX];

	for (struct folders folders = all_folders(); earlier-- && next_folder(&folders);)
		if (is_in(folders.path, name, path))
			return true;
	return false;
}

int auxflow_module_names(void (*visit)(void *argument, const char *name), void *argument,
			 struct auxflow_error *error)
{
	size_t earlier = 0;

	for (struct folders folders = all_folders(); next_folder(&folders); earlier++) {
		struct dirent **entries = NULL;
		int count = scandir(folders.path, &entries, has_suffix, alphasort);

		if (count < 0 && errno != ENOENT && errno != ENOTDIR)
			return auxflow_fail(error, "%s: %s", folders.path, strerror(errno));
		for (int i = 0; i < count; i++) {
			char *name = entries[i]->d_name;

			name[strlen(name) - strlen(SUFFIX)] = '\0';
			if (!is_hidden_by_earlier(name, earlier))
				visit(argument, name);
			free(entries[i]);
		}
		free(entries);
	}
	return 0;
}
