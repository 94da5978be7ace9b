#include "script/columns.h"

#include "script/print/parts.h"

void place_data_source(struct columns *columns, const struct printer *printer,
		       struct auxflow_sample *sample, struct auxflow_text *scratch)
{
	scratch->length = 0;
	put_data_source(scratch, printer->dialect, sample_values(sample)->data_source);
	if (scratch->length > columns->data_source_width)
		columns->data_source_width = (uint32_t)scratch->length;
	sample->sink_data = columns->data_source_width;
}

static bool is_placed_call(const struct printer *printer, const struct auxflow_sample *sample)
{
	return sample->kind == AUXFLOW_SAMPLE &&
	       shows_calls(&printer->layouts[sample->event->index]);
}

/* The column soon comes to the same width from any start, and the later calls are then right. */
void correct_first_calls(struct columns *columns, const struct printer *printer,
			 struct auxflow_samples *samples)
{
	struct auxflow_sample *sample = samples->items, *last = sample + samples->count;

	for (; sample < last; sample++) {
		if (!is_placed_call(printer, sample))
			continue;
		columns->call_width = widen_calls(columns->call_width, sample->order);
		if (sample->sink_data == columns->call_width - sample->order)
			break;
		sample->sink_data = columns->call_width - sample->order;
	}
	while (last > sample && !is_placed_call(printer, last - 1))
		last--;
	if (last > sample)
		columns->call_width = last[-1].order + last[-1].sink_data;
}
