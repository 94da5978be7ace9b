/* A queue's Intel PT state in a checkpoint. */
#ifndef PT_CHECKPOINT_H
#define PT_CHECKPOINT_H

#include "auxtrace/decode/stream.h"

#include <auxflow/shards.h>

void pt_checkpoint(void *state, const struct aux_stream *stream, struct auxflow_archive *archive);

#endif
