/* The host of perf's dlfilters. All calls are made on the thread that runs the session. */
#ifndef COMPAT_DLFILTER_H
#define COMPAT_DLFILTER_H

#include "filter/filter.h"
#include "options/dialect.h"

struct dlfilter;

struct dlfilter_options {
	const char *name;
	const char **arguments;
	size_t argument_count;
	const struct dialect *dialect;
	const struct auxflow_recording *recording;
	bool long_image_names;
	bool beside_script;	     /* a Python script takes the samples that it keeps */
	uint32_t shard, shard_count; /* zeroes for the whole recording */
};

enum dlfilter_hook {
	DLFILTER_EARLY, /* before the filters of the command line */
	DLFILTER_LATE,	/* after them */
	DLFILTER_HOOKS
};

/* Prints the filters of the current folder and of perf's own. */
void dlfilter_list(bool verbose);

/* Finds and loads the one that @options names. From then on, C's stdout passes through the host. */
struct dlfilter *dlfilter_open(const struct dlfilter_options *options, struct auxflow_error *error);
int dlfilter_start(struct dlfilter *filter, struct auxflow_error *error);
/* Stops the filter if it was started, and frees it in any case. @filter may be NULL. */
int dlfilter_close(struct dlfilter *filter, struct auxflow_error *error);

/*
 * Calls @choose, which moves the samples that it keeps to the front by way of the two functions
 * below, then sets their count and puts what the filter printed among them, as text. A filter that
 * fails or calls exit() cuts the batch short, so that all before that sample is still printed. The
 * next batch then fails, as does dlfilter_check().
 */
int dlfilter_run_batch(struct dlfilter *filter, const struct filter *builtin,
		       struct auxflow_samples *samples, void (*choose)(void *argument),
		       void *argument, struct auxflow_error *error);
bool dlfilter_keeps(struct dlfilter *filter, const struct auxflow_sample *sample,
		    enum dlfilter_hook hook);
/* Call it before keeping anything, records and errors too. Returns false if the batch ends here. */
bool dlfilter_admits(struct dlfilter *filter);

int dlfilter_check(const struct dlfilter *filter, struct auxflow_error *error);
/* What the filter gave to exit(), or -1. @filter may be NULL. */
int dlfilter_exit_status(const struct dlfilter *filter);

#endif
