/* What each type of record is called, and what it must hold before anybody looks inside. */
#ifndef COMPAT_PERFDATA_RECORD_TYPES_H
#define COMPAT_PERFDATA_RECORD_TYPES_H

#include "perfdata/format.h"

/* As in "PERF_RECORD_MMAP", without the prefix. Returns NULL for an unknown type. */
const char *record_type_name(uint32_t type);

/* Whether an aligned record has room for its fields, its lists and the end of its string. */
bool record_is_whole(const struct perf_event_header *record);

/* Turns all but a sample's values and an id trailer from the other byte order. */
void record_swap(struct perf_event_header *record);

#endif
