#include "symbols/file.h"

#include "util/inputs.h"
#include "util/numbers.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
	SMALLEST_READ = 4 << 10,
	LARGEST_READ = 64 << 10,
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

int file_open_text(const char *path, struct auxflow_text *text)
{
	struct statx status;
	int descriptor = file_open(path, &status);

	if (descriptor < 0)
		return -1;
	/* Files in /proc do not know their size, and the text grows as they are read. */
	if (status.stx_size > LONGEST_TEXT_FILE)
		errno = EFBIG;
	else if (auxflow_text_reserve(text, status.stx_size + SMALLEST_READ))
		return descriptor;
	file_close(descriptor);
	return -1;
}

int file_read_more(int descriptor, struct auxflow_text *text)
{
	ssize_t count;

	if (!auxflow_text_reserve(text, SMALLEST_READ))
		return -1;
	do {
		count = read(descriptor, text->data + text->length,
			     lesser(text->capacity - text->length - 1, LARGEST_READ));
	} while (count < 0 && errno == EINTR);
	text->length += count > 0 ? (size_t)count : 0;
	text->data[text->length] = '\0';
	if (text->length <= LONGEST_TEXT_FILE)
		return (int)count;
	errno = EFBIG;
	return -1;
}

bool file_read_text(const char *path, struct auxflow_text *text)
{
	int descriptor = file_open_text(path, text), count = 1;

	if (descriptor < 0)
		return false;
	while (count > 0)
		count = file_read_more(descriptor, text);
	file_close(descriptor);
	return count == 0;
}
