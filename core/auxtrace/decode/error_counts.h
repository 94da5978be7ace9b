/* Counts a queue's trace errors for the closing summary, on the session's thread. */
#ifndef AUXTRACE_DECODE_ERROR_COUNTS_H
#define AUXTRACE_DECODE_ERROR_COUNTS_H

#include "auxtrace/decode/step_buffer.h"

#include <auxflow/shards.h>

struct aux_error_counts {
	struct auxflow_session *session;
	struct auxflow_table *missing_files; /* how often each was reported, by any queue */
	uint64_t counted_to;		     /* an offset in the stream */
};

/* These two return 0, or -1 if out of memory. */
int aux_count_error(struct aux_error_counts *counts, const struct step_note *note);
int aux_report_missing_file(struct aux_error_counts *counts, const struct auxflow_image *image);

/* The twice-only quirk: perf reports a file that it cannot open twice, and then says nothing. */
bool aux_missing_file_is_silent(const struct aux_error_counts *counts,
				const struct auxflow_image *image);

/* An entry of @missing_files, for auxflow_archive_table(). */
void aux_archive_missing_file(void *unused, struct auxflow_archive *archive,
			      struct auxflow_table_slot *slot);

#endif
