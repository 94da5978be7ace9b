#include "util/inputs.h"
#include "util/links.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <private/host.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

/* Files that earlier processes with this pid left behind are stepped over. */
#define NAME_ATTEMPTS 100

#define ACCESS_LIST "system.posix_acl_access"

static bool is_standard(const char *path)
{
	return strcmp(path, "-") == 0;
}

static const char *name_of(const char *path)
{
	return is_standard(path) ? "standard output" : path;
}

int auxflow_output_fail(const char *path, const char *action, struct auxflow_error *error)
{
	return auxflow_fail(error, "%s: cannot %s: %s", name_of(path), action, strerror(errno));
}

/* A trace can come to need a binary long after the first text has been added to it. */
static int refuse_binary(int descriptor, const char *name, struct auxflow_error *error)
{
	char self[64], start[SELFMAG] = "", path[PATH_MAX] = "";
	struct stat status;

	if (fstat(descriptor, &status) < 0 || !S_ISREG(status.st_mode) || !status.st_size)
		return 0;
	snprintf(self, sizeof(self), "/proc/self/fd/%d", descriptor);

	int file = open(self, O_RDONLY | O_CLOEXEC);

	if (file < 0)
		return 0;

	bool is_binary = read(file, start, SELFMAG) == SELFMAG && !memcmp(start, ELFMAG, SELFMAG);

	close(file);
	if (!is_binary || readlink(self, path, sizeof(path) - 1) < 0)
		return 0;
	return auxflow_fail(error, "%s: it goes into the binary %s; write to another file", name,
			    path);
}

/* The descriptor that the output is to go through, at its position and in its mode, or -1. */
static int inherited_descriptor(const char *path)
{
	struct stat file, standard;

	if (is_standard(path))
		return STDOUT_FILENO;

	int descriptor = links_descriptor(path);

	if (descriptor < 0 && stat(path, &file) == 0 && S_ISREG(file.st_mode) &&
	    fstat(STDOUT_FILENO, &standard) == 0 && file.st_dev == standard.st_dev &&
	    file.st_ino == standard.st_ino)
		return STDOUT_FILENO;
	return descriptor;
}

int auxflow_output_refuse_input(const char *path, struct auxflow_error *error)
{
	int descriptor = inherited_descriptor(path);

	inputs_note_loaded_code();
	if (descriptor < 0)
		return inputs_refuse(AT_FDCWD, path, path, error);
	if (inputs_refuse(descriptor, "", name_of(path), error))
		return -1;
	return refuse_binary(descriptor, name_of(path), error);
}

int auxflow_output_check(const char *path, struct auxflow_error *error)
{
	return auxflow_output_refuse_input(path, error) ? -1 : inputs_check(error);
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

/* Without its access list a file has the list's mask as the rights of its group. */
static bool copy_access_list(const char *from, int to)
{
	char list[4096];
	ssize_t size = getxattr(from, ACCESS_LIST, list, sizeof(list));

	if (size >= 0)
		return fsetxattr(to, ACCESS_LIST, list, (size_t)size, 0) == 0;
	if (errno != ENODATA && errno != ENOTSUP)
		return false;
	fremovexattr(to, ACCESS_LIST);
	return true;
}

/* The new file starts as its owner's alone, and so stays where a file system refuses all this. */
static void pass_on_access(const struct auxflow_output *output, const struct stat *old,
			   uint32_t flags)
{
	int file = output->descriptor;
	bool is_private = flags & AUXFLOW_OUTPUT_PRIVATE ||
			  (flags & AUXFLOW_OUTPUT_COPY && inputs_are_private());
	mode_t mode = old->st_mode & (is_private ? S_IRWXU : ACCESSPERMS);
	bool keeps_group = fchown(file, old->st_uid, old->st_gid) == 0 ||
			   fchown(file, (uid_t)-1, old->st_gid) == 0;

	/* Another group gets no more than all users had. */
	if (!keeps_group || !copy_access_list(output->path, file))
		mode &= ~S_IRWXG | (mode & S_IRWXO) << 3;
	fchmod(file, mode);
}

/* @old has a mode of 0 if nothing is at the path. */
static int open_file(struct auxflow_output *output, const struct stat *old, uint32_t flags,
		     struct auxflow_error *error)
{
	bool is_private = old->st_mode || flags & (AUXFLOW_OUTPUT_PRIVATE | AUXFLOW_OUTPUT_COPY) ||
			  inputs_are_private();
	char target[PATH_MAX];

	/* A rename would not ask. */
	if (S_ISREG(old->st_mode) && access(output->path, W_OK) < 0)
		return auxflow_output_fail(output->path, "write it", error);
	if (auxflow_output_target(output->path, target, sizeof(target), error))
		return -1;
	output->descriptor = create_unfinished(output, target, is_private ? 0600 : 0666);
	if (output->descriptor < 0)
		return auxflow_output_fail(output->path, "create it", error);
	if (S_ISREG(old->st_mode))
		pass_on_access(output, old, flags);
	return 0;
}

int auxflow_output_open(struct auxflow_output *output, const char *path, uint32_t flags,
			struct auxflow_error *error)
{
	struct stat old = { 0 };

	*output = (struct auxflow_output){ .path = path, .descriptor = -1 };
	if (!*path)
		return auxflow_fail(error, "the name of the output file is empty");
	if (!is_standard(path) && stat(path, &old) < 0 && errno != ENOENT)
		return auxflow_output_fail(path, "create it", error);
	if (!(flags & AUXFLOW_OUTPUT_OVER_INPUT) && auxflow_output_check(path, error))
		return -1;

	int inherited = inherited_descriptor(path);
	bool may_be_folder = flags & AUXFLOW_OUTPUT_OVER_FOLDER;

	if (inherited < 0 && !old.st_mode && !may_be_folder && path[strlen(path) - 1] == '/')
		return auxflow_fail(error, "%s: it is the name of a directory", path);
	if (inherited < 0 &&
	    (!old.st_mode || S_ISREG(old.st_mode) || (S_ISDIR(old.st_mode) && may_be_folder)))
		return open_file(output, &old, flags, error);
	output->is_stream = true;
	output->descriptor = inherited < 0 ? open(path, O_WRONLY | O_CLOEXEC)
					   : fcntl(inherited, F_DUPFD_CLOEXEC, 0);
	return output->descriptor < 0 ? auxflow_output_fail(path, "create it", error) : 0;
}

int auxflow_output_write(struct auxflow_output *output, const void *bytes, size_t size,
			 struct auxflow_error *error)
{
	/* It may have become an input since it was opened. */
	if (output->is_stream &&
	    (inputs_refuse(output->descriptor, "", name_of(output->path), error) ||
	     inputs_check(error)))
		return -1;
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

	if (output->is_stream)
		return 0;
	if (auxflow_output_check(output->path, error) ||
	    auxflow_output_target(output->path, target, sizeof(target), error))
		return -1;
	return replace(output, target) < 0 ? auxflow_output_fail(output->path, "create it", error)
					   : 0;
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
