#include "script/checkpoint.h"

#include "script/print/parts.h"

static void archive_graph(void *arena, struct auxflow_archive *archive,
			  struct auxflow_table_slot *slot)
{
	if (!slot->value)
		slot->value = auxflow_arena_alloc(arena, sizeof(struct graph));

	struct graph *graph = auxflow_archive_need(archive, slot->value);

	if (!graph)
		return;
	AUXFLOW_ARCHIVE(archive, slot->key);
	AUXFLOW_ARCHIVE(archive, graph->inside);
	AUXFLOW_ARCHIVE(archive, graph->entry_depth);
}

static void checkpoint(void *self, struct auxflow_archive *archive)
{
	struct script_sink *sink = self;
	struct selector *selector = &sink->selector;

	auxflow_archive_table(archive, &selector->graphs, archive_graph, &selector->arena);
	AUXFLOW_ARCHIVE(archive, selector->switched_off);
	AUXFLOW_ARCHIVE(archive, selector->time_base);
	AUXFLOW_ARCHIVE(archive, selector->last_time);
	AUXFLOW_ARCHIVE(archive, selector->misorder);
	AUXFLOW_ARCHIVE(archive, selector->columns.call_width);
	AUXFLOW_ARCHIVE(archive, selector->columns.data_source_width);
	if (sink->source_code)
		source_code_checkpoint(sink->source_code, archive);
}

int script_sink_join_shards(struct script_sink *sink, struct auxflow_session *session,
			    struct auxflow_error *error)
{
	return auxflow_shards_keep(session, sink, checkpoint, error);
}
