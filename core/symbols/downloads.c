#include "symbols/downloads.h"

#include "symbols/image.h"

#include <auxflow/output.h>
#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

/* This is libdebuginfod's, in seconds. */
#define DEFAULT_TIMEOUT 90

/* The words are those of the protocol, and name the files in the cache too. */
static const char *const kind_names[] = {
	[DOWNLOAD_EXECUTABLE] = "executable",
	[DOWNLOAD_DEBUG_FILE] = "debuginfo",
};

/* The library brings some thirty others with it, so it is loaded only when a file is missing. */
struct library {
	__typeof__(debuginfod_begin) *begin;
	__typeof__(debuginfod_end) *end;
	__typeof__(debuginfod_find_executable) *find[AUXFLOW_COUNT(kind_names)];
	__typeof__(debuginfod_set_progressfn) *set_progressfn;
};

struct downloads {
	pthread_mutex_t lock;
	struct auxflow_images *store;
	struct library library;
	debuginfod_client *client;
	struct auxflow_arena arena;
	struct auxflow_table paths; /* all answers so far; a failure is an empty string */
	long timeout;		    /* in seconds; there is none unless it is positive */
	double seconds_left;	    /* for requests that bring no file */
	bool has_given_up, has_warned;
	const char *subject; /* of the request that is under way */
};

/* libdebuginfod passes its callback only the client, and asking that takes a loaded function. */
static _Thread_local struct downloads *under_way;

void downloads_open(struct auxflow_images *store)
{
	const char *servers = getenv(DEBUGINFOD_URLS_ENV_VAR);
	const char *timeout = getenv(DEBUGINFOD_TIMEOUT_ENV_VAR);

	if (!servers || !servers[strspn(servers, " ")])
		return;
	store->downloads = images_check_alloc(store, calloc(1, sizeof(*store->downloads)));
	if (!store->downloads)
		return;

	long seconds = timeout ? strtol(timeout, NULL, 10) : DEFAULT_TIMEOUT;

	pthread_mutex_init(&store->downloads->lock, NULL);
	store->downloads->store = store;
	store->downloads->timeout = seconds;
	store->downloads->seconds_left = seconds > 0 ? (double)seconds : (double)INT32_MAX;
}

void downloads_close(struct auxflow_images *store)
{
	struct downloads *downloads = store->downloads;

	if (!downloads)
		return;
	if (downloads->client)
		downloads->library.end(downloads->client);
	auxflow_table_free(&downloads->paths, NULL);
	auxflow_arena_free(&downloads->arena);
	pthread_mutex_destroy(&downloads->lock);
	free(downloads);
}

static void warn_once(struct downloads *downloads, const char *cause)
{
	if (!downloads->has_warned)
		auxflow_warn("debuginfod: %s; files that are not on this machine may be missing",
			     cause);
	downloads->has_warned = true;
}

static void report_progress(const struct downloads *downloads, const char *subject, long done,
			    long total)
{
	const struct auxflow_image_options *options = &downloads->store->options;

	if (options->download_progress)
		options->download_progress(options->download_argument, subject, (uint64_t)done,
					   (uint64_t)total);
}

/* Until a server has answered with a size, the first number counts rounds and not bytes. */
static int on_progress(debuginfod_client *client, long done, long total)
{
	report_progress(under_way, under_way->subject, total > 0 ? done : 0, total > 0 ? total : 0);
	return 0;
}

static bool start_client(struct downloads *downloads)
{
	struct library *library = &downloads->library;
	/* Its libraries leave handlers for the ends of threads, so it is never unloaded. */
	void *handle = dlopen(DEBUGINFOD_SONAME, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);

	if (!handle) {
		warn_once(downloads, dlerror());
		return false;
	}
	*library = (struct library){
		.begin = dlsym(handle, "debuginfod_begin"),
		.end = dlsym(handle, "debuginfod_end"),
		.find = { [DOWNLOAD_EXECUTABLE] = dlsym(handle, "debuginfod_find_executable"),
			  [DOWNLOAD_DEBUG_FILE] = dlsym(handle, "debuginfod_find_debuginfo") },
		.set_progressfn = dlsym(handle, "debuginfod_set_progressfn"),
	};
	dlclose(handle);
	downloads->client = images_check_alloc(downloads->store, library->begin());
	if (downloads->client)
		library->set_progressfn(downloads->client, on_progress);
	return downloads->client != NULL;
}

static double seconds_since(const struct timespec *start)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)(now.tv_sec - start->tv_sec) + (double)(now.tv_nsec - start->tv_nsec) / 1e9;
}

/* One server of several may refuse at once while another has the files, so only time counts. */
static void note_failure(struct downloads *downloads, int cause, double seconds)
{
	downloads->seconds_left -= seconds;
	downloads->has_given_up = cause == ETIME || downloads->seconds_left <= 0;
	if (downloads->has_given_up)
		warn_once(downloads, "the server is too slow, and is not asked again");
	else if (cause && cause != ENOENT)
		warn_once(downloads, strerror(cause));
}

static void set_timeout(long seconds)
{
	char text[24];

	snprintf(text, sizeof(text), "%ld", seconds);
	setenv(DEBUGINFOD_TIMEOUT_ENV_VAR, text, 1);
}

/*
 * A request may wait only for the time that is left. The library reads its timeout from the
 * environment each time, and newer releases call no function that could end a wait for an answer.
 * Adding a variable would endanger threads that read others, but replacing a value does not.
 */
static int find_in_time(struct downloads *downloads, const char *hex, enum download_kind kind,
			char **path)
{
	bool shortens = downloads->timeout > 0 && getenv(DEBUGINFOD_TIMEOUT_ENV_VAR);

	if (shortens)
		set_timeout((long)(downloads->seconds_left + 0.999));

	int descriptor = downloads->library.find[kind](downloads->client,
						       (const unsigned char *)hex, 0, path);

	if (shortens)
		set_timeout(downloads->timeout);
	return descriptor;
}

/* Returns 0, or the cause of the failure. */
static int ask_servers(struct downloads *downloads, const char *hex, enum download_kind kind,
		       struct path *result)
{
	char *path = NULL;

	under_way = downloads;

	int descriptor = find_in_time(downloads, hex, kind, &path);

	report_progress(downloads, NULL, 0, 0);
	if (descriptor < 0)
		return -descriptor;
	close(descriptor);
	path_format(result, "%s", path ? path : "");
	free(path);
	return 0;
}

/* The library cannot be told to use its cache alone. See debuginfod-client-config(7). */
static void look_in_cache(const char *hex, enum download_kind kind, struct path *result)
{
	static const char *const places[][2] = { { DEBUGINFOD_CACHE_PATH_ENV_VAR, "" },
						 { "HOME", "/.debuginfod_client_cache" },
						 { "XDG_CACHE_HOME", "/debuginfod_client" },
						 { "HOME", "/.cache/debuginfod_client" } };
	struct stat status;

	for (size_t i = 0; i < AUXFLOW_COUNT(places); i++) {
		const char *folder = getenv(places[i][0]);

		if (!folder || !*folder)
			continue;
		path_format(result, "%s%s/%s/%s", folder, places[i][1], hex, kind_names[kind]);
		/* An empty file is how it remembers that no server had one. */
		if (!stat(result->text, &status) && status.st_size)
			return;
	}
	result->text[0] = '\0';
}

/* The library trusts the server. A wrong file is removed, or it would be the answer for days. */
static bool is_right_file(struct downloads *downloads, const char *path,
			  const struct auxflow_build_id *id, enum download_kind kind)
{
	Elf *elf = elf_file_open_compressed(path, &downloads->store->out_of_memory);
	struct auxflow_build_id found =
		elf ? elf_file_build_id(elf) : (struct auxflow_build_id){ 0 };
	bool lacks_code = kind == DOWNLOAD_EXECUTABLE && elf &&
			  elf_file_section(elf, ".text").header.sh_type == SHT_NOBITS;

	elf_end(elf);
	if (build_id_accepts(id, &found) && !lacks_code)
		return true;
	if (!downloads->has_warned)
		auxflow_warn("debuginfod: the %s that it gave for build id %s is not used: it has "
			     "%s%s",
			     kind_names[kind], auxflow_build_id_text(id).digits,
			     lacks_code	  ? "no code"
			     : found.size ? "build id "
					  : "no build id",
			     lacks_code ? "" : auxflow_build_id_text(&found).digits);
	downloads->has_warned = true;
	unlink(path);
	return false;
}

static const char *fetch(struct downloads *downloads, const struct auxflow_build_id *id,
			 enum download_kind kind)
{
	struct auxflow_build_id_text hex = auxflow_build_id_text(id);
	struct path path = { "" };
	struct timespec start;
	int cause = 0;

	if (!downloads->client && !downloads->has_given_up)
		downloads->has_given_up = !start_client(downloads);
	clock_gettime(CLOCK_MONOTONIC, &start);
	if (downloads->has_given_up)
		look_in_cache(hex.digits, kind, &path);
	else
		cause = ask_servers(downloads, hex.digits, kind, &path);
	if (*path.text && is_right_file(downloads, path.text, id, kind))
		return auxflow_arena_string(&downloads->arena, path.text);
	if (!downloads->has_given_up)
		note_failure(downloads, cause, seconds_since(&start));
	return "";
}

/* Old recordings pad an id of 8 or 16 bytes with zeroes, which a server would not know. */
static struct auxflow_build_id without_padding(struct auxflow_build_id id)
{
	static const uint8_t zeroes[sizeof(id.bytes)];

	for (size_t size = 8; size < sizeof(id.bytes); size *= 2)
		if (id.size == sizeof(id.bytes) && !memcmp(id.bytes + size, zeroes, id.size - size))
			id.size = (uint8_t)size;
	return id;
}

const char *downloads_get(struct auxflow_image *image, const struct auxflow_build_id *id,
			  enum download_kind kind)
{
	struct downloads *downloads = image->store->downloads;

	if (!downloads || !id->size)
		return "";

	struct auxflow_build_id wanted = without_padding(*id);
	uint64_t key = auxflow_hash_bytes(kind, wanted.bytes, wanted.size);

	pthread_mutex_lock(&downloads->lock);

	const char *path = auxflow_table_get(&downloads->paths, key);

	if (!path) {
		downloads->subject = image->identity.short_name;
		path = fetch(downloads, &wanted, kind);
		if (!path || auxflow_table_put(&downloads->paths, key, (void *)path))
			images_check_alloc(image->store, NULL);
	}
	pthread_mutex_unlock(&downloads->lock);
	return path ? path : "";
}
