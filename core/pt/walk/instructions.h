/* Walks instruction by instruction, up to a branch, a sample or a FUP. */
#ifndef PT_WALK_INSTRUCTIONS_H
#define PT_WALK_INSTRUCTIONS_H

#include "code/reader.h"
#include "pt/walk/decoder.h"

struct pt_walk {
	struct auxflow_x86_instruction last; /* the flow's ip is its address */
	struct code_instruction copy;	     /* of @last; zeroes if it arrived */
	uint64_t return_address;	     /* popped if it is a return; 0 if there was none */
	bool arrived;			     /* at the goal, so @last means nothing */
	bool emulates_ptwrite;
};

/*
 * Walks until something needs the trace, or until @goal unless that is 0. Returns PT_GO_ON then.
 * A direct branch or a sample on the way makes a state first.
 */
enum pt_result pt_walk_on(struct pt_decoder *d, uint64_t goal, struct pt_walk *walk);

/* Finds the space of the next instruction, as each walk does first. */
enum code_error pt_enter_space(struct pt_decoder *d);

/* Follows one more direct branch, and says whether they go round without using the trace. */
bool pt_goes_round(struct pt_loop_watch *watch, uint64_t target, uint32_t max_loops);

#endif
