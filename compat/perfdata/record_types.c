#include "perfdata/record_types.h"

#include "perfdata/swap.h"

#include <string.h>

struct record_type {
	const char *name;
	uint16_t size;	    /* of the fixed part, without the header */
	const char *fields; /* for swap_fields() */
	bool has_string;    /* right after the fixed part */
	uint16_t item_size; /* of a list whose length is the last word of the fixed part */
};

static const struct record_type types[] = {
	[PERF_RECORD_MMAP] = { "MMAP", 32, "44888", true, 0 },
	[PERF_RECORD_LOST] = { "LOST", 16, "88", false, 0 },
	[PERF_RECORD_COMM] = { "COMM", 8, "44", true, 0 },
	[PERF_RECORD_EXIT] = { "EXIT", 24, "44448", false, 0 },
	[PERF_RECORD_THROTTLE] = { "THROTTLE", 24, "888", false, 0 },
	[PERF_RECORD_UNTHROTTLE] = { "UNTHROTTLE", 24, "888", false, 0 },
	[PERF_RECORD_FORK] = { "FORK", 24, "44448", false, 0 },
	[PERF_RECORD_READ] = { "READ", 16, "448", false, 0 },
	[PERF_RECORD_SAMPLE] = { "SAMPLE", 0, "", false, 0 },
	[PERF_RECORD_MMAP2] = { "MMAP2", 64, "44888448844", true, 0 },
	[PERF_RECORD_AUX] = { "AUX", 24, "888", false, 0 },
	[PERF_RECORD_ITRACE_START] = { "ITRACE_START", 8, "44", false, 0 },
	[PERF_RECORD_LOST_SAMPLES] = { "LOST_SAMPLES", 8, "8", false, 0 },
	[PERF_RECORD_SWITCH] = { "SWITCH", 0, "", false, 0 },
	[PERF_RECORD_SWITCH_CPU_WIDE] = { "SWITCH_CPU_WIDE", 8, "44", false, 0 },
	[PERF_RECORD_NAMESPACES] = { "NAMESPACES", 16, "448", false, 16 },
	[PERF_RECORD_KSYMBOL] = { "KSYMBOL", 16, "8422", true, 0 },
	[PERF_RECORD_BPF_EVENT] = { "BPF_EVENT", 16, "224", false, 0 },
	[PERF_RECORD_CGROUP] = { "CGROUP", 8, "8", true, 0 },
	[PERF_RECORD_TEXT_POKE] = { "TEXT_POKE", 12, "822", false, 0 },
	[PERF_RECORD_AUX_OUTPUT_HW_ID] = { "AUX_OUTPUT_HW_ID", 8, "8", false, 0 },
	[FORMAT_RECORD_CALLCHAIN_DEFERRED] = { "CALLCHAIN_DEFERRED", 16, "88", false, 8 },
	[AUXFLOW_RECORD_ATTR] = { "ATTR", PERF_ATTR_SIZE_VER0, "", false, 0 },
	[AUXFLOW_RECORD_EVENT_TYPE] = { "EVENT_TYPE", 0, "8", false, 0 },
	[AUXFLOW_RECORD_TRACING_DATA] = { "TRACING_DATA", 4, "4", false, 0 },
	[AUXFLOW_RECORD_BUILD_ID] = { "BUILD_ID", 28, "4", true, 0 },
	[AUXFLOW_RECORD_FINISHED_ROUND] = { "FINISHED_ROUND", 0, "", false, 0 },
	[AUXFLOW_RECORD_ID_INDEX] = { "ID_INDEX", 8, "8*", false, sizeof(struct id_place) },
	[AUXFLOW_RECORD_AUXTRACE_INFO] = { "AUXTRACE_INFO", 8, "448*", false, 0 },
	[AUXFLOW_RECORD_AUXTRACE] = { "AUXTRACE", 40, "8884444", false, 0 },
	[AUXFLOW_RECORD_AUXTRACE_ERROR] = { "AUXTRACE_ERROR", 32, "4444448", false, 0 },
	[AUXFLOW_RECORD_THREAD_MAP] = { "THREAD_MAP", 8, "8", false, 24 },
	[AUXFLOW_RECORD_CPU_MAP] = { "CPU_MAP", 4, "2", false, 0 },
	[AUXFLOW_RECORD_STAT_CONFIG] = { "STAT_CONFIG", 8, "8*", false, 16 },
	[AUXFLOW_RECORD_STAT] = { "STAT", 40, "844888", false, 0 },
	[AUXFLOW_RECORD_STAT_ROUND] = { "STAT_ROUND", 16, "88", false, 0 },
	[AUXFLOW_RECORD_EVENT_UPDATE] = { "EVENT_UPDATE", 16, "88", false, 0 },
	[AUXFLOW_RECORD_TIME_CONV] = { "TIME_CONV", 24, "88888", false, 0 },
	[AUXFLOW_RECORD_FEATURE] = { "FEATURE", 8, "8", false, 0 },
	[AUXFLOW_RECORD_COMPRESSED] = { "COMPRESSED", 0, "", false, 0 },
	[AUXFLOW_RECORD_FINISHED_INIT] = { "FINISHED_INIT", 0, "", false, 0 },
	[FORMAT_RECORD_BPF_METADATA] = { "BPF_METADATA", 24, "", false,
					 sizeof(struct bpf_metadata_entry) },
	[FORMAT_RECORD_SCHEDSTAT_CPU] = { "SCHEDSTAT_CPU", 0, "", false, 0 },
	[FORMAT_RECORD_SCHEDSTAT_DOMAIN] = { "SCHEDSTAT_DOMAIN", 0, "", false, 0 },
};

const char *record_type_name(uint32_t type)
{
	return type < AUXFLOW_COUNT(types) ? types[type].name : NULL;
}

bool record_is_whole(const struct perf_event_header *record)
{
	if (!record_type_name(record->type))
		return true;

	const struct record_type *type = &types[record->type];

	if (record->size < sizeof(*record) + type->size)
		return false;

	const uint8_t *rest = (const uint8_t *)(record + 1) + type->size;
	size_t room = record->size - sizeof(*record) - type->size;

	if (type->has_string)
		return memchr(rest, 0, room) != NULL;
	if (type->item_size)
		return ((const uint64_t *)rest)[-1] <= room / type->item_size;
	if (record->type == PERF_RECORD_TEXT_POKE) {
		const struct text_poke_record *poke = (const void *)record;

		return (size_t)poke->old_length + poke->new_length <= room;
	}
	return true;
}

static void swap_attr_record(uint8_t *body, size_t size)
{
	size_t attr_size = __builtin_bswap32(((const struct perf_event_attr *)body)->size);

	if (!attr_size)
		attr_size = PERF_ATTR_SIZE_VER0;
	if (attr_size > size)
		attr_size = size;
	swap_attr(body, attr_size);
	swap_fields(body + attr_size, size - attr_size, "8*");
}

static void swap_error_record(struct aux_error_record *stored)
{
	if (stored->layout >= 1 &&
	    stored->header.size >= offsetof(struct aux_error_record, message))
		swap_numbers(&stored->time, 1, sizeof(stored->time));
	if (stored->layout >= 2 && stored->header.size >= sizeof(*stored))
		swap_numbers(&stored->machine_pid, 2, sizeof(stored->machine_pid));
}

/* The parts whose place or meaning depends on the fields before them. */
static void swap_variable_part(struct perf_event_header *record)
{
	struct namespaces_record *namespaces = (void *)record;
	struct deferred_chain_record *chain = (void *)record;
	struct thread_map_record *threads = (void *)record;

	if (record->type == AUXFLOW_RECORD_ATTR) {
		swap_attr_record((uint8_t *)(record + 1), record->size - sizeof(*record));
	} else if (record->type == AUXFLOW_RECORD_AUXTRACE_ERROR) {
		swap_error_record((struct aux_error_record *)record);
	} else if (record->type == PERF_RECORD_NAMESPACES) {
		swap_numbers(namespaces->links, 2 * namespaces->count, sizeof(uint64_t));
	} else if (record->type == FORMAT_RECORD_CALLCHAIN_DEFERRED) {
		swap_numbers(chain->frames, chain->count, sizeof(uint64_t));
	} else if (record->type == AUXFLOW_RECORD_THREAD_MAP) {
		for (size_t i = 0; i < threads->count; i++)
			swap_numbers(&threads->entries[i].pid, 1, sizeof(uint64_t));
	} else if (record->type == PERF_RECORD_MMAP2 &&
		   record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
		/* These bytes were no numbers after all. */
		swap_fields(&((struct mmap2_record *)record)->major, 24, "4488");
	}
}

void record_swap(struct perf_event_header *record)
{
	swap_fields(record, sizeof(*record), "422");
	if (!record_type_name(record->type))
		return;
	swap_fields(record + 1, record->size - sizeof(*record), types[record->type].fields);
	if (record->type == FORMAT_RECORD_BPF_METADATA &&
	    record->size >= sizeof(struct bpf_metadata_record))
		swap_numbers(&((struct bpf_metadata_record *)record)->count, 1, sizeof(uint64_t));
	if (record_is_whole(record))
		swap_variable_part(record);
}
