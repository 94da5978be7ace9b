/* The recorder's first pass: runs a command and logs what it executes. */
#ifndef RECORDER_CAPTURE_H
#define RECORDER_CAPTURE_H

#include "recorder/log.h"

struct capture {
	char *const *command;
	const char *folder, *log_path; /* absolute */
	struct log *log;
};

/* In a child process: sends the command's output to FOLDER/output.txt. */
void capture_redirect(const struct capture *capture);

/* Both return the command's wait status. If they cannot watch it, the log has no thread. */
int capture_with_qemu(const struct capture *capture);
int capture_by_stepping(const struct capture *capture);

#endif
