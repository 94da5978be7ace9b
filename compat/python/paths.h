/* Where scripts, their helper modules and embed.so are found. */
#ifndef COMPAT_PYTHON_PATHS_H
#define COMPAT_PYTHON_PATHS_H

#include <auxflow/base.h>
#include <limits.h>

/*
 * The folder of embed.so, which is also laid out as a PERF_EXEC_PATH. Returns false if there is
 * none.
 */
bool python_folder(char path[PATH_MAX]);

/* PERF_EXEC_PATH, or else the installed perf's, or else the above. */
bool python_exec_path(char path[PATH_MAX]);

/* Finds "[python:]FILE" as it stands, or else among the installed scripts. */
int python_find_script(const char *request, char path[PATH_MAX], struct auxflow_error *error);

/*
 * Sets PERF_EXEC_PATH for @script. Returns true with our own helper modules in @spare, if there are
 * none in that place.
 */
bool python_provide_helpers(const char *script, char spare[PATH_MAX]);

/* Whether @name, as for -g or before a colon in -s, is one of Python's. */
bool is_python_language(const char *name, size_t length);
bool has_python_suffix(const char *path);

#endif
