/* The symbols of one image. It is filled on one thread, and then read on any. */
#ifndef SYMBOLS_TABLE_H
#define SYMBOLS_TABLE_H

#include "symbols/demangle.h"
#include "symbols/tree.h"

#include <auxflow/util.h>
#include <pthread.h>

struct symbol_table {
	struct symbol *root;
	enum demangling demangling;
	struct auxflow_arena arena;
	pthread_mutex_t naming_lock; /* guards @arena once the table is in use */
	_Atomic bool *out_of_memory;
};

void symbol_table_init(struct symbol_table *table, _Atomic bool *out_of_memory);
void symbol_table_free(struct symbol_table *table);

/* @name must live as long as the table. NULL if out of memory. */
struct symbol *symbol_table_add(struct symbol_table *table, struct auxflow_symbol range,
				const char *name);

/*
 * Gives each empty symbol the bytes up to the next one, and then keeps one symbol per address.
 * @limit may be NULL, or may return a lower end for an empty @symbol.
 */
void symbol_table_settle(struct symbol_table *table,
			 uint64_t (*limit)(const struct symbol *symbol, const struct symbol *next));

/* The end of the page after the one that holds the byte before @address. */
static inline uint64_t symbol_guessed_end(uint64_t address)
{
	return ((address + 4095) & ~(uint64_t)4095) + 4096;
}

#endif
