/* Packets that change the clock or a mode, and mean the same wherever they stand. */
#include "pt/walk/decoder.h"
#include "pt/walk/period.h"

static void rebase_cycles(struct pt_state *state)
{
	if (!state->v.cycles.counted)
		pt_cycles_rebase(&state->v.cycles, &state->cycle_log, state->v.clock.time);
}

void pt_estimate_cycles(struct pt_state *state)
{
	struct pt_values *v = &state->v;

	if (v->cycles.counted)
		return;
	v->cycles.fresh = true;
	if (v->flow.enabled)
		pt_cycles_estimate(&v->cycles, &state->cycle_log, v->clock.time);
}

static bool apply_mtc(struct pt_state *state, const struct pt_config *config, uint8_t mtc)
{
	struct pt_values *v = &state->v;
	struct pt_lookahead ahead = pt_look_ahead(&v->cursor);
	bool after_cyc = v->cursor.before_last == AUXFLOW_PT_CYC;

	if (!pt_clock_mtc(&v->clock, &config->clock, mtc, after_cyc ? &ahead : NULL))
		return false;
	pt_estimate_cycles(state);
	return true;
}

static bool apply_cyc(struct pt_values *v, uint64_t cycles)
{
	v->cycles.counted = v->cycles.fresh = true;
	if (v->flow.enabled)
		v->cycles.total += cycles;
	return pt_clock_cyc(&v->clock, cycles);
}

static void apply_tma(struct pt_state *state, const struct pt_config *config,
		      const struct auxflow_pt_packet *packet, bool in_psb)
{
	if (!config->clock.denominator)
		return;
	/* Outside a PSB+ it means that the clocks were stopped, and that time ran no cycles. */
	if (state->v.flow.enabled && !in_psb)
		rebase_cycles(state);
	else
		pt_estimate_cycles(state);
	pt_clock_tma(&state->v.clock, &config->clock, packet);
}

static void apply_cbr(struct pt_decoder *d, uint64_t payload)
{
	struct pt_values *v = &d->state->v;

	v->payloads.cbr = (uint32_t)payload;
	if (!pt_clock_cbr(&v->clock, &d->config->clock, (uint8_t)payload))
		return;
	d->state->chunk.met_cbr_change = true;
	v->cycles.per_tick = (double)v->clock.ratio / d->config->clock.base_ratio;
	if (v->flow.enabled)
		rebase_cycles(d->state);
}

void pt_apply_timing(struct pt_decoder *d, const struct auxflow_pt_packet *packet, bool in_psb)
{
	struct pt_values *v = &d->state->v;
	bool sets_time = false;

	if (packet->type == AUXFLOW_PT_TSC)
		sets_time = pt_clock_tsc(&v->clock, packet->payload,
					 d->stream->segments[v->cursor.loaded - 1].reference,
					 v->cursor.before_last == AUXFLOW_PT_CYC);
	else if (packet->type == AUXFLOW_PT_MTC)
		sets_time = apply_mtc(d->state, d->config, (uint8_t)packet->payload);
	else if (packet->type == AUXFLOW_PT_CYC)
		sets_time = apply_cyc(v, packet->payload);
	else if (packet->type == AUXFLOW_PT_TMA)
		apply_tma(d->state, d->config, packet, in_psb);
	else if (packet->type == AUXFLOW_PT_CBR)
		apply_cbr(d, packet->payload);
	if (sets_time)
		v->times.since_clock = 0;
}

/* While getting into step, and in a PSB+, a mode packet states what already is. */
void pt_apply_status(struct pt_decoder *d, const struct auxflow_pt_packet *packet, bool in_psb)
{
	struct pt_flow *flow = &d->state->v.flow;

	if (packet->type == AUXFLOW_PT_PIP) {
		flow->pip_guest = packet->payload & 1;
		pt_settle_guest(flow);
	} else if (packet->type == AUXFLOW_PT_MODE_EXEC) {
		flow->interrupts = flow->next_interrupts = packet->count & PT_INTERRUPTS_ON;
		flow->interrupts_before = flow->interrupts_after = flow->interrupts;
	} else if (packet->type == AUXFLOW_PT_MODE_TSX) {
		flow->transaction = packet->payload & PT_IN_TRANSACTION;
	} else {
		pt_apply_timing(d, packet, in_psb);
	}
}

void pt_enable(struct pt_state *state)
{
	state->v.flow.enabled = true;
	rebase_cycles(state);
}

void pt_disable(struct pt_values *v)
{
	v->flow.enabled = false;
	pt_period_interrupt(&v->period);
}

void pt_stop_trace(struct pt_values *v)
{
	pt_disable(v);
	v->flow.transaction = 0;
	v->clock.crystal.aligned = false;
}

void pt_drop_bindings(struct pt_state *state)
{
	state->v.flow.bindings = 0;
	state->v.flow.interrupts = state->v.flow.next_interrupts;
	if (state->blocks)
		state->blocks->event_data_count = 0;
}

/* An overflow clears neither the last IP nor the return stack. */
enum pt_result pt_overflow(struct pt_decoder *d)
{
	struct pt_values *v = &d->state->v;
	enum pt_result result = pt_fail(v, PT_ERROR_OVERFLOW, PT_READ);

	pt_drop_bindings(d->state);
	v->flow.ip = 0;
	v->flow.transaction = 0;
	v->flow.enabled = false;
	v->flow.overflowed = true;
	v->flow.missed_branches = false;
	v->times.since_clock = 0;
	return result;
}
