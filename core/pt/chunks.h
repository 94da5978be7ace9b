/*
 * What the auxtrace needs to decode PT in chunks: PSB packets to start from, and a comparison of
 * states that leaves out what cannot affect the output. Each op's "self" is the struct pt_config.
 */
#ifndef PT_CHUNKS_H
#define PT_CHUNKS_H

#include <auxflow/auxtrace.h>

bool pt_allows_chunks(void *self);
bool pt_find_sync_point(void *config, const struct auxflow_aux_data *data, uint64_t earlier_time,
			struct auxflow_sync_point *found);

extern const struct auxflow_state_ops pt_state_ops;

#endif
