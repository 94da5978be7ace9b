#include "backlog.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define MOST_ROOM (UINT64_C(1) << 30)
/* The size is checked only between batches, so half of the space must outlast any batch. */
#define LEAST_ROOM (UINT64_C(64) << 20)

static uint64_t room_in(int file)
{
	struct statvfs disk;
	struct rlimit limit;

	if (fstatvfs(file, &disk) || getrlimit(RLIMIT_FSIZE, &limit))
		return 0;

	uint64_t space = (uint64_t)disk.f_bavail * disk.f_frsize;
	uint64_t half = (space < limit.rlim_cur ? space : limit.rlim_cur) / 2;

	return half < MOST_ROOM ? half : MOST_ROOM;
}

static bool is_discarded(int descriptor)
{
	struct stat status;

	return !fstat(descriptor, &status) && S_ISCHR(status.st_mode) && !isatty(descriptor);
}

void backlog_start(struct backlog *backlog, struct auxflow_output *output)
{
	const char *named = getenv("TMPDIR"), *folder = named && *named ? named : "/tmp";

	if (!output->is_stream || is_discarded(output->descriptor))
		return;

	int file = open(folder, O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600);
	uint64_t room = file < 0 ? 0 : room_in(file);

	if (room >= LEAST_ROOM) {
		*backlog = (struct backlog){ *output, room };
		*output = (struct auxflow_output){ .path = folder, .descriptor = file };
	} else if (file >= 0) {
		close(file);
	}
}

static int copy(struct auxflow_output *file, struct auxflow_output *stream,
		struct auxflow_error *error)
{
	char bytes[1 << 16];
	ssize_t count;

	for (off_t at = 0; (count = pread(file->descriptor, bytes, sizeof(bytes), at)) > 0;
	     at += count)
		if (auxflow_output_write(stream, bytes, (size_t)count, error))
			return -1;
	return count ? auxflow_fail(error, "%s: cannot read a temporary file: %s", file->path,
				    strerror(errno))
		     : 0;
}

int backlog_release(struct backlog *backlog, struct auxflow_output *output,
		    struct auxflow_error *error)
{
	if (!backlog->room)
		return 0;

	struct auxflow_output file = *output;

	*output = backlog->stream;
	*backlog = (struct backlog){ 0 };

	int result = copy(&file, output, error);

	auxflow_output_close(&file);
	return result;
}

void backlog_free(struct backlog *backlog)
{
	auxflow_output_close(&backlog->stream);
}
