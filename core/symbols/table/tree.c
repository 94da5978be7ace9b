#include "symbols/table/tree.h"

#include <assert.h>

enum {
	LOW,
	HIGH
};

static bool is_red(const struct symbol *symbol)
{
	return symbol && symbol->red;
}

static int side_of(const struct symbol *symbol)
{
	return symbol->parent->child[HIGH] == symbol;
}

static void attach(struct symbol *parent, int side, struct symbol *child)
{
	parent->child[side] = child;
	if (child)
		child->parent = parent;
}

static void substitute(struct symbol **root, const struct symbol *old, struct symbol *new)
{
	if (old->parent) {
		attach(old->parent, side_of(old), new);
		return;
	}
	*root = new;
	if (new)
		new->parent = NULL;
}

/* One rotation: @symbol takes the place of its parent. */
static void promote(struct symbol **root, struct symbol *symbol)
{
	struct symbol *parent = symbol->parent;
	int side = side_of(symbol);

	substitute(root, parent, symbol);
	attach(parent, side, symbol->child[!side]);
	attach(symbol, !side, parent);
}

static void separate_reds(struct symbol **root, struct symbol *symbol)
{
	while (is_red(symbol->parent)) {
		struct symbol *parent = symbol->parent, *grandparent = parent->parent;
		struct symbol *uncle = grandparent->child[!side_of(parent)];

		grandparent->red = true;
		if (is_red(uncle)) {
			parent->red = uncle->red = false;
			symbol = grandparent;
			continue;
		}
		if (side_of(symbol) != side_of(parent)) {
			promote(root, symbol);
			parent = symbol;
		}
		promote(root, parent);
		parent->red = false;
		break;
	}
	(*root)->red = false;
}

static void add_leaf(struct symbol **root, struct symbol *parent, struct symbol **link,
		     struct symbol *symbol)
{
	*link = symbol;
	symbol->parent = parent;
	symbol->child[LOW] = symbol->child[HIGH] = NULL;
	symbol->red = true;
	separate_reds(root, symbol);
}

void symbol_tree_insert(struct symbol **root, struct symbol *symbol)
{
	struct symbol **link = root, *parent = NULL;

	while (*link) {
		parent = *link;
		link = &parent->child[symbol->range.start >= parent->range.start];
	}
	add_leaf(root, parent, link, symbol);
}

void symbol_tree_append(struct symbol **root, struct symbol *last, struct symbol *symbol)
{
	assert(!last->child[HIGH] && last->range.start <= symbol->range.start);
	add_leaf(root, last, &last->child[HIGH], symbol);
}

/* Paths through @side of @parent have one black node too few. */
static void restore_height(struct symbol **root, struct symbol *parent, int side)
{
	while (!is_red(parent->child[side])) {
		struct symbol *sibling = parent->child[!side];

		if (sibling->red) {
			promote(root, sibling);
			sibling->red = false;
			parent->red = true;
		} else if (is_red(sibling->child[!side])) {
			promote(root, sibling);
			sibling->red = parent->red;
			parent->red = sibling->child[!side]->red = false;
			return;
		} else if (is_red(sibling->child[side])) {
			sibling->child[side]->red = false;
			sibling->red = true;
			promote(root, sibling->child[side]);
		} else {
			sibling->red = true;
			if (!parent->parent) {
				parent->red = false;
				return;
			}
			side = side_of(parent);
			parent = parent->parent;
		}
	}
	parent->child[side]->red = false;
}

static struct symbol *outermost(struct symbol *symbol, int side)
{
	while (symbol && symbol->child[side])
		symbol = symbol->child[side];
	return symbol;
}

void symbol_tree_remove(struct symbol **root, struct symbol *symbol)
{
	/* With two children it stays as a place, which its successor leaves its own for. */
	bool is_inner = symbol->child[LOW] && symbol->child[HIGH];
	struct symbol *moved = is_inner ? outermost(symbol->child[HIGH], LOW) : symbol;
	struct symbol *parent = moved->parent;
	int side = parent ? side_of(moved) : LOW;
	bool was_red = moved->red;

	substitute(root, moved, moved->child[!moved->child[LOW]]);
	if (is_inner) {
		substitute(root, symbol, moved);
		attach(moved, LOW, symbol->child[LOW]);
		attach(moved, HIGH, symbol->child[HIGH]);
		moved->red = symbol->red;
		if (parent == symbol)
			parent = moved;
	}
	if (parent && !was_red)
		restore_height(root, parent, side);
	if (*root)
		(*root)->red = false;
}

struct symbol *symbol_tree_find(struct symbol *root, uint64_t offset)
{
	while (root) {
		const struct auxflow_symbol *range = &root->range;

		/* An empty symbol still holds its own address. */
		if (offset >= range->start &&
		    (offset < range->end || (offset == range->end && offset == range->start)))
			break;
		root = root->child[offset >= range->start];
	}
	return root;
}

struct symbol *symbol_tree_first(struct symbol *root)
{
	return outermost(root, LOW);
}

struct symbol *symbol_tree_last(struct symbol *root)
{
	return outermost(root, HIGH);
}

struct symbol *symbol_tree_next(const struct symbol *symbol)
{
	if (symbol->child[HIGH])
		return outermost(symbol->child[HIGH], LOW);
	while (symbol->parent && side_of(symbol) == HIGH)
		symbol = symbol->parent;
	return symbol->parent;
}
