/* Writes a checkpoint just before each shard begins, or starts a shard from one. */
#include "callstack/perf/stacks.h"
#include "machine/machine.h"
#include "session/internal.h"

static void archive_state(struct auxflow_session *session, struct auxflow_archive *archive)
{
	const struct shards *shards = &session->shards;

	archive_running_threads(archive);
	archive_binaries(archive);
	AUXFLOW_ARCHIVE(archive, session->progress.done);
	AUXFLOW_ARCHIVE(archive, session->skip);
	if (session->stacks)
		call_stacks_checkpoint(session->stacks, archive);
	auxflow_archive_expect(archive,
			       auxflow_archive_number(archive, shards->count) == shards->count);
	for (size_t i = 0; i < shards->count && !archive->file->failed; i++) {
		const struct auxflow_shard_ops *ops = &shards->participants[i].ops;

		if (ops->checkpoint)
			ops->checkpoint(ops->self, archive);
	}
	archive_end(archive);
}

/* All of the run lies outside the shards, so it shows nothing. */
void checkpoints_start(struct auxflow_session *session)
{
	session->progress.shard_start = session->progress.shard_end = UINT64_MAX;
	session->progress.is_outside_shard = true;
}

int checkpoints_create(struct auxflow_session *session, struct auxflow_error *error)
{
	struct shards *shards = &session->shards;
	struct archive_file *file = &shards->checkpoints;

	checkpoints_start(session);
	shards->next_shard = 2;
	shards->journal_archive = shards_stream(shards, file, STREAM_JOURNAL);
	if (!archive_file_create(file, shards->plan.checkpoints, ARCHIVE_CHECKPOINTS))
		shard_header_write(shards, file);
	return shards_result(file, error);
}

static bool is_due(const struct auxflow_session *session, uint64_t done)
{
	uint32_t shard = session->shards.next_shard;

	return shard <= session->options.shard_count && done >= progress_cut(session, shard);
}

static int write_checkpoint(struct auxflow_session *session, struct auxflow_error *error)
{
	struct shards *shards = &session->shards;
	size_t entries = shards->journal.count;

	if (session_drain(session, error))
		return -1;
	archive_journal(&shards->journal_archive, shards->journal_written, entries);
	shards->journal_written = entries;
	shards->checkpoint = shards_stream(shards, &shards->checkpoints, shards->next_shard);
	auxflow_archive_number(&shards->checkpoint, shards->records);
	auxflow_archive_number(&shards->checkpoint, entries);
	archive_state(session, &shards->checkpoint);
	return shards_result(&shards->checkpoints, error);
}

/* Shards that begin at one place share the checkpoint of the first. The last one ends the run. */
int checkpoints_advance(struct auxflow_session *session, uint64_t done, struct auxflow_error *error)
{
	struct shards *shards = &session->shards;

	if (is_due(session, done) && write_checkpoint(session, error))
		return -1;
	while (is_due(session, done))
		shards->next_shard++;
	if (shards->next_shard > session->options.shard_count)
		session->progress.shard_end = 0;
	return 0;
}

int checkpoints_finish(struct auxflow_session *session, struct auxflow_error *error)
{
	struct shards *shards = &session->shards;

	archive_end(&shards->journal_archive);
	archive_file_finish(&shards->checkpoints);
	return shards_result(&shards->checkpoints, error);
}

/* Returns the last one that does not lie after the start of @shard, or 0. */
static uint32_t find_checkpoint(const struct archive_file *file, uint32_t shard)
{
	uint32_t found = 0;

	for (size_t i = 0; i < file->block_count; i++)
		if (file->blocks[i].stream > STREAM_JOURNAL && file->blocks[i].stream <= shard)
			found = file->blocks[i].stream;
	return found;
}

static void prepare_replay(struct shards *shards, uint32_t stream)
{
	struct auxflow_archive *checkpoint = &shards->checkpoint;

	*checkpoint = shards_stream(shards, &shards->checkpoints, stream);
	shards->journal_archive = shards_stream(shards, &shards->checkpoints, STREAM_JOURNAL);
	AUXFLOW_ARCHIVE(checkpoint, shards->checkpoint_records);
	archive_journal(&shards->journal_archive, 0, auxflow_archive_number(checkpoint, 0));
	shards->journal.is_replaying = true;
}

int checkpoints_open(struct auxflow_session *session, struct auxflow_error *error)
{
	struct shards *shards = &session->shards;
	struct archive_file *file = &shards->checkpoints;

	if (archive_file_open(file, shards->plan.checkpoints, ARCHIVE_CHECKPOINTS, 0))
		return shards_result(file, error);

	struct shard_header header = shard_header_read(session, file);
	uint32_t stream = find_checkpoint(file, shards->header.shard);

	if (file->is_followed)
		archive_file_damaged(file);
	else if (header.shard_count != shards->header.shard_count)
		archive_file_fail(file, "it was made for %u shards, and not for %u",
				  header.shard_count, shards->header.shard_count);
	else if (stream)
		prepare_replay(shards, stream);
	return shards_result(file, error);
}

int checkpoints_restore(struct auxflow_session *session, struct auxflow_error *error)
{
	struct shards *shards = &session->shards;

	if (session_drain(session, error))
		return -1;
	journal_end_replay(session->machines);
	archive_state(session, &shards->checkpoint);
	if (!shards->plan.part)
		session->machines->journal = NULL;
	return shards_result(&shards->checkpoints, error);
}
