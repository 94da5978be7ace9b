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

int write_to_standard_output(const char *bytes, size_t size, struct auxflow_error *error)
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

static void choose_way(struct standard_output *output)
{
	int size = fcntl(STDOUT_FILENO, F_GETPIPE_SZ);

	output->way = OUTPUT_PLAIN;
	if (size < 0 || pipe2(output->stage, O_CLOEXEC))
		return;
	output->way = OUTPUT_STAGED;
	if (size < PIPE_SIZE)
		fcntl(STDOUT_FILENO, F_SETPIPE_SZ, PIPE_SIZE);
	if (fcntl(output->stage[1], F_SETPIPE_SZ, STAGE_SIZE) < STAGE_SIZE)
		standard_output_close(output);
}

/* Returns how much has been passed on. After any failure, plain writes take over and report it. */
static size_t write_staged(struct standard_output *output, const char *bytes, size_t size)
{
	ssize_t staged = write(output->stage[1], bytes, size < STAGE_SIZE ? size : STAGE_SIZE);
	ssize_t done = 0;

	while (done < staged) {
		ssize_t moved = splice(output->stage[0], NULL, STDOUT_FILENO, NULL,
				       (size_t)(staged - done), 0);

		if (moved > 0)
			done += moved;
		else if (!moved || !may_retry())
			break;
	}
	if (done != staged)
		standard_output_close(output);
	return (size_t)done;
}

static bool file_has_contents(void)
{
	struct stat status;

	return !fstat(STDOUT_FILENO, &status) && S_ISREG(status.st_mode) && status.st_size;
}

int standard_output_write(struct standard_output *output, const char *bytes, size_t size,
			  struct auxflow_error *error)
{
	size_t done = 0;

	if (output->place == OUTPUT_UNSEEN)
		output->place = file_has_contents() ? OUTPUT_OLD_FILE : OUTPUT_HARMLESS;
	if (output->place == OUTPUT_OLD_FILE && auxflow_output_check("-", error))
		return -1;
	if (output->way == OUTPUT_UNTRIED && size >= WORTH_STAGING)
		choose_way(output);
	while (output->way == OUTPUT_STAGED && size >= WORTH_STAGING && done < size)
		done += write_staged(output, bytes + done, size - done);
	return write_to_standard_output(bytes + done, size - done, error);
}

void standard_output_close(struct standard_output *output)
{
	if (output->way == OUTPUT_STAGED) {
		close(output->stage[0]);
		close(output->stage[1]);
	}
	output->way = OUTPUT_PLAIN;
}
