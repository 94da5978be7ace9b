/* inject --vm-time-correlation. perf changes the file in place, but here a copy replaces it. */
#include "jobs.h"

#include <auxflow/pt_correlate.h>
#include <errno.h>
#include <private/host.h>
#include <stdlib.h>
#include <sys/mman.h>

enum {
	COPY_SIZE = 1 << 20
};

struct rewrite {
	struct mapping *original;
	uint8_t *copy;
};

static uint8_t *writable(void *argument, const struct auxflow_aux_data *data,
			 struct auxflow_error *error)
{
	const struct rewrite *rewrite = argument;

	if (mapping_holds(rewrite->original, data->bytes))
		return rewrite->copy + (data->bytes - rewrite->original->bytes);
	auxflow_fail(error, "%s: compressed or byte-swapped trace data cannot be corrected",
		     rewrite->original->path);
	return NULL;
}

static int make_copy(struct rewrite *rewrite, struct auxflow_output *output,
		     struct auxflow_error *error)
{
	struct mapping *original = rewrite->original;

	for (size_t done = 0; done < original->size; done += COPY_SIZE) {
		size_t size = original->size - done < COPY_SIZE ? original->size - done : COPY_SIZE;

		if (auxflow_output_write(output, original->bytes + done, size, error) < 0)
			return -1;
		mapping_note_use(original, size);
	}

	void *copy = mmap(NULL, original->size, PROT_READ | PROT_WRITE, MAP_SHARED,
			  output->descriptor, 0);

	if (copy == MAP_FAILED)
		return auxflow_fail(error, "%s: cannot map its copy: %s", output->path,
				    strerror(errno));
	rewrite->copy = copy;
	return 0;
}

/* The mark is in the copy, so that the file never has it without the new times, or the reverse. */
static void mark_as_correlated(uint8_t *file)
{
	const struct file_section mark = { .offset = FORMAT_CORRELATED };

	memcpy(file + offsetof(struct file_header, event_types), &mark, sizeof(mark));
}

static int correct_copy(struct auxflow_source *source, const struct auxflow_pt_correlation *job,
			const char *path, struct auxflow_error *error)
{
	struct rewrite *rewrite = job->argument;
	struct auxflow_output output = { 0 };
	int result = auxflow_output_open(&output, path, AUXFLOW_OUTPUT_OVER_INPUT, error);

	if (result == 0)
		result = make_copy(rewrite, &output, error);
	if (result == 0) {
		result = auxflow_pt_correlate(source, job, error);
		mark_as_correlated(rewrite->copy);
		munmap(rewrite->copy, rewrite->original->size);
	}
	if (result == 0)
		result = perfdata_check_size(source, error);
	if (result == 0)
		result = outfile_replace(&output, error);
	auxflow_output_close(&output);
	return result;
}

static int correlate(struct auxflow_source *source, const char *arguments,
		     const struct auxflow_pt_settings *settings, struct auxflow_error *error)
{
	struct rewrite rewrite = { .original = catalog_of(source)->files };
	struct auxflow_pt_correlation job = { .size = sizeof(job),
					      .arguments = arguments,
					      .report = stderr,
					      .writable = writable,
					      .argument = &rewrite,
					      .settings = settings };

	if (auxflow_pt_correlation_is_dry(arguments))
		return auxflow_pt_correlate(source, &job, error);
	if (catalog_of(source)->header.event_types.offset == FORMAT_CORRELATED)
		return auxflow_fail(error,
				    "%s: its guests' times have been corrected already, so it is "
				    "left as it is",
				    source->recording->path);

	/* perf leaves no mark. */
	int has_host_time = auxflow_pt_has_host_time(source, &job, error);

	if (has_host_time > 0)
		auxflow_warn("%s: its guests have the host's time already, so it is left as it is",
			     source->recording->path);
	if (has_host_time)
		return has_host_time < 0 ? -1 : 0;

	/* The name could stand for a descriptor, which would be written in place. */
	char *path = realpath(rewrite.original->path, NULL);
	int result = path ? correct_copy(source, &job, path, error)
			  : auxflow_fail(error, "%s: %s", rewrite.original->path, strerror(errno));

	free(path);
	return result;
}

static int stop_after_info(void *has_info, struct auxflow_session *session,
			   const struct auxflow_record *record, bool applied,
			   struct auxflow_error *error)
{
	*(bool *)has_info = applied && record->type == AUXFLOW_RECORD_AUXTRACE_INFO;
	return *(bool *)has_info ? auxflow_fail(error, "no more is wanted") : 0;
}

/* Only the decoder plugin understands AUXTRACE_INFO, so a session reads as far as that record. */
int inject_host_time(struct auxflow_source *source, const char *arguments,
		     struct auxflow_error *error)
{
	if (source->recording->is_pipe)
		return auxflow_fail(error,
				    "%s: --vm-time-correlation cannot change a pipe's recording",
				    source->recording->path);

	bool has_info = false;
	const struct auxflow_sink sink = { .size = sizeof(sink),
					   .self = &has_info,
					   .record = stop_after_info };
	const struct auxflow_itrace itrace = { .size = sizeof(itrace) };
	const struct auxflow_session_options options = { .size = sizeof(options),
							 .source = source,
							 .sink = &sink,
							 .itrace = &itrace,
							 .jobs = 1 };
	struct auxflow_session *session = auxflow_session_create(&options, error);
	int result = -1;

	if (session && (!auxflow_session_run(session, error) || has_info)) {
		const struct auxflow_trace *trace = auxflow_session_trace(session);

		result = correlate(source, arguments,
				   trace->aux_type == AUX_TYPE_PT ? trace->settings : NULL, error);
	}
	auxflow_session_destroy(session);
	return result;
}
