/* Matches the branch that a walk ends at with the packet that is waiting for it. */
#include "pt/walk/errata.h"

static enum pt_result mismatch(struct pt_decoder *d, const char *reason)
{
	if (d->log)
		pt_log_mismatch(d->log, reason, d->state->v.flow.ip);
	return pt_fail(&d->state->v, PT_ERROR_MISMATCH, PT_SEEK_IP);
}

static enum pt_result go_to(struct pt_values *v, uint64_t target)
{
	uint64_t from = v->flow.ip;

	v->flow.ip = target;
	return pt_branch(v, from, target);
}

static bool take_bit(struct pt_values *v)
{
	bool taken = v->flow.bits >> 63;

	v->flow.bits <<= 1;
	v->flow.phase = v->flow.bits == PT_NO_BITS ? PT_READ : PT_TNT_REST;
	pt_reach_packet(v);
	return taken;
}

static enum pt_result fall_through(struct pt_values *v, const struct pt_walk *walk)
{
	uint64_t from = v->flow.ip;

	v->flow.ip += walk->last.length;
	if (v->draft.kinds & AUXFLOW_STEP_INSTRUCTION)
		return pt_happen_at(v, AUXFLOW_STEP_INSTRUCTION, from);
	v->cycles.fresh = false;
	return PT_GO_ON;
}

static enum pt_result take_conditional(struct pt_values *v, const struct pt_walk *walk)
{
	return take_bit(v) ? go_to(v, code_target_of(v->flow.ip, &walk->last))
			   : fall_through(v, walk);
}

/* A return that is reached while bits remain is taken to be compressed. */
static enum pt_result take_compressed_return(struct pt_decoder *d, const struct pt_walk *walk)
{
	struct pt_values *v = &d->state->v;

	if (!d->config->settings.compresses_returns)
		return mismatch(d, "a return, but returns are not compressed");
	if (!walk->return_address)
		return mismatch(d, "a compressed return with no call to return to");
	if (!(v->flow.bits >> 63))
		return mismatch(d, "a compressed return that is not taken");
	take_bit(v);
	return go_to(v, walk->return_address);
}

/* A TIP may be held back until the TNT packet that was being filled is full. */
static enum pt_result take_deferred_tip(struct pt_decoder *d)
{
	struct pt_values *v = &d->state->v;
	struct auxflow_pt_packet packet;
	enum pt_result result = pt_next_packet(d, &packet);

	if (result != PT_GO_ON)
		return result;
	if (packet.type != AUXFLOW_PT_TIP || !packet.count) {
		pt_unread_packet(&v->cursor);
		return mismatch(d, "an indirect branch, but no TIP follows the TNT bits");
	}
	pt_change_modes(v);
	return go_to(v, pt_take_ip(&v->flow, &packet));
}

enum pt_result pt_walk_bits(struct pt_decoder *d)
{
	struct pt_values *v = &d->state->v;
	struct pt_walk walk;

	if (v->flow.emulated_ptwrite)
		return pt_read_emulated_ptwrite(d);

	enum pt_result result = pt_walk_on(d, 0, &walk);

	v->flow.emulated_ptwrite = result == PT_STATE && walk.emulates_ptwrite;
	if (result != PT_GO_ON)
		return result;
	if (walk.last.branch != AUXFLOW_X86_CONDITIONAL && !code_is_return(walk.last.flags))
		return take_deferred_tip(d);
	if (v->flow.transaction)
		pt_mend_bit_before_abort(d, &walk);
	return walk.last.branch == AUXFLOW_X86_CONDITIONAL ? take_conditional(v, &walk)
							   : take_compressed_return(d, &walk);
}

static void use_up_tip(struct pt_values *v)
{
	if (v->flow.phase == PT_TIP_PGD) {
		pt_disable(v);
		v->draft.flags |= AUXFLOW_FLAG_TRACE_END;
	}
	v->flow.next_guest = v->flow.pip_guest;
	v->flow.tip_is_async = false;
	v->flow.phase = PT_READ;
	pt_end_loop_watch(&v->loop);
}

static enum pt_result take_indirect(struct pt_decoder *d)
{
	struct pt_values *v = &d->state->v;

	use_up_tip(v);
	if (!v->flow.tip_has_ip)
		return pt_branch(v, v->flow.ip, 0);
	return go_to(v, v->flow.transaction ? pt_target_before_abort(d) : v->flow.last_ip);
}

/* A conditional branch that leaves the filters, either way, has no TNT bit. */
static enum pt_result take_conditional_out(struct pt_decoder *d, const struct pt_walk *walk,
					   uint64_t goal)
{
	struct pt_values *v = &d->state->v;
	uint64_t target = code_target_of(v->flow.ip, &walk->last);

	if (pt_leaves_filters(d, target)) {
		use_up_tip(v);
		return go_to(v, target);
	}
	if (v->flow.ip + walk->last.length == goal)
		return fall_through(v, walk);
	return mismatch(d, "a conditional branch, but the trace has a TIP");
}

enum pt_result pt_walk_to_tip(struct pt_decoder *d)
{
	struct pt_values *v = &d->state->v;
	/* The code may run over the end of a filter without any branch. */
	uint64_t goal = v->flow.phase == PT_TIP_PGD && v->flow.tip_has_ip ? v->flow.last_ip : 0;
	struct pt_walk walk;
	enum pt_result result = pt_walk_on(d, goal, &walk);

	if (result == PT_STATE && walk.last.branch && pt_leaves_filters(d, v->draft.to))
		use_up_tip(v);
	if (result != PT_GO_ON)
		return result;
	pt_change_modes(v);
	if (walk.arrived) {
		use_up_tip(v);
		v->draft.flags |= AUXFLOW_FLAG_ASYNC;
		return pt_branch(v, v->flow.ip, 0);
	}
	return walk.last.branch == AUXFLOW_X86_INDIRECT ? take_indirect(d)
							: take_conditional_out(d, &walk, goal);
}

/* Returns PT_GO_ON, and reads on, if it arrived and that made no state. */
enum pt_result pt_walk_to_fup(struct pt_decoder *d)
{
	struct pt_values *v = &d->state->v;
	bool alone = v->flow.phase != PT_FUP_TIP;
	struct pt_walk walk;
	enum pt_result result = pt_walk_on(d, v->flow.last_ip, &walk);
	bool arrived = walk.arrived || (d->config->settings.fup_names_next_instruction &&
					walk.last.branch == AUXFLOW_X86_INDIRECT &&
					v->flow.ip + walk.last.length == v->flow.last_ip);

	if (result == PT_STATE || result == PT_HALT)
		return result;
	if (result != PT_GO_ON || !arrived) {
		v->flow.bindings &= ~(uint32_t)PT_BOUND_TRANSACTION;
		return result != PT_GO_ON ? result
					  : mismatch(d, "a branch before the FUP's address");
	}
	v->flow.phase = PT_READ;
	return pt_release_bindings(d, alone) && alone ? PT_STATE : PT_GO_ON;
}
