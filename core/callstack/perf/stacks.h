/*
 * perf's call stacks and last branches for all threads. They give samples their depths, call chains
 * and branch stacks. All batches must be followed in output order, one at a time: either whole, or
 * after any worker has reduced them to the few steps that depend on the stacks.
 */
#ifndef CALLSTACK_PERF_STACKS_H
#define CALLSTACK_PERF_STACKS_H

#include <auxflow/shards.h>

struct call_stack_options {
	const struct auxflow_itrace *itrace;
	bool depths, marks_unread;
	bool traces_kernel;
	struct auxflow_machine *host;
};

/* A batch, whose samples are completed in place. */
struct stack_input {
	struct auxflow_flow flow;
	struct auxflow_samples *samples;
	uint64_t kernel_start;
};

/* Marks a recorded sample that came before any trace was decoded, until it is completed. */
#define DEPTH_BEFORE_TRACE INT32_MIN

struct call_stacks;
struct reduced_flow;

/* Adds what the stacks need of the flow. Returns false if none are wanted at all. */
bool call_stacks_needs(const struct call_stack_options *options, struct auxflow_needs *needs);
/* Whether every branch matters to later samples, so that no batch can be reduced. */
bool call_stacks_need_order(const struct call_stack_options *options);

struct call_stacks *call_stacks_create(const struct call_stack_options *options);
void call_stacks_destroy(struct call_stacks *stacks);
void call_stacks_checkpoint(struct call_stacks *stacks, struct auxflow_archive *archive);

/* How many threads have a stack. */
size_t call_stacks_count(const struct call_stacks *stacks);
/* The session's thread may ask this at any time. */
bool call_stacks_need_cleanup(const struct call_stacks *stacks);
/* If that is so, it frees the stacks of exited threads, while no batch is being followed. */
void call_stacks_clean_up(struct call_stacks *stacks);

/* Follows the flow, and completes each sample at its step. */
int call_stacks_follow(struct call_stacks *stacks, const struct stack_input *input,
		       struct auxflow_error *error);

/* The same in three parts, of which only the second needs the order. *@reduced is reused. */
int call_stacks_reduce(const struct call_stacks *stacks, const struct stack_input *input,
		       struct reduced_flow **reduced, struct auxflow_error *error);
int call_stacks_follow_reduced(struct call_stacks *stacks, const struct stack_input *input,
			       struct reduced_flow *reduced, struct auxflow_error *error);
void reduced_flow_give_depths(const struct reduced_flow *reduced, struct auxflow_samples *samples);

size_t reduced_flow_step_count(const struct reduced_flow *reduced);
void reduced_flow_destroy(struct reduced_flow *reduced);

#endif
