#include "pt/walk/errata.h"

/* How many instructions a path is followed for, before it is given the benefit of the doubt. */
#define LONGEST_PATH 4096

/* The first packet after the cursor that is not in the set @skipped. */
static struct auxflow_pt_packet peek(const struct pt_decoder *d, uint64_t skipped)
{
	struct pt_cursor ahead = d->state->v.cursor;

	return pt_peek_past(&ahead, d->stream, skipped);
}

static uint64_t fup_address(struct auxflow_pt_packet packet, uint64_t last_ip)
{
	return packet.type == AUXFLOW_PT_FUP && packet.count ? auxflow_pt_address(&packet, last_ip)
							     : 0;
}

bool pt_psb_precedes_pge(const struct pt_decoder *d)
{
	struct pt_cursor ahead = d->state->v.cursor;

	return pt_has_erratum(d, PT_BDM70) &&
	       pt_peek_past(&ahead, d->stream, PT_STATUS | PT_SET(FUP)).type == AUXFLOW_PT_PSBEND &&
	       pt_peek_past(&ahead, d->stream, PT_STATUS | PT_EVENTS).type == AUXFLOW_PT_TIP_PGE;
}

static bool tracing_proves_off(const struct pt_decoder *d)
{
	struct pt_cursor ahead = d->state->v.cursor;
	struct auxflow_pt_packet packet =
		pt_peek_past(&ahead, d->stream, PT_STATUS | PT_EVENTS | PT_SET(FUP));

	if (packet.type == AUXFLOW_PT_PSB)
		return pt_peek_past(&ahead, d->stream, PT_STATUS).type == AUXFLOW_PT_PSBEND;
	return pt_is(&packet, PT_SET(TIP_PGE) | PT_SET(TRACESTOP));
}

static bool is_stray_after_overflow(const struct pt_decoder *d,
				    const struct auxflow_pt_packet *packet)
{
	if (packet->type == AUXFLOW_PT_TIP_PGD)
		return pt_has_erratum(d, PT_APL11 | PT_SKD010);
	return packet->type == AUXFLOW_PT_FUP && pt_has_erratum(d, PT_APL12) &&
	       !d->state->v.flow.bindings && tracing_proves_off(d);
}

/* Where @packet, the last one read, shows the flow to be although no FUP has said so. Or 0. */
static uint64_t address_shown_by(const struct pt_decoder *d, const struct auxflow_pt_packet *packet)
{
	const struct pt_flow *flow = &d->state->v.flow;

	switch (packet->type) {
	case AUXFLOW_PT_TIP:
		return packet->count ? auxflow_pt_address(packet, flow->last_ip) : 0;
	case AUXFLOW_PT_FUP:
		return flow->missed_branches ? fup_address(*packet, flow->last_ip) : 0;
	case AUXFLOW_PT_MODE_TSX:
		return fup_address(peek(d, PT_TICKS), flow->last_ip);
	case AUXFLOW_PT_PSB:
		return d->config->hops || pt_psb_precedes_pge(d)
			       ? 0
			       : fup_address(peek(d, PT_STATUS), 0);
	default:
		return 0;
	}
}

/* Branches cannot be placed until a packet has an address. Returns whether one has made a state. */
static bool resume_without_fup(struct pt_decoder *d, const struct auxflow_pt_packet *packet)
{
	struct pt_values *v = &d->state->v;
	uint64_t address = address_shown_by(d, packet);

	if (!address)
		return false;
	if (packet->type == AUXFLOW_PT_TIP) {
		pt_take_ip(&v->flow, packet);
		pt_change_modes(v);
	} else {
		pt_unread_packet(&v->cursor);
	}
	/* Calls may have been missed, so a compressed return must not go to an older one. */
	d->state->returns.depth = 0;
	v->flow.ip = address;
	v->flow.instruction = (struct code_instruction){ 0 };
	v->flow.overflowed = v->flow.missed_branches = false;
	pt_resume_after_overflow(d);
	return true;
}

bool pt_mend_overflow(struct pt_decoder *d, const struct auxflow_pt_packet *packet,
		      enum pt_result *result)
{
	struct pt_flow *flow = &d->state->v.flow;

	*result = PT_GO_ON;
	if (!d->config->settings.has_branches)
		return false;
	if (is_stray_after_overflow(d, packet)) {
		if (packet->count)
			pt_take_ip(flow, packet);
		d->state->returns.depth = 0;
		flow->overflowed = flow->missed_branches = false;
		return true;
	}
	if (!pt_has_erratum(d, PT_SKD010))
		return false;
	if (resume_without_fup(d, packet)) {
		*result = PT_STATE;
		return true;
	}
	if (!pt_is(packet, PT_SET(TNT) | PT_SET(TIP)))
		return false;
	flow->missed_branches = true;
	return true;
}

/* Only the host's kernel can enter a VM, so no other code is read for this. */
bool pt_fup_is_of_vm_entry(struct pt_decoder *d)
{
	const struct pt_flow *flow = &d->state->v.flow;
	struct auxflow_x86_instruction instruction;
	struct code_reader code;

	if (aux_domain_of(d->config->aux, flow->ip, flow->walks_guest) != DOMAIN_KERNEL ||
	    !pt_has_erratum(d, PT_SKD022) || flow->transaction ||
	    peek(d, PT_STATUS).type != AUXFLOW_PT_TIP_PGD || pt_enter_space(d) || !d->aux->space)
		return false;
	code_reader_open(&code, d->aux->space);
	return !code_reader_decode(&code, flow->ip, &instruction) &&
	       instruction.flags & AUXFLOW_FLAG_VM_ENTRY;
}

/* Where the transaction aborts, if that is the next thing in the trace. Otherwise 0. */
static uint64_t abort_ahead(const struct pt_decoder *d)
{
	const struct pt_values *v = &d->state->v;

	if (!(v->flow.transaction & PT_IN_TRANSACTION) || !pt_has_erratum(d, PT_BDM64))
		return 0;

	struct pt_cursor ahead = v->cursor;
	struct auxflow_pt_packet mode = pt_peek_past(&ahead, d->stream, PT_TIMING);

	if (mode.type != AUXFLOW_PT_MODE_TSX || !(mode.payload & PT_ABORTED))
		return 0;
	return fup_address(pt_peek_past(&ahead, d->stream, PT_TICKS), v->flow.last_ip);
}

/* Whether the code at @address may get to @goal without trace. A missing binary disproves nothing.
 */
static bool may_lead_to(const struct pt_decoder *d, uint64_t address, uint64_t goal)
{
	struct auxflow_x86_instruction instruction;
	struct code_reader code;

	code_reader_open(&code, d->aux->space);
	for (int i = 0; i < LONGEST_PATH && address != goal; i++) {
		enum code_error why = code_reader_decode(&code, address, &instruction);

		if (why)
			return why == CODE_NO_FILE;
		if (instruction.branch && instruction.branch != AUXFLOW_X86_DIRECT)
			return false;
		address = code_target_of(address, &instruction);
	}
	return true;
}

void pt_mend_bit_before_abort(struct pt_decoder *d, const struct pt_walk *walk)
{
	struct pt_flow *flow = &d->state->v.flow;
	uint64_t place = flow->bits << 1 == PT_NO_BITS ? abort_ahead(d) : 0;

	if (!place)
		return;

	bool taken = flow->bits >> 63, is_return = code_is_return(walk->last.flags);
	uint64_t ways[2] = { is_return ? 0 : flow->ip + walk->last.length,
			     is_return ? walk->return_address
				       : code_target_of(flow->ip, &walk->last) };

	if (!may_lead_to(d, ways[taken], place) && may_lead_to(d, ways[!taken], place))
		flow->bits ^= UINT64_C(1) << 63;
}

uint64_t pt_target_before_abort(struct pt_decoder *d)
{
	uint64_t target = d->state->v.flow.last_ip, place = abort_ahead(d);

	return place && !may_lead_to(d, target, place) ? place : target;
}
