/* The fields brstackinsn, brstackinsnlen and brstackdisasm: the code that a branch stack ran. */
#include "script/print/parts.h"
#include <auxflow/x86.h>
#include <inttypes.h>

#define LONGEST_BLOCK 16384
#define LONGEST_INSTRUCTION 15
#define SEARCH_FOR_SAMPLE 128
#define JUMP_WIDTH 30

struct listing {
	struct line *line;
	const struct auxflow_symbol *labelled;
	uint32_t cycles;
	struct code rest; /* of the block at hand */
	uint8_t buffer[LONGEST_BLOCK];
};

static bool changes_mode(uint64_t start, uint64_t end)
{
	return start && end && (start ^ end) >> 63;
}

/* Loads the instructions from the one at @start to the one at @end. */
static bool load(struct listing *listing, uint64_t start, uint64_t end)
{
	listing->rest.address = start;
	listing->rest.size = end - start + LONGEST_INSTRUCTION;
	if (start && end)
		listing->rest.cpumode = mode_of_address(start);
	return start && end && !changes_mode(start, end) &&
	       end - start <= LONGEST_BLOCK - LONGEST_INSTRUCTION &&
	       read_code(listing->line->sample->context, &listing->rest, listing->buffer);
}

static void advance(struct code *code, size_t length)
{
	code->address += length;
	code->bytes += length;
	code->size -= length;
}

static struct auxflow_location here(const struct listing *listing)
{
	return auxflow_locate(listing->line->sample->context, listing->rest.cpumode,
			      listing->rest.address);
}

static void put_label(struct listing *listing)
{
	const struct auxflow_symbol *last = listing->labelled;
	struct auxflow_location place = here(listing);
	struct auxflow_text *out = listing->line->out;

	if (!place.symbol || (last && place.offset >= last->start && place.offset < last->end))
		return;
	listing->labelled = place.symbol;
	auxflow_text_printf(out, "\t%s", auxflow_symbol_name(place.symbol));
	if ((int)offset_in_symbol(&place))
		auxflow_text_printf(out, "%+d", (int)offset_in_symbol(&place));
	put_char(out, ':');
	if (line_shows(listing->line, FIELD(SRCLINE)))
		put_source_line(listing->line, &place, "\t");
	put_char(out, '\n');
}

static void put_source(const struct listing *listing)
{
	if (line_shows(listing->line, FIELD(SRCCODE))) {
		struct auxflow_location place = here(listing);

		put_source_code(listing->line, &place);
	}
}

static size_t put_text(const struct line *line, const struct code *code)
{
	struct auxflow_x86_instruction instruction;
	size_t length = 0;

	if (line_shows(line, FIELD(BRSTACKDISASM)) || line->printer->options->xed)
		length = put_disassembly(line, code, true);
	if (length)
		return length;
	if (!decode_code(line->printer->dialect, code, &instruction)) {
		auxflow_text_string(line->out, "<bad>");
		return 0;
	}
	auxflow_text_string(line->out, "insn: ");
	put_bytes(line->out, code->bytes, instruction.length);
	put_char(line->out, ' ');
	return instruction.length;
}

/* Returns the instruction's length, or 0 if there is none. */
static size_t put_address_and_text(const struct listing *listing, size_t width)
{
	struct auxflow_text *out = listing->line->out;

	auxflow_text_printf(out, "\t%016" PRIx64 "\t", listing->rest.address);

	size_t start = out->length;
	size_t length = put_text(listing->line, &listing->rest);

	pad_from(out, start, width);
	return length;
}

static size_t put_ordinary(const struct listing *listing)
{
	size_t length = put_address_and_text(listing, 0);

	if (line_shows(listing->line, FIELD(BRSTACKINSNLEN)))
		auxflow_text_printf(listing->line->out, "\tilen: %zu", length);
	put_char(listing->line->out, '\n');
	return length;
}

static void put_outcome(struct listing *listing, struct branch_flags flags, uint32_t instructions)
{
	struct auxflow_text *out = listing->line->out;

	auxflow_text_printf(out, "#%s%s%s%s", flags.predicted ? " PRED" : "",
			    flags.mispredicted ? " MISPRED" : "",
			    flags.in_transaction ? " INTX" : "", flags.aborted ? " ABORT" : "");
	listing->cycles += flags.cycles;
	if (flags.cycles)
		auxflow_text_printf(out, " %u cycles [%u]", flags.cycles, listing->cycles);
	if (flags.cycles && instructions)
		auxflow_text_printf(out, " %.2f IPC", (float)instructions / (float)flags.cycles);
	put_char(out, '\n');
}

/* @instructions counts those of its block, or is 0 if the block's start is not known. */
static void put_jump(struct listing *listing, const struct auxflow_branch *branch,
		     uint32_t instructions)
{
	struct line *line = listing->line;
	size_t length = put_address_and_text(listing, JUMP_WIDTH);

	put_char(line->out, '\t');
	if (line_shows(line, FIELD(BRSTACKINSNLEN)))
		auxflow_text_printf(line->out, "ilen: %zu\t", length);
	if (line_shows(line, FIELD(SRCLINE)) && line->printer->dialect->jump_source_lines) {
		struct auxflow_location place = here(listing);

		put_source_line(line, &place, " srcline: ");
		put_char(line->out, '\t');
	}
	put_outcome(listing, branch_flags(branch), instructions);
	put_source(listing);
}

static void put_block(struct listing *listing, uint64_t start, const struct auxflow_branch *jump)
{
	if (!load(listing, start, jump->from))
		return;
	for (uint32_t count = 1; listing->rest.size; count++) {
		put_label(listing);
		if (listing->rest.address == jump->from) {
			put_jump(listing, jump, count);
			break;
		}

		size_t length = put_ordinary(listing);

		if (!length)
			break;
		put_source(listing);
		advance(&listing->rest, length);
	}
	if (listing->rest.address != jump->from)
		auxflow_text_string(listing->line->out, "\tmismatch of LBR data and executable\n");
}

/* Whether the instruction at hand would have been in the stack, had it run. */
static bool leaves_the_path(const struct listing *listing)
{
	const struct code *code = &listing->rest;
	uint64_t recorded = listing->line->layout->event->attr->branch_sample_type;
	struct auxflow_x86_instruction instruction = { .branch = AUXFLOW_X86_INDIRECT };

	decode_code(listing->line->printer->dialect, code, &instruction);
	if (!listing->line->printer->dialect->walks_past_conditionals)
		return instruction.branch != AUXFLOW_X86_NO_BRANCH;
	return (!recorded || (recorded & PERF_SAMPLE_BRANCH_ANY)) &&
	       instruction.branch > AUXFLOW_X86_CONDITIONAL;
}

/* From the newest branch to the sample. The stack may lack the last few branches before it. */
static void put_last_block(struct listing *listing, uint64_t start, uint64_t ip)
{
	uint64_t end = ip < start ? start + SEARCH_FOR_SAMPLE : ip;
	bool loaded = load(listing, start, end);

	put_label(listing);
	if (!loaded && load(listing, ip, ip)) {
		put_ordinary(listing);
		put_source(listing);
	}
	while (loaded && listing->rest.address - start <= end - start) {
		size_t length = put_ordinary(listing);

		if (!length)
			return;
		if (listing->rest.address != ip && leaves_the_path(listing)) {
			auxflow_text_string(listing->line->out, "\t... not reaching sample ...\n");
			return;
		}
		put_source(listing);
		advance(&listing->rest, length);
	}
}

void print_branch_code(struct line *line)
{
	const struct auxflow_values *values = sample_values(line->sample);
	const struct auxflow_branch *newest = values->branches;
	size_t most = (uint32_t)line->printer->options->max_blocks;
	struct listing listing;

	if (!values->branch_count)
		return;

	const struct auxflow_branch *branch =
		newest + (most && most < values->branch_count ? most : values->branch_count - 1);

	memset(&listing, 0, offsetof(struct listing, buffer));
	listing.line = line;
	put_char(line->out, '\n');
	if (load(&listing, branch->from, branch->from)) {
		put_label(&listing);
		put_jump(&listing, branch, 0);
	}
	while (branch > newest) {
		uint64_t start = (branch--)->to;

		/* A stack of user branches has the return from the kernel, but not the entry. */
		if (branch > newest && changes_mode(start, branch->from))
			branch--;
		put_block(&listing, start, branch);
	}
	if (newest->from != line->sample->edge->from && !branch_flags(newest).aborted)
		put_last_block(&listing, newest->to, line->sample->edge->from);
}
