/*
 * For synthesizers: instructions and cycles since an earlier sample of the same queue. The plugin
 * owns the counts, and adds a queue's steps to them in order, so on the session's thread.
 */
#ifndef AUXFLOW_IPC_H
#define AUXFLOW_IPC_H

#include <auxflow/plugin.h>

/* Each kind of sample keeps its own, as in perf. */
struct auxflow_ipc_counts {
	uint64_t instructions, cycles;
};

static inline void auxflow_ipc_add(struct auxflow_ipc_counts *counts,
				   const struct auxflow_step *step)
{
	counts->instructions += step->instructions;
	counts->cycles += step->cycles;
}

/* Whether @step, which has been added, is one at which IPC can be given. */
static inline bool auxflow_ipc_is_due(const struct auxflow_ipc_counts *counts,
				      const struct auxflow_step *step)
{
	return step->kinds & AUXFLOW_STEP_CYCLES && counts->cycles;
}

/* Gives the sample an IPC reading if one is due, and then starts afresh. */
static inline void auxflow_ipc_read(struct auxflow_ipc_counts *counts,
				    const struct auxflow_step *step, struct auxflow_sample *sample)
{
	if (!auxflow_ipc_is_due(counts, step))
		return;
	sample->ipc_instructions = counts->instructions;
	sample->ipc_cycles = counts->cycles;
	counts->instructions = counts->cycles = 0;
}

#endif
