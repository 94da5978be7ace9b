/* The loop that alternates between the fast path and single actions of the plain walk. */
#include "pt/walk/errata.h"

#include <stdlib.h>

static void clear_draft(struct pt_values *v)
{
	memset(&v->draft, 0, sizeof(v->draft));
	v->draft.kinds = AUXFLOW_STEP_BRANCH;
}

void pt_state_init(struct pt_state *state, const struct pt_config *config)
{
	struct pt_values *v = &state->v;
	bool timeless = config->settings.trace.timeless;

	memset(state, 0, sizeof(*state));
	clear_draft(v);
	v->cursor.errata = (uint8_t)config->settings.errata;
	v->flow.bits = PT_NO_BITS;
	v->clock.cyc.measured = -1;
	/* With no time that could pass this one, a timeless queue makes no marks for time. */
	v->times.queue = timeless ? UINT64_MAX - 1 : 0;
	v->reported.ratio = UINT32_MAX;
	v->reported.trace_off = true;
	v->reported.before_range = config->range_count && config->ranges[0].start;
}

void pt_state_free(struct pt_state *state)
{
	free(state->returns.addresses);
	free(state->blocks);
	state->returns = (struct pt_returns){ 0 };
	state->blocks = NULL;
}

bool pt_at_seam(const struct pt_state *state, const struct aux_stream *stream, struct pt_seam seam)
{
	return state->v.flow.phase == PT_READ && state->v.clock.time >= seam.time &&
	       pt_offset(&state->v.cursor, stream) >= seam.offset;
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

static enum pt_stop run(struct pt_decoder *d, uint64_t *actions)
{
	for (bool try_fast = !d->config->plain;;) {
		int room = step_buffer_make_room(d->buffer);

		if (room < 0)
			return PT_STOP_FAILED;
		if (pt_at_seam(d->state, d->stream, d->seam))
			return PT_STOP_SEAM;
		if (!room || d->buffer->mark_count >= d->mark_limit)
			return PT_STOP_PAUSED;
		if (try_fast && pt_run_fast(d)) {
			try_fast = false;
			continue;
		}

		enum pt_result result = act_and_report(d);

		++*actions;
		if (result != PT_GO_ON)
			return result == PT_HALT ? PT_STOP_PAUSED : PT_STOP_FAILED;
		try_fast = !d->config->plain;
	}
}

enum pt_stop pt_decode(struct pt_decoder *d)
{
	uint64_t actions = 0;
	enum pt_stop stop = run(d, &actions);

	if (d->config->action_count)
		*d->config->action_count += actions;
	if (stop != PT_STOP_FAILED)
		step_buffer_terminate(d->buffer);
	return stop;
}
