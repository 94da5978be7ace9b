/* Runs a Python script in place of printing. Python is loaded here, and not before. */
#ifndef COMPAT_PYTHON_SCRIPTING_H
#define COMPAT_PYTHON_SCRIPTING_H

#include "filter/filter.h"
#include "options/common.h"

struct scripting;

struct scripting_options {
	const char *name;
	char *const *arguments;	       /* up to a NULL */
	struct common_options *common; /* the script may change its --itrace */
	bool long_image_names, full_source_paths, inlined_frames;
	uint32_t max_stack;
};

/* What a script borrows while the session runs. All of it must outlive the script. */
struct scripting_run {
	struct auxflow_session *session;
	const struct filter *filter;
	const bool *callchains; /* whether samples show theirs, which a record may change */

	/* Appends the text of what is neither a sample nor an error, such as a shown record. */
	int (*render)(void *sink, const struct auxflow_sample *notice, struct auxflow_text *out,
		      struct auxflow_error *error);
	void *sink;
};

/* Finds the script that @options names, and loads Python. */
struct scripting *scripting_open(const struct scripting_options *options,
				 const struct auxflow_source *source, struct auxflow_error *error);

/*
 * The rest also return -1 if the script has ended the run, by an exception or by being
 * interrupted. scripting_stopped() tells that from other failures.
 */
bool scripting_stopped(const struct scripting *scripting);

/* Runs the file and trace_begin(), which may change the --itrace option. */
int scripting_begin(struct scripting *scripting);

void scripting_attach(struct scripting *scripting, const struct scripting_run *run);

/* For the sink's select stage, before and after its filters. No samples are left behind. */
int scripting_note_branches(struct scripting *scripting, const struct auxflow_samples *samples,
			    struct auxflow_error *error);
int scripting_take_samples(struct scripting *scripting, struct auxflow_samples *samples,
			   struct auxflow_error *error);
int scripting_take_record(struct scripting *scripting, const struct auxflow_record *record,
			  bool applied, struct auxflow_error *error);

/* After the session has run. @complete if it reached the end. */
void scripting_flush(struct scripting *scripting, bool complete);

/* Runs trace_end() or prints the traceback. Returns the exit status. @scripting may be NULL. */
int scripting_close(struct scripting *scripting);

#endif
