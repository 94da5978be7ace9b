/* Call chains, one frame a line. */
#include "sample/callchain.h"
#include "script/print/parts.h"

bool line_has_frames(const struct line *line)
{
	const struct auxflow_extra *extra = line->sample->extra;

	return line->printer->callchains && extra && extra->values.callchain;
}

static void put_frame_address(const struct line *line, uint8_t cpumode, uint64_t address,
			      const struct auxflow_location *place)
{
	if (!(line->layout->ip_fields & FIELD(IP)))
		return;
	put_char(line->out, '\t');
	if (line->printer->dialect->frames_as_offsets && cpumode == PERF_RECORD_MISC_USER)
		put_address(line->out, place->offset);
	else
		put_from_address(line, address);
}

/* Prints all after the address. Returns true if the chain ends here. */
static bool put_function(const struct line *line, const struct auxflow_location *place,
			 struct inlined_frame frame)
{
	const struct name_list *stops = &line->printer->stop_symbols;
	uint64_t fields = line->layout->ip_fields;

	if (!frame.name) {
		put_place(line, place, fields);
	} else if (fields & FIELD(SYM)) {
		put_char(line->out, ' ');
		put_symbol_as(line, place, frame.name, fields & FIELD(SYMOFF));
	}
	if ((fields & FIELD(SRCLINE)) && frame.source) {
		auxflow_text_string(line->out, "\n  ");
		put_file_and_line(line, frame.source);
	} else if (fields & FIELD(SRCLINE)) {
		put_source_line(line, place, "\n  ");
	}
	auxflow_text_string(line->out, frame.name ? " (inlined)\n" : "\n");
	return place->symbol && stops->given &&
	       name_list_has(stops, frame.name ? frame.name : auxflow_symbol_name(place->symbol));
}

static bool print_frame(const struct line *line, uint8_t cpumode, uint64_t address)
{
	struct auxflow_location place = auxflow_locate(line->sample->context, cpumode, address);
	struct inlined_frames frames = find_inlined_frames(line, &place);
	bool callers_first = line->printer->common->config.callers_first, stopped;
	size_t step = 0;

	/* The cache can put another process's address in one column only. */
	if (frames.count > 1)
		mark_process_dependent(line);
	do {
		put_frame_address(line, cpumode, address, &place);
		stopped = put_function(line, &place,
				       inlined_frame_at(frames, &place, step, callers_first));
	} while (!stopped && ++step < frames.count);
	return stopped;
}

struct frame_lines {
	const struct line *line;
	bool stopped;
	const uint64_t *cookie; /* if the chain ends in one */
};

static void put_cookie(const struct line *line, uint8_t cpumode, uint64_t cookie)
{
	struct auxflow_location nowhere = { .offset = cookie };

	put_frame_address(line, cpumode, cookie, &nowhere);
	if (line->layout->ip_fields & FIELD(SYM))
		auxflow_text_string(line->out, " (cookie)");
	put_image(line, &nowhere, line->layout->ip_fields);
	put_char(line->out, '\n');
}

static void put_frame(void *argument, uint8_t cpumode, uint64_t address)
{
	struct frame_lines *frames = argument;

	if (frames->stopped)
		return;
	if (frames->cookie && *frames->cookie == address) {
		put_cookie(frames->line, cpumode, address);
		return;
	}
	frames->stopped =
		frames->line->layout->counts_failures
			? print_frame(frames->line, cpumode, address)
			: put_value(frames->line, VALUE_FRAME, print_frame, cpumode, address);
}

static void look_up_frame(void *argument, uint8_t cpumode, uint64_t address)
{
	const struct line *line = argument;
	struct auxflow_location place = auxflow_locate(line->sample->context, cpumode, address);

	find_inlined_frames(line, &place);
}

void put_frames(struct line *line)
{
	const struct print_options *options = line->printer->options;
	const struct auxflow_values *values = &line->sample->extra->values;
	struct chain chain =
		chain_of(line->printer->dialect, line->layout->event, values, options->max_stack);
	size_t start = line->out->length;
	struct frame_lines frames = { .line = line };

	if (ends_in_cookie(values))
		frames.cookie = &values->callchain[values->callchain_length - 1];
	/* perf has the whole chain's inlined frames before any source line can make it give up. */
	if (line->layout->counts_failures && options->inlined_frames)
		chain_walk(&chain, line->printer->common->config.callers_first, look_up_frame,
			   line);
	if (!chain_walk(&chain, line->printer->common->config.callers_first, put_frame, &frames))
		line->out->length = start;
}
