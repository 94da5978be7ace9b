/* Prints a sample part by part. This is the reference for all that the cache does. */
#include "dump/dump.h"
#include "perfdata/format.h"
#include "script/print/parts.h"
#include <inttypes.h>

static void print_parts(struct line *line, size_t count)
{
	for (size_t i = 0; i < count; i++)
		line->layout->parts[i].print(line);
}

static void print_record(struct line *line)
{
	const struct auxflow_sample *sample = line->sample;

	if (sample->event && sample->context) {
		line->layout = &line->printer->layouts[sample->event->index];
		print_parts(line, line->layout->record_parts);
	}
	dump_record(line->out, line->printer->dialect, sample->extra->record, sample->context);
}

/* With --no-merge-callchains. It is filtered as a sample is. */
static void print_deferred_chain(struct line *line)
{
	const struct auxflow_sample *sample = line->sample;
	const struct deferred_chain_record *stored = (const void *)sample->extra->record->bytes;

	line->layout = &line->printer->layouts[sample->event->index];
	if (!line->layout->fields || !filter_passes(&line->printer->filter, sample))
		return;
	print_parts(line, line->layout->record_parts);
	auxflow_text_printf(line->out, "DEFERRED CALLCHAIN [cookie: %" PRIx64 "]", stored->cookie);
	if (line_shows(line, FIELD(IP)))
		print_ip(line);
	print_newline(line);
}

void print_plainly(struct line *line, const struct auxflow_sample *sample)
{
	struct printer *printer = line->printer;

	line->sample = sample;
	switch (sample->kind) {
	case AUXFLOW_SAMPLE:
		line->layout = &printer->layouts[sample->event->index];
		if (printer->selects || filter_passes(&printer->filter, sample))
			print_parts(line, line->layout->part_count);
		break;
	case AUXFLOW_SAMPLE_ERROR:
		if (!printer->common->itrace.disabled)
			dump_trace_error(line->out, sample->extra->error);
		break;
	case AUXFLOW_SAMPLE_RECORD:
		if (sample->extra->record->type == FORMAT_RECORD_CALLCHAIN_DEFERRED)
			print_deferred_chain(line);
		else
			print_record(line);
		break;
	default:
		auxflow_text_append(line->out, sample->extra->values.raw,
				    sample->extra->values.raw_size);
	}
}
