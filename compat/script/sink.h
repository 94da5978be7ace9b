/*
 * The sink that prints as perf script does. It joins the session to the select stage, the cache and
 * standard output, and passes records and samples on to -D and to a Python script.
 */
#ifndef COMPAT_SCRIPT_SINK_H
#define COMPAT_SCRIPT_SINK_H

#include "script/event_files.h"
#include "script/select.h"
#include "script/standard_output.h"

struct script_sink {
	struct auxflow_sink ops;
	const struct script_options *options;
	struct printer printer;
	struct store_owner store;
	struct selector selector;
	struct standard_output output;
	struct scripting *scripting; /* with -s; set before script_sink_init() */
	struct dump *dump;	     /* with -D */
	const char *job_left_out;    /* the last that was warned of */

	/* For lines that must be made in order: those with source lines, or for several files. */
	struct cache *ordered_cache;
	struct source_code *source_code;
	struct event_files files;
	struct auxflow_text text, line;
};

/* @sink starts as zeroes, and is to be freed in any case. @dlfilter may be NULL. */
int script_sink_init(struct script_sink *sink, const struct script_options *options,
		     struct auxflow_source *source, struct dlfilter *dlfilter,
		     struct auxflow_error *error);

/* With -s, call this before the session runs. */
void script_sink_attach_script(struct script_sink *sink, struct auxflow_session *session);

/* After the session has run: prints what comes last. */
int script_sink_finish(struct script_sink *sink, struct auxflow_error *error);

void script_sink_free(struct script_sink *sink);

#endif
