/* The profile by source file or by line, from the counts of instructions. */
#ifndef PROFILE_LINES_H
#define PROFILE_LINES_H

#include "report.h"
#include <auxflow/source.h>

/* Says whether the image has line tables. Without them, asking for each line would be slow. */
bool has_lines(const struct auxflow_counted_image *image);
/* Returns NULL if the instruction belongs to no line. */
const struct auxflow_source_frame *line_at(const struct auxflow_counted_image *image,
					   uint64_t address);
bool is_call(const struct auxflow_counted_instruction *instruction);

/* Returns what the report's total has beyond the instructions of the chosen images. */
struct auxflow_cost unplaced_cost(const struct report *report,
				  const struct auxflow_counts_totals *totals);

/* All wanted images must have been read. */
int write_lines(struct report *report, const struct auxflow_counts_totals *totals,
		struct auxflow_error *error);

#endif
