/*
 * The functions that the files of the dump share. Those that print append to a text, which the
 * caller checks for failure at the end.
 */
#ifndef COMPAT_DUMP_PARTS_H
#define COMPAT_DUMP_PARTS_H

#include "dump.h"
#include "options/dialect.h"
#include "perfdata/read/catalog.h"

#include <inttypes.h>

/* Ascending numbers, written as "0-3,8". Start with only @out set. */
struct number_list {
	struct auxflow_text *out;
	int64_t first, last;
	bool is_open, has_written;
};

/* numbers.c */
void number_list_add(struct number_list *list, int64_t number);
void number_list_end(struct number_list *list);
/* Adds the set bits among @count, in words of @word_size bytes. Returns how many there were. */
uint64_t number_list_add_bits(struct number_list *list, struct bytes *words, uint64_t count,
			      size_t word_size);
/* A size such as "4K" or "2048M". */
void dump_size(struct auxflow_text *out, uint64_t size);
/* " 0a ff", padded to the width of @width bytes. */
void dump_hex(struct auxflow_text *out, const uint8_t *bytes, size_t size, size_t width);

/* records.c: what follows the name of a record that --show-*-events can print, if anything does. */
bool dump_record_details(struct auxflow_text *out, const struct dialect *dialect,
			 const struct auxflow_record *record,
			 const struct auxflow_context *context);
const char *dump_record_name(uint32_t type);

/* user_records.c: what -D prints after the name of one of perf's own records. */
void dump_user_record(struct auxflow_text *out, const struct dialect *dialect,
		      const struct auxflow_record *record);

/* samples.c: what -D prints after the name of a sample, or of a record like one. */
void dump_sample(struct auxflow_text *out, const struct dialect *dialect,
		 const struct catalog *catalog, const struct auxflow_record *record);
void dump_deferred_chain(struct auxflow_text *out, const struct dialect *dialect,
			 const struct auxflow_record *record);
void dump_read(struct auxflow_text *out, const struct dialect *dialect,
	       const struct auxflow_record *record);

/* A walk through one buffer of trace. Start with the first four members set. */
struct trace_dump {
	uint32_t aux_type, errata;
	const uint8_t *bytes;
	size_t size, offset;
	uint8_t item_size;
};

/* trace.c */
void dump_trace_info(struct auxflow_text *out, const struct dialect *dialect,
		     const struct aux_info_record *info);
/* Returns false for a kind of trace that cannot be dumped. */
bool dump_trace_title(struct auxflow_text *out, const struct trace_dump *trace);
/* One line, for the packet at the offset, which must be less than the size. */
void dump_trace_line(struct auxflow_text *out, struct trace_dump *trace);

/* What the text of a header feature is made from. */
struct feature_dump {
	struct auxflow_text *out;
	const struct dialect *dialect;
	const struct catalog *catalog;
	struct bytes content;
};

/* header.c: what -D prints after the name of a FEATURE record. */
void dump_feature_record(struct auxflow_text *out, const struct dialect *dialect,
			 const struct catalog *catalog, const struct auxflow_record *record);

/* attr.c */
void dump_attr(struct auxflow_text *out, const struct dialect *dialect,
	       const struct perf_event_attr *attr);

/* hardware.c */
void dump_cpu_topology(struct feature_dump *dump);
void dump_numa_topology(struct feature_dump *dump);
void dump_memory_topology(struct feature_dump *dump);
void dump_hybrid_topology(struct feature_dump *dump);
void dump_cpu_domains(struct feature_dump *dump);
void dump_caches(struct feature_dump *dump);
void dump_pmu_mappings(struct feature_dump *dump);
void dump_cpu_capabilities(struct feature_dump *dump);
void dump_pmu_capabilities(struct feature_dump *dump);
/* A number among the capabilities of the core PMU, or @otherwise. */
int dump_cpu_capability(const struct catalog *catalog, const char *name, int otherwise);

/* bpf.c */
void dump_bpf_programs(struct feature_dump *dump);
void dump_bpf_types(struct feature_dump *dump);

#endif
