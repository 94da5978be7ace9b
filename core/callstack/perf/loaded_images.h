/*
 * perf loads a user file when it first decodes an instruction or names an address in it. A thread
 * that is interrupted on arrival leaves branches in a file that is not yet loaded, which perf
 * prints differently.
 */
#ifndef CALLSTACK_PERF_LOADED_IMAGES_H
#define CALLSTACK_PERF_LOADED_IMAGES_H

#include "callstack/perf/thread_stack.h"

/* These add to the set of images that were @loaded. False if out of memory. */
bool loaded_images_note_address(struct auxflow_table *loaded, const struct auxflow_context *context,
				uint64_t address);
/* Call it before @edge joins @stack. */
bool loaded_images_note_branch(struct auxflow_table *loaded, const struct auxflow_context *context,
			       const struct thread_stack *stack, const struct auxflow_edge *edge);

void loaded_images_mark_others(const struct auxflow_table *loaded,
			       const struct auxflow_context *context,
			       struct auxflow_branch *branches, size_t count);

#endif
