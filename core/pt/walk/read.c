/* Packets that are read while in step with the trace. Most only say where to walk next. */
#include "pt/walk/errata.h"

static uint64_t jump_to(struct pt_flow *flow, const struct auxflow_pt_packet *packet)
{
	if (!packet->count)
		return 0;
	flow->ip = pt_take_ip(flow, packet);
	return flow->ip;
}

/* Timing, and modes that take effect at the next branch. */
static void prepare_branch(struct pt_decoder *d, const struct auxflow_pt_packet *packet)
{
	struct pt_flow *flow = &d->state->v.flow;

	if (packet->type == AUXFLOW_PT_PIP)
		flow->pip_guest = packet->payload & 1;
	else if (packet->type == AUXFLOW_PT_MODE_EXEC)
		flow->next_interrupts = packet->count & PT_INTERRUPTS_ON;
	else
		pt_apply_timing(d, packet, false);
}

static enum pt_result end_async_branch(struct pt_decoder *d, const struct auxflow_pt_packet *tip)
{
	struct pt_values *v = &d->state->v;
	uint64_t from = v->flow.ip;

	if (tip->type == AUXFLOW_PT_TIP) {
		pt_change_modes(v);
	} else if (tip->type == AUXFLOW_PT_TIP_PGD) {
		pt_disable(v);
		v->flow.next_guest = v->flow.pip_guest;
		v->draft.flags |= AUXFLOW_FLAG_TRACE_END;
	} else {
		pt_enable(d->state);
		pt_settle_guest(&v->flow);
		v->draft.flags |= AUXFLOW_FLAG_TRACE_BEGIN;
		from = 0;
	}
	return pt_branch(v, from, jump_to(&v->flow, tip));
}

/* The walk stands at a FUP's address. The TIP that follows says where an interrupt or abort led. */
enum pt_result pt_finish_async_branch(struct pt_decoder *d)
{
	const uint64_t may_intervene = PT_STATUS & ~(PT_SET(TSC) | PT_SET(TMA) | PT_SET(MODE_TSX));
	struct pt_values *v = &d->state->v;
	struct auxflow_pt_packet packet;
	enum pt_result result;

	v->draft.flags |=
		v->flow.transaction & PT_ABORTED ? AUXFLOW_FLAG_TX_ABORT : AUXFLOW_FLAG_ASYNC;
	if (v->flow.transaction & PT_ABORTED)
		v->flow.transaction = 0;
	while ((result = pt_next_packet(d, &packet)) == PT_GO_ON && pt_is(&packet, may_intervene))
		prepare_branch(d, &packet);
	if (result != PT_GO_ON)
		return result;
	if (pt_is(&packet, PT_TIPS))
		return end_async_branch(d, &packet);
	if (packet.type == AUXFLOW_PT_OVF)
		return pt_overflow(d);
	pt_unread_packet(&v->cursor);
	return pt_fail(v, PT_ERROR_MISMATCH, PT_SEEK_IP);
}

static enum pt_result read_tip_pge(struct pt_decoder *d, const struct auxflow_pt_packet *packet)
{
	struct pt_values *v = &d->state->v;

	pt_enable(d->state);
	pt_settle_guest(&v->flow);
	v->flow.overflowed = v->flow.missed_branches = false;
	if (!packet->count)
		return PT_GO_ON;
	pt_change_modes(v);
	v->draft.flags |= AUXFLOW_FLAG_TRACE_BEGIN;
	if (d->config->hops)
		v->flow.phase = PT_RESAMPLE;
	return pt_branch(v, 0, jump_to(&v->flow, packet));
}

static enum pt_result read_tip(struct pt_flow *flow, const struct auxflow_pt_packet *packet)
{
	flow->tip_has_ip = packet->count;
	if (packet->count)
		pt_take_ip(flow, packet);
	flow->phase = packet->type == AUXFLOW_PT_TIP ? PT_TIP : PT_TIP_PGD;
	return PT_GO_ON;
}

/* Without a walk, a TIP is an instruction sample at its target. */
static enum pt_result hop_to_tip(struct pt_values *v, const struct auxflow_pt_packet *packet)
{
	if (packet->type == AUXFLOW_PT_TIP_PGD)
		v->flow.enabled = false;
	if (!packet->count) {
		pt_settle_guest(&v->flow);
		return PT_GO_ON;
	}
	jump_to(&v->flow, packet);
	if (packet->type == AUXFLOW_PT_TIP_PGD) {
		v->flow.next_guest = v->flow.pip_guest;
		v->draft.flags |= AUXFLOW_FLAG_TRACE_END;
		return pt_branch(v, 0, v->flow.ip);
	}
	pt_happen_at(v, AUXFLOW_STEP_INSTRUCTION, v->flow.ip);
	pt_change_modes(v);
	return PT_STATE;
}

static enum pt_result hop_to_fup(struct pt_decoder *d, bool alone)
{
	struct pt_values *v = &d->state->v;

	if (alone || v->flow.bindings & PT_BOUND_POWER_ENTRY) {
		pt_happen_at(v, AUXFLOW_STEP_INSTRUCTION, v->flow.ip);
		pt_release_bindings(d, true);
		return PT_STATE;
	}
	pt_release_bindings(d, false);
	v->draft.kinds |= AUXFLOW_STEP_INSTRUCTION | AUXFLOW_STEP_BRANCH;

	enum pt_result result = pt_finish_async_branch(d);

	if (result == PT_STATE && v->draft.to)
		v->flow.phase = PT_RESAMPLE;
	return result;
}

static enum pt_result read_fup(struct pt_decoder *d, const struct auxflow_pt_packet *packet)
{
	struct pt_values *v = &d->state->v;
	bool announced = v->draft.fup_alone;
	bool alone = announced || v->flow.bindings & (PT_BOUND_MWAIT | PT_BOUND_TRIGGER);
	bool off = !v->flow.enabled || !d->config->settings.has_branches;

	v->draft.fup_alone = false;
	if (!packet->count)
		return PT_GO_ON;
	pt_take_ip(&v->flow, packet);
	if (!off && !d->config->hops) {
		v->flow.phase = alone ? PT_FUP_ALONE : PT_FUP_TIP;
		return PT_GO_ON;
	}
	v->flow.ip = v->flow.last_ip;
	if (d->config->hops)
		return hop_to_fup(d, alone || off);
	return pt_release_bindings(d, announced) ? PT_STATE : PT_GO_ON;
}

static enum pt_result read_cbr(struct pt_decoder *d, const struct auxflow_pt_packet *packet)
{
	struct pt_values *v = &d->state->v;

	pt_apply_timing(d, packet, false);
	return v->clock.ratio == v->payloads.ratio ? PT_GO_ON : pt_happen_at(v, 0, v->flow.ip);
}

static enum pt_result dispatch(struct pt_decoder *d, const struct auxflow_pt_packet *packet)
{
	struct pt_values *v = &d->state->v;

	switch (packet->type) {
	case AUXFLOW_PT_TNT:
		if (packet->count && !d->config->hops) {
			v->flow.bits = packet->payload | PT_NO_BITS >> packet->count;
			v->flow.phase = PT_TNT_FIRST;
		}
		return PT_GO_ON;
	case AUXFLOW_PT_TIP:
	case AUXFLOW_PT_TIP_PGD:
		return d->config->hops ? hop_to_tip(v, packet) : read_tip(&v->flow, packet);
	case AUXFLOW_PT_TIP_PGE:
		return read_tip_pge(d, packet);
	case AUXFLOW_PT_FUP:
		return read_fup(d, packet);
	case AUXFLOW_PT_PSB:
		return pt_meet_psb(d);
	case AUXFLOW_PT_OVF:
		return pt_overflow(d);
	case AUXFLOW_PT_CBR:
		return read_cbr(d, packet);
	case AUXFLOW_PT_TRACESTOP:
		pt_stop_trace(v);
		return PT_GO_ON;
	default:
		prepare_branch(d, packet);
		return pt_read_event(d, packet);
	}
}

enum pt_result pt_read(struct pt_decoder *d)
{
	struct pt_values *v = &d->state->v;
	struct auxflow_pt_packet packet;
	enum pt_result result = pt_next_packet(d, &packet);

	if (result != PT_GO_ON)
		return result;
	/* With a threshold, a CYC packet times only the packet right after it. */
	if (d->config->settings.has_cyc_threshold && v->cursor.before_last != AUXFLOW_PT_CYC)
		v->cycles.fresh = false;
	if (d->config->leaps && packet.type != AUXFLOW_PT_PSB) {
		pt_unread_packet(&v->cursor);
		result = pt_next_psb(d);
		return result == PT_GO_ON ? pt_meet_psb(d) : result;
	}
	if (v->flow.overflowed && !v->flow.enabled && pt_mend_overflow(d, &packet, &result))
		return result;
	return dispatch(d, &packet);
}
