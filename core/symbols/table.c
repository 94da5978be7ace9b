#include "symbols/table.h"

#include <elf.h>
#include <errno.h>
#include <fnmatch.h>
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
	auxflow_arena_free(&table->arena);
	pthread_mutex_destroy(&table->naming_lock);
}

struct symbol *symbol_table_add(struct symbol_table *table, struct auxflow_symbol range,
				const char *name)
{
	struct symbol *symbol = auxflow_arena_alloc(&table->arena, sizeof(*symbol));

	if (!symbol) {
		*table->out_of_memory = true;
		return NULL;
	}
	symbol->range = range;
	symbol->table = table;
	symbol->stored_name = name;
	symbol_tree_insert(&table->root, symbol);
	return symbol;
}

static const char *spell(const struct symbol *symbol)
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

	const char *kept = demangled || symbol->is_stub ? auxflow_arena_string(&table->arena, name)
							: symbol->stored_name;

	free(demangled);
	if (kept)
		return kept;
	*table->out_of_memory = true;
	return symbol->stored_name;
}

const char *auxflow_symbol_name(const struct auxflow_symbol *range)
{
	struct symbol *symbol = (struct symbol *)range;
	const char *name = atomic_load_explicit(&symbol->name, memory_order_acquire);

	if (name)
		return name;
	pthread_mutex_lock(&symbol->table->naming_lock);
	if (!symbol->name)
		symbol->name = spell(symbol);
	pthread_mutex_unlock(&symbol->table->naming_lock);
	return symbol->name;
}

const char *auxflow_symbol_module(const struct auxflow_symbol *range)
{
	const struct symbol *symbol = (const struct symbol *)range;

	return symbol->names_module ? strchr(symbol->stored_name, '\0') + 1 : NULL;
}

/* What counts before the name does: having a size, then being global, then not being weak. */
static int standing(const struct auxflow_symbol *symbol)
{
	return 4 * (symbol->end != symbol->start) + 2 * (symbol->binding != STB_WEAK) +
	       (symbol->binding == STB_GLOBAL);
}

static bool is_system_call_alias(const char *name)
{
	return strncmp(name, "SyS", 3) == 0 || strncmp(name, "compat_SyS", 10) == 0;
}

/* Whether @later is the better name for an address that it shares with @earlier. */
static bool outranks(const struct symbol *later, const struct symbol *earlier)
{
	int lead = standing(&later->range) - standing(&earlier->range);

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

/* The kernel's linker script gives such names to the ends of its sections. */
static bool marks_section(const char *name)
{
	static const char *const patterns[] = { "_*text_start", "_*text_end", "_text",
						"_[se]text",	"__start_*",  "__*_thunk_start" };

	for (size_t i = 0; *name == '_' && i < AUXFLOW_COUNT(patterns); i++)
		if (!fnmatch(patterns[i], name, 0))
			return true;
	return false;
}

static void drop_aliases(struct symbol_table *table)
{
	struct symbol *kept = symbol_tree_first(table->root), *next;

	while (kept && (next = symbol_tree_next(kept))) {
		if (next->range.start != kept->range.start) {
			kept = next;
			continue;
		}

		struct symbol *loser = outranks(next, kept) ? kept : next;

		kept = loser == kept ? next : kept;
		kept->is_ifunc |= loser->is_ifunc;
		if (strcmp(kept->stored_name, loser->stored_name) != 0 &&
		    marks_section(kept->stored_name) && !kept->alias)
			kept->alias = marks_section(loser->stored_name) ? loser->alias
									: loser->stored_name;
		symbol_tree_remove(&table->root, loser);
	}
}

void symbol_table_settle(struct symbol_table *table,
			 uint64_t (*limit)(const struct symbol *symbol, const struct symbol *next))
{
	for (struct symbol *symbol = symbol_tree_first(table->root), *next; symbol; symbol = next) {
		next = symbol_tree_next(symbol);
		if (symbol->range.end != symbol->range.start)
			continue;
		if (!next)
			symbol->range.end = symbol_guessed_end(symbol->range.start);
		else
			symbol->range.end = limit ? limit(symbol, next) : next->range.start;
	}
	drop_aliases(table);
}
