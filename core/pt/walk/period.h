/* When instruction samples are due. Between timing packets an instruction counts as one tick. */
#ifndef PT_WALK_PERIOD_H
#define PT_WALK_PERIOD_H

#include "pt/walk/config.h"
#include "pt/walk/state.h"

/* A period in instructions that starts so far below zero never ends. */
#define PT_ONLY_COUNTING (-(UINT64_C(1) << 62))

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
	period->is_guess &= start == period->progress;
	if (start > period->progress && period->continuous)
		return 1;
	if (start > period->progress)
		*period = (struct pt_period){ .progress = start, .continuous = true };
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

	now += !period->continuous || period->is_guess;
	if (now >= end)
		return 0;
	return end - now < config->period ? end - now : config->period;
}

/* Whether a walk of @count instructions could go otherwise if a chunk's guess were wrong. */
static inline bool pt_period_needs_guess(const struct pt_period *period,
					 const struct pt_config *config, uint64_t now,
					 uint64_t count)
{
	return period->is_guess && now + count + 1 >= period->progress + config->period;
}

static inline void pt_period_interrupt(struct pt_period *period)
{
	period->continuous = period->is_guess = false;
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
