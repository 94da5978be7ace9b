#include "perfdata/write/outfile.h"

#include "perfdata/directory.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <private/host.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

/* Recordings show what a machine was doing, so perf keeps them from other users too. */
#define PRIVATE_FILE 0600
#define PRIVATE_FOLDER 0700

enum {
	COPY_SIZE = 1 << 30
};

/* False, with errno set, if the result is too long to be a path. */
static bool join(char path[PATH_MAX], const char *start, const char *middle, const char *end)
{
	errno = ENAMETOOLONG;
	return snprintf(path, PATH_MAX, "%s%s%s", start, middle, end) < PATH_MAX;
}

static bool is_recording(const char *folder)
{
	char data[PATH_MAX];

	return join(data, folder, "/data", "") && access(data, F_OK) == 0;
}

static int check_member(void *error, const char *path, bool is_perfs)
{
	return is_perfs ? auxflow_output_check(path, error) : 0;
}

/* Neither the recording that is moved aside nor the older one that it replaces may be an input. */
static int check_places(const char *path, struct auxflow_error *error)
{
	char target[PATH_MAX], old[PATH_MAX];

	if (auxflow_output_target(path, target, sizeof(target), error) ||
	    auxflow_output_check(path, error) ||
	    directory_visit(target, false, check_member, error))
		return -1;
	if (access(target, F_OK) < 0 || !join(old, target, ".old", ""))
		return 0;
	if (auxflow_output_check(old, error) || directory_visit(old, false, check_member, error))
		return auxflow_fail_in(error, path);
	return 0;
}

int outfile_open(struct auxflow_output *output, const char *path, struct auxflow_error *error)
{
	struct stat status;

	if (strcmp(path, "-") != 0 && stat(path, &status) == 0 && S_ISDIR(status.st_mode) &&
	    !is_recording(path))
		return auxflow_fail(error, "%s: it is a directory, and not a recording", path);
	if (auxflow_output_open(output, path, AUXFLOW_OUTPUT_COPY | AUXFLOW_OUTPUT_OVER_FOLDER,
				error))
		return -1;
	return output->is_stream ? 0 : check_places(path, error);
}

int outfile_seek(struct auxflow_output *output, uint64_t offset, struct auxflow_error *error)
{
	if (lseek(output->descriptor, (off_t)offset, SEEK_SET) < 0)
		return auxflow_output_fail(output->path, "write it", error);
	return 0;
}

static int remove_member(void *argument, const char *path, bool is_perfs)
{
	if (is_perfs)
		remove(path);
	return 0;
}

/* Removes only what a recording holds, so a directory with anything else in it stays. */
static int remove_recording(const char *path)
{
	if (unlink(path) == 0 || errno == ENOENT)
		return 0;
	directory_visit(path, false, remove_member, NULL);
	return rmdir(path);
}

static int copy_file(const char *from, const char *to)
{
	struct stat status;

	if (stat(from, &status) == 0 && !S_ISREG(status.st_mode))
		return 0;

	int source = open(from, O_RDONLY | O_CLOEXEC | O_NONBLOCK), copy = -1;
	ssize_t count = source < 0 || fstat(source, &status) < 0 ? -1 : S_ISREG(status.st_mode);

	if (count > 0)
		copy = open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, PRIVATE_FILE);
	while (count > 0)
		count = copy < 0 ? -1 : sendfile(copy, source, NULL, COPY_SIZE);
	if (copy >= 0 && close(copy) < 0)
		count = -1;
	if (source >= 0)
		close(source);
	return (int)count;
}

static int copy_folder(const struct outfile_folder *folder, const char *recording,
		       struct auxflow_error *error)
{
	static const char *const members[] = { "kcore", "kallsyms", "modules" };
	char copy[PATH_MAX], from[PATH_MAX], to[PATH_MAX];

	if (!join(copy, recording, "/", folder->name) || mkdir(copy, PRIVATE_FOLDER) < 0)
		return errno == EEXIST ? 0 : auxflow_output_fail(folder->from, "copy it", error);
	for (size_t i = 0; i < AUXFLOW_COUNT(members); i++)
		if (!join(from, folder->from, "/", members[i]) ||
		    !join(to, copy, "/", members[i]) ||
		    (copy_file(from, to) < 0 && errno != ENOENT))
			return auxflow_output_fail(from, "copy it", error);
	return 0;
}

static int keep_as_old(const char *path, struct auxflow_error *error)
{
	char old[PATH_MAX];
	struct stat status;

	if (lstat(path, &status) < 0)
		return 0;
	if (!join(old, path, ".old", "") || remove_recording(old) < 0 || rename(path, old) < 0)
		return auxflow_output_fail(path, "keep its old contents", error);
	return 0;
}

/* Everything is put together in a new folder beside the path, and then renamed at once. */
static int put_in_place(struct auxflow_output *output, const struct outfile_folder *folders,
			size_t folder_count, bool keeps_old, struct auxflow_error *error)
{
	char target[PATH_MAX], stage[PATH_MAX], data[PATH_MAX];
	int result = 0;

	if ((keeps_old && check_places(output->path, error)) ||
	    auxflow_output_target(output->path, target, sizeof(target), error))
		return -1;
	if (!join(stage, target, ".XXXXXX", "") || !mkdtemp(stage))
		return auxflow_output_fail(output->path, "create it", error);
	if (!join(data, stage, "/data", "") || auxflow_output_link(output, data) < 0)
		result = auxflow_output_fail(output->path, "create it", error);
	for (size_t i = 0; result == 0 && i < folder_count; i++)
		result = copy_folder(&folders[i], stage, error);
	if (result == 0 && keeps_old)
		result = keep_as_old(target, error);
	if (result == 0 && rename(folder_count ? stage : data, target) < 0)
		result = auxflow_output_fail(output->path, "create it", error);
	remove_recording(stage);
	return result;
}

int outfile_replace(struct auxflow_output *output, struct auxflow_error *error)
{
	/* The old contents go for good, so the new ones must be on the disk first. */
	if (fsync(output->descriptor) < 0)
		return auxflow_output_fail(output->path, "write it", error);
	return put_in_place(output, NULL, 0, false, error);
}

int outfile_publish(struct auxflow_output *output, const struct outfile_folder *folders,
		    size_t folder_count, struct auxflow_error *error)
{
	return output->is_stream ? 0 : put_in_place(output, folders, folder_count, true, error);
}
