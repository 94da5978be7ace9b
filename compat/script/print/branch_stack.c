/* The fields brstack, brstacksym and brstackoff. */
#include "dump/names.h"
#include "script/print/parts.h"

#include <private/image.h>
#include <private/machines.h>

static bool format_flags(const struct line *line, uint8_t cpumode, uint64_t bits)
{
	const char *speculation = branch_speculation_name(bits);
	struct branch_flags flags = branch_flags(&(struct auxflow_branch){ .flags = bits });

	if (flags.not_taken && line->printer->dialect->untaken_branches)
		auxflow_text_string(line->out, flags.predicted ? "/PN" : "/MN");
	else
		auxflow_text_string(line->out, flags.predicted	    ? "/P"
					       : flags.mispredicted ? "/M"
								    : "/-");
	auxflow_text_string(line->out, flags.in_transaction ? "/X" : "/-");
	auxflow_text_string(line->out, flags.aborted ? "/A/" : "/-/");
	put_unsigned(line->out, flags.cycles, 0);
	put_char(line->out, '/');
	auxflow_text_string(line->out, branch_type_name(bits));
	if (line->printer->dialect->branch_speculation) {
		put_char(line->out, '/');
		auxflow_text_string(line->out, *speculation ? speculation : "-");
	}
	put_char(line->out, ' ');
	return false;
}

static bool by_symbol(const struct line *line)
{
	return !line_shows(line, FIELD(BRSTACK)) && line_shows(line, FIELD(BRSTACKSYM));
}

static uint64_t offset_in_image(const struct line *line, uint64_t address, bool unread)
{
	const struct auxflow_map *map =
		auxflow_target_map(line->sample->context, line->sample->edge->cpumode, address);

	if (!map || (!unread && auxflow_image_adjusts_symbols(map->image)))
		return address;
	return address - map->start + map->page_offset;
}

static bool format_names(const struct line *line, uint8_t cpumode, uint64_t address)
{
	struct auxflow_location place =
		auxflow_locate_target(line->sample->context, cpumode, address);

	if (by_symbol(line))
		put_symbol(line, &place, true);
	if (line->printer->dialect->spaced_branch_images)
		put_image(line, &place, line->layout->fields);
	else if (line_shows(line, FIELD(DSO)))
		put_bracketed_image(line, &place, false);
	return false;
}

/* A number is not cached. It differs in each process, and is made faster than it is found. */
HOT void print_end(const struct line *line, uint64_t address, bool unread)
{
	if (line_shows(line, FIELD(BRSTACK)))
		put_prefixed_hex(line->out, address);
	else if (!by_symbol(line))
		put_prefixed_hex(line->out, offset_in_image(line, address, unread));
	if (by_symbol(line) || line_shows(line, FIELD(DSO)))
		put_value(line, VALUE_BRANCH_END, format_names, line->sample->edge->cpumode,
			  address);
}

struct printed_flags {
	uint64_t bits;
	size_t length; /* 0 if there are none */
	char text[16];
};

/* Nearly all branches have the flags of the one before. */
HOT void put_branch_flags(const struct line *line, uint64_t bits, struct printed_flags *last)
{
	struct auxflow_text *out = line->out;
	size_t start = out->length;

	if (last->length && last->bits == bits && auxflow_text_reserve(out, sizeof(last->text))) {
		memcpy(out->data + start, last->text, sizeof(last->text));
		out->length += last->length;
		return;
	}
	put_value(line, VALUE_BRANCH_FLAGS, format_flags, 0, bits);
	last->bits = bits;
	last->length = out->length - start <= sizeof(last->text) ? out->length - start : 0;
	if (last->length)
		memcpy(last->text, out->data + start, last->length);
}

void print_branch_stack(struct line *line)
{
	const struct auxflow_values *values = sample_values(line->sample);
	struct printed_flags last = { 0 };

	for (size_t i = 0; i < values->branch_count; i++) {
		const struct auxflow_branch *branch = &values->branches[i];

		if (!by_symbol(line))
			put_char(line->out, ' ');
		print_end(line, branch->from, branch->flags & AUXFLOW_BRANCH_FROM_UNREAD);
		put_char(line->out, '/');
		print_end(line, branch->to, branch->flags & AUXFLOW_BRANCH_TO_UNREAD);
		put_branch_flags(line, branch->flags, &last);
	}
}
