#include "pt/decode.h"

#include "pt/fast/fast.h"
#include "pt/walk/errata.h"

static void clear_draft(struct pt_values *v)
{
	memset(&v->draft, 0, sizeof(v->draft));
	v->draft.kinds = AUXFLOW_STEP_BRANCH;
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

static void store_position(const struct pt_decoder *d)
{
	const struct pt_values *v = &d->state->v;

	*d->aux->position = (struct aux_position){
		.offset = pt_offset(&v->cursor, d->stream),
		.time = v->times.queue,
		.clock = v->clock.time,
		.range_end = d->config->range_count ? d->config->ranges[v->reported.range].end : 0,
		.trace_nr = v->trace_nr,
		.is_amid_packet = v->flow.phase != PT_READ,
		.is_seeking = v->reported.before_range || v->reported.seeks_first_time,
	};
}

/* What ran up during the warm-up is for the queue to count, when the chunk joins it. */
static void end_warm_up(struct pt_decoder *d)
{
	struct pt_values *v = &d->state->v;

	v->period.continuous &= d->state->chunk.continuity >= 0;
	v->unreported = 0;
	v->cycles.reported = pt_cycles_so_far(v, d->config);
	d->state->chunk.met_cbr_change = false;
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
	load_position(d);

	int result = run(d, actions);

	if (d->aux->is_warm_up)
		end_warm_up(d);
	store_position(d);
	return result;
}
