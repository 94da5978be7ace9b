#include <auxflow/util.h>
#include <stdlib.h>

int auxflow_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
	if (wanted <= *capacity)
		return 0;

	size_t larger = wanted / 2 < *capacity ? 2 * *capacity : wanted;
	void *array;

	if (larger < 8)
		larger = 8;
	memcpy(&array, items, sizeof(array));
	array = reallocarray(array, larger, item_size);
	if (!array)
		return -1;
	memcpy(items, &array, sizeof(array));
	*capacity = larger;
	return 0;
}

void *auxflow_alloc_written(size_t count, size_t item_size)
{
	const size_t page = 4096;
	char *memory = calloc(count, item_size);

	for (size_t i = 0; memory && i < count * item_size; i += page)
		((volatile char *)memory)[i] = 0;
	return memory;
}
