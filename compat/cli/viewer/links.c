#include "cli/viewer/links.h"

#include "cli/viewer/samples.h"
#include "perfdata/directory.h"

#include <errno.h>
#include <fcntl.h>
#include <private/host.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

/* It is out of reach of the terminal's signals, and holds none of the caller's pipes open. */
static _Noreturn void remove_at_end(int lifeline, const char *folder)
{
	char byte;

	setsid();
	dup2(lifeline, STDIN_FILENO);
	closefrom(STDIN_FILENO + 1);
	while (read(STDIN_FILENO, &byte, 1) < 0 && errno == EINTR)
		continue;

	int links = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);

	unlinkat(links, "data", 0);
	unlinkat(links, KERNEL_FOLDER, 0);
	_exit(rmdir(folder) ? EXIT_FAILURE : EXIT_SUCCESS);
}

/* perf inherits the pipe's other end. The watcher is no child of perf's, which may wait for any. */
static bool start_watcher(const char *folder)
{
	int ends[2], status = -1;

	if (pipe(ends))
		return false;

	pid_t child = fork();

	if (!child) {
		pid_t watcher = fork();

		if (!watcher)
			remove_at_end(ends[0], folder);
		_exit(watcher < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
	}
	close(ends[0]);
	return child > 0 && waitpid(child, &status, 0) == child && !status;
}

static bool make_watched_folder(char *folder)
{
	sigset_t all, before;

	/* The watcher keeps this mask, so that it outlives a signal that is sent to everyone. */
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, &before);

	bool is_made = mkdtemp(folder), is_watched = is_made && start_watcher(folder);

	if (is_made && !is_watched)
		rmdir(folder);
	sigprocmask(SIG_SETMASK, &before, NULL);
	return is_watched;
}

int viewer_link_recording(const char *samples, const char *kernel_folder, char folder[PATH_MAX],
			  struct auxflow_error *error)
{
	char kernel[PATH_MAX];

	snprintf(folder, PATH_MAX, "%s/auxflow-samples-XXXXXX", viewer_temporary_folder());
	if (!realpath(kernel_folder, kernel) || !make_watched_folder(folder))
		return auxflow_output_fail(folder, "create it", error);

	int links = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
	int result = symlinkat(samples, links, "data") || symlinkat(kernel, links, KERNEL_FOLDER)
			     ? auxflow_output_fail(folder, "fill it", error)
			     : 0;

	close(links);
	return result;
}
