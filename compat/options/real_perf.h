/*
 * Finds the real perf, from AUXFLOW_PERF or PATH, and asks for its version. auxflow may be
 * installed under that name too, or behind a script of that name, and must not end up running
 * itself for ever.
 */
#ifndef COMPAT_OPTIONS_REAL_PERF_H
#define COMPAT_OPTIONS_REAL_PERF_H

#include <auxflow/base.h>
#include <limits.h>

#define PERF_VERSION_SIZE 256

struct perf_release {
	unsigned long major, minor;
};

/* Finds a perf to run with @words, a list that ends with NULL. */
int real_perf_find(char *const *words, char path[PATH_MAX], struct auxflow_error *error);

/* Call it before running what was found, so that an auxflow behind it will search further. */
void real_perf_guard(const char *path, char *const *words);

/* Whether another auxflow, which sought the real perf, has started this process. */
bool real_perf_was_sought(void);

/*
 * These two run perf, and return false if there is none or it gives no version. Call them before
 * any thread is started. @line is the first that --version prints, without its newline.
 */
bool real_perf_version(char line[PERF_VERSION_SIZE]);
bool real_perf_release(struct perf_release *release);

#endif
