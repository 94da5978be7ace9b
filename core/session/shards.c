/* Who takes part in checkpoints and parts, and what a session's plan makes of each event. */
#include "machine/machine.h"
#include "machine/machines.h"
#include "session/internal.h"
#include "util/sized.h"

#include <stdlib.h>

int auxflow_shards_join(struct auxflow_session *session, const struct auxflow_shard_ops *ops,
			struct auxflow_error *error)
{
	struct shards *shards = &session->shards;
	struct participant joined = { 0 };

	if (sized_copy(&joined.ops, sizeof(joined.ops), ops, "auxflow_shard_ops", error))
		return -1;
	if (!joined.ops.end_part != !joined.ops.add_part)
		return auxflow_fail(error, "it has only one of the ops end_part and add_part");
	if (auxflow_grow(&shards->participants, &shards->capacity, shards->count + 1,
			 sizeof(joined)))
		return auxflow_out_of_memory(error);
	shards->participants[shards->count++] = joined;
	/* Only the host can join before the first record. */
	shards->claimed += !shards->records;
	return 0;
}

void shards_claim(struct auxflow_session *session, const struct plugin *plugin)
{
	struct shards *shards = &session->shards;

	if (!plugin->created)
		shards->count = shards->claimed;
	while (shards->claimed < shards->count)
		shards->participants[shards->claimed++].module = plugin->module;
}

int auxflow_session_plan_shards(struct auxflow_session *session,
				const struct auxflow_shard_plan *plan, struct auxflow_error *error)
{
	struct shards *shards = &session->shards;

	shards->plan = *plan;
	shards->names.machines = session->machines;
	session->machines->journal = &shards->journal;
	if (shard_header_fill(session, error))
		return -1;
	if (plan->writes_checkpoints)
		return checkpoints_create(session, error);
	if (plan->parts)
		return parts_open(session, error);
	if (plan->checkpoints && checkpoints_open(session, error))
		return -1;
	return plan->part ? part_create(session, error) : 0;
}

static bool has_joined(const struct shards *shards, const struct plugin *plugin, bool for_parts)
{
	for (size_t i = 0; i < shards->count; i++)
		if (shards->participants[i].module == plugin->module &&
		    (!for_parts || shards->participants[i].ops.add_part))
			return true;
	return false;
}

static bool keeps_state(const struct plugin *plugin)
{
	const struct auxflow_plugin *ops = &plugin->ops;

	return !plugin->any_worker || plugin->needs_counts || plugin->summarizes ||
	       ops->process_event || ops->context_switch || ops->auxtrace_error || ops->flush;
}

static int check_plugin(const struct auxflow_session *session, const struct plugin *plugin,
			struct auxflow_error *error)
{
	const struct shards *shards = &session->shards;
	const struct auxflow_shard_plan *plan = &shards->plan;
	bool reports = plugin->module == session->options.command ||
		       (session->options.command && plugin->ops.flush && !plugin->ops.aux_type);

	if (reports && !has_joined(shards, plugin, true))
		return auxflow_fail(error, "%s cannot run in shards", plugin->ops.name);
	if (plan->checkpoints && keeps_state(plugin) && !has_joined(shards, plugin, false))
		return auxflow_fail(error,
				    "a checkpoint cannot hold the state of %s; "
				    "run the shards without checkpoints",
				    plugin->ops.name);
	return 0;
}

int shards_start(struct auxflow_session *session, struct auxflow_error *error)
{
	const struct shards *shards = &session->shards;

	if (!shards->plan.command)
		return 0;
	for (size_t i = 0; i < session->synthesizer_count; i++)
		if (check_plugin(session, &session->synthesizers[i], error))
			return -1;
	if (session->decoder.created && check_plugin(session, &session->decoder, error))
		return -1;
	if (shards->plan.writes_checkpoints)
		checkpoints_start(session);
	return shards->plan.part && !session->progress.is_outside_shard ? part_begin(session, error)
									: 0;
}

/* The journal stands in for what the decoder, the samples and the sink would do to the machines. */
static int replay(struct auxflow_session *session, const struct auxflow_record *record,
		  struct auxflow_error *error)
{
	for (size_t i = 0; !record->repeated && i < session->synthesizer_count; i++) {
		const struct plugin *plugin = &session->synthesizers[i];

		if (plugin->ops.process_event && !plugin->summarizes && record->type < 64 &&
		    plugin->record_types >> record->type & 1 && !session->shards.plan.parts &&
		    plugin->ops.process_event(plugin->self, record, blank(error)) < 0)
			return plugin_failed(plugin, error);
	}
	if (record->type == PERF_RECORD_SAMPLE || record->ignored)
		return 1;
	return machines_apply(session->machines, record, error) ? -1 : 1;
}

int shards_take_record(struct auxflow_session *session, const struct auxflow_record *record,
		       struct auxflow_error *error)
{
	struct shards *shards = &session->shards;

	if (++shards->records == shards->checkpoint_records)
		return checkpoints_restore(session, error);
	if (!shards->journal.is_replaying)
		return 0;
	if (record->type == AUXFLOW_RECORD_AUXTRACE_ERROR)
		return 1;
	return record->type < AUXFLOW_RECORD_ATTR ? replay(session, record, error) : 0;
}

int shards_advance(struct auxflow_session *session, uint64_t done, struct auxflow_error *error)
{
	const struct shards *shards = &session->shards;

	if (shards->plan.writes_checkpoints)
		return checkpoints_advance(session, done, error);
	return shards->plan.part && done >= session->progress.shard_start
		       ? part_begin(session, error)
		       : 0;
}

/* The end counts as one more record, since most of a trace may come due only then. */
int shards_end_records(struct auxflow_session *session, struct auxflow_error *error)
{
	struct shards *shards = &session->shards;

	if (shards->plan.parts)
		return parts_merge(session, error);
	if (!session->finished && ++shards->records == shards->checkpoint_records)
		return checkpoints_restore(session, error);
	return 0;
}

int auxflow_session_finish_shards(struct auxflow_session *session, struct auxflow_error *error)
{
	const struct auxflow_shard_plan *plan = &session->shards.plan;

	if (plan->writes_checkpoints)
		return checkpoints_finish(session, error);
	return plan->part ? part_finish(session, error) : 0;
}

void shards_free(struct shards *shards)
{
	for (size_t i = 0; i < shards->count; i++)
		archive_drop(&shards->participants[i].part);
	for (size_t i = 0; i < shards->part_count; i++)
		archive_file_close(&shards->parts[i].file);
	archive_drop(&shards->checkpoint);
	archive_drop(&shards->journal_archive);
	archive_file_close(&shards->checkpoints);
	archive_file_close(&shards->part);
	archive_names_free(&shards->names);
	journal_free(&shards->journal);
	free(shards->participants);
	free(shards->parts);
}
