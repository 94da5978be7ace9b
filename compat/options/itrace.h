/*
 * Reads the --itrace option. It may be given several times, so its values are complete only after
 * itrace_option_finish().
 */
#ifndef COMPAT_OPTIONS_ITRACE_H
#define COMPAT_OPTIONS_ITRACE_H

#include <auxflow/session.h>

struct dialect;

/* Start with zeroes and set @sampled. Each use of the option adds to the earlier ones. */
struct itrace_option {
	struct auxflow_itrace values;
	bool sampled;	    /* the default has instruction samples, as for inject, not only calls */
	bool given;	    /* in any form */
	bool disabled;	    /* --no-itrace */
	bool period_is_old; /* the last use with letters gave neither i nor y */
	bool letters[128];
};

/* The apply() of an OPTION_OPTIONAL whose target is a struct itrace_option. */
int itrace_option_apply(void *target, const char *value, bool negated, struct auxflow_error *error);

/* Fills in the defaults, and refuses letters that the dialect does not have. */
int itrace_option_finish(struct itrace_option *option, const struct dialect *dialect,
			 struct auxflow_error *error);

#endif
