/* The header of a perf.data file, with the attributes and features that it points to. */
#include "perfdata/read/catalog.h"
#include "perfdata/read/tracing.h"
#include "perfdata/swap.h"

#include <stdlib.h>

#define HEADER_SIZE_WITHOUT_FEATURES offsetof(struct file_header, features)

static bool section_is_there(const struct mapping *file, struct file_section section)
{
	return section.offset <= file->size && section.size <= file->size - section.offset;
}

static struct bytes bytes_from(const struct catalog *catalog, uint64_t offset)
{
	const struct mapping *file = catalog->files;

	if (offset > file->size)
		offset = file->size;
	return (struct bytes){ .at = file->bytes + offset,
			       .left = file->size - offset,
			       .swapped = catalog->swapped };
}

static struct file_section take_section(struct bytes *bytes)
{
	struct file_section section = { .offset = bytes_u64(bytes) };

	section.size = bytes_u64(bytes);
	return section;
}

/*
 * The bits are an array of the writer's longs. Every file names its host, which tells their size.
 */
static void swap_feature_bits(struct file_header *header)
{
	if (header->features[0] & UINT64_C(1) << PERFDATA_HOSTNAME)
		return;
	for (size_t i = 0; i < AUXFLOW_COUNT(header->features); i++)
		header->features[i] = header->features[i] << 32 | header->features[i] >> 32;
}

static int read_fixed_part(struct catalog *catalog, struct auxflow_error *error)
{
	struct file_header *header = &catalog->header;
	struct bytes bytes = bytes_from(catalog, 0);

	header->magic = bytes_u64(&bytes);
	header->size = bytes_u64(&bytes);
	header->attr_size = bytes_u64(&bytes);
	header->attrs = take_section(&bytes);
	header->data = take_section(&bytes);
	header->event_types = take_section(&bytes);
	if (header->size >= sizeof(*header))
		for (size_t i = 0; i < AUXFLOW_COUNT(header->features); i++)
			header->features[i] = bytes_u64(&bytes);
	if (bytes.failed)
		return auxflow_fail(error, "cut short inside its header");
	if (catalog->swapped)
		swap_feature_bits(header);
	if (header->size < HEADER_SIZE_WITHOUT_FEATURES || header->data.offset < header->size ||
	    header->attrs.offset < header->size ||
	    header->data.size > UINT64_MAX - header->data.offset)
		return auxflow_fail(error, "its header is damaged");
	return 0;
}

static int add_event(struct catalog *catalog, const struct perf_event_attr *attr, size_t attr_size,
		     struct file_section id_section, struct auxflow_error *error)
{
	struct bytes stored = bytes_from(catalog, id_section.offset);
	struct auxflow_event model = { .attr = attr,
				       .id_count = id_section.size / sizeof(uint64_t) };
	uint64_t *ids = malloc(id_section.size + 1);

	if (!ids)
		return auxflow_out_of_memory(error);
	for (size_t i = 0; i < model.id_count; i++)
		ids[i] = bytes_u64(&stored);
	model.ids = ids;

	bool added = catalog_add_event(catalog, &model, attr_size, error) != NULL;

	free(ids);
	return added ? 0 : -1;
}

static int read_events(struct catalog *catalog, struct auxflow_error *error)
{
	const struct file_header *header = &catalog->header;
	size_t attr_size = header->attr_size - sizeof(struct file_section);
	struct bytes list = bytes_from(catalog, header->attrs.offset);
	uint64_t id_room = catalog->files->size;
	uint64_t attr[CATALOG_MAX_ATTR_SIZE / sizeof(uint64_t)];

	if (attr_size < PERF_ATTR_SIZE_VER0 || attr_size > sizeof(attr))
		return auxflow_fail(error, "its header gives an impossible attribute size");
	if (!section_is_there(catalog->files, header->attrs))
		return auxflow_fail(error, "cut short inside its list of events");
	for (uint64_t left = header->attrs.size / header->attr_size; left; left--) {
		memcpy(attr, bytes_take(&list, attr_size), attr_size);
		if (catalog->swapped)
			swap_attr(attr, attr_size);

		struct file_section ids = take_section(&list);

		if (ids.size && (!section_is_there(catalog->files, ids) || ids.size > id_room))
			return auxflow_fail(error, "the ids of an event lie outside the file");
		id_room -= ids.size;
		if (add_event(catalog, (struct perf_event_attr *)attr, attr_size, ids, error) < 0)
			return -1;
	}
	return catalog->recorded_count ? 0 : auxflow_fail(error, "it lists no events");
}

/* With several events, a record's id must be found before it is known which event wrote it. */
static int check_id_positions(const struct catalog *catalog, struct auxflow_error *error)
{
	if (catalog->recorded_count == 1 || catalog->features[PERFDATA_STAT].bytes)
		return 0;
	for (size_t i = 0; i < catalog->recorded_count; i++) {
		const struct perf_event_attr *attr = catalog->events[i]->layout.attr;

		if (catalog->id_position < 0 ||
		    sample_id_position(attr->sample_type) != catalog->id_position ||
		    sample_trailer_id_position(attr->sample_type) != catalog->trailer_id_position ||
		    attr->sample_id_all != catalog->events[0]->layout.attr->sample_id_all)
			return auxflow_fail(error,
					    "its events do not agree on where a record's id is");
	}
	return 0;
}

static int read_features(struct catalog *catalog, struct auxflow_error *error)
{
	const struct file_header *header = &catalog->header;
	struct bytes table = bytes_from(catalog, header->data.offset + header->data.size);

	for (unsigned feature = 0; feature < PERFDATA_FEATURE_BITS; feature++) {
		if (!(header->features[feature / 64] >> feature % 64 & 1))
			continue;

		struct file_section section = take_section(&table);

		if (table.failed || !section_is_there(catalog->files, section))
			catalog->late_error =
				"cut short after its records: part of the header is missing";
		else if (catalog_set_feature(catalog, feature,
					     catalog->files->bytes + section.offset, section.size,
					     error) < 0)
			return -1;
	}
	return tracing_load(catalog, error);
}

static void find_records(struct catalog *catalog)
{
	struct file_section data = catalog->header.data;
	size_t size = catalog->files->size;

	catalog->records = data;
	if (data.size && section_is_there(catalog->files, data))
		return;
	catalog->records.offset = data.offset < size ? data.offset : size;
	catalog->records.size = size - catalog->records.offset;
	catalog->late_error =
		data.size ? "cut short: it ends before its last record"
			  : "never finished: its data size is 0, as when perf record is killed";
}

int catalog_read_header(struct catalog *catalog, struct auxflow_error *error)
{
	if (read_fixed_part(catalog, error) < 0 || read_events(catalog, error) < 0)
		return -1;
	find_records(catalog);
	if (!catalog->late_error && read_features(catalog, error) < 0)
		return -1;
	return check_id_positions(catalog, error);
}
