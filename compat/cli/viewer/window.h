/* --last and --around, which perf does not have. It is given the times that they come to. */
#ifndef COMPAT_CLI_VIEWER_WINDOW_H
#define COMPAT_CLI_VIEWER_WINDOW_H

#include "cli/viewer/request.h"

/*
 * Moves those options from @argv, which ends with NULL, to @window. Returns how many words are
 * left, or -1.
 */
int viewer_take_window(struct filter_options *window, char **argv, struct auxflow_error *error);

/* Puts the value for --time in @times, as a string. It lies within the request's own times. */
int viewer_find_window(const struct viewer_request *request, struct filter_options window,
		       struct auxflow_text *times, struct auxflow_error *error);

#endif
