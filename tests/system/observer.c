/* A plugin that writes down the switches and errors that it is told of, in observed.txt. */
#include <auxflow/plugin.h>
#include <stdio.h>

static int create(struct auxflow_setup *setup, void **self, struct auxflow_error *error)
{
	*self = fopen("observed.txt", "w");
	return *self ? 1 : auxflow_fail(error, "cannot create observed.txt");
}

static int context_switch(void *self, const struct auxflow_switch *change,
			  struct auxflow_error *error)
{
	fprintf(self, "%s %d %d %d %d %d\n", change->out ? "out" : "in", change->machine_pid,
		change->vcpu, change->cpu, change->pid, change->tid);
	return 0;
}

static int auxtrace_error(void *self, const struct auxflow_trace_error *trace_error,
			  struct auxflow_error *error)
{
	fprintf(self, "error %d %d %d %d %d\n", trace_error->machine_pid, trace_error->vcpu,
		trace_error->cpu, trace_error->pid, trace_error->tid);
	return 0;
}

static void destroy(void *self)
{
	fclose(self);
}

const struct auxflow_plugin *auxflow_plugin_entry(uint32_t host_version)
{
	static const struct auxflow_plugin plugin = {
		.size = sizeof(plugin),
		.version = AUXFLOW_PLUGIN_VERSION,
		.name = "observer",
		.summary = "writes down switches and errors",
		.create = create,
		.context_switch = context_switch,
		.auxtrace_error = auxtrace_error,
		.destroy = destroy,
	};

	return &plugin;
}
