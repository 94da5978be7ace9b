/* What the sink carries from line to line, in a checkpoint. */
#ifndef COMPAT_SCRIPT_CHECKPOINT_H
#define COMPAT_SCRIPT_CHECKPOINT_H

#include "script/sink.h"

/* Call before the session runs. */
int script_sink_join_shards(struct script_sink *sink, struct auxflow_session *session,
			    struct auxflow_error *error);

#endif
