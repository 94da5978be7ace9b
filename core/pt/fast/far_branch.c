/*
 * Takes the fast path over system calls, interrupts, VM entries and exits. Like pt_fast_loop(), it
 * checks first, and wherever it gives up the reference walk can go on.
 */
#include "pt/fast/blocks.h"
#include "pt/packet/raw.h"
#include "pt/walk/steps.h"

/* One for the far branch, and one for a guess at the space beyond it. */
#define MOST_NOTES 2

static bool read_pip(struct pt_registers *regs, struct pt_frame *frame)
{
	if (!pt_raw_is_pip(regs->next))
		return false;
	frame->v->flow.pip_guest = pt_raw_pip_is_guest(regs->next);
	frame->packet = AUXFLOW_PT_PIP;
	regs->next += PT_RAW_PIP_SIZE;
	return true;
}

static void read_ip(struct pt_registers *regs, struct pt_frame *frame, enum pt_phase phase)
{
	struct pt_flow *flow = &frame->v->flow;
	uint8_t type = phase == PT_TIP ? PT_RAW_TIP : PT_RAW_FUP;
	uint64_t address;
	unsigned size =
		regs->next < frame->end ? pt_raw_ip(regs->next, type, flow->last_ip, &address) : 0;

	if (!size)
		return;
	flow->last_ip = address;
	flow->phase = phase;
	frame->packet = phase == PT_TIP ? AUXFLOW_PT_TIP : AUXFLOW_PT_FUP;
	regs->next += size;
}

/* Whether a FUP would stand for nothing but an asynchronous branch. */
static bool fup_is_ordinary(const struct pt_frame *frame)
{
	const struct pt_flow *flow = &frame->v->flow;

	return flow->enabled && !flow->bindings && !flow->overflowed &&
	       frame->d->config->settings.has_branches;
}

/* Looks at the PIP, if any, and the TIP that follow a FUP. Returns where they end, or NULL. */
static const uint8_t *peek_async_target(const uint8_t *next, const struct pt_frame *frame,
					struct pt_far_branch *far)
{
	for (; next < frame->end; next += *next ? PT_RAW_PIP_SIZE : 1) {
		unsigned size = pt_raw_tip(next, far->fup, &far->target);

		if (size)
			return next + size;
		if (pt_raw_is_pip(next))
			far->to_guest = pt_raw_pip_is_guest(next);
		else if (*next)
			break;
	}
	return NULL;
}

static bool ends_at_far_branch(const struct code_block *block, uint8_t kind, uint64_t base,
			       uint64_t fup)
{
	const struct code_block_facts *facts = code_block_facts(block);

	return fup ? kind != BLOCK_PATCHED && fup - base - facts->offset <= facts->lead
		   : is_indirect(kind);
}

/* Leaves the kind of the block that it ends at in *@kind. */
static bool follow_direct_branches(struct pt_registers *regs, struct pt_frame *frame,
				   struct variant variant, uint64_t fup, uint8_t *kind)
{
	while (has_budget(regs, frame, variant, false)) {
		*kind = code_load(regs->block->kind);
		if (ends_at_far_branch(regs->block, *kind, frame->walker->base, fup))
			return true;
		if (!take_without_trace(regs, frame, variant, *kind))
			break;
	}
	return false;
}

/* False if the FUP's address is not that of an instruction. */
static bool count_to_fup(const struct pt_decoder *d, struct pt_known_far_branch *known)
{
	uint64_t address = known->far.base + code_block_facts(known->far.block)->offset;
	struct auxflow_x86_instruction instruction;
	struct code_reader code;

	code_reader_open(&code, d->aux->space);
	for (; address < known->far.fup; address += instruction.length, known->count++)
		if (code_reader_decode(&code, address, &instruction))
			return false;
	return address == known->far.fup;
}

/* Describes the far branch as the reference walk would, on a copy of the state. */
static __attribute__((noinline)) bool learn(struct pt_decoder *d, struct pt_known_far_branch *known)
{
	const struct pt_far_branch *far = &known->far;
	const struct pt_config *config = d->config;
	uint64_t from = far->fup ? far->fup : far->base + code_branch_offset(far->block);
	struct pt_values v = d->state->v;
	struct auxflow_edge edge = { 0 };

	if (!far->target || far->target == config->aux->switch_ip ||
	    far->target == config->aux->switch_hook || (far->fup && !count_to_fup(d, known)))
		return false;
	if (!far->fup) {
		known->count = (uint16_t)far->block->count;
		code_block_branch(far->block, &known->instruction);
	}
	v.flow.instruction = known->instruction;
	v.flow.next_guest = far->to_guest;
	v.draft.flags = far->fup ? AUXFLOW_FLAG_ASYNC : 0;
	pt_branch(&v, from, far->target);

	struct step_note note = pt_begin_note(&v);

	pt_describe_edge(&v, config, &note, &edge);
	if (pt_is_wanted_branch(d, &edge) && !pt_intern_edges(d, &note, &edge, true, known->edges))
		return false;
	known->step_count = note.step_count;
	known->side = note.side;
	known->sets_time =
		pt_enters_user(config, from, far->target) && !config->settings.trace.timeless;
	return true;
}

static const struct pt_known_far_branch *recall(struct pt_decoder *d,
						const struct pt_far_branch *far)
{
	struct pt_known_far_branch *known = &d->fast->far_branches[pt_memo_slot(
		far->target + far->fup + far->base, (uintptr_t)far->block, PT_FAR_BRANCH_BITS)];

	if (known->far.block == far->block && known->far.base == far->base &&
	    known->far.fup == far->fup && known->far.target == far->target &&
	    known->far.to_guest == far->to_guest)
		return known;
	*known = (struct pt_known_far_branch){ .far = *far };
	if (learn(d, known))
		return known;
	known->far.block = NULL;
	return NULL;
}

static bool has_room(const struct pt_registers *regs, const struct pt_frame *frame)
{
	const struct step_buffer *buffer = frame->d->buffer;

	return frame->out_end - regs->out >= STEP_BUFFER_MARGIN &&
	       frame->mark_end - frame->mark > MOST_NOTES &&
	       buffer->note_count + STEP_BUFFER_MARGIN <= buffer->note_capacity &&
	       frame->depth < PT_FAST_CALLS;
}

/* The merge has to see each state in a guest that a walk could still set up. */
static bool must_halt(const struct pt_decoder *d, bool to_guest)
{
	return d->aux->owner && !d->aux->owner->guest_machine &&
	       (to_guest || d->state->v.flow.guest);
}

static uint64_t time_beyond(const struct pt_registers *regs, const struct pt_frame *frame,
			    const struct pt_known_far_branch *known)
{
	const struct pt_values *v = frame->v;
	int64_t since_clock = pt_fast_place(regs, frame) + known->count - frame->clock_set;

	if (known->sets_time)
		return v->clock.time +
		       pt_estimated_ticks(v, frame->d->config, (uint64_t)since_clock);
	return greater(pt_fast_time(regs, frame), v->clock.time);
}

static void add_steps(struct pt_registers *regs, struct pt_frame *frame, struct variant variant,
		      const struct pt_known_far_branch *known)
{
	for (unsigned i = 0; i < known->step_count; i++) {
		struct auxflow_step step = { .edge = known->edges[i], .time = frame->now };

		step.kinds = pt_step_kinds(frame->kinds, i, known->step_count);
		if (variant.counts)
			count_step(regs, frame, variant, &step);
		*regs->out++ = step;
	}
	frame->d->buffer->step_count += known->step_count;
}

static void add_mark(struct pt_frame *frame, const struct pt_known_far_branch *known, uint64_t time)
{
	struct pt_values *v = frame->v;
	struct step_buffer *buffer = frame->d->buffer;

	if (known->sets_time || v->flow.guest != known->far.to_guest) {
		struct step_note *note = step_buffer_new_note(buffer, known->step_count);

		*note = (struct step_note){
			.time = time,
			.trace_nr = v->trace_nr,
			.kinds = known->sets_time ? NOTE_SETS_TIME : 0,
			.step_count = known->step_count,
			.side = known->side,
			.from_guest = v->flow.guest,
			.to_guest = known->far.to_guest,
			.unseen_branch = !known->step_count,
		};
	} else if (time != v->times.queue) {
		step_buffer_add_mark(buffer, time, known->step_count, NO_NOTE);
	}
	v->times.queue = time;
}

static void move_flow(struct pt_frame *frame, const struct pt_known_far_branch *known)
{
	struct pt_values *v = frame->v;
	struct pt_flow *flow = &v->flow;

	flow->ip = flow->last_ip = known->far.target;
	flow->phase = PT_READ;
	flow->instruction = known->instruction;
	flow->pip_guest = flow->walks_guest = v->reported.guest = known->far.to_guest;
	pt_settle_guest(flow);
	pt_end_loop_watch(&v->loop);
	v->reported.needs_branch = known->sets_time && frame->d->config->aux->needs.stacks;
	v->times.sample = v->clock.time;
	frame->sample_set = frame->clock_set;
	frame->packet = AUXFLOW_PT_TIP;
}

/* The calls are written back too, since their blocks hold only within one address space. */
static void cross(struct pt_registers *regs, struct pt_frame *frame, struct variant variant,
		  const struct pt_known_far_branch *known, uint64_t time)
{
	pt_fast_write_back(regs, frame);
	regs->left -= known->count;
	regs->last = regs->block = NULL;
	regs->timing = false;
	frame->now = aux_perf_time(frame->d->config->aux, time);
	add_steps(regs, frame, variant, known);
	frame->unmoved = regs->out;
	add_mark(frame, known, time);
	move_flow(frame, known);
}

/* Looking for a space can set up a guest, so it is done only where the reference walk would do it.
 */
static bool go_on_beyond(struct pt_registers *regs, struct pt_frame *frame)
{
	struct pt_decoder *d = frame->d;

	if (regs->next < frame->end && pt_raw_needs_code(regs->next) &&
	    !frame->v->reported.needs_branch && pt_fast_make_room_for_calls(frame) &&
	    pt_enter_space(d) == CODE_OK && d->aux->space)
		pt_fast_enter_code(regs, frame);
	frame->mark = d->buffer->marks + d->buffer->mark_count;
	return regs->block;
}

static bool take_far_branch(struct pt_registers *regs, struct pt_frame *frame,
			    struct variant variant)
{
	const struct pt_flow *flow = &frame->v->flow;
	struct pt_far_branch far = { .target = flow->last_ip, .to_guest = flow->pip_guest };
	const uint8_t *next = regs->next;
	uint8_t kind;

	if (flow->phase == PT_FUP_TIP) {
		far.fup = flow->last_ip;
		if (!far.fup || !(next = peek_async_target(next, frame, &far)))
			return false;
	}
	if (!follow_direct_branches(regs, frame, variant, far.fup, &kind) ||
	    !has_room(regs, frame) || must_halt(frame->d, far.to_guest))
		return false;
	far.block = regs->block;
	far.base = frame->walker->base;

	const struct pt_known_far_branch *known = recall(frame->d, &far);
	uint64_t time = known ? time_beyond(regs, frame, known) : UINT64_MAX;

	if (time >= frame->time_limit)
		return false;
	regs->next = next;
	if (!far.fup)
		track_indirect(frame, regs->block, kind);
	cross(regs, frame, variant, known, time);
	return go_on_beyond(regs, frame);
}

bool pt_fast_far_branch(struct pt_registers *regs, struct pt_frame *frame, enum pt_output output)
{
	const struct pt_config *config = frame->d->config;
	const struct pt_flow *flow = &frame->v->flow;

	if (config->aux->needs.cycles || pt_samples_every_instruction(config))
		return false;
	if (flow->phase == PT_READ) {
		if (regs->next >= frame->end || !pt_fast_may_go_on(frame))
			return false;

		bool had_pip = read_pip(regs, frame);

		if (had_pip && flow->pip_guest == flow->guest)
			return true;
		if (had_pip || fup_is_ordinary(frame))
			read_ip(regs, frame, had_pip ? PT_TIP : PT_FUP_TIP);
	}
	return (flow->phase == PT_TIP || flow->phase == PT_FUP_TIP) &&
	       take_far_branch(
		       regs, frame,
		       (struct variant){ .output = output, .counts = config->aux->needs.counts });
}
