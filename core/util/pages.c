#include <private/pages.h>
#include <string.h>
#include <sys/mman.h>

#define HUGE_PAGE ((size_t)2 << 20)
/* A short trace needs less than this, and is spared the cost of clearing a huge page. */
#define SMALL_START ((size_t)256 << 10)
#define SHARE ((size_t)16 << 10)
#define CACHE_LINE ((size_t)64)

struct auxflow_page_mapping {
	struct auxflow_page_mapping *earlier;
	void *start;
	size_t size;
};

static size_t round_up(size_t size, size_t unit)
{
	return (size + unit - 1) & ~(unit - 1);
}

/* Aligning leaves at least a page unused at the end, which is what may be read there. */
static bool add_mapping(struct auxflow_pages *pages, size_t wanted)
{
	size_t unit = pages->last || wanted > SMALL_START / 2 ? HUGE_PAGE : SMALL_START;
	size_t size = round_up(wanted + CACHE_LINE, unit);
	char *start =
		mmap(NULL, size + unit, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (start == MAP_FAILED)
		return false;

	char *aligned = start + (-(uintptr_t)start & (unit - 1));
	struct auxflow_page_mapping *mapping = (struct auxflow_page_mapping *)aligned;

	if (unit == HUGE_PAGE)
		madvise(aligned, size, MADV_HUGEPAGE);
	*mapping = (struct auxflow_page_mapping){ pages->last, start, size + unit };
	pages->last = mapping;
	pages->next = aligned + CACHE_LINE;
	pages->end = aligned + size;
	pages->size += size;
	return true;
}

void *auxflow_pages_take(struct auxflow_pages *pages, size_t size)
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

void *auxflow_share_take(struct auxflow_share *share, size_t size)
{
	size = round_up(size, sizeof(uint64_t));
	if (size > SHARE / 8)
		return auxflow_pages_take(share->pages, size);
	if ((uintptr_t)share->end - (uintptr_t)share->next < size) {
		char *start = auxflow_pages_take(share->pages, SHARE);

		if (!start)
			return NULL;
		share->next = start;
		share->end = start + SHARE;
	}
	share->next += size;
	return share->next - size;
}

void *auxflow_share_copy(struct auxflow_share *share, const void *data, size_t size)
{
	void *copy = auxflow_share_take(share, size);

	return copy ? memcpy(copy, data, size) : NULL;
}

void auxflow_pages_free(struct auxflow_pages *pages)
{
	while (pages->last) {
		struct auxflow_page_mapping mapping = *pages->last;

		munmap(mapping.start, mapping.size);
		pages->last = mapping.earlier;
	}
	pthread_mutex_destroy(&pages->lock);
}
