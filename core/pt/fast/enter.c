/* When the fast path may take over, and how the decoder's state gets into its registers and back.
 */
#include "pt/fast/fast.h"
#include "pt/fast/registers.h"
#include "pt/packet/raw.h"

enum {
	MOST_INSTRUCTIONS = 1 << 24,
	MOST_DIRECT_BRANCHES = 64
};

static enum pt_output output_of(const struct pt_decoder *d)
{
	const struct auxflow_needs *needs = &d->config->aux->needs;

	if (d->aux->quiet && !needs->cycles)
		return pt_samples_every_instruction(d->config) ? PT_UNSHOWN_INSTRUCTIONS
							       : PT_NOTHING;
	if (pt_samples_every_instruction(d->config))
		return PT_INSTRUCTIONS;
	if (pt_wants_all_branches(d->config))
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

static bool steps_are_up_to_date(const struct pt_values *v, const struct pt_config *config)
{
	const struct pt_reported *reported = &v->reported;

	if (reported->seeks_first_time || reported->needs_mark || reported->needs_branch ||
	    reported->before_range || (reported->trace_off && config->aux->switch_ip))
		return false;
	if (pt_samples_every_instruction(config)
		    ? v->unreported || v->period.progress
		    : config->aux->needs.counts && v->unreported >= PT_MANY_INSTRUCTIONS)
		return false;
	if (pt_samples_every_instruction(config) && config->aux->needs.cycles &&
	    v->cycles.reported != pt_cycles_so_far(v, config))
		return false;
	return reported->guest == v->flow.guest && reported->trace_nr == v->trace_nr &&
	       reported->ratio == v->clock.ratio && v->payloads.ratio == v->clock.ratio &&
	       v->times.sample <= v->clock.time;
}

/* Entering costs as much as many blocks, so it is not done where it might end at once. */
static bool is_at_odd_packet(const struct pt_values *v)
{
	const uint8_t *next = v->cursor.next;

	return v->flow.phase == PT_READ && v->cursor.end - next > 1 && pt_raw_is_odd(next);
}

/* Whether the reference walk would walk instructions before it could make a state. */
static bool is_about_to_walk(const struct pt_values *v)
{
	const uint8_t *next = v->cursor.next;

	if (v->flow.phase != PT_READ)
		return true;
	return v->cursor.end - next > PT_FAST_MARGIN && pt_raw_needs_code(next);
}

/* Looking for a space can set up a guest, so it is done only where the reference walk would do it
 * next. */
static bool knows_space(struct pt_decoder *d)
{
	const struct pt_values *v = &d->state->v;

	if (d->aux->has_space &&
	    d->aux->domain == aux_domain_of(d->config->aux, v->flow.ip, v->flow.guest))
		return d->aux->space;
	return is_about_to_walk(v) && pt_enter_space(d) == CODE_OK && d->aux->space;
}

static bool may_enter(struct pt_decoder *d)
{
	const struct pt_values *v = &d->state->v;
	const struct pt_config *config = d->config;

	return !is_at_odd_packet(v) && flow_is_ordinary(v) && steps_are_up_to_date(v, config) &&
	       !config->hops && config->max_loops > 2 * MOST_DIRECT_BRANCHES && knows_space(d);
}

/* Sets the offset and the time at which something other than the fast path has to happen. */
static void find_end(struct pt_frame *frame)
{
	const struct pt_decoder *d = frame->d;
	const struct pt_values *v = frame->v;
	uint64_t ahead = (uint64_t)(v->cursor.end - v->cursor.next);
	uint64_t offset = pt_offset(&v->cursor, d->stream);

	ahead = ahead > PT_FAST_MARGIN ? ahead - PT_FAST_MARGIN : 0;
	frame->time_limit = d->aux->time_limit;
	if (v->clock.time < d->aux->stop.time)
		frame->time_limit = lesser(frame->time_limit, d->aux->stop.time);
	else
		ahead = lesser(ahead,
			       d->aux->stop.offset > offset ? d->aux->stop.offset - offset : 0);
	if (d->config->range_count && d->config->ranges[v->reported.range].end)
		frame->time_limit =
			lesser(frame->time_limit, d->config->ranges[v->reported.range].end);
	frame->end = v->cursor.next + ahead;
}

static bool begin(struct pt_registers *regs, struct pt_frame *frame, enum pt_output output)
{
	struct pt_decoder *d = frame->d;
	struct pt_values *v = frame->v;
	struct step_buffer *buffer = d->buffer;
	size_t steps = lesser(buffer->step_capacity, buffer->step_limit);
	size_t marks = lesser(buffer->mark_capacity - SPARE_MARKS, d->aux->mark_limit - 1);

	find_end(frame);
	frame->mark = buffer->marks + buffer->mark_count;
	if (v->clock.time >= frame->time_limit || buffer->mark_count + 1 >= marks ||
	    !pt_fast_make_room_for_calls(frame))
		return false;
	frame->mark_end = buffer->marks + marks;
	frame->out_end = buffer->steps + steps;
	frame->capacity = output == PT_INSTRUCTIONS ? (int64_t)(steps - buffer->step_count)
						    : MOST_INSTRUCTIONS;
	frame->compresses_returns = d->config->settings.compresses_returns;
	frame->limit = 0;
	frame->clock_set = -(int64_t)v->times.since_clock;
	frame->sample_set = -(int64_t)v->times.since_sample;
	frame->counted = -(int64_t)v->unreported;
	frame->fresh_bits = v->flow.phase == PT_TNT_FIRST ? v->flow.bits : 0;
	frame->usual_kinds = frame->kinds = pt_fast_kinds(frame);
	frame->depth = 0;
	frame->packet = v->cursor.last;
	frame->led_by_cyc = true;
	*regs = (struct pt_registers){
		.next = v->cursor.next,
		.out = buffer->steps + buffer->step_count,
		.bits = v->flow.bits,
		.timing = v->flow.phase != PT_TNT_REST,
		.moved = PT_MOVED,
	};
	if (!pt_fast_enter_code(regs, frame))
		return false;
	pt_fast_budget(regs, frame);
	pt_fast_mark(regs, frame);
	frame->now = aux_perf_time(d->config->aux, v->times.queue);
	return true;
}

static void store_counts(const struct pt_registers *regs, const struct pt_frame *frame,
			 enum pt_output output)
{
	const struct pt_config *config = frame->d->config;
	struct pt_values *v = frame->v;
	int64_t place = pt_fast_place(regs, frame);

	v->times.since_clock = (uint64_t)(place - frame->clock_set);
	v->times.since_sample = (uint64_t)(place - frame->sample_set);
	v->unreported =
		pt_samples_every_instruction(config) ? 0 : (uint64_t)(place - frame->counted);
	if (config->period_kind == PT_INSTRUCTION_PERIOD && config->period > 1)
		v->period.progress += (uint64_t)place;
	if (!config->aux->needs.cycles ||
	    (regs->timing && v->flow.phase != PT_READ && config->settings.has_cyc_threshold &&
	     !frame->led_by_cyc))
		v->cycles.fresh = false;
}

static const struct code_block *direct_branch(const struct pt_frame *frame, uint32_t back)
{
	return frame->directs[(frame->direct_count - back) % PT_FAST_DIRECTS];
}

/*
 * Linked direct branches can lead to a patched block or out of their region, and from there into a
 * loop. The reference walk must then notice that loop just where it would have by itself.
 */
static void store_loop_watch(const struct pt_registers *regs, const struct pt_frame *frame)
{
	struct pt_loop_watch *watch = &frame->v->loop;
	uint32_t known = (uint32_t)lesser(frame->direct_count, PT_FAST_DIRECTS);
	uint32_t count = known && direct_branch(frame, 1) == regs->last;

	while (count && count < known &&
	       code_load(direct_branch(frame, count + 1)->next[1]) == direct_branch(frame, count))
		count++;
	if (!count || count < frame->direct_count ||
	    direct_branch(frame, count) != frame->first_block)
		pt_end_loop_watch(watch);
	for (; count; count--) {
		const struct code_block *block = direct_branch(frame, count);

		if (block->count > 1 && pt_samples_every_instruction(frame->d->config))
			watch->length = 0;
		pt_goes_round(watch, frame->walker->base + code_successor_offset(block, true),
			      frame->d->config->max_loops);
	}
}

static void end(struct pt_registers *regs, struct pt_frame *frame, enum pt_output output)
{
	struct pt_values *v = frame->v;

	pt_fast_write_back(regs, frame);
	if (regs->next != v->cursor.next) {
		v->cursor.packet = v->cursor.next = regs->next;
		v->cursor.last = frame->packet;
		v->flow.tip_has_ip = true;
	}
	v->flow.bits = regs->bits;
	if (regs->block)
		v->flow.ip = frame->walker->base + code_block_facts(regs->block)->offset;
	if (regs->last) {
		code_block_branch(regs->last, &v->flow.instruction);
		store_loop_watch(regs, frame);
	}
	store_counts(regs, frame, output);
}

/* Apart from the checks, which mostly fail just after a rare packet and need no large frame. */
static __attribute__((noinline)) bool enter_and_run(struct pt_decoder *d)
{
	enum pt_output output = output_of(d);
	struct pt_frame frame;
	struct pt_registers regs;

	frame.d = d;
	frame.walker = &d->fast->walker;
	frame.v = &d->state->v;
	if (!begin(&regs, &frame, output))
		return false;
	do
		frame.v->flow.phase = pt_fast_loop(&regs, &frame, output);
	while (pt_fast_far_branch(&regs, &frame, output));
	end(&regs, &frame, output);
	return true;
}

bool pt_run_fast(struct pt_decoder *d)
{
	return may_enter(d) && enter_and_run(d);
}
