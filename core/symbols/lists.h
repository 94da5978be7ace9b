/*
 * Symbols and modules in text files: kallsyms, modules and perf-PID.map. A list is read only as far
 * as its lines are asked for. Both CR and LF end a line, and a byte order mark is skipped.
 */
#ifndef SYMBOLS_LISTS_H
#define SYMBOLS_LISTS_H

#include <auxflow/util.h>

/* The names that it yields point into @text, which can move until the file has been read whole. */
struct list_file {
	struct auxflow_text text;
	size_t next, lines_end; /* where the next line starts, and where the last whole one ends */
	int descriptor;
	bool is_open;
	int error; /* an errno value; EILSEQ if the file is in UTF-16 */
};

struct list_entry {
	uint64_t address, size;
	char type;  /* kallsyms only */
	char *name; /* in kallsyms it may end in a tab and "[module]" */
};

bool list_open(struct list_file *list, const char *path);
void list_read_whole(struct list_file *list);
void list_close(struct list_file *list);

/* Cuts the next line from the text, in place, or returns NULL. CRLF adds an empty line. */
char *list_next_line(struct list_file *list);
/* These skip lines that they cannot read, and return false at the end or after an error. */
bool list_next_kernel_symbol(struct list_file *list, struct list_entry *entry);
bool list_next_module(struct list_file *list, struct list_entry *entry);
bool list_next_jit_symbol(struct list_file *list, struct list_entry *entry);

#endif
