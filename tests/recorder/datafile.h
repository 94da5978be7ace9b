/*
 * Builds a perf.data in memory, record by record, and saves it as a file, a pipe stream or a
 * directory. It shares no code with the product's reader and writer, which it is there to test.
 */
#ifndef RECORDER_DATAFILE_H
#define RECORDER_DATAFILE_H

#include <auxflow/record.h>
#include <auxflow/util.h>

#define DATAFILE_PT_PMU 8 /* attr.type, as the default PMU_MAPPINGS feature has it */
#define DATAFILE_BTS_PMU 7

enum datafile_form {
	DATAFILE_FILE,
	DATAFILE_PIPE,
	DATAFILE_DIRECTORY, /* PATH/data, as "perf record --kcore" leaves it; add kcore_dir yourself
			     */
};

enum datafile_feature {
	DATAFILE_TRACING_DATA = 1,
	DATAFILE_BUILD_ID = 2,
	DATAFILE_HOSTNAME = 3,
	DATAFILE_OS_RELEASE = 4,
	DATAFILE_VERSION = 5,
	DATAFILE_ARCH = 6,
	DATAFILE_CPU_COUNT = 7,
	DATAFILE_CPU_DESCRIPTION = 8,
	DATAFILE_CPUID = 9,
	DATAFILE_TOTAL_MEMORY = 10,
	DATAFILE_COMMAND_LINE = 11,
	DATAFILE_EVENT_DESCRIPTIONS = 12,
	DATAFILE_PMU_MAPPINGS = 16,
	DATAFILE_GROUP_DESCRIPTIONS = 17,
	DATAFILE_AUX_INDEX = 18,
	DATAFILE_CLOCK_DATA = 29,
	DATAFILE_FEATURES = 64,
};

/* Where an event was opened. */
struct datafile_id {
	uint64_t id;
	int64_t queue, cpu, tid;
	int64_t machine_pid, vcpu; /* written only if some machine_pid of the record is not 0 */
};

struct datafile_event {
	char *name;
	struct perf_event_attr attr;
	struct auxflow_text ids;
};

/* All zeroes is empty. */
struct datafile {
	struct datafile_event *events;
	size_t event_count, event_capacity;
	struct auxflow_text records;
	struct auxflow_text aux_index;			 /* made by datafile_aux() */
	struct auxflow_text features[DATAFILE_FEATURES]; /* present unless empty */
};

/* Who made a kernel record and when. The event that owns @id says which of these are written. */
struct datafile_stamp {
	uint64_t id, time;
	int32_t pid, tid, cpu;
	uint16_t misc; /* the cpumode, and any PERF_RECORD_MISC_* flags */
};

struct datafile_map {
	int32_t pid, tid;
	uint64_t start, size, offset;
	const char *path;
};

struct datafile_pt_info {
	bool per_cpu, snapshot;
	unsigned switch_mode; /* 0 none, 1 sched_switch, 2 per-task records, 3 CPU-wide records */
	const char *filter;
	bool has_event_trace;
};

/* The default features: host, release, a Skylake with @cpus CPUs, and its PMUs. */
void datafile_describe_host(struct datafile *file, unsigned cpus);
/* The event gets the ids from @first_id on. attr->size is set for you. */
void datafile_add_event(struct datafile *file, const char *name, const struct perf_event_attr *attr,
			uint64_t first_id, size_t id_count);
void datafile_build_id(struct datafile *file, int32_t machine_pid, uint16_t cpumode,
		       const char *path, const uint8_t *id, size_t id_size);
void datafile_save(const struct datafile *file, const char *path, enum datafile_form form);
void datafile_free(struct datafile *file);

/* For building record bodies and features. */
void datafile_put32(struct auxflow_text *to, uint32_t value);
void datafile_put64(struct auxflow_text *to, uint64_t value);
/* The string, and at least one zero, up to a multiple of 8 bytes. */
void datafile_put_name(struct auxflow_text *to, const char *name);
/* A feature's string: its padded length, then the padded string. */
void datafile_put_string(struct auxflow_text *to, const char *string);

/* One of perf's own records, which have no stamp. The body is padded to 8 bytes. */
void datafile_user_record(struct datafile *file, uint32_t type, const void *body, size_t size);
void datafile_time_conversion(struct datafile *file); /* that of tracer_nanoseconds() */
void datafile_id_index(struct datafile *file, const struct datafile_id *ids, size_t count);
void datafile_pt_info(struct datafile *file, const struct datafile_pt_info *info);
void datafile_finish_round(struct datafile *file);
/* An AUXTRACE record with its data and index entry. Returns the size after padding. */
size_t datafile_aux(struct datafile *file, const struct auxflow_aux_data *data);

/* A kernel record: the body, padded to 8 bytes, and then the stamp. */
void datafile_record(struct datafile *file, const struct datafile_stamp *stamp, uint32_t type,
		     const void *body, size_t size);
/* A sample's fields up to its period. @rest is all that follows, from the counter values on. */
void datafile_sample(struct datafile *file, const struct datafile_stamp *stamp, uint64_t ip,
		     uint64_t addr, uint64_t period, const void *rest, size_t size);
/* These are about the stamp's thread. */
void datafile_comm(struct datafile *file, const struct datafile_stamp *stamp, const char *name);
void datafile_exit(struct datafile *file, const struct datafile_stamp *stamp, int32_t parent);
void datafile_itrace_start(struct datafile *file, const struct datafile_stamp *stamp);
/* The stamp's thread is the parent. */
void datafile_fork(struct datafile *file, const struct datafile_stamp *stamp, int32_t pid,
		   int32_t tid);
/* CPU-wide; the other thread is the next if misc has SWITCH_OUT, else the previous. */
void datafile_switch(struct datafile *file, const struct datafile_stamp *stamp, int32_t other_pid,
		     int32_t other_tid);
void datafile_mmap(struct datafile *file, const struct datafile_stamp *stamp,
		   const struct datafile_map *map);
void datafile_mmap2(struct datafile *file, const struct datafile_stamp *stamp,
		    const struct datafile_map *map);
/* PERF_RECORD_AUX, with PERF_AUX_FLAG_* in @flags. */
void datafile_aux_written(struct datafile *file, const struct datafile_stamp *stamp,
			  uint64_t offset, uint64_t size, uint64_t flags);
void datafile_text_poke(struct datafile *file, const struct datafile_stamp *stamp, uint64_t address,
			const void *old, size_t old_size, const void *new, size_t new_size);
/* Out-of-line code, such as a trampoline, whose bytes come from a text poke. */
void datafile_ksymbol(struct datafile *file, const struct datafile_stamp *stamp, uint64_t address,
		      uint32_t size, const char *name, bool removed);

#endif
