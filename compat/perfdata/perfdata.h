/* Reads perf.data, as a file, a directory or a pipe. */
#ifndef COMPAT_PERFDATA_PERFDATA_H
#define COMPAT_PERFDATA_PERFDATA_H

#include <auxflow/record.h>
#include <auxflow/util.h>

struct auxflow_context;

/* All zeroes is the default. */
struct perfdata_options {
	bool lacks_memory_level; /* a default data_src has no level number, as in older perf */
	bool literal_names;	 /* events without a name get the one that newer perf gives */
	bool unordered;		 /* deliver records in file order */
	bool ignores_rounds;	 /* sort all records at the end, as perf inject --itrace does */
	bool unmerged_chains;	 /* deliver a sample at once, without its deferred user frames */
	bool guests; /* a guest option was given, so that host samples have vcpu 0, as in perf */
};

/* What turns perf time into the time of day. */
struct perfdata_clock {
	uint32_t clock_id;
	uint64_t wall_time, clock_time; /* the same moment on both clocks, in nanoseconds */
};

struct perfdata_guest_ids {
	int32_t machine_pid, vcpu;
};

/* "-" is standard input. Close the result with its close(). Errors start with the path. */
struct auxflow_source *perfdata_open(const char *path, const struct perfdata_options *options,
				     struct auxflow_error *error);

/*
 * The rest take only a source from perfdata_open(). In a pipe the answers change as ATTR, FEATURE,
 * EVENT_UPDATE and TRACING_DATA records pass; between those, any thread may ask.
 */

/*
 * Fails if the recording has shrunk, and else leaves @error alone. What was cut off may have read
 * as zeroes, so ask after the last use of its bytes, and after a failure, which that would explain.
 */
int perfdata_check_size(const struct auxflow_source *source, struct auxflow_error *error);

/* Whether the header has, or the pipe has shown, this enum perfdata_feature. */
bool perfdata_has_feature(const struct auxflow_source *source, unsigned feature);

/* How many CPUs the recording machine could have, or 0 if it does not say. */
uint32_t perfdata_cpu_count(const struct auxflow_source *source);

/* Returns false if the recording does not say. */
bool perfdata_sample_times(const struct auxflow_source *source, uint64_t *first, uint64_t *last);
bool perfdata_clock(const struct auxflow_source *source, struct perfdata_clock *clock);

/* The path in the CGROUP record of this id, among those delivered so far, or NULL. Any thread. */
const char *perfdata_cgroup(const struct auxflow_source *source, uint64_t id);

/*
 * Appends the fields of a tracepoint sample as libtraceevent prints them. @context gives the CPU
 * and names kernel functions. Any thread.
 */
void perfdata_tracepoint_text(const struct auxflow_source *source,
			      const struct auxflow_event *event,
			      const struct auxflow_context *context, const void *raw,
			      size_t raw_size, struct auxflow_text *out);

/* The event's struct tep_event, or NULL if it is not a tracepoint with a known format. */
struct tep_event *perfdata_tracepoint(const struct auxflow_source *source,
				      const struct auxflow_event *event);

/*
 * The guest of the AUXTRACE_ERROR record just read, as perf gives it to scripts. A quirk: older
 * perf has not @checked that the record is long enough to name one, and then reads on in the file.
 */
struct perfdata_guest_ids perfdata_stored_guest(const struct auxflow_source *source, bool checked);

/* The bit numbers of the header's optional sections. */
enum perfdata_feature {
	PERFDATA_TRACING_DATA = 1,
	PERFDATA_BUILD_ID,
	PERFDATA_HOSTNAME,
	PERFDATA_OS_RELEASE,
	PERFDATA_VERSION,
	PERFDATA_ARCH,
	PERFDATA_CPU_COUNT,
	PERFDATA_CPU_DESCRIPTION,
	PERFDATA_CPUID,
	PERFDATA_TOTAL_MEMORY,
	PERFDATA_COMMAND_LINE,
	PERFDATA_EVENT_DESCRIPTIONS,
	PERFDATA_CPU_TOPOLOGY,
	PERFDATA_NUMA_TOPOLOGY,
	PERFDATA_BRANCH_STACK,
	PERFDATA_PMU_MAPPINGS,
	PERFDATA_GROUPS,
	PERFDATA_AUXTRACE,
	PERFDATA_STAT,
	PERFDATA_CACHES,
	PERFDATA_SAMPLE_TIME,
	PERFDATA_MEMORY_TOPOLOGY,
	PERFDATA_CLOCK_RESOLUTION,
	PERFDATA_DIRECTORY_FORMAT,
	PERFDATA_BPF_PROGRAMS,
	PERFDATA_BPF_TYPES,
	PERFDATA_COMPRESSION,
	PERFDATA_CPU_CAPABILITIES,
	PERFDATA_CLOCK_DATA,
	PERFDATA_HYBRID_TOPOLOGY,
	PERFDATA_PMU_CAPABILITIES,
	PERFDATA_CPU_DOMAINS,
	PERFDATA_ELF_MACHINE,
	PERFDATA_CACHE_LINE_SIZE,
	PERFDATA_KNOWN_FEATURES,
	PERFDATA_FEATURE_BITS = 256,
};

#endif
