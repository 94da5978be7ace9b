/* PSB+, and getting into step with the trace at its start and after an error. */
#include "pt/walk/errata.h"
#include "pt/walk/period.h"

/* How many packets after PSBEND a TIP.PGE still shows that tracing was off during the PSB+. */
#define PGE_REACH 6

static void begin_psb(struct pt_decoder *d)
{
	struct pt_flow *flow = &d->state->v.flow;

	flow->last_ip = 0;
	flow->tip_is_async = false;
	flow->has_last_ip = true;
	d->state->returns.depth = 0;
	d->psb_ip = 0;
	d->psb_offset = pt_offset(&d->state->v.cursor, d->stream) - AUXFLOW_PT_PSB_SIZE;
}

static void show_psb_offset(struct pt_decoder *d)
{
	struct pt_values *v = &d->state->v;

	v->payloads.shown_psb = pt_offset(&v->cursor, d->stream) - AUXFLOW_PT_PSB_SIZE;
}

/* Reads a PSB+ up to the first packet that does not belong in it, and leaves that in @packet. */
static enum pt_result read_status(struct pt_decoder *d, struct auxflow_pt_packet *packet, bool cold)
{
	struct pt_flow *flow = &d->state->v.flow;
	enum pt_result result;

	while ((result = pt_next_packet(d, packet)) == PT_GO_ON) {
		if (packet->type == AUXFLOW_PT_FUP) {
			flow->enabled = true;
			if (packet->count)
				d->psb_ip = pt_take_ip(flow, packet);
			if (packet->count && cold)
				flow->ip = d->psb_ip;
		} else if (pt_is(packet, PT_STATUS)) {
			pt_apply_status(d, packet, true);
		} else if (packet->type != AUXFLOW_PT_PSB || !cold) {
			return packet->type == AUXFLOW_PT_OVF ? pt_overflow(d) : PT_GO_ON;
		}
	}
	return result;
}

/* Out of step, the walk jumps to the address in the PSB+, and a stray packet is an error. */
static enum pt_result read_psb_cold(struct pt_decoder *d)
{
	struct pt_values *v = &d->state->v;
	struct auxflow_pt_packet packet;

	begin_psb(d);

	enum pt_result result = read_status(d, &packet, true);

	if (result != PT_GO_ON)
		return result;
	if (packet.type == AUXFLOW_PT_PSBEND)
		return pt_happen_at(v, AUXFLOW_STEP_SYNC, d->psb_ip);
	if (packet.type == AUXFLOW_PT_TIP_PGD)
		pt_period_interrupt(&v->period);
	if (packet.type == AUXFLOW_PT_TRACESTOP)
		pt_stop_trace(v);
	if (!pt_is(&packet, PT_SET(TNT) | PT_SET(TRACESTOP)))
		return pt_fail(v, PT_ERROR_MISMATCH, v->flow.phase);
	v->clock.crystal.aligned = false;
	return pt_fail(v, PT_ERROR_MISMATCH, v->flow.ip ? PT_READ : PT_SEEK_IP);
}

/* In step, a stray packet ends the PSB+ in silence. Returns PT_GO_ON in that case. */
static enum pt_result read_psb_warm(struct pt_decoder *d)
{
	struct pt_values *v = &d->state->v;
	struct auxflow_pt_packet packet;

	begin_psb(d);

	enum pt_result result = read_status(d, &packet, false);

	if (result != PT_GO_ON)
		return result;
	if (packet.type == AUXFLOW_PT_PSBEND)
		return pt_happen_at(v, AUXFLOW_STEP_SYNC, d->psb_ip);
	v->clock.crystal.aligned = false;
	return PT_GO_ON;
}

static enum pt_phase phase_in_step(const struct pt_decoder *d)
{
	return d->config->hops ? PT_RESAMPLE : PT_READ;
}

enum pt_result pt_seek_psb(struct pt_decoder *d)
{
	struct pt_values *v = &d->state->v;

	pt_disable(v);
	v->flow.ip = 0;

	enum pt_result result = pt_next_psb(d);

	if (result != PT_GO_ON)
		return result;
	v->flow.phase = PT_READ;
	result = read_psb_cold(d);
	if (result == PT_STATE && v->flow.ip)
		v->flow.phase = phase_in_step(d);
	return result;
}

/* Returns whether the walk has somewhere to go on from. A stale address counts, as in perf. */
static bool adopt_ip(struct pt_decoder *d, const struct auxflow_pt_packet *packet)
{
	struct pt_values *v = &d->state->v;
	bool whole = packet->count == 3 || packet->count == 6;

	if (packet->type == AUXFLOW_PT_TIP_PGD)
		pt_disable(v);
	else if (packet->type == AUXFLOW_PT_TIP_PGE)
		pt_enable(d->state);
	else if (packet->type == AUXFLOW_PT_TIP)
		v->flow.enabled = true;
	if (whole || (packet->count && v->flow.has_last_ip))
		v->flow.ip = pt_take_ip(&v->flow, packet);
	if (v->flow.ip && packet->type == AUXFLOW_PT_TIP_PGD)
		v->draft.flags |= AUXFLOW_FLAG_TRACE_END;
	return v->flow.ip;
}

static bool is_tip_next(const struct pt_decoder *d)
{
	struct pt_cursor ahead = d->state->v.cursor;
	struct auxflow_pt_packet packet = pt_peek_past(&ahead, d->stream, PT_STATUS);

	return pt_is(&packet, PT_SET(TIP) | PT_SET(TIP_PGD));
}

static enum pt_result find_ip(struct pt_decoder *d)
{
	struct pt_values *v = &d->state->v;
	struct auxflow_pt_packet packet;
	enum pt_result result;

	while ((result = pt_next_packet(d, &packet)) == PT_GO_ON) {
		if (pt_is(&packet, PT_TIPS | PT_SET(FUP)) && adopt_ip(d, &packet)) {
			v->flow.tip_is_async = packet.type == AUXFLOW_PT_FUP && is_tip_next(d);
			return PT_STATE;
		}
		if (packet.type == AUXFLOW_PT_OVF)
			return pt_overflow(d);
		if (packet.type == AUXFLOW_PT_PSB) {
			show_psb_offset(d);
			return read_psb_cold(d);
		}
		if (packet.type == AUXFLOW_PT_TRACESTOP)
			pt_stop_trace(v);
		else if (pt_is(&packet, PT_STATUS))
			pt_apply_status(d, &packet, false);
	}
	return result;
}

enum pt_result pt_seek_ip(struct pt_decoder *d)
{
	struct pt_values *v = &d->state->v;

	if (v->flow.phase == PT_SEEK_FULL_IP) {
		v->flow.has_last_ip = false;
		v->flow.ip = v->flow.last_ip = 0;
	}
	pt_drop_bindings(d->state);
	v->flow.overflowed = v->flow.missed_branches = v->flow.tip_is_async = false;
	if (!d->config->settings.has_branches) {
		v->flow.phase = PT_READ;
		return pt_happen_at(v, 0, v->flow.ip);
	}

	enum pt_result result = find_ip(d);

	if (result != PT_STATE || !v->flow.ip)
		return result;
	v->flow.phase = phase_in_step(d);
	return pt_branch(v, 0, v->flow.ip);
}

static bool enabled_soon_after(struct pt_lookahead *ahead)
{
	for (int i = 0; i < PGE_REACH; i++) {
		struct auxflow_pt_packet packet = pt_peek_packet(ahead);

		if (!pt_is(&packet, PT_STATUS | PT_EVENTS))
			return packet.type == AUXFLOW_PT_TIP_PGE;
	}
	return false;
}

/* The FUP of the PSB+ that begins at the cursor, or a packet with no address. */
static struct auxflow_pt_packet peek_fup(const struct pt_cursor *cursor)
{
	struct pt_lookahead ahead = pt_look_ahead(cursor);
	struct auxflow_pt_packet fup = { 0 };

	for (;;) {
		struct auxflow_pt_packet packet = pt_peek_packet(&ahead);

		if (packet.type == AUXFLOW_PT_FUP && packet.count && !fup.count)
			fup = packet;
		else if (packet.type == AUXFLOW_PT_PSBEND && enabled_soon_after(&ahead))
			return (struct auxflow_pt_packet){ 0 };
		else if (!pt_is(&packet, PT_STATUS))
			return fup;
	}
}

static enum pt_result read_psb_at_once(struct pt_decoder *d)
{
	struct pt_values *v = &d->state->v;
	enum pt_result result = read_psb_warm(d);

	if (result == PT_GO_ON)
		pt_unread_packet(&v->cursor);
	if (result == PT_STATE && d->config->hops && d->psb_ip) {
		v->draft.kinds |= AUXFLOW_STEP_INSTRUCTION;
		v->flow.ip = d->psb_ip;
	}
	return result;
}

/* In mid-stream the walk first goes on to where the PSB was written. */
enum pt_result pt_meet_psb(struct pt_decoder *d)
{
	struct pt_values *v = &d->state->v;
	struct auxflow_pt_packet fup = peek_fup(&v->cursor);

	show_psb_offset(d);
	if (!fup.count || !d->config->settings.has_branches || d->config->hops ||
	    pt_psb_precedes_pge(d))
		return read_psb_at_once(d);
	/* perf expands this FUP against the address before the PSB, against Intel's rule. */
	v->flow.last_ip = 0;
	pt_take_ip(&v->flow, &fup);
	v->flow.phase = PT_FUP_OF_PSB;
	return PT_GO_ON;
}

enum pt_result pt_reach_psb(struct pt_decoder *d)
{
	struct pt_values *v = &d->state->v;
	enum pt_result result = v->flow.ip == v->flow.last_ip ? PT_GO_ON : pt_walk_to_fup(d);

	if (result != PT_GO_ON)
		return result;
	v->flow.phase = PT_READ;
	result = read_psb_warm(d);
	/* An OVF may end a PSB+, which perf reports as a mismatch. */
	if (result == PT_STATE || v->draft.error == PT_ERROR_OVERFLOW)
		return result;
	return pt_fail(v, PT_ERROR_MISMATCH, PT_SEEK_IP);
}
