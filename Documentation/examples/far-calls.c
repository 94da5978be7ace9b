/* A synthesizer: a "far-call" sample, with two fields, for each call that goes a long way. */
#include <auxflow/plugin.h>

struct raw {
	uint64_t target;
	int64_t distance;
};

static int create(struct auxflow_setup *setup, void **self, struct auxflow_error *error)
{
	const struct auxflow_field fields[] = { AUXFLOW_FIELD(struct raw, target, HEX),
						AUXFLOW_FIELD(struct raw, distance, SIGNED) };
	const struct auxflow_event_spec spec = {
		.name = "far-call", .type = AUXFLOW_TYPE_OWN, .fields = fields, .field_count = 2
	};

	setup->needs->branch_flags |= AUXFLOW_FLAG_CALL;
	setup->any_worker = true;
	*self = (void *)auxflow_declare_event(setup->session, &spec, error);
	return *self ? 1 : -1;
}

static int synthesize(void *event, const struct auxflow_flow *flow, struct auxflow_samples *out,
		      struct auxflow_error *error)
{
	for (const struct auxflow_run *run = flow->runs; run < flow->runs + flow->run_count; run++)
		for (uint32_t i = 0; i < run->count; i++) {
			const struct auxflow_edge *edge = run->steps[i].edge;
			struct raw raw = { edge->to, (int64_t)(edge->to - edge->from) };

			if (!auxflow_step_is_branch(&run->steps[i], AUXFLOW_FLAG_CALL) ||
			    !edge->to || (raw.distance > -4096 && raw.distance < 4096))
				continue;
			if (auxflow_samples_put(out, event, run, i, &raw, sizeof(raw), error))
				return -1;
		}
	return 0;
}

const struct auxflow_plugin *auxflow_plugin_entry(uint32_t host_version)
{
	static const struct auxflow_plugin plugin = {
		.size = sizeof(plugin),
		.version = AUXFLOW_PLUGIN_VERSION,
		.name = "far-calls",
		.summary = "samples the calls that go 4 KiB or further",
		.create = create,
		.synthesize = synthesize,
	};

	return &plugin;
}
