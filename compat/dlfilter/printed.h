/*
 * What a filter prints. The lines around it are made later and on other threads, so while it runs
 * C's stdout is a stream whose bytes can be held back and sent along with the samples.
 */
#ifndef COMPAT_DLFILTER_PRINTED_H
#define COMPAT_DLFILTER_PRINTED_H

#include <auxflow/session.h>

struct printed;

enum printed_fate {
	PRINTED_PASSES, /* on to the real stdout */
	PRINTED_IS_HELD,
	PRINTED_IS_DROPPED,
};

/* Call it once. NULL if out of memory. */
struct printed *printed_create(void);
/* Frees all but the stream, which the filter's libraries may use until the process ends. */
void printed_retire(struct printed *printed);

/* These two surround the filter's code. */
void printed_divert(struct printed *printed, enum printed_fate fate);
void printed_restore(struct printed *printed);

/* What has been held since the last mark belongs before the item at @position. */
void printed_mark(struct printed *printed, size_t position);
/* After printed_restore(): inserts all that is held. A text's note says that it was flushed. */
int printed_insert(struct printed *printed, struct auxflow_samples *samples,
		   struct auxflow_error *error);

#endif
