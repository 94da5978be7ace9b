/* -g: a script to start from, with a handler for each tracepoint of the recording. */
#ifndef COMPAT_PYTHON_GENERATE_H
#define COMPAT_PYTHON_GENERATE_H

#include <auxflow/record.h>

/* Writes perf-script.py into the current folder. */
int python_generate(const char *language, const struct auxflow_source *source,
		    struct auxflow_error *error);

#endif
