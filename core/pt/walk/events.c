/* Packets beyond control flow. Most are bound to a FUP, and happen when the walk reaches it. */
#include "pt/walk/decoder.h"

#include <stdlib.h>

/* perf looks only at the very next packet, and so takes a FUP after an MTC for an interrupt. */
static bool is_fup_next(const struct pt_decoder *d, const struct auxflow_pt_packet *next)
{
	struct pt_cursor ahead = d->state->v.cursor;

	if (!pt_is(next, PT_TICKS))
		return next->type == AUXFLOW_PT_FUP;
	return pt_peek_past(&ahead, d->stream, PT_TICKS).type == AUXFLOW_PT_FUP;
}

/* Binds the packet just read to the FUP that must come next, if it does. */
static enum pt_result bind_to_fup(struct pt_decoder *d, enum pt_binding binding, bool alone,
				  bool *bound)
{
	struct pt_values *v = &d->state->v;
	struct auxflow_pt_packet next;
	enum pt_result result = pt_next_packet(d, &next);

	if (result != PT_GO_ON)
		return result;
	pt_unread_packet(&v->cursor);

	bool found = is_fup_next(d, &next);

	if (found) {
		v->flow.bindings |= binding;
		v->draft.fup_alone |= alone;
	}
	if (bound)
		*bound = found;
	return PT_GO_ON;
}

/* Without a FUP the address is wherever the walk stands, not that of the instruction. */
static enum pt_result happen_or_bind(struct pt_decoder *d, const struct auxflow_pt_packet *packet,
				     uint32_t kind, enum pt_binding binding)
{
	struct pt_values *v = &d->state->v;

	return packet->has_fup ? bind_to_fup(d, binding, true, NULL)
			       : pt_happen_at(v, kind, v->flow.ip);
}

static enum pt_result read_transaction(struct pt_decoder *d, uint8_t mode)
{
	struct pt_flow *flow = &d->state->v.flow;
	bool bound = false;

	if (!flow->enabled) {
		flow->transaction = mode & PT_IN_TRANSACTION;
		return PT_GO_ON;
	}

	enum pt_result result = bind_to_fup(d, PT_BOUND_TRANSACTION, !(mode & PT_ABORTED), &bound);

	if (bound) {
		flow->bound_transaction = mode;
	} else if (result == PT_GO_ON) {
		/* perf takes the mode from whatever packet stands where the FUP should. */
		struct pt_lookahead ahead = pt_look_ahead(&d->state->v.cursor);

		flow->transaction = pt_peek_packet(&ahead).payload & PT_IN_TRANSACTION;
	}
	return result;
}

static enum pt_result read_power_entry(struct pt_values *v, uint64_t payload)
{
	if (v->flow.bindings & PT_BOUND_MWAIT) {
		v->payloads.bound_power_entry = payload;
		v->flow.bindings |= PT_BOUND_POWER_ENTRY;
		return PT_GO_ON;
	}
	/* perf shows the payload of the last entry that followed an MWAIT, not this one's. */
	return pt_happen_at(v, AUXFLOW_STEP_POWER_ENTRY, v->flow.ip);
}

static int pebs_block_of(uint64_t type)
{
	switch (type) {
	case 1:
		return AUXFLOW_PEBS_REGISTERS;
	case 4:
		return AUXFLOW_PEBS_BASIC;
	case 5:
		return AUXFLOW_PEBS_MEMORY;
	case 8:
	case 9:
	case 10:
		return AUXFLOW_PEBS_LBR0 + (int)type - 8;
	case 16:
		return AUXFLOW_PEBS_XMM;
	default:
		return -1;
	}
}

static void begin_pebs_block(struct pt_blocks *blocks, const struct auxflow_pt_packet *packet,
			     bool first)
{
	if (first) {
		memset(blocks->pebs.present, 0, sizeof(blocks->pebs.present));
		blocks->pebs.is_32_bit = false;
	}
	blocks->pebs_block = pebs_block_of(packet->payload);
	if (blocks->pebs_block == AUXFLOW_PEBS_REGISTERS)
		blocks->pebs.is_32_bit = packet->count;
}

static enum pt_result read_bulky(struct pt_decoder *d, const struct auxflow_pt_packet *packet)
{
	struct pt_state *state = d->state;

	if (!state->blocks && !(state->blocks = calloc(1, sizeof(*state->blocks))))
		return PT_NO_MEMORY;

	struct pt_blocks *blocks = state->blocks;

	if (packet->type == AUXFLOW_PT_BEP)
		return happen_or_bind(d, packet, AUXFLOW_STEP_PEBS, PT_BOUND_PEBS);
	if (packet->type == AUXFLOW_PT_BBP) {
		begin_pebs_block(blocks, packet, !state->v.cursor.item_size_before);
	} else if (packet->type == AUXFLOW_PT_EVD) {
		if (blocks->event_data_count == AUXFLOW_MAX_EVENT_DATA)
			return pt_fail(&state->v, PT_ERROR_INTERNAL, PT_READ);
		blocks->event_data[blocks->event_data_count++] =
			(struct auxflow_event_data){ packet->count, packet->payload };
	} else if (blocks->pebs_block >= 0) {
		blocks->pebs.present[blocks->pebs_block] |= 1U << packet->count;
		blocks->pebs.items[blocks->pebs_block][packet->count] = packet->payload;
	}
	return PT_GO_ON;
}

static enum pt_result read_cfe(struct pt_decoder *d, const struct auxflow_pt_packet *packet)
{
	struct pt_values *v = &d->state->v;

	v->payloads.event_type = (uint8_t)packet->count;
	v->payloads.event_vector = (uint8_t)packet->payload;
	if (packet->has_fup)
		return bind_to_fup(d, PT_BOUND_OWN_EVENT, true, NULL);
	v->flow.bindings |= PT_BOUND_EVENT;
	if (v->flow.enabled)
		return PT_GO_ON;
	pt_release_bindings(d, true);
	return PT_STATE;
}

enum pt_result pt_read_event(struct pt_decoder *d, const struct auxflow_pt_packet *packet)
{
	struct pt_values *v = &d->state->v;

	switch (packet->type) {
	case AUXFLOW_PT_MODE_EXEC:
		return bind_to_fup(d, PT_BOUND_INTERRUPT_FLAG, true, NULL);
	case AUXFLOW_PT_MODE_TSX:
		return read_transaction(d, (uint8_t)packet->payload);
	case AUXFLOW_PT_PTWRITE:
		*(packet->has_fup ? &v->payloads.bound_ptwrite : &v->payloads.ptwrite) =
			packet->payload;
		return happen_or_bind(d, packet, AUXFLOW_STEP_PTWRITE, PT_BOUND_PTWRITE);
	case AUXFLOW_PT_MWAIT:
		v->payloads.mwait = packet->payload;
		v->flow.bindings |= PT_BOUND_MWAIT;
		return PT_GO_ON;
	case AUXFLOW_PT_PWRE:
		return read_power_entry(v, packet->payload);
	case AUXFLOW_PT_EXSTOP:
		return happen_or_bind(d, packet, AUXFLOW_STEP_EXECUTION_STOP,
				      PT_BOUND_EXECUTION_STOP);
	case AUXFLOW_PT_PWRX:
		v->payloads.power_exit = packet->payload;
		return pt_happen_at(v, AUXFLOW_STEP_POWER_EXIT, v->flow.ip);
	case AUXFLOW_PT_CFE:
		return read_cfe(d, packet);
	case AUXFLOW_PT_TRIG:
		v->flow.bindings |= packet->has_fup ? PT_BOUND_TRIGGER : 0;
		return PT_GO_ON;
	case AUXFLOW_PT_BBP:
	case AUXFLOW_PT_BIP:
	case AUXFLOW_PT_BEP:
	case AUXFLOW_PT_EVD:
		return read_bulky(d, packet);
	default:
		return PT_GO_ON;
	}
}

static void release_event(struct pt_state *state, bool own_fup)
{
	struct pt_values *v = &state->v;

	v->draft.kinds |= AUXFLOW_STEP_EVENT;
	if (!own_fup && v->flow.enabled)
		v->draft.kinds |= AUXFLOW_STEP_BRANCH;
	v->draft.has_ip |= own_fup || v->flow.enabled;
	if (state->blocks) {
		state->blocks->event_data_taken = state->blocks->event_data_count;
		state->blocks->event_data_count = 0;
	}
}

static void release_transaction(struct pt_values *v)
{
	v->flow.transaction = v->flow.bound_transaction;
	v->draft.kinds |= AUXFLOW_STEP_TRANSACTION;
	v->draft.has_ip = false;
	v->draft.flags = v->flow.transaction & PT_IN_TRANSACTION ? AUXFLOW_FLAG_IN_TX : 0;
	if (v->flow.transaction & PT_ABORTED) {
		v->draft.kinds |= AUXFLOW_STEP_BRANCH;
		v->draft.flags |= AUXFLOW_FLAG_TX_ABORT;
	}
}

static void release_payloads(struct pt_values *v, uint32_t bindings)
{
	static const struct {
		uint32_t binding, kind;
	} kinds[] = {
		{ PT_BOUND_PTWRITE, AUXFLOW_STEP_PTWRITE },
		{ PT_BOUND_MWAIT, AUXFLOW_STEP_MWAIT },
		{ PT_BOUND_POWER_ENTRY, AUXFLOW_STEP_POWER_ENTRY },
		{ PT_BOUND_EXECUTION_STOP, AUXFLOW_STEP_EXECUTION_STOP },
		{ PT_BOUND_PEBS, AUXFLOW_STEP_PEBS },
	};

	for (size_t i = 0; i < AUXFLOW_COUNT(kinds); i++)
		if (bindings & kinds[i].binding)
			v->draft.kinds |= kinds[i].kind;
	if (bindings & PT_BOUND_PTWRITE)
		v->payloads.ptwrite = v->payloads.bound_ptwrite;
	if (bindings & PT_BOUND_POWER_ENTRY)
		v->payloads.power_entry = v->payloads.bound_power_entry;
	v->draft.has_ip |= (bindings & (PT_BOUND_PTWRITE | PT_BOUND_EXECUTION_STOP)) != 0;
}

/* The FUP after an overflow says where tracing went on. */
void pt_resume_after_overflow(struct pt_decoder *d)
{
	struct pt_values *v = &d->state->v;

	if (d->config->hops) {
		v->draft.kinds = 0;
		v->flow.phase = PT_RESAMPLE;
	}
	v->flow.enabled = true;
	v->draft.kinds |= AUXFLOW_STEP_BRANCH;
	v->draft.flags |= AUXFLOW_FLAG_TRACE_BEGIN;
	pt_branch(v, 0, v->flow.ip);
}

/* The walk stands at a FUP's address. Returns whether that made a state. */
bool pt_release_bindings(struct pt_decoder *d, bool fup_alone)
{
	struct pt_values *v = &d->state->v;
	uint32_t bindings = v->flow.bindings & ~(uint32_t)PT_BOUND_TRIGGER;
	bool resumes = v->flow.overflowed && !v->flow.bindings && !v->flow.enabled;

	v->flow.instruction = (struct code_instruction){ 0 };
	v->flow.overflowed = false;
	v->flow.bindings = 0;
	if (resumes)
		pt_resume_after_overflow(d);
	if (!bindings)
		return resumes;
	v->draft.kinds &= ~(uint32_t)AUXFLOW_STEP_BRANCH;
	if (bindings & (PT_BOUND_EVENT | PT_BOUND_OWN_EVENT))
		release_event(d->state, bindings & PT_BOUND_OWN_EVENT);
	if (bindings & PT_BOUND_INTERRUPT_FLAG)
		pt_toggle_interrupts(v);
	if (bindings & PT_BOUND_TRANSACTION)
		release_transaction(v);
	release_payloads(v, bindings);
	pt_branch(v, v->flow.ip, 0);
	if (bindings & PT_BOUND_INTERRUPT_FLAG && fup_alone)
		pt_sample_fup_instruction(d);
	return true;
}

/* The value is spelt by the next 64 conditional branches, which must lie in this buffer. */
enum pt_result pt_read_emulated_ptwrite(struct pt_decoder *d)
{
	const uint64_t ends_spelling = PT_TIPS | PT_SET(BAD) | PT_SET(OVF) | PT_SET(TRACESTOP);
	struct pt_values *v = &d->state->v;
	struct pt_lookahead ahead = pt_look_ahead(&v->cursor);
	unsigned known = 63 - (unsigned)__builtin_ctzll(v->flow.bits);
	uint64_t value = v->flow.bits & (v->flow.bits - 1);

	v->flow.emulated_ptwrite = false;
	while (known < 64) {
		struct auxflow_pt_packet packet = pt_peek_packet(&ahead);

		if (pt_is(&packet, ends_spelling))
			return pt_fail(v, PT_ERROR_BROKEN_PTWRITE, v->flow.phase);
		if (packet.type == AUXFLOW_PT_TNT) {
			value |= packet.payload >> known;
			known += packet.count;
		}
	}
	v->payloads.ptwrite = value;
	return pt_happen_at(v, AUXFLOW_STEP_PTWRITE, v->flow.ip);
}
