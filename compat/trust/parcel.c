#include "trust/parcel.h"

#include <auxflow/output.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <private/host.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* Only a running kernel's is larger: it shows all of memory. */
#define LARGEST_SAVED_KCORE (INT64_C(4) << 30)

const char *parcel_format(struct parcel *parcel, const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);

	int length = vasprintf(&text, format, arguments);

	va_end(arguments);

	const char *copy = length < 0 ? NULL : auxflow_arena_string(&parcel->arena, text);

	if (length >= 0)
		free(text);
	parcel->failed |= !copy;
	return copy ? copy : "";
}

/* Each part is a plain name: not empty, ".", "..", or too long for a file system. */
static bool stays_inside(const char *name)
{
	if (strlen(name) >= PATH_MAX / 2)
		return false;
	for (;; name++) {
		size_t length = strcspn(name, "/");

		if (length > NAME_MAX || (length <= 2 && strspn(name, ".") >= length))
			return false;
		name += length;
		if (!*name)
			return true;
	}
}

static off_t size_of(enum parcel_item_kind kind, const char *source)
{
	struct stat status;

	return kind == PARCEL_TEXT || stat(source, &status) < 0 ? 0 : status.st_size;
}

static bool claim(struct parcel *parcel, enum parcel_item_kind kind, const char *source,
		  const char *name, size_t length)
{
	uint64_t key = auxflow_hash_bytes(0, name, length);
	struct parcel_item *item = auxflow_table_get(&parcel->by_name, key);

	if (item)
		return item->kind == kind && !strcmp(item->source, source);
	item = auxflow_arena_alloc(&parcel->arena, sizeof(*item));
	if (!item || auxflow_table_put(&parcel->by_name, key, item)) {
		parcel->failed = true;
		return false;
	}
	*item = (struct parcel_item){ kind, parcel_format(parcel, "%s", source),
				      parcel_format(parcel, "%.*s", (int)length, name),
				      size_of(kind, source), NULL };
	*(parcel->last ? &parcel->last->next : &parcel->first) = item;
	parcel->last = item;
	return true;
}

bool parcel_add(struct parcel *parcel, enum parcel_item_kind kind, const char *source,
		const char *name)
{
	if (!stays_inside(name))
		return false;
	for (const char *slash = name; (slash = strchr(slash + 1, '/'));)
		if (!claim(parcel, PARCEL_FOLDER, "", name, (size_t)(slash - name)))
			return false;
	return claim(parcel, kind, source, name, strlen(name));
}

void parcel_free(struct parcel *parcel)
{
	auxflow_table_free(&parcel->by_name, NULL);
	auxflow_arena_free(&parcel->arena);
}

int parcel_check_place(const char *path, struct auxflow_error *error)
{
	struct stat status;

	if (stat(path, &status) < 0)
		return errno == ENOENT && *path ? 0 : auxflow_output_fail(path, "create it", error);

	DIR *folder = S_ISDIR(status.st_mode) ? opendir(path) : NULL;
	size_t entries = 0;

	while (folder && readdir(folder))
		entries++;
	if (folder)
		closedir(folder);
	if (folder && entries <= 2)
		return 0;
	return auxflow_fail(error, "%s: it exists; remove it, or name another with -o", path);
}

/* These are held back while the directory is unfinished, and take effect once it is gone. */
static const int endings[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM };

static bool is_interrupted(void)
{
	sigset_t pending;
	struct sigaction action;

	sigpending(&pending);
	for (size_t i = 0; i < AUXFLOW_COUNT(endings); i++) {
		if (sigismember(&pending, endings[i]) == 1 &&
		    !sigaction(endings[i], NULL, &action) && action.sa_handler != SIG_IGN) {
			errno = EINTR;
			return true;
		}
	}
	return false;
}

int parcel_write_all(int to, const void *bytes, size_t size)
{
	struct auxflow_output output = { .path = "", .descriptor = to };
	struct auxflow_error ignored;

	return is_interrupted() ? -1 : auxflow_output_write(&output, bytes, size, &ignored);
}

int parcel_copy(int from, int to, uint64_t most)
{
	char buffer[1 << 16];

	while (most) {
		ssize_t count = read(from, buffer, most < sizeof(buffer) ? most : sizeof(buffer));

		if (count <= 0)
			return (int)count;
		if (parcel_write_all(to, buffer, (size_t)count))
			return -1;
		most -= (uint64_t)count;
	}
	return 0;
}

static int copy_whole(const struct parcel_item *item, int from, int to)
{
	if (parcel_copy(from, to, UINT64_MAX))
		return -1;
	errno = ENODATA;
	return lseek(from, 0, SEEK_CUR) < item->size ? -1 : 0;
}

/* What was a plain file when it was chosen may have become a FIFO or a device since. */
static int copy_item(const struct parcel_item *item, int to)
{
	int from = open(item->source, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY), result = -1;
	struct stat status;

	if (from < 0)
		return -1;
	if (fstat(from, &status) < 0 || !S_ISREG(status.st_mode))
		errno = EINVAL;
	else if (item->kind == PARCEL_KCORE && status.st_size > LARGEST_SAVED_KCORE)
		result = kcore_extract(item->source, from, to);
	else
		result = copy_whole(item, from, to);
	close(from);
	return result;
}

/* Every folder on the way was made here, and nothing here is a link. */
static int write_item(struct parcel *parcel, const struct parcel_item *item, int root)
{
	if (item->kind == PARCEL_FOLDER)
		return mkdirat(root, item->name, 0700);

	int to = openat(root, item->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (to < 0)
		return -1;

	int result = item->kind == PARCEL_TEXT
			     ? parcel_write_all(to, item->source, strlen(item->source))
			     : copy_item(item, to);

	parcel->file_count++;
	parcel->bytes += (uint64_t)lseek(to, 0, SEEK_END);
	return close(to) < 0 ? -1 : result;
}

static bool is_outermost(const struct parcel_item *item)
{
	return !strchr(item->name, '/');
}

/* A directory that exists is not replaced: it may be a shell's current one, or a mount point. */
static int move_up(const struct parcel *parcel, int stage)
{
	const struct parcel_item *item = parcel->first;
	int parent = openat(stage, "..", O_PATH | O_CLOEXEC);

	if (parent < 0)
		return -1;
	while (item && (!is_outermost(item) || !renameat(stage, item->name, parent, item->name)))
		item = item->next;

	int cause = errno;

	for (const struct parcel_item *moved = parcel->first; item && moved != item;
	     moved = moved->next)
		if (is_outermost(moved))
			renameat(parent, moved->name, stage, moved->name);
	close(parent);
	errno = cause;
	return item ? -1 : 0;
}

/* The finished @stage becomes @target, or if that is NULL gives its contents to its parent. */
static int fill(struct parcel *parcel, const char *stage, const char *target, const char *path,
		struct auxflow_error *error)
{
	int root = open(stage, O_RDONLY | O_DIRECTORY | O_CLOEXEC), result = 0;

	if (root < 0)
		return auxflow_output_fail(path, "create it", error);
	for (const struct parcel_item *item = parcel->first; item && !result; item = item->next)
		if (write_item(parcel, item, root))
			result = auxflow_fail(error, "%s: cannot add %s: %s", path, item->name,
					      strerror(errno));
	if (!result &&
	    (is_interrupted() || (target ? rename(stage, target) : move_up(parcel, root)) < 0))
		result = auxflow_output_fail(path, "create it", error);
	close(root);
	return result;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
	remove(path);
	return 0;
}

const char *parcel_scratch_name(struct parcel *parcel, const char *path, const char *suffix,
				struct auxflow_error *error)
{
	char target[PATH_MAX];

	if (auxflow_output_target(path, target, sizeof(target), error))
		return NULL;

	const char *name =
		parcel_format(parcel, access(path, F_OK) ? "%s.%s" : "%s/pack.%s", target, suffix);

	if (parcel->failed)
		auxflow_out_of_memory(error);
	return parcel->failed ? NULL : name;
}

static int write_through(struct parcel *parcel, char *stage, const char *target, const char *path,
			 struct auxflow_error *error)
{
	sigset_t held, before;
	int result;

	sigemptyset(&held);
	for (size_t i = 0; i < AUXFLOW_COUNT(endings); i++)
		sigaddset(&held, endings[i]);
	pthread_sigmask(SIG_BLOCK, &held, &before);
	if (!mkdtemp(stage))
		result = auxflow_output_fail(path, "create it", error);
	else if ((result = fill(parcel, stage, target, path, error)) || !target)
		nftw(stage, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return result;
}

int parcel_write(struct parcel *parcel, const char *path, struct auxflow_error *error)
{
	char target[PATH_MAX];

	/* Something may have been put there while the trace was decoded. */
	if (parcel_check_place(path, error) ||
	    auxflow_output_target(path, target, sizeof(target), error))
		return -1;

	char *stage = (char *)parcel_scratch_name(parcel, path, "XXXXXX", error);

	return stage ? write_through(parcel, stage, access(path, F_OK) ? target : NULL, path, error)
		     : -1;
}
