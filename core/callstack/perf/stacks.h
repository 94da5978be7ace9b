/*
 * perf's call stacks and last branches for all threads. They give samples their depths, call chains
 * and branch stacks. One thread must pass in all batches, in output order.
 */
#ifndef CALLSTACK_PERF_STACKS_H
#define CALLSTACK_PERF_STACKS_H

#include <auxflow/plugin.h>

struct call_stack_options {
	const struct auxflow_itrace *itrace;
	bool depths, marks_unread;
	bool traces_kernel;
	struct auxflow_machine *host;
};

/* Marks a recorded sample that came before any trace was decoded, until it is completed. */
#define DEPTH_BEFORE_TRACE INT32_MIN

struct call_stacks;

/* Adds what the stacks need of the flow. Returns false if none are wanted at all. */
bool call_stacks_needs(const struct call_stack_options *options, struct auxflow_needs *needs);

struct call_stacks *call_stacks_create(const struct call_stack_options *options);
void call_stacks_destroy(struct call_stacks *stacks);

/* How many threads have a stack. Those of exited threads are freed after a while. */
size_t call_stacks_count(const struct call_stacks *stacks);

/* Follows the flow, and completes each sample at its step. */
int call_stacks_follow(struct call_stacks *stacks, const struct auxflow_flow *flow,
		       struct auxflow_samples *samples, struct auxflow_error *error);

#endif
