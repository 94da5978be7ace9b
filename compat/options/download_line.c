#include "options/download_line.h"

#include <auxflow/output.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <termios.h>
#include <unistd.h>

#define CLEAR_LINE "\r\033[K"
#define LONGEST_NAME 40 /* so that the line does not wrap */
#define NANOSECONDS_BETWEEN_LINES 100000000

/* A pager waits for the first line of output, and leaves canonical mode when it starts to draw. */
static bool is_ours_to_draw_on(int terminal)
{
	struct termios modes;

	return isatty(STDERR_FILENO) || (!tcgetattr(terminal, &modes) && modes.c_lflag & ICANON);
}

static bool is_time_to_draw(struct download_line *line)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	if (line->is_visible && now.tv_sec == line->shown.tv_sec &&
	    now.tv_nsec - line->shown.tv_nsec < NANOSECONDS_BETWEEN_LINES)
		return false;
	line->shown = now;
	return true;
}

static void show(void *argument, const char *name, uint64_t done, uint64_t total)
{
	struct download_line *line = argument;
	struct auxflow_text text = { 0 };
	char shortened[LONGEST_NAME];

	if (!(name ? is_time_to_draw(line) : line->is_visible) ||
	    !is_ours_to_draw_on(line->terminal))
		return;
	line->is_visible = name != NULL;
	auxflow_text_string(&text, CLEAR_LINE);
	if (name) {
		snprintf(shortened, sizeof(shortened), "%s", name);
		auxflow_text_string(&text, "auxflow: debuginfod: ");
		auxflow_text_plain(&text, shortened, "");
		if (total)
			auxflow_text_printf(&text, ", %.0f%% of %.1f MB",
					    100 * (double)done / (double)total,
					    (double)total / 1e6);
		auxflow_text_string(&text, "\r");
	}
	if (!text.failed)
		dprintf(line->terminal, "%.*s", (int)text.length, text.data);
	auxflow_text_free(&text);
}

void download_line_prepare(struct download_line *line, struct auxflow_image_options *options)
{
	if (!getenv("DEBUGINFOD_URLS"))
		return;
	/* libdebuginfod would wait out its timeout three times, and has no other way to be told. */
	setenv("DEBUGINFOD_RETRY_LIMIT", "0", 0);
	/* This is its default. The core shortens the timeout only if the variable exists. */
	setenv("DEBUGINFOD_TIMEOUT", "90", 0);
	line->terminal = isatty(STDERR_FILENO) ? fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 3) : -1;
	if (line->terminal >= 0) {
		options->download_progress = show;
		options->download_argument = line;
	}
}
