/*
 * The kernel copies into a pipe and out of it under one lock, so writer and reader take turns. Text
 * is therefore written to a pipe of our own, and its pages are then moved. vmsplice() would save
 * the copy too, but could never tell when the reader has done with our memory.
 */
#include "script/standard_output.h"

#include <auxflow/output.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <private/host.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
	PIPE_SIZE = 1 << 20,
	STAGE_SIZE = 256 << 10,
	WORTH_STAGING = 32 << 10
};

/* Whether a call that has just failed is worth making again. */
static bool may_retry(void)
{
	if (errno != EAGAIN)
		return errno == EINTR;
	poll(&(struct pollfd){ .fd = STDOUT_FILENO, .events = POLLOUT }, 1, -1);
	return true;
}

int output_write(const char *bytes, size_t size, struct auxflow_error *error)
{
	while (size) {
		ssize_t written = write(STDOUT_FILENO, bytes, size);

		if (written >= 0) {
			bytes += written;
			size -= (size_t)written;
		} else if (!may_retry()) {
			return auxflow_fail(error, "standard output: %s", strerror(errno));
		}
	}
	return 0;
}

static void choose_way(struct outlet *outlet)
{
	int size = fcntl(STDOUT_FILENO, F_GETPIPE_SZ);

	outlet->way = OUTLET_PLAIN;
	if (size < 0 || pipe2(outlet->stage, O_CLOEXEC))
		return;
	outlet->way = OUTLET_STAGED;
	if (size < PIPE_SIZE)
		fcntl(STDOUT_FILENO, F_SETPIPE_SZ, PIPE_SIZE);
	if (fcntl(outlet->stage[1], F_SETPIPE_SZ, STAGE_SIZE) < STAGE_SIZE)
		outlet_close(outlet);
}

/* Returns how much has been passed on. After any trouble, plain writes take over and report it. */
static size_t write_staged(struct outlet *outlet, const char *bytes, size_t size)
{
	ssize_t staged = write(outlet->stage[1], bytes, size < STAGE_SIZE ? size : STAGE_SIZE);
	ssize_t done = 0;

	while (done < staged) {
		ssize_t moved = splice(outlet->stage[0], NULL, STDOUT_FILENO, NULL,
				       (size_t)(staged - done), 0);

		if (moved > 0)
			done += moved;
		else if (!moved || !may_retry())
			break;
	}
	if (done != staged)
		outlet_close(outlet);
	return (size_t)done;
}

static bool file_has_contents(void)
{
	struct stat status;

	return !fstat(STDOUT_FILENO, &status) && S_ISREG(status.st_mode) && status.st_size;
}

int outlet_write(struct outlet *outlet, const char *bytes, size_t size, struct auxflow_error *error)
{
	size_t done = 0;

	if (outlet->place == OUTLET_UNSEEN)
		outlet->place = file_has_contents() ? OUTLET_OLD_FILE : OUTLET_HARMLESS;
	if (outlet->place == OUTLET_OLD_FILE && auxflow_output_check("-", error))
		return -1;
	if (outlet->way == OUTLET_UNTRIED && size >= WORTH_STAGING)
		choose_way(outlet);
	while (outlet->way == OUTLET_STAGED && size >= WORTH_STAGING && done < size)
		done += write_staged(outlet, bytes + done, size - done);
	return output_write(bytes + done, size - done, error);
}

void outlet_close(struct outlet *outlet)
{
	if (outlet->way == OUTLET_STAGED) {
		close(outlet->stage[0]);
		close(outlet->stage[1]);
	}
	outlet->way = OUTLET_PLAIN;
}
