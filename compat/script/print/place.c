/* Addresses, with their symbols and images. */
#include "script/print/parts.h"

#include <private/image.h>

#define PADDED_IMAGE_WIDTH 50

struct auxflow_location line_location(const struct line *line)
{
	const struct auxflow_sample *sample = line->sample;

	return auxflow_locate(sample->context, sample->edge->cpumode, sample->edge->from);
}

static struct auxflow_location target_location(const struct line *line)
{
	const struct auxflow_sample *sample = line->sample;

	return auxflow_locate_target(sample->context, sample->edge->cpumode, sample->edge->to);
}

void put_from_address(const struct line *line, uint64_t address)
{
	put_address(line->out, address);
	if (line->marks)
		line->marks->from_end = line->out->length;
}

static void put_to_address(const struct line *line)
{
	put_address(line->out, line->sample->edge->to);
	if (line->marks)
		line->marks->to_end = line->out->length;
}

void put_symbol_as(const struct line *line, const struct auxflow_location *place, const char *name,
		   bool with_offset)
{
	struct auxflow_text *out = line->out;

	auxflow_text_string(out, name);
	if (with_offset) {
		auxflow_text_string(out, "+0x");
		put_hex(out, offset_in_symbol(place), 0);
		/* See offset_in_symbol(). */
		if (place->offset >= place->symbol->end)
			mark_process_dependent(line);
	}
}

void put_symbol(const struct line *line, const struct auxflow_location *place, bool with_offset)
{
	if (place->symbol)
		put_symbol_as(line, place, auxflow_symbol_name(place->symbol), with_offset);
	else
		auxflow_text_string(line->out, "[unknown]");
}

/* An offset is of use only with the name of a file. */
static const char *image_name(const struct line *line, struct auxflow_image *image,
			      bool with_offset)
{
	const char *name = auxflow_image_name(image);

	if (line->printer->options->long_image_names ||
	    (with_offset && (name[0] == '[' || auxflow_image_is_kcore(image))))
		return auxflow_image_long_name(image);
	return name;
}

static void put_image_name(const struct line *line, const struct auxflow_map *map, bool with_offset)
{
	const char *name = map ? image_name(line, map->image, with_offset) : "[unknown]";
	size_t start = line->out->length;

	if (line->printer->options->padded_image_names) {
		auxflow_text_append(line->out, name, strnlen(name, PADDED_IMAGE_WIDTH - 1));
		pad_from(line->out, start, PADDED_IMAGE_WIDTH);
	} else {
		auxflow_text_string(line->out, name);
	}
}

void put_bracketed_image(const struct line *line, const struct auxflow_location *place,
			 bool with_offset)
{
	with_offset = with_offset && place->map && auxflow_image_is_object_file(place->map->image);
	put_char(line->out, '(');
	put_image_name(line, place->map, with_offset);
	if (with_offset) {
		auxflow_text_string(line->out, "+0x");
		put_hex(line->out, place->offset, 0);
	}
	put_char(line->out, ')');
}

void put_image(const struct line *line, const struct auxflow_location *place, uint64_t fields)
{
	if (fields & FIELD(DSO)) {
		put_char(line->out, ' ');
		put_bracketed_image(line, place, fields & FIELD(DSOFF));
	}
}

void put_place(const struct line *line, const struct auxflow_location *place, uint64_t fields)
{
	if (fields & FIELD(SYM)) {
		put_char(line->out, ' ');
		put_symbol(line, place, fields & FIELD(SYMOFF));
	}
	put_image(line, place, fields);
}

void print_ip(struct line *line)
{
	uint64_t fields = line->layout->ip_fields;

	if (line_has_frames(line)) {
		put_char(line->out, '\n');
		put_frames(line);
		return;
	}
	put_char(line->out, ' ');
	if (fields & FIELD(IP))
		put_from_address(line, line->sample->edge->from);
	if (fields & (FIELD(SYM) | FIELD(DSO))) {
		struct auxflow_location place = line_location(line);

		put_place(line, &place, fields);
	}
}

void print_addr(struct line *line)
{
	put_to_address(line);
	if (line->layout->addr_is_code && line_shows(line, FIELD(SYM) | FIELD(DSO))) {
		struct auxflow_location place = target_location(line);

		put_place(line, &place, line->layout->fields);
	}
}

void print_target(struct line *line)
{
	auxflow_text_string(line->out, " => ");
	print_addr(line);
}

static bool enters_function(const struct auxflow_edge *edge)
{
	return edge->flags & (AUXFLOW_FLAG_CALL | AUXFLOW_FLAG_TRACE_BEGIN);
}

/* The function that a branch enters or leaves: its name if known, or else an address, or zero. */
static const char *called_function(const struct line *line, uint64_t *address)
{
	const struct auxflow_edge *edge = line->sample->edge;
	const struct auxflow_symbol *symbol = NULL;

	*address = 0;
	if (enters_function(edge)) {
		*address = edge->to;
		symbol = line->layout->addr_is_code ? target_location(line).symbol : NULL;
	} else if (edge->flags & (AUXFLOW_FLAG_RETURN | AUXFLOW_FLAG_TRACE_END)) {
		*address = edge->from;
		symbol = line_location(line).symbol;
	}
	return symbol ? auxflow_symbol_name(symbol) : NULL;
}

struct edge_facts find_edge_facts(const struct line *line)
{
	const struct name_list *graphed = &line->printer->graph_functions;
	struct edge_facts facts = { 0 };

	if (graphed->given || line_shows(line, FIELD(CALLINDENT))) {
		uint64_t address;
		const char *name = called_function(line, &address);

		facts.name_length = name ? (uint32_t)strlen(name) : address ? ADDRESS_WIDTH : 0;
		facts.starts_graph = name && name_list_has(graphed, name);
	}
	if (line->layout->judges_source_line)
		find_source_facts(line, &facts);
	return facts;
}

void print_call_image(struct line *line)
{
	struct auxflow_location place = line_location(line);

	put_bracketed_image(line, &place, false);
	put_char(line->out, '\t');
}

/* The select stage has left the spaces before the name in depth, and after it in sink_data. */
void print_call_indent(struct line *line)
{
	put_spaces(line->out, (size_t)line->sample->depth);
}

void print_call_name(struct line *line)
{
	uint64_t address;
	const char *name = called_function(line, &address);

	if (name)
		auxflow_text_string(line->out, name);
	else if (address && enters_function(line->sample->edge))
		put_to_address(line);
	else if (address)
		put_from_address(line, address);
}

void print_call_padding(struct line *line)
{
	put_spaces(line->out, selected_width(line->sample));
}
