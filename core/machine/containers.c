#include "machine/containers.h"

#include <stdlib.h>
#include <time.h>
#include <unistd.h>

/* The clocks that are compared are coarse, and the wall clock may be adjusted. */
#define SECONDS_OF_SLACK 2
/* In /proc/PID/stat, counting from the one after the command's name. */
#define START_TIME_FIELD 20

static const char *read_proc_file(int32_t pid, const char *name, struct auxflow_text *text)
{
	struct path path;

	return file_read_text(path_format(&path, "/proc/%d/%s", pid, name), text) ? text->data : "";
}

/* The last number of the line is the pid in the innermost namespace. */
static int32_t inner_pid_of(int32_t pid)
{
	struct auxflow_text text = { 0 };
	const char *line = strstr(read_proc_file(pid, "status", &text), "\nNStgid:");
	const char *last = line ? memrchr(line, '\t', 1 + strcspn(line + 1, "\n")) : NULL;

	pid = last ? (int32_t)strtol(last, NULL, 10) : pid;
	auxflow_text_free(&text);
	return pid;
}

static time_t start_time_of(int32_t pid)
{
	struct auxflow_text text = { 0 };
	const char *field = strrchr(read_proc_file(pid, "stat", &text), ')');
	struct timespec uptime;

	for (int i = 0; field && i < START_TIME_FIELD; i++)
		field = strchr(field + 1, ' ');

	time_t since_boot = field ? strtoll(field, NULL, 10) / sysconf(_SC_CLK_TCK) : 0;

	auxflow_text_free(&text);
	clock_gettime(CLOCK_BOOTTIME, &uptime);
	return time(NULL) - uptime.tv_sec + since_boot;
}

/* Pids are used again. A stream has no age, and is most likely being recorded now. */
static bool started_after(const struct auxflow_recording *recording, int32_t pid)
{
	struct stat status;
	struct path data;
	const char *path = recording->directory
				   ? path_format(&data, "%s/data", recording->directory)
				   : recording->path;

	return path && !stat(path, &status) && S_ISREG(status.st_mode) &&
	       start_time_of(pid) > status.st_mtime + SECONDS_OF_SLACK;
}

static uint64_t identity_at(const char *process, const char *name)
{
	struct path path;
	struct stat status;

	if (stat(path_format(&path, "%s/%s", process, name), &status))
		return 0;
	return auxflow_hash(auxflow_hash(1, status.st_dev), status.st_ino);
}

static const char *keep(struct auxflow_images *store, const char *string)
{
	return images_check_alloc(store, auxflow_arena_string(&store->placements.arena, string));
}

/* A JIT compiler writes its map among its own files, under the pid that it knows. */
static const char *find_jit_map(struct auxflow_images *store, const struct container *container)
{
	struct path name, path;
	struct stat status;

	path_format(&name, "/tmp/perf-%d.map", inner_pid_of(container->pid));
	return container_file(container, name.text, &path, &status) ? keep(store, path.text) : NULL;
}

static void examine(struct auxflow_images *store, int32_t pid, struct container *container)
{
	struct path process, root;
	uint64_t folder = identity_at(path_format(&process, "/proc/%d", pid), "root");

	if (!folder)
		return;

	uint64_t mounts = identity_at(process.text, "ns/mnt");
	bool has_own_mounts = mounts != identity_at("/proc/self", "ns/mnt");

	if ((!has_own_mounts && folder == identity_at("/proc/self", "root")) ||
	    started_after(store->recording, pid))
		return;
	*container =
		(struct container){ pid, keep(store, path_format(&root, "%s/root", process.text)),
				    NULL, auxflow_hash(folder, mounts), has_own_mounts };
	if (container->root && has_own_mounts)
		container->jit_map = find_jit_map(store, container);
}

const struct container *container_of(struct auxflow_images *store, int32_t pid)
{
	static const struct container none;
	struct placements *placements = &store->placements;

	pthread_mutex_lock(&placements->lock);

	const struct container *container =
		auxflow_table_get(&placements->containers, (uint32_t)pid);

	if (!container) {
		struct container found = none;

		examine(store, pid, &found);
		container = found.root
				    ? auxflow_arena_copy(&placements->arena, &found, sizeof(found))
				    : &none;
		if (!container ||
		    auxflow_table_put(&placements->containers, (uint32_t)pid, (void *)container))
			container = images_check_alloc(store, NULL);
	}
	pthread_mutex_unlock(&placements->lock);
	return container == &none ? NULL : container;
}

const char *container_jit_map(struct auxflow_images *store, int32_t pid)
{
	const struct container *container = container_of(store, pid);

	return container ? container->jit_map : NULL;
}

bool container_file(const struct container *container, const char *path, struct path *result,
		    struct stat *status)
{
	if (*path != '/' || strstr(path, "/../") ||
	    !*path_format(result, "%s%s", container->root, path))
		return false;
	for (char *slash = result->text + strlen(container->root);
	     (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';

		bool is_folder = !lstat(result->text, status) && S_ISDIR(status->st_mode);

		*slash = '/';
		if (!is_folder)
			return false;
	}
	return !lstat(result->text, status) && S_ISREG(status->st_mode);
}

bool container_lost_file(const struct container *container, const char *path)
{
	struct auxflow_text text = { 0 };
	struct path ending;
	bool is_lost = strstr(read_proc_file(container->pid, "maps", &text),
			      path_format(&ending, "%s (deleted)\n", path));

	auxflow_text_free(&text);
	return is_lost;
}
