/*
 * A kallsyms file, parsed once into 16 bytes for each symbol. Decoding needs only a few symbols
 * from its start, so it is read no further than callers ask. One thread uses it at a time. After
 * each call that reads, @list tells of any error.
 */
#ifndef SYMBOLS_KALLSYMS_H
#define SYMBOLS_KALLSYMS_H

#include "symbols/lists.h"
#include "symbols/table/table.h"

struct kallsyms {
	struct list_file list; /* The names point into its text. */
	struct kallsyms_entry {
		uint64_t address;
		uint32_t name; /* an offset in the text */
		uint8_t binding;
		char initial; /* of the name, so that a search seldom has to read the text */
	} * entries;	      /* in the order of addresses, and then of lines */
	size_t count, capacity;
	bool is_whole;

	/* The addresses that tie the file to a recording and a kcore, or 0 if it lacks one. */
	const char *reference_name;
	uint64_t reference, stext;
	bool has_symbols, has_addresses;
	bool modules_adjoin; /* as AUXFLOW_IMAGE_QUIRK_MODULES_ADJOIN describes */
};

/*
 * Reads up to _stext and @reference, the symbol by which the recording places the kernel, which may
 * be NULL. Returns NULL if out of memory.
 */
struct kallsyms *kallsyms_open(const char *path, const char *reference, bool modules_adjoin);
/* Reads on until all symbols at the address of one called @name are known. */
void kallsyms_read_past(struct kallsyms *kallsyms, const char *name);
void kallsyms_read_whole(struct kallsyms *kallsyms);
/* Frees the entries once tables have been filled from them. No symbol is found after this. */
void kallsyms_keep_only_names(struct kallsyms *kallsyms);
void kallsyms_free(struct kallsyms *kallsyms);

/*
 * Gives the one symbol that perf keeps for the next address that has been read. *@cursor starts at
 * 0. The name still ends in any tab and "[module]". Returns false after the last.
 */
bool kallsyms_next(const struct kallsyms *kallsyms, size_t *cursor, struct symbol *symbol);
/* As kallsyms_next(), but passes over the symbols that are not called @name. */
bool kallsyms_next_named(const struct kallsyms *kallsyms, size_t *cursor, const char *name,
			 struct symbol *symbol);

#endif
