/* For synthesizers: instructions and cycles since an earlier sample of the same queue. */
#ifndef AUXFLOW_TALLY_H
#define AUXFLOW_TALLY_H

#include <auxflow/plugin.h>

/* Each kind of sample keeps its own, as in perf. */
struct auxflow_tally {
	uint64_t instructions, cycles;
};

static inline void auxflow_tally_add(struct auxflow_tally *tally, const struct auxflow_step *step)
{
	tally->instructions += step->instructions;
	tally->cycles += step->cycles;
}

/* Whether @step, which has been added, ends a stretch that an IPC reading can be given for. */
static inline bool auxflow_tally_is_due(const struct auxflow_tally *tally,
					const struct auxflow_step *step)
{
	return step->kinds & AUXFLOW_STEP_CYCLES && tally->cycles;
}

/* Gives the sample an IPC reading if one is due, and then starts afresh. */
static inline void auxflow_tally_read(struct auxflow_tally *tally, const struct auxflow_step *step,
				      struct auxflow_sample *sample)
{
	if (!auxflow_tally_is_due(tally, step))
		return;
	sample->ipc_instructions = tally->instructions;
	sample->ipc_cycles = tally->cycles;
	tally->instructions = tally->cycles = 0;
}

#endif
