#include "cli/pack/manifest.h"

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

const char *manifest_format(struct manifest *manifest, const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);

	int length = vasprintf(&text, format, arguments);

	va_end(arguments);

	const char *copy = length < 0 ? NULL : auxflow_arena_string(&manifest->arena, text);

	if (length >= 0)
		free(text);
	manifest->failed |= !copy;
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

static off_t size_of(enum manifest_item_kind kind, const char *source)
{
	struct stat status;

	return kind == MANIFEST_TEXT || stat(source, &status) < 0 ? 0 : status.st_size;
}

static bool claim(struct manifest *manifest, enum manifest_item_kind kind, const char *source,
		  const char *name, size_t length)
{
	uint64_t key = auxflow_hash_bytes(0, name, length);
	struct manifest_item *item = auxflow_table_get(&manifest->by_name, key);

	if (item)
		return item->kind == kind &&
		       (kind == MANIFEST_BYTES || !strcmp(item->source, source));
	item = auxflow_arena_alloc(&manifest->arena, sizeof(*item));
	if (!item || auxflow_table_put(&manifest->by_name, key, item)) {
		manifest->failed = true;
		return false;
	}
	*item = (struct manifest_item){ kind, manifest_format(manifest, "%s", source),
					manifest_format(manifest, "%.*s", (int)length, name),
					size_of(kind, source), NULL };
	*(manifest->last ? &manifest->last->next : &manifest->first) = item;
	manifest->last = item;
	return true;
}

bool manifest_add(struct manifest *manifest, enum manifest_item_kind kind, const char *source,
		  const char *name)
{
	if (!stays_inside(name))
		return false;
	for (const char *slash = name; (slash = strchr(slash + 1, '/'));)
		if (!claim(manifest, MANIFEST_FOLDER, "", name, (size_t)(slash - name)))
			return false;
	return claim(manifest, kind, source, name, strlen(name));
}

bool manifest_add_bytes(struct manifest *manifest, const void *bytes, size_t size, const char *name)
{
	const char *copy = auxflow_arena_copy(&manifest->arena, bytes, size);

	manifest->failed |= !copy;
	if (!copy || !manifest_add(manifest, MANIFEST_BYTES, "", name))
		return false;

	struct manifest_item *item =
		auxflow_table_get(&manifest->by_name, auxflow_hash_bytes(0, name, strlen(name)));

	item->source = copy;
	item->size = (off_t)size;
	return true;
}

void manifest_free(struct manifest *manifest)
{
	auxflow_table_free(&manifest->by_name, NULL);
	auxflow_arena_free(&manifest->arena);
}

int manifest_check_place(const char *path, struct auxflow_error *error)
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

int manifest_write_all(int to, const void *bytes, size_t size)
{
	struct auxflow_output output = { .path = "", .descriptor = to };
	struct auxflow_error ignored;

	return is_interrupted() ? -1 : auxflow_output_write(&output, bytes, size, &ignored);
}

int manifest_copy(int from, int to, uint64_t most)
{
	char buffer[1 << 16];

	while (most) {
		ssize_t count = read(from, buffer, most < sizeof(buffer) ? most : sizeof(buffer));

		if (count <= 0)
			return (int)count;
		if (manifest_write_all(to, buffer, (size_t)count))
			return -1;
		most -= (uint64_t)count;
	}
	return 0;
}

static int copy_whole(const struct manifest_item *item, int from, int to)
{
	if (manifest_copy(from, to, UINT64_MAX))
		return -1;
	errno = ENODATA;
	return lseek(from, 0, SEEK_CUR) < item->size ? -1 : 0;
}

/* What was a plain file when it was chosen may have become a FIFO or a device since. */
static int copy_item(const struct manifest_item *item, int to)
{
	int from = open(item->source, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY), result = -1;
	struct stat status;

	if (from < 0)
		return -1;
	if (fstat(from, &status) < 0 || !S_ISREG(status.st_mode))
		errno = EINVAL;
	else if (item->kind == MANIFEST_KCORE && status.st_size > LARGEST_SAVED_KCORE)
		result = kcore_extract(item->source, from, to);
	else
		result = copy_whole(item, from, to);
	close(from);
	return result;
}

/* Every folder on the way was made here, and nothing here is a link. */
static int write_item(struct manifest *manifest, const struct manifest_item *item, int root)
{
	if (item->kind == MANIFEST_FOLDER)
		return mkdirat(root, item->name, 0700);

	int to = openat(root, item->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (to < 0)
		return -1;

	size_t size = item->kind == MANIFEST_TEXT ? strlen(item->source) : (size_t)item->size;
	int result = item->kind == MANIFEST_TEXT || item->kind == MANIFEST_BYTES
			     ? manifest_write_all(to, item->source, size)
			     : copy_item(item, to);

	manifest->file_count++;
	manifest->bytes += (uint64_t)lseek(to, 0, SEEK_END);
	return close(to) < 0 ? -1 : result;
}

static bool is_outermost(const struct manifest_item *item)
{
	return !strchr(item->name, '/');
}

/* A directory that exists is not replaced: it may be a shell's current one, or a mount point. */
static int move_up(const struct manifest *manifest, int stage)
{
	const struct manifest_item *item = manifest->first;
	int parent = openat(stage, "..", O_PATH | O_CLOEXEC);

	if (parent < 0)
		return -1;
	while (item && (!is_outermost(item) || !renameat(stage, item->name, parent, item->name)))
		item = item->next;

	int cause = errno;

	for (const struct manifest_item *moved = manifest->first; item && moved != item;
	     moved = moved->next)
		if (is_outermost(moved))
			renameat(parent, moved->name, stage, moved->name);
	close(parent);
	errno = cause;
	return item ? -1 : 0;
}

/* The finished @stage becomes @target, or if that is NULL gives its contents to its parent. */
static int fill(struct manifest *manifest, const char *stage, const char *target, const char *path,
		struct auxflow_error *error)
{
	int root = open(stage, O_RDONLY | O_DIRECTORY | O_CLOEXEC), result = 0;

	if (root < 0)
		return auxflow_output_fail(path, "create it", error);
	for (const struct manifest_item *item = manifest->first; item && !result; item = item->next)
		if (write_item(manifest, item, root))
			result = auxflow_fail(error, "%s: cannot add %s: %s", path, item->name,
					      strerror(errno));
	if (!result &&
	    (is_interrupted() || (target ? rename(stage, target) : move_up(manifest, root)) < 0))
		result = auxflow_output_fail(path, "create it", error);
	close(root);
	return result;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
	remove(path);
	return 0;
}

const char *manifest_scratch_name(struct manifest *manifest, const char *path, const char *suffix,
				  struct auxflow_error *error)
{
	char target[PATH_MAX];

	if (auxflow_output_target(path, target, sizeof(target), error))
		return NULL;

	const char *name = manifest_format(manifest, access(path, F_OK) ? "%s.%s" : "%s/pack.%s",
					   target, suffix);

	if (manifest->failed)
		auxflow_out_of_memory(error);
	return manifest->failed ? NULL : name;
}

static int write_through(struct manifest *manifest, char *stage, const char *target,
			 const char *path, struct auxflow_error *error)
{
	sigset_t held, before;
	int result;

	sigemptyset(&held);
	for (size_t i = 0; i < AUXFLOW_COUNT(endings); i++)
		sigaddset(&held, endings[i]);
	pthread_sigmask(SIG_BLOCK, &held, &before);
	if (!mkdtemp(stage))
		result = auxflow_output_fail(path, "create it", error);
	else if ((result = fill(manifest, stage, target, path, error)) || !target)
		nftw(stage, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return result;
}

int manifest_write(struct manifest *manifest, const char *path, struct auxflow_error *error)
{
	char target[PATH_MAX];

	/* Something may have been put there while the trace was decoded. */
	if (manifest_check_place(path, error) ||
	    auxflow_output_target(path, target, sizeof(target), error))
		return -1;

	char *stage = (char *)manifest_scratch_name(manifest, path, "XXXXXX", error);

	return stage ? write_through(manifest, stage, access(path, F_OK) ? target : NULL, path,
				     error)
		     : -1;
}
