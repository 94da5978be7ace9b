#include <auxflow/output.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* Files that earlier processes with this pid left behind are stepped over. */
#define NAME_ATTEMPTS 100

int auxflow_output_fail(const char *path, const char *action, struct auxflow_error *error)
{
	return auxflow_fail(error, "%s: cannot %s: %s",
			    strcmp(path, "-") == 0 ? "standard output" : path, action,
			    strerror(errno));
}

static bool name_beside(char name[PATH_MAX], const char *path, int attempt)
{
	errno = ENAMETOOLONG;
	return snprintf(name, PATH_MAX, "%s.%d-%d", path, (int)getpid(), attempt) < PATH_MAX;
}

static int create_named(struct auxflow_output *output, const char *path, mode_t mode)
{
	char name[PATH_MAX];

	for (int i = 0; i < NAME_ATTEMPTS && name_beside(name, path, i); i++) {
		int descriptor = open(name, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, mode);

		if (descriptor >= 0 && (output->temporary = strdup(name)))
			return descriptor;
		if (descriptor >= 0) {
			close(descriptor);
			unlink(name);
		}
		if (descriptor >= 0 || errno != EEXIST)
			break;
	}
	return -1;
}

/* A file without a name vanishes however the program ends. It gets one through /proc. */
static int create_unfinished(struct auxflow_output *output, const char *path, mode_t mode)
{
	char folder[PATH_MAX];
	int descriptor = -1;

	if (snprintf(folder, PATH_MAX, "%s", path) < PATH_MAX && access("/proc/self/fd", X_OK) == 0)
		descriptor = open(dirname(folder), O_TMPFILE | O_RDWR | O_CLOEXEC, mode);
	return descriptor >= 0 ? descriptor : create_named(output, path, mode);
}

static const char *followed(const char *path, char target[PATH_MAX])
{
	return realpath(path, target) ? target : path;
}

int auxflow_output_open(struct auxflow_output *output, const char *path, uint32_t flags,
			struct auxflow_error *error)
{
	struct stat status = { .st_mode = S_IFREG };
	bool is_standard = strcmp(path, "-") == 0, over_folder = flags & AUXFLOW_OUTPUT_OVER_FOLDER;
	char target[PATH_MAX];

	*output = (struct auxflow_output){ .path = path, .descriptor = -1 };
	if (!*path)
		return auxflow_fail(error, "the name of the output file is empty");
	if (!is_standard && stat(path, &status) < 0 && errno != ENOENT)
		return auxflow_output_fail(path, "create it", error);
	output->is_stream = is_standard ||
			    !(S_ISREG(status.st_mode) || (S_ISDIR(status.st_mode) && over_folder));
	if (is_standard)
		output->descriptor = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
	else if (output->is_stream)
		output->descriptor = open(path, O_WRONLY | O_CLOEXEC);
	else
		output->descriptor =
			create_unfinished(output, over_folder ? path : followed(path, target),
					  flags & AUXFLOW_OUTPUT_PRIVATE ? 0600 : 0666);
	return output->descriptor < 0 ? auxflow_output_fail(path, "create it", error) : 0;
}

int auxflow_output_write(struct auxflow_output *output, const void *bytes, size_t size,
			 struct auxflow_error *error)
{
	for (size_t done = 0; done < size;) {
		ssize_t count = write(output->descriptor, (const char *)bytes + done, size - done);

		if (count < 0 && errno != EINTR)
			return auxflow_output_fail(output->path, "write it", error);
		done += count > 0 ? (size_t)count : 0;
	}
	return 0;
}

int auxflow_output_drain(struct auxflow_output *output, struct auxflow_text *text,
			 struct auxflow_error *error)
{
	size_t length = text->length;

	text->length = 0;
	if (text->failed)
		return auxflow_out_of_memory(error);
	return auxflow_output_write(output, text->data, length, error);
}

int auxflow_output_link(struct auxflow_output *output, const char *name)
{
	char self[64];

	if (output->temporary)
		return rename(output->temporary, name);
	snprintf(self, sizeof(self), "/proc/self/fd/%d", output->descriptor);
	return linkat(AT_FDCWD, self, AT_FDCWD, name, AT_SYMLINK_FOLLOW);
}

/* A link cannot replace a file, so that takes a second name and a rename. */
static int replace(struct auxflow_output *output, const char *path)
{
	char name[PATH_MAX];
	int result = auxflow_output_link(output, path);

	for (int i = 0; result < 0 && errno == EEXIST && i < NAME_ATTEMPTS; i++)
		if (name_beside(name, path, i) && auxflow_output_link(output, name) == 0 &&
		    (result = rename(name, path)) < 0) {
			int cause = errno;

			unlink(name);
			errno = cause;
		}
	return result;
}

int auxflow_output_finish(struct auxflow_output *output, struct auxflow_error *error)
{
	char target[PATH_MAX];

	if (!output->is_stream && replace(output, followed(output->path, target)) < 0)
		return auxflow_output_fail(output->path, "create it", error);
	return 0;
}

void auxflow_output_close(struct auxflow_output *output)
{
	if (output->path && output->descriptor >= 0)
		close(output->descriptor);
	if (output->temporary)
		unlink(output->temporary);
	free(output->temporary);
	*output = (struct auxflow_output){ .descriptor = -1 };
}
