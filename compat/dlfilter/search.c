/* Where dlfilters are kept. */
#include "command/handover.h"
#include "dlfilter/host.h"
#include <auxflow/module.h>
#include <dirent.h>
#include <dlfcn.h>
#include <private/host.h>
#include <stdio.h>
#include <unistd.h>

#define NAME_WIDTH 36

static bool join(char path[PATH_MAX], const char *folder, const char *name)
{
	return snprintf(path, PATH_MAX, "%s/%s", folder, name) < PATH_MAX;
}

static bool find_perfs_folder(char folder[PATH_MAX])
{
	char exec_path[PATH_MAX];

	return perf_exec_path(exec_path) && join(folder, exec_path, "dlfilters");
}

static bool is_in(const char *folder, const char *name, char path[PATH_MAX])
{
	return join(path, folder, name) && !access(path, R_OK);
}

void dlfilter_find(const char *name, char path[PATH_MAX])
{
	char folder[PATH_MAX];

	if (!strchr(name, '/') &&
	    (is_in(".", name, path) || (find_perfs_folder(folder) && is_in(folder, name, path))))
		return;
	snprintf(path, PATH_MAX, "%s", name);
}

static void print_details(const char *details)
{
	while (details) {
		int length = (int)strcspn(details, "\n");

		printf("  %*s %.*s\n", NAME_WIDTH, "", length, details);
		details = details[length] ? details + length + 1 : NULL;
	}
}

/* Loading a library runs its code, and the current folder can hold anything. */
static bool exports_hook(const char *path)
{
	struct auxflow_error ignored;

	return auxflow_library_exports(path, "filter_event", &ignored) > 0 ||
	       auxflow_library_exports(path, "filter_event_early", &ignored) > 0;
}

static void describe(const char *folder, const char *name, bool verbose)
{
	char path[PATH_MAX];
	void *library =
		join(path, folder, name) && exports_hook(path) ? dlopen(path, RTLD_NOW) : NULL;

	if (!library)
		return;

	dlfilter_describer *describer = dlsym(library, "filter_description");
	const char *details = NULL, *summary = describer ? describer(&details) : NULL;

	printf("  %-*s %s\n", NAME_WIDTH, name, summary ? summary : "");
	print_details(verbose ? details : NULL);
	dlclose(library);
}

static void list_folder(const char *folder, bool verbose)
{
	DIR *entries = opendir(folder);

	if (!entries)
		return;
	for (const struct dirent *entry; (entry = readdir(entries));) {
		const char *suffix = strrchr(entry->d_name, '.');

		if (suffix && suffix > entry->d_name && !strcmp(suffix, ".so"))
			describe(folder, entry->d_name, verbose);
	}
	closedir(entries);
}

void dlfilter_list(bool verbose)
{
	char folder[PATH_MAX];

	puts("List of available dlfilters:");
	list_folder(".", verbose);
	if (find_perfs_folder(folder))
		list_folder(folder, verbose);
}
