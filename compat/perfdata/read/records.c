/* What a reader makes of each record, and what it learns from it. */
#include "perfdata/read/own_fields.h"
#include "perfdata/read/reader.h"
#include "perfdata/read/tracing.h"
#include "perfdata/record_types.h"

#include <inttypes.h>
#include <stdlib.h>

static int fail_at(const struct reader *reader, uint64_t offset, const char *cause,
		   struct auxflow_error *error)
{
	return auxflow_fail(error, "damaged at offset %#" PRIx64 ": %s",
			    offset + reader->inputs->origin, cause);
}

static void swap_record(struct reader *reader, struct perf_event_header *header)
{
	record_swap(header);
	if (header->type >= AUXFLOW_RECORD_ATTR)
		return;

	const struct catalog_event *event = reader_event_of(reader, header, true);

	if (event)
		sample_swap(&event->layout, header, reader->counters);
}

static bool has_payload(uint32_t type)
{
	return type == AUXFLOW_RECORD_AUXTRACE || type == AUXFLOW_RECORD_TRACING_DATA;
}

const struct perf_event_header *reader_prepare(struct reader *reader, const struct raw_record *raw,
					       struct auxflow_error *error)
{
	const void *bytes = raw->bytes;
	struct auxflow_error cause;

	if (!raw->is_mapped || reader->catalog->swapped || (uintptr_t)bytes % sizeof(uint64_t))
		bytes = memcpy(reader->aligned, bytes, raw->size);
	if (reader->catalog->swapped)
		swap_record(reader, (struct perf_event_header *)reader->aligned);
	if (raw->was_compressed && has_payload(raw->type))
		auxflow_fail(&cause, "a %s record cannot be compressed",
			     record_type_name(raw->type));
	else if (!record_is_whole(bytes))
		auxflow_fail(&cause, "a %s record is too short for what it holds",
			     record_type_name(raw->type));
	else
		return bytes;
	fail_at(reader, raw->offset, cause.message, error);
	return NULL;
}

static const struct perf_event_header *start_record(struct auxflow_record *record)
{
	const struct perf_event_header *header = (const struct perf_event_header *)record->bytes;

	record->type = header->type;
	record->misc = header->misc;
	record->size = header->size;
	record->from_header = record->repeated = record->ignored = false;
	record->event = NULL;
	record->aux = NULL;
	record->error = NULL;
	return header;
}

static int remember_cgroup(struct catalog *catalog, const struct cgroup_record *cgroup,
			   struct auxflow_error *error)
{
	bool failed = false;

	pthread_mutex_lock(&catalog->lock);
	if (!auxflow_table_get(&catalog->cgroups, cgroup->id)) {
		char *path = auxflow_arena_string(&catalog->arena, cgroup->path);

		failed = !path || auxflow_table_put(&catalog->cgroups, cgroup->id, path) < 0;
	}
	pthread_mutex_unlock(&catalog->lock);
	return failed ? auxflow_out_of_memory(error) : 0;
}

static void find_machine(const struct reader *reader, struct auxflow_values *values)
{
	const struct auxflow_id *id =
		values->id ? auxflow_table_get(&reader->ids, values->id) : NULL;

	if (id) {
		values->machine_pid = id->machine_pid;
		values->vcpu = id->vcpu;
	}
}

static void split_group(struct reader *reader, struct auxflow_record *record)
{
	if (!record->values.counters)
		return;
	reader->group = *record;
	reader->next_counter = 0;
	record->ignored = !reader_next_member(reader, record);
}

static int finish_sample(struct reader *reader, struct auxflow_record *record,
			 struct auxflow_error *error)
{
	if (record->values.aux_size) {
		if (reader_take_aux_sample(reader, &record->values, error) < 0)
			return -1;
		record->aux = &reader->aux;
	}
	if (ends_in_cookie(&record->values) && !reader->catalog->options.unmerged_chains) {
		record->ignored = true;
		return deferred_hold(&reader->deferred, record) ? auxflow_out_of_memory(error) : 0;
	}
	split_group(reader, record);
	return 0;
}

/* Returns 1, or 0 for a record of an unknown type that no event has written. */
static int read_values(struct reader *reader, struct auxflow_record *record,
		       struct auxflow_error *error)
{
	const struct perf_event_header *header = start_record(record);
	const struct catalog_event *event = reader_event_of(reader, header, false);

	if (!event) {
		sample_clear(&record->values, header->misc);
		record->ignored = true;
		return record_type_name(header->type)
			       ? fail_at(reader, record->file_offset,
					 "a record belongs to no known event", error)
			       : 0;
	}
	record->event = &event->public;
	if (!sample_parse(&event->layout, header, &record->values, reader->counters))
		return fail_at(reader, record->file_offset,
			       "a sample is too short for its event's fields", error);
	if (reader->catalog->options.lacks_memory_level &&
	    !(event->layout.attr->sample_type & PERF_SAMPLE_DATA_SRC))
		record->values.data_source &= ~PERF_MEM_S(LVLNUM, NA);
	if (reader->has_guests)
		find_machine(reader, &record->values);
	return 1;
}

int reader_read_kernel_record(struct reader *reader, struct auxflow_record *record,
			      struct auxflow_error *error)
{
	int result = read_values(reader, record, error);

	if (result <= 0)
		return result;
	if (record->type == PERF_RECORD_CGROUP && reader->is_first)
		return remember_cgroup(reader->catalog, (const void *)record->bytes, error);
	if (record->type == FORMAT_RECORD_CALLCHAIN_DEFERRED)
		return deferred_add_frames(&reader->deferred, record) ? auxflow_out_of_memory(error)
								      : 0;
	return record->type == PERF_RECORD_SAMPLE ? finish_sample(reader, record, error) : 0;
}

int reader_read_held_sample(struct reader *reader, const struct held_sample *held,
			    struct auxflow_record *record, struct auxflow_error *error)
{
	record->bytes = (const uint8_t *)held->bytes;
	record->file = held->file;
	record->file_offset = held->file_offset;
	if (read_values(reader, record, error) < 0)
		return -1;
	/* In a pipe, its id may have passed to another event since. */
	if (ends_in_cookie(&record->values) && deferred_merge(&reader->deferred, &record->values))
		return auxflow_out_of_memory(error);
	record->repeated = true;
	split_group(reader, record);
	return 0;
}

static int read_attr(struct reader *reader, struct auxflow_record *record,
		     struct auxflow_error *error)
{
	const uint8_t *body = record->bytes + sizeof(struct perf_event_header);
	struct auxflow_event model = { .attr = (const struct perf_event_attr *)body };
	size_t room = record->size - sizeof(struct perf_event_header);
	size_t attr_size = model.attr->size ? model.attr->size : PERF_ATTR_SIZE_VER0;

	if (attr_size < PERF_ATTR_SIZE_VER0 || attr_size > room || attr_size % sizeof(uint64_t))
		return fail_at(reader, record->file_offset, "an attribute has an impossible size",
			       error);
	model.ids = (const uint64_t *)(body + attr_size);
	model.id_count = (room - attr_size) / sizeof(uint64_t);

	struct catalog_event *event = catalog_add_event(reader->catalog, &model, attr_size, error);

	if (!event)
		return -1;
	record->event = &event->public;
	return reader_learn_ids(reader, record->event, error);
}

static int read_own_fields(struct reader *reader, const struct auxflow_record *record,
			   struct auxflow_error *error)
{
	const struct event_update_record *update = (const void *)record->bytes;
	struct catalog *catalog = reader->catalog;
	struct bytes list = { .at = (const uint8_t *)update->data,
			      .left = record->size - sizeof(*update),
			      .swapped = catalog->swapped };
	struct auxflow_error cause;

	if (own_fields_read(catalog, catalog->events[record->event->index], list, &cause))
		return fail_at(reader, record->file_offset, cause.message, error);
	return 0;
}

static int read_event_update(struct reader *reader, struct auxflow_record *record,
			     struct auxflow_error *error)
{
	const struct event_update_record *update = (const void *)record->bytes;
	const struct auxflow_id *id = auxflow_table_get(&reader->ids, update->id);
	struct catalog *catalog = reader->catalog;

	if (id)
		record->event = id->event;
	else if (catalog->recorded_count == 1 || (catalog->recorded_count && !update->id))
		record->event = catalog->recording.events[0];
	if (record->event && update->type == EVENT_UPDATE_OWN_FIELDS)
		return read_own_fields(reader, record, error);
	if (!record->event || update->type != EVENT_UPDATE_NAME)
		return 0;
	if (!memchr(update->data, 0, record->size - sizeof(*update)))
		return fail_at(reader, record->file_offset, "an event's name has no end", error);
	return catalog_name_event(catalog, catalog->events[record->event->index], update->data,
				  error);
}

static int keep_feature(struct catalog *catalog, uint64_t feature, const uint8_t *bytes,
			size_t size, struct auxflow_error *error)
{
	if (feature >= PERFDATA_FEATURE_BITS)
		return 0;

	const uint8_t *copy = auxflow_arena_copy(&catalog->arena, bytes, size);

	if (!copy)
		return auxflow_out_of_memory(error);
	return catalog_set_feature(catalog, (unsigned)feature, copy, size, error);
}

static int read_tracing_data(struct reader *reader, struct input *input,
			     const struct tracing_data_record *stored, struct auxflow_error *error)
{
	uint64_t size = stored->size;
	const uint8_t *bytes = input_take_payload(input, &size, error);
	int result = bytes ? 0 : -1;

	if (bytes && size < stored->size)
		result = auxflow_fail(error, "cut short inside the formats of its tracepoints");
	if (result == 0 && reader->is_first)
		result = keep_feature(reader->catalog, PERFDATA_TRACING_DATA, bytes, size, error);
	if (result == 0 && reader->is_first)
		result = tracing_load(reader->catalog, error);
	if (!input->mapping)
		free((void *)bytes);
	return result;
}

static void read_trace_error(const struct perf_event_header *header,
			     struct auxflow_trace_error *trace_error)
{
	struct aux_error_record stored = { 0 };

	memcpy(&stored, header, header->size < sizeof(stored) ? header->size : sizeof(stored));
	*trace_error = (struct auxflow_trace_error){
		.type = stored.type,
		.code = stored.code,
		.cpu = stored.cpu,
		.pid = stored.pid,
		.tid = stored.tid,
		.machine_pid = stored.layout >= 2 ? stored.machine_pid : 0,
		.vcpu = stored.layout >= 2 ? stored.vcpu : -1,
		.ip = stored.ip,
		.time = stored.layout >= 1 ? stored.time : 0,
	};

	size_t message = stored.layout ? offsetof(struct aux_error_record, message)
				       : offsetof(struct aux_error_record, time);

	memcpy(trace_error->message, (const char *)&stored + message,
	       sizeof(trace_error->message) - 1);
}

static void read_unchecked_guest(struct reader *reader, const struct input *input,
				 const struct perf_event_header *header)
{
	const uint8_t *start = (const uint8_t *)header;
	struct perfdata_guest_ids *ids = &reader->unchecked_guest;
	bool can_read_on =
		input->mapping && !reader->source.recording->is_pipe &&
		mapping_holds(input->mapping, start) &&
		mapping_holds(input->mapping, start + sizeof(struct aux_error_record) - 1);

	reader->error_names_guest = header->size >= sizeof(struct aux_error_record) &&
				    ((const struct aux_error_record *)header)->layout >= 2;
	*ids = (struct perfdata_guest_ids){ 0 };
	if (can_read_on || header->size >= sizeof(struct aux_error_record))
		memcpy(ids, start + offsetof(struct aux_error_record, machine_pid), sizeof(*ids));
}

struct perfdata_guest_ids perfdata_stored_guest(const struct auxflow_source *source, bool checked)
{
	const struct reader *reader = (const struct reader *)source;

	return !checked || reader->error_names_guest ? reader->unchecked_guest
						     : (struct perfdata_guest_ids){ 0 };
}

/* The records that change the catalog. */
static int read_header_record(struct reader *reader, struct auxflow_record *record,
			      struct auxflow_error *error)
{
	const struct feature_record *feature = (const void *)record->bytes;

	switch (record->type) {
	case AUXFLOW_RECORD_ATTR:
		return read_attr(reader, record, error);
	case AUXFLOW_RECORD_EVENT_UPDATE:
		return read_event_update(reader, record, error);
	case AUXFLOW_RECORD_FEATURE:
		return keep_feature(reader->catalog, feature->feature, feature->data,
				    record->size - sizeof(*feature), error);
	default:
		return 0;
	}
}

int reader_read_user_record(struct reader *reader, struct input *input,
			    struct auxflow_record *record, struct auxflow_error *error)
{
	const struct perf_event_header *header = start_record(record);

	sample_clear(&record->values, header->misc);
	switch (header->type) {
	case AUXFLOW_RECORD_FINISHED_ROUND:
		if (!reader->catalog->options.ignores_rounds)
			order_finish_round(&reader->order);
		return 0;
	case AUXFLOW_RECORD_ID_INDEX:
		return reader_apply_id_index(reader, (const void *)header, error);
	case AUXFLOW_RECORD_AUXTRACE:
		record->aux = &reader->aux;
		return reader_take_aux(reader, input, (const void *)header, error);
	case AUXFLOW_RECORD_AUXTRACE_ERROR:
		record->error = &reader->trace_error;
		read_trace_error(header, &reader->trace_error);
		read_unchecked_guest(reader, input, header);
		return 0;
	case AUXFLOW_RECORD_TRACING_DATA:
		return read_tracing_data(reader, input, (const void *)header, error);
	default:
		return reader->is_first ? read_header_record(reader, record, error) : 0;
	}
}
