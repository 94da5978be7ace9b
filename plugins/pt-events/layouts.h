/*
 * Describes the events of this plugin, and fills in the raw data of their samples as perf lays it
 * out. It keeps no state.
 */
#ifndef PT_EVENTS_LAYOUTS_H
#define PT_EVENTS_LAYOUTS_H

#include <auxflow/pt_samples.h>

#define LAYOUT_COUNT (AUXFLOW_PT_SAMPLE_IFLAG + 1)

struct layout {
	const char *name;
	uint32_t kind; /* of the steps that make one */
	struct auxflow_field fields[3];
};

/* By enum auxflow_pt_sample. */
extern const struct layout layouts[LAYOUT_COUNT];

/* Gives @sample its raw data and its flags. Returns 0, or -1 if out of memory. */
int layout_fill(enum auxflow_pt_sample which, const struct auxflow_trace *trace,
		const struct auxflow_step *step, const struct auxflow_detail *detail,
		struct auxflow_samples *out, struct auxflow_sample *sample);

#endif
