/* The queues and the merge in a checkpoint, for a decoder that can store its state. */
#ifndef AUXTRACE_CHECKPOINT_H
#define AUXTRACE_CHECKPOINT_H

#include "auxtrace/decode/stream.h"

#include <auxflow/shards.h>

struct aux_queue;

/* Writes the decoder's state for one queue, or reads it into zeroes. */
typedef void aux_state_checkpoint(void *state, const struct aux_stream *stream,
				  struct auxflow_archive *archive);

/* From the decoder's create op. */
int auxtrace_join_shards(struct auxflow_auxtrace *aux, aux_state_checkpoint *checkpoint_state,
			 struct auxflow_error *error);

/* checkpoint_steps.c. When reading, the queue's buffer is still its first, empty one. */
void aux_archive_steps(struct auxflow_archive *archive, struct aux_queue *queue);

#endif
