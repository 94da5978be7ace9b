#include "perfdata/write/writer.h"

#include "perfdata/write/encode.h"

#include <stdio.h>
#include <stdlib.h>

enum {
	/* Left free before the records, for the events that decoding adds. */
	ROOM_FOR_NEW_EVENTS = 8192,
	PAGE = 4096,
	PATH_ALIGNMENT = 64,
};

int writer_open(struct writer *writer, const struct writer_options *options,
		struct auxflow_error *error)
{
	const uint64_t pipe_header[] = { FORMAT_MAGIC, FORMAT_PIPE_HEADER_SIZE };
	const struct catalog *catalog = catalog_of(options->source);

	*writer =
		(struct writer){ .options = *options, .catalog = catalog, .output.descriptor = -1 };
	if (catalog->swapped)
		return auxflow_fail(error,
				    "%s: a recording of the other byte order cannot be rewritten",
				    catalog->recording.path);
	if (outfile_open(&writer->output, options->path, error) < 0)
		return -1;
	if (writer->output.is_stream && writer_check_announcements(writer, error))
		return -1;
	if (writer->output.is_stream)
		return auxflow_output_write(&writer->output, pipe_header, sizeof(pipe_header),
					    error);
	writer->data_offset = round_up_to(catalog->records.offset + ROOM_FOR_NEW_EVENTS, PAGE);
	return outfile_seek(&writer->output, writer->data_offset, error);
}

void writer_announce(struct writer *writer, struct auxflow_text *out)
{
	const struct auxflow_recording *recording = &writer->catalog->recording;

	while (writer->announced_events < recording->event_count) {
		const struct auxflow_event *event = recording->events[writer->announced_events++];

		if (writer->output.is_stream)
			writer_announce_event(writer, event, out);
		if (event->synthesized)
			encode_own_fields(event, out);
	}
	if (!writer->output.is_stream)
		return;
	if (!writer->has_announced_header && !recording->is_pipe) {
		writer_announce_features(writer, out);
		writer_announce_formats(writer, out);
	}
	writer->has_announced_header = true;
}

void writer_add_build_id(struct writer *writer, const struct build_id_record *entry,
			 struct auxflow_text *out)
{
	bool in_header = !writer->output.is_stream;
	struct auxflow_text *list = in_header ? &writer->build_ids : out;
	size_t start =
		encode_begin(list, in_header ? 0 : AUXFLOW_RECORD_BUILD_ID, entry->header.misc);

	auxflow_text_append(list, &entry->header + 1, sizeof(*entry) - sizeof(entry->header));
	encode_string(list, entry->path, PATH_ALIGNMENT);
	if (!in_header)
		auxflow_text_repeat(list, 0, sizeof(*entry) % sizeof(uint64_t));
	encode_end(list, start);
}

void writer_translate(struct writer *writer, const struct auxflow_record *record,
		      struct auxflow_text *out)
{
	bool is_pipe = writer->output.is_stream;

	writer_announce(writer, out);
	if (record->type == AUXFLOW_RECORD_BUILD_ID)
		writer_add_build_id(writer, (const void *)record->bytes, out);
	else if (record->type == AUXFLOW_RECORD_TRACING_DATA && is_pipe)
		writer_announce_formats(writer, out);
	else if (record->type == AUXFLOW_RECORD_FEATURE
			 ? is_pipe
			 : record->type != AUXFLOW_RECORD_ATTR &&
				   record->type != AUXFLOW_RECORD_TRACING_DATA)
		auxflow_text_append(out, record->bytes, record->size);
}

struct sample_layout writer_layout(const struct writer *writer, const struct auxflow_event *event,
				   struct perf_event_attr *attr)
{
	struct sample_layout layout = ((const struct catalog_event *)event)->layout;
	uint64_t added = writer->options.added_fields & ~event->attr->sample_type;
	bool is_dummy = event->attr->type == PERF_TYPE_SOFTWARE &&
			event->attr->config == PERF_COUNT_SW_DUMMY;

	if (event->synthesized && writer->options.omits_hardware_index) {
		*attr = *event->attr;
		attr->branch_sample_type &= ~(uint64_t)PERF_SAMPLE_BRANCH_HW_INDEX;
		layout.attr = attr;
	}
	if (!added || event->synthesized || is_dummy)
		return layout;
	*attr = *event->attr;
	attr->sample_type |= added;
	if (added & PERF_SAMPLE_BRANCH_STACK)
		attr->branch_sample_type |= PERF_SAMPLE_BRANCH_HW_INDEX;
	layout.attr = attr;
	return layout;
}

int writer_write(struct writer *writer, const void *bytes, size_t size, struct auxflow_error *error)
{
	writer->data_size += size;
	return auxflow_output_write(&writer->output, bytes, size, error);
}

int writer_write_trace(struct writer *writer, const struct auxflow_record *record,
		       struct auxflow_error *error)
{
	encode_u64(&writer->aux_index, writer->data_offset + writer->data_size);
	encode_u64(&writer->aux_index, record->size);
	if (writer_write(writer, record->bytes, record->size, error) < 0)
		return -1;
	return writer_write(writer, record->aux->bytes, record->aux->size, error);
}

int writer_add_folder(struct writer *writer, const char *recording, const char *from,
		      const char *name, struct auxflow_error *error)
{
	size_t size = strlen(recording) + strlen(from) + sizeof("/");
	struct outfile_folder folder = { auxflow_arena_alloc(&writer->arena, size),
					 auxflow_arena_string(&writer->arena, name) };

	if (!folder.from || !folder.name ||
	    auxflow_grow(&writer->folders, &writer->folder_capacity, writer->folder_count + 1,
			 sizeof(folder)) < 0)
		return auxflow_out_of_memory(error);
	snprintf(folder.from, size, "%s/%s", recording, from);
	writer->folders[writer->folder_count++] = folder;
	return 0;
}

int writer_finish(struct writer *writer, struct auxflow_error *error)
{
	/* A data size of 0 would say that the file was never finished. */
	const struct perf_event_header round = { .type = AUXFLOW_RECORD_FINISHED_ROUND,
						 .size = sizeof(round) };

	/* Events that came later, as from a pipe, can have been too large as well. */
	if (writer->output.is_stream && writer_check_announcements(writer, error))
		return -1;
	if (writer->output.is_stream && writer->folder_count)
		auxflow_warn("%s: a pipe cannot carry it, so the output lacks that kernel's code; "
			     "write to a file to keep it",
			     writer->folders->from);
	if (writer->output.is_stream)
		return 0;
	if (!writer->data_size && writer_write(writer, &round, sizeof(round), error) < 0)
		return -1;
	if (writer_write_header(writer, error) < 0 ||
	    perfdata_check_size(writer->options.source, error) < 0)
		return -1;
	return outfile_publish(&writer->output, writer->folders, writer->folder_count, error);
}

void writer_close(struct writer *writer)
{
	auxflow_output_close(&writer->output);
	auxflow_text_free(&writer->build_ids);
	auxflow_text_free(&writer->aux_index);
	auxflow_arena_free(&writer->arena);
	free(writer->folders);
}
