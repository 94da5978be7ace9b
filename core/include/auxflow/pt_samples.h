/*
 * The raw data of the samples that Intel PT's rarer packets become, in perf's layouts. Their events
 * have the type AUXFLOW_TYPE_SYNTH. Documentation/events.md explains the fields.
 *
 * The data belongs to its sample, and so to the thread that was lent the batch.
 */
#ifndef AUXFLOW_PT_SAMPLES_H
#define AUXFLOW_PT_SAMPLES_H

#include <auxflow/plugin.h>

/* The config of each event. */
enum auxflow_pt_sample {
	AUXFLOW_PT_SAMPLE_PTWRITE,
	AUXFLOW_PT_SAMPLE_MWAIT,
	AUXFLOW_PT_SAMPLE_PWRE,
	AUXFLOW_PT_SAMPLE_EXSTOP,
	AUXFLOW_PT_SAMPLE_PWRX,
	AUXFLOW_PT_SAMPLE_CBR,
	AUXFLOW_PT_SAMPLE_PSB,
	AUXFLOW_PT_SAMPLE_EVT,
	AUXFLOW_PT_SAMPLE_IFLAG,
};

/* All start like this. exstop ends after @word, and an evt's @payload starts a list. */
struct __attribute__((packed)) auxflow_pt_raw {
	uint32_t word;
	uint64_t payload;
};

/* Clears the sample's flags. Returns 0, or -1 if out of memory. */
static inline int auxflow_sample_clear_flags(struct auxflow_samples *samples,
					     struct auxflow_sample *sample)
{
	struct auxflow_edge *edge;

	if (!sample->edge->flags)
		return 0;
	edge = auxflow_sample_own_edge(samples, sample);
	if (!edge)
		return -1;
	edge->flags = 0;
	return 0;
}

#endif
