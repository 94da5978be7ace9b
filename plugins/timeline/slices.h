/* Turns the moves of calls into slices. */
#ifndef TIMELINE_SLICES_H
#define TIMELINE_SLICES_H

#include "tracks.h"

struct slicer {
	struct tracks tracks;
	uint64_t shortest;
	uint64_t slices, too_deep;
	uint64_t by_length[64]; /* the slices whose duration has its highest bit there */
};

/* Takes moves up to the first one that is a switch, an error or a step. NULL if out of memory. */
const struct auxflow_move *slicer_take(struct slicer *slicer, const struct auxflow_move *move,
				       const struct auxflow_move *end);
void slicer_free_thread(void *data);

/* A round duration that at most @count of the slices reach. */
uint64_t slicer_shortest_for(const struct slicer *slicer, uint64_t count);

#endif
