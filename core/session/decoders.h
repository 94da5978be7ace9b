/* What the decoders of the core may ask of a session. All of it is for the session's thread. */
#ifndef SESSION_DECODERS_H
#define SESSION_DECODERS_H

#include "flow/edges.h"
#include "session/batch.h"

#include <auxflow/damage.h>

/* The counts that AUXFLOW_STATS shows. */
struct decoding_stats {
	bool is_wanted;
	uint64_t chunks_used, chunks_wasted, rewinds, windows;
	_Atomic uint64_t steps_in_order;    /* that a worker had to leave to a stack's own order */
	_Atomic uint64_t reference_actions; /* outside a fast path; any thread may add to it */
};

const struct auxflow_session_options *session_options(const struct auxflow_session *session);
struct pool *session_pool(struct auxflow_session *session);
struct decoding_stats *session_stats(struct auxflow_session *session);
/* Where the session keeps its pointer to the batch that is being filled. */
struct batch *const *session_open_batch(struct auxflow_session *session);
/* Its edges have other ids than those of the session's other pools. NULL if out of memory. */
struct edge_pool *session_create_edge_pool(struct auxflow_session *session);

/* Whether all AUX data was queued at the start, as that of a file is. */
bool session_has_all_trace(const struct auxflow_session *session);
/* Whether the synthesizers need only each thread's own order. */
bool session_allows_rough_order(const struct auxflow_session *session);
bool session_is_before_shard(const struct auxflow_session *session);
/* Whether what comes before the shard can affect it only through the decoder. */
bool session_needs_no_steps(const struct auxflow_session *session);
void session_note_trace_has_begun(struct auxflow_session *session);

/* Sends the open batch on its way if it is full. */
int session_close_full_batch(struct auxflow_session *session, struct auxflow_error *error);
/* Sends it in any case, and waits until everything has been written. */
int session_drain(struct auxflow_session *session, struct auxflow_error *error);

/* Adds to the session's count for this cause and image. Returns 0, or -1 if out of memory. */
int session_count_errors(struct auxflow_session *session, const struct auxflow_error_count *errors);

#endif
