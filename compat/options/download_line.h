/* Sets up downloads from debuginfod for a command, and shows their progress on a terminal. */
#ifndef COMPAT_OPTIONS_DOWNLOAD_LINE_H
#define COMPAT_OPTIONS_DOWNLOAD_LINE_H

#include <auxflow/machine.h>
#include <time.h>

struct download_line {
	int terminal; /* what standard error was before any pager took it */
	bool is_visible;
	struct timespec shown;
};

/* Call it before any thread or pager starts. @line must last as long as the session. */
void download_line_prepare(struct download_line *line, struct auxflow_image_options *options);

#endif
