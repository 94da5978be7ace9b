/*
 * Takes the fast path over system calls, interrupts, VM entries and exits. Like pt_drive(), it
 * checks first, and wherever it gives up the plain walk can go on.
 */
#include "pt/owner.h"
#include "pt/passing.h"
#include "pt/raw.h"
#include "pt/steps.h"

/* One for the border, and one for a guess at the space beyond it. */
#define MOST_NOTES 2

static bool read_pip(struct pt_lane *lane, struct pt_road *road)
{
	if (!pt_raw_is_pip(lane->next))
		return false;
	road->v->flow.pip_guest = pt_raw_pip_is_guest(lane->next);
	road->packet = AUXFLOW_PT_PIP;
	lane->next += PT_RAW_PIP_SIZE;
	return true;
}

static void read_ip(struct pt_lane *lane, struct pt_road *road, enum pt_phase phase)
{
	struct pt_flow *flow = &road->v->flow;
	uint8_t type = phase == PT_TIP ? PT_RAW_TIP : PT_RAW_FUP;
	uint64_t address;
	unsigned size =
		lane->next < road->end ? pt_raw_ip(lane->next, type, flow->last_ip, &address) : 0;

	if (!size)
		return;
	flow->last_ip = address;
	flow->phase = phase;
	road->packet = phase == PT_TIP ? AUXFLOW_PT_TIP : AUXFLOW_PT_FUP;
	lane->next += size;
}

/* Whether a FUP would stand for nothing but an asynchronous branch. */
static bool fup_is_ordinary(const struct pt_road *road)
{
	const struct pt_flow *flow = &road->v->flow;

	return flow->enabled && !flow->bindings && !flow->overflowed &&
	       road->d->config->settings.has_branches;
}

/* Looks at the PIP, if any, and the TIP that follow a FUP. Returns where they end, or NULL. */
static const uint8_t *peek_async_target(const uint8_t *next, const struct pt_road *road,
					struct pt_border *border)
{
	for (; next < road->end; next += *next ? PT_RAW_PIP_SIZE : 1) {
		unsigned size = pt_raw_tip(next, border->fup, &border->target);

		if (size)
			return next + size;
		if (pt_raw_is_pip(next))
			border->to_guest = pt_raw_pip_is_guest(next);
		else if (*next)
			break;
	}
	return NULL;
}

static bool ends_at_border(const struct pt_block *block, uint64_t fup)
{
	const struct pt_block_facts *facts = pt_block_facts(block);

	return fup ? fup - facts->address <= facts->lead
		   : block->kind >= PT_BLOCK_RETURN && block->kind < PT_BLOCK_ODD;
}

static bool follow_direct_branches(struct pt_lane *lane, struct pt_road *road,
				   struct variant variant, uint64_t fup)
{
	while (has_budget(lane, road, variant, false)) {
		uint8_t kind = lane->block->kind;

		if (ends_at_border(lane->block, fup))
			return true;
		if ((kind != PT_BLOCK_JUMP && kind != PT_BLOCK_CALL) ||
		    !take_direct(lane, road, variant))
			break;
	}
	return false;
}

/* False if the FUP's address is not that of an instruction. */
static bool count_to_fup(const struct pt_decoder *d, struct pt_known_border *known)
{
	uint64_t address = pt_block_facts(known->border.block)->address;
	struct auxflow_x86_instruction instruction;
	struct pt_code code;

	pt_code_open(&code, d->space);
	for (; address < known->border.fup; address += instruction.length, known->count++)
		if (pt_code_decode(&code, address, &instruction))
			return false;
	return address == known->border.fup;
}

/* Describes the border as the plain walk would, on a copy of the state. */
static __attribute__((noinline)) bool learn(struct pt_decoder *d, struct pt_known_border *known)
{
	const struct pt_border *border = &known->border;
	const struct pt_config *config = d->config;
	uint64_t from =
		border->fup ? border->fup : pt_branch_address(pt_block_facts(border->block));
	struct pt_values v = d->state->v;
	struct auxflow_edge edge = { 0 };

	if (!border->target || border->target == config->switch_ip ||
	    border->target == config->switch_hook || (border->fup && !count_to_fup(d, known)))
		return false;
	if (!border->fup) {
		known->count = (uint16_t)border->block->count;
		pt_block_branch(d, border->block, &known->instruction);
	}
	v.flow.instruction = known->instruction;
	v.flow.next_guest = border->to_guest;
	v.draft.flags = border->fup ? AUXFLOW_FLAG_ASYNC : 0;
	pt_branch(&v, from, border->target);

	struct pt_note note = pt_begin_note(&v);

	pt_describe_edge(&v, config, &note, &edge);
	if (pt_is_wanted_branch(d, &edge) && !pt_intern_edges(d, &note, &edge, true, known->edges))
		return false;
	known->step_count = note.step_count;
	known->side = note.side;
	known->sets_time =
		pt_enters_user(config, from, border->target) && !config->settings.trace.timeless;
	return true;
}

static const struct pt_known_border *recall(struct pt_decoder *d, const struct pt_border *border)
{
	struct pt_known_border *known = pt_memo_border(d->cache->memo, border);

	if (known->border.block == border->block && known->border.fup == border->fup &&
	    known->border.target == border->target && known->border.to_guest == border->to_guest)
		return known;
	*known = (struct pt_known_border){ .border = *border };
	if (learn(d, known))
		return known;
	known->border.block = NULL;
	return NULL;
}

static bool has_room(const struct pt_lane *lane, const struct pt_road *road)
{
	const struct pt_tape *tape = road->d->tape;

	return road->out_end - lane->out >= PT_ACTION_ROOM &&
	       road->mark_end - road->mark > MOST_NOTES &&
	       tape->note_count + PT_ACTION_ROOM <= tape->note_capacity &&
	       road->depth < PT_LANE_CALLS;
}

/* The merge has to see each state in a guest that a walk could still set up. */
static bool must_halt(const struct pt_decoder *d, bool to_guest)
{
	return d->owner && !d->owner->guest_machine && (to_guest || d->state->v.flow.guest);
}

static uint64_t time_beyond(const struct pt_lane *lane, const struct pt_road *road,
			    const struct pt_known_border *known)
{
	const struct pt_values *v = road->v;
	int64_t since_clock = pt_lane_place(lane, road) + known->count - road->clock_set;

	if (known->sets_time)
		return v->clock.time +
		       pt_estimated_ticks(v, road->d->config, (uint64_t)since_clock);
	return greater(pt_lane_time(lane, road), v->clock.time);
}

static void add_steps(struct pt_lane *lane, struct pt_road *road, struct variant variant,
		      const struct pt_known_border *known)
{
	for (unsigned i = 0; i < known->step_count; i++) {
		struct auxflow_step step = { .edge = known->edges[i], .time = road->now };

		step.kinds = pt_step_kinds(road->kinds, i, known->step_count);
		if (variant.counts)
			count_step(lane, road, variant, &step);
		*lane->out++ = step;
	}
	road->d->tape->step_count += known->step_count;
}

static void add_mark(struct pt_road *road, const struct pt_known_border *known, uint64_t time)
{
	struct pt_values *v = road->v;
	struct pt_tape *tape = road->d->tape;

	if (known->sets_time || v->flow.guest != known->border.to_guest) {
		struct pt_note *note = pt_tape_new_note(tape, known->step_count);

		*note = (struct pt_note){
			.time = time,
			.stretch = v->stretch,
			.kinds = known->sets_time ? PT_NOTE_SETS_TIME : 0,
			.step_count = known->step_count,
			.side = known->side,
			.from_guest = v->flow.guest,
			.to_guest = known->border.to_guest,
			.unseen_branch = !known->step_count,
		};
	} else if (time != v->times.queue) {
		pt_tape_add_mark(tape, time, known->step_count, PT_NO_NOTE);
	}
	v->times.queue = time;
}

static void move_flow(struct pt_road *road, const struct pt_known_border *known)
{
	struct pt_values *v = road->v;
	struct pt_flow *flow = &v->flow;

	flow->ip = flow->last_ip = known->border.target;
	flow->phase = PT_READ;
	flow->instruction = known->instruction;
	flow->pip_guest = flow->walks_guest = v->told.guest = known->border.to_guest;
	pt_settle_guest(flow);
	v->loop.length = 0;
	v->told.owes_branch = known->sets_time && road->d->config->needs.stacks;
	v->times.sample = v->clock.time;
	road->sample_set = road->clock_set;
	road->packet = AUXFLOW_PT_TIP;
}

/* The lane's calls are settled too, since a way back holds only within one address space. */
static void cross(struct pt_lane *lane, struct pt_road *road, struct variant variant,
		  const struct pt_known_border *known, uint64_t time)
{
	if (!known->border.fup)
		track_indirect(road, lane->block);
	pt_lane_settle(lane, road);
	lane->left -= known->count;
	lane->last = lane->block = NULL;
	lane->timing = false;
	road->now = pt_perf_time(road->d->config, time);
	add_steps(lane, road, variant, known);
	add_mark(road, known, time);
	move_flow(road, known);
}

/* Looking for a space can set up a guest, so it is done only where the plain walk would do it. */
static bool go_on_beyond(struct pt_lane *lane, struct pt_road *road)
{
	struct pt_decoder *d = road->d;

	if (lane->next < road->end && pt_raw_needs_code(lane->next) && !road->v->told.owes_branch &&
	    pt_lane_make_room_for_calls(road) && pt_enter_space(d) == PT_CODE_OK && d->space)
		lane->block = pt_cache_enter(d);
	road->mark = d->tape->marks + d->tape->mark_count;
	return lane->block;
}

static bool take_border(struct pt_lane *lane, struct pt_road *road, struct variant variant)
{
	const struct pt_flow *flow = &road->v->flow;
	struct pt_border border = { .target = flow->last_ip, .to_guest = flow->pip_guest };
	const uint8_t *next = lane->next;

	if (flow->phase == PT_FUP_TIP) {
		border.fup = flow->last_ip;
		if (!border.fup || !(next = peek_async_target(next, road, &border)))
			return false;
	}
	if (!follow_direct_branches(lane, road, variant, border.fup) || !has_room(lane, road) ||
	    must_halt(road->d, border.to_guest))
		return false;
	border.block = lane->block;

	const struct pt_known_border *known = recall(road->d, &border);
	uint64_t time = known ? time_beyond(lane, road, known) : UINT64_MAX;

	if (time >= road->horizon)
		return false;
	lane->next = next;
	cross(lane, road, variant, known, time);
	return go_on_beyond(lane, road);
}

bool pt_cross_border(struct pt_lane *lane, struct pt_road *road, enum pt_output output)
{
	const struct pt_config *config = road->d->config;
	const struct pt_flow *flow = &road->v->flow;

	if (config->needs.cycles || pt_samples_every_instruction(config))
		return false;
	if (flow->phase == PT_READ) {
		if (lane->next >= road->end || !pt_lane_may_go_on(road))
			return false;

		bool had_pip = read_pip(lane, road);

		if (had_pip && flow->pip_guest == flow->guest)
			return true;
		if (had_pip || fup_is_ordinary(road))
			read_ip(lane, road, had_pip ? PT_TIP : PT_FUP_TIP);
	}
	return (flow->phase == PT_TIP || flow->phase == PT_FUP_TIP) &&
	       take_border(lane, road,
			   (struct variant){ .output = output, .counts = config->needs.counts });
}
