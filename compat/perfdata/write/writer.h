/*
 * Writes a recording with the events and header of one that is being read, as a file or as a pipe.
 * The functions that append to @out only make bytes, which the caller then gives to writer_write(),
 * perhaps on another thread.
 */
#ifndef COMPAT_PERFDATA_WRITE_WRITER_H
#define COMPAT_PERFDATA_WRITE_WRITER_H

#include "perfdata/read/catalog.h"
#include "perfdata/write/outfile.h"

struct writer_options {
	const char *path;		     /* "-" is standard output */
	const struct auxflow_source *source; /* from perfdata_open() */
	uint64_t added_fields; /* PERF_SAMPLE_CALLCHAIN or _BRANCH_STACK, for all recorded events */
	/* Synthesized branch stacks lose their index, which is always "unknown". */
	bool omits_hardware_index;
	bool loads_kernel_first; /* see inject/kernel_first.h */
};

struct writer {
	struct writer_options options;
	const struct catalog *catalog;
	struct auxflow_output output;
	uint64_t data_offset, data_size;
	size_t announced_events;
	bool has_announced_header;
	uint64_t decoded_type; /* of the event whose trace has become samples, or 0 */
	struct auxflow_text build_ids, aux_index;
	struct auxflow_arena arena;
	struct outfile_folder *folders;
	size_t folder_count, folder_capacity;
};

/* Close it even if this fails. */
int writer_open(struct writer *writer, const struct writer_options *options,
		struct auxflow_error *error);

/* What stands for @record in the output, if anything does. Not for trace data. */
void writer_translate(struct writer *writer, const struct auxflow_record *record,
		      struct auxflow_text *out);
/* The events that were added to the source since the last call; in a file, only their fields. */
void writer_announce(struct writer *writer, struct auxflow_text *out);
void writer_add_build_id(struct writer *writer, const struct build_id_record *entry,
			 struct auxflow_text *out);

/* How the output lays out the samples of @event. @attr is room that the result may point to. */
struct sample_layout writer_layout(const struct writer *writer, const struct auxflow_event *event,
				   struct perf_event_attr *attr);

int writer_write(struct writer *writer, const void *bytes, size_t size,
		 struct auxflow_error *error);
/* An AUXTRACE record and its data, next in the output. */
int writer_write_trace(struct writer *writer, const struct auxflow_record *record,
		       struct auxflow_error *error);

/* Has the folder @from of the directory @recording copied, as @name. */
int writer_add_folder(struct writer *writer, const char *recording, const char *from,
		      const char *name, struct auxflow_error *error);

/* Writes a file's header, and only then lets the output appear. */
int writer_finish(struct writer *writer, struct auxflow_error *error);
void writer_close(struct writer *writer);

/* sections.c: the header, as the sections of a file or as the records of a pipe. */
int writer_write_header(struct writer *writer, struct auxflow_error *error);
/* Fails if an event is too large for the record that announces it in a pipe. */
int writer_check_announcements(const struct writer *writer, struct auxflow_error *error);
void writer_announce_event(const struct writer *writer, const struct auxflow_event *event,
			   struct auxflow_text *out);
void writer_announce_features(const struct writer *writer, struct auxflow_text *out);
void writer_announce_formats(const struct writer *writer, struct auxflow_text *out);

#endif
