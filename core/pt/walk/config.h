/* All that shapes the decoding of a session's queues. It is fixed before a worker first sees it. */
#ifndef PT_WALK_CONFIG_H
#define PT_WALK_CONFIG_H

#include "pt/time/clock.h"

#include <auxflow/pt.h>

enum pt_period_kind {
	PT_NO_PERIOD,
	PT_INSTRUCTION_PERIOD,
	PT_TICK_PERIOD, /* always a power of two, and more than one */
};

struct pt_config {
	struct auxflow_pt_settings settings;
	struct auxflow_needs needs;
	struct pt_clock_config clock;
	enum pt_period_kind period_kind;
	uint64_t period;
	uint32_t max_loops;
	bool hops;  /* --itrace=q: addresses come from packets alone */
	bool leaps; /* --itrace=qq: and only from PSB+ */
	bool approximate_ipc;
	bool plain; /* the reference walk: no block cache, no workers, one state at a time */
	_Atomic uint64_t *action_count; /* of that walk, for AUXFLOW_STATS; may be NULL */
	uint64_t kernel_start;
	/* __switch_to, and a function that is called just before it. 0 if switches are not synced.
	 */
	uint64_t switch_ip, switch_hook;
	struct auxflow_time_range *ranges; /* in ticks */
	size_t range_count;
};

static inline bool pt_samples_every_instruction(const struct pt_config *config)
{
	return config->period_kind == PT_INSTRUCTION_PERIOD && config->period == 1;
}

/* Whether a branch with these flags has to become a step. */
static inline bool pt_wants_branch(const struct pt_config *config, uint32_t flags)
{
	return config->needs.kinds & AUXFLOW_STEP_BRANCH || config->needs.branch_flags & flags;
}

static inline uint64_t pt_perf_time(const struct pt_config *config, uint64_t ticks)
{
	const struct auxflow_trace *trace = &config->settings.trace;

	return trace->timeless ? 0 : auxflow_ticks_to_time(&trace->clock, ticks);
}

#endif
