/*
 * Finds the loops of a function in the branches that ran. A loop is a set of instructions that can
 * all reach each other. Those inside it are found again once the ways back to its entry are cut.
 */
#ifndef PROFILE_LOOPS_H
#define PROFILE_LOOPS_H

#include "listing.h"

/* Notes each loop at its entry. Returns 0, or -1 if out of memory. */
int find_loops(struct listing *listing, struct auxflow_arena *arena);

#endif
