/* Makes records of a file's attributes and build ids, so that a file reads like a pipe. */
#include "perfdata/read/reader.h"

/* Before 2010 an entry had no pid, so the first one's path seems to lack four letters. */
static bool lacks_pids(struct bytes list)
{
	static const char beheaded[] = "nel.kallsyms]";

	bytes_take(&list, sizeof(struct build_id_record));

	const uint8_t *path = bytes_take(&list, strlen(beheaded));

	return path && memcmp(path, beheaded, strlen(beheaded)) == 0;
}

void reader_start_announcing(struct reader *reader)
{
	reader->is_announcing = true;
	reader->build_ids = catalog_feature(reader->catalog, PERFDATA_BUILD_ID);
	reader->old_build_ids = lacks_pids(reader->build_ids);
}

static void make_attr_record(struct reader *reader, const struct auxflow_event *event)
{
	struct perf_event_header *header = (struct perf_event_header *)reader->aligned;
	size_t attr_size = reader->catalog->header.attr_size - sizeof(struct file_section);
	size_t room = (FORMAT_MAX_RECORD_SIZE - sizeof(*header) - attr_size) / sizeof(uint64_t);
	size_t id_bytes = (event->id_count < room ? event->id_count : room) * sizeof(uint64_t);

	*header = (struct perf_event_header){ .type = AUXFLOW_RECORD_ATTR,
					      .size = sizeof(*header) + attr_size + id_bytes };
	memcpy(header + 1, event->attr, attr_size);
	memcpy((uint8_t *)(header + 1) + attr_size, event->ids, id_bytes);
}

static bool make_build_id_record(struct reader *reader)
{
	struct build_id_record *made = (struct build_id_record *)reader->aligned;
	struct bytes *list = &reader->build_ids;
	size_t fixed = sizeof(*made) - (reader->old_build_ids ? sizeof(made->pid) : 0);

	bytes_u32(list);

	uint16_t misc = (uint16_t)bytes_number(list, sizeof(misc));
	uint16_t size = (uint16_t)bytes_number(list, sizeof(size));
	bool in_guest =
		misc == PERF_RECORD_MISC_GUEST_KERNEL || misc == PERF_RECORD_MISC_GUEST_USER;

	made->pid = !reader->old_build_ids ? (int32_t)bytes_u32(list) : in_guest ? 0 : -1;

	size_t id_size =
		offsetof(struct build_id_record, path) - offsetof(struct build_id_record, build_id);
	const uint8_t *id = bytes_take(list, id_size);
	const char *path = bytes_padded_string(list, size - fixed);
	size_t made_size = sizeof(*made) + strlen(path) + 1;

	if (!id || list->failed || made_size > FORMAT_MAX_RECORD_SIZE)
		return false;
	made->header = (struct perf_event_header){ AUXFLOW_RECORD_BUILD_ID, misc, made_size };
	memcpy((uint8_t *)made + offsetof(struct build_id_record, build_id), id, id_size);
	memcpy(made->path, path, strlen(path) + 1);
	return true;
}

bool reader_announce(struct reader *reader, struct auxflow_record *record)
{
	const struct catalog *catalog = reader->catalog;
	const struct perf_event_header *header = (const struct perf_event_header *)reader->aligned;
	const struct auxflow_event *event = NULL;

	if (reader->announced_events < catalog->recorded_count) {
		event = catalog->recording.events[reader->announced_events++];
		make_attr_record(reader, event);
	} else if (!reader->build_ids.left) {
		return false;
	} else if (!make_build_id_record(reader)) {
		if (reader->is_first)
			auxflow_warn("%s: its list of build ids is damaged",
				     catalog->recording.path);
		return false;
	}
	*record = (struct auxflow_record){
		.type = header->type,
		.misc = header->misc,
		.size = header->size,
		.bytes = (const uint8_t *)header,
		.file = catalog->files->path,
		.from_header = true,
		.event = event,
	};
	sample_clear(&record->values, header->misc);
	return true;
}
