/*
 * The hot loop of the stacks. It follows the steps of a running thread for as long as they are
 * ordinary branches from its top frame, and does what take_step() of steps.c would.
 */
#ifndef CALLSTACK_EXACT_PLAIN_H
#define CALLSTACK_EXACT_PLAIN_H

#include "callstack/exact/steps.h"

/* Returns the first step that it has left alone, or @end. */
const struct auxflow_step *plain_steps_follow(struct tracker *tracker, struct queue *queue,
					      const struct auxflow_run *run,
					      const struct auxflow_step *step,
					      const struct auxflow_step *end);

#endif
