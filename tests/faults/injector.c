/*
 * Preloaded into auxflow, this counts the allocations, mappings and threads that main() asks for,
 * libraries included, and causes a fault at number FAULT_AT:
 *
 *     FAULT=once     it fails
 *     FAULT=onwards  it and all later ones fail
 *     FAULT=shrink   the file FAULT_FILE is cut to FAULT_SIZE bytes
 *     FAULT=full     from the start, no file can grow beyond FAULT_SIZE bytes
 *     FAULT=count    nothing happens, and the total goes to standard error
 *
 * The C library's interface leaves no place for state but globals.
 */
#include <auxflow/base.h>
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

/* The definition that this file's hides, found on first use. */
#define NEXT(name)                                                                                 \
	({                                                                                         \
		static __typeof__(name) *next;                                                     \
		next ? next : (next = dlsym(RTLD_NEXT, #name));                                    \
	})

typedef int main_function(int argc, char **argv, char **environment);

static main_function *real_main;
static const char *fault; /* NULL while nothing is counted */
static unsigned long fault_at;
static atomic_ulong requests;
static _Thread_local bool is_spared __attribute__((tls_model("initial-exec")));

static unsigned long number_in(const char *variable)
{
	const char *value = getenv(variable);

	return value ? strtoul(value, NULL, 10) : 0;
}

static void shrink(void)
{
	const char *path = getenv("FAULT_FILE");

	if (!path || truncate(path, (off_t)number_in("FAULT_SIZE")))
		abort();
}

static bool fails(void)
{
	const char *kind = is_spared ? NULL : fault;
	unsigned long number = kind ? requests++ : 0;

	if (!kind || number < fault_at)
		return false;
	if (number == fault_at && !strcmp(kind, "shrink"))
		shrink();
	if (strcmp(kind, "onwards") && (strcmp(kind, "once") || number > fault_at))
		return false;
	errno = ENOMEM;
	return true;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
AUXFLOW_API void *malloc(size_t size)
{
	return fails() ? NULL : NEXT(malloc)(size);
}

AUXFLOW_API void *calloc(size_t count, size_t size)
{
	return fails() ? NULL : NEXT(calloc)(count, size);
}

AUXFLOW_API void *realloc(void *memory, size_t size)
{
	return fails() ? NULL : NEXT(realloc)(memory, size);
}

AUXFLOW_API void *reallocarray(void *memory, size_t count, size_t size)
{
	size_t total;

	return __builtin_mul_overflow(count, size, &total) ? NULL : realloc(memory, total);
}

AUXFLOW_API void *aligned_alloc(size_t alignment, size_t size)
{
	return fails() ? NULL : NEXT(aligned_alloc)(alignment, size);
}

AUXFLOW_API void *mmap(void *address, size_t size, int access, int flags, int file, off_t offset)
{
	return fails() ? MAP_FAILED : NEXT(mmap)(address, size, access, flags, file, offset);
}

AUXFLOW_API int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
			       void *(*start)(void *), void *argument)
{
	return fails() ? EAGAIN : NEXT(pthread_create)(thread, attributes, start, argument);
}

/* Sanitizers call this in each new thread, and cannot bear a failure. */
AUXFLOW_API int pthread_getattr_np(pthread_t thread, pthread_attr_t *attributes)
{
	is_spared = true;

	int result = NEXT(pthread_getattr_np)(thread, attributes);

	is_spared = false;
	return result;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

/* Returns the limit that held before. */
static rlim_t limit_file_size(rlim_t size)
{
	struct rlimit old;

	if (getrlimit(RLIMIT_FSIZE, &old) ||
	    setrlimit(RLIMIT_FSIZE, &(struct rlimit){ size, old.rlim_max }))
		abort();
	return old.rlim_cur;
}

static int counted_main(int argc, char **argv, char **environment)
{
	const char *kind = getenv("FAULT");
	bool fills_disk = kind && !strcmp(kind, "full");
	rlim_t usual_limit = fills_disk ? limit_file_size(number_in("FAULT_SIZE")) : 0;

	fault_at = number_in("FAULT_AT");
	fault = kind;

	int status = real_main(argc, argv, environment);

	fault = NULL;
	if (fills_disk)
		limit_file_size(usual_limit);
	if (kind && !strcmp(kind, "count"))
		fprintf(stderr, "requests: %lu\n", (unsigned long)requests);
	return status;
}

int __libc_start_main(main_function *start, int argc, char **argv, void *init, void *fini,
		      void *loader_fini, void *stack_end);

AUXFLOW_API int __libc_start_main(main_function *start, int argc, char **argv, void *init,
				  void *fini, void *loader_fini, void *stack_end)
{
	real_main = start;
	return NEXT(__libc_start_main)(counted_main, argc, argv, init, fini, loader_fini,
				       stack_end);
}
