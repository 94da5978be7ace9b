/* The fields brstack, brstacksym and brstackoff. */
#include "dump/names.h"
#include "script/print/parts.h"

#include <private/image.h>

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

static uint64_t shown_address(const struct line *line, const struct auxflow_map *map,
			      uint64_t address, bool unread)
{
	if (line_shows(line, FIELD(BRSTACK)) || !map ||
	    (!unread && auxflow_image_adjusts_symbols(map->image)))
		return address;
	return address - map->start + map->page_offset;
}

static void put_end(const struct line *line, uint8_t cpumode, uint64_t address, bool unread)
{
	struct auxflow_location place = { 0 };

	if (!line_shows(line, FIELD(BRSTACK)) || line_shows(line, FIELD(DSO)))
		place = auxflow_locate_target(line->sample->context, cpumode, address);
	if (by_symbol(line)) {
		put_symbol(line, &place, true);
	} else {
		mark_process_dependent(line);
		auxflow_text_string(line->out, "0x");
		put_hex(line->out, shown_address(line, place.map, address, unread), 0);
	}
	if (line->printer->dialect->spaced_branch_images)
		put_image(line, &place, line->layout->fields);
	else if (line_shows(line, FIELD(DSO)))
		put_bracketed_image(line, &place, false);
}

static bool format_end(const struct line *line, uint8_t cpumode, uint64_t address)
{
	put_end(line, cpumode, address, false);
	return false;
}

static void print_end(const struct line *line, uint64_t address, bool unread)
{
	uint8_t cpumode = line->sample->edge->cpumode;

	if (unread)
		put_end(line, cpumode, address, true);
	else
		put_value(line, VALUE_BRANCH_END, format_end, cpumode, address);
}

void print_branch_stack(struct line *line)
{
	const struct auxflow_values *values = sample_values(line->sample);

	for (size_t i = 0; i < values->branch_count; i++) {
		const struct auxflow_branch *branch = &values->branches[i];

		if (!by_symbol(line))
			put_char(line->out, ' ');
		print_end(line, branch->from, branch->flags & AUXFLOW_BRANCH_FROM_UNREAD);
		put_char(line->out, '/');
		print_end(line, branch->to, branch->flags & AUXFLOW_BRANCH_TO_UNREAD);
		put_value(line, VALUE_BRANCH_FLAGS, format_flags, 0, branch->flags);
	}
}
