/* Calls the ops of the synthesizers that carry their state from batch to batch in summaries. */
#include "session/internal.h"

#include <stdlib.h>

int summaries_create(struct auxflow_session *session, struct auxflow_error *error)
{
	struct pipeline *pipeline = &session->pipeline;
	size_t count = session->synthesizer_count;

	for (size_t i = 0; session->summarizes && i < pipeline->size; i++)
		if (!(pipeline->batches[i].summaries = calloc(count, sizeof(struct auxflow_text))))
			return auxflow_out_of_memory(error);
	for (size_t i = 0; session->summarizes && i < pool_size(session->pool); i++)
		if (!(pipeline->memories[i].plugin_workers = calloc(count, sizeof(void *))))
			return auxflow_out_of_memory(error);
	return 0;
}

void summaries_free(struct auxflow_session *session)
{
	struct pipeline *pipeline = &session->pipeline;

	for (size_t i = 0; session->summarizes && i < pipeline->size; i++) {
		struct auxflow_text *summaries = pipeline->batches[i].summaries;

		for (size_t j = 0; summaries && j < session->synthesizer_count; j++)
			auxflow_text_free(&summaries[j]);
		free(summaries);
	}
	for (size_t i = 0; session->summarizes && i < pool_size(session->pool); i++) {
		void **workers = pipeline->memories[i].plugin_workers;

		for (size_t j = 0; workers && j < session->synthesizer_count; j++) {
			const struct plugin *plugin = &session->synthesizers[j];

			if (workers[j] && plugin->ops.free_worker)
				plugin->ops.free_worker(plugin->self, workers[j]);
		}
		free(workers);
	}
}

static int check(const struct plugin *plugin, int result, const struct auxflow_text *summary,
		 struct auxflow_error *error)
{
	if (result >= 0 && summary->failed)
		result = auxflow_out_of_memory(error);
	return result < 0 ? plugin_failed(plugin, error) : 0;
}

int summaries_make(struct auxflow_session *session, struct batch *batch, unsigned worker,
		   struct auxflow_error *error)
{
	void **workers = session->pipeline.memories[worker].plugin_workers;
	struct auxflow_flow flow = batch_flow(batch);

	for (size_t i = 0; i < session->synthesizer_count; i++) {
		const struct plugin *plugin = &session->synthesizers[i];
		struct auxflow_text *summary = &batch->summaries[i];

		summary->length = 0;
		if (plugin->summarizes && plugin->ops.summarize &&
		    check(plugin,
			  plugin->ops.summarize(plugin->self, &workers[i], &flow, summary,
						blank(error)),
			  summary, error))
			return -1;
	}
	return 0;
}

int summaries_combine(struct auxflow_session *session, struct batch *batch,
		      struct auxflow_error *error)
{
	struct auxflow_flow flow = batch_flow(batch);

	for (size_t i = 0; i < session->synthesizer_count; i++) {
		const struct plugin *plugin = &session->synthesizers[i];
		struct auxflow_text *summary = &batch->summaries[i];

		if (plugin->summarizes &&
		    check(plugin, plugin->ops.combine(plugin->self, &flow, summary, blank(error)),
			  summary, error))
			return -1;
	}
	return 0;
}

int summaries_write(struct auxflow_session *session, struct batch *batch,
		    struct auxflow_error *error)
{
	for (size_t i = 0; batch->summaries && i < session->synthesizer_count; i++) {
		const struct plugin *plugin = &session->synthesizers[i];
		struct auxflow_text *summary = &batch->summaries[i];

		if (plugin->summarizes && plugin->ops.write &&
		    (check(plugin, 0, summary, error) ||
		     check(plugin, plugin->ops.write(plugin->self, summary, blank(error)), summary,
			   error)))
			return -1;
	}
	return 0;
}
