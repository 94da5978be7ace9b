#include "script/event_files.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>

static int fail_on(const struct event_file *file, struct auxflow_error *error)
{
	return auxflow_fail(error, "%s: %s", file->path, strerror(errno));
}

static int create(struct event_file *file, const char *input, const char *name,
		  struct auxflow_error *error)
{
	*file = (struct event_file){ 0 };
	if (asprintf(&file->path, "%s.%s.dump", input, name ? name : "unknown") < 0)
		return auxflow_out_of_memory(error);
	/* A name like "intel_pt//u" must not lead into another folder. */
	for (char *slash = file->path + strlen(input); (slash = strchr(slash, '/'));)
		*slash = '_';
	file->stream = fopen(file->path, "we");
	if (file->stream)
		return 0;
	fail_on(file, error);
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
		if (create(&files->items[files->count], recording->path,
			   recording->events[files->count]->name, error))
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

int event_files_close(struct event_files *files, struct auxflow_text *summary,
		      struct auxflow_error *error)
{
	int result = 0;

	for (size_t i = 0; i < files->count; i++) {
		struct event_file *file = &files->items[i];
		struct stat status = { 0 };

		/* Like perf's, this size leaves out what is still in the stream's buffer. */
		fstat(fileno(file->stream), &status);
		auxflow_text_printf(
			summary, "[ perf script: Wrote %.3f MB %s (%" PRIu64 " samples) ]\n",
			(double)status.st_size / (1 << 20), file->path, file->sample_count);
		if (fclose(file->stream))
			result = fail_on(file, error);
		free(file->path);
	}
	free(files->items);
	*files = (struct event_files){ 0 };
	return result;
}
