/* Call chains, one frame a line. */
#include "sample/callchain.h"
#include "script/print/parts.h"

bool line_has_frames(const struct line *line)
{
	const struct auxflow_extra *extra = line->sample->extra;

	return line->printer->callchains && extra && extra->values.callchain;
}

static bool print_frame(const struct line *line, uint8_t cpumode, uint64_t address)
{
	const struct printer *printer = line->printer;
	struct auxflow_location place = auxflow_locate(line->sample->context, cpumode, address);
	bool as_offset = printer->dialect->frames_as_offsets && cpumode == PERF_RECORD_MISC_USER;

	if (line->layout->ip_fields & FIELD(IP)) {
		put_char(line->out, '\t');
		if (as_offset)
			put_address(line->out, place.offset);
		else
			put_from_address(line, address);
	}
	put_place(line, &place, line->layout->ip_fields);
	if (line->layout->ip_fields & FIELD(SRCLINE))
		put_source_line(line, &place, "\n  ");
	put_char(line->out, '\n');
	return place.symbol && printer->stop_symbols.given &&
	       name_list_has(&printer->stop_symbols, auxflow_symbol_name(place.symbol));
}

struct frame_lines {
	const struct line *line;
	bool stopped;
};

static void put_frame(void *argument, uint8_t cpumode, uint64_t address)
{
	struct frame_lines *frames = argument;

	if (frames->stopped)
		return;
	frames->stopped =
		frames->line->layout->counts_failures
			? print_frame(frames->line, cpumode, address)
			: put_value(frames->line, VALUE_FRAME, print_frame, cpumode, address);
}

void put_frames(struct line *line)
{
	const struct print_options *options = line->printer->options;
	struct chain chain =
		chain_of(line->layout->event, &line->sample->extra->values, options->max_stack);
	size_t start = line->out->length;
	struct frame_lines frames = { .line = line };

	if (!chain_walk(&chain, line->printer->common->config.callers_first, put_frame, &frames))
		line->out->length = start;
}
