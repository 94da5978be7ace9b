/* The source that perfdata_open() returns: records in the order in which perf delivers them. */
#include "perfdata/read/reader.h"

#include <private/host.h>
#include <stdlib.h>

enum {
	/* perf reads this much of each file of a directory in turn, which decides between ties. */
	TURN_SIZE = 2 << 20,
};

static struct reader *reader_create(struct catalog *catalog, bool is_first,
				    struct auxflow_error *error);

void reader_name_failure(const char *path, struct auxflow_error *error)
{
	auxflow_fail_in(error, strcmp(path, "-") == 0 ? "standard input" : path);
}

void reader_stop(struct reader *reader, const struct auxflow_error *cause)
{
	if (cause && !reader->has_failed) {
		reader->failure = *cause;
		reader->has_failed = true;
	}
	reader->has_ended = true;
	order_finish(&reader->order);
}

static void start_next_turn(struct reader *reader)
{
	reader->current_input = (reader->current_input + 1) % reader->input_count;
	reader->turn_start = reader->inputs[reader->current_input].position;
}

static int next_raw(struct reader *reader, struct raw_record *raw, struct auxflow_error *error)
{
	if (reader->input_count == 1)
		return input_next(reader->inputs, raw, error);
	for (size_t exhausted = 0; exhausted < reader->input_count; start_next_turn(reader)) {
		struct input *input = &reader->inputs[reader->current_input];

		if (input->position - reader->turn_start >= TURN_SIZE && !input_is_inflating(input))
			continue;

		int result = input_next(input, raw, error);

		if (result)
			return result < 0 ? auxflow_fail_in(error, strrchr(input->name, '/') + 1)
					  : 1;
		exhausted++;
	}
	return 0;
}

/* Returns 1 if the record now waits for its turn, or 0 if it is due at once. */
static int hold_back(struct reader *reader, const struct raw_record *raw,
		     const struct perf_event_header *header, struct auxflow_error *error)
{
	const struct catalog_event *event = reader_event_of(reader, header, false);
	struct waiting_record waiting = {
		.time = event ? sample_time(event->layout.attr, header) : 0,
		.offset = raw->offset,
		.bytes = (const uint8_t *)header,
		.input = (uint32_t)reader->current_input,
		.is_copy = (const void *)header == reader->aligned,
	};
	void *copy = NULL;

	if (!waiting.time || waiting.time == UINT64_MAX)
		return 0;
	if (waiting.is_copy) {
		copy = malloc(header->size);
		if (!copy)
			return auxflow_out_of_memory(error);
		waiting.bytes = memcpy(copy, header, header->size);
	}
	if (order_add(&reader->order, &waiting) == 0)
		return 1;
	free(copy);
	return auxflow_out_of_memory(error);
}

/* Reads one record. Returns 1 if it is due now, and 0 if it waits or the input has ended. */
static int read_one(struct reader *reader, struct auxflow_record *record,
		    struct auxflow_error *error)
{
	struct raw_record raw;
	int result = next_raw(reader, &raw, error);

	if (result == 0 && reader->catalog->late_error)
		return auxflow_fail(error, "%s", reader->catalog->late_error);
	if (result == 0)
		reader_stop(reader, NULL);
	if (result <= 0)
		return result;

	const struct perf_event_header *header = reader_prepare(reader, &raw, error);

	if (!header)
		return -1;
	if (raw.type < AUXFLOW_RECORD_ATTR && reader->is_ordered) {
		result = hold_back(reader, &raw, header, error);
		if (result)
			return result < 0 ? -1 : 0;
	}
	record->bytes = (const uint8_t *)header;
	record->file = raw.file;
	record->file_offset = raw.offset;
	result = raw.type < AUXFLOW_RECORD_ATTR
			 ? reader_read_kernel_record(reader, record, error)
			 : reader_read_user_record(reader, &reader->inputs[reader->current_input],
						   record, error);
	return result < 0 ? -1 : 1;
}

static int deliver_waiting(struct reader *reader, const struct waiting_record *waiting,
			   struct auxflow_record *record, struct auxflow_error *error)
{
	free(reader->copy);
	reader->copy = waiting->is_copy ? (void *)waiting->bytes : NULL;
	record->bytes = waiting->bytes;
	record->file = reader->inputs[waiting->input].name;
	record->file_offset = waiting->offset;
	return reader_read_kernel_record(reader, record, error) < 0 ? -1 : 1;
}

static int deliver_held(struct reader *reader, const struct held_sample *held,
			struct auxflow_record *record, struct auxflow_error *error)
{
	return reader_read_held_sample(reader, held, record, error) < 0 ? -1 : 1;
}

int perfdata_check_size(const struct auxflow_source *source, struct auxflow_error *error)
{
	const struct catalog *catalog = catalog_of(source);

	for (size_t i = 0; i < catalog->file_count; i++)
		if (mapping_has_shrunk(&catalog->files[i])) {
			auxflow_fail(error, "it shrank while it was being read");
			reader_name_failure(catalog->recording.path, error);
			return -1;
		}
	return 0;
}

static int next_record(struct auxflow_source *source, struct auxflow_record *record,
		       struct auxflow_error *error)
{
	struct reader *reader = (struct reader *)source;

	if (reader_next_member(reader, record))
		return 1;
	for (;;) {
		const struct held_sample *held =
			reader->deferred.due ? deferred_take(&reader->deferred, false) : NULL;
		const struct waiting_record *waiting = held ? NULL : order_take(&reader->order);

		if (!held && !waiting && reader->has_ended &&
		    !(held = deferred_take(&reader->deferred, true)))
			break;

		int result = held      ? deliver_held(reader, held, record, error)
			     : waiting ? deliver_waiting(reader, waiting, record, error)
				       : read_one(reader, record, error);

		if (result > 0)
			return 1;
		if (result < 0)
			reader_stop(reader, error);
	}
	if (perfdata_check_size(source, error) < 0)
		return -1;
	if (!reader->has_failed)
		return 0;
	*error = reader->failure;
	reader_name_failure(reader->catalog->recording.path, error);
	return -1;
}

static int next(struct auxflow_source *source, struct auxflow_record *record,
		struct auxflow_error *error)
{
	struct reader *reader = (struct reader *)source;

	reader->is_announcing = reader->is_announcing && reader_announce(reader, record);
	return reader->is_announcing ? 1 : next_record(source, record, error);
}

static struct auxflow_source *reopen(struct auxflow_source *source, struct auxflow_error *error)
{
	struct catalog *catalog = ((struct reader *)source)->catalog;

	atomic_fetch_add(&catalog->readers, 1);
	return (struct auxflow_source *)reader_create(catalog, false, error);
}

static const struct auxflow_id *find_id(struct auxflow_source *source, uint64_t id)
{
	return auxflow_table_get(&((struct reader *)source)->ids, id);
}

static const struct auxflow_event *add_event(struct auxflow_source *source,
					     const struct auxflow_event *model,
					     struct auxflow_error *error)
{
	struct reader *reader = (struct reader *)source;
	size_t attr_size = model->attr->size;

	/* A model copied from a recorded event may state a size that it does not have. */
	if (!attr_size || attr_size > sizeof(*model->attr))
		attr_size = sizeof(*model->attr);

	struct catalog_event *event = catalog_add_event(reader->catalog, model, attr_size, error);

	if (!event || reader_learn_ids(reader, &event->public, error) < 0)
		return NULL;
	return &event->public;
}

static void close_reader(struct auxflow_source *source)
{
	struct reader *reader = (struct reader *)source;

	for (size_t i = 0; i < reader->input_count; i++)
		input_free(&reader->inputs[i]);
	order_free(&reader->order);
	deferred_free(&reader->deferred);
	auxflow_table_free(&reader->thread_counts, NULL);
	auxflow_table_free(&reader->ids, NULL);
	auxflow_arena_free(&reader->arena);
	free(reader->copy);
	catalog_put(reader->catalog);
	free(reader);
}

static int open_inputs(struct reader *reader, struct auxflow_error *error)
{
	struct catalog *catalog = reader->catalog;
	size_t count = catalog->file_count ? catalog->file_count : 1;
	struct input *first = auxflow_arena_alloc(&reader->arena, count * sizeof(*first));

	if (!first)
		return auxflow_out_of_memory(error);
	reader->inputs = first;
	reader->input_count = count;
	for (size_t i = 0; i < catalog->file_count; i++)
		first[i] = (struct input){ .name = catalog->files[i].path,
					   .mapping = &catalog->files[i],
					   .end = catalog->files[i].size,
					   .swapped = catalog->swapped };
	first->descriptor = catalog->descriptor;
	first->swapped = catalog->swapped;
	first->position = reader->turn_start = catalog->records.offset;
	first->end = catalog->records.offset + catalog->records.size;
	if (catalog->recording.is_pipe) {
		first->name = "pipe";
		first->origin = FORMAT_PIPE_HEADER_SIZE;
	}
	return 0;
}

static int start_reading(struct reader *reader, struct auxflow_error *error)
{
	const struct catalog *catalog = reader->catalog;

	reader->is_ordered = !catalog->options.unordered;
	reader->has_guests = catalog->options.guests;
	if (catalog->recording.is_pipe)
		return open_inputs(reader, error);
	reader->source.visit_aux = reader_visit_aux;
	reader->source.reopen = reopen;
	/* If only samples have times, sorting would move them away from the other records. */
	reader->is_ordered &= catalog->events[0]->layout.attr->sample_id_all;
	reader_start_announcing(reader);
	for (size_t i = 0; i < catalog->recording.event_count; i++)
		if (reader_learn_ids(reader, catalog->recording.events[i], error) < 0)
			return -1;
	return open_inputs(reader, error);
}

/* Takes over one reference to @catalog, even if it fails. */
static struct reader *reader_create(struct catalog *catalog, bool is_first,
				    struct auxflow_error *error)
{
	struct reader *reader = calloc(1, sizeof(*reader));

	if (!reader) {
		catalog_put(catalog);
		auxflow_out_of_memory(error);
		return NULL;
	}
	reader->source = (struct auxflow_source){
		.recording = &catalog->recording,
		.next = next,
		.release = reader_release_aux,
		.find_id = find_id,
		.add_event = add_event,
		.close = close_reader,
	};
	reader->catalog = catalog;
	reader->is_first = is_first;
	deferred_init(&reader->deferred);
	if (start_reading(reader, error) == 0)
		return reader;
	close_reader(&reader->source);
	return NULL;
}

struct auxflow_source *perfdata_open(const char *path, const struct perfdata_options *options,
				     struct auxflow_error *error)
{
	struct catalog *catalog = catalog_open(path, options, error);
	struct reader *reader = catalog ? reader_create(catalog, true, error) : NULL;

	if (!reader)
		reader_name_failure(path, error);
	return (struct auxflow_source *)reader;
}

const struct catalog *catalog_of(const struct auxflow_source *source)
{
	return ((const struct reader *)source)->catalog;
}
