#include "symbols/file.h"

#include "util/pages.h"

#include <auxflow/machine.h>
#include <auxflow/output.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
	READ_SIZE = 4 << 10
};

const char *path_format(struct path *path, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	if ((size_t)vsnprintf(path->text, sizeof(path->text), format, arguments) >=
	    sizeof(path->text))
		path->text[0] = '\0';
	va_end(arguments);
	return path->text;
}

const char *path_last_part(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

bool path_is_file(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

int file_open(const char *path)
{
	/* Merely opening a device can act on it. O_NONBLOCK covers a swap after the test. */
	if (!path_is_file(path))
		return -1;
	auxflow_protect_input(path, 0);
	return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

const char *path_read_error(const char *path)
{
	struct stat status;
	char byte;

	if (stat(path, &status) != 0)
		return errno == ENOENT || errno == ENOTDIR || errno == ENAMETOOLONG
			       ? NULL
			       : strerror(errno);
	if (!S_ISREG(status.st_mode))
		return "Not a regular file";

	int descriptor = file_open(path);
	const char *error =
		descriptor < 0 || read(descriptor, &byte, 1) < 0 ? strerror(errno) : NULL;

	if (descriptor >= 0)
		close(descriptor);
	return error;
}

uint64_t file_size(int descriptor)
{
	struct stat status;

	return fstat(descriptor, &status) == 0 ? (uint64_t)status.st_size : 0;
}

static bool take_into_memory(struct code_file *file, int descriptor)
{
	if (file->size >= SMALLEST_MAPPED_FILE) {
		file->bytes = mmap(NULL, file->size, PROT_READ, MAP_PRIVATE, descriptor, 0);
		file->form = CODE_FILE_MAPPED;
		return file->bytes != MAP_FAILED;
	}

	uint8_t *copy = malloc(file->size + 1);

	if (!copy || pread(descriptor, copy, file->size, 0) != (ssize_t)file->size) {
		free(copy);
		return false;
	}
	file->bytes = copy;
	file->form = CODE_FILE_COPIED;
	return true;
}

bool code_file_open(struct code_file *file, const char *path)
{
	int descriptor = file_open(path);
	struct stat status = { 0 };

	if (descriptor < 0)
		return false;
	fstat(descriptor, &status);
	file->size = (uint64_t)status.st_size;
	file->inode = status.st_ino;
	if (take_into_memory(file, descriptor)) {
		close(descriptor);
	} else {
		file->form = CODE_FILE_DESCRIPTOR;
		file->descriptor = descriptor;
	}
	return true;
}

int code_file_read(const struct code_file *file, uint64_t offset, void *buffer, int size)
{
	if (file->form == CODE_FILE_CLOSED)
		return AUXFLOW_READ_NO_FILE;
	if (offset >= file->size || size <= 0)
		return AUXFLOW_READ_FAILED;
	if ((uint64_t)size > file->size - offset)
		size = (int)(file->size - offset);
	if (file->form != CODE_FILE_DESCRIPTOR) {
		memcpy(buffer, file->bytes + offset, (size_t)size);
		return size;
	}

	ssize_t count = pread(file->descriptor, buffer, (size_t)size, (off_t)offset);

	return count > 0 ? (int)count : AUXFLOW_READ_FAILED;
}

bool code_file_has_shrunk(const struct code_file *file, const char *path)
{
	struct stat status;

	return (file->form == CODE_FILE_MAPPED || file->form == CODE_FILE_DESCRIPTOR) &&
	       stat(path, &status) == 0 && status.st_ino == file->inode &&
	       (uint64_t)status.st_size < file->size;
}

void code_file_close(struct code_file *file)
{
	if (file->form == CODE_FILE_MAPPED)
		munmap((void *)file->bytes, file->size);
	else if (file->form == CODE_FILE_COPIED)
		free((void *)file->bytes);
	else if (file->form == CODE_FILE_DESCRIPTOR)
		close(file->descriptor);
	*file = (struct code_file){ 0 };
}

static bool read_to_end(int descriptor, struct auxflow_text *text)
{
	uint64_t size = file_size(descriptor);

	if (size && size <= LONGEST_TEXT_FILE && !text->data &&
	    (text->data = pages_alloc(size + READ_SIZE + 1)))
		text->capacity = size + READ_SIZE + 1;
	/* Files in /proc do not know their size. */
	while (size <= LONGEST_TEXT_FILE && text->length <= LONGEST_TEXT_FILE) {
		if (!auxflow_text_reserve(text, READ_SIZE))
			return false;

		ssize_t count = read(descriptor, text->data + text->length,
				     text->capacity - text->length - 1);

		if (count == 0) {
			text->data[text->length] = '\0';
			return true;
		}
		if (count > 0)
			text->length += (size_t)count;
		else if (errno != EINTR)
			return false;
	}
	errno = EFBIG;
	return false;
}

bool file_read_text(const char *path, struct auxflow_text *text)
{
	int descriptor = file_open(path);

	if (descriptor < 0)
		return false;

	bool is_whole = read_to_end(descriptor, text);
	int cause = errno;

	close(descriptor);
	errno = cause;
	return is_whole;
}

char *file_next_line(char **rest, char *end)
{
	char *line = *rest;

	if (line >= end)
		return NULL;

	char *stop = line + strcspn(line, "\r\n");

	*rest = stop + (stop < end);
	*stop = '\0';
	return strncmp(line, "\xef\xbb\xbf", 3) == 0 ? line + 3 : line;
}
