/* --last and --around, which perf does not have. It is given the times that they come to. */
#ifndef COMPAT_CLI_VIEWER_WINDOW_H
#define COMPAT_CLI_VIEWER_WINDOW_H

#include "cli/viewer/request.h"

/* Puts the value for --time in @times, as a string. It lies within the request's own times. */
int viewer_find_window(const struct viewer_request *request, struct auxflow_text *times,
		       struct auxflow_error *error);

#endif
