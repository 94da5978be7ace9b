/* The note, the edges and the steps of a finished state. */
#ifndef PT_WALK_STEPS_H
#define PT_WALK_STEPS_H

#include "pt/walk/decoder.h"

/* It also moves the flow to the machine that the state ends in. */
struct step_note pt_begin_note(struct pt_values *v);

uint32_t pt_edge_flags(const struct pt_values *v, const struct pt_config *config,
		       const struct step_note *note);
/* Fills in @edge, which starts as zeroes. To return it would stall on bytes just written. */
void pt_describe_edge(const struct pt_values *v, const struct pt_config *config,
		      const struct step_note *note, struct auxflow_edge *edge);
bool pt_is_wanted_branch(const struct pt_decoder *d, const struct auxflow_edge *edge);

/* These return false if out of memory. The first finds an edge for each of the note's steps. */
bool pt_intern_edges(struct pt_decoder *d, struct step_note *note, struct auxflow_edge *edge,
		     bool is_branch, const struct auxflow_edge *edges[VM_TRANSITION_STEPS]);
/* Adds the steps that are wanted, if any. */
bool pt_add_steps(struct pt_decoder *d, struct step_note *note, struct auxflow_edge *edge);
/* One of no kind and no address, for the counts alone. */
bool pt_add_empty_step(struct pt_decoder *d);

/* The kinds of step number @index, of the @count that a state of these @kinds makes. */
static inline uint32_t pt_step_kinds(uint32_t kinds, unsigned index, unsigned count)
{
	if (index)
		return AUXFLOW_STEP_BRANCH | AUXFLOW_STEP_HALF | (kinds & AUXFLOW_STEP_CYCLES);
	return count == 1 ? kinds : kinds ^ (AUXFLOW_STEP_BRANCH | AUXFLOW_STEP_WHOLE);
}

#endif
