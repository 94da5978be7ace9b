/* Writes the branches and ranges of one image, for BOLT's perf2bolt or for llvm-profgen. */
#ifndef PROFILE_OPTIMIZERS_H
#define PROFILE_OPTIMIZERS_H

#include "report.h"

int write_for_optimizer(struct report *report, struct auxflow_counts *counts,
			const struct auxflow_counts_totals *totals, struct auxflow_error *error);

#endif
