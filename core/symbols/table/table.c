#include "symbols/table/table.h"

#include <elf.h>
#include <errno.h>
#include <private/image.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

enum {
	LONGEST_STUB_NAME = 1023 /* perf cuts them there */
};

void symbol_table_init(struct symbol_table *table, _Atomic bool *out_of_memory)
{
	*table = (struct symbol_table){ .naming_lock = PTHREAD_MUTEX_INITIALIZER,
					.out_of_memory = out_of_memory };
}

void symbol_table_free(struct symbol_table *table)
{
	free(table->reserved);
	auxflow_arena_free(&table->arena);
	pthread_mutex_destroy(&table->naming_lock);
}

void symbol_table_reserve(struct symbol_table *table, size_t count)
{
	if (count && !table->reserved &&
	    (table->reserved = reallocarray(NULL, count, sizeof(struct symbol))))
		table->reserved_count = count;
}

struct symbol *symbol_table_add(struct symbol_table *table, struct auxflow_symbol range,
				const char *name)
{
	struct symbol *symbol = table->used_count < table->reserved_count
					? &table->reserved[table->used_count++]
					: auxflow_arena_alloc(&table->arena, sizeof(*symbol));

	if (!symbol) {
		*table->out_of_memory = true;
		return NULL;
	}
	*symbol = (struct symbol){ .range = range, .table = table, .stored_name = name };

	bool is_last = !table->last || range.start >= table->last->range.start;

	if (is_last && table->last)
		symbol_tree_append(&table->root, table->last, symbol);
	else
		symbol_tree_insert(&table->root, symbol);
	if (is_last)
		table->last = symbol;
	return symbol;
}

void symbol_table_remove(struct symbol_table *table, struct symbol *symbol)
{
	symbol_tree_remove(&table->root, symbol);
	if (symbol == table->last)
		table->last = symbol_tree_last(table->root);
}

static const char *copy_name(struct symbol_table *table, const char *name)
{
	const char *copy = auxflow_arena_string(&table->arena, name);

	if (!copy)
		*table->out_of_memory = true;
	return copy ? copy : "";
}

void symbol_table_copy_names(struct symbol_table *table)
{
	for (struct symbol *symbol = symbol_tree_first(table->root); symbol;
	     symbol = symbol_tree_next(symbol)) {
		/* Such a name is from kallsyms, whose text stays. */
		if (symbol->names_module)
			continue;
		symbol->stored_name = copy_name(table, symbol->stored_name);
		symbol->name = NULL;
		if (symbol->alias)
			symbol->alias = copy_name(table, symbol->alias);
	}
}

static const char *make_printed_name(const struct symbol *symbol)
{
	struct symbol_table *table = symbol->table;

	errno = 0;

	char *demangled = demangle_symbol(symbol->stored_name, table->demangling);
	const char *name = demangled ? demangled : symbol->stored_name;
	char stub_name[LONGEST_STUB_NAME + 1];

	/* libiberty gives the same answer for a lack of memory as for a plain name. */
	if (!demangled && errno == ENOMEM)
		*table->out_of_memory = true;
	if (symbol->is_stub && snprintf(stub_name, sizeof(stub_name), "%s@plt", name) > 0)
		name = stub_name;
	name = demangled || symbol->is_stub ? copy_name(table, name) : symbol->stored_name;
	free(demangled);
	return name;
}

const char *auxflow_symbol_name(const struct auxflow_symbol *range)
{
	struct symbol *symbol = (struct symbol *)range;
	const char *name = atomic_load_explicit(&symbol->name, memory_order_acquire);

	if (name)
		return name;
	pthread_mutex_lock(&symbol->table->naming_lock);
	if (!symbol->name)
		symbol->name = make_printed_name(symbol);
	pthread_mutex_unlock(&symbol->table->naming_lock);
	return symbol->name;
}

const char *auxflow_symbol_module(const struct auxflow_symbol *range)
{
	const struct symbol *symbol = (const struct symbol *)range;

	return symbol->names_module ? strchr(symbol->stored_name, '\0') + 1 : NULL;
}

/* What counts before the name does: having a size, a type, not being weak, and being global. */
static int alias_rank(const struct symbol *symbol)
{
	const struct auxflow_symbol *range = &symbol->range;

	return 8 * (range->end != range->start) + 4 * !symbol->is_label +
	       2 * (range->binding != STB_WEAK) + (range->binding == STB_GLOBAL);
}

static bool is_system_call_alias(const char *name)
{
	return strncmp(name, "SyS", 3) == 0 || strncmp(name, "compat_SyS", 10) == 0;
}

/* Whether @later is the better name for an address that it shares with @earlier. */
static bool outranks(const struct symbol *later, const struct symbol *earlier)
{
	int lead = alias_rank(later) - alias_rank(earlier);

	if (lead)
		return lead > 0;
	/* Most ties are one symbol seen in two tables, which need not be demangled to be judged. */
	if (strcmp(later->stored_name, earlier->stored_name) == 0)
		return is_system_call_alias(earlier->stored_name);

	const char *new = auxflow_symbol_name(&later->range);
	const char *old = auxflow_symbol_name(&earlier->range);

	if (strspn(new, "_") != strspn(old, "_"))
		return strspn(new, "_") < strspn(old, "_");
	if (strlen(new) != strlen(old))
		return strlen(new) > strlen(old);
	return is_system_call_alias(old);
}

static bool ends_with(const char *name, size_t length, const char *suffix)
{
	return length >= strlen(suffix) && strcmp(name + length - strlen(suffix), suffix) == 0;
}

/* The kernel's linker script gives such names to the ends of its sections. */
static bool marks_section(const char *name)
{
	if (*name++ != '_')
		return false;

	size_t length = strlen(name);

	return ends_with(name, length, "text_start") || ends_with(name, length, "text_end") ||
	       strcmp(name + (*name == 's' || *name == 'e'), "text") == 0 ||
	       strncmp(name, "_start_", 7) == 0 ||
	       (*name == '_' && ends_with(name + 1, length - 1, "_thunk_start"));
}

struct symbol *symbol_choose_alias(struct symbol *earlier, struct symbol *later)
{
	struct symbol *kept = outranks(later, earlier) ? later : earlier;
	const struct symbol *loser = kept == later ? earlier : later;

	kept->is_ifunc |= loser->is_ifunc;
	if (!kept->alias && marks_section(kept->stored_name) &&
	    strcmp(kept->stored_name, loser->stored_name) != 0)
		kept->alias = marks_section(loser->stored_name) ? loser->alias : loser->stored_name;
	return kept;
}

void symbol_table_fix_up(struct symbol_table *table)
{
	struct symbol *kept = NULL;

	for (struct symbol *symbol = symbol_tree_first(table->root), *next; symbol; symbol = next) {
		struct auxflow_symbol *range = &symbol->range;

		next = symbol_tree_next(symbol);
		if (range->end == range->start)
			range->end = next ? next->range.start : symbol_guessed_end(range->start);
		if (!kept || kept->range.start != range->start) {
			kept = symbol;
		} else if (symbol_choose_alias(kept, symbol) == kept) {
			symbol_table_remove(table, symbol);
		} else {
			symbol_table_remove(table, kept);
			kept = symbol;
		}
	}
}
