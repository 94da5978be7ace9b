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

/* A command that succeeds if qemu can load plugins. Debian 13's is linked statically, and cannot.
 */
#define QEMU_HAS_PLUGINS "qemu-x86_64 -h 2>/dev/null | grep ^-plugin >/dev/null"

/* Both return the command's wait status. If they cannot watch it, the log has no thread. */
int capture_with_qemu(const struct capture *capture);
int capture_natively(const struct capture *capture);

#endif
