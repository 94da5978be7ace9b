/*
 * perf reads a user file when it first decodes an instruction or names an address in it. A thread
 * that is interrupted on arrival leaves branches in a file that is still unread.
 */
#ifndef CALLSTACK_PERF_UNREAD_H
#define CALLSTACK_PERF_UNREAD_H

#include "callstack/perf/history.h"

/* These add to the set of images that were @read. False if out of memory. */
bool unread_note_address(struct auxflow_table *read, const struct auxflow_context *context,
			 uint64_t address);
/* Call it before @edge joins @history. */
bool unread_note_branch(struct auxflow_table *read, const struct auxflow_context *context,
			const struct history *history, const struct auxflow_edge *edge);

void unread_mark(const struct auxflow_table *read, const struct auxflow_context *context,
		 struct auxflow_branch *branches, size_t count);

#endif
