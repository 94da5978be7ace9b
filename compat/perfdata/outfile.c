#include "outfile.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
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

static int fail_at(const char *path, const char *action, struct auxflow_error *error)
{
	return auxflow_fail(error, "%s: cannot %s: %s",
			    strcmp(path, "-") == 0 ? "standard output" : path, action,
			    strerror(errno));
}

/* False, with errno set, if the result is too long to be a path. */
static bool join(char path[PATH_MAX], const char *start, const char *middle, const char *end)
{
	errno = ENAMETOOLONG;
	return snprintf(path, PATH_MAX, "%s%s%s", start, middle, end) < PATH_MAX;
}

static bool starts_with(const char *text, const char *start)
{
	return strncmp(text, start, strlen(start)) == 0;
}

static int create_named(struct outfile *output)
{
	char name[PATH_MAX];

	if (!join(name, output->path, ".XXXXXX", "") || !(output->temporary = strdup(name)))
		return -1;
	return mkostemp(output->temporary, O_CLOEXEC);
}

/* A file without a name vanishes however the program ends. It gets one through /proc. */
static int create_unfinished(struct outfile *output)
{
	char folder[PATH_MAX];
	int descriptor = -1;

	if (join(folder, output->path, "", "") && access("/proc/self/fd", X_OK) == 0)
		descriptor = open(dirname(folder), O_TMPFILE | O_RDWR | O_CLOEXEC, PRIVATE_FILE);
	return descriptor >= 0 ? descriptor : create_named(output);
}

static bool is_recording(const char *folder)
{
	char data[PATH_MAX];

	return join(data, folder, "/data", "") && access(data, F_OK) == 0;
}

int outfile_open(struct outfile *output, const char *path, struct auxflow_error *error)
{
	struct stat status = { .st_mode = S_IFREG };
	bool is_standard = strcmp(path, "-") == 0;

	*output = (struct outfile){ .path = path, .descriptor = -1 };
	if (!is_standard && stat(path, &status) < 0 && errno != ENOENT)
		return fail_at(path, "create it", error);
	if (S_ISDIR(status.st_mode) && !is_recording(path))
		return auxflow_fail(error, "%s: it is a directory, and not a recording", path);
	output->is_stream = is_standard || !(S_ISREG(status.st_mode) || S_ISDIR(status.st_mode));
	if (is_standard)
		output->descriptor = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
	else if (output->is_stream)
		output->descriptor = open(path, O_WRONLY | O_CLOEXEC);
	else
		output->descriptor = create_unfinished(output);
	return output->descriptor < 0 ? fail_at(path, "create it", error) : 0;
}

int outfile_write(struct outfile *output, const void *bytes, size_t size,
		  struct auxflow_error *error)
{
	for (size_t done = 0; done < size;) {
		ssize_t count = write(output->descriptor, (const char *)bytes + done, size - done);

		if (count < 0 && errno != EINTR)
			return fail_at(output->path, "write it", error);
		done += count > 0 ? (size_t)count : 0;
	}
	return 0;
}

int outfile_seek(struct outfile *output, uint64_t offset, struct auxflow_error *error)
{
	if (lseek(output->descriptor, (off_t)offset, SEEK_SET) < 0)
		return fail_at(output->path, "write it", error);
	return 0;
}

/* Removes only what a recording holds, so a directory with anything else in it stays. */
static int remove_recording(const char *path)
{
	if (unlink(path) == 0 || errno == ENOENT)
		return 0;

	DIR *folder = opendir(path);

	for (struct dirent *entry; folder && (entry = readdir(folder));) {
		const char *name = entry->d_name;
		char member[PATH_MAX];

		if (strcmp(name, "data") == 0 || starts_with(name, "data.") ||
		    strcmp(name, "kcore") == 0 || strcmp(name, "kallsyms") == 0 ||
		    strcmp(name, "modules") == 0)
			unlinkat(dirfd(folder), name, 0);
		else if (starts_with(name, "kcore_dir") && join(member, path, "/", name))
			remove_recording(member);
	}
	if (folder)
		closedir(folder);
	return rmdir(path);
}

static int give_name(struct outfile *output, const char *name)
{
	char self[64];

	if (output->temporary)
		return rename(output->temporary, name);
	snprintf(self, sizeof(self), "/proc/self/fd/%d", output->descriptor);
	return linkat(AT_FDCWD, self, AT_FDCWD, name, AT_SYMLINK_FOLLOW);
}

static int copy_file(const char *from, const char *to)
{
	int source = open(from, O_RDONLY | O_CLOEXEC | O_NONBLOCK), copy = -1;
	struct stat status;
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
		return errno == EEXIST ? 0 : fail_at(folder->from, "copy it", error);
	for (size_t i = 0; i < AUXFLOW_COUNT(members); i++)
		if (!join(from, folder->from, "/", members[i]) ||
		    !join(to, copy, "/", members[i]) ||
		    (copy_file(from, to) < 0 && errno != ENOENT))
			return fail_at(from, "copy it", error);
	return 0;
}

static int keep_as_old(const char *path, struct auxflow_error *error)
{
	char old[PATH_MAX];
	struct stat status;

	if (lstat(path, &status) < 0)
		return 0;
	if (!join(old, path, ".old", "") || remove_recording(old) < 0 || rename(path, old) < 0)
		return fail_at(path, "keep its old contents", error);
	return 0;
}

/* Everything is put together in a new folder beside the path, and then renamed at once. */
static int put_in_place(struct outfile *output, const struct outfile_folder *folders,
			size_t folder_count, bool keeps_old, struct auxflow_error *error)
{
	char stage[PATH_MAX], data[PATH_MAX];
	int result = 0;

	if (!join(stage, output->path, ".XXXXXX", "") || !mkdtemp(stage))
		return fail_at(output->path, "create it", error);
	if (!join(data, stage, "/data", "") || give_name(output, data) < 0)
		result = fail_at(output->path, "create it", error);
	for (size_t i = 0; result == 0 && i < folder_count; i++)
		result = copy_folder(&folders[i], stage, error);
	if (result == 0 && keeps_old)
		result = keep_as_old(output->path, error);
	if (result == 0 && rename(folder_count ? stage : data, output->path) < 0)
		result = fail_at(output->path, "create it", error);
	remove_recording(stage);
	return result;
}

int outfile_replace(struct outfile *output, struct auxflow_error *error)
{
	/* The old contents go for good, so the new ones must be on the disk first. */
	if (fsync(output->descriptor) < 0)
		return fail_at(output->path, "write it", error);
	return put_in_place(output, NULL, 0, false, error);
}

int outfile_publish(struct outfile *output, const struct outfile_folder *folders,
		    size_t folder_count, struct auxflow_error *error)
{
	return output->is_stream ? 0 : put_in_place(output, folders, folder_count, true, error);
}

void outfile_close(struct outfile *output)
{
	if (output->descriptor >= 0) {
		close(output->descriptor);
		if (output->temporary)
			unlink(output->temporary);
	}
	free(output->temporary);
}
