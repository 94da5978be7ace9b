#include "session/internal.h"

const struct auxflow_session_options *session_options(const struct auxflow_session *session)
{
	return &session->options;
}

struct pool *session_pool(struct auxflow_session *session)
{
	return session->pool;
}

struct decoding_stats *session_stats(struct auxflow_session *session)
{
	return &session->stats;
}

struct batch *const *session_open_batch(struct auxflow_session *session)
{
	return &session->pipeline.open;
}

struct edge_pool *session_create_edge_pool(struct auxflow_session *session)
{
	return edge_pool_create(&session->next_edge_id);
}

bool session_has_all_trace(const struct auxflow_session *session)
{
	return session->queued_ahead;
}

bool session_allows_rough_order(const struct auxflow_session *session)
{
	return session->rough_order;
}

bool session_is_before_shard(const struct auxflow_session *session)
{
	return session->progress.is_outside_shard;
}

bool session_needs_no_steps(const struct auxflow_session *session)
{
	return session->progress.is_outside_shard && !session->in_order &&
	       !session->wants_all_flow && !session->sink->select && !session->skip &&
	       !session->options.plugin_count && !session->options.command;
}

void session_note_trace_has_begun(struct auxflow_session *session)
{
	session->trace_has_begun = true;
}
