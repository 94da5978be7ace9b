/*
 * A kallsyms file, parsed once into 16 bytes for each symbol. Decoding needs only a few of its
 * addresses, so nothing here builds a symbol table: callers ask for the symbols when they need
 * them.
 */
#ifndef SYMBOLS_KALLSYMS_H
#define SYMBOLS_KALLSYMS_H

#include "symbols/lists.h"
#include "symbols/table.h"

struct kallsyms {
	struct list_file list; /* The names point into its text. */
	struct kallsyms_entry {
		uint64_t address;
		uint32_t name; /* an offset in the text */
		uint8_t binding;
		char initial; /* of the name, so that a search seldom has to read the text */
	} * entries;	      /* in the order of addresses, and then of lines */
	size_t count;

	/* The addresses that tie the file to a recording and a kcore, or 0 if it lacks one. */
	uint64_t reference, stext;
	bool has_symbols, has_addresses;
	bool modules_adjoin; /* as AUXFLOW_IMAGE_QUIRK_MODULES_ADJOIN describes */
};

/*
 * Takes over the text of @list. @reference names the symbol by which the recording places the
 * kernel, and may be NULL. Returns NULL if out of memory.
 */
struct kallsyms *kallsyms_parse(struct list_file *list, const char *reference, bool modules_adjoin);
/* Frees the entries once tables have been filled from them. No symbol is found after this. */
void kallsyms_keep_only_names(struct kallsyms *kallsyms);
void kallsyms_free(struct kallsyms *kallsyms);

/*
 * Gives the one symbol that perf keeps for the next address, with its end. *@cursor starts at 0.
 * The name still ends in any tab and "[module]". Returns false after the last symbol.
 */
bool kallsyms_next(const struct kallsyms *kallsyms, size_t *cursor, struct symbol *symbol);
/* As kallsyms_next(), but passes over the symbols that are not called @name. */
bool kallsyms_next_named(const struct kallsyms *kallsyms, size_t *cursor, const char *name,
			 struct symbol *symbol);

#endif
