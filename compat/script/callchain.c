/* Call chains, one frame a line. */
#include "script/cache.h"
#include "script/parts.h"

/* The addresses of a chain, from the innermost frame on. */
struct chain {
	const uint64_t *words; /* with PERF_CONTEXT_* markers */
	size_t word_count;
	/* With --call-graph=lbr, the user frames follow in the branch stack. */
	const struct auxflow_branch *calls;
	size_t call_count;
};

bool line_has_frames(const struct line *line)
{
	const struct auxflow_extra *extra = line->sample->extra;

	return line->printer->callchains && extra && extra->values.callchain;
}

static bool is_marker(uint64_t word)
{
	return word >= (uint64_t)PERF_CONTEXT_MAX;
}

/* Zero for a marker that perf does not know. */
static uint8_t marker_mode(uint64_t marker)
{
	if (marker == (uint64_t)PERF_CONTEXT_USER)
		return PERF_RECORD_MISC_USER;
	if (marker == (uint64_t)PERF_CONTEXT_KERNEL)
		return PERF_RECORD_MISC_KERNEL;
	return marker == (uint64_t)PERF_CONTEXT_HV ? PERF_RECORD_MISC_HYPERVISOR : 0;
}

/* Returns whether the chain ends with this frame. */
static bool format_frame(const struct line *line, uint8_t cpumode, uint64_t address)
{
	const struct printer *printer = line->printer;
	struct auxflow_location place = auxflow_locate(line->sample->context, cpumode, address);
	bool as_offset = printer->dialect->frames_as_offsets && cpumode == PERF_RECORD_MISC_USER;

	if (line->layout->ip_fields & FIELD(IP)) {
		put_char(line->out, '\t');
		put_hex(line->out, as_offset ? place.offset : address, ADDRESS_WIDTH);
	}
	put_place(line, &place, line->layout->ip_fields);
	if (line->layout->ip_fields & FIELD(SRCLINE))
		put_source_line(line, &place, "\n  ");
	put_char(line->out, '\n');
	return place.symbol && printer->stop_symbols.given &&
	       name_list_has(&printer->stop_symbols, auxflow_symbol_name(place.symbol));
}

static bool put_frame(const struct line *line, uint8_t cpumode, uint64_t address)
{
	if (line->layout->counts_failures)
		return format_frame(line, cpumode, address);
	return put_address(line, format_frame, cpumode, address);
}

static bool take_branch_stack(struct chain *chain, const struct line *line)
{
	const struct auxflow_values *values = &line->sample->extra->values;

	if (!(line->layout->event->attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK))
		return false;
	for (size_t i = 0; i < chain->word_count && i < line->printer->options->max_stack; i++) {
		if (chain->words[i] == (uint64_t)PERF_CONTEXT_USER) {
			*chain = (struct chain){ chain->words, i + 1, values->branches,
						 values->branch_count };
			return true;
		}
	}
	return false;
}

static size_t chain_length(const struct chain *chain)
{
	return chain->word_count + (chain->call_count ? chain->call_count + 1 : 0);
}

static uint64_t chain_word(const struct chain *chain, size_t index)
{
	if (index < chain->word_count)
		return chain->words[index];
	index -= chain->word_count;
	return index ? chain->calls[index - 1].from : chain->calls[0].to;
}

/* The mode that holds at @index. */
static uint8_t mode_at(const struct chain *chain, size_t index)
{
	while (index--)
		if (is_marker(chain_word(chain, index)))
			return marker_mode(chain_word(chain, index));
	return PERF_RECORD_MISC_USER;
}

/* The two walks return false if they meet an unknown marker. */
static bool put_callees_first(struct line *line, const struct chain *chain, size_t most)
{
	uint8_t cpumode = PERF_RECORD_MISC_USER;
	size_t length = chain_length(chain);
	bool stopped = false;

	for (size_t i = 0; i < length && most && cpumode; i++) {
		uint64_t word = chain_word(chain, i);

		if (is_marker(word)) {
			cpumode = marker_mode(word);
			continue;
		}
		most--;
		stopped = stopped || put_frame(line, cpumode, word);
	}
	return cpumode;
}

static bool put_callers_first(struct line *line, const struct chain *chain, size_t most)
{
	uint8_t cpumode = mode_at(chain, chain_length(chain));
	bool stopped = false;

	for (size_t i = chain_length(chain); i-- && most && cpumode;) {
		uint64_t word = chain_word(chain, i);

		if (is_marker(word)) {
			cpumode = mode_at(chain, i);
			continue;
		}
		most--;
		stopped = stopped || put_frame(line, cpumode, word);
	}
	return cpumode;
}

void put_frames(struct line *line)
{
	const struct script_options *options = line->printer->options;
	const struct auxflow_values *values = &line->sample->extra->values;
	struct chain chain = { .words = values->callchain, .word_count = values->callchain_length };
	size_t most = take_branch_stack(&chain, line) ? SIZE_MAX : options->max_stack;
	size_t start = line->out->length;

	/* perf takes a chain with an unknown marker to be damaged, and prints none of it. */
	if (!(options->common.config.callers_first ? put_callers_first(line, &chain, most)
						   : put_callees_first(line, &chain, most)))
		line->out->length = start;
}
