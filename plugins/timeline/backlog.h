/*
 * Holds back what goes to a stream, in a temporary file without a name. Only the end of the trace
 * tells whether a timeline is too large, and that is to be said before it is written.
 */
#ifndef TIMELINE_BACKLOG_H
#define TIMELINE_BACKLOG_H

#include <auxflow/output.h>

/* All zeroes holds nothing back. */
struct backlog {
	struct auxflow_output stream;
	uint64_t room; /* it should be released once it has more bytes than this */
};

/* If @output is a stream that somebody reads, and there is room, the file takes its place. */
void backlog_start(struct backlog *backlog, struct auxflow_output *output);
/* Writes what was held back, and makes @output the stream again. */
int backlog_release(struct backlog *backlog, struct auxflow_output *output,
		    struct auxflow_error *error);
void backlog_free(struct backlog *backlog);

#endif
