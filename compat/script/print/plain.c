/* Prints a sample part by part. This is the reference for all that the cache does. */
#include "dump/dump.h"
#include "script/print/parts.h"

static void print_parts(struct line *line, size_t count)
{
	for (size_t i = 0; i < count; i++)
		line->layout->parts[i].print(line);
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
		if (sample->event && sample->context) {
			line->layout = &printer->layouts[sample->event->index];
			print_parts(line, line->layout->record_parts);
		}
		dump_record(line->out, printer->dialect, sample->extra->record, sample->context);
		break;
	default:
		auxflow_text_append(line->out, sample->extra->values.raw,
				    sample->extra->values.raw_size);
	}
}
