#include "selection.h"

#include <stdlib.h>

#define SPARE_ROOM 16

int most_merit_first(const void *left, const void *right)
{
	const struct timed_call *a = left, *b = right;

	if (a->merit != b->merit)
		return a->merit > b->merit ? -1 : 1;
	if (a->start != b->start)
		return a->start < b->start ? -1 : 1;
	return (a->thread > b->thread) - (a->thread < b->thread);
}

bool selection_add(struct selection *selection, const struct timed_call *call, size_t most)
{
	/* Under a coarse clock, most calls tie with the last one that was kept. */
	if (!most ||
	    (selection->sorted == most && most_merit_first(call, &selection->items[most - 1]) > 0))
		return true;
	if (auxflow_grow(&selection->items, &selection->capacity, selection->count + 1,
			 sizeof(*call)))
		return false;
	selection->items[selection->count++] = *call;
	if (selection->count >= 2 * most + SPARE_ROOM)
		selection_trim(selection, most);
	return true;
}

void selection_trim(struct selection *selection, size_t most)
{
	if (selection->count > selection->sorted)
		qsort(selection->items, selection->count, sizeof(*selection->items),
		      most_merit_first);
	while (selection->count > most)
		section_list_free(&selection->items[--selection->count].sections);
	selection->sorted = selection->count;
	if (most && selection->count == most)
		selection->floor = selection->items[most - 1].merit;
}

void selection_free(struct selection *selection)
{
	selection->sorted = selection->count;
	selection_trim(selection, 0);
	free(selection->items);
}
