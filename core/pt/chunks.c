#include "pt/chunks.h"

#include "pt/packet/overlap.h"
#include "pt/walk/decoder.h"

#include <stdlib.h>

#define WARM_UP_BYTES 256

bool pt_allows_chunks(void *self)
{
	const struct pt_config *config = self;

	return !config->hops && !(config->aux->needs.kinds & AUXFLOW_STEP_PEBS) &&
	       (config->period_kind != PT_TICK_PERIOD || config->settings.has_tsc);
}

/* After a cold start, the clock is the same as in the true state once two MTC packets have come. */
static uint64_t settling_time(const struct pt_config *config)
{
	uint64_t mtc = pt_crystal_to_ticks(&config->clock, UINT64_C(1) << config->clock.mtc_shift);

	return config->settings.has_mtc ? 2 * mtc : 0;
}

/* A chunk waits for the clock, and for the end of a period, unless that is much of its length. */
static uint64_t join_time(const struct pt_config *config, uint64_t time, uint64_t earlier_time)
{
	uint64_t span = earlier_time ? time - earlier_time : UINT64_MAX;
	uint64_t wait = settling_time(config);

	if (!time || wait > span / 2)
		return 0;
	if (config->period_kind == PT_TICK_PERIOD && earlier_time && config->period <= span / 8)
		return ((time + wait) | (config->period - 1)) + 1 + wait / 2;
	return time + wait;
}

bool pt_find_sync_point(void *config, const struct auxflow_aux_data *data, uint64_t earlier_time,
			struct auxflow_sync_point *found)
{
	const uint8_t *psb = auxflow_pt_find_psb(data->bytes, data->size);
	uint64_t tsc;

	if (!psb)
		return false;
	found->start.offset = (uint64_t)(psb - data->bytes);
	if (pt_psb_tsc(psb, data->bytes + data->size, &tsc))
		found->start.time = pt_widen_tsc(tsc, data->reference);
	found->join.offset = found->start.offset + WARM_UP_BYTES;
	found->join.time = join_time(config, found->start.time, earlier_time);
	return true;
}

/* The bulky payloads are left out, since no chunk takes over among them. */
static bool copy_state(void *to, const void *from)
{
	const struct pt_state *state = from;
	const struct pt_returns *returns = &state->returns;
	struct pt_state *copy = to;

	memcpy(&copy->v, &state->v, sizeof(copy->v));
	copy->chunk = state->chunk;
	copy->has_begun = state->has_begun;
	if (auxflow_grow(&copy->returns.addresses, &copy->returns.capacity, returns->depth,
			 sizeof(uint64_t)))
		return false;
	copy->returns.depth = returns->depth;
	if (returns->depth)
		memcpy(copy->returns.addresses, returns->addresses,
		       returns->depth * sizeof(uint64_t));
	return true;
}

static void free_state(void *untyped)
{
	struct pt_state *state = untyped;

	free(state->returns.addresses);
	free(state->blocks);
	pt_cycle_log_free(&state->cycle_log);
}

static void guess_state(void *untyped, const void *known)
{
	const struct pt_state *state = known;
	struct pt_state *first = untyped;

	first->chunk.range = state->v.reported.range;
}

static void forget_cycles(struct pt_cycles *cycles, const struct pt_config *config)
{
	struct pt_cycles kept = *cycles;

	memset(cycles, 0, sizeof(*cycles));
	if (!config->aux->needs.cycles)
		return;
	if (config->settings.has_cyc) {
		cycles->reached = kept.total - kept.reached;
		cycles->exact = kept.total - kept.exact;
	} else {
		cycles->per_tick = kept.per_tick;
	}
	cycles->counted = kept.counted;
	cycles->fresh = kept.fresh;
}

/* Zeroes what cannot affect the output any more, and what a chunk does not need to know. */
static void keep_relevant(struct pt_values *v, const struct pt_config *config)
{
	struct pt_payloads *payloads = &v->payloads;

	v->cursor.packet = NULL;
	v->cursor.before_last = v->cursor.item_size_before = 0;
	v->flow.bits = 0;
	v->flow.bound_transaction = 0;
	v->flow.tip_has_ip = v->flow.interrupts_before = false;
	v->loop = (struct pt_loop_watch){ .length = v->loop.length, .total = v->loop.total };
	v->reported.sought = false;
	v->unreported = 0;
	v->times.queue = 0;				   /* the position has it */
	v->period.continuous = v->period.is_guess = false; /* see join_chunk() */
	forget_cycles(&v->cycles, config);
	payloads->ptwrite = payloads->bound_ptwrite = payloads->mwait = 0;
	payloads->power_exit = payloads->bound_power_entry = 0;
	payloads->event_type = payloads->event_vector = 0;
	if (!(config->aux->needs.kinds & AUXFLOW_STEP_POWER_ENTRY))
		payloads->power_entry = 0;
	if (!v->clock.crystal.aligned)
		memset(&v->clock.crystal, 0, sizeof(v->clock.crystal));
	if (!config->settings.has_cyc)
		memset(&v->clock.cyc, 0, sizeof(v->clock.cyc));
	if (config->settings.trace.timeless && config->period_kind != PT_TICK_PERIOD)
		v->times.since_clock = v->times.since_sample = 0;
}

/* Padding is compared too. At worst that wastes a chunk. */
static bool same_state(const struct pt_state *a, const struct pt_state *b,
		       const struct pt_config *config)
{
	union {
		struct pt_values v;
		unsigned char bytes[sizeof(struct pt_values)];
	} relevant[2];
	size_t depth = a->returns.depth;

	memcpy(&relevant[0], &a->v, sizeof(a->v));
	memcpy(&relevant[1], &b->v, sizeof(b->v));
	keep_relevant(&relevant[0].v, config);
	keep_relevant(&relevant[1].v, config);
	return !memcmp(relevant[0].bytes, relevant[1].bytes, sizeof(relevant[0].bytes)) &&
	       depth == b->returns.depth &&
	       (!depth ||
		!memcmp(a->returns.addresses, b->returns.addresses, depth * sizeof(uint64_t)));
}

static bool is_amid_event(const struct pt_state *state)
{
	return state->v.flow.bindings || state->v.cursor.item_size ||
	       (state->blocks && state->blocks->event_data_count);
}

/* A quiet chunk that is cut is decoded again with more steps, so this is asked of its latest end.
 */
static size_t first_count_of(const struct pt_state *at_end, const struct pt_config *config)
{
	return config->aux->needs.counts ? 0 : at_end->chunk.first_count;
}

static bool join_chunk(void *self, void *queue_state, const void *at_join, const void *at_end,
		       struct auxflow_step *steps, size_t step_count)
{
	const struct pt_config *config = self;
	const struct auxflow_needs *needs = &config->aux->needs;
	const struct pt_state *end = at_end;
	struct pt_state *state = queue_state;
	struct pt_chunk_link *link = &state->chunk;

	if (end->cycle_log.failed ||
	    (end->chunk.used_guess &&
	     state->v.period.continuous != ((const struct pt_state *)at_join)->v.period.continuous))
		return false;
	/* A CYC packet that should not be there counts from a point that only the queue knows. */
	if (!config->settings.has_cyc && end->v.cycles.counted)
		return false;
	if (is_amid_event(state) || !same_state(state, at_join, config) ||
	    (needs->counts && state->v.unreported >= PT_MANY_INSTRUCTIONS))
		return false;
	if (end->cycle_log.is_open)
		pt_cycle_log_mend_steps(&end->cycle_log, &state->v.cycles, config->approximate_ipc,
					steps);
	link->instructions_owed = state->v.unreported;
	link->cycles_owed =
		needs->cycles ? pt_cycles_so_far(&state->v, config) - state->v.cycles.reported : 0;

	size_t paying_step = first_count_of(end, config);

	if (paying_step < step_count) {
		pt_add_instructions(&steps[paying_step], link->instructions_owed, config);
		steps[paying_step].cycles += link->cycles_owed;
	}
	return true;
}

static void conclude_chunk(void *self, void *at_end, const void *queue_state, size_t step_count)
{
	const struct pt_config *config = self;
	const struct pt_state *earlier = queue_state;
	struct pt_state *state = at_end;
	struct pt_values *v = &state->v;

	if (state->cycle_log.is_open)
		pt_cycle_log_close(&state->cycle_log, &earlier->v.cycles, &v->cycles);
	if (v->period.is_guess && !state->chunk.used_guess)
		v->period.continuous = earlier->v.period.continuous;
	v->period.is_guess = false;
	if (first_count_of(state, config) >= step_count) {
		v->unreported += earlier->chunk.instructions_owed;
		v->cycles.reported -= earlier->chunk.cycles_owed;
	}
	if (!config->settings.has_cyc) {
		v->clock.cyc.measured = earlier->v.clock.cyc.measured;
		if (!state->chunk.met_cbr_change)
			v->clock.cyc = earlier->v.clock.cyc;
	}
}

const struct auxflow_state_ops pt_state_ops = { .copy = copy_state,
						.free = free_state,
						.guess = guess_state,
						.join = join_chunk,
						.conclude = conclude_chunk };
