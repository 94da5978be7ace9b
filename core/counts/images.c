#include "counts/images.h"

#include "counts/items.h"

#include <stdlib.h>

int counted_images_add(struct counted_images *images, const struct sums *sums)
{
	if (auxflow_grow(&images->parts, &images->part_capacity,
			 images->part_count + sums->page_count, sizeof(void *)))
		return -1;
	for (struct page_sums *page = sums->pages; page; page = page->next)
		images->parts[images->part_count++] = page;
	return 0;
}

static int by_image_and_page(const void *left, const void *right)
{
	const struct page_sums *a = *(struct page_sums *const *)left;
	const struct page_sums *b = *(struct page_sums *const *)right;

	return a->image != b->image ? compare_images(a->image, b->image)
				    : COMPARE(a->number, b->number);
}

static bool starts_image(const struct counted_images *images, size_t part)
{
	return !part || images->parts[part]->image != images->parts[part - 1]->image;
}

int counted_images_list(struct counted_images *images)
{
	struct code_place place = { 0 };
	size_t count = 0;

	if (images->part_count)
		qsort(images->parts, images->part_count, sizeof(void *), by_image_and_page);
	for (size_t i = 0; i < images->part_count; i++)
		count += starts_image(images, i);
	if (!(images->items = calloc(count + 1, sizeof(*images->items))))
		return -1;
	for (size_t i = 0; i < images->part_count; i++) {
		const struct page_sums *part = images->parts[i];

		if (starts_image(images, i)) {
			images->count++;
			place = part->place;
		}
		keep_earlier_place(&place, &part->place);

		struct auxflow_counted_image *image = &images->items[images->count - 1];

		*image = (struct auxflow_counted_image){ part->image, place.space, place.map,
							 .is_wanted = image->is_wanted ||
								      part->is_wanted };
	}
	return 0;
}

static int list_chosen_pages(struct counted_images *images)
{
	size_t begun = 0;

	images->pages = calloc(images->part_count + 1, sizeof(*images->pages));
	images->first_pages = calloc(images->count + 1, sizeof(*images->first_pages));
	if (!images->pages || !images->first_pages)
		return -1;
	for (size_t i = 0; i < images->part_count; i++) {
		struct page_sums **part = &images->parts[i];

		if (starts_image(images, i))
			images->first_pages[begun++] = images->page_count;
		if (!images->items[begun - 1].is_chosen)
			continue;
		if (starts_image(images, i) || part[0]->number != part[-1]->number)
			images->pages[images->page_count++].parts = part;
		images->pages[images->page_count - 1].part_count++;
	}
	images->first_pages[begun] = images->page_count;
	return 0;
}

static int read_page(void *argument, size_t index, unsigned worker, struct auxflow_error *error)
{
	struct counted_images *images = argument;

	return page_read(&images->pages[index]) ? auxflow_out_of_memory(error) : 0;
}

static void free_arrays(struct auxflow_counted_image *image)
{
	free(image->ranges);
	free(image->branches);
	free(image->instructions);
	*image = (struct auxflow_counted_image){ 0 };
}

static bool make_arrays(struct auxflow_counted_image *image, const struct page *page,
			const struct page *end)
{
	size_t ranges = 1, branches = 1, instructions = 1;

	for (; page < end; page++) {
		ranges += page->found.range_count;
		branches += page->found.branch_count;
		instructions += page->found.instruction_count;
	}
	image->ranges = malloc(ranges * sizeof(*image->ranges));
	image->branches = malloc(branches * sizeof(*image->branches));
	image->instructions = malloc(instructions * sizeof(*image->instructions));
	return image->ranges && image->branches && image->instructions;
}

static void append_branches(struct auxflow_counted_image *image, const struct page *page,
			    size_t first, size_t end)
{
	if (first < end)
		image->branch_count =
			items_append(image->branches, image->branch_count,
				     page->found.branches + first, end - first, &counted_branches);
}

static int join_pages(void *argument, size_t index, unsigned worker, struct auxflow_error *error)
{
	struct counted_images *images = argument;
	struct auxflow_counted_image *image = &images->items[index];
	struct page *first = &images->pages[images->first_pages[index]];
	struct page *end = &images->pages[images->first_pages[index + 1]];

	if (!make_arrays(image, first, end))
		return auxflow_out_of_memory(error);
	/* Each page begins with the branches from other images, and so does the whole. */
	for (const struct page *page = first; page < end; page++)
		append_branches(image, page, 0, auxflow_counted_first_branch(&page->found, 1));
	for (struct page *page = first; page < end; page++) {
		struct auxflow_counted_image *found = &page->found;

		append_branches(image, page, auxflow_counted_first_branch(found, 1),
				found->branch_count);
		image->range_count = items_append(image->ranges, image->range_count, found->ranges,
						  found->range_count, &counted_ranges);
		image->instruction_count = items_append(
			image->instructions, image->instruction_count, found->instructions,
			found->instruction_count, &counted_instructions);
		free_arrays(found);
	}
	return 0;
}

int counted_images_read(struct counted_images *images, struct auxflow_session *session,
			struct auxflow_error *error)
{
	if (list_chosen_pages(images))
		return auxflow_out_of_memory(error);
	if (auxflow_parallel_for(session, images->page_count, read_page, images, error))
		return -1;
	return auxflow_parallel_for(session, images->count, join_pages, images, error);
}

void counted_images_free(struct counted_images *images)
{
	for (size_t i = 0; i < images->page_count; i++)
		free_arrays(&images->pages[i].found);
	for (size_t i = 0; i < images->count; i++)
		free_arrays(&images->items[i]);
	free(images->items);
	free(images->parts);
	free(images->pages);
	free(images->first_pages);
}
