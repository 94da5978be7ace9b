/* What one worker keeps for the fast path from call to call. */
#ifndef PT_FAST_WORKER_H
#define PT_FAST_WORKER_H

#include "code/relocate.h"
#include "pt/walk/memo.h"

#define PT_FAR_BRANCH_BITS 9

/* A branch that may lead into another address space. */
struct pt_far_branch {
	const struct code_block *block;
	uint64_t base; /* of the block's region */
	uint64_t fup;  /* where in the block it is interrupted; 0 if it is the block's own branch */
	uint64_t target;
	bool to_guest;
};

struct pt_known_far_branch {
	struct pt_far_branch far;
	const struct auxflow_edge *edges[VM_TRANSITION_STEPS];
	struct code_instruction instruction;
	uint16_t count; /* of instructions, from the start of the block */
	uint8_t step_count, side;
	bool sets_time;
};

struct pt_fast {
	struct code_walker walker;
	struct code_options options;
	struct code_relocator relocator;
	struct pt_memo memo;
	struct pt_known_far_branch far_branches[1 << PT_FAR_BRANCH_BITS];
};

#endif
