/* The values in samples and in the id trailers of other records, read and written. */
#ifndef COMPAT_PERFDATA_SAMPLE_H
#define COMPAT_PERFDATA_SAMPLE_H

#include "perfdata/format.h"

/* As many as the largest record can hold. */
#define SAMPLE_MAX_COUNTERS (FORMAT_MAX_RECORD_SIZE / 16)

struct sample_layout {
	const struct perf_event_attr *attr;
	bool has_branch_counters; /* any event of its group can ask for them */
};

static inline size_t sample_trailer_size(const struct perf_event_attr *attr)
{
	uint64_t type = attr->sample_id_all ? attr->sample_type : 0;

	return sizeof(uint64_t) *
	       (size_t)(!!(type & PERF_SAMPLE_TID) + !!(type & PERF_SAMPLE_TIME) +
			!!(type & PERF_SAMPLE_ID) + !!(type & PERF_SAMPLE_STREAM_ID) +
			!!(type & PERF_SAMPLE_CPU) + !!(type & PERF_SAMPLE_IDENTIFIER));
}

/* Where the id is: in words after a sample's header, or before another record's end. Or -1. */
int sample_id_position(uint64_t sample_type);
int sample_trailer_id_position(uint64_t sample_type);

/* The values of a record that states none. */
void sample_clear(struct auxflow_values *values, uint16_t misc);

/*
 * Reads a kernel record, which must be aligned. @counters has room for SAMPLE_MAX_COUNTERS. False
 * if the values do not fit in the record.
 */
bool sample_parse(const struct sample_layout *layout, const struct perf_event_header *record,
		  struct auxflow_values *values, struct auxflow_counter *counters);

/* Reads only the time, which is quicker. Returns 0 if there is none. */
uint64_t sample_time(const struct perf_event_attr *attr, const struct perf_event_header *record);

/* Turns the same values from the other byte order. The header is turned already. */
void sample_swap(const struct sample_layout *layout, struct perf_event_header *record,
		 struct auxflow_counter *counters);

#endif
