/* Visits all rows and functions of a file's DWARF, including those of code that never ran. */
#ifndef SRCLINE_VISIT_H
#define SRCLINE_VISIT_H

#include "srcline/dwarf_lines.h"

#include <pthread.h>

/* Copies of one file's DWARF. They stay open, since visitors keep their strings. */
struct dwarf_readers {
	struct dwarf_reader *idle;
};

/*
 * The caller holds @lock, which guards @lines and @readers. It is released while a part is read.
 * Returns 0, or -1 if the visitor did or if out of memory.
 */
int dwarf_visit(struct dwarf_lines *lines, struct dwarf_readers *readers, pthread_mutex_t *lock,
		const struct auxflow_source_visitor *visitor);
void dwarf_readers_free(struct dwarf_readers *readers);

#endif
