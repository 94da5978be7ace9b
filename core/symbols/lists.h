/*
 * Symbols and modules in text files: kallsyms, modules and perf-PID.map. A list is read whole, and
 * its lines are then cut up in place.
 */
#ifndef SYMBOLS_LISTS_H
#define SYMBOLS_LISTS_H

#include <auxflow/util.h>

/* A file read line by line. The names that it yields point into @text. */
struct list_file {
	struct auxflow_text text;
	char *rest;
};

struct list_entry {
	uint64_t address, size;
	char type;  /* kallsyms only */
	char *name; /* in kallsyms it may end in a tab and "[module]" */
};

void list_close(struct list_file *list);

/* These skip lines that they cannot read, and return false at the end. */
bool list_next_kernel_symbol(struct list_file *list, struct list_entry *entry);
bool list_next_module(struct list_file *list, struct list_entry *entry);
bool list_next_jit_symbol(struct list_file *list, struct list_entry *entry);

#endif
