/*
 * Deferred call chains. The kernel can put off reading a user stack until the thread leaves the
 * kernel. Its samples then end in a cookie, and a later record brings their frames. Like perf, the
 * reader holds such samples back, and delivers them after that record with their whole chains.
 */
#ifndef COMPAT_PERFDATA_READ_DEFERRED_H
#define COMPAT_PERFDATA_READ_DEFERRED_H

#include "perfdata/format.h"
#include <auxflow/util.h>
#include <sys/queue.h>

struct held_sample {
	TAILQ_ENTRY(held_sample) in_order, in_thread;
	struct held_thread *thread;
	const char *file;
	uint64_t file_offset;
	uint64_t bytes[];
};

TAILQ_HEAD(held_samples, held_sample);

struct deferred {
	struct held_samples all;
	struct auxflow_table threads; /* by machine and tid */
	struct auxflow_arena arena;

	struct held_thread *due; /* whose frames have come, or NULL */
	uint64_t cookie;
	struct auxflow_text frames;

	/* What the sample that is being delivered points to. */
	struct held_sample *taken;
	struct auxflow_text chain;
};

void deferred_init(struct deferred *deferred);
void deferred_free(struct deferred *deferred);

/* These three return -1 if out of memory. */
int deferred_hold(struct deferred *deferred, const struct auxflow_record *sample);
/* Makes the samples of its thread due. */
int deferred_add_frames(struct deferred *deferred, const struct auxflow_record *record);
/* Puts the frames in the place of the cookie of the sample that was just taken, if they came. */
int deferred_merge(struct deferred *deferred, struct auxflow_values *values);

/* Returns the next sample that is due, or NULL. At the end of the recording, all are. */
const struct held_sample *deferred_take(struct deferred *deferred, bool has_ended);

#endif
