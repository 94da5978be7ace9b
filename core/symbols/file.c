#include "symbols/file.h"

#include "util/inputs.h"
#include "util/pages.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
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

int file_open(const char *path, struct statx *status)
{
	struct statx unused;

	status = status ? status : &unused;
	if (!inputs_protect_file(path, status))
		return -1;
	/* Merely opening a device can act on it. O_NONBLOCK covers a swap after the test. */
	if (S_ISREG(status->stx_mode))
		return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	errno = EISDIR;
	return -1;
}

void file_close(int descriptor)
{
	int cause = errno;

	close(descriptor);
	errno = cause;
}

const char *file_error_text(int cause)
{
	if (cause == ENOENT || cause == ENOTDIR || cause == ENAMETOOLONG)
		return NULL;
	return cause == EISDIR ? "Not a regular file" : strerror(cause);
}

const char *path_read_error(const char *path)
{
	int descriptor = file_open(path, NULL);
	char byte;
	const char *error =
		descriptor < 0 || read(descriptor, &byte, 1) < 0 ? file_error_text(errno) : NULL;

	if (descriptor >= 0)
		close(descriptor);
	return error;
}

static bool read_to_end(int descriptor, uint64_t size, struct auxflow_text *text)
{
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
	struct statx status;
	int descriptor = file_open(path, &status);

	if (descriptor < 0)
		return false;

	bool is_whole = read_to_end(descriptor, status.stx_size, text);

	file_close(descriptor);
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
