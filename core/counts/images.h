/* Gathers the workers' sums by image and page, and fills in the images that a plugin chooses. */
#ifndef COUNTS_IMAGES_H
#define COUNTS_IMAGES_H

#include "counts/page.h"

/* All zeroes is empty. */
struct counted_images {
	struct auxflow_counted_image *items;
	size_t count;
	struct page_sums **parts; /* of all workers */
	size_t part_count, part_capacity;
	struct page *pages; /* of the chosen images, in their order */
	size_t page_count;
	size_t *first_pages; /* for each image, and one beyond */
};

/* Both return 0, or -1 if out of memory. Add all sums, which must stay, and then list. */
int counted_images_add(struct counted_images *images, const struct sums *sums);
int counted_images_list(struct counted_images *images);

int counted_images_read(struct counted_images *images, struct auxflow_session *session,
			struct auxflow_error *error);
void counted_images_free(struct counted_images *images);

#endif
