/* Configures the library's Intel PT decoder from a recording, and gives it perf's auxtrace ops. */
#include "auxtrace_info.h"

#include <stdlib.h>

struct intel_pt {
	struct auxflow_auxtrace *auxtrace;
	struct auxflow_pt_settings settings;
	struct auxflow_arena filters;
};

static void destroy(void *self)
{
	struct intel_pt *plugin = self;

	if (plugin->auxtrace)
		auxflow_auxtrace_destroy(plugin->auxtrace);
	auxflow_arena_free(&plugin->filters);
	free(plugin);
}

static int create(struct auxflow_setup *setup, void **self, struct auxflow_error *error)
{
	const struct auxflow_recording *recording =
		auxflow_session_source(setup->session)->recording;
	struct intel_pt *plugin = calloc(1, sizeof(*plugin));

	if (!plugin)
		return auxflow_out_of_memory(error);
	if (!read_auxtrace_info(&plugin->settings, setup->info, recording, &plugin->filters,
				error)) {
		plugin->settings.trace.settings = &plugin->settings;
		plugin->settings.trace.timeless |= setup->itrace->timeless;
		*setup->trace = plugin->settings.trace;
		plugin->auxtrace = auxflow_pt_create(setup, &plugin->settings, error);
	}
	if (!plugin->auxtrace) {
		destroy(plugin);
		return -1;
	}
	*self = plugin;
	return 1;
}

static struct auxflow_auxtrace *auxtrace_of(void *self)
{
	return ((struct intel_pt *)self)->auxtrace;
}

static int queue_data(void *self, const struct auxflow_aux_data *data, struct auxflow_error *error)
{
	return auxflow_auxtrace_queue_data(auxtrace_of(self), data, error);
}

static int process_event(void *self, const struct auxflow_record *record,
			 struct auxflow_error *error)
{
	return auxflow_auxtrace_process_event(auxtrace_of(self), record, error);
}

static int context_switch(void *self, const struct auxflow_switch *change,
			  struct auxflow_error *error)
{
	return auxflow_auxtrace_context_switch(auxtrace_of(self), change, error);
}

static int flush(void *self, struct auxflow_error *error)
{
	return auxflow_auxtrace_flush(auxtrace_of(self), error);
}

AUXFLOW_DEFINE_PLUGIN(.name = "intel-pt", .summary = "decodes Intel Processor Trace", .aux_type = 1,
		      .create = create, .queue_data = queue_data, .process_event = process_event,
		      .context_switch = context_switch, .flush = flush, .destroy = destroy)
