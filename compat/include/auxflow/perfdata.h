/*
 * For hosts: perf's recordings as a source for a session, and its --itrace letters. This is
 * libauxflow-perfdata, which lies on top of libauxflow. A plugin has no need of it.
 *
 * The host owns the source, which one thread may use at a time.
 */
#ifndef AUXFLOW_PERFDATA_H
#define AUXFLOW_PERFDATA_H

#include <auxflow/session.h>

enum auxflow_perfdata_flag {
	AUXFLOW_PERFDATA_UNORDERED = 1 << 0, /* records in file order, which no decoder can use */
	AUXFLOW_PERFDATA_GUESTS = 1 << 1,    /* set it along with any guest option of the images */
};

/* Opens a file, a directory or a pipe; "-" is standard input. Close it with its close(). */
AUXFLOW_API struct auxflow_source *auxflow_perfdata_open(const char *path, uint32_t flags,
							 struct auxflow_error *error);

/* Fills in @itrace, whose size the caller has set. NULL letters are the default of perf script. */
AUXFLOW_API int auxflow_perfdata_itrace(struct auxflow_itrace *itrace, const char *letters,
					struct auxflow_error *error);

#endif
