/*
 * The closing summary on standard error, of trace errors and of files that could not be used. It
 * follows --quiet and --strict. Its text is made while the session lasts, and printed afterwards.
 */
#ifndef COMPAT_COMMAND_SUMMARY_H
#define COMPAT_COMMAND_SUMMARY_H

#include "options/common.h"

/* Start with zeroes. */
struct summary {
	struct auxflow_text text;
	uint64_t trace_errors;
	bool is_strict, has_findings;
	bool leaves_stdout; /* flushing it would change its order with a script's own output */
};

/* Call it once the session, which may be NULL, has run. Without faults it does nothing. */
void summary_prepare(struct summary *summary, struct auxflow_session *session,
		     const struct common_options *options);

/* Prints and frees it. Returns @result, or else -1 if --strict makes the errors a failure. */
int summary_finish(struct summary *summary, int result, struct auxflow_error *error);

#endif
