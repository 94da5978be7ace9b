/* Decoding one piece, and deciding whether it began in the true state. */
#include "pt/queue.h"

#include <stdlib.h>

static bool copy_state(struct pt_state *copy, const struct pt_state *state)
{
	const struct pt_returns *returns = &state->returns;

	memcpy(&copy->v, &state->v, sizeof(copy->v));
	if (auxflow_grow(&copy->returns.addresses, &copy->returns.capacity, returns->depth,
			 sizeof(uint64_t)))
		return false;
	copy->returns.depth = returns->depth;
	if (returns->depth)
		memcpy(copy->returns.addresses, returns->addresses,
		       returns->depth * sizeof(uint64_t));
	return true;
}

static bool warm_up(struct pt_piece *piece, struct pt_decoder *d)
{
	struct pt_values *v = &d->state->v;

	pt_state_init(d->state, piece->config);
	pt_start_cold(v, piece->stream, piece->start.offset);
	v->stretch = piece->stretch;
	v->payloads.shown_psb = piece->start.offset;
	v->told.range = piece->range;
	v->told.before_range = false;
	d->seam = piece->start.seam;
	d->quiet = true;
	if (pt_decode(d) != PT_STOP_SEAM)
		return false;
	v->period.continuous &= piece->continuous;
	v->unreported = 0;
	v->cycles.reported = pt_cycles_so_far(v, piece->config);
	return copy_state(&piece->at_seam, d->state);
}

static bool decode_piece(struct pt_piece *piece, struct pt_tape *tape, unsigned worker)
{
	struct pt_decoder d = {
		.state = &piece->at_end,
		.config = piece->config,
		.stream = piece->stream,
		.tape = tape,
		.cache = &piece->caches[worker],
		.mark_limit = SIZE_MAX,
		.forecast = piece->forecast,
		.forecast_end = piece->forecast + piece->forecast_count,
		.horizon = piece->forecast_count > 1 ? piece->forecast[1].time : UINT64_MAX,
	};

	pt_state_free(&piece->at_end);
	if (!warm_up(piece, &d))
		return false;
	pt_tape_clear(tape);
	d.seam = piece->end;
	d.mark_limit = piece->mark_limit;
	d.quiet = piece->quiet;
	d.has_space = d.met_cbr_change = false;

	enum pt_stop stop = pt_decode(&d);

	piece->met_cbr_change = d.met_cbr_change;
	/* A CYC packet that should not be there counts from a point that only the merge knows. */
	return stop != PT_STOP_FAILED &&
	       (piece->config->settings.has_cyc || !d.state->v.cycles.counted);
}

void pt_piece_run(struct job *job, unsigned worker)
{
	struct pt_piece *piece = (struct pt_piece *)job;

	piece->usable = decode_piece(piece, piece->tape, worker);
}

static void forget_cycles(struct pt_cycles *cycles, bool wanted)
{
	struct pt_cycles kept = *cycles;

	memset(cycles, 0, sizeof(*cycles));
	if (!wanted)
		return;
	cycles->reached = kept.total - kept.reached;
	cycles->exact = kept.total - kept.exact;
	cycles->counted = kept.counted;
	cycles->fresh = kept.fresh;
}

/* Zeroes what cannot affect the output any more, and what a piece does not need to know. */
static void keep_essence(struct pt_values *v, const struct pt_config *config)
{
	struct pt_payloads *payloads = &v->payloads;

	v->cursor.packet = NULL;
	v->cursor.before_last = v->cursor.item_size_before = 0;
	v->flow.bits = 0;
	v->flow.bound_transaction = 0;
	v->flow.tip_has_ip = v->flow.interrupts_before = false;
	v->loop = (struct pt_loop_watch){ .length = v->loop.length };
	v->told.sought = false;
	v->unreported = 0;
	forget_cycles(&v->cycles, config->needs.cycles);
	payloads->ptwrite = payloads->bound_ptwrite = payloads->mwait = 0;
	payloads->power_exit = payloads->bound_power_entry = 0;
	payloads->event_type = payloads->event_vector = 0;
	if (!(config->needs.kinds & AUXFLOW_STEP_POWER_ENTRY))
		payloads->power_entry = 0;
	if (!v->clock.crystal.aligned)
		memset(&v->clock.crystal, 0, sizeof(v->clock.crystal));
	if (!config->settings.has_cyc)
		memset(&v->clock.cyc, 0, sizeof(v->clock.cyc));
	if (config->settings.trace.timeless && config->period_kind != PT_TICK_PERIOD)
		v->times.since_clock = v->times.since_sample = 0;
}

/* Padding is compared too. At worst that wastes a piece. */
static bool same_state(const struct pt_state *a, const struct pt_state *b,
		       const struct pt_config *config)
{
	union {
		struct pt_values v;
		unsigned char bytes[sizeof(struct pt_values)];
	} essences[2];
	size_t depth = a->returns.depth;

	memcpy(&essences[0], &a->v, sizeof(a->v));
	memcpy(&essences[1], &b->v, sizeof(b->v));
	keep_essence(&essences[0].v, config);
	keep_essence(&essences[1].v, config);
	return !memcmp(essences[0].bytes, essences[1].bytes, sizeof(essences[0].bytes)) &&
	       depth == b->returns.depth &&
	       (!depth ||
		!memcmp(a->returns.addresses, b->returns.addresses, depth * sizeof(uint64_t)));
}

static bool is_amid_event(const struct pt_state *state)
{
	return state->v.flow.bindings || state->v.cursor.item_size ||
	       (state->blocks && state->blocks->event_data_count);
}

/* The first step that counts instructions. The tape's number of steps if there is none. */
static size_t first_counting_step(const struct pt_tape *tape, const struct pt_config *config)
{
	size_t index = config->needs.counts || config->period ? 0 : tape->step_count;

	while (!config->needs.counts && index < tape->step_count &&
	       !(tape->steps[index].kinds & AUXFLOW_STEP_INSTRUCTION))
		index++;
	return index;
}

bool pt_piece_join(struct pt_piece *piece, const struct pt_state *state)
{
	const struct pt_config *config = piece->config;
	struct pt_tape *tape = piece->tape;

	if (!piece->usable || is_amid_event(state) || !same_state(state, &piece->at_seam, config) ||
	    (config->needs.counts && state->v.unreported >= PT_MANY_INSTRUCTIONS))
		return false;
	piece->instructions_owed = state->v.unreported;
	piece->cycles_owed = config->needs.cycles ? pt_cycles_so_far(&state->v, config) -
							    state->v.cycles.reported
						  : 0;
	piece->paying_step = first_counting_step(tape, config);
	if (piece->paying_step < tape->step_count) {
		tape->steps[piece->paying_step].instructions += (uint32_t)piece->instructions_owed;
		tape->steps[piece->paying_step].cycles += piece->cycles_owed;
	}
	piece->step_count = tape->step_count;
	return true;
}

/* The plain walk makes the last state, so its step is in @replay even if @tape was quiet about it.
 */
static void end_like(struct pt_tape *tape, const struct pt_tape *replay, size_t marks)
{
	const struct pt_mark *last = &tape->marks[marks - 1];
	size_t first = replay->marks[marks - 1].step;

	tape->step_count = last->step + replay->step_count - first;
	if (last->note == PT_NO_NOTE && tape->step_count > last->step)
		tape->steps[last->step] = replay->steps[first];
}

static uint64_t time_of_mark(const struct pt_tape *tape, size_t index)
{
	const struct pt_mark *mark = &tape->marks[index];

	return mark->note == PT_NO_NOTE ? mark->time : tape->notes[mark->note].time;
}

/* The fast path and the plain walk must agree on where marks fall. */
static bool ends_alike(const struct pt_tape *tape, const struct pt_tape *replay, size_t marks)
{
	return replay->mark_count >= marks &&
	       (!marks || time_of_mark(tape, marks - 1) == time_of_mark(replay, marks - 1));
}

int pt_piece_cut(struct auxflow_pt *pt, struct pt_piece *piece, struct pt_tape *tape, size_t marks,
		 struct auxflow_error *error)
{
	struct pt_tape *replay = pt_tape_take(&pt->shelf, tape->edges, piece->step_limit);
	int result = 0;

	if (!replay)
		return auxflow_out_of_memory(error);
	piece->mark_limit = marks;
	if (!decode_piece(piece, replay, 0))
		result = auxflow_out_of_memory(error);
	else if (!ends_alike(tape, replay, marks))
		result = auxflow_fail(error,
				      "internal error: a stretch of trace decoded in two ways; "
				      "AUXFLOW_REFERENCE=1 avoids this");
	else if (piece->quiet && marks)
		end_like(tape, replay, marks);
	else
		tape->step_count = replay->step_count;
	piece->step_count = replay->step_count;
	tape->mark_count = marks;
	pt_tape_seal(tape);
	auxflow_hold_put(&replay->hold);
	return result;
}

void pt_piece_conclude(struct pt_piece *piece, struct pt_state *state,
		       const struct pt_config *config)
{
	struct pt_state earlier = *state;
	struct pt_values *v = &state->v;

	*state = piece->at_end;
	piece->at_end = earlier;
	if (piece->paying_step >= piece->step_count) {
		v->unreported += piece->instructions_owed;
		v->cycles.reported -= piece->cycles_owed;
	}
	if (!config->settings.has_cyc) {
		v->clock.cyc.measured = earlier.v.clock.cyc.measured;
		if (!piece->met_cbr_change)
			v->clock.cyc = earlier.v.clock.cyc;
	}
}

void pt_piece_free(struct pt_piece *piece)
{
	if (!piece)
		return;
	if (piece->tape)
		auxflow_hold_put(&piece->tape->hold);
	pt_state_free(&piece->at_seam);
	pt_state_free(&piece->at_end);
	free(piece->forecast);
	free(piece);
}
