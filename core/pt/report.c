/* Gives a finished state its time, and puts it on the tape. */
#include "pt/losses.h"
#include "pt/steps.h"

static uint64_t estimated_time(const struct pt_values *v, const struct pt_config *config)
{
	return v->times.sample + pt_estimated_ticks(v, config, v->times.since_sample);
}

/* Brings the time, the cycle count and the frequency up to this state. */
static void settle_readings(struct pt_values *v, const struct pt_config *config)
{
	bool exact = !v->cycles.counted || config->approximate_ipc;

	if (v->clock.ratio != v->payloads.ratio) {
		v->payloads.ratio = (uint32_t)v->clock.ratio;
		v->payloads.frequency = v->payloads.cbr;
	}
	if (v->flow.phase < PT_TNT_FIRST) {
		pt_reach_packet(v);
		if (v->cycles.fresh) {
			v->cycles.exact = v->cycles.total;
			v->cycles.fresh = false;
			exact = true;
		}
	}
	if (v->draft.kinds & AUXFLOW_STEP_SYNC && v->clock.last_tsc)
		v->times.sample = v->clock.last_tsc;
	if (exact)
		v->draft.kinds |= AUXFLOW_STEP_CYCLES;
	if (v->draft.toggles_interrupts)
		v->draft.kinds |= AUXFLOW_STEP_INTERRUPT_FLAG;
}

static bool is_switch(const struct pt_decoder *d, uint32_t flags)
{
	const uint32_t not_a_switch = AUXFLOW_FLAG_CONDITIONAL | AUXFLOW_FLAG_ASYNC |
				      AUXFLOW_FLAG_INTERRUPT | AUXFLOW_FLAG_TX_ABORT;

	return d->state->v.draft.to == d->config->switch_ip && !(flags & not_a_switch);
}

/*
 * The estimate replaces the time on each entry to user space, so time can go backwards. It does at
 * a switch of unknown phase too, which the merge sees to unless it decides whether a range begins.
 */
static void advance_time(struct pt_decoder *d, struct pt_note *note)
{
	struct pt_values *v = &d->state->v;
	bool switches_unseen = v->told.before_range && d->unsure_of_switch &&
			       is_switch(d, pt_edge_flags(v, d->config, note));
	bool enters_user = pt_enters_user(d->config, v->draft.from, v->draft.to);

	if (d->config->settings.trace.timeless)
		return;
	if (v->told.priming || enters_user || switches_unseen) {
		v->times.queue = v->told.priming ? v->times.sample : estimated_time(v, d->config);
		note->kinds |= PT_NOTE_SETS_TIME;
	} else if (v->times.sample > v->times.queue) {
		v->times.queue = v->times.sample;
	}
}

/* Hides the states before a --time range, and ends the queue after the last one. */
static void apply_ranges(struct pt_decoder *d, struct pt_note *note)
{
	struct pt_values *v = &d->state->v;
	struct pt_told *told = &v->told;

	while (told->range < d->config->range_count) {
		const struct auxflow_time_range *range = &d->config->ranges[told->range];

		if (told->before_range && v->times.queue < range->start) {
			note->kinds |= PT_NOTE_HIDDEN;
			return;
		}
		if (told->priming)
			return;
		told->before_range = false;
		if (!range->end || v->times.queue <= range->end)
			return;
		if (told->range + 1 == d->config->range_count) {
			note->kinds |= PT_NOTE_HIDDEN | PT_NOTE_END;
			return;
		}
		told->range++;
		told->before_range = true;
		told->sought = false;
	}
}

static void watch_switches(struct pt_decoder *d, struct pt_note *note, uint32_t flags)
{
	struct pt_values *v = &d->state->v;
	uint64_t to = v->draft.to;

	if (is_switch(d, flags)) {
		note->kinds |= PT_NOTE_SWITCH;
		note->value = estimated_time(v, d->config);
	} else if (!to || v->told.trace_off) {
		note->kinds |= to ? PT_NOTE_TRACE_ON : PT_NOTE_TRACE_OFF;
	}
	if (to && to == d->config->switch_hook && flags & AUXFLOW_FLAG_CALL)
		note->kinds |= PT_NOTE_SWITCH_HOOK;
	v->told.trace_off = !to;
}

static void follow_forecast(struct pt_decoder *d, struct pt_note *note)
{
	uint64_t time = d->state->v.times.queue;

	while (d->forecast + 1 < d->forecast_end && d->forecast[1].time <= time)
		d->forecast++;
	d->horizon = d->forecast + 1 < d->forecast_end ? d->forecast[1].time : UINT64_MAX;
	if (d->has_space && d->space != d->forecast->spaces[d->domain]) {
		d->has_space = false;
		note->kinds |= PT_NOTE_LEAVES_SPACE;
	}
}

/* A turn that ends at a mark without a note flushes a stale stack before any sample there. */
static bool passes_for_unseen_branch(const struct pt_decoder *d)
{
	uint32_t kinds = d->state->v.draft.kinds;

	return kinds & AUXFLOW_STEP_BRANCH &&
	       (!(kinds & AUXFLOW_STEP_INSTRUCTION) || pt_samples_every_instruction(d->config));
}

static bool needs_note(const struct pt_decoder *d, const struct pt_note *note, bool time_rose)
{
	const struct pt_values *v = &d->state->v;
	bool plain_side = note->side == (v->told.guest ? PT_IN_GUEST : 0) &&
			  note->from_guest == v->told.guest && note->to_guest == v->told.guest;
	/* The first walk in a guest renames its thread 0, after the branch there has been shown. */
	bool begins_in_guest =
		note->to_guest && !v->draft.from && d->config->settings.trace.timeless;

	return note->kinds || note->detail || !plain_side || begins_in_guest || v->told.owes_mark ||
	       v->stretch != v->told.stretch || d->config->plain ||
	       (time_rose && d->config->needs.stacks && !passes_for_unseen_branch(d));
}

/*
 * Whether the merge does no more at this note than to show it, as at most VM entries and exits.
 * Without a guest's sideband, a walk in it can set up its machine, which earlier samples must not
 * see.
 */
static bool is_passing_note(const struct pt_decoder *d, const struct pt_note *note)
{
	return !note->kinds && note->time < d->horizon && note->from_guest != note->to_guest &&
	       d->owner->guest_machine && !d->config->plain;
}

/* In its turn, a queue stops wherever the merge might change its owner. */
static enum pt_result add_mark(struct pt_decoder *d, struct pt_note *note, bool time_rose)
{
	struct pt_values *v = &d->state->v;
	struct pt_tape *tape = d->tape;
	bool noted = needs_note(d, note, time_rose);

	note->time = v->times.queue;
	if (noted)
		pt_tape_add_note(tape, note);
	else if (time_rose)
		pt_tape_add_mark(tape, note->time, note->step_count, PT_NO_NOTE);
	v->told.guest = note->to_guest;
	v->told.stretch = v->stretch;
	v->told.owes_mark = note->kinds & PT_NOTE_ERROR;
	if (note->kinds & PT_NOTE_END)
		return PT_HALT;
	if (!d->owner)
		return PT_GO_ON;
	if (noted)
		return is_passing_note(d, note) ? PT_GO_ON : PT_HALT;
	return time_rose && note->time >= d->horizon ? PT_HALT : PT_GO_ON;
}

static enum pt_result report_error(struct pt_decoder *d)
{
	struct pt_values *v = &d->state->v;

	pt_reach_packet(v);
	v->cycles.exact = v->cycles.total;
	pt_settle_guest(&v->flow);

	struct pt_note note = pt_begin_note(v);

	note.error = v->draft.error;
	note.value = v->draft.from;
	note.kinds = note.error == PT_ERROR_NO_DATA ? PT_NOTE_END : PT_NOTE_ERROR;
	if (note.kinds == PT_NOTE_ERROR && v->told.priming)
		return PT_GO_ON;
	if (note.kinds == PT_NOTE_ERROR)
		pt_describe_loss(d, &note);
	if (d->config->needs.leaps && d->config->needs.counts && !pt_add_empty_step(d))
		return PT_NO_MEMORY;
	if (note.kinds == PT_NOTE_ERROR && !d->config->settings.trace.timeless) {
		v->times.queue = estimated_time(v, d->config);
		note.kinds |= PT_NOTE_SETS_TIME;
	}
	v->told.owes_branch = d->config->needs.stacks;
	return add_mark(d, &note, false);
}

static bool show_state(struct pt_decoder *d, struct pt_note *note)
{
	struct pt_values *v = &d->state->v;
	struct auxflow_edge edge = { 0 };
	bool is_branch = v->draft.kinds & AUXFLOW_STEP_BRANCH;

	pt_describe_edge(v, d->config, note, &edge);
	if (d->log)
		pt_log_state(d->log, &edge, v->times.queue);
	if (!pt_add_steps(d, note, &edge))
		return false;
	note->unseen_branch = is_branch && !note->step_count;
	if (is_branch && d->config->switch_ip)
		watch_switches(d, note, edge.flags);
	v->told.owes_branch = d->config->needs.stacks && (!is_branch || note->kinds);
	return true;
}

enum pt_result pt_report(struct pt_decoder *d)
{
	struct pt_values *v = &d->state->v;
	uint64_t earlier = v->times.queue;

	if (v->draft.error)
		return report_error(d);
	settle_readings(v, d->config);

	struct pt_note note = pt_begin_note(v);

	if (v->told.priming && !v->times.sample)
		return PT_GO_ON;
	advance_time(d, &note);
	apply_ranges(d, &note);
	v->told.priming = false;
	if (!(note.kinds & PT_NOTE_HIDDEN) && !show_state(d, &note))
		return PT_NO_MEMORY;
	if (v->draft.kinds & AUXFLOW_STEP_SYNC) {
		note.kinds |= PT_NOTE_PSB;
		note.value = d->psb_offset;
	}
	if (!d->owner && v->times.queue >= d->horizon)
		follow_forecast(d, &note);
	return add_mark(d, &note, v->times.queue != earlier);
}
