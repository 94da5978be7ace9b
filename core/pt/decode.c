#include "pt/decode.h"

#include "pt/fast/fast.h"
#include "pt/walk/errata.h"
#include "pt/walk/period.h"

static void clear_draft(struct pt_values *v)
{
	memset(&v->draft, 0, sizeof(v->draft));
	v->draft.kinds = AUXFLOW_STEP_BRANCH;
}

static uint64_t first_progress(const struct pt_decoder *d)
{
	uint64_t period = d->config->period;
	int64_t count = d->aux->position->carry;

	if (d->aux->only_counts)
		return PT_ONLY_COUNTING;
	return count < 0 ? period - 1 - ~(uint64_t)count % period : (uint64_t)count % period;
}

/* A chunk starts cold at its PSB, with the guesses that it has been given. */
static void begin_state(struct pt_decoder *d)
{
	const struct pt_config *config = d->config;
	const struct aux_position *position = d->aux->position;
	struct pt_values *v = &d->state->v;

	d->state->has_begun = true;
	clear_draft(v);
	v->cursor.errata = (uint8_t)config->settings.errata;
	v->flow.bits = PT_NO_BITS;
	v->clock.cyc.measured = -1;
	v->reported.ratio = UINT32_MAX;
	v->reported.trace_off = true;
	v->reported.before_range = config->range_count && config->ranges[0].start;
	if (!d->aux->is_warm_up)
		return;
	pt_start_cold(v, d->stream, position->offset);
	v->trace_nr = position->trace_nr;
	v->payloads.shown_psb = position->offset;
	v->reported.range = d->state->chunk.range;
	v->reported.before_range = false;
	if (config->aux->carry == CARRY_COUNTED)
		v->period.progress = first_progress(d);
}

static void load_position(struct pt_decoder *d)
{
	struct pt_values *v = &d->state->v;

	if (!d->state->has_begun)
		begin_state(d);
	v->times.queue = d->aux->position->time;
	if (d->aux->needs_first_time) {
		v->reported.seeks_first_time = true;
		v->reported.sought = d->aux->needs_first_time = false;
	}
}

/* A tick period carries whether it is continuous, and a period in instructions its progress. */
static int64_t carry_of(const struct pt_decoder *d)
{
	const struct pt_period *period = &d->state->v.period;

	if (d->config->period_kind == PT_TICK_PERIOD)
		return period->continuous;
	return (int64_t)(period->progress - (d->aux->only_counts ? PT_ONLY_COUNTING : 0));
}

static void store_position(const struct pt_decoder *d)
{
	const struct pt_values *v = &d->state->v;

	*d->aux->position = (struct aux_position){
		.offset = pt_offset(&v->cursor, d->stream),
		.time = v->times.queue,
		.clock = v->clock.time,
		.range_end = d->config->range_count ? d->config->ranges[v->reported.range].end : 0,
		.trace_nr = v->trace_nr,
		.carry = carry_of(d),
		.has_own_carry = d->config->period_kind == PT_TICK_PERIOD && !v->period.is_guess,
		.has_used_carry = d->state->chunk.used_guess,
		.is_amid_packet = v->flow.phase != PT_READ,
		.is_seeking = v->reported.before_range || v->reported.seeks_first_time,
	};
}

/* What ran up during the warm-up is for the queue to count, when the chunk joins it. */
static void end_warm_up(struct pt_decoder *d)
{
	struct pt_values *v = &d->state->v;

	v->period.is_guess = d->config->period_kind == PT_TICK_PERIOD;
	if (v->period.is_guess)
		v->period.continuous = d->aux->position->carry;
	v->unreported = 0;
	d->state->chunk.first_count = SIZE_MAX;
	v->cycles.reported = pt_cycles_so_far(v, d->config);
	d->state->chunk.met_cbr_change = d->state->chunk.used_guess = false;
}

static bool is_at_stop(const struct pt_decoder *d)
{
	const struct pt_values *v = &d->state->v;

	return v->flow.phase == PT_READ && v->clock.time >= d->aux->stop.time &&
	       pt_offset(&v->cursor, d->stream) >= d->aux->stop.offset;
}

static enum pt_result act(struct pt_decoder *d)
{
	struct pt_values *v = &d->state->v;
	enum pt_result result;

	switch ((enum pt_phase)v->flow.phase) {
	case PT_SEEK_PSB:
		return pt_seek_psb(d);
	case PT_SEEK_FULL_IP:
	case PT_SEEK_IP:
		return pt_seek_ip(d);
	case PT_READ:
		return pt_read(d);
	case PT_TNT_FIRST:
	case PT_TNT_REST:
		return pt_walk_bits(d);
	case PT_TIP:
	case PT_TIP_PGD:
		return pt_walk_to_tip(d);
	case PT_FUP_TIP:
		result = pt_walk_to_fup(d);
		if (result != PT_GO_ON || pt_fup_is_of_vm_entry(d))
			return result;
		return pt_finish_async_branch(d);
	case PT_FUP_ALONE:
		return pt_walk_to_fup(d);
	case PT_FUP_OF_PSB:
		return pt_reach_psb(d);
	case PT_RESAMPLE:
		break;
	}
	v->flow.phase = PT_READ;
	return pt_happen_at(v, AUXFLOW_STEP_INSTRUCTION, v->flow.ip);
}

static enum pt_result act_and_report(struct pt_decoder *d)
{
	struct pt_values *v = &d->state->v;

	if (v->reported.before_range && !v->reported.sought) {
		pt_seek_time(v, d->stream, d->config->ranges[v->reported.range].start);
		v->reported.sought = true;
	}

	enum pt_result result = act(d);

	if (result == PT_STATE || result == PT_ERROR)
		result = pt_report(d);
	else if (result == PT_DISCARD)
		result = PT_GO_ON;
	else
		return result;
	clear_draft(v);
	return result;
}

static int run(struct pt_decoder *d, uint64_t *actions)
{
	for (bool try_fast = d->fast;;) {
		int room = step_buffer_make_room(d->buffer);

		if (room <= 0 || is_at_stop(d) || d->buffer->mark_count >= d->aux->mark_limit)
			return room < 0 ? -1 : 0;
		if (try_fast && pt_run_fast(d)) {
			try_fast = false;
			continue;
		}

		enum pt_result result = act_and_report(d);

		++*actions;
		if (result != PT_GO_ON)
			return result == PT_HALT ? 0 : -1;
		try_fast = d->fast;
	}
}

int pt_decode(struct pt_decoder *d, uint64_t *actions)
{
	struct pt_cycle_log *log = &d->state->cycle_log;
	bool logs_cycles = !d->aux->owner && !d->aux->is_warm_up && d->config->aux->needs.cycles &&
			   !d->config->settings.has_cyc;

	load_position(d);
	if (logs_cycles)
		pt_cycle_log_open(log, &d->state->v.cycles, d->config->approximate_ipc);

	int result = run(d, actions);

	if (logs_cycles)
		pt_cycle_log_list_steps(log, d->buffer->steps, d->buffer->step_count);
	if (d->aux->is_warm_up)
		end_warm_up(d);
	store_position(d);
	return result;
}
