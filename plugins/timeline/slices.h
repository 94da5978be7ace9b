/*
 * Turns moves into tracks and slices, and has the writer's format write them. A track lives until
 * slicer_free().
 */
#ifndef TIMELINE_SLICES_H
#define TIMELINE_SLICES_H

#include "writer.h"

struct slicer {
	struct writer writer;
	struct auxflow_table tracks;
	uint64_t shortest;
	uint64_t slices, too_deep;
};

/* The track with the ids of @thread. NULL if there is none, or if @create and out of memory. */
struct track *slicer_track(struct slicer *slicer, const struct auxflow_thread *thread, bool create);

int slicer_take(void *self, const struct auxflow_move *moves, size_t count,
		struct auxflow_error *error);
void slicer_free_thread(void *data);
void slicer_free(struct slicer *slicer);

#endif
