/* Reading the files that a recording names. Only regular files are opened, so none can hang us. */
#ifndef SYMBOLS_FILE_H
#define SYMBOLS_FILE_H

#include <auxflow/util.h>
#include <limits.h>

/* Empty if it would have been too long, which then names no file. */
struct path {
	char text[PATH_MAX];
};

/* Returns the text. */
const char *path_format(struct path *path, const char *format, ...) AUXFLOW_PRINTF(2, 3);
const char *path_last_part(const char *path);
bool path_is_file(const char *path);

/* Why what is at @path cannot be read. NULL if it can be, or if nothing is there. */
const char *path_read_error(const char *path);

/* Returns a descriptor, or -1. */
int file_open(const char *path);

/* A process has only so many mappings, and a JIT compiler can leave 100,000 tiny images. */
#define SMALLEST_MAPPED_FILE (16 << 10)

/* 0 if unknown. */
uint64_t file_size(int descriptor);

/* Bytes that can be read at any offset, on any thread. All zeroes is a file that is not open. */
struct code_file {
	enum {
		CODE_FILE_CLOSED,
		CODE_FILE_MAPPED,
		CODE_FILE_COPIED,
		CODE_FILE_BORROWED,
		CODE_FILE_DESCRIPTOR, /* for what cannot be mapped, such as a live kcore */
	} form;
	const uint8_t *bytes;
	uint64_t size, inode;
	int descriptor;
};

bool code_file_open(struct code_file *file, const char *path);
/* Returns the number of bytes, or an auxflow_read_result. */
int code_file_read(const struct code_file *file, uint64_t offset, void *buffer, int size);
/* Part of a mapped file then reads as zeroes, with no signal. */
bool code_file_has_shrunk(const struct code_file *file, const char *path);
void code_file_close(struct code_file *file);

#define LONGEST_TEXT_FILE (1 << 30)

/*
 * Reads a whole file and appends a null byte. On failure, text->failed tells if memory ran out, and
 * errno is EFBIG if the file is too long.
 */
bool file_read_text(const char *path, struct auxflow_text *text);

/*
 * Cuts the next line from the text at *@rest, in place. Both CR and LF end one, so CRLF adds an
 * empty line. A byte order mark is skipped. NULL at @end, where there must be a null byte.
 */
char *file_next_line(char **rest, char *end);

#endif
