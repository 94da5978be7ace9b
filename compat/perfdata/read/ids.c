/* Sample ids: which event wrote a record, where it was opened, and what its counter last read. */
#include "perfdata/read/reader.h"

#include <inttypes.h>

int reader_learn_ids(struct reader *reader, const struct auxflow_event *event,
		     struct auxflow_error *error)
{
	struct reader_id *ids = auxflow_arena_alloc(&reader->arena, event->id_count * sizeof(*ids));

	if (!ids)
		return auxflow_out_of_memory(error);
	for (size_t i = 0; i < event->id_count; i++) {
		ids[i].public.event = event;
		if (auxflow_table_put(&reader->ids, event->ids[i], &ids[i]) < 0)
			return auxflow_out_of_memory(error);
	}
	return 0;
}

int reader_apply_id_index(struct reader *reader, const struct id_index_record *index,
			  struct auxflow_error *error)
{
	const struct id_guest *guests = id_index_guests(index);

	for (size_t i = 0; i < index->count; i++) {
		const struct id_place *place = &index->entries[i];
		struct auxflow_id *id = auxflow_table_get(&reader->ids, place->id);

		if (!id)
			return auxflow_fail(error,
					    "the id index names id %" PRIu64 ", which no event has",
					    place->id);
		id->queue = (int32_t)place->queue;
		id->cpu = (int32_t)place->cpu;
		id->tid = (int32_t)place->tid;
		if (guests) {
			id->machine_pid = (int32_t)guests[i].machine_pid;
			id->vcpu = (int32_t)guests[i].vcpu;
			reader->has_guests |= id->machine_pid != 0;
		}
	}
	return 0;
}

const struct catalog_event *reader_event_of(const struct reader *reader,
					    const struct perf_event_header *record, bool swapped)
{
	const struct catalog *catalog = reader->catalog;
	const struct catalog_event *first = catalog->recorded_count ? catalog->events[0] : NULL;
	bool is_sample = record->type == PERF_RECORD_SAMPLE;

	if (catalog->recorded_count <= 1 || catalog->id_position < 0 ||
	    (!is_sample && !first->layout.attr->sample_id_all))
		return first;

	int words = (int)((record->size - sizeof(*record)) / sizeof(uint64_t));
	int position = is_sample ? catalog->id_position : words - catalog->trailer_id_position;

	if (position < 0 || position >= words)
		return NULL;

	uint64_t id = ((const struct words_record *)record)->words[position];

	/* What perf makes up about tasks that ran before it started has no id. */
	if (!id)
		return first;

	const struct auxflow_id *known =
		auxflow_table_get(&reader->ids, swapped ? __builtin_bswap64(id) : id);

	return known ? (const struct catalog_event *)known->event : NULL;
}

/* Since Linux 6.12 a sample can read an inherited counter, and gets the count of its own thread. */
static uint64_t *last_count(struct reader *reader, struct reader_id *id)
{
	const struct perf_event_attr *attr = reader->group.event->attr;

	if (!attr->inherit || !(attr->sample_type & PERF_SAMPLE_TID))
		return &id->last_count;

	uint64_t key = auxflow_hash((uintptr_t)id, (uint32_t)reader->group.values.tid);
	uint64_t *count =
		auxflow_table_entry(&reader->thread_counts, key, &reader->arena, sizeof(*count));
	struct auxflow_error cause;

	if (!count) {
		auxflow_out_of_memory(&cause);
		reader_stop(reader, &cause);
	}
	return count;
}

bool reader_next_member(struct reader *reader, struct auxflow_record *record)
{
	while (reader->next_counter < reader->group.values.counter_count) {
		const struct auxflow_counter *counter = &reader->counters[reader->next_counter++];
		struct reader_id *id = auxflow_table_get(&reader->ids, counter->id);
		uint64_t *last = id ? last_count(reader, id) : NULL;

		if (!last || counter->value == *last)
			continue;
		*record = reader->group;
		record->event = id->public.event;
		record->values.id = counter->id;
		record->values.period = counter->value - *last;
		*last = counter->value;
		reader->group.repeated = true;
		reader->group.aux = NULL;
		return true;
	}
	return false;
}

const struct catalog_event *catalog_sample_event(const struct auxflow_source *source,
						 const struct auxflow_record *record)
{
	return reader_event_of((const struct reader *)source, (const void *)record->bytes, false);
}
