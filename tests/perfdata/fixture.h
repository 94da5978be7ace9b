/* Small recordings for the suites of the perf.data reader, the dump and inject. */
#ifndef TESTS_PERFDATA_FIXTURE_H
#define TESTS_PERFDATA_FIXTURE_H

#include "perfdata/perfdata.h"
#include "recorder/datafile.h"
#include "support/support.h"

#define FIXTURE_FIELDS                                                                             \
	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |            \
	 PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD)
#define FIXTURE_PID 7

/* A cpu-clock event whose samples have FIXTURE_FIELDS and @more_fields. */
struct perf_event_attr fixture_attr(uint64_t more_fields);
/* A recording with that event, which has the ids 1 and 2. */
struct datafile fixture_start(uint64_t more_fields);
/* By FIXTURE_PID, in user mode on CPU 0. */
const struct datafile_stamp *fixture_trailer(uint64_t id, uint64_t time);
void fixture_trace(struct datafile *file, uint32_t queue, const void *bytes, size_t size);

/* Saves and frees @file, as perf.data in a new directory. Returns its path. */
const char *fixture_save(struct datafile *file, enum datafile_form form);
struct auxflow_source *fixture_reader(const char *path);

/*
 * A word for each record that is not from the header: "c5" for a COMM at time 5, "s5" for a sample,
 * "r" for a round, "x16" for 16 bytes of trace, else the type. Any error ends it, after "! ".
 */
char *fixture_summary(const char *path, const struct perfdata_options *options);

#endif
