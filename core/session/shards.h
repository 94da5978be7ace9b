/*
 * A session's checkpoints and parts. A shard that starts from a checkpoint replays the records
 * before it into the machines, without decoding, and then has each participant read its state. A
 * merge replays all records in that way, and then has the subcommand add up the parts.
 */
#ifndef SESSION_SHARDS_H
#define SESSION_SHARDS_H

#include "archive/archive.h"
#include "loader/loader.h"
#include "machine/journal.h"

#include <private/shards.h>

enum {
	STREAM_HEADER,
	STREAM_JOURNAL,
	/* Among checkpoints, each later stream is that of the shard with its number. */
	STREAM_FINDINGS,
	STREAM_FIRST_RESULTS, /* a part has one for each participant */
};

/* What a stored file belongs to. */
struct shard_header {
	const char *command;
	uint64_t recording; /* a digest */
	uint32_t shard, shard_count;
};

/* Something that has joined with its ops: a plugin, a library that it uses, or the host. */
struct participant {
	struct auxflow_shard_ops ops;
	const struct auxflow_module *module; /* NULL for the host */
	struct auxflow_archive part;
};

struct shards {
	struct participant *participants;
	size_t count, capacity, claimed;

	struct auxflow_shard_plan plan; /* without a command if there is none */
	struct shard_header header;
	struct archive_names names;
	struct journal journal;
	uint64_t records; /* have been taken */

	struct archive_file checkpoints;
	struct auxflow_archive checkpoint, journal_archive;
	uint64_t checkpoint_records; /* the one to start from lies within this many */
	uint32_t next_shard;	     /* that has no checkpoint yet */
	size_t journal_written;

	struct archive_file part;
	bool part_has_begun;
	struct stored_part {
		struct archive_file file;
		struct shard_header header;
	} * parts;
	size_t part_count, part_capacity;
};

/* shards.c has what the rest of the session calls. */
/* Call after each create op. What has joined meanwhile is that plugin's. */
void shards_claim(struct auxflow_session *session, const struct plugin *plugin);
/* Call once the plugins are created, and the trace is queued. */
int shards_start(struct auxflow_session *session, struct auxflow_error *error);
/* Returns 1 if it has dealt with the record, 0 if it has not, or -1. */
int shards_take_record(struct auxflow_session *session, const struct auxflow_record *record,
		       struct auxflow_error *error);
/* The count of trace bytes is about to become @done. */
int shards_advance(struct auxflow_session *session, uint64_t done, struct auxflow_error *error);
/* Call after the last record. */
int shards_end_records(struct auxflow_session *session, struct auxflow_error *error);
void shards_free(struct shards *shards);

static inline struct auxflow_archive shards_stream(struct shards *shards, struct archive_file *file,
						   uint32_t stream)
{
	return (struct auxflow_archive){ .file = file, .names = &shards->names, .stream = stream };
}

static inline int shards_result(const struct archive_file *file, struct auxflow_error *error)
{
	if (file->failed)
		*error = file->error;
	return file->failed ? -1 : 0;
}

/* shard_header.c */
int shard_header_fill(struct auxflow_session *session, struct auxflow_error *error);
void shard_header_write(struct shards *shards, struct archive_file *file);
/* The file fails unless it is for this recording and this command. */
struct shard_header shard_header_read(struct auxflow_session *session, struct archive_file *file);

/* checkpoints.c */
int checkpoints_create(struct auxflow_session *session, struct auxflow_error *error);
void checkpoints_start(struct auxflow_session *session);
int checkpoints_advance(struct auxflow_session *session, uint64_t done,
			struct auxflow_error *error);
int checkpoints_finish(struct auxflow_session *session, struct auxflow_error *error);
int checkpoints_open(struct auxflow_session *session, struct auxflow_error *error);
int checkpoints_restore(struct auxflow_session *session, struct auxflow_error *error);

/* parts.c */
int part_create(struct auxflow_session *session, struct auxflow_error *error);
int part_begin(struct auxflow_session *session, struct auxflow_error *error);
int part_finish(struct auxflow_session *session, struct auxflow_error *error);
int parts_open(struct auxflow_session *session, struct auxflow_error *error);
int parts_merge(struct auxflow_session *session, struct auxflow_error *error);

#endif
