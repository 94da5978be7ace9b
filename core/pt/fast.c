/*
 * The fast path: TNT, TIP, MTC and CYC packets over cached blocks. Before each block it checks all
 * that could go wrong, and if anything would, it stops with the block untouched for the plain walk.
 * The loop is compiled once for each kind of output.
 */
#include "pt/lane.h"

enum output {
	NOTHING,
	SOME_BRANCHES,
	ALL_BRANCHES,
	INSTRUCTIONS
};

struct variant {
	enum output output;
	bool counts;
};

enum {
	MOST_INSTRUCTIONS = 1 << 24,
	MOST_DIRECT_BRANCHES = 64
};

PT_INLINE void reach_packet(struct pt_lane *lane, struct pt_road *road, struct variant variant,
			    bool is_state)
{
	if (pt_likely(!lane->timing))
		return;
	lane->timing = false;
	road->v->times.sample = road->v->clock.time;
	road->sample_set = road->clock_set;
	pt_lane_mark(lane, road);
	if (variant.output != NOTHING)
		road->now = pt_perf_time(road->d->config, road->v->times.queue);
	if (variant.counts)
		pt_lane_reach_cycles(road, is_state);
}

PT_INLINE void count_step(struct pt_lane *lane, struct pt_road *road, struct auxflow_step *step)
{
	const struct pt_config *config = road->d->config;
	struct pt_cycles *cycles = &road->v->cycles;
	uint64_t total = pt_cycles_so_far(road->v, config);
	int64_t place = pt_lane_place(lane, road);

	step->instructions = (uint32_t)(place - road->counted);
	step->cycles = config->needs.cycles ? total - cycles->reported : 0;
	road->counted = place;
	cycles->reported = total;
}

/* Passes the instructions before the block's branch. */
PT_INLINE void walk_block(struct pt_lane *lane, struct pt_road *road, struct variant variant)
{
	const struct pt_block *block = lane->block;

	lane->left -= block->count;
	lane->last = block;
	if (variant.output != INSTRUCTIONS)
		return;

	struct auxflow_step step = { .time = road->now, .instructions = 1 };

	step.kinds = road->kinds ^ (AUXFLOW_STEP_BRANCH | AUXFLOW_STEP_INSTRUCTION);
	for (uint32_t i = 0; i + 1 < block->count; i++) {
		step.edge = block->instructions[i];
		*lane->out++ = step;
	}
	lane->moved |= block->count > 1;
	road->counted = pt_lane_place(lane, road) - 1;
}

/* Finishes a branch that is a state. @edge is NULL if it is not wanted. */
PT_INLINE void leave_block(struct pt_lane *lane, struct pt_road *road, struct variant variant,
			   const struct auxflow_edge *edge, bool taken)
{
	struct auxflow_step step = { .edge = edge, .time = road->now, .kinds = road->kinds };

	lane->moved = true;
	if (variant.output == NOTHING)
		return;
	if (variant.output == INSTRUCTIONS) {
		step.kinds ^= AUXFLOW_STEP_INSTRUCTION | (taken ? 0 : AUXFLOW_STEP_BRANCH);
		step.instructions = 1;
		road->counted = pt_lane_place(lane, road);
		road->counted -= variant.counts;
	}
	if (variant.counts && edge)
		count_step(lane, road, &step);
	if (variant.counts)
		road->kinds = road->usual_kinds;
	*lane->out = step;
	lane->out += variant.output == SOME_BRANCHES ? edge != NULL : 1;
}

/* Without a branch of its own on the bit, since no predictor can know it. */
PT_INLINE bool take_conditional(struct pt_lane *lane, struct pt_road *road, struct variant variant)
{
	struct pt_block *block = lane->block;
	unsigned taken = (unsigned)(lane->bits >> 63);
	struct pt_block *next = block->next[taken];

	if (pt_unlikely(!next) && !(next = pt_cache_link(road->d, block, taken)))
		return false;
	walk_block(lane, road, variant);
	reach_packet(lane, road, variant, taken || variant.output == INSTRUCTIONS);
	if (variant.output == INSTRUCTIONS) {
		const struct auxflow_edge *not_taken = block->instructions[block->count - 1];

		leave_block(lane, road, variant, taken ? block->edge : not_taken, taken);
	} else if (variant.output == ALL_BRANCHES && variant.counts) {
		if (taken)
			leave_block(lane, road, variant, block->edge, true);
	} else {
		if (variant.output == ALL_BRANCHES) {
			*lane->out =
				(struct auxflow_step){ block->edge, road->now, 0, 0, road->kinds };
			lane->out += taken;
		}
		if (variant.counts)
			road->kinds &= road->usual_kinds;
		lane->moved |= taken;
	}
	lane->bits <<= 1;
	lane->block = next;
	return true;
}

PT_INLINE bool take_direct(struct pt_lane *lane, struct pt_road *road, struct variant variant)
{
	struct pt_block *block = lane->block;

	if (pt_unlikely(road->depth == PT_LANE_CALLS))
		return false;
	road->calls[road->depth] = block;
	road->depth += block->kind == PT_BLOCK_CALL;
	walk_block(lane, road, variant);
	leave_block(lane, road, variant, block->edge, true);
	lane->block = block->next[1];
	return true;
}

PT_INLINE void pop_return(struct pt_road *road)
{
	struct pt_returns *older = &road->d->state->returns;

	if (pt_likely(road->depth))
		road->depth--;
	else if (older->depth)
		older->depth--;
}

PT_INLINE bool take_compressed_return(struct pt_lane *lane, struct pt_road *road,
				      struct variant variant)
{
	const struct pt_returns *older = &road->d->state->returns;
	struct pt_block *call = road->depth ? road->calls[road->depth - 1] : NULL;
	struct pt_block *next = call ? call->next[0] : NULL;
	const struct pt_jump *jump = NULL;

	if (pt_unlikely(!(lane->bits >> 63) || !road->d->config->settings.compresses_returns ||
			(!call && !older->depth)))
		return false;
	if (variant.output != NOTHING || pt_unlikely(!next)) {
		jump = pt_cache_jump(road->d, lane->block,
				     call ? call->branch + call->length
					  : older->addresses[older->depth - 1]);
		if (pt_unlikely(!jump))
			return false;
		if (pt_unlikely(!next)) {
			next = jump->to;
			if (call)
				call->next[0] = next;
		}
	}
	pop_return(road);
	walk_block(lane, road, variant);
	reach_packet(lane, road, variant, true);
	leave_block(lane, road, variant, jump ? jump->edge : NULL, true);
	lane->bits <<= 1;
	lane->block = next;
	return true;
}

PT_INLINE bool take_indirect(struct pt_lane *lane, struct pt_road *road, struct variant variant,
			     uint64_t target, bool deferred)
{
	struct pt_block *block = lane->block;
	const struct pt_jump *jump = pt_cache_jump(road->d, block, target);

	if (pt_unlikely(!jump || road->depth == PT_LANE_CALLS))
		return false;
	road->calls[road->depth] = block;
	road->depth += block->kind == PT_BLOCK_INDIRECT_CALL;
	if (block->kind == PT_BLOCK_RETURN)
		pop_return(road);
	walk_block(lane, road, variant);
	if (!deferred)
		reach_packet(lane, road, variant, true);
	leave_block(lane, road, variant, jump->edge, true);
	lane->block = jump->to;
	return true;
}

/* Returns the size of the TIP packet at @bytes, or 0 if it is none or has no address. */
PT_INLINE unsigned parse_tip(const uint8_t *bytes, uint64_t last_ip, uint64_t *target)
{
	static const uint8_t sizes[8] = { 0, 3, 5, 7, 7, 0, 9, 0 };
	static const uint64_t masks[8] = { 0, 0xffff,	 0xffffffff, 0xffffffffffff, 0xffffffffffff,
					   0, UINT64_MAX };
	unsigned form = bytes[0] >> 5;
	uint64_t payload;

	memcpy(&payload, bytes + 1, sizeof(payload));
	*target = (last_ip & ~masks[form]) | (payload & masks[form]);
	*target = form == 3 ? (uint64_t)((int64_t)(payload << 16) >> 16) : *target;
	return (bytes[0] & 0x1f) == 0x0d ? sizes[form] : 0;
}

PT_INLINE bool take_deferred_tip(struct pt_lane *lane, struct pt_road *road, struct variant variant)
{
	uint64_t target;
	unsigned size =
		lane->next < road->end ? parse_tip(lane->next, road->v->flow.last_ip, &target) : 0;

	if (!size || !take_indirect(lane, road, variant, target, true))
		return false;
	road->v->flow.last_ip = target;
	road->packet = AUXFLOW_PT_TIP;
	lane->next += size;
	return true;
}

PT_INLINE bool has_budget(const struct pt_lane *lane)
{
	return pt_likely(lane->left > (int64_t)lane->block->count);
}

PT_INLINE bool follow_bits(struct pt_lane *lane, struct pt_road *road, struct variant variant)
{
	bool going;

	do {
		uint8_t kind = lane->block->kind;

		if (!has_budget(lane))
			return false;
		if (pt_likely(kind == PT_BLOCK_CONDITIONAL))
			going = take_conditional(lane, road, variant);
		else if (kind <= PT_BLOCK_CALL)
			going = take_direct(lane, road, variant);
		else if (kind == PT_BLOCK_RETURN)
			going = take_compressed_return(lane, road, variant);
		else
			going = kind < PT_BLOCK_ODD && take_deferred_tip(lane, road, variant);
	} while (pt_likely(going) && lane->bits != PT_NO_BITS);
	return going;
}

PT_INLINE bool follow_tip(struct pt_lane *lane, struct pt_road *road, struct variant variant)
{
	while (has_budget(lane)) {
		uint8_t kind = lane->block->kind;

		if (kind >= PT_BLOCK_RETURN && pt_likely(kind < PT_BLOCK_ODD))
			return take_indirect(lane, road, variant, road->v->flow.last_ip, false);
		if (pt_unlikely(kind == PT_BLOCK_CONDITIONAL || kind >= PT_BLOCK_ODD) ||
		    !take_direct(lane, road, variant))
			break;
	}
	return false;
}

PT_INLINE bool read_cyc(struct pt_lane *lane, struct pt_road *road, struct variant variant)
{
	const uint8_t *bytes = lane->next;
	struct pt_values *v = road->v;
	unsigned longer = bytes[0] >> 2 & 1, second = bytes[1] & -longer;
	uint64_t cycles = bytes[0] >> 3 | second << 4;

	if (pt_unlikely(second & 1 || !v->cycles.counted))
		return false;
	lane->next += 1 + longer;
	road->packet = AUXFLOW_PT_CYC;
	if (variant.counts) {
		v->cycles.total += v->flow.enabled ? cycles : 0;
		v->cycles.fresh = true;
	}
	return pt_lane_after_timing(lane, road, pt_clock_cyc(&v->clock, cycles));
}

PT_INLINE bool read_mtc(struct pt_lane *lane, struct pt_road *road, struct variant variant)
{
	const struct pt_config *config = road->d->config;
	struct pt_values *v = road->v;
	struct pt_lookahead ahead = { lane->next + 2, v->cursor.end, 0 };
	bool after_cyc = road->packet == AUXFLOW_PT_CYC;
	bool set =
		pt_clock_mtc(&v->clock, &config->clock, lane->next[1], after_cyc ? &ahead : NULL);

	lane->next += 2;
	road->packet = AUXFLOW_PT_MTC;
	if (variant.counts && config->settings.has_cyc_threshold && !after_cyc)
		v->cycles.fresh = false;
	if (variant.counts && set)
		pt_estimate_cycles(v);
	return pt_lane_after_timing(lane, road, set);
}

PT_INLINE void begin_packet(struct pt_road *road, struct variant variant, uint8_t type)
{
	if (variant.counts)
		road->led_by_cyc = road->packet == AUXFLOW_PT_CYC;
	road->packet = type;
}

/* Reads up to a packet that needs a walk. Returns its phase, or PT_READ to give up. */
PT_INLINE enum pt_phase read_packets(struct pt_lane *lane, struct pt_road *road,
				     struct variant variant)
{
	while (pt_likely(lane->next < road->end)) {
		uint64_t field = lane->next[0], target;
		unsigned size = 1;

		if ((field & 3) == 3) {
			if (!read_cyc(lane, road, variant))
				break;
			continue;
		}
		if (pt_unlikely(field == 2 && lane->next[1] == 0xa3)) {
			memcpy(&field, lane->next, sizeof(field));
			field = field >> 16 << 1;
			size = 8;
		}
		if (!(field & 1) && pt_likely(field > 2)) {
			begin_packet(road, variant, AUXFLOW_PT_TNT);
			road->fresh_bits = lane->bits = (field | 1) << __builtin_clzll(field) << 1;
			lane->next += size;
			return PT_TNT_FIRST;
		}
		if (pt_likely(size = parse_tip(lane->next, road->v->flow.last_ip, &target))) {
			begin_packet(road, variant, AUXFLOW_PT_TIP);
			road->v->flow.last_ip = target;
			lane->next += size;
			return PT_TIP;
		}
		if (!lane->next[0])
			lane->next++;
		else if (lane->next[0] != 0x59 || !read_mtc(lane, road, variant))
			break;
	}
	return PT_READ;
}

/* Returns the phase that it stopped in. */
PT_INLINE enum pt_phase drive(struct pt_lane *saved, struct pt_road *road, struct variant variant)
{
	struct pt_lane lane = *saved;
	enum pt_phase phase = road->v->flow.phase;

	if (phase == PT_READ)
		phase = read_packets(&lane, road, variant);
	while (phase != PT_READ && (phase == PT_TIP ? follow_tip(&lane, road, variant)
						    : follow_bits(&lane, road, variant)))
		phase = read_packets(&lane, road, variant);
	*saved = lane;
	if (phase == PT_READ || phase == PT_TIP)
		return phase;
	return lane.bits == road->fresh_bits ? PT_TNT_FIRST : PT_TNT_REST;
}

#define DRIVER(name, output, counts)                                                               \
	static __attribute__((noinline)) enum pt_phase name(struct pt_lane *lane,                  \
							    struct pt_road *road)                  \
	{                                                                                          \
		return drive(lane, road, (struct variant){ output, counts });                      \
	}

DRIVER(drive_silently, NOTHING, false)
DRIVER(drive_calls, SOME_BRANCHES, false)
DRIVER(drive_counted_calls, SOME_BRANCHES, true)
DRIVER(drive_branches, ALL_BRANCHES, false)
DRIVER(drive_counted_branches, ALL_BRANCHES, true)
DRIVER(drive_instructions, INSTRUCTIONS, false)
DRIVER(drive_counted_instructions, INSTRUCTIONS, true)

static enum output output_of(const struct pt_decoder *d)
{
	const struct auxflow_needs *needs = &d->config->needs;

	if (d->quiet && !needs->cycles)
		return NOTHING;
	if (pt_samples_every_instruction(d->config))
		return INSTRUCTIONS;
	if (pt_wants_branch(d->config, AUXFLOW_FLAG_BRANCH | AUXFLOW_FLAG_CONDITIONAL))
		return ALL_BRANCHES;
	return needs->branch_flags || needs->cycles ? SOME_BRANCHES : NOTHING;
}

static enum pt_phase drive_for(enum output output, struct pt_lane *lane, struct pt_road *road)
{
	bool counts = road->d->config->needs.counts;

	switch (output) {
	case SOME_BRANCHES:
		return counts ? drive_counted_calls(lane, road) : drive_calls(lane, road);
	case ALL_BRANCHES:
		return counts ? drive_counted_branches(lane, road) : drive_branches(lane, road);
	case INSTRUCTIONS:
		return counts ? drive_counted_instructions(lane, road)
			      : drive_instructions(lane, road);
	default:
		return drive_silently(lane, road);
	}
}

static bool flow_is_ordinary(const struct pt_values *v)
{
	const struct pt_flow *flow = &v->flow;
	bool at_ordinary_packet = flow->phase == PT_READ || flow->phase == PT_TNT_FIRST ||
				  (flow->phase == PT_TNT_REST && !v->cycles.fresh) ||
				  (flow->phase == PT_TIP && flow->tip_has_ip);
	bool modes_settled = flow->pip_guest == flow->guest && flow->next_guest == flow->guest &&
			     flow->walks_guest == flow->guest &&
			     flow->interrupts == flow->next_interrupts;

	return at_ordinary_packet && modes_settled && flow->ip && flow->has_last_ip &&
	       !flow->transaction && !flow->emulated_ptwrite && !v->cursor.item_size &&
	       v->draft.kinds == AUXFLOW_STEP_BRANCH && !v->draft.flags && !v->draft.fup_alone &&
	       v->loop.length < MOST_DIRECT_BRANCHES;
}

static bool tape_is_up_to_date(const struct pt_values *v, const struct pt_config *config)
{
	const struct pt_told *told = &v->told;

	if (told->priming || told->owes_mark || told->owes_branch || told->before_range ||
	    (told->trace_off && config->switch_ip))
		return false;
	if (pt_samples_every_instruction(config)
		    ? v->unreported || v->period.progress
		    : config->needs.counts && v->unreported >= PT_MANY_INSTRUCTIONS)
		return false;
	if (pt_samples_every_instruction(config) && config->needs.cycles &&
	    v->cycles.reported != pt_cycles_so_far(v, config))
		return false;
	return told->guest == v->flow.guest && told->stretch == v->stretch &&
	       told->ratio == v->clock.ratio && v->payloads.ratio == v->clock.ratio &&
	       v->times.sample <= v->clock.time;
}

static bool may_enter(const struct pt_decoder *d)
{
	const struct pt_values *v = &d->state->v;
	const struct pt_config *config = d->config;

	return d->has_space && d->space && flow_is_ordinary(v) && tape_is_up_to_date(v, config) &&
	       d->domain == pt_domain_of(config, v->flow.ip, v->flow.guest) && !config->hops &&
	       config->max_loops > 2 * MOST_DIRECT_BRANCHES;
}

static uint64_t lesser(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

/* Sets the offset and the time at which something other than the fast path has to happen. */
static void find_end(struct pt_road *road)
{
	const struct pt_decoder *d = road->d;
	const struct pt_values *v = road->v;
	uint64_t ahead = (uint64_t)(v->cursor.end - v->cursor.next);
	uint64_t offset = pt_offset(&v->cursor, d->stream);

	ahead = ahead > PT_LANE_MARGIN ? ahead - PT_LANE_MARGIN : 0;
	road->horizon = d->horizon;
	if (v->clock.time < d->seam.time)
		road->horizon = lesser(road->horizon, d->seam.time);
	else
		ahead = lesser(ahead, d->seam.offset > offset ? d->seam.offset - offset : 0);
	if (d->config->range_count && d->config->ranges[v->told.range].end)
		road->horizon = lesser(road->horizon, d->config->ranges[v->told.range].end);
	road->end = v->cursor.next + ahead;
}

static bool begin(struct pt_lane *lane, struct pt_road *road, enum output output)
{
	struct pt_decoder *d = road->d;
	struct pt_values *v = road->v;
	struct pt_tape *tape = d->tape;
	struct pt_returns *returns = &d->state->returns;
	size_t marks = lesser(tape->mark_capacity - 2, d->mark_limit - 1);

	find_end(road);
	road->mark = tape->marks + tape->mark_count;
	if (v->clock.time >= road->horizon || tape->mark_count + 1 >= marks ||
	    auxflow_grow(&returns->addresses, &returns->capacity, returns->depth + PT_LANE_CALLS,
			 sizeof(*returns->addresses)))
		return false;
	road->mark_end = tape->marks + marks;
	/* There are no more steps than instructions, so one countdown guards the tape too. */
	road->capacity =
		(int64_t)(lesser(tape->step_capacity, tape->step_limit) - tape->step_count);
	road->capacity = output == NOTHING ? MOST_INSTRUCTIONS : road->capacity;
	road->limit = 0;
	road->clock_set = -(int64_t)v->times.since_clock;
	road->sample_set = -(int64_t)v->times.since_sample;
	road->counted = -(int64_t)v->unreported;
	road->fresh_bits = v->flow.phase == PT_TNT_FIRST ? v->flow.bits : 0;
	road->usual_kinds = road->kinds = pt_lane_kinds(road);
	road->depth = 0;
	road->packet = v->cursor.last;
	road->led_by_cyc = true;
	*lane = (struct pt_lane){
		.next = v->cursor.next,
		.block = pt_cache_enter(d),
		.out = tape->steps + tape->step_count,
		.bits = v->flow.bits,
		.timing = v->flow.phase != PT_TNT_REST,
		.moved = true,
	};
	if (!lane->block)
		return false;
	pt_lane_budget(lane, road);
	pt_lane_mark(lane, road);
	road->now = pt_perf_time(d->config, v->times.queue);
	return true;
}

static void store_counts(const struct pt_lane *lane, const struct pt_road *road, enum output output)
{
	const struct pt_config *config = road->d->config;
	struct pt_values *v = road->v;
	int64_t place = pt_lane_place(lane, road);

	v->times.since_clock = (uint64_t)(place - road->clock_set);
	v->times.since_sample = (uint64_t)(place - road->sample_set);
	v->unreported =
		pt_samples_every_instruction(config) ? 0 : (uint64_t)(place - road->counted);
	if (config->period_kind == PT_INSTRUCTION_PERIOD && config->period > 1)
		v->period.progress += (uint64_t)place;
	if (!config->needs.cycles || (lane->timing && v->flow.phase != PT_READ &&
				      config->settings.has_cyc_threshold && !road->led_by_cyc))
		v->cycles.fresh = false;
}

static void end(const struct pt_lane *lane, struct pt_road *road, enum output output)
{
	struct pt_decoder *d = road->d;
	struct pt_values *v = road->v;
	struct pt_returns *returns = &d->state->returns;

	if (!lane->moved) {
		road->mark--;
		v->times.queue = road->marked;
	}
	d->tape->mark_count = (size_t)(road->mark - d->tape->marks);
	d->tape->step_count = (size_t)(lane->out - d->tape->steps);
	for (uint32_t i = 0; i < road->depth; i++)
		returns->addresses[returns->depth++] =
			road->calls[i]->branch + road->calls[i]->length;
	if (lane->next != v->cursor.next) {
		v->cursor.packet = v->cursor.next = lane->next;
		v->cursor.last = road->packet;
		v->flow.tip_has_ip = true;
	}
	v->flow.bits = lane->bits;
	v->flow.ip = lane->block->address;
	if (lane->last) {
		v->flow.instruction = pt_block_branch(d, lane->last);
		v->loop.length = 0;
	}
	store_counts(lane, road, output);
}

void pt_run_fast(struct pt_decoder *d)
{
	struct pt_road road;
	struct pt_lane lane;

	if (!may_enter(d))
		return;

	enum output output = output_of(d);

	road.d = d;
	road.v = &d->state->v;
	if (!begin(&lane, &road, output))
		return;
	road.v->flow.phase = drive_for(output, &lane, &road);
	end(&lane, &road, output);
}
