/*
 * The fast path: TNT, TIP, MTC and CYC packets over cached blocks. Before each block it checks all
 * that could go wrong, and if anything would, it stops with the block untouched for border.c or the
 * plain walk. The loop is compiled once for each kind of output.
 */
#include "pt/errata.h"
#include "pt/passing.h"
#include "pt/raw.h"

#define TRACE_AHEAD 256

PT_INLINE void reach_packet(struct pt_lane *lane, struct pt_road *road, struct variant variant,
			    bool is_state)
{
	if (pt_likely(!lane->timing))
		return;
	lane->timing = false;
	road->v->times.sample = road->v->clock.time;
	road->sample_set = road->clock_set;
	pt_lane_mark(lane, road);
	if (variant.output != PT_NOTHING)
		road->now = pt_perf_time(road->d->config, road->v->times.queue);
	if (variant.cycles)
		pt_lane_reach_cycles(road, is_state);
}

/* Without a branch of its own on the bit, since no predictor can know it. */
PT_INLINE void step_if_taken(struct pt_lane *lane, struct pt_road *road, struct variant variant,
			     unsigned taken)
{
	int64_t uncounted = variant.counts ? pt_lane_place(lane, road) - road->counted : 0;

	*lane->out = (struct auxflow_step){ .edge = lane->block->edge,
					    .time = road->now,
					    .instructions = (uint32_t)uncounted,
					    .kinds = road->kinds };
	lane->out += taken;
	if (variant.counts)
		road->counted += uncounted & -(int64_t)taken;
}

PT_INLINE bool take_conditional(struct pt_lane *lane, struct pt_road *road, struct variant variant)
{
	struct pt_block *block = lane->block;
	unsigned taken = (unsigned)(lane->bits >> 63);
	struct pt_block *next = block->next[taken];

	if (pt_unlikely(!next) && !(next = pt_cache_link(road->d, block, taken)))
		return false;
	walk_block(lane, road, variant);
	reach_packet(lane, road, variant, taken || variant.output == PT_INSTRUCTIONS);
	if (variant.output == PT_INSTRUCTIONS) {
		const struct auxflow_edge *not_taken =
			pt_block_facts(block)->instructions[block->count - 1];

		leave_block(lane, road, variant, taken ? block->edge : not_taken, taken);
	} else if (variant.output == PT_ALL_BRANCHES && variant.cycles) {
		if (taken)
			leave_block(lane, road, variant, block->edge, true);
	} else {
		if (variant.output == PT_ALL_BRANCHES)
			step_if_taken(lane, road, variant, taken);
		if (variant.cycles)
			road->kinds &= road->usual_kinds;
		lane->moved |= variant.each_is_a_state ? PT_MOVED : lane->bits;
	}
	lane->bits <<= 1;
	lane->block = next;
	return true;
}

/* Most calls come back by one return, so the call remembers where that leads. */
PT_INLINE const struct pt_jump *find_way_back(const struct pt_lane *lane, struct pt_road *road,
					      struct variant variant)
{
	const struct pt_returns *older = &road->d->state->returns;

	if (pt_unlikely(!road->depth))
		return older->depth ? pt_cache_jump(road->d, lane->block,
						    older->addresses[older->depth - 1])
				    : NULL;

	struct pt_block *call = road->calls[road->depth - 1];
	struct pt_jump *memory = pt_call_way_back(call);

	if (pt_likely(variant.output == PT_NOTHING ? memory->to != NULL
						   : memory->from == lane->block))
		return memory;

	const struct pt_jump *jump = pt_cache_jump(road->d, lane->block, memory->target);

	if (jump)
		*memory = *jump;
	return jump;
}

PT_INLINE bool take_compressed_return(struct pt_lane *lane, struct pt_road *road,
				      struct variant variant)
{
	const struct pt_jump *jump;

	if (pt_unlikely(!(lane->bits >> 63) || !road->compresses_returns ||
			!(jump = find_way_back(lane, road, variant))))
		return false;
	pop_return(road);
	walk_block(lane, road, variant);
	reach_packet(lane, road, variant, true);
	leave_block(lane, road, variant, jump->edge, true);
	lane->bits <<= 1;
	lane->block = jump->to;
	return true;
}

PT_INLINE bool take_indirect(struct pt_lane *lane, struct pt_road *road, struct variant variant,
			     uint64_t target, bool deferred)
{
	struct pt_block *block = lane->block;
	const struct pt_jump *jump = pt_cache_jump(road->d, block, target);

	if (pt_unlikely(!jump || road->depth == PT_LANE_CALLS))
		return false;
	track_indirect(road, block);
	walk_block(lane, road, variant);
	if (!deferred)
		reach_packet(lane, road, variant, true);
	leave_block(lane, road, variant, jump->edge, true);
	lane->block = jump->to;
	return true;
}

PT_INLINE bool take_deferred_tip(struct pt_lane *lane, struct pt_road *road, struct variant variant)
{
	uint64_t target;
	unsigned size =
		lane->next < road->end ? pt_raw_tip(lane->next, road->v->flow.last_ip, &target) : 0;

	if (!size || !take_indirect(lane, road, variant, target, true))
		return false;
	road->v->flow.last_ip = target;
	road->packet = AUXFLOW_PT_TIP;
	lane->next += size;
	return true;
}

PT_INLINE bool follow_bits(struct pt_lane *lane, struct pt_road *road, struct variant variant)
{
	bool going;

	do {
		uint8_t kind = lane->block->kind;

		if (pt_likely(kind == PT_BLOCK_CONDITIONAL))
			going = has_budget(lane, road, variant, true) &&
				take_conditional(lane, road, variant);
		else if (!has_budget(lane, road, variant, false))
			going = false;
		else if (kind <= PT_BLOCK_CALL)
			going = take_direct(lane, road, variant);
		else if (kind == PT_BLOCK_RETURN)
			going = take_compressed_return(lane, road, variant);
		else
			going = kind < PT_BLOCK_ODD && take_deferred_tip(lane, road, variant);
	} while (pt_likely(going) && pt_likely(lane->bits << 1));
	return going;
}

PT_INLINE bool follow_tip(struct pt_lane *lane, struct pt_road *road, struct variant variant)
{
	while (has_budget(lane, road, variant, false)) {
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

	/* Under erratum SKD007, what looks like its second byte may begin an OVF. */
	if (pt_unlikely(pt_ovf_follows_byte(bytes)) ||
	    pt_unlikely(second & 1 || !v->cycles.counted))
		return false;
	lane->next += 1 + longer;
	road->packet = AUXFLOW_PT_CYC;
	if (variant.cycles) {
		v->cycles.total += v->flow.enabled ? cycles : 0;
		v->cycles.fresh = true;
	}
	return pt_lane_after_timing(lane, road, pt_clock_cyc(&v->clock, cycles));
}

PT_INLINE bool read_mtc(struct pt_lane *lane, struct pt_road *road, struct variant variant)
{
	const struct pt_config *config = road->d->config;
	struct pt_values *v = road->v;
	bool after_cyc = road->packet == AUXFLOW_PT_CYC;
	bool set = pt_clock_mtc(&v->clock, &config->clock, lane->next[1],
				after_cyc ? &(struct pt_lookahead){ lane->next + 2, v->cursor.end,
								    0, v->cursor.errata }
					  : NULL);

	lane->next += 2;
	road->packet = AUXFLOW_PT_MTC;
	if (variant.cycles && config->settings.has_cyc_threshold && !after_cyc)
		v->cycles.fresh = false;
	if (variant.cycles && set)
		pt_estimate_cycles(v);
	return pt_lane_after_timing(lane, road, set);
}

PT_INLINE void begin_packet(struct pt_road *road, struct variant variant, uint8_t type)
{
	if (variant.cycles)
		road->led_by_cyc = road->packet == AUXFLOW_PT_CYC;
	road->packet = type;
}

/* Reads up to a packet that needs a walk. Returns its phase, or PT_READ to give up. */
PT_INLINE enum pt_phase read_packets(struct pt_lane *lane, struct pt_road *road,
				     struct variant variant)
{
	/* Trace is used up too slowly for the processor to see a stream in it. */
	__builtin_prefetch(lane->next + TRACE_AHEAD);
	while (pt_likely(lane->next < road->end)) {
		uint64_t field = lane->next[0], target;
		unsigned size = 1;

		if ((field & 3) == 3) {
			if (!read_cyc(lane, road, variant))
				break;
			continue;
		}
		if (pt_unlikely(pt_raw_is_long_tnt(lane->next))) {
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
		if (pt_likely(size = pt_raw_tip(lane->next, road->v->flow.last_ip, &target))) {
			begin_packet(road, variant, AUXFLOW_PT_TIP);
			road->v->flow.last_ip = target;
			lane->next += size;
			return PT_TIP;
		}
		if (!lane->next[0])
			lane->next++;
		else if (lane->next[0] != PT_RAW_MTC || !read_mtc(lane, road, variant))
			break;
	}
	return PT_READ;
}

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

typedef enum pt_phase driver(struct pt_lane *lane, struct pt_road *road);

#define DRIVER(name, ...)                                                                          \
	static enum pt_phase name(struct pt_lane *lane, struct pt_road *road)                      \
	{                                                                                          \
		return drive(lane, road, (struct variant){ __VA_ARGS__ });                         \
	}

#define DRIVERS(name, output)                                                                      \
	DRIVER(drive_##name, output, false, false, (output) == PT_INSTRUCTIONS)                    \
	DRIVER(drive_counted_##name, output, true, false, (output) == PT_INSTRUCTIONS)             \
	DRIVER(drive_timed_##name, output, true, true, (output) == PT_INSTRUCTIONS)

DRIVER(drive_silently, PT_NOTHING, false, false, false)
DRIVER(drive_unshown, PT_NOTHING, false, false, true)
DRIVERS(calls, PT_SOME_BRANCHES)
DRIVERS(branches, PT_ALL_BRANCHES)
DRIVERS(instructions, PT_INSTRUCTIONS)

enum pt_phase pt_drive(struct pt_lane *lane, struct pt_road *road, enum pt_output output)
{
	static driver *const drivers[][3] = {
		[PT_NOTHING] = { drive_silently, drive_silently, drive_silently },
		[PT_UNSHOWN_INSTRUCTIONS] = { drive_unshown, drive_unshown, drive_unshown },
		[PT_SOME_BRANCHES] = { drive_calls, drive_counted_calls, drive_timed_calls },
		[PT_ALL_BRANCHES] = { drive_branches, drive_counted_branches,
				      drive_timed_branches },
		[PT_INSTRUCTIONS] = { drive_instructions, drive_counted_instructions,
				      drive_timed_instructions },
	};
	const struct auxflow_needs *needs = &road->d->config->needs;

	return drivers[output][needs->counts ? 1 + needs->cycles : 0](lane, road);
}
