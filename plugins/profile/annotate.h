/* Shows a function's source and instructions side by side, with their counts. */
#ifndef PROFILE_ANNOTATE_H
#define PROFILE_ANNOTATE_H

#include "report.h"

/* All wanted images must have been read. */
int write_annotation(struct report *report, const struct auxflow_counts_totals *totals,
		     struct auxflow_error *error);

#endif
