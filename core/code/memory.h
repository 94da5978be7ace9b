/*
 * The memory of a code cache. Following blocks misses the TLB more often than anything else does,
 * so all workers take theirs from a few huge pages. It is freed only all at once.
 */
#ifndef CODE_MEMORY_H
#define CODE_MEMORY_H

#include <auxflow/base.h>
#include <pthread.h>

/* Any thread may take from it. It starts as zeroes, with its lock initialised. */
struct code_pages {
	pthread_mutex_t lock;
	struct code_mapping *last;
	char *next, *end;
	_Atomic size_t size;
};

/* One worker's share. */
struct code_memory {
	struct code_pages *pages;
	char *next, *end;
};

/* These return zeroes, or NULL. The first aligns them to a cache line, and the second to 8 bytes.
 */
void *code_pages_take(struct code_pages *pages, size_t size);
void *code_alloc(struct code_memory *memory, size_t size);
void *code_copy(struct code_memory *memory, const void *data, size_t size);

void code_pages_free(struct code_pages *pages);

#endif
