/*
 * A sorted array beside a finished tree of symbols, whose nodes each cost a cache miss. It holds
 * only the symbols that overlap no other, so that the tree's shape does not matter.
 */
#ifndef SYMBOLS_TABLE_INDEX_H
#define SYMBOLS_TABLE_INDEX_H

#include "symbols/table/tree.h"

/* All zeroes is an index that knows no answer. */
struct symbol_index {
	struct indexed_symbol {
		uint64_t start;
		struct symbol *symbol;
	} * entries;
	size_t count;

	/* For each 2^@shift bytes from the first symbol on, the last entry that starts by then. */
	uint32_t *buckets;
	size_t bucket_count;
	unsigned shift;
};

/* If memory runs out the index is left without answers. */
void symbol_index_build(struct symbol_index *index, struct symbol *root);
void symbol_index_free(struct symbol_index *index);

/* What symbol_tree_find() would return, or NULL if the tree has to be asked. */
struct symbol *symbol_index_find(const struct symbol_index *index, uint64_t offset);

#endif
