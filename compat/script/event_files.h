/* --per-event-dump: a file for the lines of each event. */
#ifndef COMPAT_SCRIPT_EVENT_FILES_H
#define COMPAT_SCRIPT_EVENT_FILES_H

#include <auxflow/output.h>
#include <auxflow/record.h>
#include <auxflow/util.h>
#include <stdio.h>

/* All zeroes is none. */
struct event_files {
	struct event_file {
		char *path;
		struct auxflow_output output; /* not opened if an earlier event has the same path */
		FILE *stream;		      /* on a copy of its descriptor */
		uint64_t sample_count;
	} * items; /* by event index */
	size_t count, capacity;
};

/* Creates the files of the events that have none yet. */
int event_files_update(struct event_files *files, const struct auxflow_recording *recording,
		       struct auxflow_error *error);

/* @line is the whole text of one sample. */
int event_files_write(struct event_files *files, const struct auxflow_event *event,
		      const struct auxflow_text *line, struct auxflow_error *error);

/* Puts them all in place, and appends perf's line about each to @summary. */
int event_files_finish(struct event_files *files, struct auxflow_text *summary,
		       struct auxflow_error *error);

/* Files that were not finished leave nothing behind. */
void event_files_free(struct event_files *files);

#endif
