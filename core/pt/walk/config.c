#include "pt/walk/config.h"

#include <stdlib.h>

/* The least number of ticks that converts to @time or later. */
static uint64_t first_tick_at(const struct auxflow_clock *clock, uint64_t time)
{
	if (time <= clock->zero && (int64_t)(time - clock->zero) <= 0)
		return 1;

	uint64_t ticks = auxflow_time_to_ticks(clock, time);

	/* The conversion rounds down both ways, so it is a few ticks short at most. */
	for (int i = 0; i < 1 << 16 && auxflow_ticks_to_time(clock, ticks) < time; i++)
		ticks++;
	return ticks;
}

static int convert_ranges(struct pt_config *config, const struct auxflow_itrace *itrace)
{
	const struct auxflow_clock *clock = &config->settings.trace.clock;

	if (config->settings.trace.timeless || !itrace->range_count)
		return 0;
	config->ranges = calloc(itrace->range_count, sizeof(*config->ranges));
	if (!config->ranges)
		return -1;
	config->range_count = itrace->range_count;
	for (size_t i = 0; i < itrace->range_count; i++) {
		const struct auxflow_time_range *range = &itrace->ranges[i];
		uint64_t after = range->end ? first_tick_at(clock, range->end + 1) : 0;

		config->ranges[i].start = range->start ? first_tick_at(clock, range->start) : 0;
		config->ranges[i].end = after > 1 ? after - 1 : after;
	}
	return 0;
}

/* A period of one tick samples every instruction, as no time passes without one. */
static void configure_period(struct pt_config *config, const struct auxflow_itrace *itrace)
{
	uint64_t period = itrace->period;

	if (itrace->period_unit == AUXFLOW_PERIOD_NANOSECONDS)
		period = auxflow_duration_to_ticks(&config->settings.trace.clock, period);
	if (itrace->period_unit != AUXFLOW_PERIOD_INSTRUCTIONS && period > 1) {
		config->period_kind = PT_TICK_PERIOD;
		config->period = UINT64_C(1) << (63 - __builtin_clzll(period));
	} else {
		config->period_kind = PT_INSTRUCTION_PERIOD;
		config->period = period ? period : 1;
	}
}

int pt_configure(struct pt_config *config, const struct auxflow_pt_settings *settings,
		 const struct auxflow_itrace *itrace)
{
	config->settings = *settings;
	config->clock =
		pt_clock_configure(settings->mtc_shift, settings->crystal_numerator,
				   settings->crystal_denominator, settings->trace.base_ratio);
	config->max_loops = itrace->max_loops ? itrace->max_loops : DEFAULT_MAX_LOOPS;
	config->hops = itrace->quick || (settings->has_branches && !settings->has_tnt);
	config->leaps = itrace->quick > 1;
	config->approximate_ipc = itrace->approximate_ipc;
	if (itrace->instructions || itrace->cycles)
		configure_period(config, itrace);
	return convert_ranges(config, itrace);
}
