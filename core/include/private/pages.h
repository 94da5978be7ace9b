/*
 * The memory of a cache that all threads share, such as that of code or of text. Following a
 * cache's pointers misses the TLB more often than anything else does, so it lies in a few huge
 * pages. It is freed only all at once.
 */
#ifndef PRIVATE_PAGES_H
#define PRIVATE_PAGES_H

#include <auxflow/base.h>
#include <private/export.h>
#include <pthread.h>

/* So many bytes after the end of anything that was taken may be read. */
#define PAGES_OVERREAD 4096

/* Any thread may take from it. It starts as zeroes, with its lock initialised. */
struct auxflow_pages {
	pthread_mutex_t lock;
	struct auxflow_page_mapping *last;
	char *next, *end;
	_Atomic size_t size;
};

/* What one thread has taken for itself, so that it seldom needs the lock. */
struct auxflow_share {
	struct auxflow_pages *pages;
	char *next, *end;
};

/* These return zeroes, or NULL. The first aligns to a cache line, and the second to 8 bytes. */
AUXFLOW_PRIVATE void *auxflow_pages_take(struct auxflow_pages *pages, size_t size);
AUXFLOW_PRIVATE void *auxflow_share_take(struct auxflow_share *share, size_t size);
AUXFLOW_PRIVATE void *auxflow_share_copy(struct auxflow_share *share, const void *data,
					 size_t size);

AUXFLOW_PRIVATE void auxflow_pages_free(struct auxflow_pages *pages);

#endif
