#include "symbols/table/index.h"

#include "util/numbers.h"

#include <auxflow/util.h>
#include <stdlib.h>

static bool list_symbols(struct symbol_index *index, struct symbol *root)
{
	uint64_t reach = 0; /* the end of all earlier symbols; an empty one holds its own address */
	size_t capacity = 0;

	for (struct symbol *symbol = symbol_tree_first(root), *next; symbol; symbol = next) {
		uint64_t start = symbol->range.start, end = symbol->range.end;

		next = symbol_tree_next(symbol);
		if (reach <= start && start < end && (!next || end <= next->range.start)) {
			if (auxflow_grow(&index->entries, &capacity, index->count + 1,
					 sizeof(*index->entries)))
				return false;
			index->entries[index->count++] = (struct indexed_symbol){ start, symbol };
		}
		end += end == start;
		reach = end > reach ? end : reach;
	}
	return index->count && index->count < UINT32_MAX;
}

void symbol_index_build(struct symbol_index *index, struct symbol *root)
{
	if (!list_symbols(index, root))
		return;

	const struct indexed_symbol *entries = index->entries;
	uint64_t span = entries[index->count - 1].start - entries[0].start;
	uint32_t last = 0;

	while (span >> index->shift > index->count)
		index->shift++;
	index->bucket_count = (span >> index->shift) + 1;
	index->buckets = malloc((index->bucket_count + 1) * sizeof(*index->buckets));
	if (!index->buckets)
		return;
	for (uint64_t i = 0; i < index->bucket_count; i++) {
		while (last + 1 < index->count &&
		       entries[last + 1].start - entries[0].start <= i << index->shift)
			last++;
		index->buckets[i] = last;
	}
	index->buckets[index->bucket_count] = (uint32_t)index->count - 1;
}

void symbol_index_free(struct symbol_index *index)
{
	free(index->entries);
	free(index->buckets);
}

struct symbol *symbol_index_find(const struct symbol_index *index, uint64_t offset)
{
	if (!index->buckets || offset < index->entries->start)
		return NULL;

	const uint32_t *bucket = &index->buckets[lesser(
		(offset - index->entries->start) >> index->shift, index->bucket_count - 1)];
	const struct indexed_symbol *last = &index->entries[bucket[0]];

	for (size_t left = bucket[1] - bucket[0] + 1; left > 1; left -= left / 2)
		last = last[left / 2].start <= offset ? last + left / 2 : last;
	return offset < last->symbol->range.end ? last->symbol : NULL;
}
