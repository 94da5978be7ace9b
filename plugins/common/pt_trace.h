/* What a report may want to know of a trace that is Intel PT. */
#ifndef COMMON_PT_TRACE_H
#define COMMON_PT_TRACE_H

#include <auxflow/pt.h>

#define AUX_TYPE_PT 1

/* Without CYC packets, cycles are only a guess from the clock. */
static inline bool trace_counts_cycles(const struct auxflow_trace *trace)
{
	const struct auxflow_pt_settings *settings = trace->settings;

	return trace->aux_type == AUX_TYPE_PT && settings && settings->has_cyc;
}

#endif
