#include "symbols/kallsyms.h"

#include <elf.h>
#include <errno.h>
#include <stdlib.h>

enum {
	IS_FUNCTION = 1, /* perf looks for the reference symbol among these. */
	IS_KEPT = 2,
	IS_GLOBAL = 4,
	IS_WEAK = 8,
};

static const uint8_t type_flags[256] = {
	['T'] = IS_FUNCTION | IS_KEPT | IS_GLOBAL,
	['t'] = IS_FUNCTION | IS_KEPT,
	['W'] = IS_FUNCTION | IS_KEPT | IS_WEAK,
	['w'] = IS_FUNCTION | IS_KEPT,
	['A'] = IS_FUNCTION,
	['D'] = IS_KEPT | IS_GLOBAL,
	['d'] = IS_KEPT,
	['B'] = IS_KEPT | IS_GLOBAL,
	['b'] = IS_KEPT,
};

static void note_addresses(struct kallsyms *kallsyms, const struct list_entry *line)
{
	const char *reference = kallsyms->reference_name;

	kallsyms->has_symbols = true;
	kallsyms->has_addresses |= line->address != 0;
	if (!(type_flags[(uint8_t)line->type] & IS_FUNCTION))
		return;
	if (!kallsyms->reference && reference && strcmp(line->name, reference) == 0)
		kallsyms->reference = line->address;
	if (!kallsyms->stext && strcmp(line->name, "_stext") == 0)
		kallsyms->stext = line->address;
}

static int by_address(const void *left, const void *right)
{
	const struct kallsyms_entry *a = left, *b = right;

	if (a->address != b->address)
		return a->address > b->address ? 1 : -1;
	return (a->name > b->name) - (a->name < b->name);
}

/* The kernel's own symbols come first and in order, so only those of modules need sorting. */
static void sort_entries(struct kallsyms_entry *entries, size_t count)
{
	uint64_t lowest = UINT64_MAX;
	size_t first = 1;

	while (first < count && entries[first - 1].address <= entries[first].address)
		first++;
	if (first >= count)
		return;
	for (size_t i = first; i < count; i++)
		lowest = entries[i].address < lowest ? entries[i].address : lowest;
	while (first && entries[first - 1].address > lowest)
		first--;
	qsort(entries + first, count - first, sizeof(*entries), by_address);
}

static bool add_entry(struct kallsyms *kallsyms, const struct list_entry *line, unsigned flags)
{
	if (kallsyms->count == kallsyms->capacity &&
	    auxflow_grow(&kallsyms->entries, &kallsyms->capacity, kallsyms->count + 1,
			 sizeof(*kallsyms->entries))) {
		kallsyms->list.error = ENOMEM;
		return false;
	}
	kallsyms->entries[kallsyms->count++] = (struct kallsyms_entry){
		.address = line->address,
		.name = (uint32_t)(line->name - kallsyms->list.text.data),
		.binding = flags & IS_GLOBAL ? STB_GLOBAL
			   : flags & IS_WEAK ? STB_WEAK
					     : STB_LOCAL,
		.initial = line->name[0],
	};
	return true;
}

/* Adds one entry. Returns false at the end of the file. */
static bool read_entry(struct kallsyms *kallsyms)
{
	struct list_entry line;

	while (!kallsyms->list.error && list_next_kernel_symbol(&kallsyms->list, &line)) {
		unsigned flags = type_flags[(uint8_t)line.type];

		note_addresses(kallsyms, &line);
		if (flags & IS_KEPT && line.name[0] != '$')
			return add_entry(kallsyms, &line, flags);
	}
	return false;
}

void kallsyms_read_whole(struct kallsyms *kallsyms)
{
	if (kallsyms->is_whole)
		return;
	while (read_entry(kallsyms))
		;
	sort_entries(kallsyms->entries, kallsyms->count);
	kallsyms->is_whole = true;
}

struct kallsyms *kallsyms_open(const char *path, const char *reference, bool modules_adjoin)
{
	struct kallsyms *kallsyms = malloc(sizeof(*kallsyms));

	if (!kallsyms)
		return NULL;
	*kallsyms =
		(struct kallsyms){ .reference_name = reference, .modules_adjoin = modules_adjoin };
	list_open(&kallsyms->list, path);
	while ((!kallsyms->stext || (reference && !kallsyms->reference)) && read_entry(kallsyms))
		;
	return kallsyms;
}

void kallsyms_keep_only_names(struct kallsyms *kallsyms)
{
	free(kallsyms->entries);
	kallsyms->entries = NULL;
	kallsyms->count = kallsyms->capacity = 0;
}

void kallsyms_free(struct kallsyms *kallsyms)
{
	if (!kallsyms)
		return;
	list_close(&kallsyms->list);
	free(kallsyms->entries);
	free(kallsyms);
}

static const char *name_at(const struct kallsyms *kallsyms, size_t index)
{
	return kallsyms->list.text.data + kallsyms->entries[index].name;
}

static const char *module_at(const struct kallsyms *kallsyms, size_t index)
{
	const char *module = strchr(name_at(kallsyms, index), '[');

	return module ? module : "";
}

/* kallsyms has no sizes. The last symbol of the kernel or of a module gets a page or two. */
static uint64_t end_at(const struct kallsyms *kallsyms, size_t index)
{
	uint64_t guess = symbol_guessed_end(kallsyms->entries[index].address);

	if (index + 1 == kallsyms->count)
		return guess;

	uint64_t next = kallsyms->entries[index + 1].address;

	if (kallsyms->modules_adjoin)
		return !*module_at(kallsyms, index) != !*module_at(kallsyms, index + 1) ? guess
											: next;
	return guess < next && strcmp(module_at(kallsyms, index), module_at(kallsyms, index + 1)) !=
				       0
		       ? guess
		       : next;
}

static void read_symbol(const struct kallsyms *kallsyms, size_t index, struct symbol *symbol)
{
	const struct kallsyms_entry *entry = &kallsyms->entries[index];
	const char *name = name_at(kallsyms, index);

	*symbol = (struct symbol){ .range = { entry->address, end_at(kallsyms, index),
					      entry->binding },
				   .stored_name = name,
				   .name = name };
}

bool kallsyms_next(const struct kallsyms *kallsyms, size_t *cursor, struct symbol *symbol)
{
	if (*cursor >= kallsyms->count)
		return false;
	read_symbol(kallsyms, *cursor, symbol);
	while (++*cursor < kallsyms->count &&
	       kallsyms->entries[*cursor].address == symbol->range.start) {
		struct symbol later;

		read_symbol(kallsyms, *cursor, &later);
		if (symbol_choose_alias(symbol, &later) == &later)
			*symbol = later;
	}
	return true;
}

static bool is_called(const char *listed, const char *name)
{
	size_t length = strlen(name);

	return strncmp(listed, name, length) == 0 && (!listed[length] || listed[length] == '\t');
}

/* The kernel lists its own symbols in order, and no module has a symbol at one of their addresses.
 */
void kallsyms_read_past(struct kallsyms *kallsyms, const char *name)
{
	bool was_seen = false;

	for (size_t i = 0; !kallsyms->is_whole && (i < kallsyms->count || read_entry(kallsyms));
	     i++) {
		const struct kallsyms_entry *entry = &kallsyms->entries[i];

		if (i && entry->address < entry[-1].address)
			break;
		if (entry->initial == *name && is_called(name_at(kallsyms, i), name))
			was_seen = true;
		else if (was_seen && entry->address > entry[-1].address)
			return;
	}
	kallsyms_read_whole(kallsyms);
}

bool kallsyms_next_named(const struct kallsyms *kallsyms, size_t *cursor, const char *name,
			 struct symbol *symbol)
{
	const struct kallsyms_entry *entries = kallsyms->entries;

	for (size_t i = *cursor; i < kallsyms->count;) {
		if (entries[i].initial != *name || !is_called(name_at(kallsyms, i), name)) {
			i++;
			continue;
		}
		/* Another symbol at its address may be the one that is kept. */
		while (i && entries[i - 1].address == entries[i].address)
			i--;
		if (kallsyms_next(kallsyms, &i, symbol) && is_called(symbol->stored_name, name)) {
			*cursor = i;
			return true;
		}
	}
	return false;
}
