/*
 * The edges of a region have the addresses at which it was first seen. For a process that has it
 * elsewhere, steps get copies with that process's addresses. A copy keeps the edge's site, so all
 * that is cached about names and text still applies.
 */
#ifndef CODE_RELOCATE_H
#define CODE_RELOCATE_H

#include "code/walker.h"

#define RELOCATED_BITS 10
#define SHIFT_BITS 8

/* One worker's recent copies. All zeroes is empty. */
struct code_relocator {
	struct auxflow_arena *arena;
	uint32_t round;
	struct code_shift shifts[1 << SHIFT_BITS];
	struct relocated_edge {
		const struct auxflow_edge *original, *copy;
		uint64_t tag; /* the round and the shift's number */
	} recent[1 << RELOCATED_BITS];
};

/* Puts the copies from now on in @arena, and forgets those before. */
void code_relocator_begin(struct code_relocator *relocator, struct auxflow_arena *arena);

/* Moves the edges of the steps from @step to before @end. Returns false if out of memory. */
bool code_relocate(struct code_relocator *relocator, struct code_walker *walker,
		   struct auxflow_step *step, const struct auxflow_step *end, uint64_t from_shift,
		   uint64_t to_shift);

#endif
