/*
 * A recording as the library sees it: events, records in time order, and AUX data. Plugins read
 * these, and a host with a file format of its own supplies them through a struct auxflow_source.
 *
 * The source owns them all. Events last as long as it does, and a record until the next is read. A
 * source is for one thread at a time, but any thread may read an event or a sample's fields.
 */
#ifndef AUXFLOW_RECORD_H
#define AUXFLOW_RECORD_H

#include <auxflow/base.h>
#include <linux/perf_event.h>

/* The record types that perf adds to the kernel's. */
enum auxflow_record_type {
	AUXFLOW_RECORD_ATTR = 64,
	AUXFLOW_RECORD_EVENT_TYPE = 65,
	AUXFLOW_RECORD_TRACING_DATA = 66,
	AUXFLOW_RECORD_BUILD_ID = 67,
	AUXFLOW_RECORD_FINISHED_ROUND = 68,
	AUXFLOW_RECORD_ID_INDEX = 69,
	AUXFLOW_RECORD_AUXTRACE_INFO = 70,
	AUXFLOW_RECORD_AUXTRACE = 71,
	AUXFLOW_RECORD_AUXTRACE_ERROR = 72,
	AUXFLOW_RECORD_THREAD_MAP = 73,
	AUXFLOW_RECORD_CPU_MAP = 74,
	AUXFLOW_RECORD_STAT_CONFIG = 75,
	AUXFLOW_RECORD_STAT = 76,
	AUXFLOW_RECORD_STAT_ROUND = 77,
	AUXFLOW_RECORD_EVENT_UPDATE = 78,
	AUXFLOW_RECORD_TIME_CONV = 79,
	AUXFLOW_RECORD_FEATURE = 80,
	AUXFLOW_RECORD_COMPRESSED = 81,
	AUXFLOW_RECORD_FINISHED_INIT = 82,
	AUXFLOW_RECORD_COMPRESSED2 = 83,
};

/* The attribute type of events that exist only as synthesized samples. */
#define AUXFLOW_TYPE_SYNTH 0x80000000U
/* With that type, the configs from here on are plugins' own events. Those below are perf's. */
#define AUXFLOW_FIRST_OWN_CONFIG 0x10000

/* Stated limits of a declared event. */
#define AUXFLOW_MAX_FIELDS 256
#define AUXFLOW_MAX_FIELD_NAME 63
#define AUXFLOW_MAX_FIELD_END 32768

enum auxflow_field_type {
	AUXFLOW_FIELD_UNSIGNED,
	AUXFLOW_FIELD_SIGNED,
	AUXFLOW_FIELD_HEX,
	AUXFLOW_FIELD_STRING, /* padded with zeroes */
	AUXFLOW_FIELD_BYTES,
};

/* A named value within a sample's raw data. */
struct auxflow_field {
	const char *name;
	enum auxflow_field_type type;
	uint32_t offset, size;
};

/* Describes @member of @layout, the struct that the raw data is. @type is such as HEX. */
#define AUXFLOW_FIELD(layout, member, type)                                                        \
	{                                                                                          \
#member, AUXFLOW_FIELD_##type, offsetof(layout, member),                           \
			sizeof(((layout *)0)->member)                                              \
	}

/* A recorded or synthesized event. It lives as long as its source. */
struct auxflow_event {
	uint32_t index; /* position in the source's list */
	const char *name;
	const struct perf_event_attr *attr; /* padded with zeroes to at least 256 bytes */
	const uint64_t *ids;
	size_t id_count;
	const struct auxflow_field *fields;
	size_t field_count;
	bool synthesized;
	uint64_t reserved[2];
};

/* Says whether a plugin declared it, in this session or in the one that wrote the recording. */
static inline bool auxflow_event_is_own(const struct auxflow_event *event)
{
	return event->attr->type == AUXFLOW_TYPE_SYNTH &&
	       event->attr->config >= AUXFLOW_FIRST_OWN_CONFIG;
}

struct auxflow_branch {
	uint64_t from, to;
	uint64_t flags; /* the bit fields of struct perf_branch_entry */
};

/* Reserved bits of those: that end lies in a file whose code and symbols perf has not read yet. */
#define AUXFLOW_BRANCH_FROM_UNREAD (UINT64_C(1) << 62)
#define AUXFLOW_BRANCH_TO_UNREAD (UINT64_C(1) << 63)

struct auxflow_registers {
	uint64_t abi, mask;
	const uint64_t *values; /* one for each bit of @mask; NULL if there are none */
};

struct auxflow_counter {
	uint64_t id, value, lost;
};

/*
 * The values of a sample, or the id trailer of any other record. As in perf, an absent pid, tid,
 * cpu, vcpu, id, stream_id or time has all bits set, an absent period is the attribute's, an absent
 * data source says "not available", and anything else that is absent is zero.
 */
struct auxflow_values {
	uint64_t ip, addr, time, id, stream_id, period;
	int32_t pid, tid, cpu, machine_pid, vcpu;
	uint16_t misc;
	uint8_t cpumode;
	uint16_t instruction_latency, retire_latency;
	uint64_t weight, data_source, transaction, physical_address, cgroup;
	uint64_t data_page_size, code_page_size;
	uint64_t time_enabled, time_running;
	const struct auxflow_counter *counters;
	size_t counter_count;
	const uint64_t *callchain; /* with PERF_CONTEXT_* markers; NULL if there is none */
	size_t callchain_length;
	const struct auxflow_branch *branches; /* newest first; NULL if there is no stack */
	size_t branch_count;
	uint64_t branch_hardware_index;
	const uint64_t *branch_counters;
	struct auxflow_registers user_registers, interrupt_registers;
	const uint8_t *raw, *user_stack, *aux;
	size_t raw_size, user_stack_size, aux_size;
	uint64_t reserved[4];
};

/* Returns the field's bytes in the raw data, or NULL if that is too short. */
AUXFLOW_API const uint8_t *auxflow_field_bytes(const struct auxflow_field *field,
					       const struct auxflow_values *values);
/* Returns a numeric field with any sign extended, or zero if the raw data is too short. */
AUXFLOW_API uint64_t auxflow_field_number(const struct auxflow_field *field,
					  const struct auxflow_values *values);

/* One buffer of trace bytes. */
struct auxflow_aux_data {
	const uint8_t *bytes; /* valid until released, or until the source is closed */
	uint64_t size;
	uint64_t offset;
	uint64_t reference; /* a TSC value read after the last byte; for a sample, its perf time */
	uint32_t queue;
	int32_t cpu, tid;
	bool from_sample;
	uint64_t reserved;
};

/* An error inside a trace, which a decoder found or the recording had stored. */
struct auxflow_trace_error {
	uint32_t type, code;
	int32_t cpu, pid, tid, machine_pid, vcpu;
	uint64_t ip, time;
	char message[64];
	uint32_t queue;
	uint64_t offset; /* how far the decoder had read in the queue's trace, or 0 if unknown */
	uint64_t reserved;
};

/* One record. What it points to is valid until the source's next record. */
struct auxflow_record {
	uint32_t type;
	uint16_t misc;
	uint16_t size;
	const uint8_t *bytes; /* from the header on; aligned, and long enough for its type */
	const char *file;     /* which of a directory's files it is from, or "pipe" */
	uint64_t file_offset;
	bool from_header; /* made from a file's header, so that files and pipes look alike */
	/* The same bytes again: for another member of its group, or with its deferred frames. */
	bool repeated;
	/* It marks a time but yields no sample: no counter advanced, or its frames are awaited. */
	bool ignored;
	const struct auxflow_event *event;
	struct auxflow_values values;
	const struct auxflow_aux_data *aux;	 /* of an AUXTRACE record or an AUX-area sample */
	const struct auxflow_trace_error *error; /* of an AUXTRACE_ERROR record */
	uint64_t reserved[2];
};

/* The machine code of one function of a BPF program. */
struct auxflow_bpf_function {
	uint32_t program, size;
	uint64_t address;
	const uint8_t *code;
};

/* What the header says. In a pipe it fills in as records pass. Unknown strings are NULL. */
struct auxflow_recording {
	const char *path;
	const char *directory; /* if the recording is one; kcore_dir is sought there */
	const char *arch, *cpuid, *os_release;
	bool is_pipe;
	const struct auxflow_event *const *events;
	size_t event_count;
	const struct auxflow_bpf_function *bpf_functions; /* sorted by program */
	size_t bpf_function_count;
	bool has_aux_index; /* the header says that there is AUX data, or was cut off before */
	uint64_t reserved[8];
};

/* Where a sample id was opened, according to the ID_INDEX records so far. */
struct auxflow_id {
	const struct auxflow_event *event;
	int32_t queue, cpu, tid, machine_pid, vcpu;
};

/*
 * A supplier of records, in the order in which perf would deliver them. A file's attributes and
 * build ids come first, as ATTR and BUILD_ID records.
 */
struct auxflow_source {
	const struct auxflow_recording *recording;

	/*
	 * Returns 1 with a record, 0 at the end, or -1 after the last record that could be read.
	 * Asked again after the end, it fails if the bytes that it gave out may have changed.
	 */
	int (*next)(struct auxflow_source *source, struct auxflow_record *record,
		    struct auxflow_error *error);

	/*
	 * Calls @visit for all AUX data that lies ahead, in the order in which perf queues it.
	 * NULL if the source cannot seek; the data then comes only with its records.
	 */
	int (*visit_aux)(struct auxflow_source *source,
			 int (*visit)(void *argument, const struct auxflow_aux_data *data),
			 void *argument, struct auxflow_error *error);

	/* A second, silent reader of the same records from the start. NULL if it cannot seek. */
	struct auxflow_source *(*reopen)(struct auxflow_source *source,
					 struct auxflow_error *error);

	/*
	 * Says that these AUX bytes are not needed soon. A file's can still be read afterwards; a
	 * pipe's are freed once their last byte is released. If there is reopen, any thread may
	 * call it.
	 */
	void (*release)(struct auxflow_source *source, const uint8_t *bytes, size_t size);

	const struct auxflow_id *(*find_id)(struct auxflow_source *source, uint64_t id);

	/* Appends a copy of @event to the list. With no name it gets the one perf would give. */
	const struct auxflow_event *(*add_event)(struct auxflow_source *source,
						 const struct auxflow_event *event,
						 struct auxflow_error *error);

	void (*close)(struct auxflow_source *source);

	void (*reserved[4])(void);
};

#endif
