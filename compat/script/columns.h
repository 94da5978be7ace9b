/*
 * The columns whose width depends on the lines before: callindent and data_src. Their padding is
 * worked out in output order and left in each sample, so that any thread can print it.
 */
#ifndef COMPAT_SCRIPT_COLUMNS_H
#define COMPAT_SCRIPT_COLUMNS_H

#include "script/print/format.h"
#include "script/print/printer.h"

#define CALL_INDENT 4

/* The column of calls is a multiple of the first, and narrows once a name lacks the second. */
#define CALL_WIDTH_STEP 32
#define CALL_WIDTH_SLACK 52

struct columns {
	uint32_t call_width, data_source_width;
};

HOT bool shows_calls(const struct layout *layout)
{
	return layout->is_branch && layout->fields & FIELD(CALLINDENT);
}

HOT uint32_t widen_calls(uint32_t width, uint32_t length)
{
	if (length > width || (length && length + CALL_WIDTH_SLACK < width))
		return (length + CALL_INDENT + CALL_WIDTH_STEP - 1) / CALL_WIDTH_STEP *
		       CALL_WIDTH_STEP;
	return width;
}

/* Leaves the number of spaces before the name in depth, and after it in sink_data. */
HOT void place_call(uint32_t *width, struct auxflow_sample *sample, uint32_t name_length)
{
	/* A return has left the stack already, yet it belongs under its call. */
	uint32_t returned = (sample->edge->flags & AUXFLOW_FLAG_RETURN) != 0;
	uint32_t indent = name_length && sample->depth >= 0
				  ? ((uint32_t)sample->depth + returned) * CALL_INDENT
				  : 0;
	uint32_t length = indent + name_length;

	*width = widen_calls(*width, length);
	sample->depth = (int32_t)indent;
	sample->sink_data = *width - length;
}

/* Leaves the column's width in sink_data. */
void place_data_source(struct columns *columns, const struct printer *printer,
		       struct auxflow_sample *sample, struct auxflow_text *scratch);

/*
 * Corrects the calls of a batch that were placed as if it came first. Each must have the length of
 * its indented name in its order.
 */
void correct_first_calls(struct columns *columns, const struct printer *printer,
			 struct auxflow_samples *samples);

#endif
