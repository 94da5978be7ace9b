/* The state that the files of the dlfilter host share. Only the session's thread touches it. */
#ifndef COMPAT_DLFILTER_HOST_H
#define COMPAT_DLFILTER_HOST_H

#include "dlfilter/abi.h"
#include "dlfilter/capture.h"
#include "dlfilter/dlfilter.h"
#include "dlfilter/places.h"
#include "sample/source_lines.h"
#include <limits.h>

/* A filter knows it as its "ctx". */
struct dlfilter {
	const struct auxflow_sample *sample; /* NULL outside the two hooks */
	struct dlfilter_sample shown;	     /* the same, as the filter sees it */
	struct dlfilter_place ip, addr;
	uint8_t instruction[16];

	/* What @shown was last filled in for. All are forgotten between batches. */
	const struct auxflow_context *context;
	const struct auxflow_event *event;
	bool shows_values;
	const char *comm;
	uint8_t thread_hidden_by;

	dlfilter_judge *hooks[DLFILTER_HOOKS];
	void *data;
	size_t admitted; /* of this batch */
	struct places places;
	struct capture *capture;
	struct source_lines source_lines;

	struct dlfilter_options options;
	void *library;
	bool started, failed;
	int exit_status;
	struct auxflow_error failure;
	char path[PATH_MAX];
};

extern const struct dlfilter_services dlfilter_services;

/* Where dlopen() is to look for the filter of this name. */
void dlfilter_find(const char *name, char path[PATH_MAX]);

/* Says that @function of the filter returned @code, and returns -1. */
int dlfilter_fail(const struct dlfilter *filter, const char *function, int code,
		  struct auxflow_error *error);

#endif
