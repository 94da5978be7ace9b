/* The formats of tracepoints, through libtraceevent. */
#ifndef COMPAT_PERFDATA_READ_TRACING_H
#define COMPAT_PERFDATA_READ_TRACING_H

#include "perfdata/read/catalog.h"

/* Reads the TRACING_DATA feature, if any, and gives the tracepoints their names and fields. */
int tracing_load(struct catalog *catalog, struct auxflow_error *error);
void tracing_free(struct tracing *tracing);

#endif
