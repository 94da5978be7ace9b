/* Writes what a subcommand has found in its shard as a part, or merges such parts. */
#include "session/internal.h"

#include <assert.h>
#include <private/host.h>
#include <stdlib.h>

int part_create(struct auxflow_session *session, struct auxflow_error *error)
{
	struct shards *shards = &session->shards;

	if (!archive_file_create(&shards->part, shards->plan.part, ARCHIVE_PART))
		shard_header_write(shards, &shards->part);
	return shards_result(&shards->part, error);
}

bool auxflow_is_writing_report(const struct auxflow_session *session)
{
	return !session->shards.plan.writes_checkpoints && !session->shards.plan.part;
}

int part_begin(struct auxflow_session *session, struct auxflow_error *error)
{
	struct shards *shards = &session->shards;

	if (shards->part_has_begun)
		return 0;
	if (session_drain(session, error))
		return -1;
	shards->part_has_begun = true;
	for (uint32_t i = 0; i < shards->count; i++) {
		struct participant *one = &shards->participants[i];

		one->part = shards_stream(shards, &shards->part, STREAM_FIRST_RESULTS + i);
		if (one->ops.begin_part)
			one->ops.begin_part(one->ops.self, &one->part);
	}
	return shards_result(&shards->part, error);
}

static void archive_error_count(struct auxflow_archive *archive, struct auxflow_error_count *errors)
{
	AUXFLOW_ARCHIVE(archive, errors->cause);
	auxflow_archive_expect(archive, errors->cause <= AUXFLOW_CAUSE_STORED);
	errors->image = auxflow_archive_image(archive, errors->image);
	AUXFLOW_ARCHIVE(archive, errors->count);
	AUXFLOW_ARCHIVE(archive, errors->skipped);
	AUXFLOW_ARCHIVE(archive, errors->first_ip);
}

/* The merge's closing summary is that of the whole trace. */
static void archive_findings(struct auxflow_session *session, struct archive_file *file)
{
	struct auxflow_archive archive = shards_stream(&session->shards, file, STREAM_FINDINGS);
	const struct error_counts *counts = &session->error_counts;

	archive_binaries(&archive);

	uint64_t count = auxflow_archive_number(&archive, counts->count);

	for (size_t i = 0; i < count && !file->failed; i++) {
		struct auxflow_error_count errors = { 0 };

		archive_error_count(&archive, file->is_reading ? &errors : counts->entries[i]);
		if (file->is_reading && !file->failed && session_count_errors(session, &errors))
			auxflow_archive_need(&archive, NULL);
	}
	archive_end(&archive);
}

/* Only the last shard has the journal of the whole run. */
static void archive_whole_journal(struct shards *shards, struct archive_file *file)
{
	struct auxflow_archive archive = shards_stream(shards, file, STREAM_JOURNAL);

	archive_journal(&archive, 0, auxflow_archive_number(&archive, shards->journal.count));
	archive_end(&archive);
}

int part_finish(struct auxflow_session *session, struct auxflow_error *error)
{
	struct shards *shards = &session->shards;
	bool is_last = shards->header.shard == shards->header.shard_count;

	if (part_begin(session, error))
		return -1;
	for (size_t i = 0; i < shards->count; i++) {
		struct participant *one = &shards->participants[i];

		if (one->ops.end_part)
			one->ops.end_part(one->ops.self, &one->part, is_last);
		archive_end(&one->part);
	}
	archive_findings(session, &shards->part);
	if (is_last)
		archive_whole_journal(shards, &shards->part);
	archive_file_finish(&shards->part);
	return shards_result(&shards->part, error);
}

/* A file may hold several parts, one after the other. */
static int open_parts_in(struct auxflow_session *session, const char *path,
			 struct auxflow_error *error)
{
	struct shards *shards = &session->shards;

	for (uint64_t offset = 0;;) {
		if (auxflow_grow(&shards->parts, &shards->part_capacity, shards->part_count + 1,
				 sizeof(*shards->parts)))
			return auxflow_out_of_memory(error);

		struct stored_part *part = &shards->parts[shards->part_count++];

		if (!archive_file_open(&part->file, path, ARCHIVE_PART, offset))
			part->header = shard_header_read(session, &part->file);
		if (part->file.failed || !part->file.is_followed)
			return shards_result(&part->file, error);
		offset = part->file.end;
	}
}

static int compare_parts(const void *first, const void *second)
{
	const struct stored_part *a = first, *b = second;

	if (a->header.shard != b->header.shard)
		return a->header.shard < b->header.shard ? -1 : 1;
	return strcmp(a->file.path, b->file.path);
}

static int refuse_missing(const struct shards *shards, struct auxflow_error *error)
{
	uint32_t count = shards->parts->header.shard_count, first = 1;
	size_t others = count - shards->part_count - 1;

	while (first <= shards->part_count && shards->parts[first - 1].header.shard == first)
		first++;
	if (!others)
		return auxflow_fail(error, "shard %u of %u is missing", first, count);
	return auxflow_fail(error, "shard %u of %u is missing, and %zu more", first, count, others);
}

static int check_set(const struct shards *shards, struct auxflow_error *error)
{
	const struct stored_part *first = shards->parts, *end = first + shards->part_count;
	uint32_t count = first->header.shard_count;

	for (const struct stored_part *part = first + 1; part < end; part++)
		if (part->header.shard_count != count)
			return auxflow_fail(error, "%s is one of %u shards, but %s is one of %u",
					    first->file.path, count, part->file.path,
					    part->header.shard_count);
	for (const struct stored_part *part = first + 1; part < end; part++)
		if (part->header.shard == part[-1].header.shard)
			return auxflow_fail(error, "shard %u of %u is given twice: in %s and in %s",
					    part->header.shard, count, part[-1].file.path,
					    part->file.path);
	return shards->part_count < count ? refuse_missing(shards, error) : 0;
}

int parts_open(struct auxflow_session *session, struct auxflow_error *error)
{
	struct shards *shards = &session->shards;

	for (char *const *path = shards->plan.parts; *path; path++)
		if (open_parts_in(session, *path, error))
			return -1;
	assert(shards->parts);
	qsort(shards->parts, shards->part_count, sizeof(*shards->parts), compare_parts);
	if (check_set(shards, error))
		return -1;

	struct archive_file *last = &shards->parts[shards->part_count - 1].file;

	archive_whole_journal(shards, last);
	shards->journal.is_replaying = true;
	return shards_result(last, error);
}

/* A report that writes as it goes does so from these ops. */
static int run_ops(const struct plugin *plugin, void **worker, struct auxflow_text *summary,
		   struct auxflow_error *error)
{
	const struct auxflow_plugin *ops = &plugin->ops;
	struct auxflow_flow flow = { .in_order = true, .summary = summary };
	struct auxflow_samples none = { 0 };
	bool summarizes = plugin->summarizes;

	summary->length = 0;
	if ((summarizes && ops->summarize &&
	     ops->summarize(plugin->self, worker, &flow, summary, blank(error)) < 0) ||
	    (summarizes && ops->combine(plugin->self, &flow, summary, blank(error)) < 0) ||
	    (ops->synthesize && ops->synthesize(plugin->self, &flow, &none, blank(error)) < 0) ||
	    (summarizes && ops->write && ops->write(plugin->self, summary, blank(error)) < 0))
		return plugin_failed(plugin, error);
	free(none.items);
	return summary->failed ? auxflow_out_of_memory(error) : 0;
}

static int give_empty_flow(struct auxflow_session *session, const struct auxflow_module *module,
			   struct auxflow_error *error)
{
	void **workers = session->pipeline.memories->plugin_workers;
	struct auxflow_text summary = { 0 };
	int result = 0;

	for (size_t i = 0; i < session->synthesizer_count; i++)
		if (session->synthesizers[i].module == module)
			result = run_ops(&session->synthesizers[i], workers ? workers + i : NULL,
					 &summary, error);
	auxflow_text_free(&summary);
	return result;
}

static int add_part(struct auxflow_session *session, struct archive_file *file,
		    struct auxflow_error *error)
{
	struct shards *shards = &session->shards;

	archive_findings(session, file);
	for (uint32_t i = 0; i < shards->count && !file->failed; i++) {
		struct participant *one = &shards->participants[i];

		one->part = shards_stream(shards, file, STREAM_FIRST_RESULTS + i);
		while (one->ops.add_part && one->ops.add_part(one->ops.self, &one->part) &&
		       !file->failed)
			if (give_empty_flow(session, one->module, error))
				return -1;
		archive_end(&one->part);
	}
	return shards_result(file, error);
}

int parts_merge(struct auxflow_session *session, struct auxflow_error *error)
{
	struct shards *shards = &session->shards;

	session->finished = true;
	journal_end_replay(session->machines);
	if (session_drain(session, error))
		return -1;
	for (size_t i = 0; i < shards->part_count; i++)
		if (add_part(session, &shards->parts[i].file, error))
			return -1;
	return 0;
}
