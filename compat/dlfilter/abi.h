/* The layouts of <perf/perf_dlfilter.h>, version 2. Version 0 lacks only what is marked. */
#ifndef COMPAT_DLFILTER_ABI_H
#define COMPAT_DLFILTER_ABI_H

#include <auxflow/record.h>

struct dlfilter_sample {
	uint32_t size;
	uint16_t instruction_latency, retire_latency;
	uint64_t ip;
	int32_t pid, tid;
	uint64_t time, addr, id, stream_id, period, weight, transaction;
	uint64_t ipc_instructions, ipc_cycles;
	int32_t cpu;
	uint32_t flags;
	uint64_t data_source, physical_address, data_page_size, code_page_size, cgroup;
	uint8_t cpumode, addr_is_code;
	uint16_t misc;
	uint32_t raw_size;
	const void *raw;
	uint64_t branch_count;
	const struct auxflow_branch *branches;
	uint64_t callchain_length;
	const uint64_t *callchain;
	const char *event_name;
	int32_t machine_pid, vcpu; /* not in version 0 */
};

/* The bits of dlfilter_place.hidden_by. */
enum dlfilter_hiding {
	HIDDEN_BY_IMAGE = 1 << 0,
	HIDDEN_BY_THREAD = 1 << 1,
	HIDDEN_BY_SYMBOL = 1 << 3,
	HIDDEN_AS_GUEST = 1 << 4,
};

struct dlfilter_place {
	uint32_t size;
	uint32_t offset_in_symbol;
	const char *symbol;
	uint64_t offset, symbol_start, symbol_end;
	const char *image;
	uint8_t binding, is_64_bit, is_kernel;
	uint32_t build_id_size;
	const uint8_t *build_id;
	uint8_t hidden_by;
	const char *comm;
	void *host_data; /* not in version 0 */
};

/* The start of a filter's perf_dlfilter_fns. The rest of it is reserved. */
struct dlfilter_services {
	const struct dlfilter_place *(*resolve_ip)(void *host);
	const struct dlfilter_place *(*resolve_addr)(void *host);
	const char **(*arguments)(void *host, int *count);
	int32_t (*resolve_address)(void *host, uint64_t address, struct dlfilter_place *place);
	const uint8_t *(*instruction)(void *host, uint32_t *length);
	const char *(*source_line)(void *host, uint32_t *number);
	const struct perf_event_attr *(*attribute)(void *host);
	int32_t (*object_code)(void *host, uint64_t address, void *buffer, uint32_t size);
	void (*release_place)(void *host, struct dlfilter_place *place); /* not in version 0 */
};

/* What a filter exports. */
typedef int dlfilter_starter(void **data, void *host);
typedef int dlfilter_stopper(void *data, void *host);
typedef int dlfilter_judge(void *data, const struct dlfilter_sample *sample, void *host);
typedef const char *dlfilter_describer(const char **details);

#endif
