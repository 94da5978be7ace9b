#include "code/memory.h"

#include <string.h>
#include <sys/mman.h>

#define HUGE_PAGE ((size_t)2 << 20)
/* A short trace needs less than this, and is spared the cost of clearing a huge page. */
#define SMALL_START ((size_t)256 << 10)
#define SHARE ((size_t)16 << 10)
#define CACHE_LINE ((size_t)64)

struct code_mapping {
	struct code_mapping *earlier;
	void *start;
	size_t size;
};

static size_t round_up(size_t size, size_t unit)
{
	return (size + unit - 1) & ~(unit - 1);
}

/* What is mapped only for the sake of alignment is never touched. */
static bool add_mapping(struct code_pages *pages, size_t wanted)
{
	size_t unit = pages->last || wanted > SMALL_START / 2 ? HUGE_PAGE : SMALL_START;
	size_t size = round_up(wanted + CACHE_LINE, unit);
	char *start =
		mmap(NULL, size + unit, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (start == MAP_FAILED)
		return false;

	char *aligned = start + (-(uintptr_t)start & (unit - 1));
	struct code_mapping *mapping = (struct code_mapping *)aligned;

	if (unit == HUGE_PAGE)
		madvise(aligned, size, MADV_HUGEPAGE);
	*mapping = (struct code_mapping){ pages->last, start, size + unit };
	pages->last = mapping;
	pages->next = aligned + CACHE_LINE;
	pages->end = aligned + size;
	pages->size += size;
	return true;
}

void *code_pages_take(struct code_pages *pages, size_t size)
{
	char *taken = NULL;

	size = round_up(size, CACHE_LINE);
	pthread_mutex_lock(&pages->lock);
	if ((uintptr_t)pages->end - (uintptr_t)pages->next >= size || add_mapping(pages, size)) {
		taken = pages->next;
		pages->next += size;
	}
	pthread_mutex_unlock(&pages->lock);
	return taken;
}

void *code_alloc(struct code_memory *memory, size_t size)
{
	size = round_up(size, sizeof(uint64_t));
	if (size > SHARE / 8)
		return code_pages_take(memory->pages, size);
	if ((uintptr_t)memory->end - (uintptr_t)memory->next < size) {
		char *share = code_pages_take(memory->pages, SHARE);

		if (!share)
			return NULL;
		memory->next = share;
		memory->end = share + SHARE;
	}
	memory->next += size;
	return memory->next - size;
}

void *code_copy(struct code_memory *memory, const void *data, size_t size)
{
	void *copy = code_alloc(memory, size);

	return copy ? memcpy(copy, data, size) : NULL;
}

void code_pages_free(struct code_pages *pages)
{
	while (pages->last) {
		struct code_mapping mapping = *pages->last;

		munmap(mapping.start, mapping.size);
		pages->last = mapping.earlier;
	}
	pthread_mutex_destroy(&pages->lock);
}
