/* Decoding one piece, and deciding whether it began in the true state. */
#include "auxtrace/queue.h"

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

static bool warm_up(struct aux_chunk *chunk, struct pt_decoder *d)
{
	struct pt_values *v = &d->state->v;

	pt_state_init(d->state, chunk->config);
	pt_start_cold(v, chunk->stream, chunk->start.offset);
	v->trace_nr = chunk->trace_nr;
	v->payloads.shown_psb = chunk->start.offset;
	v->reported.range = chunk->range;
	v->reported.before_range = false;
	d->seam = chunk->start.seam;
	d->quiet = true;
	if (pt_decode(d) != PT_STOP_SEAM)
		return false;
	v->period.continuous &= chunk->continuous;
	v->unreported = 0;
	v->cycles.reported = pt_cycles_so_far(v, chunk->config);
	return copy_state(&chunk->at_seam, d->state);
}

static bool decode_piece(struct aux_chunk *chunk, struct step_buffer *buffer, unsigned worker)
{
	struct pt_decoder d = {
		.state = &chunk->at_end,
		.config = chunk->config,
		.stream = chunk->stream,
		.buffer = buffer,
		.cache = &chunk->caches[worker],
		.mark_limit = SIZE_MAX,
		.forecast = chunk->forecast,
		.forecast_end = chunk->forecast + chunk->forecast_count,
		.time_limit = chunk->forecast_count > 1 ? chunk->forecast[1].time : UINT64_MAX,
	};

	pt_state_free(&chunk->at_end);
	if (!warm_up(chunk, &d))
		return false;
	step_buffer_clear(buffer);
	d.seam = chunk->end;
	d.mark_limit = chunk->mark_limit;
	d.quiet = chunk->quiet;
	d.has_space = d.met_cbr_change = false;

	enum pt_stop stop = pt_decode(&d);

	chunk->met_cbr_change = d.met_cbr_change;
	/* A CYC packet that should not be there counts from a point that only the merge knows. */
	return stop != PT_STOP_FAILED &&
	       (chunk->config->settings.has_cyc || !d.state->v.cycles.counted);
}

void pt_piece_run(struct job *job, unsigned worker)
{
	struct aux_chunk *chunk = (struct aux_chunk *)job;

	chunk->usable = decode_piece(chunk, chunk->buffer, worker);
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
static void keep_relevant(struct pt_values *v, const struct pt_config *config)
{
	struct pt_payloads *payloads = &v->payloads;

	v->cursor.packet = NULL;
	v->cursor.before_last = v->cursor.item_size_before = 0;
	v->flow.bits = 0;
	v->flow.bound_transaction = 0;
	v->flow.tip_has_ip = v->flow.interrupts_before = false;
	v->loop = (struct pt_loop_watch){ .length = v->loop.length };
	v->reported.sought = false;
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

/* The first step that counts instructions. The tape's number of steps if there is none. */
static size_t first_counting_step(const struct step_buffer *buffer, const struct pt_config *config)
{
	size_t index = config->needs.counts || config->period ? 0 : buffer->step_count;

	while (!config->needs.counts && index < buffer->step_count &&
	       !(buffer->steps[index].kinds & AUXFLOW_STEP_INSTRUCTION))
		index++;
	return index;
}

bool pt_piece_join(struct aux_chunk *chunk, const struct pt_state *state)
{
	const struct pt_config *config = chunk->config;
	struct step_buffer *buffer = chunk->buffer;

	if (!chunk->usable || is_amid_event(state) || !same_state(state, &chunk->at_seam, config) ||
	    (config->needs.counts && state->v.unreported >= PT_MANY_INSTRUCTIONS))
		return false;
	chunk->instructions_owed = state->v.unreported;
	chunk->cycles_owed = config->needs.cycles ? pt_cycles_so_far(&state->v, config) -
							    state->v.cycles.reported
						  : 0;
	chunk->paying_step = first_counting_step(buffer, config);
	if (chunk->paying_step < buffer->step_count) {
		buffer->steps[chunk->paying_step].instructions +=
			(uint32_t)chunk->instructions_owed;
		buffer->steps[chunk->paying_step].cycles += chunk->cycles_owed;
	}
	chunk->step_count = buffer->step_count;
	return true;
}

/* The plain walk makes the last state, so its step is in @replay even if @tape was quiet about it.
 */
static void end_like(struct step_buffer *buffer, const struct step_buffer *replay, size_t marks)
{
	const struct step_mark *last = &buffer->marks[marks - 1];
	size_t first = replay->marks[marks - 1].step;

	buffer->step_count = last->step + replay->step_count - first;
	if (last->note == NO_NOTE && buffer->step_count > last->step)
		buffer->steps[last->step] = replay->steps[first];
}

static uint64_t time_of_mark(const struct step_buffer *buffer, size_t index)
{
	const struct step_mark *mark = &buffer->marks[index];

	return mark->note == NO_NOTE ? mark->time : buffer->notes[mark->note].time;
}

/* The fast path and the plain walk must agree on where marks fall. */
static bool ends_alike(const struct step_buffer *buffer, const struct step_buffer *replay,
		       size_t marks)
{
	return replay->mark_count >= marks &&
	       (!marks || time_of_mark(buffer, marks - 1) == time_of_mark(replay, marks - 1));
}

int pt_piece_cut(struct auxflow_pt *pt, struct aux_chunk *chunk, struct step_buffer *buffer,
		 size_t marks, struct auxflow_error *error)
{
	struct step_buffer *replay =
		step_buffer_take(&pt->spares, buffer->edges, chunk->step_limit);
	int result = 0;

	if (!replay)
		return auxflow_out_of_memory(error);
	chunk->mark_limit = marks;
	if (!decode_piece(chunk, replay, 0))
		result = auxflow_out_of_memory(error);
	else if (!ends_alike(buffer, replay, marks))
		result = auxflow_fail(error,
				      "internal error: a stretch of trace decoded in two ways; "
				      "AUXFLOW_REFERENCE=1 avoids this");
	else if (chunk->quiet && marks)
		end_like(buffer, replay, marks);
	else
		buffer->step_count = replay->step_count;
	chunk->step_count = replay->step_count;
	buffer->mark_count = marks;
	step_buffer_terminate(buffer);
	auxflow_hold_put(&replay->hold);
	return result;
}

void pt_piece_conclude(struct aux_chunk *chunk, struct pt_state *state,
		       const struct pt_config *config)
{
	struct pt_state earlier = *state;
	struct pt_values *v = &state->v;

	*state = chunk->at_end;
	chunk->at_end = earlier;
	if (chunk->paying_step >= chunk->step_count) {
		v->unreported += chunk->instructions_owed;
		v->cycles.reported -= chunk->cycles_owed;
	}
	if (!config->settings.has_cyc) {
		v->clock.cyc.measured = earlier.v.clock.cyc.measured;
		if (!chunk->met_cbr_change)
			v->clock.cyc = earlier.v.clock.cyc;
	}
}

void aux_chunk_free(struct aux_chunk *chunk)
{
	if (!chunk)
		return;
	if (chunk->buffer)
		auxflow_hold_put(&chunk->buffer->hold);
	pt_state_free(&chunk->at_seam);
	pt_state_free(&chunk->at_end);
	free(chunk->forecast);
	free(chunk);
}
