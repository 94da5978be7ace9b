/*
 * The fast path: TNT, TIP, MTC and CYC packets over cached blocks. Before each block it checks all
 * that could go wrong, and if anything would, it stops with the block untouched for far_branch.c or
 * the reference walk. The loop is compiled once for each kind of output.
 */
#include "pt/fast/blocks.h"
#include "pt/packet/errata.h"
#include "pt/packet/raw.h"

#define TRACE_AHEAD 256

PT_INLINE void reach_packet(struct pt_registers *regs, struct pt_frame *frame,
			    struct variant variant, bool is_state)
{
	if (pt_likely(!regs->timing))
		return;
	regs->timing = false;
	frame->v->times.sample = frame->v->clock.time;
	frame->sample_set = frame->clock_set;
	pt_fast_mark(regs, frame);
	if (variant.output != PT_NOTHING)
		frame->now = aux_perf_time(frame->d->config->aux, frame->v->times.queue);
	if (variant.cycles)
		pt_fast_reach_cycles(frame, is_state);
}

/* Without a branch of its own on the bit, since no predictor can know it. */
PT_INLINE void step_if_taken(struct pt_registers *regs, struct pt_frame *frame,
			     struct variant variant, unsigned taken)
{
	struct auxflow_step step = { .edge = code_load(regs->block->edge),
				     .time = frame->now,
				     .kinds = frame->kinds };

	if (variant.counts)
		count_if_kept(regs, frame, &step, taken);
	prepare_later_stores(regs->out);
	*regs->out = step;
	regs->out += taken;
}

PT_INLINE bool take_conditional(struct pt_registers *regs, struct pt_frame *frame,
				struct variant variant)
{
	struct code_block *block = regs->block;
	unsigned taken = (unsigned)(regs->bits >> 63);
	struct code_block *next = code_load(block->next[taken]);

	if (pt_unlikely(!next) && !(next = code_link(frame->walker, block, taken)))
		return false;

	bool may_step = variant.output == PT_ALL_BRANCHES ||
			(variant.some_conditionals && code_load(block->edge));

	if (variant.some_conditionals && may_step && pt_unlikely(regs->out >= frame->out_end))
		return false;
	walk_block(regs, frame, variant);
	reach_packet(regs, frame, variant, taken || variant.output == PT_INSTRUCTIONS);
	if (variant.output == PT_INSTRUCTIONS) {
		const struct auxflow_edge *not_taken =
			&code_block_instructions(block)[block->count - 1];

		leave_block(regs, frame, variant, taken ? code_load(block->edge) : not_taken,
			    taken);
	} else if (variant.cycles && may_step && (taken || !variant.some_conditionals)) {
		if (taken)
			leave_block(regs, frame, variant, code_load(block->edge), true);
	} else {
		if (may_step && !variant.cycles)
			step_if_taken(regs, frame, variant, taken);
		if (variant.cycles)
			frame->kinds &= frame->usual_kinds;
		regs->moved |= variant.each_is_a_state ? PT_MOVED : regs->bits;
	}
	regs->bits <<= 1;
	regs->block = next;
	return true;
}

PT_INLINE struct code_target find_return(const struct pt_registers *regs, struct pt_frame *frame,
					 struct variant variant)
{
	const struct pt_returns *older = &frame->d->state->returns;

	if (pt_likely(frame->depth)) {
		const struct pt_call *call = &frame->calls[frame->depth - 1];

		return code_return(
			frame->walker, regs->block, call->block, call->base,
			variant.output != PT_NOTHING &&
				(!variant.cycles || code_makes_edges(frame->walker->options)));
	}
	return older->depth
		       ? code_jump(frame->walker, regs->block, older->addresses[older->depth - 1])
		       : (struct code_target){ 0 };
}

PT_INLINE bool take_compressed_return(struct pt_registers *regs, struct pt_frame *frame,
				      struct variant variant)
{
	if (pt_unlikely(!(regs->bits >> 63) || !frame->compresses_returns))
		return false;

	struct code_target target = find_return(regs, frame, variant);

	if (pt_unlikely(!target.block))
		return false;
	pop_return(frame);
	walk_block(regs, frame, variant);
	reach_packet(regs, frame, variant, true);
	leave_for(regs, frame, variant, target);
	regs->bits <<= 1;
	return true;
}

PT_INLINE bool take_indirect(struct pt_registers *regs, struct pt_frame *frame,
			     struct variant variant, uint8_t kind, uint64_t address, bool deferred)
{
	struct code_target target = code_jump(frame->walker, regs->block, address);

	if (pt_unlikely(!target.block || frame->depth == PT_FAST_CALLS))
		return false;
	track_indirect(frame, regs->block, kind);
	walk_block(regs, frame, variant);
	if (!deferred)
		reach_packet(regs, frame, variant, true);
	leave_for(regs, frame, variant, target);
	return true;
}

PT_INLINE bool take_deferred_tip(struct pt_registers *regs, struct pt_frame *frame,
				 struct variant variant, uint8_t kind)
{
	uint64_t target;
	unsigned size = regs->next < frame->end
				? pt_raw_tip(regs->next, frame->v->flow.last_ip, &target)
				: 0;

	if (!size || !take_indirect(regs, frame, variant, kind, target, true))
		return false;
	frame->v->flow.last_ip = target;
	frame->packet = AUXFLOW_PT_TIP;
	regs->next += size;
	return true;
}

PT_INLINE bool follow_bits(struct pt_registers *regs, struct pt_frame *frame,
			   struct variant variant)
{
	bool going;

	do {
		uint8_t kind = code_load(regs->block->kind);

		if (pt_likely(kind == BLOCK_CONDITIONAL))
			going = has_budget(regs, frame, variant, true) &&
				take_conditional(regs, frame, variant);
		else if (!has_budget(regs, frame, variant, false))
			going = false;
		else if (kind <= BLOCK_CALL)
			going = take_direct(regs, frame, variant, kind);
		else if (kind == BLOCK_RETURN)
			going = take_compressed_return(regs, frame, variant);
		else if (kind <= BLOCK_INDIRECT_CALL)
			going = take_deferred_tip(regs, frame, variant, kind);
		else
			going = take_unlinked(regs, frame, variant, kind);
	} while (pt_likely(going) && pt_likely(regs->bits << 1));
	return going;
}

PT_INLINE bool follow_tip(struct pt_registers *regs, struct pt_frame *frame, struct variant variant)
{
	while (has_budget(regs, frame, variant, false)) {
		uint8_t kind = code_load(regs->block->kind);

		if (is_indirect(kind))
			return take_indirect(regs, frame, variant, kind, frame->v->flow.last_ip,
					     false);
		if (!take_without_trace(regs, frame, variant, kind))
			break;
	}
	return false;
}

PT_INLINE bool read_cyc(struct pt_registers *regs, struct pt_frame *frame, struct variant variant)
{
	const uint8_t *bytes = regs->next;
	struct pt_values *v = frame->v;
	unsigned longer = bytes[0] >> 2 & 1, second = bytes[1] & -longer;
	uint64_t cycles = bytes[0] >> 3 | second << 4;

	/* Under erratum SKD007, what looks like its second byte may begin an OVF. */
	if (pt_unlikely(pt_ovf_follows_byte(bytes)) ||
	    pt_unlikely(second & 1 || !v->cycles.counted))
		return false;
	regs->next += 1 + longer;
	frame->packet = AUXFLOW_PT_CYC;
	if (variant.cycles) {
		v->cycles.total += v->flow.enabled ? cycles : 0;
		v->cycles.fresh = true;
	}
	return pt_fast_after_timing(regs, frame, pt_clock_cyc(&v->clock, cycles));
}

PT_INLINE bool read_mtc(struct pt_registers *regs, struct pt_frame *frame, struct variant variant)
{
	const struct pt_config *config = frame->d->config;
	struct pt_values *v = frame->v;
	bool after_cyc = frame->packet == AUXFLOW_PT_CYC;
	bool set = pt_clock_mtc(&v->clock, &config->clock, regs->next[1],
				after_cyc ? &(struct pt_lookahead){ regs->next + 2, v->cursor.end,
								    0, v->cursor.errata }
					  : NULL);

	regs->next += 2;
	frame->packet = AUXFLOW_PT_MTC;
	if (variant.cycles && config->settings.has_cyc_threshold && !after_cyc)
		v->cycles.fresh = false;
	if (variant.cycles && set)
		pt_estimate_cycles(frame->d->state);
	return pt_fast_after_timing(regs, frame, set);
}

PT_INLINE void begin_packet(struct pt_frame *frame, struct variant variant, uint8_t type)
{
	if (variant.cycles)
		frame->led_by_cyc = frame->packet == AUXFLOW_PT_CYC;
	frame->packet = type;
}

/* Reads up to a packet that needs a walk. Returns its phase, or PT_READ to give up. */
PT_INLINE enum pt_phase read_packets(struct pt_registers *regs, struct pt_frame *frame,
				     struct variant variant)
{
	/* Trace is used up too slowly for the processor to see a stream in it. */
	__builtin_prefetch(regs->next + TRACE_AHEAD);
	while (pt_likely(regs->next < frame->end)) {
		uint64_t field = regs->next[0], target;
		unsigned size = 1;

		if ((field & 3) == 3) {
			if (!read_cyc(regs, frame, variant))
				break;
			continue;
		}
		if (pt_unlikely(pt_raw_is_long_tnt(regs->next))) {
			memcpy(&field, regs->next, sizeof(field));
			field = field >> 16 << 1;
			size = 8;
		}
		if (!(field & 1) && pt_likely(field > 2)) {
			begin_packet(frame, variant, AUXFLOW_PT_TNT);
			frame->fresh_bits = regs->bits = (field | 1) << __builtin_clzll(field) << 1;
			regs->next += size;
			return PT_TNT_FIRST;
		}
		if (pt_likely(size = pt_raw_tip(regs->next, frame->v->flow.last_ip, &target))) {
			begin_packet(frame, variant, AUXFLOW_PT_TIP);
			frame->v->flow.last_ip = target;
			regs->next += size;
			return PT_TIP;
		}
		if (!regs->next[0])
			regs->next++;
		else if (regs->next[0] != PT_RAW_MTC || !read_mtc(regs, frame, variant))
			break;
	}
	return PT_READ;
}

PT_INLINE enum pt_phase loop(struct pt_registers *saved, struct pt_frame *frame,
			     struct variant variant)
{
	struct pt_registers regs = *saved;
	enum pt_phase phase = frame->v->flow.phase;

	if (phase == PT_READ)
		phase = read_packets(&regs, frame, variant);
	while (phase != PT_READ && (phase == PT_TIP ? follow_tip(&regs, frame, variant)
						    : follow_bits(&regs, frame, variant)))
		phase = read_packets(&regs, frame, variant);
	*saved = regs;
	if (phase == PT_READ || phase == PT_TIP)
		return phase;
	return regs.bits == frame->fresh_bits ? PT_TNT_FIRST : PT_TNT_REST;
}

typedef enum pt_phase loop_function(struct pt_registers *regs, struct pt_frame *frame);

#define LOOP(name, ...)                                                                            \
	static enum pt_phase name(struct pt_registers *regs, struct pt_frame *frame)               \
	{                                                                                          \
		return loop(regs, frame, (struct variant){ __VA_ARGS__ });                         \
	}

#define LOOPS(name, output, some_conditionals)                                                     \
	LOOP(loop_##name, output, false, false, (output) == PT_INSTRUCTIONS, some_conditionals)    \
	LOOP(loop_counted_##name, output, true, false, (output) == PT_INSTRUCTIONS,                \
	     some_conditionals)                                                                    \
	LOOP(loop_timed_##name, output, true, true, (output) == PT_INSTRUCTIONS, some_conditionals)

LOOP(loop_silently, PT_NOTHING, false, false, false, false)
LOOP(loop_unshown, PT_NOTHING, false, false, true, false)
LOOPS(calls, PT_SOME_BRANCHES, false)
LOOPS(jumps, PT_SOME_BRANCHES, true)
LOOPS(branches, PT_ALL_BRANCHES, false)
LOOPS(instructions, PT_INSTRUCTIONS, false)

enum pt_phase pt_fast_loop(struct pt_registers *regs, struct pt_frame *frame, enum pt_output output)
{
	static loop_function *const loops[][3] = {
		[PT_NOTHING] = { loop_silently, loop_silently, loop_silently },
		[PT_UNSHOWN_INSTRUCTIONS] = { loop_unshown, loop_unshown, loop_unshown },
		[PT_SOME_BRANCHES] = { loop_calls, loop_counted_calls, loop_timed_calls },
		[PT_ALL_BRANCHES] = { loop_branches, loop_counted_branches, loop_timed_branches },
		[PT_INSTRUCTIONS] = { loop_instructions, loop_counted_instructions,
				      loop_timed_instructions },
	};
	static loop_function *const with_jumps[] = { loop_jumps, loop_counted_jumps,
						     loop_timed_jumps };
	const struct auxflow_needs *needs = &frame->d->config->aux->needs;
	loop_function *const *row =
		output == PT_SOME_BRANCHES && needs->inlined_jumps ? with_jumps : loops[output];

	return row[needs->counts ? 1 + needs->cycles : 0](regs, frame);
}
