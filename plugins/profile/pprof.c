#include "pprof.h"

#include "../common/protobuf.h"

#define ROOT 1

/* Field numbers, from pprof's profile.proto. */
enum {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE = 2,
	PROFILE_MAPPING = 3,
	PROFILE_LOCATION = 4,
	PROFILE_FUNCTION = 5,
	PROFILE_STRING = 6,
	PROFILE_COMMENT = 13,
	PROFILE_DEFAULT_TYPE = 14,

	TYPE_NAME = 1,
	TYPE_UNIT = 2,
	SAMPLE_LOCATIONS = 1,
	SAMPLE_VALUES = 2,

	MAPPING_ID = 1,
	MAPPING_FILE = 5,
	MAPPING_BUILD_ID = 6,
	MAPPING_HAS_FUNCTIONS = 7,

	LOCATION_ID = 1,
	LOCATION_MAPPING = 2,
	LOCATION_LINE = 4,
	LINE_FUNCTION = 1,

	FUNCTION_ID = 1,
	FUNCTION_NAME = 2,
	FUNCTION_SYSTEM_NAME = 3,
};

struct writer {
	const struct call_graph *graph;
	struct auxflow_text *text;
	uint64_t string_count;
	struct auxflow_table mappings; /* their ids, by image */
};

/* Returns its index. The table's entries may stand anywhere between the other fields. */
static uint64_t add_string(struct writer *writer, const char *string)
{
	protobuf_string(writer->text, PROFILE_STRING, string);
	return writer->string_count++;
}

static uint64_t add_sample_type(struct writer *writer, const char *name, const char *unit)
{
	uint64_t name_index = add_string(writer, name), unit_index = add_string(writer, unit);
	size_t type = protobuf_open(writer->text, PROFILE_SAMPLE_TYPE);

	protobuf_number(writer->text, TYPE_NAME, name_index);
	protobuf_number(writer->text, TYPE_UNIT, unit_index);
	protobuf_close(writer->text, type);
	return name_index;
}

static bool add_header(struct writer *writer)
{
	struct report *report = writer->graph->report;
	struct auxflow_text words = { 0 };

	add_string(writer, "");
	protobuf_number(writer->text, PROFILE_DEFAULT_TYPE,
			add_sample_type(writer, "instructions", "count"));
	add_sample_type(writer, "calls", "count");
	add_sample_type(writer, "time", "nanoseconds");
	if (report->has_cycles)
		add_sample_type(writer, "cycles", "count");
	if (!report->loss.errors)
		return true;
	loss_describe(&words, &report->loss);

	const char *comment = report_keep(report, &words);

	if (comment)
		protobuf_number(writer->text, PROFILE_COMMENT, add_string(writer, comment));
	return comment;
}

/* Returns its id, or 0 if out of memory. */
static uint64_t mapping_of(struct writer *writer, struct auxflow_image *image)
{
	uint64_t *id = auxflow_table_entry(&writer->mappings, (uintptr_t)image,
					   &writer->graph->report->arena, sizeof(*id));

	if (!id || *id)
		return id ? *id : 0;

	struct auxflow_build_id build_id = auxflow_image_build_id(image);
	struct auxflow_build_id_text digits = auxflow_build_id_text(&build_id);
	uint64_t file = add_string(writer, auxflow_image_name(image));
	uint64_t build = add_string(writer, digits.digits);
	size_t mapping = protobuf_open(writer->text, PROFILE_MAPPING);

	*id = writer->mappings.count;
	protobuf_number(writer->text, MAPPING_ID, *id);
	protobuf_number(writer->text, MAPPING_FILE, file);
	protobuf_number(writer->text, MAPPING_BUILD_ID, build);
	protobuf_number(writer->text, MAPPING_HAS_FUNCTIONS, true);
	protobuf_close(writer->text, mapping);
	return *id;
}

/* A function has one location, and both have the number of its row, from 1. */
static bool add_function(struct writer *writer, const struct row *row, uint64_t id)
{
	struct auxflow_text *text = writer->text;
	uint64_t mapping = row->image ? mapping_of(writer, row->image) : 0;
	uint64_t label = add_string(writer, row->label);
	uint64_t name = strcmp(row->name, row->label) ? add_string(writer, row->name) : label;
	size_t field = protobuf_open(text, PROFILE_FUNCTION);

	protobuf_number(text, FUNCTION_ID, id);
	protobuf_number(text, FUNCTION_NAME, label);
	protobuf_number(text, FUNCTION_SYSTEM_NAME, name);
	protobuf_close(text, field);

	field = protobuf_open(text, PROFILE_LOCATION);
	protobuf_number(text, LOCATION_ID, id);
	protobuf_number(text, LOCATION_MAPPING, mapping);

	size_t line = protobuf_open(text, LOCATION_LINE);

	protobuf_number(text, LINE_FUNCTION, id);
	protobuf_close(text, line);
	protobuf_close(text, field);
	return mapping || !row->image;
}

static void format_samples(const void *argument, size_t first, size_t end,
			   struct auxflow_text *text)
{
	const struct call_graph *graph = argument;
	const struct auxflow_path *nodes = graph->tree->nodes;

	for (size_t node = first; node < end; node++) {
		if (node <= ROOT || !nodes[node].parent)
			continue;

		struct auxflow_cost cost = own_cost(graph->tree, node);
		uint64_t calls = graph->tree->counts[node].calls;

		if (!(cost.instructions | cost.cycles | cost.time | calls))
			continue;

		size_t sample = protobuf_open(text, PROFILE_SAMPLE);
		size_t list = protobuf_open(text, SAMPLE_LOCATIONS);

		for (size_t frame = node; frame != ROOT; frame = nodes[frame].parent)
			protobuf_varint(text, graph->function_rows[nodes[frame].function]);
		protobuf_close(text, list);
		list = protobuf_open(text, SAMPLE_VALUES);
		protobuf_varint(text, cost.instructions);
		protobuf_varint(text, calls);
		protobuf_varint(text, cost.time);
		if (graph->report->has_cycles)
			protobuf_varint(text, cost.cycles);
		protobuf_close(text, list);
		protobuf_close(text, sample);
	}
}

int write_pprof(const struct call_graph *graph, struct auxflow_error *error)
{
	struct writer writer = { graph, .text = &graph->report->out.text };
	bool has_memory = add_header(&writer);

	for (size_t i = 0; has_memory && i < graph->row_count; i++)
		has_memory = add_function(&writer, &graph->rows[i], i + 1);
	auxflow_table_free(&writer.mappings, NULL);
	if (!has_memory)
		return auxflow_out_of_memory(error);
	return report_write_items(graph->report, graph->tree->count, format_samples, graph, error);
}
