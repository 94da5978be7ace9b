/* How a PT trace was recorded, according to its AUXTRACE_INFO record and its events' config bits.
 */
#ifndef AUXTRACE_INFO_H
#define AUXTRACE_INFO_H

#include <auxflow/pt.h>

/* The address filters are put in @arena. */
int read_auxtrace_info(struct auxflow_pt_settings *settings, const struct auxflow_record *info,
		       const struct auxflow_recording *recording, struct auxflow_arena *arena,
		       struct auxflow_error *error);

#endif
