/* The host of perf's dlfilters. All calls are made on the thread that runs the session. */
#ifndef COMPAT_DLFILTER_H
#define COMPAT_DLFILTER_H

#include "script/printer.h"

struct dlfilter;

enum dlfilter_hook {
	DLFILTER_EARLY, /* before the filters of the command line */
	DLFILTER_LATE,	/* after them */
	DLFILTER_HOOKS
};

/* Prints the filters of the current folder and of perf's own. */
void dlfilter_list(bool verbose);

/* Finds and loads the one that @options names. From then on, C's stdout passes through the host. */
struct dlfilter *dlfilter_open(const struct script_options *options, struct auxflow_error *error);
int dlfilter_start(struct dlfilter *filter, struct auxflow_error *error);
/* Stops the filter if it was started, and frees it in any case. @filter may be NULL. */
int dlfilter_close(struct dlfilter *filter, struct auxflow_error *error);

/*
 * A batch goes through these four. A filter that fails cuts its batch short, so that all before
 * that sample is still printed; the failure is reported by the next batch or by dlfilter_check().
 */
int dlfilter_begin_batch(struct dlfilter *filter, struct printer *printer,
			 struct auxflow_error *error);
bool dlfilter_keeps(struct dlfilter *filter, const struct auxflow_sample *sample,
		    enum dlfilter_hook hook);
/* Call it before keeping anything, as item @position. False if the batch ends here. */
bool dlfilter_admits(struct dlfilter *filter, size_t position);
/* Puts what the filter printed among the samples that were kept, as text. */
int dlfilter_end_batch(struct dlfilter *filter, struct auxflow_samples *kept,
		       struct auxflow_error *error);

int dlfilter_check(const struct dlfilter *filter, struct auxflow_error *error);

#endif
