/* inject --vm-time-correlation. perf changes the file in place; here a copy replaces it at the end.
 */
#include "jobs.h"

#include <auxflow/pt_correlate.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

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
	struct stat status;

	for (size_t done = 0; done < original->size; done += COPY_SIZE) {
		size_t size = original->size - done < COPY_SIZE ? original->size - done : COPY_SIZE;

		if (auxflow_output_write(output, original->bytes + done, size, error) < 0)
			return -1;
		mapping_note_use(original, size);
	}
	if (stat(output->path, &status) < 0 || fchmod(output->descriptor, status.st_mode) < 0)
		return auxflow_fail(error, "%s: %s", output->path, strerror(errno));
	if (fchown(output->descriptor, status.st_uid, status.st_gid) < 0)
		auxflow_warn("%s: its owner cannot be kept: %s", output->path, strerror(errno));

	void *copy = mmap(NULL, original->size, PROT_READ | PROT_WRITE, MAP_SHARED,
			  output->descriptor, 0);

	if (copy == MAP_FAILED)
		return auxflow_fail(error, "%s: cannot map its copy: %s", output->path,
				    strerror(errno));
	rewrite->copy = copy;
	return 0;
}

static int correct_copy(struct auxflow_source *source, const struct auxflow_pt_correlation *job,
			const char *path, struct auxflow_error *error)
{
	struct rewrite *rewrite = job->argument;
	struct auxflow_output output = { 0 };
	int result = outfile_open(&output, path, error);

	if (result == 0)
		result = make_copy(rewrite, &output, error);
	if (result == 0) {
		result = auxflow_pt_correlate(source, job, error);
		munmap(rewrite->copy, rewrite->original->size);
	}
	if (result == 0)
		result = perfdata_check_size(source, error);
	if (result == 0)
		result = outfile_replace(&output, error);
	auxflow_output_close(&output);
	return result;
}

int inject_host_time(struct auxflow_source *source, const char *arguments,
		     struct auxflow_error *error)
{
	struct rewrite rewrite = { .original = catalog_of(source)->files };
	struct auxflow_pt_correlation job = { .size = sizeof(job),
					      .arguments = arguments,
					      .report = stderr,
					      .writable = writable,
					      .argument = &rewrite };

	if (source->recording->is_pipe)
		return auxflow_fail(error,
				    "%s: --vm-time-correlation cannot change a pipe's recording",
				    source->recording->path);
	if (auxflow_pt_correlation_is_dry(arguments))
		return auxflow_pt_correlate(source, &job, error);

	/* Through a symbolic link it is the recording that changes, not the link. */
	char *path = realpath(rewrite.original->path, NULL);
	int result =
		path && access(path, W_OK) == 0
			? correct_copy(source, &job, path, error)
			: auxflow_fail(error, "%s: %s", rewrite.original->path, strerror(errno));

	free(path);
	return result;
}
