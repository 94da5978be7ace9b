#include <auxflow/util.h>

/* Fills the hole at @at with @item, or with an ancestor whose key is greater. */
static void settle(struct auxflow_heap *heap, size_t at, struct auxflow_heap_item item)
{
	for (; at && heap->items[(at - 1) / 2].key > item.key; at = (at - 1) / 2)
		heap->items[at] = heap->items[(at - 1) / 2];
	heap->items[at] = item;
}

int auxflow_heap_push(struct auxflow_heap *heap, uint64_t key, void *value)
{
	if (heap->count == heap->capacity &&
	    auxflow_grow(&heap->items, &heap->capacity, heap->count + 1, sizeof(*heap->items)))
		return -1;
	settle(heap, heap->count++, (struct auxflow_heap_item){ key, value });
	return 0;
}

/* Bottom-up: the hole sinks to a leaf, to the right on a tie, and the last item rises from there.
 */
void *auxflow_heap_pop(struct auxflow_heap *heap)
{
	struct auxflow_heap_item *items = heap->items;
	size_t last = --heap->count, hole = 0;
	void *least = items[0].value;

	for (size_t child = 1; child <= last; hole = child, child = 2 * child + 1) {
		if (child < last && items[child + 1].key <= items[child].key)
			child++;
		items[hole] = items[child];
	}
	if (hole != last)
		settle(heap, hole, items[last]);
	return least;
}
