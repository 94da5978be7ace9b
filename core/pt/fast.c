/* When the fast path may take over, and how the decoder's state gets into its lane and back. */
#include "pt/lane.h"
#include "pt/raw.h"

enum {
	MOST_INSTRUCTIONS = 1 << 24,
	MOST_DIRECT_BRANCHES = 64
};

static enum pt_output output_of(const struct pt_decoder *d)
{
	const struct auxflow_needs *needs = &d->config->needs;

	if (d->quiet && !needs->cycles)
		return pt_samples_every_instruction(d->config) ? PT_UNSHOWN_INSTRUCTIONS
							       : PT_NOTHING;
	if (pt_samples_every_instruction(d->config))
		return PT_INSTRUCTIONS;
	if (pt_wants_branch(d->config, AUXFLOW_FLAG_BRANCH | AUXFLOW_FLAG_CONDITIONAL))
		return PT_ALL_BRANCHES;
	return needs->branch_flags || needs->cycles ? PT_SOME_BRANCHES : PT_NOTHING;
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
	       !flow->transaction && !flow->emulated_ptwrite && !flow->tip_is_async &&
	       !v->cursor.item_size && v->draft.kinds == AUXFLOW_STEP_BRANCH && !v->draft.flags &&
	       !v->draft.fup_alone && v->loop.length < MOST_DIRECT_BRANCHES;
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

/* Entering costs as much as many blocks, so it is not done where it might end at once. */
static bool is_at_odd_packet(const struct pt_values *v)
{
	const uint8_t *next = v->cursor.next;

	return v->flow.phase == PT_READ && v->cursor.end - next > 1 && pt_raw_is_odd(next);
}

/* Whether the plain walk would take a stride before it could make a state. */
static bool is_about_to_stride(const struct pt_values *v)
{
	const uint8_t *next = v->cursor.next;

	if (v->flow.phase != PT_READ)
		return true;
	return v->cursor.end - next > PT_LANE_MARGIN && pt_raw_needs_code(next);
}

/* Looking for a space can set up a guest, so it is done only where a stride would do it next. */
static bool knows_space(struct pt_decoder *d)
{
	const struct pt_values *v = &d->state->v;

	if (d->has_space && d->domain == pt_domain_of(d->config, v->flow.ip, v->flow.guest))
		return d->space;
	return is_about_to_stride(v) && pt_enter_space(d) == PT_CODE_OK && d->space;
}

static bool may_enter(struct pt_decoder *d)
{
	const struct pt_values *v = &d->state->v;
	const struct pt_config *config = d->config;

	return !is_at_odd_packet(v) && flow_is_ordinary(v) && tape_is_up_to_date(v, config) &&
	       !config->hops && config->max_loops > 2 * MOST_DIRECT_BRANCHES && knows_space(d);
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

static bool begin(struct pt_lane *lane, struct pt_road *road, enum pt_output output)
{
	struct pt_decoder *d = road->d;
	struct pt_values *v = road->v;
	struct pt_tape *tape = d->tape;
	size_t steps = lesser(tape->step_capacity, tape->step_limit);
	size_t marks = lesser(tape->mark_capacity - PT_SPARE_MARKS, d->mark_limit - 1);

	find_end(road);
	road->mark = tape->marks + tape->mark_count;
	if (v->clock.time >= road->horizon || tape->mark_count + 1 >= marks ||
	    !pt_lane_make_room_for_calls(road))
		return false;
	road->mark_end = tape->marks + marks;
	road->out_end = tape->steps + steps;
	road->capacity =
		output == PT_INSTRUCTIONS ? (int64_t)(steps - tape->step_count) : MOST_INSTRUCTIONS;
	road->compresses_returns = d->config->settings.compresses_returns;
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
		.moved = PT_MOVED,
	};
	if (!lane->block)
		return false;
	pt_lane_budget(lane, road);
	pt_lane_mark(lane, road);
	road->now = pt_perf_time(d->config, v->times.queue);
	return true;
}

static void store_counts(const struct pt_lane *lane, const struct pt_road *road,
			 enum pt_output output)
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

static void end(struct pt_lane *lane, struct pt_road *road, enum pt_output output)
{
	struct pt_decoder *d = road->d;
	struct pt_values *v = road->v;

	pt_lane_settle(lane, road);
	if (lane->next != v->cursor.next) {
		v->cursor.packet = v->cursor.next = lane->next;
		v->cursor.last = road->packet;
		v->flow.tip_has_ip = true;
	}
	v->flow.bits = lane->bits;
	if (lane->block)
		v->flow.ip = pt_block_facts(lane->block)->address;
	if (lane->last) {
		pt_block_branch(d, lane->last, &v->flow.instruction);
		v->loop.length = 0;
	}
	store_counts(lane, road, output);
}

/* Apart from the checks, which mostly fail just after a rare packet and need no large frame. */
static __attribute__((noinline)) bool enter_and_drive(struct pt_decoder *d)
{
	enum pt_output output = output_of(d);
	struct pt_road road;
	struct pt_lane lane;

	road.d = d;
	road.v = &d->state->v;
	if (!begin(&lane, &road, output))
		return false;
	do
		road.v->flow.phase = pt_drive(&lane, &road, output);
	while (pt_cross_border(&lane, &road, output));
	end(&lane, &road, output);
	return true;
}

bool pt_run_fast(struct pt_decoder *d)
{
	return may_enter(d) && enter_and_drive(d);
}
