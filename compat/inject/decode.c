/* inject --itrace: a sink that writes samples as records, among the recording's other records. */
#include "command/summary.h"
#include "inject/kernel_first.h"
#include "jobs.h"
#include "perfdata/write/encode.h"
#include "sample/sample.h"

#include <private/host.h>

struct injector {
	struct writer *writer;
	bool decodes, strip;
	bool drops_recorded_samples;
	struct kernel_first kernel_first;
	struct auxflow_text text; /* for the session's thread */
};

static bool is_kept(const struct injector *injector, const struct auxflow_record *record)
{
	switch (record->type) {
	/* These only served to decode the trace. */
	case PERF_RECORD_AUX:
	case PERF_RECORD_ITRACE_START:
	case PERF_RECORD_AUX_OUTPUT_HW_ID:
	case AUXFLOW_RECORD_ID_INDEX:
	case AUXFLOW_RECORD_AUXTRACE_INFO:
	case AUXFLOW_RECORD_AUXTRACE:
	/* Sample times can go backwards, so no round could keep its promise. */
	case AUXFLOW_RECORD_FINISHED_ROUND:
		return false;
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		return !injector->strip;
	case PERF_RECORD_READ:
		return !injector->drops_recorded_samples;
	/* The session makes these into samples, which are rendered. */
	case PERF_RECORD_SAMPLE:
		return false;
	case AUXFLOW_RECORD_AUXTRACE_ERROR:
		return !injector->decodes;
	default:
		return true;
	}
}

static void note_trace(struct writer *writer, const struct auxflow_record *record)
{
	const struct aux_info_record *info = (const void *)record->bytes;

	if (record->size >= sizeof(*info) + sizeof(*info->words) &&
	    (info->type == AUX_INTEL_PT || info->type == AUX_INTEL_BTS))
		writer->decoded_type = info->words[0];
}

static int pass_record(void *self, struct auxflow_session *session,
		       const struct auxflow_record *record, bool applied,
		       struct auxflow_error *error)
{
	struct injector *injector = self;
	struct auxflow_text *text = &injector->text;

	if (!applied && !injector->writer->options.loads_kernel_first)
		return 0;
	if (record->type == AUXFLOW_RECORD_AUXTRACE_INFO && injector->decodes)
		note_trace(injector->writer, record);
	text->length = 0;
	if (!applied)
		kernel_first_see(&injector->kernel_first, &injector->writer->catalog->recording,
				 record, text);
	else if (is_kept(injector, record))
		writer_translate(injector->writer, record, text);
	else
		writer_announce(injector->writer, text);
	if (text->failed ||
	    (text->length && auxflow_session_post_text(session, text->data, text->length) < 0))
		return auxflow_out_of_memory(error);
	return 0;
}

static void gather_values(const struct auxflow_sample *sample, struct auxflow_values *values)
{
	*values = *sample_values(sample);
	if (!(sample->event->attr->branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX) ||
	    sample->event->synthesized)
		values->branch_hardware_index = UINT64_MAX;
	if (sample_was_recorded(sample))
		return;
	if (!values->id && sample->event->id_count)
		values->id = values->stream_id = sample->event->ids[0];
	values->misc = (values->misc & ~PERF_RECORD_MISC_CPUMODE_MASK) | sample->edge->cpumode;
	values->ip = sample->edge->from;
	values->addr = sample->edge->to;
	values->pid = sample->context->pid;
	values->tid = sample->context->tid;
	values->cpu = sample->context->cpu;
	values->time = sample->time;
	values->period = sample->period;
}

static bool render_sample(const struct injector *injector, const struct auxflow_sample *sample,
			  struct auxflow_text *out)
{
	const struct auxflow_record *record = sample->extra ? sample->extra->record : NULL;
	struct perf_event_attr attr;
	struct auxflow_values values;

	if ((record && record->repeated) ||
	    (injector->drops_recorded_samples && !sample->event->synthesized))
		return true;
	if (record && !injector->writer->options.added_fields && !record->values.aux_size) {
		auxflow_text_append(out, record->bytes, record->size);
		return true;
	}

	struct sample_layout layout = writer_layout(injector->writer, sample->event, &attr);

	gather_values(sample, &values);
	return encode_sample(out, &layout, &values);
}

static int render(void *self, void **worker, const struct auxflow_samples *samples,
		  struct auxflow_text *out, struct auxflow_error *error)
{
	for (size_t i = 0; i < samples->count; i++) {
		const struct auxflow_sample *sample = &samples->items[i];

		if (sample->kind == AUXFLOW_SAMPLE_TEXT)
			auxflow_text_append(out, sample->extra->values.raw,
					    sample->extra->values.raw_size);
		else if (sample->kind == AUXFLOW_SAMPLE_ERROR)
			encode_trace_error(out, sample->extra->error);
		else if (sample->kind == AUXFLOW_SAMPLE && !render_sample(self, sample, out))
			return auxflow_fail(
				error,
				"a sample of %s is too large for a record: ask for smaller stacks",
				sample->event->name);
	}
	return out->failed ? auxflow_out_of_memory(error) : 0;
}

static int write_bytes(void *self, const char *bytes, size_t size, struct auxflow_error *error)
{
	return writer_write(((struct injector *)self)->writer, bytes, size, error);
}

int inject_samples(struct auxflow_session_options session, const struct common_options *options,
		   struct writer *writer, bool strip, struct auxflow_error *error)
{
	/* perf marks the events to strip before it starts, when a pipe has not shown any yet. */
	struct injector injector = { .writer = writer,
				     .decodes = session.itrace != NULL,
				     .strip = strip,
				     .drops_recorded_samples =
					     strip && !session.source->recording->is_pipe };
	struct auxflow_sink sink = { .size = sizeof(sink),
				     .self = &injector,
				     .record = pass_record,
				     .render = render,
				     .write = write_bytes };

	session.sink = &sink;
	/* --strip is for AutoFDO, whose release 0.19 cannot step over that word. */
	writer->options.omits_hardware_index = strip;

	struct auxflow_session *running = auxflow_session_create(&session, error);
	int result = running ? auxflow_session_run(running, error) : -1;
	struct summary summary = { 0 };

	summary_prepare(&summary, running, options);
	auxflow_session_destroy(running);
	auxflow_text_free(&injector.text);
	return summary_finish(&summary, result, error);
}
