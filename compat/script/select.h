/*
 * The select stage sees all samples in output order. It does all that depends on earlier samples,
 * and leaves the results in each sample, so any thread can print it. What depends on the sample
 * alone, such as the filters, can be prepared on any thread.
 */
#ifndef COMPAT_SCRIPT_SELECT_H
#define COMPAT_SCRIPT_SELECT_H

#include "script/columns.h"
#include "script/judge.h"
#include "script/options.h"

/* Where a thread stands with --graph-function. */
struct graph {
	bool inside;
	int32_t entry_depth;
};

struct selector {
	const struct script_options *options;
	struct printer *printer;
	struct dlfilter *dlfilter; /* may be NULL */
	struct store_owner *store;
	struct source_code *source_code;
	struct judge judge;

	/* --graph-function: by thread, the call depth at which its function was entered. */
	struct auxflow_table graphs;
	struct auxflow_arena arena;

	const struct auxflow_event *switch_on, *switch_off;
	bool switched_off;

	uint64_t suffix_start; /* --last: the time that no line has reached yet, or 0 */
	size_t before_suffix;  /* how many of the batch's samples came before that */

	uint64_t time_base;	      /* --reltime and --deltatime */
	uint64_t last_time, misorder; /* --debug-mode */
	struct columns columns;
};

/* Whether the options and the events so far call for this stage. */
bool selector_is_needed(const struct selector *selector);

/* @selector starts as zeroes but for its options and its dlfilter, and is to be freed in any case.
 */
int selector_init(struct selector *selector, struct printer *printer, struct store_owner *store,
		  struct source_code *source_code, struct auxflow_error *error);
void selector_free(struct selector *selector);

/* Drops the samples that are not to be shown, and leaves in the rest what their lines need. */
int selector_run(struct selector *selector, struct auxflow_samples *samples,
		 struct auxflow_error *error);

/* Whether the same can be done in these two parts. */
bool selector_can_prepare(const struct selector *selector);
int selector_prepare(const struct selector *selector, struct judge *judge,
		     struct auxflow_samples *samples, struct auxflow_error *error);
int selector_run_prepared(struct selector *selector, struct auxflow_samples *samples,
			  struct auxflow_error *error);

/* Follows selector_run(), and drops the samples that come before what --last prints. */
void selector_cut(struct selector *selector, struct auxflow_samples *samples);

#endif
