/* The layouts of perf.data. Records may be longer than these: a name or an id trailer follows. */
#ifndef COMPAT_PERFDATA_FORMAT_H
#define COMPAT_PERFDATA_FORMAT_H

#include <auxflow/record.h>

#define FORMAT_MAGIC UINT64_C(0x32454c4946524550) /* "PERFILE2" */
#define FORMAT_OLD_MAGIC "PERFFILE"
#define FORMAT_PIPE_HEADER_SIZE 16
#define FORMAT_MAX_RECORD_SIZE UINT16_MAX

/* Bits that the installed kernel headers may be too old for. */
#define FORMAT_BRANCH_COUNTERS (UINT64_C(1) << 19)
#define FORMAT_MISC_LOST_BY_FILTER (1U << 15)
#define FORMAT_CONTEXT_USER_DEFERRED ((uint64_t)-640)
#define FORMAT_SAMPLE_BITS 25

/* Record types that <linux/perf_event.h> and <auxflow/record.h> may lack. */
enum {
	FORMAT_RECORD_CALLCHAIN_DEFERRED = 22,
	FORMAT_RECORD_BPF_METADATA = 84,
	FORMAT_RECORD_SCHEDSTAT_CPU = 85,
	FORMAT_RECORD_SCHEDSTAT_DOMAIN = 86,
};

struct file_section {
	uint64_t offset, size;
};

struct file_header {
	uint64_t magic, size;
	uint64_t attr_size; /* of an attribute together with the section of its ids */
	struct file_section attrs, data, event_types;
	uint64_t features[4];
};

/*
 * perf no longer uses the section of event types. As the offset of that empty section, this says
 * that --vm-time-correlation has been through the trace.
 */
#define FORMAT_CORRELATED UINT64_C(0x454d495454534f48) /* "HOSTTIME" */

struct aux_index_entry {
	uint64_t offset, size;
};

struct mmap_record {
	struct perf_event_header header;
	int32_t pid, tid;
	uint64_t start, length, page_offset;
	char path[];
};

struct mmap2_record {
	struct perf_event_header header;
	int32_t pid, tid;
	uint64_t start, length, page_offset;
	union {
		struct {
			uint32_t major, minor;
			uint64_t inode, generation;
		};
		struct {
			uint8_t build_id_size, reserved[3];
			uint8_t build_id[20];
		};
	};
	uint32_t protection, flags;
	char path[];
};

struct comm_record {
	struct perf_event_header header;
	int32_t pid, tid;
	char comm[];
};

/* FORK and EXIT. */
struct task_record {
	struct perf_event_header header;
	int32_t pid, parent_pid, tid, parent_tid;
	uint64_t time;
};

/* ITRACE_START, SWITCH_CPU_WIDE, and the start of READ. */
struct thread_record {
	struct perf_event_header header;
	int32_t pid, tid;
	uint64_t values[];
};

/* Every record that is a list of 64-bit numbers. */
struct words_record {
	struct perf_event_header header;
	uint64_t words[];
};

struct namespaces_record {
	struct perf_event_header header;
	int32_t pid, tid;
	uint64_t count;
	struct {
		uint64_t device, inode;
	} links[];
};

struct ksymbol_record {
	struct perf_event_header header;
	uint64_t address;
	uint32_t length;
	uint16_t type, flags;
	char name[];
};

struct bpf_record {
	struct perf_event_header header;
	uint16_t type, flags;
	uint32_t id;
	uint8_t tag[8];
};

struct cgroup_record {
	struct perf_event_header header;
	uint64_t id;
	char path[];
};

struct text_poke_record {
	struct perf_event_header header;
	uint64_t address;
	uint16_t old_length, new_length;
	uint8_t bytes[];
};

/* The user frames of the samples that a thread took since it entered the kernel. */
struct deferred_chain_record {
	struct perf_event_header header;
	uint64_t cookie, count;
	uint64_t frames[];
};

/* Whether the chain ends in a cookie, in place of the frames that such a record will bring. */
static inline bool ends_in_cookie(const struct auxflow_values *values)
{
	return values->callchain_length >= 2 &&
	       values->callchain[values->callchain_length - 2] == FORMAT_CONTEXT_USER_DEFERRED;
}

struct bpf_metadata_entry {
	char key[64], value[256];
};

struct bpf_metadata_record {
	struct perf_event_header header;
	char program[16];
	uint64_t count;
	struct bpf_metadata_entry entries[];
};

struct build_id_record {
	struct perf_event_header header;
	int32_t pid;
	uint8_t build_id[20], size, reserved[3];
	char path[];
};

struct id_place {
	uint64_t id, queue;
	int64_t cpu, tid;
};

struct id_guest {
	int64_t machine_pid, vcpu;
};

/* If the size leaves room for it, a struct id_guest for each entry follows the entries. */
struct id_index_record {
	struct perf_event_header header;
	uint64_t count;
	struct id_place entries[];
};

static inline const struct id_guest *id_index_guests(const struct id_index_record *index)
{
	size_t each = sizeof(struct id_place) + sizeof(struct id_guest);

	if (index->header.size - sizeof(*index) < index->count * each)
		return NULL;
	return (const struct id_guest *)&index->entries[index->count];
}

/* For both, the first of the words is the type of the event that was traced. */
enum {
	AUX_INTEL_PT = 1,
	AUX_INTEL_BTS = 2,
};

struct aux_info_record {
	struct perf_event_header header;
	uint32_t type, reserved;
	uint64_t words[];
};

/* The trace follows, and is not counted in the header's size. */
struct auxtrace_record {
	struct perf_event_header header;
	uint64_t size, offset, reference;
	uint32_t queue;
	int32_t tid, cpu;
	uint32_t reserved;
};

/* Layout 0 has its message in place of the time, and layout 1 ends with the message. */
struct aux_error_record {
	struct perf_event_header header;
	uint32_t type, code;
	int32_t cpu, pid, tid;
	uint32_t layout;
	uint64_t ip, time;
	char message[64];
	int32_t machine_pid, vcpu;
};

enum event_update_type {
	EVENT_UPDATE_UNIT,
	EVENT_UPDATE_SCALE,
	EVENT_UPDATE_NAME,
	EVENT_UPDATE_CPUS,
};

struct event_update_record {
	struct perf_event_header header;
	uint64_t type, id;
	char data[];
};

struct thread_map_record {
	struct perf_event_header header;
	uint64_t count;
	struct {
		int64_t pid;
		char comm[16];
	} entries[];
};

struct time_conversion_record {
	struct perf_event_header header;
	uint64_t shift, multiplier, zero;
	/* Only in longer records. */
	uint64_t cycles, mask;
	uint8_t has_zero, is_short, reserved[6];
};

struct feature_record {
	struct perf_event_header header;
	uint64_t feature;
	uint8_t data[];
};

/* The formats follow, and are not counted in the header's size. */
struct tracing_data_record {
	struct perf_event_header header;
	uint32_t size;
};

static inline uint64_t round_up_to(uint64_t size, uint64_t power_of_two)
{
	return (size + power_of_two - 1) & ~(power_of_two - 1);
}

/* The types in an AUXTRACE_INFO record. */
enum {
	AUX_TYPE_PT = 1,
	AUX_TYPE_BTS = 2
};

/*
 * The fields of a plugin's own event travel in an EVENT_UPDATE record of this kind ("auxflds1"),
 * which perf does not know and passes over in silence. After the id comes a count, and then for
 * each field its type, offset, size and padded name.
 */
#define EVENT_UPDATE_OWN_FIELDS UINT64_C(0x3173646c66787561)
#define OWN_FIELD_NAME_SIZE (AUXFLOW_MAX_FIELD_NAME + 1)

#endif
