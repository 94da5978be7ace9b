#include "script/event_files.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <private/host.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static int fail_on(const struct event_file *file, struct auxflow_error *error)
{
	return auxflow_fail(error, "%s: %s", file->path, strerror(errno));
}

static int open_stream(struct event_file *file, struct auxflow_error *error)
{
	int copy = fcntl(file->output.descriptor, F_DUPFD_CLOEXEC, 0);

	if (copy >= 0 && (file->stream = fdopen(copy, "w")))
		return 0;
	fail_on(file, error);
	if (copy >= 0)
		close(copy);
	return -1;
}

/* Events of one name share a file, since a second file would replace the first. */
static FILE *stream_named(const struct event_files *files, const char *path)
{
	for (size_t i = 0; i < files->count; i++)
		if (strcmp(files->items[i].path, path) == 0)
			return files->items[i].stream;
	return NULL;
}

static int create(struct event_files *files, const char *input, const char *name,
		  struct auxflow_error *error)
{
	struct event_file *file = &files->items[files->count];

	*file = (struct event_file){ 0 };
	if (asprintf(&file->path, "%s.%s.dump", input, name ? name : "unknown") < 0)
		return auxflow_out_of_memory(error);
	/* A name like "intel_pt//u" must not lead into another folder. */
	for (char *slash = file->path + strlen(input); (slash = strchr(slash, '/'));)
		*slash = '_';
	if ((file->stream = stream_named(files, file->path)))
		return 0;
	if (!auxflow_output_open(&file->output, file->path, 0, error) && !open_stream(file, error))
		return 0;
	auxflow_output_close(&file->output);
	free(file->path);
	return -1;
}

int event_files_update(struct event_files *files, const struct auxflow_recording *recording,
		       struct auxflow_error *error)
{
	if (auxflow_grow(&files->items, &files->capacity, recording->event_count,
			 sizeof(*files->items)))
		return auxflow_out_of_memory(error);
	for (; files->count < recording->event_count; files->count++)
		if (create(files, recording->path, recording->events[files->count]->name, error))
			return -1;
	return 0;
}

int event_files_write(struct event_files *files, const struct auxflow_event *event,
		      const struct auxflow_text *line, struct auxflow_error *error)
{
	struct event_file *file = &files->items[event->index];

	if (!line->length)
		return 0;
	file->sample_count++;
	return fwrite(line->data, line->length, 1, file->stream) ? 0 : fail_on(file, error);
}

int event_files_finish(struct event_files *files, struct auxflow_text *summary,
		       struct auxflow_error *error)
{
	for (size_t i = 0; i < files->count; i++) {
		struct event_file *file = &files->items[i];
		struct stat status = { 0 };

		/* Like perf's, this size leaves out what is still in the stream's buffer. */
		fstat(fileno(file->stream), &status);
		auxflow_text_printf(
			summary, "[ perf script: Wrote %.3f MB %s (%" PRIu64 " samples) ]\n",
			(double)status.st_size / (1 << 20), file->path, file->sample_count);
		if (fflush(file->stream))
			return fail_on(file, error);
	}
	if (summary->failed)
		return auxflow_out_of_memory(error);
	for (size_t i = 0; i < files->count; i++)
		if (auxflow_output_check(files->items[i].path, error))
			return -1;
	for (size_t i = 0; i < files->count; i++)
		if (files->items[i].output.path &&
		    auxflow_output_finish(&files->items[i].output, error))
			return -1;
	return 0;
}

void event_files_free(struct event_files *files)
{
	for (size_t i = 0; i < files->count; i++) {
		if (files->items[i].output.path)
			fclose(files->items[i].stream);
		auxflow_output_close(&files->items[i].output);
		free(files->items[i].path);
	}
	free(files->items);
	*files = (struct event_files){ 0 };
}
