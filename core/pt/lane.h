/* The fast path's working copy of the decoder's state, and how it keeps time. */
#ifndef PT_LANE_H
#define PT_LANE_H

#include "pt/cache.h"
#include "pt/period.h"

/* A copy of the loop for each kind of output would take a sanitizer minutes to compile. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__) || !defined(__OPTIMIZE__)
#define PT_INLINE static __attribute__((unused))
#else
#define PT_INLINE static inline __attribute__((always_inline))
#endif
#define pt_likely(condition) __builtin_expect(!!(condition), 1)
#define pt_unlikely(condition) __builtin_expect(!!(condition), 0)

/* No packet that the fast path reads is longer, so it checks for the buffer's end only once. */
#define PT_LANE_MARGIN 16
#define PT_LANE_CALLS 256

/* Where the next TNT bit is, so that one OR notes a taken branch. */
#define PT_MOVED (UINT64_C(1) << 63)

/* What the fast path makes steps of. */
enum pt_output {
	PT_NOTHING,
	PT_SOME_BRANCHES,
	PT_ALL_BRANCHES,
	PT_INSTRUCTIONS,
	PT_UNSHOWN_INSTRUCTIONS, /* none, but each is a state, which decides where marks fall */
};

/* What changes with every block. Small enough to stay in registers. */
struct pt_lane {
	const uint8_t *next;
	struct pt_block *block;	     /* NULL just after a border, which sets the flow's ip */
	const struct pt_block *last; /* the block walked before */
	struct auxflow_step *out;
	uint64_t bits;
	int64_t left;	/* instructions, until the plain walk has to have a look */
	uint64_t moved; /* has PT_MOVED if there has been a state since the last mark */
	bool timing;	/* a timing packet has been read, and no packet reached since */
};

/* What changes less often. Places in the flow are counted in instructions since the entry. */
struct pt_road {
	struct pt_decoder *d;
	struct pt_values *v;
	const uint8_t *end;
	const struct auxflow_step *out_end;
	uint64_t horizon;
	int64_t limit, capacity; /* the lane's place is limit - left */
	int64_t clock_set, sample_set, counted;
	uint64_t fresh_bits; /* the TNT packet as it was read */
	uint64_t now;	     /* perf time */
	uint64_t marked;     /* the queue's time before the last mark */
	struct pt_mark *mark, *mark_end;
	uint32_t kinds, usual_kinds; /* of the next branch, and of one that reaches no CYC */
	uint32_t depth;
	uint8_t packet; /* the type of the last one */
	bool led_by_cyc, compresses_returns;
	struct pt_block *calls[PT_LANE_CALLS]; /* the top of the return stack */
};

/* Goes as far as it can, and returns the phase that it stopped in. */
enum pt_phase pt_drive(struct pt_lane *lane, struct pt_road *road, enum pt_output output);

/* Takes on what stopped pt_drive(), if it can. Returns whether that may be called again. */
bool pt_cross_border(struct pt_lane *lane, struct pt_road *road, enum pt_output output);

PT_INLINE int64_t pt_lane_place(const struct pt_lane *lane, const struct pt_road *road)
{
	return road->limit - lane->left;
}

/* Sets how far the lane may go before a sample is due or the tape is full. */
PT_INLINE void pt_lane_budget(struct pt_lane *lane, struct pt_road *road)
{
	const struct pt_config *config = road->d->config;
	int64_t place = pt_lane_place(lane, road);
	uint64_t now = road->v->clock.time + (uint64_t)(place - road->clock_set);
	uint64_t slack = pt_period_slack(&road->v->period, config, now);

	lane->left = road->capacity - place;
	if (config->period > 1 && slack < (uint64_t)lane->left)
		lane->left = (int64_t)slack;
	road->limit = place + lane->left;
}

PT_INLINE bool pt_lane_may_go_on(const struct pt_road *road)
{
	return road->v->clock.time < road->horizon && road->mark < road->mark_end;
}

/* Returns whether the lane may go on. */
PT_INLINE bool pt_lane_after_timing(struct pt_lane *lane, struct pt_road *road, bool time_was_set)
{
	lane->timing = true;
	if (pt_likely(time_was_set)) {
		road->clock_set = pt_lane_place(lane, road);
		if (road->d->config->period_kind == PT_TICK_PERIOD)
			pt_lane_budget(lane, road);
	}
	return pt_lane_may_go_on(road);
}

/* The queue's time, without a mark that has no state yet. */
PT_INLINE uint64_t pt_lane_time(const struct pt_lane *lane, const struct pt_road *road)
{
	return lane->moved & PT_MOVED ? road->v->times.queue : road->marked;
}

/*
 * A mark belongs at the next state, which is not known yet. So it is written now, and replaced or
 * taken back if no state comes first.
 */
PT_INLINE void pt_lane_mark(struct pt_lane *lane, struct pt_road *road)
{
	struct pt_times *times = &road->v->times;

	if (times->sample <= times->queue)
		return;
	road->marked = pt_lane_time(lane, road);
	road->mark += lane->moved / PT_MOVED;
	lane->moved = 0;
	times->queue = times->sample;
	road->mark[-1] =
		(struct pt_mark){ times->queue, (uint32_t)(lane->out - road->d->tape->steps),
				  PT_NO_NOTE };
}

/* Brings the tape and the return stack up to the lane. */
PT_INLINE void pt_lane_settle(struct pt_lane *lane, struct pt_road *road)
{
	struct pt_tape *tape = road->d->tape;
	struct pt_returns *returns = &road->d->state->returns;

	road->v->times.queue = pt_lane_time(lane, road);
	road->mark -= !(lane->moved & PT_MOVED);
	lane->moved = PT_MOVED;
	tape->mark_count = (size_t)(road->mark - tape->marks);
	tape->step_count = (size_t)(lane->out - tape->steps);
	for (uint32_t i = 0; i < road->depth; i++)
		returns->addresses[returns->depth++] = pt_call_way_back(road->calls[i])->target;
	road->depth = 0;
}

/* So that settling cannot fail. */
PT_INLINE bool pt_lane_make_room_for_calls(struct pt_road *road)
{
	struct pt_returns *returns = &road->d->state->returns;
	size_t wanted = returns->depth + PT_LANE_CALLS;

	return wanted <= returns->capacity || !auxflow_grow(&returns->addresses, &returns->capacity,
							    wanted, sizeof(*returns->addresses));
}

/* The kinds of a branch at which no CYC packet was reached. */
PT_INLINE uint32_t pt_lane_kinds(const struct pt_road *road)
{
	bool always_exact = !road->v->cycles.counted || road->d->config->approximate_ipc;

	return AUXFLOW_STEP_BRANCH | (always_exact ? AUXFLOW_STEP_CYCLES : 0);
}

PT_INLINE void pt_lane_reach_cycles(struct pt_road *road, bool is_state)
{
	struct pt_cycles *cycles = &road->v->cycles;
	bool untimed = road->d->config->settings.has_cyc_threshold && !road->led_by_cyc;

	cycles->reached = cycles->total;
	if (is_state && cycles->fresh && !untimed) {
		cycles->exact = cycles->total;
		road->kinds |= AUXFLOW_STEP_CYCLES;
	}
	cycles->fresh = false;
}

#endif
