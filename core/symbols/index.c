#include "symbols/index.h"

#include <auxflow/util.h>
#include <stdlib.h>

void symbol_index_build(struct symbol_index *index, struct symbol *root)
{
	uint64_t reach = 0; /* the end of all earlier symbols; an empty one holds its own address */
	size_t capacity = 0;

	for (struct symbol *symbol = symbol_tree_first(root), *next; symbol; symbol = next) {
		uint64_t start = symbol->range.start, end = symbol->range.end;

		next = symbol_tree_next(symbol);
		if (reach <= start && start < end && (!next || end <= next->range.start)) {
			if (auxflow_grow(&index->entries, &capacity, index->count + 1,
					 sizeof(*index->entries)))
				return;
			index->entries[index->count++] = (struct indexed_symbol){ start, symbol };
		}
		end += end == start;
		reach = end > reach ? end : reach;
	}
}

void symbol_index_free(struct symbol_index *index)
{
	free(index->entries);
}

struct symbol *symbol_index_find(const struct symbol_index *index, uint64_t offset)
{
	const struct indexed_symbol *last = index->entries;

	if (!index->count || offset < last->start)
		return NULL;
	for (size_t left = index->count; left > 1; left -= left / 2)
		last = last[left / 2].start <= offset ? last + left / 2 : last;
	return offset < last->symbol->range.end ? last->symbol : NULL;
}
