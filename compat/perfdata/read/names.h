/* The names that perf gives to events which the recording does not name. */
#ifndef COMPAT_PERFDATA_READ_NAMES_H
#define COMPAT_PERFDATA_READ_NAMES_H

#include <auxflow/record.h>
#include <auxflow/util.h>

/*
 * Appends a name such as "branches:uH", without a terminating zero. A @literal one has H or G
 * whenever guests or the host are excluded, and gives the config of an event that it cannot name.
 */
void names_describe(struct auxflow_text *out, const struct perf_event_attr *attr, bool literal);

#endif
