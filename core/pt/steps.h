/* The edge and the steps of a state that the plain walk has finished. */
#ifndef PT_STEPS_H
#define PT_STEPS_H

#include "pt/decoder.h"

uint32_t pt_edge_flags(const struct pt_decoder *d, const struct pt_note *note);
/* Fills in @edge, which starts as zeroes. To return it would stall on bytes just written. */
void pt_describe_edge(const struct pt_decoder *d, const struct pt_note *note,
		      struct auxflow_edge *edge);

/* These return false if out of memory. The first adds the steps that are wanted, if any. */
bool pt_add_steps(struct pt_decoder *d, struct pt_note *note, struct auxflow_edge *edge);
/* One of no kind and no address, for the counts alone. */
bool pt_add_empty_step(struct pt_decoder *d);

#endif
