/*
 * VM time correlation, as in perf inject. Inside a guest, TSC packets hold the guest's clock. This
 * pass finds the offset of each guest from the MTC packets, which always follow the host, and takes
 * it off.
 *
 * The pass runs on the calling thread, which must have the source to itself. It keeps nothing that
 * it is given.
 */
#ifndef AUXFLOW_PT_CORRELATE_H
#define AUXFLOW_PT_CORRELATE_H

#include <auxflow/pt.h>
#include <stdio.h>

struct auxflow_pt_correlation {
	size_t size;
	/* "[dry-run] [OFFSET[:VMCS[,VMCS]...]]...", as for perf inject. May be NULL. */
	const char *arguments;
	FILE *report; /* takes a line for each offset that is found, and for each doubt */

	/*
	 * Returns a copy of @data's bytes that may be changed and that lasts until the pass ends,
	 * or NULL with @error filled in. It is not called in a dry run.
	 */
	uint8_t *(*writable)(void *argument, const struct auxflow_aux_data *data,
			     struct auxflow_error *error);
	void *argument;
	const struct auxflow_pt_settings *settings;
};

/* @source must be able to seek. */
AUXFLOW_API int auxflow_pt_correlate(struct auxflow_source *source,
				     const struct auxflow_pt_correlation *job,
				     struct auxflow_error *error);

#endif
