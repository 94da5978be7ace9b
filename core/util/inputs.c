/*
 * This list belongs to the process, as its file descriptors do, and not to a session. Files are
 * read before there is one, and auxflow_output_open() is given none.
 */
#include "util/inputs.h"

#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <unistd.h>

static struct {
	pthread_mutex_t lock;
	struct auxflow_table paths; /* by identity_of() */
	struct auxflow_arena arena;
	atomic_bool are_private, are_incomplete;
} inputs = { .lock = PTHREAD_MUTEX_INITIALIZER };

static bool examine(int descriptor, const char *path, struct statx *status)
{
	return statx(descriptor, path, descriptor == AT_FDCWD ? 0 : AT_EMPTY_PATH,
		     STATX_TYPE | STATX_MODE | STATX_INO | STATX_SIZE | STATX_BTIME | STATX_MTIME,
		     status) == 0;
}

/* The time of birth tells a file from a deleted one whose inode it was given. */
static uint64_t identity_of(const struct statx *status)
{
	bool has_birth = status->stx_mask & STATX_BTIME;
	const uint64_t parts[] = { status->stx_dev_major, status->stx_dev_minor, status->stx_ino,
				   has_birth ? (uint64_t)status->stx_btime.tv_sec : 0,
				   has_birth ? status->stx_btime.tv_nsec : 0 };

	return auxflow_hash_bytes(0, parts, sizeof(parts));
}

static void add(uint64_t identity, const char *path)
{
	if (auxflow_table_get(&inputs.paths, identity))
		return;

	char *copy = auxflow_arena_string(&inputs.arena, path);

	if (!copy || auxflow_table_put(&inputs.paths, identity, copy))
		inputs.are_incomplete = true;
}

void auxflow_protect_input(const char *path, uint32_t flags)
{
	bool is_recording = flags & AUXFLOW_INPUT_RECORDING;
	bool is_standard = is_recording && strcmp(path, "-") == 0;
	struct statx status;

	if (!examine(is_standard ? STDIN_FILENO : AT_FDCWD, is_standard ? "" : path, &status))
		return;
	pthread_mutex_lock(&inputs.lock);
	if (is_recording && !(status.stx_mode & (S_ISDIR(status.stx_mode) ? S_IXOTH : S_IROTH)))
		inputs.are_private = true;
	if (S_ISREG(status.stx_mode) || S_ISBLK(status.stx_mode))
		add(identity_of(&status), is_standard ? "on standard input" : path);
	pthread_mutex_unlock(&inputs.lock);
}

bool inputs_protect_file(const char *path, struct statx *status)
{
	if (!examine(AT_FDCWD, path, status))
		return false;
	pthread_mutex_lock(&inputs.lock);
	if (S_ISREG(status->stx_mode))
		add(identity_of(status), path);
	pthread_mutex_unlock(&inputs.lock);
	return true;
}

static int note_loaded(struct dl_phdr_info *loaded, size_t size, void *argument)
{
	auxflow_protect_input(*loaded->dlpi_name ? loaded->dlpi_name : "/proc/self/exe", 0);
	return 0;
}

void inputs_note_loaded_code(void)
{
	dl_iterate_phdr(note_loaded, NULL);
}

int inputs_refuse(int descriptor, const char *path, const char *output_name,
		  struct auxflow_error *error)
{
	struct statx status;

	if (!examine(descriptor, path, &status))
		return 0;
	pthread_mutex_lock(&inputs.lock);

	const char *input = auxflow_table_get(&inputs.paths, identity_of(&status));

	pthread_mutex_unlock(&inputs.lock);
	if (!input)
		return 0;
	return auxflow_fail(error, "%s: it is the same file as the input %s; write to another",
			    output_name, input);
}

int inputs_check(struct auxflow_error *error)
{
	return inputs.are_incomplete ? auxflow_out_of_memory(error) : 0;
}

bool inputs_are_private(void)
{
	return inputs.are_private;
}
