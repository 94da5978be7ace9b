/* A host: it opens a recording, loads intel-pt, and prints its calls, errors and switches. */
#include <auxflow/perfdata.h>
#include <inttypes.h>
#include <stdio.h>

/* Records come ahead of the samples that are still being made. Posting one puts it among them. */
static int post_switch(void *self, struct auxflow_session *session,
		       const struct auxflow_record *record, bool applied,
		       struct auxflow_error *error)
{
	struct auxflow_switch change;

	if (applied && auxflow_record_is_switch(record, &change) &&
	    auxflow_session_post(session, record, NULL))
		return auxflow_out_of_memory(error);
	return 0;
}

static void describe(const struct auxflow_sample *sample, struct auxflow_text *out)
{
	const struct auxflow_edge *edge = sample->edge;
	struct auxflow_switch change;

	if (sample->kind == AUXFLOW_SAMPLE) {
		const struct auxflow_symbol *target =
			auxflow_locate_target(sample->context, edge->cpumode, edge->to).symbol;

		auxflow_text_printf(out, "sample %d %" PRIx64 " %" PRIx64 " %s\n",
				    sample->context->tid, edge->from, edge->to,
				    target ? auxflow_symbol_name(target) : "[unknown]");
	} else if (sample->kind == AUXFLOW_SAMPLE_ERROR) {
		auxflow_text_printf(out, "error %d %s\n", sample->extra->error->tid,
				    sample->extra->error->message);
	} else if (sample->kind == AUXFLOW_SAMPLE_RECORD &&
		   auxflow_record_is_switch(sample->extra->record, &change)) {
		auxflow_text_printf(out, "switch %d %s\n", change.tid, change.out ? "out" : "in");
	}
}

/* This runs on all threads at once. The session puts the text in order for write_text(). */
static int render(void *self, void **worker, const struct auxflow_samples *samples,
		  struct auxflow_text *out, struct auxflow_error *error)
{
	for (size_t i = 0; i < samples->count; i++)
		describe(&samples->items[i], out);
	return 0;
}

static int write_text(void *self, const char *bytes, size_t size, struct auxflow_error *error)
{
	if (fwrite(bytes, 1, size, stdout) < size || fflush(stdout))
		return auxflow_fail(error, "cannot write the output");
	return 0;
}

static int decode(const char *path, struct auxflow_error *error)
{
	const char *const plugins[] = { "intel-pt" };
	const struct auxflow_sink sink = {
		.size = sizeof(sink), .record = post_switch, .render = render, .write = write_text
	};
	struct auxflow_itrace itrace = { .size = sizeof(itrace) };
	struct auxflow_session_options options = { .size = sizeof(options),
						   .sink = &sink,
						   .itrace = &itrace,
						   .plugins = plugins,
						   .plugin_count = AUXFLOW_COUNT(plugins) };

	if (auxflow_perfdata_itrace(&itrace, "ce", error))
		return -1;
	options.source = auxflow_perfdata_open(path, 0, error);
	if (!options.source)
		return -1;

	struct auxflow_session *session = auxflow_session_create(&options, error);
	int result = session ? auxflow_session_run(session, error) : -1;

	auxflow_session_destroy(session);
	options.source->close(options.source);
	return result;
}

int main(int argc, char **argv)
{
	struct auxflow_error error;

	if (!decode(argc > 1 ? argv[1] : "perf.data", &error))
		return 0;
	fprintf(stderr, "host: %s\n", error.message);
	return 1;
}
