/*
 * Steps that wait to be compared, until it is known where their calls return.
 *
 * The processor pops its stack of return addresses at every return, and libipt only at a compressed
 * one. After a retpoline, a longjmp or a context switch, libipt would therefore keep an address too
 * many. It stays right if it never pushes that address, so such a call is shown to it as a jump.
 */
#ifndef VERIFY_LOOKAHEAD_H
#define VERIFY_LOOKAHEAD_H

#include <auxflow/plugin.h>

#define RETURN_STACK_SIZE 64

struct held_step {
	struct auxflow_edge edge;
	uint32_t origin; /* an index into @origins */
	bool is_branch;
	bool returns_elsewhere;	 /* a call whose address is popped by an uncompressed return */
	bool follows_stale_call; /* a return after one such call was recognised too late */
};

/* All zeroes is empty. */
struct lookahead {
	struct held_step *steps;
	struct auxflow_origin *origins;
	size_t step_count, step_capacity, origin_count, origin_capacity;

	struct open_call {
		uint64_t return_address, step; /* the step counts from the start of the queue */
	} calls[RETURN_STACK_SIZE];
	size_t top, depth;
	uint64_t released; /* the number of steps that came before @steps */
	bool has_stale_call;
};

/* Copies the step. Returns 0, or -1 if out of memory. */
int lookahead_add(struct lookahead *lookahead, const struct auxflow_run *run, uint32_t index);
bool lookahead_is_full(const struct lookahead *lookahead);
/* Drops the steps, which have been compared. */
void lookahead_release(struct lookahead *lookahead);
/* No return is compressed against a call from before a PSB or an overflow. */
void lookahead_forget_calls(struct lookahead *lookahead);
void lookahead_free(struct lookahead *lookahead);

#endif
