/*
 * The Intel PT decoder, which the intel-pt plugin configures from a recording. Only a plugin that
 * replaces that one, or that reads the trace for itself, needs this header.
 *
 * The settings belong to the decoder plugin. Any thread may call auxflow_pt_overlap(), and
 * auxflow_pt_create() is for a plugin's create op.
 */
#ifndef AUXFLOW_PT_H
#define AUXFLOW_PT_H

#include <auxflow/auxtrace.h>

/* An address filter that was set while recording. */
struct auxflow_pt_filter {
	const char *file;     /* NULL for the kernel */
	uint64_t start, size; /* offsets in the file, or kernel addresses */
	bool stops;	      /* tracing stops inside it, not outside */
};

/* How the trace was recorded. The settings of a PT recording's struct auxflow_trace are these. */
struct auxflow_pt_settings {
	struct auxflow_trace trace;
	enum auxflow_switch_source switches;
	const struct auxflow_event *switch_event; /* sched:sched_switch */
	bool snapshots, aux_samples;
	bool has_tsc, has_mtc, has_cyc, has_cyc_threshold;
	bool has_branches, has_tnt, compresses_returns;
	bool has_interrupt_flag;
	bool fup_names_next_instruction; /* an erratum of Goldmont */
	uint32_t mtc_shift;
	uint32_t crystal_numerator, crystal_denominator;
	const struct auxflow_pt_filter *filters;
	size_t filter_count;
	uint64_t errata; /* from auxflow_pt_errata() */
	uint64_t reserved[3];
};

/*
 * Returns how many bytes at the start of @next add nothing to @earlier, the last buffer of its
 * queue that added any, since snapshots and samples overlap. *@continues says whether the rest
 * follows without a gap.
 */
AUXFLOW_API size_t auxflow_pt_overlap(const struct auxflow_pt_settings *settings,
				      const struct auxflow_aux_data *earlier,
				      const struct auxflow_aux_data *next, bool *continues);

/*
 * Returns an auxtrace that decodes such a trace, for a decoder plugin's create op, or NULL. What
 * @settings points to must outlive it.
 */
AUXFLOW_API struct auxflow_auxtrace *auxflow_pt_create(const struct auxflow_setup *setup,
						       const struct auxflow_pt_settings *settings,
						       struct auxflow_error *error);

#endif
