#include "counts/items.h"

#include "util/search.h"

#include <private/image.h>
#include <stdlib.h>

int compare_images(struct auxflow_image *a, struct auxflow_image *b)
{
	if (a == b || !a || !b)
		return !!a - !!b;

	struct auxflow_build_id one = auxflow_image_build_id(a), other = auxflow_image_build_id(b);
	int order = strcmp(auxflow_image_name(a), auxflow_image_name(b));

	if (!order)
		order = memcmp(&one, &other, sizeof(one));
	if (!order)
		order = COMPARE(auxflow_image_machine_pid(a), auxflow_image_machine_pid(b));
	return order ? order : COMPARE((uintptr_t)a, (uintptr_t)b);
}

static int compare_ranges(const void *left, const void *right)
{
	const struct auxflow_counted_range *a = left, *b = right;

	if (a->start != b->start)
		return COMPARE(a->start, b->start);
	return a->end != b->end ? COMPARE(a->end, b->end) : COMPARE(a->last, b->last);
}

static void add_ranges(void *kept, const void *other)
{
	((struct auxflow_counted_range *)kept)->count +=
		((const struct auxflow_counted_range *)other)->count;
}

static int compare_branches(const void *left, const void *right)
{
	const struct auxflow_counted_branch *a = left, *b = right;

	if (a->from != b->from)
		return COMPARE(a->from, b->from);
	return a->to != b->to ? COMPARE(a->to, b->to) : compare_images(a->to_image, b->to_image);
}

static void add_branches(void *kept, const void *other)
{
	struct auxflow_counted_branch *branch = kept;
	const struct auxflow_counted_branch *more = other;

	branch->count += more->count;
	branch->flags |= more->flags;
}

static int compare_instructions(const void *left, const void *right)
{
	const struct auxflow_counted_instruction *a = left, *b = right;

	return COMPARE(a->address, b->address);
}

static void add_instructions(void *kept, const void *other)
{
	struct auxflow_counted_instruction *instruction = kept;
	const struct auxflow_counted_instruction *more = other;

	instruction->ran += more->ran;
	instruction->taken += more->taken;
	instruction->cycles += more->cycles;
	instruction->time += more->time;
	instruction->flags |= more->flags;
	if (more->length > instruction->length)
		instruction->length = more->length;
}

const struct item_kind counted_ranges = { sizeof(struct auxflow_counted_range), compare_ranges,
					  add_ranges };
const struct item_kind counted_branches = { sizeof(struct auxflow_counted_branch), compare_branches,
					    add_branches };
const struct item_kind counted_instructions = { sizeof(struct auxflow_counted_instruction),
						compare_instructions, add_instructions };

static bool is_sorted(const char *items, size_t count, const struct item_kind *kind)
{
	for (size_t i = 1; i < count; i++, items += kind->size)
		if (kind->compare(items, items + kind->size) > 0)
			return false;
	return true;
}

size_t items_merge(void *items, size_t count, const struct item_kind *kind)
{
	char *kept = items;

	if (!count)
		return 0;
	if (!is_sorted(items, count, kind))
		qsort(items, count, kind->size, kind->compare);
	for (size_t i = 1; i < count; i++) {
		const char *item = (char *)items + i * kind->size;

		if (!kind->compare(kept, item))
			kind->add(kept, item);
		else
			memmove(kept += kind->size, item, kind->size);
	}
	return (size_t)(kept - (char *)items) / kind->size + 1;
}

size_t items_append(void *items, size_t count, const void *more, size_t more_count,
		    const struct item_kind *kind)
{
	char *bytes = items;
	size_t first = count, overlap = 0;

	if (!more_count)
		return count;
	while (first && kind->compare(bytes + (first - 1) * kind->size, more) >= 0)
		first--;
	while (first < count && overlap < more_count &&
	       kind->compare(bytes + (count - 1) * kind->size,
			     (const char *)more + overlap * kind->size) >= 0)
		overlap++;
	memcpy(bytes + count * kind->size, more, overlap * kind->size);
	count = first + items_merge(bytes + first * kind->size, count + overlap - first, kind);
	memcpy(bytes + count * kind->size, (const char *)more + overlap * kind->size,
	       (more_count - overlap) * kind->size);
	return count + more_count - overlap;
}

size_t auxflow_counted_first_instruction(const struct auxflow_counted_image *image,
					 uint64_t address)
{
	return address ? COUNT_UP_TO(image->instructions, image->instruction_count, address,
				     address - 1)
		       : 0;
}

size_t auxflow_counted_first_branch(const struct auxflow_counted_image *image, uint64_t address)
{
	return address ? COUNT_UP_TO(image->branches, image->branch_count, from, address - 1) : 0;
}
