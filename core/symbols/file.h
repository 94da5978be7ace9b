/* Reading the files that a recording names. Only regular files are opened, so none can hang us. */
#ifndef SYMBOLS_FILE_H
#define SYMBOLS_FILE_H

#include <auxflow/util.h>
#include <limits.h>
#include <stdatomic.h>
#include <sys/stat.h>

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

/* Returns a descriptor, or -1 with errno. @status may be NULL. No output can replace the file now.
 */
int file_open(const char *path, struct statx *status);
/* As close(), but errno stays. */
void file_close(int descriptor);
/* As path_read_error(), for the errno value @cause that file_open() or a read has left. */
const char *file_error_text(int cause);

/* Copying less than this takes less time and memory than mapping it. */
#define SMALLEST_MAPPED_FILE (64 << 10)

/* Linux allows a process 65,530 mappings, and malloc() and the plugins need some of them. */
#define MOST_LASTING_MAPPINGS 8192

/* Counts the mappings of files that last until the store is closed. Any thread may take one. */
struct mapping_budget {
	atomic_size_t wanted;
};

static inline bool mapping_budget_take(struct mapping_budget *budget)
{
	return ++budget->wanted <= MOST_LASTING_MAPPINGS;
}

#define LONGEST_TEXT_FILE (1 << 30)

/*
 * Reads a whole file and appends a null byte. On failure, text->failed tells if memory ran out, and
 * errno is EFBIG if the file is too long.
 */
bool file_read_text(const char *path, struct auxflow_text *text);

/* The same in steps. The first returns a descriptor, and the second a count of bytes; or else -1.
 */
int file_open_text(const char *path, struct auxflow_text *text);
int file_read_more(int descriptor, struct auxflow_text *text);

#endif
