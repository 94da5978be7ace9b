#include "perfdata/read/mapping.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
	SMALLEST_SWEEP = 4 << 20,
	/* A sweep walks the page tables of the whole file, so a huge one is swept less often. */
	MOST_SWEEPS = 1024,
};

int mapping_open(struct mapping *mapping, int descriptor, size_t size, struct auxflow_error *error)
{
	void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
	struct stat status;

	if (bytes == MAP_FAILED)
		return auxflow_fail(error, "cannot map it: %s", strerror(errno));
	mapping->bytes = bytes;
	mapping->size = size;
	mapping->inode = fstat(descriptor, &status) ? 0 : status.st_ino;
	atomic_init(&mapping->used, 0);
	return 0;
}

void mapping_close(struct mapping *mapping)
{
	if (mapping->bytes)
		munmap((void *)mapping->bytes, mapping->size);
	mapping->bytes = NULL;
}

bool mapping_has_shrunk(const struct mapping *mapping)
{
	struct stat status;

	return !(strcmp(mapping->path, "-") ? stat(mapping->path, &status)
					    : fstat(STDIN_FILENO, &status)) &&
	       status.st_ino == mapping->inode && (size_t)status.st_size < mapping->size;
}

/*
 * Dropping exact ranges would leak: the kernel maps the neighbours of a touched page again. So all
 * pages go now and then, and the few still in use come back from the page cache.
 */
void mapping_note_use(struct mapping *mapping, size_t size)
{
	size_t used = atomic_fetch_add_explicit(&mapping->used, size, memory_order_relaxed) + size;

	if (used < SMALLEST_SWEEP || used < mapping->size / MOST_SWEEPS)
		return;
	atomic_store_explicit(&mapping->used, 0, memory_order_relaxed);
	madvise((void *)mapping->bytes, mapping->size, MADV_DONTNEED);
}
