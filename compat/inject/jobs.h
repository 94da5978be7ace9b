/* The jobs of "inject". Each reads @source to its end. */
#ifndef COMPAT_INJECT_JOBS_H
#define COMPAT_INJECT_JOBS_H

#include "options/common.h"
#include "perfdata/write/writer.h"

#include <auxflow/session.h>

/* decode.c: replaces the trace with samples. @session needs no sink yet. */
int inject_samples(struct auxflow_session_options session, const struct common_options *options,
		   struct writer *writer, bool strip, struct auxflow_error *error);

/* The fields that --itrace adds to the samples that were recorded. */
static inline uint64_t inject_added_fields(const struct auxflow_itrace *itrace)
{
	return (itrace->add_callchain ? PERF_SAMPLE_CALLCHAIN : 0) |
	       (itrace->add_last_branches ? PERF_SAMPLE_BRANCH_STACK : 0);
}

/* Passes records on to a writer, in large writes. Start with only the first two members set. */
struct copier {
	struct auxflow_source *source;
	struct writer *writer;
	struct auxflow_text waiting;
};

/* copy.c */
int copier_copy(struct copier *copier, const struct auxflow_record *record,
		struct auxflow_error *error);
/* Writes what waits, unless @result says that the job failed; frees it; returns the outcome. */
int copier_finish(struct copier *copier, int result, struct auxflow_error *error);
int inject_nothing(struct auxflow_source *source, struct writer *writer,
		   struct auxflow_error *error);

struct guest_data {
	struct auxflow_source *source;
	int32_t machine_pid;
	uint64_t tsc_offset;
	double tsc_scale;
};

/* guest.c: adds the sideband that was recorded inside a guest. */
int inject_guest(struct auxflow_source *source, struct writer *writer,
		 const struct guest_data *guest, struct auxflow_error *error);

/* correlate.c: replaces the recording with one whose guest TSC packets hold the host's time. */
int inject_host_time(struct auxflow_source *source, const char *arguments,
		     struct auxflow_error *error);

#endif
