/* Ties a file of checkpoints, or a part, to its recording and its command. */
#include "session/internal.h"

#include <lzma.h>

#define TRACE_AT_A_TIME (1 << 20)

static uint64_t add_trace(struct auxflow_source *source, const struct auxflow_aux_data *data,
			  uint64_t digest)
{
	for (size_t done = 0; done < data->size; done += TRACE_AT_A_TIME) {
		size_t size = lesser(data->size - done, TRACE_AT_A_TIME);

		digest = lzma_crc64(data->bytes + done, size, digest);
		if (source->release)
			source->release(source, data->bytes + done, size);
	}
	return digest;
}

/* A record that cannot be read is for the run itself to report. */
int shard_header_fill(struct auxflow_session *session, struct auxflow_error *error)
{
	struct auxflow_source *source = session->source;
	struct auxflow_record record = { 0 };
	struct auxflow_error ignored;
	uint64_t digest = 0;

	if (!source->reopen || !source->visit_aux)
		return auxflow_fail(error, "%s: checkpoints and parts need a recording in a file",
				    source->recording->path);
	if (!(source = source->reopen(source, error)))
		return -1;
	while (source->next(source, &record, &ignored) > 0) {
		if (!record.from_header)
			digest = lzma_crc64(record.bytes, record.size, digest);
		if (record.type == AUXFLOW_RECORD_AUXTRACE && record.aux)
			digest = add_trace(source, record.aux, digest);
	}
	source->close(source);
	session->shards.header =
		(struct shard_header){ session->shards.plan.command, digest, session->options.shard,
				       session->options.shard_count };
	return 0;
}

static void archive_header(struct shards *shards, struct archive_file *file,
			   struct shard_header *header)
{
	struct auxflow_archive archive = shards_stream(shards, file, STREAM_HEADER);

	header->command = auxflow_archive_string(&archive, header->command);
	AUXFLOW_ARCHIVE(&archive, header->recording);
	AUXFLOW_ARCHIVE(&archive, header->shard);
	AUXFLOW_ARCHIVE(&archive, header->shard_count);
	auxflow_archive_expect(&archive, header->command && header->shard &&
						 header->shard <= header->shard_count);
	archive_end(&archive);
}

void shard_header_write(struct shards *shards, struct archive_file *file)
{
	archive_header(shards, file, &shards->header);
}

struct shard_header shard_header_read(struct auxflow_session *session, struct archive_file *file)
{
	const struct shard_header *own = &session->shards.header;
	struct shard_header header = { 0 };

	archive_header(&session->shards, file, &header);
	if (file->failed)
		return header;
	if (header.recording != own->recording)
		archive_file_fail(file, "it was made from another recording than %s",
				  session->source->recording->path);
	else if (strcmp(header.command, own->command) != 0)
		archive_file_fail(file,
				  "it was made with other options: '%.400s', and not '%.400s'",
				  header.command, own->command);
	return header;
}
