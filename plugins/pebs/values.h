/* Turns the blocks of a PEBS record into the values of a sample. It keeps no state. */
#ifndef PEBS_VALUES_H
#define PEBS_VALUES_H

#include <auxflow/plugin.h>

/* Item numbers, as in Intel's manual. */
enum {
	REGISTER_RIP = 1,
	REGISTER_RAX = 2,
	BASIC_IP = 0,
	BASIC_COUNTERS = 1,
	BASIC_TIMESTAMP = 2,
	MEMORY_ADDRESS = 0,
	MEMORY_INFO = 1,
	MEMORY_LATENCY = 2,
	MEMORY_TSX = 3,
};

static inline bool pebs_has(const struct auxflow_pebs *pebs, enum auxflow_pebs_block block,
			    unsigned item)
{
	return pebs->present[block] >> item & 1;
}

/* The item, or @fallback if the record lacks it. */
static inline uint64_t pebs_item(const struct auxflow_pebs *pebs, enum auxflow_pebs_block block,
				 unsigned item, uint64_t fallback)
{
	return pebs_has(pebs, block, item) ? pebs->items[block][item] : fallback;
}

/*
 * Sets the registers, branches, weight and transaction that @attr asks for. The branches stay NULL
 * if the record has none. Returns 0, or -1 if out of memory.
 */
int pebs_fill_values(const struct auxflow_pebs *pebs, const struct perf_event_attr *attr,
		     struct auxflow_arena *arena, struct auxflow_values *values);

/* The PERF_MEM_* bits that say where a memory access was served. @cpuid may be NULL. */
uint64_t pebs_data_source(const struct auxflow_pebs *pebs, const struct perf_event_attr *attr,
			  const char *cpuid);

#endif
