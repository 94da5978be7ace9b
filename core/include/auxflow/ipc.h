/*
 * For synthesizers: instructions and cycles since an earlier sample of the same queue. The plugin
 * owns the counts, and adds a queue's steps to them in order. With a summary of each batch, it can
 * do that on any worker.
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

/* What a batch does to one queue's counts. All zeroes is a batch without steps. */
struct auxflow_ipc_summary {
	/* Of all steps so far. After auxflow_ipc_combine(), the counts at the batch's start. */
	struct auxflow_ipc_counts counts;
	struct auxflow_ipc_counts left; /* after the last reading, if one is made */
	bool may_read;
	bool is_complete; /* one is sure to be made, so earlier steps do not matter */
};

/* Takes the queue's steps from the last to the first. @is_sampled means a sample of this kind. */
static inline void auxflow_ipc_summarize(struct auxflow_ipc_summary *summary,
					 const struct auxflow_step *step, bool is_sampled)
{
	if (summary->is_complete)
		return;
	if (is_sampled && step->kinds & AUXFLOW_STEP_CYCLES) {
		summary->left = summary->counts;
		summary->may_read = true;
	}
	summary->is_complete = summary->may_read && step->cycles;
	auxflow_ipc_add(&summary->counts, step);
}

/* Moves @counts on to the batch's end. */
static inline void auxflow_ipc_combine(struct auxflow_ipc_counts *counts,
				       struct auxflow_ipc_summary *summary)
{
	struct auxflow_ipc_counts start = *counts;

	if (summary->is_complete || (summary->may_read && start.cycles)) {
		*counts = summary->left;
	} else {
		counts->instructions += summary->counts.instructions;
		counts->cycles += summary->counts.cycles;
	}
	summary->counts = start;
}

/* Makes @summary an array of zeroed items, one for each queue of @flow. NULL if out of memory. */
static inline void *auxflow_summary_by_queue(struct auxflow_text *summary,
					     const struct auxflow_flow *flow, size_t item_size)
{
	auxflow_text_repeat(summary, 0, flow->queue_count * item_size);
	return summary->failed ? NULL : summary->data;
}

#endif
