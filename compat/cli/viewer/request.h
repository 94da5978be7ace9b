/* Reads the command line of "perf report" or "perf annotate", for what bears on the samples. */
#ifndef COMPAT_CLI_VIEWER_REQUEST_H
#define COMPAT_CLI_VIEWER_REQUEST_H

#include "filter/filter.h"
#include "options/common.h"

struct viewer_request {
	struct common_options common;
	struct filter_options filter; /* only the times and CPUs, which change what is decoded */
	struct filter_options window; /* --last and --around */
	bool has_window;
	const char *comms, *pids, *tids; /* perf applies these, but a window is sought among them */
	bool is_report;			 /* and so has --kallsyms and --time */
	bool shows_samples; /* it has --itrace, and would show the same from a recording of those */
	int options_end;    /* the index at which more options can go */
};

/*
 * Fails where only perf can say what the command line means, as at an unknown option. Even then,
 * @argv is left without the window's options, and has_window says whether they are to be heeded.
 */
int viewer_request_read(struct viewer_request *request, char **argv, struct auxflow_error *error);

#endif
