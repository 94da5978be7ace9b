/*
 * What a filter prints. The lines around it are made later and on other threads, so while it runs
 * C's stdout is a stream whose bytes can be held back and sent along with the samples.
 */
#ifndef COMPAT_DLFILTER_CAPTURE_H
#define COMPAT_DLFILTER_CAPTURE_H

#include <auxflow/session.h>

struct capture;

enum capture_mode {
	CAPTURE_PASS, /* on to the real stdout */
	CAPTURE_HOLD,
	CAPTURE_DROP,
};

/* Call it once. Returns NULL if out of memory. */
struct capture *capture_create(void);
/* Frees all but the stream, which the filter's libraries may use until the process ends. */
void capture_free(struct capture *capture);

/* These two surround the filter's code. */
void capture_divert(struct capture *capture, enum capture_mode mode);
void capture_restore(struct capture *capture);

/* What has been held since the last mark belongs before the item at @position. */
void capture_mark(struct capture *capture, size_t position);
/* Inserts all that is held, after capture_restore(). A flushed text has its sink_data set. */
int capture_insert(struct capture *capture, struct auxflow_samples *samples,
		   struct auxflow_error *error);

#endif
