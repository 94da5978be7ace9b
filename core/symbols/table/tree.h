/*
 * The search tree of an image's symbols.
 *
 * Where symbols overlap, perf names whichever its red-black tree meets first. A sorted array would
 * name another, so this is a red-black tree too, and it sees the same insertions and removals.
 */
#ifndef SYMBOLS_TABLE_TREE_H
#define SYMBOLS_TABLE_TREE_H

#include <auxflow/machine.h>

struct symbol {
	struct auxflow_symbol range;
	struct symbol *child[2], *parent;
	struct symbol_table *table;
	const char *alias; /* for the mark of a section: a function that it has replaced, or NULL */
	const char *stored_name;
	const char *_Atomic name; /* NULL until first asked for */
	bool red;
	bool is_stub;	   /* its name ends in "@plt" */
	bool is_ifunc;	   /* it, or an alias that it replaced, is an indirect function */
	bool is_label;	   /* it has no type, and loses to an alias that has one */
	bool names_module; /* in @stored_name, "[module]" follows the terminating zero */
};

/* The name that says what its code is, which need not be the one that perf prints. */
static inline const char *symbol_true_name(const struct symbol *symbol)
{
	return symbol->alias ? symbol->alias : symbol->stored_name;
}

/* A symbol goes after those with the same start. */
void symbol_tree_insert(struct symbol **root, struct symbol *symbol);
/* The same in constant time, for a symbol that goes after @last, which is the tree's last. */
void symbol_tree_append(struct symbol **root, struct symbol *last, struct symbol *symbol);
void symbol_tree_remove(struct symbol **root, struct symbol *symbol);
struct symbol *symbol_tree_find(struct symbol *root, uint64_t offset);
struct symbol *symbol_tree_first(struct symbol *root);
struct symbol *symbol_tree_last(struct symbol *root);
struct symbol *symbol_tree_next(const struct symbol *symbol);

#endif
