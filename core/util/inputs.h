/* The files that the process has read, which no output may change. */
#ifndef UTIL_INPUTS_H
#define UTIL_INPUTS_H

#include <auxflow/output.h>

struct statx;

/* As auxflow_protect_input(), and also describes the file. Returns false, with errno, if not. */
bool inputs_protect_file(const char *path, struct statx *status);

/* Notes the program and each library, plugin and filter that it has loaded so far. */
void inputs_note_loaded_code(void);

/* Fails if the file that @descriptor and @path lead to, as for openat(), is an input. */
int inputs_refuse(int descriptor, const char *path, const char *output_name,
		  struct auxflow_error *error);

/* Fails if there was no memory to note an input, since any output might then be that file. */
int inputs_check(struct auxflow_error *error);

/* Whether a recording has been read that not every user may read. */
bool inputs_are_private(void);

#endif
