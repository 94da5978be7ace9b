/* What the library itself knows about the inside of a struct auxflow_table. */
#ifndef UTIL_TABLE_H
#define UTIL_TABLE_H

#include <auxflow/util.h>

static inline size_t table_home(const struct auxflow_table *table, uint64_t key)
{
	return auxflow_hash(0, key) & (table->capacity - 1);
}

/* A large table is seldom in the processor's cache, so a caller with other work asks ahead. */
static inline void table_prefetch(const struct auxflow_table *table, uint64_t key)
{
	if (table->count)
		__builtin_prefetch(&table->slots[table_home(table, key)]);
}

#endif
