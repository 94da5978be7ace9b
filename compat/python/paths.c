#include "python/paths.h"

#include "command/handover.h"
#include "python/interface.h"
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define SCRIPT_FOLDER "/scripts/python"

static bool join(char path[PATH_MAX], const char *folder, const char *below)
{
	return snprintf(path, PATH_MAX, "%s/%s", folder, below) < PATH_MAX;
}

static bool holds(const char *folder, const char *below)
{
	char path[PATH_MAX];

	return join(path, folder, below) && !access(path, R_OK);
}

/* It lies beside the library: in the build tree directly, and once installed in auxflow/. */
bool python_folder(char path[PATH_MAX])
{
	void *anchor = dlsym(RTLD_DEFAULT, "auxflow_session_create");
	char folder[PATH_MAX];
	Dl_info library;

	if (!anchor || !dladdr(anchor, &library) || !realpath(library.dli_fname, folder))
		return false;
	*strrchr(folder, '/') = '\0';
	return (join(path, folder, "auxflow/python") && holds(path, PYTHON_MODULE_FILE)) ||
	       (join(path, folder, "python") && holds(path, PYTHON_MODULE_FILE));
}

bool python_exec_path(char path[PATH_MAX])
{
	return perf_exec_path(path) || python_folder(path);
}

bool is_python_language(const char *name, size_t length)
{
	return (length == strlen("py") || length == strlen("python")) &&
	       !strncasecmp(name, "python", length);
}

bool has_python_suffix(const char *path)
{
	const char *dot = strrchr(path, '.');

	return dot && is_python_language(dot + 1, strlen(dot + 1));
}

int python_find_script(const char *request, char path[PATH_MAX], struct auxflow_error *error)
{
	size_t prefix = strcspn(request, ":");
	const char *name = request;
	char folder[PATH_MAX];

	if (request[prefix] && is_python_language(request, prefix))
		name += prefix + 1;
	else if (!has_python_suffix(request))
		return auxflow_fail(error, "%s: a script's name ends in .py, or follows 'python:'",
				    request);
	if (!access(name, R_OK) && snprintf(path, PATH_MAX, "%s", name) < PATH_MAX)
		return 0;

	int cause = errno;

	if (python_exec_path(folder) &&
	    snprintf(path, PATH_MAX, "%s" SCRIPT_FOLDER "/%s", folder, name) < PATH_MAX &&
	    !access(path, R_OK))
		return 0;
	return auxflow_fail(error, "%s: cannot read the script: %s", name, strerror(cause));
}

/* A script that lies in some perf's own folder was written for the helper modules there. */
static bool find_home(const char *script, char folder[PATH_MAX])
{
	char *slash = realpath(script, folder) ? strrchr(folder, '/') : NULL;
	size_t length = strlen(SCRIPT_FOLDER);

	if (!slash || (size_t)(slash - folder) < length ||
	    strncmp(slash - length, SCRIPT_FOLDER, length) != 0)
		return false;
	*(slash - length) = '\0';
	return holds(folder, PYTHON_HELPER_FOLDER);
}

bool python_provide_helpers(const char *script, char spare[PATH_MAX])
{
	const char *chosen = getenv("PERF_EXEC_PATH");
	char folder[PATH_MAX];

	if (((chosen && *chosen) || !find_home(script, folder)) && !python_exec_path(folder))
		return false;
	setenv("PERF_EXEC_PATH", folder, 1);
	return !holds(folder, PYTHON_HELPER_FOLDER) && python_folder(folder) &&
	       join(spare, folder, PYTHON_HELPER_FOLDER);
}
