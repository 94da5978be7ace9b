/*
 * Adds up all workers' sums for one page of an image, and walks the code of their ranges. Pages can
 * be read side by side.
 */
#ifndef COUNTS_PAGE_H
#define COUNTS_PAGE_H

#include "counts/sums.h"

struct page {
	struct page_sums *const *parts; /* one for each worker that has any */
	size_t part_count;
	/*
	 * Its three arrays are sorted, and the reader of the page frees them. Ranges and
	 * instructions may begin in an earlier page.
	 */
	struct auxflow_counted_image found;
};

/* Returns 0, or -1 if out of memory. */
int page_read(struct page *page);

#endif
