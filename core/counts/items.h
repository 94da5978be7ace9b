/* Sorts, merges and searches the arrays of a counted image. Any thread may call these. */
#ifndef COUNTS_ITEMS_H
#define COUNTS_ITEMS_H

#include <auxflow/counts.h>

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* By name and build id, so that the order is the same in every run. Either may be NULL. */
int compare_images(struct auxflow_image *a, struct auxflow_image *b);

/* A kind of item in the arrays of a counted image. */
struct item_kind {
	size_t size;
	int (*compare)(const void *left, const void *right);
	void (*add)(void *kept, const void *other);
};

extern const struct item_kind counted_ranges, counted_branches, counted_instructions;

/* Sorts the items, adds up equal ones, and returns how many are left. */
size_t items_merge(void *items, size_t count, const struct item_kind *kind);

/*
 * Appends merged items to @count merged ones, which have room for them, and merges those that
 * overlap. Returns their number.
 */
size_t items_append(void *items, size_t count, const void *more, size_t more_count,
		    const struct item_kind *kind);

#endif
