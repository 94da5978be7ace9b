/*
 * Estimates times between the ticks of a queue's clock. The estimate depends only on the steps of
 * the last two windows of time, so a worker that starts anywhere soon has the true one.
 */
#ifndef CALLSTACK_EXACT_CLOCK_H
#define CALLSTACK_EXACT_CLOCK_H

#include <auxflow/flow.h>

enum {
	WINDOW_SHIFT = 8, /* a window is the nanoseconds that differ only in so many bits */
	RATE_SHIFT = 10,  /* a rate is in 1024ths of a nanosecond for each instruction */
	FIRST_RATE = 1 << (RATE_SHIFT - 2),
	LEAST_WORK = 128, /* instructions, without which a window says nothing of the rate */
};

/* All zeroes is that of a queue without steps. */
struct time_estimate {
	uint64_t tick, since; /* the trace's time, and the instructions since it was first seen */
	uint64_t span, work;  /* nanoseconds and instructions towards the next rate */
	uint64_t rate;
};

/* The mean time between ticks, as seen, for a clock that does not say. */
struct ticks {
	uint64_t count, time;
};

static inline uint64_t later(uint64_t a, uint64_t b)
{
	return a > b ? a : b;
}

/* The rate errs on the slow side, since an estimate that passes the next tick holds time up. */
static inline void estimate_note_tick(struct time_estimate *estimate,
				      const struct auxflow_step *step)
{
	if (step->edge->from && step->time > estimate->tick && estimate->tick) {
		estimate->span += step->time - estimate->tick;
		estimate->work += estimate->since;
	}
	if ((step->time ^ estimate->tick) >> WINDOW_SHIFT || !estimate->tick) {
		uint64_t span = estimate->span - estimate->span / 8;

		estimate->rate = estimate->work < LEAST_WORK
					 ? FIRST_RATE
					 : (span << RATE_SHIFT) / estimate->work;
		estimate->span = estimate->work = 0;
	}
	estimate->tick = step->time;
	estimate->since = 0;
}

static inline void estimate_pass(struct time_estimate *estimate, const struct auxflow_step *step)
{
	estimate->since += step->instructions;
	if (step->time != estimate->tick)
		estimate_note_tick(estimate, step);
}

/* Without a clock, an instruction takes a nanosecond. */
static inline uint64_t estimate_time(const struct time_estimate *estimate, uint64_t most_ahead)
{
	uint64_t ahead =
		estimate->tick ? estimate->since * estimate->rate >> RATE_SHIFT : estimate->since;

	return estimate->tick + (ahead < most_ahead ? ahead : most_ahead);
}

static inline void ticks_note(struct ticks *ticks, uint64_t before, const struct auxflow_step *step)
{
	if (step->time > before && before && step->edge->from) {
		ticks->time += step->time - before;
		ticks->count++;
	}
}

/* Notes those between the steps of @run. */
static inline void ticks_watch(struct ticks *ticks, const struct auxflow_run *run)
{
	for (uint32_t i = 1; i < run->count; i++)
		ticks_note(ticks, run->steps[i - 1].time, &run->steps[i]);
}

#endif
