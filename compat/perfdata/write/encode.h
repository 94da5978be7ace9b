/* Appends records to a text, in this machine's byte order. */
#ifndef COMPAT_PERFDATA_WRITE_ENCODE_H
#define COMPAT_PERFDATA_WRITE_ENCODE_H

#include "perfdata/sample.h"

#include <auxflow/util.h>

static inline void encode_u32(struct auxflow_text *out, uint32_t value)
{
	auxflow_text_append(out, &value, sizeof(value));
}

static inline void encode_u64(struct auxflow_text *out, uint64_t value)
{
	auxflow_text_append(out, &value, sizeof(value));
}

/* The string, its zero, and more zeroes up to a multiple of @alignment. */
void encode_string(struct auxflow_text *out, const char *string, size_t alignment);

/* Starts a record, and returns what encode_end() needs to finish it. */
size_t encode_begin(struct auxflow_text *out, uint32_t type, uint16_t misc);
/* Fills in the size. If a record cannot be that large, takes it back and returns false. */
bool encode_end(struct auxflow_text *out, size_t start);

/* A whole sample, without any trace data that it held. False as for encode_end(). */
bool encode_sample(struct auxflow_text *out, const struct sample_layout *layout,
		   const struct auxflow_values *values);

/* The ids that end every other kernel record. */
void encode_trailer(struct auxflow_text *out, const struct perf_event_attr *attr,
		    const struct auxflow_values *values);

void encode_trace_error(struct auxflow_text *out, const struct auxflow_trace_error *trace_error);

/* Appends nothing unless @event is a plugin's own and has fields. */
void encode_own_fields(const struct auxflow_event *event, struct auxflow_text *out);

#endif
