/* The few jobs of perf script that are not trace decoding, and so are left to perf. */
#ifndef COMPAT_SCRIPT_SCOPE_H
#define COMPAT_SCRIPT_SCOPE_H

#include "script/options.h"

/* What the command line asks for that only perf does, whatever the input; or NULL. */
const char *foreign_command(const struct script_options *options);

/* The same for printing this recording. Sets *@has_trace to whether auxflow decodes its AUX data.
 */
const char *foreign_job(const struct script_options *options, struct auxflow_source *source,
			bool *has_trace);

/* The same for the samples of one event. */
const char *foreign_event_job(const struct script_options *options,
			      const struct auxflow_event *event);

/* For a job that cannot be handed over after all, because of this kind of @input. */
void warn_of_job_left_out(const char *job, const char *input);

/* The type in an AUXTRACE_INFO record. */
uint32_t aux_type_of(const struct auxflow_record *info);
/* The same for a recording. It is zero if there is none, or if that cannot be known yet. */
uint32_t find_aux_type(struct auxflow_source *source);

#endif
