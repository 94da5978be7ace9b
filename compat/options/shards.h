/* The options that split a run into shards, for script and for the plugins' subcommands. */
#ifndef COMPAT_OPTIONS_SHARDS_H
#define COMPAT_OPTIONS_SHARDS_H

#include "options/common.h"

#include <private/shards.h>

/* Start with zeroes. */
struct shard_options {
	uint32_t shard, count; /* --shard K/N */
	uint32_t planned;      /* --shards N */
	const char *checkpoints, *new_checkpoints;

	/* Set by shard_options_finish(). A subcommand adds its part, or the parts to merge. */
	struct auxflow_shard_plan plan;
	struct auxflow_text command;
};

struct option_group shard_options_group(struct shard_options *options);

/* After common_options_finish(): checks them, and notes what else the command line has. */
int shard_options_finish(struct shard_options *options, const struct common_options *common,
			 const struct option_group *groups, int argc, char **argv,
			 struct auxflow_error *error);
void shard_options_free(struct shard_options *options);

/* Does what auxflow_session_create() does, for this shard or these checkpoints. */
struct auxflow_session *shard_options_create_session(const struct shard_options *options,
						     struct auxflow_session_options *session,
						     struct auxflow_error *error);

#endif
