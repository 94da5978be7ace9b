/* Reads the command line of "perf report" or "perf annotate", for what bears on the samples. */
#ifndef COMPAT_CLI_VIEWER_REQUEST_H
#define COMPAT_CLI_VIEWER_REQUEST_H

#include "filter/filter.h"
#include "options/common.h"

struct viewer_request {
	struct common_options common;
	struct filter_options filter; /* only the times and CPUs, which change what is decoded */
	bool takes_kallsyms;	      /* the command has that option */
	int options_end;	      /* the index at which more options can go */
};

/*
 * Returns true if the command has --itrace, and would show the same from a recording that holds
 * the samples. Any doubt, such as an unknown option, gives false and no message.
 */
bool viewer_request_read(struct viewer_request *request, int argc, char **argv);

#endif
