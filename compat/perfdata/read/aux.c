/* Trace bytes: where they lie in a file, and how long a pipe's are kept. */
#include "perfdata/read/reader.h"

#include <inttypes.h>
#include <stdlib.h>

struct aux_visitor {
	int (*visit)(void *argument, const struct auxflow_aux_data *data);
	void *argument;
};

static int check_place(const struct auxflow_aux_data *aux, struct auxflow_error *error)
{
	if (aux->queue >= AUXFLOW_MAX_QUEUES)
		return auxflow_fail(error,
				    "trace data is in buffer %u, and the limit is %d buffers",
				    aux->queue, AUXFLOW_MAX_QUEUES);
	if (aux->cpu < -1 || aux->cpu >= AUXFLOW_MAX_CPUS)
		return auxflow_fail(error, "trace data is from CPU %d, and the limit is %d CPUs",
				    aux->cpu, AUXFLOW_MAX_CPUS);
	return 0;
}

/* Takes over @copy, and frees it on failure. */
static int keep_until_released(struct catalog *catalog, const uint8_t *copy, size_t size,
			       struct auxflow_error *error)
{
	pthread_mutex_lock(&catalog->lock);

	int result =
		auxflow_table_put(&catalog->aux_copies, (uintptr_t)(copy + size), (void *)copy);

	pthread_mutex_unlock(&catalog->lock);
	if (result == 0)
		return 0;
	free((void *)copy);
	return auxflow_out_of_memory(error);
}

static struct mapping *mapping_with(const struct catalog *catalog, const uint8_t *byte)
{
	for (size_t i = 0; i < catalog->file_count; i++)
		if (mapping_holds(&catalog->files[i], byte))
			return &catalog->files[i];
	return NULL;
}

void reader_release_aux(struct auxflow_source *source, const uint8_t *bytes, size_t size)
{
	struct catalog *catalog = ((struct reader *)source)->catalog;
	struct mapping *mapping = mapping_with(catalog, bytes);

	if (mapping) {
		mapping_note_use(mapping, size);
		return;
	}
	pthread_mutex_lock(&catalog->lock);
	free(auxflow_table_remove(&catalog->aux_copies, (uintptr_t)bytes + size));
	pthread_mutex_unlock(&catalog->lock);
}

int reader_take_aux(struct reader *reader, struct input *input,
		    const struct auxtrace_record *stored, struct auxflow_error *error)
{
	struct auxflow_aux_data *aux = &reader->aux;
	struct auxflow_error cut;

	*aux = (struct auxflow_aux_data){
		.size = stored->size,
		.offset = stored->offset,
		.reference = stored->reference,
		.queue = stored->queue,
		.cpu = stored->cpu,
		.tid = stored->tid,
	};
	if (check_place(aux, error) < 0)
		return -1;
	aux->bytes = input_take_payload(input, &aux->size, error);
	if (!aux->bytes)
		return -1;
	if (aux->size < stored->size) {
		auxflow_fail(&cut,
			     "cut short inside trace data: %" PRIu64 " of %" PRIu64
			     " bytes are there",
			     aux->size, stored->size);
		reader_stop(reader, &cut);
	}
	return input->mapping ? 0
			      : keep_until_released(reader->catalog, aux->bytes, aux->size, error);
}

static int describe_sample(const struct reader *owner, const struct auxflow_values *values,
			   struct auxflow_aux_data *aux, struct auxflow_error *error)
{
	const struct auxflow_id *id = auxflow_table_get(&owner->ids, values->id);

	if (!id)
		return auxflow_fail(error, "a sample with trace data has no known id");
	*aux = (struct auxflow_aux_data){
		.bytes = values->aux,
		.size = values->aux_size,
		.reference = values->time == UINT64_MAX ? 0 : values->time,
		.queue = (uint32_t)id->queue,
		.cpu = id->cpu,
		.tid = id->tid,
		.from_sample = true,
	};
	return check_place(aux, error);
}

/* The sample's own bytes last only as long as its record, unless they are mapped. */
static int secure_sample_bytes(struct catalog *catalog, struct auxflow_aux_data *aux,
			       struct auxflow_error *error)
{
	if (mapping_with(catalog, aux->bytes))
		return 0;

	uint8_t *copy = malloc(aux->size + 1);

	if (!copy)
		return auxflow_out_of_memory(error);
	aux->bytes = memcpy(copy, aux->bytes, aux->size);
	return keep_until_released(catalog, copy, aux->size, error);
}

int reader_take_aux_sample(struct reader *reader, const struct auxflow_values *values,
			   struct auxflow_error *error)
{
	if (describe_sample(reader, values, &reader->aux, error) < 0)
		return -1;
	return reader->is_first ? secure_sample_bytes(reader->catalog, &reader->aux, error) : 0;
}

static bool samples_hold_trace(const struct catalog *catalog)
{
	for (size_t i = 0; i < catalog->recording.event_count; i++)
		if (catalog->events[i]->layout.attr->sample_type & PERF_SAMPLE_AUX)
			return true;
	return false;
}

/*
 * Leaves the trace data of the input's next record in the scanner's aux. Returns 1, with a size of
 * 0 if it has none, or 0 at the end. Damage ends a scan in silence: the reader proper reports it.
 */
static int scan_record(const struct reader *owner, struct reader *scanner, bool with_samples)
{
	struct auxflow_error *error = &scanner->failure;
	struct auxflow_values values;
	struct raw_record raw;

	scanner->aux.size = 0;
	if (scanner->has_ended || input_next(scanner->inputs, &raw, error) <= 0)
		return 0;

	const struct perf_event_header *header = reader_prepare(scanner, &raw, error);

	if (!header)
		return 0;
	if (raw.type == AUXFLOW_RECORD_AUXTRACE)
		return reader_take_aux(scanner, scanner->inputs, (const void *)header, error) == 0;
	if (raw.type == AUXFLOW_RECORD_TRACING_DATA) {
		uint64_t size = ((const struct tracing_data_record *)header)->size;

		input_take_payload(scanner->inputs, &size, error);
	}
	if (raw.type != PERF_RECORD_SAMPLE || !with_samples)
		return 1;

	const struct catalog_event *event = reader_event_of(owner, header, false);

	if (!event || !sample_parse(&event->layout, header, &values, scanner->counters))
		return 0;
	return !values.aux_size || describe_sample(owner, &values, &scanner->aux, error) == 0;
}

static int visit_by_scan(const struct reader *owner, struct reader *scanner,
			 const struct aux_visitor *visitor, struct auxflow_error *error)
{
	bool with_samples = samples_hold_trace(owner->catalog);

	while (scan_record(owner, scanner, with_samples)) {
		if (!scanner->aux.size)
			continue;
		if (secure_sample_bytes(owner->catalog, &scanner->aux, error) < 0 ||
		    visitor->visit(visitor->argument, &scanner->aux) < 0)
			return -1;
	}
	return 0;
}

/* Whether the index lists anything, and only places among the records. */
static bool index_is_usable(const struct catalog *catalog)
{
	struct bytes index = catalog_feature(catalog, PERFDATA_AUXTRACE);
	uint64_t count = bytes_u64(&index);

	for (uint64_t i = 0; i < count && !index.failed; i++) {
		if (bytes_u64(&index) - catalog->records.offset >= catalog->records.size)
			return false;
		bytes_u64(&index);
	}
	return count && !index.failed;
}

static int visit_by_index(const struct reader *owner, struct reader *scanner,
			  const struct aux_visitor *visitor, struct auxflow_error *error)
{
	struct bytes index = catalog_feature(owner->catalog, PERFDATA_AUXTRACE);

	for (uint64_t left = bytes_u64(&index); left; left--) {
		scanner->inputs->position = bytes_u64(&index);
		bytes_u64(&index);
		if (!scan_record(owner, scanner, false)) {
			*error = scanner->failure;
			reader_name_failure(owner->catalog->recording.path, error);
			return -1;
		}
		if (scanner->aux.size && visitor->visit(visitor->argument, &scanner->aux) < 0)
			return -1;
	}
	return 0;
}

int reader_visit_aux(struct auxflow_source *source,
		     int (*visit)(void *argument, const struct auxflow_aux_data *data),
		     void *argument, struct auxflow_error *error)
{
	const struct reader *owner = (const struct reader *)source;
	struct aux_visitor visitor = { visit, argument };
	struct reader *scanner = (struct reader *)source->reopen(source, error);

	if (!scanner)
		return -1;

	int result = index_is_usable(owner->catalog) && !samples_hold_trace(owner->catalog)
			     ? visit_by_index(owner, scanner, &visitor, error)
			     : visit_by_scan(owner, scanner, &visitor, error);

	scanner->source.close(&scanner->source);
	return result;
}
