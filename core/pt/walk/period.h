/* When instruction samples are due. Between timing packets an instruction counts as one tick. */
#ifndef PT_WALK_PERIOD_H
#define PT_WALK_PERIOD_H

#include "pt/walk/config.h"
#include "pt/walk/state.h"

/*
 * How many instructions the next walk may take before one is sampled; 0 for any number. The first
 * tick period that begins after tracing was enabled gets no sample.
 */
static inline uint64_t pt_period_allowance(struct pt_period *period, const struct pt_config *config,
					   uint64_t now)
{
	if (config->period_kind != PT_TICK_PERIOD)
		return config->period - period->progress;
	now += !period->continuous;

	uint64_t into = now & (config->period - 1), start = now - into;

	if (start < period->progress)
		return config->period;
	if (start > period->progress && period->continuous)
		return 1;
	if (start > period->progress)
		*period = (struct pt_period){ start, true };
	return config->period - into;
}

/* Any walks that add up to fewer instructions than this neither take a sample nor begin a period.
 */
static inline uint64_t pt_period_slack(const struct pt_period *period,
				       const struct pt_config *config, uint64_t now)
{
	if (config->period_kind != PT_TICK_PERIOD)
		return config->period - period->progress;

	uint64_t end = period->progress + config->period;

	now += !period->continuous;
	if (now >= end)
		return 0;
	return end - now < config->period ? end - now : config->period;
}

static inline void pt_period_restart(struct pt_period *period, const struct pt_config *config,
				     uint64_t now)
{
	uint64_t start = now & ~(config->period - 1);

	if (config->period_kind != PT_TICK_PERIOD)
		period->progress = 0;
	else if (start > period->progress)
		period->progress = start;
	else
		period->progress += config->period;
}

static inline void pt_count_instructions(struct pt_values *v, const struct pt_config *config,
					 uint64_t count)
{
	v->times.since_clock += count;
	v->times.since_sample += count;
	v->unreported += count;
	if (config->period_kind == PT_INSTRUCTION_PERIOD)
		v->period.progress += count;
}

#endif
