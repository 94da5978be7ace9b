#include "recorder/capture.h"
#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define QEMU_WORDS 5

void capture_redirect(const struct capture *capture)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/output.txt", capture->folder);
	if (!freopen(path, "w", stdout))
		err(EXIT_FAILURE, "%s", path);
}

static void become_qemu(const struct capture *capture)
{
	char self[PATH_MAX], *plugin;
	size_t count = 0;

	while (capture->command[count])
		count++;

	char **words = calloc(QEMU_WORDS + count + 1, sizeof(*words));

	if (!words || !realpath("/proc/self/exe", self) ||
	    asprintf(&plugin, "%s-qemu.so,log=%s,folder=%s,program=%s", self, capture->log_path,
		     capture->folder, capture->command[0]) < 0)
		err(EXIT_FAILURE, "cannot find the qemu plugin");

	char *const first[QEMU_WORDS] = { "qemu-x86_64", "-seed", "1", "-plugin", plugin };

	for (size_t i = 0; i < QEMU_WORDS + count; i++)
		words[i] = i < QEMU_WORDS ? first[i] : capture->command[i - QEMU_WORDS];
	execvp(words[0], words);
	err(EXIT_FAILURE, "%s", words[0]);
}

int capture_with_qemu(const struct capture *capture)
{
	pid_t child = fork();
	int status;

	if (!child) {
		capture_redirect(capture);
		become_qemu(capture);
	}
	if (child < 0 || waitpid(child, &status, 0) < 0)
		err(EXIT_FAILURE, "cannot run qemu");
	return status;
}
