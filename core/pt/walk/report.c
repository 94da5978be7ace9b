/* Gives a finished state its time, and puts it in the step buffer. */
#include "pt/walk/errors.h"
#include "pt/walk/steps.h"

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

/*
 * The estimate replaces the time on each entry to user space, so time can go backwards. It does at
 * a switch of unknown phase too, which the merge sees to unless it decides whether a range begins.
 */
static void advance_time(struct pt_decoder *d, struct step_note *note)
{
	struct pt_values *v = &d->state->v;
	bool switches_unseen =
		v->reported.before_range && d->aux->unsure_of_switch &&
		aux_is_switch(d->config->aux, v->draft.to, pt_edge_flags(v, d->config, note));
	bool enters_user = pt_enters_user(d->config, v->draft.from, v->draft.to);

	if (d->config->settings.trace.timeless)
		return;
	if (v->reported.seeks_first_time || enters_user || switches_unseen) {
		v->times.queue = v->reported.seeks_first_time ? v->times.sample
							      : estimated_time(v, d->config);
		note->kinds |= NOTE_SETS_TIME;
	} else if (v->times.sample > v->times.queue) {
		v->times.queue = v->times.sample;
	}
}

/* Hides the states before a --time range, and ends the queue after the last one. */
static void apply_ranges(struct pt_decoder *d, struct step_note *note)
{
	struct pt_values *v = &d->state->v;
	struct pt_reported *reported = &v->reported;

	while (reported->range < d->config->range_count) {
		const struct auxflow_time_range *range = &d->config->ranges[reported->range];

		if (reported->before_range && v->times.queue < range->start) {
			note->kinds |= NOTE_HIDDEN;
			return;
		}
		if (reported->seeks_first_time)
			return;
		reported->before_range = false;
		if (!range->end || v->times.queue <= range->end)
			return;
		if (reported->range + 1 == d->config->range_count) {
			note->kinds |= NOTE_HIDDEN | NOTE_END;
			return;
		}
		reported->range++;
		reported->before_range = true;
		reported->sought = false;
	}
}

static void watch_switches(struct pt_decoder *d, struct step_note *note,
			   const struct auxflow_edge *branch)
{
	struct pt_values *v = &d->state->v;

	note->kinds |= aux_switch_notes(d->config->aux, branch, !v->reported.trace_off);
	if (note->kinds & NOTE_SWITCH)
		note->value = estimated_time(v, d->config);
	v->reported.trace_off = !branch->to;
}

/* A turn that ends at a mark without a note flushes a stale stack before any sample there. */
static bool passes_for_unseen_branch(const struct pt_decoder *d)
{
	uint32_t kinds = d->state->v.draft.kinds;

	return kinds & AUXFLOW_STEP_BRANCH &&
	       (!(kinds & AUXFLOW_STEP_INSTRUCTION) || pt_samples_every_instruction(d->config));
}

static bool needs_note(const struct pt_decoder *d, const struct step_note *note, bool time_rose)
{
	const struct pt_values *v = &d->state->v;
	bool plain_side = note->side == (v->reported.guest ? SIDE_GUEST : 0) &&
			  note->from_guest == v->reported.guest &&
			  note->to_guest == v->reported.guest;
	/* The first walk in a guest renames its thread 0, after the branch there has been shown. */
	bool begins_in_guest =
		note->to_guest && !v->draft.from && d->config->settings.trace.timeless;

	return note->kinds || note->detail || !plain_side || begins_in_guest ||
	       v->reported.needs_mark || v->trace_nr != v->reported.trace_nr ||
	       d->config->aux->is_reference ||
	       (time_rose && d->config->aux->needs.stacks && !passes_for_unseen_branch(d));
}

/*
 * Whether the merge does no more at this note than to show it, as at most VM entries and exits.
 * Without a guest's sideband, a walk in it can set up its machine, which earlier samples must not
 * see.
 */
static bool is_passing_note(const struct pt_decoder *d, const struct step_note *note)
{
	return !note->kinds && note->time < d->aux->time_limit &&
	       note->from_guest != note->to_guest && d->aux->owner->guest_machine &&
	       !d->config->aux->is_reference;
}

/* In its turn, a queue stops wherever the merge might change its owner. */
static enum pt_result add_mark(struct pt_decoder *d, struct step_note *note, bool time_rose)
{
	struct pt_values *v = &d->state->v;
	struct step_buffer *buffer = d->buffer;
	bool noted = needs_note(d, note, time_rose);

	note->time = v->times.queue;
	if (noted)
		step_buffer_add_note(buffer, note);
	else if (time_rose)
		step_buffer_add_mark(buffer, note->time, note->step_count, NO_NOTE);
	v->reported.guest = note->to_guest;
	v->reported.trace_nr = v->trace_nr;
	v->reported.needs_mark = note->kinds & NOTE_ERROR;
	if (note->kinds & NOTE_END)
		return PT_HALT;
	/* Where the next range begins depends on the state of the switch, which the merge has. */
	if (!d->aux->owner)
		return v->reported.before_range && d->config->aux->switch_ip ? PT_HALT : PT_GO_ON;
	if (noted)
		return is_passing_note(d, note) ? PT_GO_ON : PT_HALT;
	return time_rose && note->time >= d->aux->time_limit ? PT_HALT : PT_GO_ON;
}

static enum pt_result report_error(struct pt_decoder *d)
{
	struct pt_values *v = &d->state->v;

	pt_reach_packet(v);
	v->cycles.exact = v->cycles.total;
	pt_settle_guest(&v->flow);

	struct step_note note = pt_begin_note(v);

	note.error = v->draft.error;
	note.value = v->draft.from;
	note.kinds = note.error == PT_ERROR_NO_DATA ? NOTE_END : NOTE_ERROR;
	if (note.kinds == NOTE_ERROR && v->reported.seeks_first_time)
		return PT_GO_ON;
	if (note.kinds == NOTE_ERROR)
		pt_describe_error(d, &note);
	if (d->config->aux->needs.function_jumps && d->config->aux->needs.counts &&
	    !pt_add_empty_step(d))
		return PT_NO_MEMORY;
	if (note.kinds == NOTE_ERROR && !d->config->settings.trace.timeless) {
		v->times.queue = estimated_time(v, d->config);
		note.kinds |= NOTE_SETS_TIME;
	}
	v->reported.needs_branch = d->config->aux->needs.stacks;
	return add_mark(d, &note, false);
}

static bool show_state(struct pt_decoder *d, struct step_note *note)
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
	if (is_branch && d->config->aux->switch_ip)
		watch_switches(d, note, &edge);
	v->reported.needs_branch = d->config->aux->needs.stacks && (!is_branch || note->kinds);
	return true;
}

enum pt_result pt_report(struct pt_decoder *d)
{
	struct pt_values *v = &d->state->v;
	uint64_t earlier = v->times.queue;

	if (v->draft.error)
		return report_error(d);
	settle_readings(v, d->config);

	struct step_note note = pt_begin_note(v);

	if (v->reported.seeks_first_time && !v->times.sample)
		return PT_GO_ON;
	advance_time(d, &note);
	apply_ranges(d, &note);
	v->reported.seeks_first_time = false;
	if (!(note.kinds & NOTE_HIDDEN) && !show_state(d, &note))
		return PT_NO_MEMORY;
	if (v->draft.kinds & AUXFLOW_STEP_SYNC) {
		note.kinds |= NOTE_PROGRESS;
		note.value = d->psb_offset;
	}
	if (!d->aux->owner && v->times.queue >= d->aux->time_limit)
		aux_follow_predictions(d->aux, &note, v->times.queue);
	return add_mark(d, &note, v->times.queue != earlier);
}
