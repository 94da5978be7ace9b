#include "fixture.h"

#include <inttypes.h>

struct perf_event_attr fixture_attr(uint64_t more_fields)
{
	return (struct perf_event_attr){ .type = PERF_TYPE_SOFTWARE,
					 .config = PERF_COUNT_SW_CPU_CLOCK,
					 .sample_period = 1,
					 .sample_type = FIXTURE_FIELDS | more_fields,
					 .sample_id_all = true };
}

struct datafile fixture_start(uint64_t more_fields)
{
	struct perf_event_attr attr = fixture_attr(more_fields);
	struct datafile file = { 0 };

	datafile_describe_host(&file, 2);
	datafile_add_event(&file, "cpu-clock", &attr, 1, 2);
	return file;
}

const struct datafile_stamp *fixture_trailer(uint64_t id, uint64_t time)
{
	struct datafile_stamp *stamp = test_alloc(sizeof(*stamp));

	*stamp = (struct datafile_stamp){ .id = id,
					  .time = time,
					  .pid = FIXTURE_PID,
					  .tid = FIXTURE_PID,
					  .misc = PERF_RECORD_MISC_USER };
	return stamp;
}

void fixture_trace(struct datafile *file, uint32_t queue, const void *bytes, size_t size)
{
	datafile_aux(file, &(struct auxflow_aux_data){
				   .bytes = bytes, .size = size, .queue = queue, .tid = -1 });
}

const char *fixture_save(struct datafile *file, enum datafile_form form)
{
	const char *path = test_format("%s/perf.data", test_directory());

	datafile_save(file, path, form);
	datafile_free(file);
	return path;
}

struct auxflow_source *fixture_reader(const char *path)
{
	struct auxflow_error error;
	struct auxflow_source *source = perfdata_open(path, NULL, &error);

	if (!source)
		ck_abort_msg("%s", error.message);
	return source;
}

static void summarize(struct auxflow_text *out, const struct auxflow_record *record)
{
	if (record->type == PERF_RECORD_COMM || record->type == PERF_RECORD_SAMPLE)
		auxflow_text_printf(out, "%c%" PRIu64 " ",
				    record->type == PERF_RECORD_COMM ? 'c' : 's',
				    record->values.time);
	else if (record->type == AUXFLOW_RECORD_FINISHED_ROUND)
		auxflow_text_string(out, "r ");
	else if (record->type == AUXFLOW_RECORD_AUXTRACE)
		auxflow_text_printf(out, "x%" PRIu64 " ", record->aux->size);
	else if (record->type != AUXFLOW_RECORD_ATTR && record->type != AUXFLOW_RECORD_FEATURE &&
		 !record->from_header)
		auxflow_text_printf(out, "%u ", record->type);
}

char *fixture_summary(const char *path, const struct perfdata_options *options)
{
	struct auxflow_error error;
	struct auxflow_record record;
	struct auxflow_text text = { 0 };
	struct auxflow_source *source = perfdata_open(path, options, &error);
	int result = -1;

	while (source && (result = source->next(source, &record, &error)) > 0)
		summarize(&text, &record);
	if (source)
		source->close(source);
	if (result < 0)
		auxflow_text_printf(&text, "! %s", error.message);

	char *summary = test_format("%.*s", (int)text.length, text.data ? text.data : "");

	auxflow_text_free(&text);
	return summary;
}
