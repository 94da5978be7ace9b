/*
 * Runs the pager and shows the progress line. Both install signal handlers, so a process may open
 * only one terminal.
 */
#ifndef COMPAT_COMMAND_TERMINAL_H
#define COMPAT_COMMAND_TERMINAL_H

#include <auxflow/base.h>
#include <sys/types.h>

/* Start with zeroes. */
struct terminal {
	pid_t pager;
	bool shows_progress, progress_visible;
	double started, last_shown; /* seconds */
};

/* With @may_page, sends standard output through a pager if it is a terminal. */
void terminal_open(struct terminal *terminal, bool may_page);

/* Clears the progress line. */
void terminal_settle(struct terminal *terminal);

/* Ends the output, and waits until the user has left the pager. */
void terminal_close(struct terminal *terminal);

/* A session's progress callback, to be used if shows_progress is set. */
void terminal_show_progress(void *argument, uint64_t done, uint64_t total);

#endif
