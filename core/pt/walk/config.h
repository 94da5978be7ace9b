/* All that shapes the decoding of a session's queues. It is fixed before a worker first sees it. */
#ifndef PT_WALK_CONFIG_H
#define PT_WALK_CONFIG_H

#include "auxtrace/decode/config.h"
#include "pt/time/clock.h"

#include <auxflow/pt.h>

#define DEFAULT_MAX_LOOPS 100000

enum pt_period_kind {
	PT_NO_PERIOD,
	PT_INSTRUCTION_PERIOD,
	PT_TICK_PERIOD, /* always a power of two, and more than one */
};

struct pt_config {
	const struct aux_config *aux;
	struct auxflow_pt_settings settings;
	struct pt_clock_config clock;
	enum pt_period_kind period_kind;
	uint64_t period;
	uint32_t max_loops;
	bool hops;  /* --itrace=q: addresses come from packets alone */
	bool leaps; /* --itrace=qq: and only from PSB+ */
	bool approximate_ipc;
	struct auxflow_time_range *ranges; /* in ticks */
	size_t range_count;
};

/* Fills in all but @aux. Returns 0, or -1 if out of memory. The caller frees the ranges. */
int pt_configure(struct pt_config *config, const struct auxflow_pt_settings *settings,
		 const struct auxflow_itrace *itrace);

static inline bool pt_samples_every_instruction(const struct pt_config *config)
{
	return config->period_kind == PT_INSTRUCTION_PERIOD && config->period == 1;
}

/* The fast path makes steps of conditional branches only if it makes them of all. */
static inline bool pt_wants_all_branches(const struct pt_config *config)
{
	const struct auxflow_needs *needs = &config->aux->needs;

	return needs->kinds & AUXFLOW_STEP_BRANCH ||
	       needs->branch_flags & (AUXFLOW_FLAG_BRANCH | AUXFLOW_FLAG_CONDITIONAL);
}

/* Whether a branch with these flags has to become a step. */
static inline bool pt_wants_branch(const struct pt_config *config, uint32_t flags)
{
	return pt_wants_all_branches(config) || config->aux->needs.branch_flags & flags;
}

#endif
