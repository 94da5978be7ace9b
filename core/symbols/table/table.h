/*
 * A table holds the symbols of one image. One thread fills it, and then any thread may read it.
 * Symbols never move, and their names are demangled when they are first asked for.
 */
#ifndef SYMBOLS_TABLE_TABLE_H
#define SYMBOLS_TABLE_TABLE_H

#include "symbols/table/demangle.h"
#include "symbols/table/tree.h"

#include <auxflow/util.h>
#include <pthread.h>

struct symbol_table {
	struct symbol *root, *last;
	struct symbol *reserved; /* an array from which new symbols are taken first */
	size_t reserved_count, used_count;
	enum demangling demangling;
	bool demotes_labels; /* AUXFLOW_IMAGE_QUIRK_TYPED_ALIASES */
	struct auxflow_arena arena;
	pthread_mutex_t naming_lock; /* guards @arena once the table is in use */
	_Atomic bool *out_of_memory;
};

void symbol_table_init(struct symbol_table *table, _Atomic bool *out_of_memory);
void symbol_table_free(struct symbol_table *table);

/* Makes room for about @count symbols in one piece. Only the first call counts, and it may fail. */
void symbol_table_reserve(struct symbol_table *table, size_t count);

/* @name must live as long as the table. NULL if out of memory. */
struct symbol *symbol_table_add(struct symbol_table *table, struct auxflow_symbol range,
				const char *name);
void symbol_table_remove(struct symbol_table *table, struct symbol *symbol);

/* Copies the names into the table, so that the files that they came from can be closed. */
void symbol_table_copy_names(struct symbol_table *table);

/* Gives each empty symbol the bytes up to the next one, and then keeps one symbol per address. */
void symbol_table_fix_up(struct symbol_table *table);

/* Returns the one of two symbols at an address that perf keeps, after noting the other in it. */
struct symbol *symbol_choose_alias(struct symbol *earlier, struct symbol *later);

/* The end of the page after the one that holds the byte before @address. */
static inline uint64_t symbol_guessed_end(uint64_t address)
{
	return ((address + 4095) & ~(uint64_t)4095) + 4096;
}

#endif
