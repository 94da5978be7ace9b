/* How the auxflow program tells a session about checkpoints and parts. */
#ifndef PRIVATE_SHARDS_H
#define PRIVATE_SHARDS_H

#include <auxflow/shards.h>
#include <private/export.h>

/* At most one of @writes_checkpoints, @part and @parts is set. */
struct auxflow_shard_plan {
	/* The command and its options that bear on the output. A stored file must have the same. */
	const char *command;

	const char *checkpoints; /* or NULL */
	bool writes_checkpoints; /* for the session's shard_count, and shows nothing */
	const char *part;	 /* where a subcommand's shard goes; "-" is standard output */
	char *const *parts;	 /* the files to merge, up to a NULL; no trace is decoded */
};

/* Call before the run. What @plan points to must outlive the session. */
AUXFLOW_PRIVATE int auxflow_session_plan_shards(struct auxflow_session *session,
						const struct auxflow_shard_plan *plan,
						struct auxflow_error *error);
/* Call after a run that succeeded. It completes the file that the plan writes, if there is one. */
AUXFLOW_PRIVATE int auxflow_session_finish_shards(struct auxflow_session *session,
						  struct auxflow_error *error);

#endif
