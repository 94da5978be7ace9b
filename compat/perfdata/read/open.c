/* Finds out what a path is (a file, a directory or a pipe) and opens all of it. */
#include "perfdata/directory.h"
#include "perfdata/read/catalog.h"
#include "perfdata/read/tracing.h"

#include <auxflow/output.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <private/host.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
	DIRECTORY_VERSION = 1
};

static int fail_with_errno(struct auxflow_error *error)
{
	return auxflow_fail(error, "%s", strerror(errno));
}

static int add_file(struct catalog *catalog, const char *path, int descriptor, size_t size,
		    struct auxflow_error *error)
{
	if (auxflow_grow(&catalog->files, &catalog->file_capacity, catalog->file_count + 1,
			 sizeof(*catalog->files)) < 0)
		return auxflow_out_of_memory(error);

	struct mapping *file = &catalog->files[catalog->file_count];

	file->path = path;
	if (mapping_open(file, descriptor, size, error) < 0)
		return -1;
	catalog->file_count++;
	return 0;
}

/* Returns 1, or 0 if the member is empty or not a plain file. */
static int add_member(struct catalog *catalog, const char *name, struct auxflow_error *error)
{
	size_t size = strlen(catalog->recording.directory) + strlen(name) + sizeof("/");
	char *path = auxflow_arena_alloc(&catalog->arena, size);
	struct stat status;
	int result = 0;

	if (!path)
		return auxflow_out_of_memory(error);
	snprintf(path, size, "%s/%s", catalog->recording.directory, name);
	/* Merely opening a device can act on it. */
	if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
		return 0;

	int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	if (descriptor < 0 || fstat(descriptor, &status) < 0)
		result = fail_with_errno(error);
	else if (S_ISREG(status.st_mode) && status.st_size)
		result = add_file(catalog, path, descriptor, status.st_size, error) < 0 ? -1 : 1;
	if (result > 0 && catalog->file_count == 1)
		catalog->modified = status.st_mtime;
	if (descriptor >= 0)
		close(descriptor);
	return result < 0 ? auxflow_fail_in(error, name) : result;
}

/* They stay in the directory's own order, because in perf that decides between equal times. */
static int add_thread_files(struct catalog *catalog, struct auxflow_error *error)
{
	struct bytes format = catalog_feature(catalog, PERFDATA_DIRECTORY_FORMAT);
	uint64_t version = bytes_u64(&format);
	int result = 0;

	if (!catalog->recording.directory || (!version && !catalog->late_error))
		return 0;
	if (version > DIRECTORY_VERSION)
		return auxflow_fail(error, "its directory format is newer than this program");

	DIR *directory = opendir(catalog->recording.directory);

	if (!directory)
		return fail_with_errno(error);
	for (struct dirent *entry; result >= 0 && (entry = readdir(directory));)
		if (strncmp(entry->d_name, "data.", strlen("data.")) == 0)
			result = add_member(catalog, entry->d_name, error);
	closedir(directory);
	return result < 0 ? -1 : 0;
}

/* The first 16 bytes tell the byte order, and whether the rest is laid out as a pipe. */
static int identify(struct catalog *catalog, const uint8_t *start, size_t size,
		    struct auxflow_error *error)
{
	struct bytes bytes = { .at = start, .left = size };
	uint64_t magic = bytes_u64(&bytes), header_size = bytes_u64(&bytes);
	bool is_old = size >= sizeof(magic) && memcmp(start, FORMAT_OLD_MAGIC, sizeof(magic)) == 0;

	if (!size)
		return auxflow_fail(error, "it is empty");
	if (!is_old && magic != FORMAT_MAGIC && magic != __builtin_bswap64(FORMAT_MAGIC))
		return auxflow_fail(error, "not a perf.data file");
	if (bytes.failed)
		return auxflow_fail(error, "cut short inside its header");
	catalog->has_old_magic = is_old;
	catalog->swapped = is_old ? header_size > UINT32_MAX : magic != FORMAT_MAGIC;
	if (catalog->swapped)
		header_size = __builtin_bswap64(header_size);
	catalog->recording.is_pipe = header_size == FORMAT_PIPE_HEADER_SIZE;
	return 0;
}

static int open_mapped(struct catalog *catalog, struct auxflow_error *error)
{
	size_t size = catalog->files->size;

	if (identify(catalog, catalog->files->bytes, size, error) < 0)
		return -1;
	if (!catalog->recording.is_pipe) {
		if (catalog_read_header(catalog, error) < 0)
			return -1;
		catalog->recording.has_aux_index =
			catalog->features[PERFDATA_AUXTRACE].bytes || catalog->late_error;
		return add_thread_files(catalog, error);
	}
	catalog->records =
		(struct file_section){ FORMAT_PIPE_HEADER_SIZE, size - FORMAT_PIPE_HEADER_SIZE };
	return 0;
}

static int open_stream(struct catalog *catalog, struct auxflow_error *error)
{
	uint8_t start[FORMAT_PIPE_HEADER_SIZE];
	size_t size = 0;

	while (size < sizeof(start)) {
		ssize_t count = read(catalog->descriptor, start + size, sizeof(start) - size);

		if (count == 0)
			break;
		if (count < 0 && errno != EINTR)
			return fail_with_errno(error);
		size += count > 0 ? (size_t)count : 0;
	}
	if (identify(catalog, start, size, error) < 0)
		return -1;
	if (!catalog->recording.is_pipe)
		return auxflow_fail(error,
				    "this recording cannot be read from a pipe, since it was "
				    "not written to one: name its file instead");
	catalog->records.offset = size;
	return 0;
}

/* An empty file has nothing to lose, and is what a shell makes for standard output. */
static int note_member(void *argument, const char *path, bool is_perfs)
{
	struct stat status;

	if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && (is_perfs || status.st_size))
		auxflow_protect_input(path, is_perfs ? AUXFLOW_INPUT_RECORDING : 0);
	return 0;
}

static int open_directory(struct catalog *catalog, struct auxflow_error *error)
{
	directory_visit(catalog->recording.path, true, note_member, NULL);
	catalog->recording.directory = catalog->recording.path;

	int result = add_member(catalog, "data", error);

	if (result == 0)
		return auxflow_fail(error, "data: it is empty, or not a plain file");
	return result < 0 ? -1 : open_mapped(catalog, error);
}

static int open_path(struct catalog *catalog, struct auxflow_error *error)
{
	const char *path = catalog->recording.path;
	struct stat status;

	catalog->descriptor = strcmp(path, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
						     : open(path, O_RDONLY | O_CLOEXEC);
	if (catalog->descriptor < 0 || fstat(catalog->descriptor, &status) < 0)
		return fail_with_errno(error);
	auxflow_protect_input(path, AUXFLOW_INPUT_RECORDING);
	catalog->modified = status.st_mtime;
	if (S_ISDIR(status.st_mode))
		return open_directory(catalog, error);
	if (!S_ISREG(status.st_mode) || !status.st_size || lseek(catalog->descriptor, 0, SEEK_CUR))
		return open_stream(catalog, error);
	if (add_file(catalog, path, catalog->descriptor, status.st_size, error) < 0)
		return -1;
	return open_mapped(catalog, error);
}

struct catalog *catalog_open(const char *path, const struct perfdata_options *options,
			     struct auxflow_error *error)
{
	struct catalog *catalog = calloc(1, sizeof(*catalog));

	if (!catalog) {
		auxflow_out_of_memory(error);
		return NULL;
	}
	atomic_init(&catalog->readers, 1);
	pthread_mutex_init(&catalog->lock, NULL);
	catalog->descriptor = -1;
	if (options)
		catalog->options = *options;
	catalog->recording.path = auxflow_arena_string(&catalog->arena, path);
	if ((catalog->recording.path ? open_path(catalog, error) : auxflow_out_of_memory(error)) ==
	    0)
		return catalog;
	catalog_put(catalog);
	return NULL;
}

void catalog_put(struct catalog *catalog)
{
	if (atomic_fetch_sub(&catalog->readers, 1) > 1)
		return;
	if (catalog->descriptor >= 0)
		close(catalog->descriptor);
	for (size_t i = 0; i < catalog->file_count; i++)
		mapping_close(&catalog->files[i]);
	free(catalog->files);
	tracing_free(catalog->tracing);
	auxflow_table_free(&catalog->cgroups, NULL);
	auxflow_table_free(&catalog->aux_copies, free);
	auxflow_arena_free(&catalog->arena);
	pthread_mutex_destroy(&catalog->lock);
	free(catalog);
}
