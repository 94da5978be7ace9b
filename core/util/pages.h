/* Large arrays that are written from end to end as soon as they are made. */
#ifndef UTIL_PAGES_H
#define UTIL_PAGES_H

#include <stdlib.h>
#include <sys/mman.h>

#define HUGE_PAGE_SIZE ((size_t)2 << 20)

/* As malloc(), but asks for huge pages, each of which saves 511 page faults. */
static inline void *pages_alloc(size_t size)
{
	if (size < HUGE_PAGE_SIZE)
		return malloc(size);

	void *memory = aligned_alloc(HUGE_PAGE_SIZE, (size + HUGE_PAGE_SIZE - 1) & -HUGE_PAGE_SIZE);

	/* The last part stays in small pages, since little of it may be used. */
	if (memory)
		madvise(memory, size & -HUGE_PAGE_SIZE, MADV_HUGEPAGE);
	return memory;
}

#endif
