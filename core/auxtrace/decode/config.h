/* What holds for all queues of a recording. It is final before a worker first sees it. */
#ifndef AUXTRACE_DECODE_CONFIG_H
#define AUXTRACE_DECODE_CONFIG_H

#include "auxtrace/decode/step_buffer.h"

#include <auxflow/auxtrace.h>

struct aux_config {
	struct auxflow_aux_decoder decoder;
	struct auxflow_trace trace;
	struct auxflow_needs needs;
	bool is_reference; /* no caches and no workers are used, and each state has a note */
	/* What a chunk does if its job starts before its carry is known: see carry.c. */
	enum {
		CARRY_NONE,
		CARRY_COUNTED, /* it only counts at first */
		CARRY_GUESSED, /* it goes by a guess, and is decoded again if that was wrong */
	} carry;
	uint64_t kernel_start;
	/* __switch_to, and a function that is called just before it. Both are 0 without
	 * sync_switch. */
	uint64_t switch_ip, switch_hook;
};

struct aux_config *auxtrace_config(struct auxflow_auxtrace *auxtrace);

static inline uint64_t aux_perf_time(const struct aux_config *config, uint64_t ticks)
{
	return config->trace.timeless ? 0 : auxflow_ticks_to_time(&config->trace.clock, ticks);
}

/* Returns 0 for a record without a time. */
static inline uint64_t aux_ticks_of(const struct aux_config *config, uint64_t time)
{
	const struct auxflow_clock *clock = &config->trace.clock;

	return time && time != UINT64_MAX && clock->multiplier ? auxflow_time_to_ticks(clock, time)
							       : 0;
}

static inline uint8_t aux_domain_of(const struct aux_config *config, uint64_t address, bool guest)
{
	if (guest)
		return address >> 63 ? DOMAIN_GUEST | DOMAIN_KERNEL : DOMAIN_GUEST;
	return address >= config->kernel_start ? DOMAIN_KERNEL : 0;
}

static inline uint8_t aux_cpumode(uint8_t domain)
{
	if (domain & DOMAIN_GUEST)
		return domain & DOMAIN_KERNEL ? PERF_RECORD_MISC_GUEST_KERNEL
					      : PERF_RECORD_MISC_GUEST_USER;
	return domain & DOMAIN_KERNEL ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
}

#endif
