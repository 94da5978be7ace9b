/* The ways to write a comparison that has been ranked. The caller publishes the report. */
#ifndef DIFF_FORMATS_H
#define DIFF_FORMATS_H

#include "comparison.h"

#include <auxflow/report.h>

/* @top is the most functions in a list, or 0 for all. */
int write_table(const struct comparison *comparison, size_t top, struct auxflow_report *out,
		struct auxflow_error *error);
int write_json(const struct comparison *comparison, struct auxflow_report *out,
	       struct auxflow_error *error);
int write_svg(const struct comparison *comparison, struct auxflow_report *out,
	      struct auxflow_error *error);

#endif
