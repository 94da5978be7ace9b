/* The fast path's working copy of the decoder's state, and how it keeps time. */
#ifndef PT_FAST_REGISTERS_H
#define PT_FAST_REGISTERS_H

#include "pt/fast/worker.h"
#include "pt/walk/period.h"
#include "util/prefetch.h"

/* A copy of the loop for each kind of output would take a sanitizer minutes to compile. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__) || !defined(__OPTIMIZE__)
#define PT_INLINE static __attribute__((unused))
#else
#define PT_INLINE static inline __attribute__((always_inline))
#endif
#define pt_likely(condition) __builtin_expect(!!(condition), 1)
#define pt_unlikely(condition) __builtin_expect(!!(condition), 0)

/* No packet that the fast path reads is longer, so it checks for the buffer's end only once. */
#define PT_FAST_MARGIN 16
#define PT_FAST_CALLS 256
#define PT_FAST_DIRECTS 64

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
struct pt_registers {
	const uint8_t *next;
	struct code_block *block;      /* NULL just after a far branch, which sets the flow's ip */
	const struct code_block *last; /* the block walked before */
	struct auxflow_step *out;
	uint64_t bits;
	int64_t left;	/* instructions, until the reference walk has to have a look */
	uint64_t moved; /* has PT_MOVED if there has been a state since the last mark */
	bool timing;	/* a timing packet has been read, and no packet reached since */
};

/* What changes less often. Places in the flow are counted in instructions since the entry. */
struct pt_frame {
	struct pt_decoder *d;
	struct pt_values *v;
	struct code_walker *walker;
	const uint8_t *end;
	const struct auxflow_step *out_end;
	uint64_t time_limit;
	int64_t limit, capacity; /* the place reached is limit - left */
	int64_t clock_set, sample_set, counted;
	uint64_t fresh_bits; /* the TNT packet as it was read */
	uint64_t now;	     /* perf time */
	uint64_t marked;     /* the queue's time before the last mark */
	struct step_mark *mark, *mark_end;
	uint32_t kinds, usual_kinds; /* of the next branch, and of one that reaches no CYC */
	uint32_t depth;
	uint8_t packet; /* the type of the last one */
	bool led_by_cyc, compresses_returns;

	/* The steps from @unmoved on still have the addresses of their region's home. */
	struct auxflow_step *unmoved;
	uint64_t shift;

	/* The last linked direct branches, from which the watch for loops is brought up to date. */
	const struct code_block *first_block, *directs[PT_FAST_DIRECTS];
	uint32_t direct_count;

	struct pt_call {
		struct code_block *block;
		uint64_t base;
	} calls[PT_FAST_CALLS]; /* the top of the return stack */
};

/* Goes as far as it can, and returns the phase that it stopped in. */
enum pt_phase pt_fast_loop(struct pt_registers *regs, struct pt_frame *frame,
			   enum pt_output output);

/* Starts to follow blocks at the flow's address. Returns false if there is none to follow. */
bool pt_fast_enter_code(struct pt_registers *regs, struct pt_frame *frame);
/* Gives the steps before @end the addresses that they have in this process. */
void pt_fast_relocate(struct pt_frame *frame, struct auxflow_step *end);
/* The branch before @end has led into another region. */
void pt_fast_change_region(struct pt_frame *frame, struct auxflow_step *end,
			   const struct code_target *target);

/* Takes on what stopped pt_fast_loop(), if it can. Returns whether that may be called again. */
bool pt_fast_far_branch(struct pt_registers *regs, struct pt_frame *frame, enum pt_output output);

PT_INLINE int64_t pt_fast_place(const struct pt_registers *regs, const struct pt_frame *frame)
{
	return frame->limit - regs->left;
}

/* Sets how far the loop may go before a sample is due or the step buffer is full. */
PT_INLINE void pt_fast_budget(struct pt_registers *regs, struct pt_frame *frame)
{
	const struct pt_config *config = frame->d->config;
	int64_t place = pt_fast_place(regs, frame);
	uint64_t now = frame->v->clock.time + (uint64_t)(place - frame->clock_set);
	uint64_t slack = pt_period_slack(&frame->v->period, config, now);

	regs->left = frame->capacity - place;
	if (config->period > 1 && slack < (uint64_t)regs->left)
		regs->left = (int64_t)slack;
	frame->limit = place + regs->left;
}

PT_INLINE bool pt_fast_may_go_on(const struct pt_frame *frame)
{
	return frame->v->clock.time < frame->time_limit && frame->mark < frame->mark_end;
}

/* Returns whether the loop may go on. */
PT_INLINE bool pt_fast_after_timing(struct pt_registers *regs, struct pt_frame *frame,
				    bool time_was_set)
{
	regs->timing = true;
	if (pt_likely(time_was_set)) {
		frame->clock_set = pt_fast_place(regs, frame);
		if (frame->d->config->period_kind == PT_TICK_PERIOD)
			pt_fast_budget(regs, frame);
	}
	return pt_fast_may_go_on(frame);
}

/* The queue's time, without a mark that has no state yet. */
PT_INLINE uint64_t pt_fast_time(const struct pt_registers *regs, const struct pt_frame *frame)
{
	return regs->moved & PT_MOVED ? frame->v->times.queue : frame->marked;
}

/*
 * A mark belongs at the next state, which is not known yet. So it is written now, and replaced or
 * taken back if no state comes first.
 */
PT_INLINE void pt_fast_mark(struct pt_registers *regs, struct pt_frame *frame)
{
	struct pt_times *times = &frame->v->times;

	if (times->sample <= times->queue)
		return;
	frame->marked = pt_fast_time(regs, frame);
	frame->mark += regs->moved / PT_MOVED;
	regs->moved = 0;
	times->queue = times->sample;
	prepare_later_stores(frame->mark);
	frame->mark[-1] =
		(struct step_mark){ times->queue, (uint32_t)(regs->out - frame->d->buffer->steps),
				    NO_NOTE };
}

/* Brings the step buffer and the return stack up to date. */
PT_INLINE void pt_fast_write_back(struct pt_registers *regs, struct pt_frame *frame)
{
	struct step_buffer *buffer = frame->d->buffer;
	struct pt_returns *returns = &frame->d->state->returns;

	frame->v->times.queue = pt_fast_time(regs, frame);
	frame->mark -= !(regs->moved & PT_MOVED);
	regs->moved = PT_MOVED;
	pt_fast_relocate(frame, regs->out);
	buffer->mark_count = (size_t)(frame->mark - buffer->marks);
	buffer->step_count = (size_t)(regs->out - buffer->steps);
	for (uint32_t i = 0; i < frame->depth; i++)
		returns->addresses[returns->depth++] =
			frame->calls[i].base + code_successor_offset(frame->calls[i].block, false);
	frame->depth = 0;
}

/* This is so that writing back cannot fail. */
PT_INLINE bool pt_fast_make_room_for_calls(struct pt_frame *frame)
{
	struct pt_returns *returns = &frame->d->state->returns;
	size_t wanted = returns->depth + PT_FAST_CALLS;

	return wanted <= returns->capacity || !auxflow_grow(&returns->addresses, &returns->capacity,
							    wanted, sizeof(*returns->addresses));
}

/* The kinds of a branch at which no CYC packet was reached. */
PT_INLINE uint32_t pt_fast_kinds(const struct pt_frame *frame)
{
	bool always_exact = !frame->v->cycles.counted || frame->d->config->approximate_ipc;

	return AUXFLOW_STEP_BRANCH | (always_exact ? AUXFLOW_STEP_CYCLES : 0);
}

PT_INLINE void pt_fast_reach_cycles(struct pt_frame *frame, bool is_state)
{
	struct pt_cycles *cycles = &frame->v->cycles;
	bool untimed = frame->d->config->settings.has_cyc_threshold && !frame->led_by_cyc;

	cycles->reached = cycles->total;
	if (is_state && cycles->fresh && !untimed) {
		cycles->exact = cycles->total;
		frame->kinds |= AUXFLOW_STEP_CYCLES;
	}
	cycles->fresh = false;
}

#endif
